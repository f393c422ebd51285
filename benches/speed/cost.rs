//! The processor time and memory of the watcher, with all that it starts and asks of tmux.

use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{fmt, fs};

use crate::support::Tmux;
use crate::terminal::Terminal;

/// It has the sweep that follows the last event.
pub const MINUTE: Duration = Duration::from_mins(1);
/// It also has one of the watcher's searches of every process.
pub const WHOLE_CYCLE: Duration = Duration::from_mins(5);
/// For what the set-up has caused to pass.
pub const SETTLING: Duration = Duration::from_secs(12);

fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

fn numbers(text: &str) -> impl Iterator<Item = u64> {
    text.split_whitespace().map(|word| word.parse().unwrap_or(0))
}

fn of_threads(pid: u32, file: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("this part needs Linux");
    threads
        .flatten()
        .map(|it| fs::read_to_string(it.path().join(file)).unwrap_or_default())
        .collect()
}

fn own_time(pid: u32) -> Duration {
    Duration::from_nanos(
        of_threads(pid, "schedstat").iter().filter_map(|it| numbers(it).next()).sum(),
    )
}

/// Those that have ended are counted in whole ticks of 10 ms.
fn childrens_time(pid: u32) -> Duration {
    let ticks: u64 = numbers(read(pid, "stat").rsplit(')').next().unwrap()).skip(13).take(2).sum();
    let living = of_threads(pid, "children").join(" ");
    Duration::from_millis(10 * ticks) + numbers(&living).map(|child| own_time(child as u32)).sum()
}

pub fn at_rest(tmux: &Tmux, what: &str, time: Duration) {
    let _terminal = Terminal::attach(tmux);
    println!("\nwith {what}: {}", measure(tmux, time));
}

/// Each in percent of a core.
pub struct Cost {
    watcher: f64,
    children: f64,
    pub server: f64,
    resident_megabytes: f64,
}

impl Cost {
    pub fn total(&self) -> f64 {
        self.watcher + self.children + self.server
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Cost { watcher, children, server, resident_megabytes } = self;
        write!(
            out,
            "the watcher {watcher:.3}% of a core and {resident_megabytes:.1} MB, its children {children:.3}%, tmux {server:.3}%"
        )
    }
}

pub fn measure(tmux: &Tmux, time: Duration) -> Cost {
    sleep(SETTLING);
    let meter = Meter::start(tmux);
    sleep(time);
    meter.read()
}

pub struct Meter {
    watcher: Option<u32>,
    server: u32,
    began: Instant,
    spent_before: [Duration; 3],
}

impl Meter {
    pub fn start(tmux: &Tmux) -> Meter {
        let (watcher, server) = (tmux.home.watchers().pop(), tmux.pid);
        Meter { watcher, server, began: Instant::now(), spent_before: spent(watcher, server) }
    }

    pub fn read(&self) -> Cost {
        let (after, time) = (spent(self.watcher, self.server), self.began.elapsed());
        let [watcher, children, server] = [0, 1, 2].map(|at| {
            after[at].saturating_sub(self.spent_before[at]).div_duration_f64(time) * 100.0
        });
        let kilobytes = self
            .watcher
            .and_then(|pid| numbers(read(pid, "status").split("VmRSS:").nth(1)?).next());
        Cost {
            watcher,
            children,
            server,
            resident_megabytes: kilobytes.unwrap_or(0) as f64 / 1024.0,
        }
    }
}

/// By the watcher, its children and the server.
fn spent(watcher: Option<u32>, server: u32) -> [Duration; 3] {
    let [own, children] = [own_time, childrens_time].map(|used| watcher.map_or_default(used));
    [own, children, own_time(server)]
}
