//! The processor time and memory of the watcher, with all that it starts and asks of tmux.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use crate::support::Tmux;
use crate::terminal::Terminal;

/// Two of the watcher's sweeps.
const REST: Duration = Duration::from_secs(60);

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

pub fn at_rest(tmux: &Tmux, what: &str) {
    let _terminal = Terminal::attach(tmux);
    sleep(Duration::from_secs(12));
    let watcher = tmux.home.watcher();
    let spent = || [own_time(watcher), childrens_time(watcher), own_time(tmux.pid)];
    let before = spent();
    sleep(REST);
    let after = spent();
    let [own, children, server] =
        [0, 1, 2].map(|at| after[at].saturating_sub(before[at]).div_duration_f64(REST) * 100.0);
    let resident = numbers(read(watcher, "status").split("VmRSS:").nth(1).unwrap()).next().unwrap();
    println!(
        "\nwith {what}: the watcher {own:.3}% of a core and {:.1} MB, its children {children:.3}%, tmux {server:.3}%",
        resident as f64 / 1024.0
    );
}
