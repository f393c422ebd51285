//! Many panes and concurrent hooks, under faults, against a simple model.
//!
//! `SOAK_PANES`, `SOAK_EVENTS` and `SOAK_SEED` set its size and its luck.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::agent::Claude;
use crate::support::disk::Disk;
use crate::support::*;

const ROUNDS: usize = 14;
const THREADS: usize = 4;

pub fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// An agent, and what its pane has to show.
struct Actor<'a> {
    claude: Claude<'a>,
    model: &'static str,
    moments: usize,
    slowest: Duration,
}

impl<'a> Actor<'a> {
    fn new(tmux: &'a Tmux<'a>, number: usize) -> Actor<'a> {
        Actor {
            claude: Claude::start(tmux, &format!("p{number}")),
            model: "idle",
            moments: 0,
            slowest: Duration::ZERO,
        }
    }

    fn hook(&mut self, payload: Value) {
        let began = Instant::now();
        self.claude.hook(payload);
        self.slowest = self.slowest.max(began.elapsed());
    }

    /// One hook, and the registry as Claude Code would then write it.
    fn act(&mut self, random: &mut Rng) {
        self.moments += 1;
        let unique = format!("{}-{}", self.claude.id, self.moments);
        let (payload, status, model) = match (self.model, random.u8(..5)) {
            ("working", 0) => (asks(&unique), "waiting", "needs-you"),
            ("working", 1) => (event("StopFailure", json!({"error": unique})), "idle", "needs-you"),
            ("working", 2) => (event("Interrupt", json!({})), "idle", "idle"),
            ("working", _) => (stop(&unique), "idle", "done"),
            _ => (prompt(), "busy", "working"),
        };
        self.hook(payload);
        self.claude.status(status);
        self.model = model;
    }
}

/// Resident KiB and open descriptors.
pub fn footprint(home: &Home) -> (usize, usize) {
    let process = std::path::PathBuf::from(format!("/proc/{}", home.watcher()));
    let status = home.read(process.join("status"));
    let resident = status
        .split("RssAnon:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    (resident, process.join("fd").read_dir().unwrap().count())
}

#[test]
fn every_pane_agrees_with_the_model_through_faults() {
    let (panes, events) = (setting("SOAK_PANES", 24), setting("SOAK_EVENTS", 1400));
    let mut random = Rng::with_seed(setting("SOAK_SEED", 1) as u64);
    let home = Home::new();
    let disk = Disk::mount(&home);
    home.collect_pings("remind_after = \"0s\"");
    let servers = ["one", "two", "three"].map(|name| home.tmux(name));
    let mut actors: Vec<_> =
        (0..panes).map(|number| Actor::new(&servers[number % 3], number)).collect();
    let mut footprints = Vec::new();
    for round in 0..ROUNDS {
        // The second half leaves the watcher alone, to see whether it grows.
        let fault = [
            "none", "watcher", "binary", "records", "server", "disk", "agents", "server", "disk",
            "agents",
        ]
        .get(round)
        .unwrap_or(&"none");
        let stopped = &servers[random.usize(..3)];
        let mut seeds: Vec<_> = (0..THREADS).map(|_| random.fork()).collect();
        std::thread::scope(|scope| {
            for (group, random) in actors.chunks_mut(panes.div_ceil(THREADS)).zip(&mut seeds) {
                scope.spawn(move || {
                    (0..events.div_ceil(ROUNDS * THREADS))
                        .for_each(|_| group[random.usize(..group.len())].act(random))
                });
            }
            std::thread::sleep(Duration::from_millis(random.u64(..100)));
            match *fault {
                "watcher" => signal(home.watcher(), Signal::KILL),
                "binary" => assert!(
                    home.command("sh")
                        .args(["-c", "cp \"$0\" new && mv new bin/claude-state", PROGRAM])
                        .status()
                        .unwrap()
                        .success()
                ),
                "records" => home
                    .records()
                    .iter()
                    .filter(|_| random.bool())
                    .for_each(|record| _ = std::fs::write(record, "{\"sessions\":[")),
                "server" => {
                    signal(stopped.pid, Signal::STOP);
                    std::thread::sleep(Duration::from_secs(2));
                    signal(stopped.pid, Signal::CONT);
                }
                "disk" => disk.fill(true),
                _ => {}
            }
        });
        match *fault {
            "agents" => {
                for (number, actor) in actors.iter_mut().enumerate().filter(|_| random.u8(..4) == 0)
                {
                    signal(actor.claude.pid, Signal::KILL);
                    actor.claude.becomes("");
                    actor.claude.tmux.run(&["kill-pane", "-t", &actor.claude.pane]);
                    *actor =
                        Actor { slowest: actor.slowest, ..Actor::new(actor.claude.tmux, number) };
                }
            }
            // An outcome that was destroyed is known again with the next turn.
            "records" => {
                actors.iter_mut().for_each(|actor| (0..2).for_each(|_| actor.act(&mut random)))
            }
            "watcher" | "binary" => actors[0].act(&mut random),
            _ => {}
        }
        for actor in &actors {
            until_that(|| match actor.claude.tmux.state(&actor.claude.pane) {
                shown if shown == actor.model => Ok(()),
                shown => Err(format!(
                    "after the fault {fault:?}, {} shows {shown:?}, not {}",
                    actor.claude.project, actor.model
                )),
            });
        }
        if *fault == "disk" {
            disk.fill(false);
        }
        footprints.push(footprint(&home));
        assert!(home.read(home.state_folder().join("log")).len() < 70_000);
    }
    let slowest = actors.iter().map(|actor| actor.slowest).max().unwrap();
    println!(
        "the slowest hook took {slowest:?}; the watcher's heap in KiB and descriptors were {footprints:?}"
    );
    let (settled, last) = (footprints[ROUNDS - 5], footprints[ROUNDS - 1]);
    // It has two descriptors for each agent, and opens one of them late.
    assert!(last.0 < settled.0 * 3 / 2 + 512 && last.1 < 2 * panes + 40, "{footprints:?}");
    let own: Vec<_> =
        home.ping_bodies().into_iter().filter(|body| body.contains("-session-")).collect();
    assert!(
        !own.is_empty() && own.iter().collect::<BTreeSet<_>>().len() == own.len(),
        "a ping came twice: {own:?}"
    );
    actors.iter().for_each(|actor| signal(actor.claude.pid, Signal::KILL));
    until((0, 0), || (home.watchers().len(), home.records().len()));
    let waiters = || {
        text(
            &home
                .command("pgrep")
                .args(["-fc", &format!("[t]mux -u -S {}", home.path.display())])
                .output()
                .unwrap(),
        )
    };
    until("0", waiters);
}
