//! Twenty hosts of fifty sessions, each with a real sshd in a network namespace of its own.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::cost::{MINUTE, at_rest};
use crate::support::agent::Claude;
use crate::support::*;
use crate::terminal::{Terminal, median};

const HOSTS: usize = 20;
const SESSIONS: usize = 50;

fn ip(line: &str) {
    let output = Command::new("ip").args(line.split(' ')).output().expect("iproute2 is installed");
    assert!(output.status.success(), "ip {line}: {} (this part needs root)", text(&output));
}

/// A namespace, and a cable to it from ours. Both have this name.
struct Network(String);

impl Network {
    /// From the addresses that are set aside for benchmarks.
    fn address(number: usize, end: u8) -> String {
        format!("198.18.{number}.{end}")
    }

    fn new(number: usize) -> Network {
        let name = format!("cs{}-{number}", std::process::id());
        ip(&format!("netns add {name}"));
        ip(&format!("link add {name} type veth peer name eth0 netns {name}"));
        ip(&format!("addr add {}/24 dev {name}", Network::address(number, 1)));
        ip(&format!("-n {name} addr add {}/24 dev eth0", Network::address(number, 2)));
        ip(&format!("link set {name} up"));
        let network = Network(name);
        network.set("up");
        network
    }

    /// While the far end is down, packets vanish and nobody is told.
    fn set(&self, state: &str) {
        ip(&format!("-n {} link set eth0 {state}", self.0));
    }

    /// Ends the logins. The sshd that listens stays.
    fn cut(sshd: u32) {
        let logins = std::fs::read_to_string(format!("/proc/{sshd}/task/{sshd}/children")).unwrap();
        logins
            .split_whitespace()
            .for_each(|pid| signal(pid.parse().unwrap(), rustix::process::Signal::KILL));
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        ip(&format!("link del {}", self.0));
        ip(&format!("netns del {}", self.0));
    }
}

pub fn run() {
    let (near, networks) = (Home::new(), Vec::from_iter((0..HOSTS).map(Network::new)));
    near.collect_pings("");
    near.run(&["install"]);
    let (here, homes) = (near.tmux("default"), [(); HOSTS].map(|()| Home::new()));
    let servers = homes.each_ref().map(|home| home.tmux("default"));
    let start = |tmux| {
        (0..SESSIONS).map(|number| Claude::start(tmux, &format!("project-{number}"))).collect()
    };
    let agents: [Vec<_>; HOSTS] = servers.each_ref().map(start);
    let mut listeners = Vec::new();
    for (number, (far, network)) in homes.iter().zip(&networks).enumerate() {
        let (name, address) = (format!("host-{number}"), Network::address(number, 2));
        let sshd = sshd::introduce(&near, &name, far, &address, 22);
        let mut inside = far.command("ip");
        inside.args(["netns", "exec", &network.0]).arg(sshd.get_program()).args(sshd.get_args());
        listeners.push(far.keep(inside.arg("-D")));
        until(true, || std::net::TcpStream::connect((&*address, 22)).is_ok());
        near.run(&["host", "add", &name]);
        if [1, HOSTS].contains(&(number + 1)) {
            println!("\n{} hosts of {SESSIONS} sessions", number + 1);
            to_the_screen(&here, &agents[0][0]);
        }
    }
    faults(&near, &networks, &listeners, &agents);
    at_rest(&here, &format!("{HOSTS} hosts"), MINUTE);
    listeners.into_iter().for_each(Network::cut);
}

fn to_the_screen(here: &Tmux, far: &Claude) {
    let terminal = Terminal::attach(here);
    let bare = terminal.bare_set(here);
    let hook = |name| far.hook(event(name, json!({})));
    terminal.compare(
        "far hook to bar",
        bare,
        "! host-0:project-0",
        || hook("StopFailure"),
        || hook("Interrupt"),
    );
    let time =
        |mut command: Command| median((0..21).map(|_| crate::time(&mut command, b"")).collect());
    let bare = time(here.command(&["list-panes", "-a"]));
    for name in ["summary", "list"] {
        let ours = time(here.program("%0", &[name]));
        println!(
            "  {name:<24}{ours:6.2} ms  {:.2} x tmux list-panes -a ({bare:.2} ms)",
            ours / bare
        );
    }
}

/// A third of the links stall and a third are cut. Meanwhile a session on every host fails.
fn faults(near: &Home, networks: &[Network], listeners: &[u32], agents: &[Vec<Claude>]) {
    let (pings, began) = (near.pings().len(), Instant::now());
    let broken = || networks.iter().enumerate().filter(|(number, _)| number % 3 > 0);
    for (number, network) in broken() {
        if number % 3 == 1 {
            Network::cut(listeners[number]);
        }
        network.set("down");
    }
    until((HOSTS - broken().count()) * SESSIONS, || near.list().len());
    println!("  stale sessions are gone after {:.1?}", began.elapsed());
    for all in agents {
        all[1].hook(event("StopFailure", json!({})));
        std::thread::sleep(Duration::from_millis(500));
    }
    let began = Instant::now();
    broken().for_each(|(_, network)| network.set("up"));
    let waiting = || near.list().iter().filter(|row| row["state"] == "needs-you").count();
    while waiting() < HOSTS {
        assert!(began.elapsed() < Duration::from_secs(60), "{}", near.run(&["host", "list"]));
        std::thread::sleep(Duration::from_millis(200));
    }
    println!("  all are back after {:.1?}", began.elapsed());
    std::thread::sleep(Duration::from_secs(10));
    assert_eq!(near.list().len(), HOSTS * SESSIONS);
    let told: String = near.pings()[pings..]
        .iter()
        .map(|ping| format!("{} {}\n", ping["title"], ping["body"]))
        .collect();
    for number in 0..HOSTS {
        assert_eq!(told.matches(&format!("host-{number}:project-1")).count(), 1, "{told}");
    }
}
