//! Agents in sandboxes, under `run` and on hosts, while links, the host name and the clock change.
//!
//! `SOAK_EVENTS` and `SOAK_SEED` set its length and its luck.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::soak::{footprint, setting};
use crate::support::sshd::Sshd;
use crate::support::*;

/// Each line that is typed is an event, a state and a text. It reports by a hook or on its terminal.
const AGENT: &str = r#"echo ready
while read -r event state text; do
    if [ "$1" = terminal ]; then printf '\033]7501;state=%s:app=%s:msg=%s\033\\' $state $2 $(printf $text | base64); continue; fi
    echo '{"session_id": "'$2'", "cwd": "/'$2'", "tool_name": "Bash", "tool_input": {"command": "'$text'"}}' |
        CLAUDE_PID=$$ CLAUDE_PROJECT_DIR=/$2 claude-state hook $event
done"#;
const MOMENTS: [(&str, &str); 3] = [
    ("UserPromptSubmit working", "working"),
    ("PermissionRequest blocked", "needs-you"),
    ("Stop done", "done"),
];

struct Actor<'a> {
    tmux: &'a Tmux<'a>,
    pane: String,
    /// As `list` gives them.
    name: String,
    state: &'static str,
    host: Option<usize>,
}

#[test]
#[ignore = "needs root"]
fn every_row_agrees_with_the_model_wherever_it_runs() {
    let mut random = Rng::with_seed(setting("SOAK_SEED", 1) as u64);
    let (mut near, homes) = (Home::new(), [Home::new(), Home::new()]);
    near.fake_the_clock();
    near.collect_pings("remind_after = \"0s\"");
    near.run(&["away", "start"]);
    let watcher = near.start_watcher_by_hand();
    // The server and its panes have a host name of their own.
    assert!(
        near.unshared("--uts", "tmux -f /dev/null new -d -s first").status().unwrap().success()
    );
    let (here, servers) = (near.tmux("default"), homes.each_ref().map(|home| home.tmux("default")));
    here.ask(&["init"]);
    let names = |pid: &str| std::fs::read_link(format!("/proc/{pid}/ns/uts")).unwrap();
    assert_ne!(names(&here.pid.to_string()), names("self"));
    let links = [0, 1].map(|host| Sshd::start(&near, &format!("h{host}"), &homes[host]));
    let sandbox = "bwrap --dev-bind / / --unshare-pid --proc /proc agent hook";
    let mut actors = Vec::new();
    for (tmux, host, start) in [
        (&here, None, "agent hook"),
        (&here, None, sandbox),
        (&here, None, sandbox),
        (&here, None, "claude-state run agent terminal"),
        (&servers[0], Some(0), "agent hook"),
        (&servers[0], Some(0), "claude-state run agent terminal"),
        (&servers[1], Some(1), "agent hook"),
    ] {
        tmux.home.script("bin/agent", AGENT);
        let own = format!("a{}", actors.len());
        let pane = tmux.shell(&format!("mkdir {own}; cd {own}; {start} {own}"));
        until_has("ready", || tmux.screen(&pane));
        let name = host.map_or_default(|host| format!("h{host}:")) + &own;
        actors.push(Actor { tmux, pane, name, state: "", host });
    }
    (0..2).for_each(|host| _ = near.run(&["host", "add", &format!("h{host}")]));
    near.run(&["away", "stop"]);

    let (mut is_up, mut footprints) = ([true; 2], Vec::new());
    let faults = ["link", "clock", "name", "link", "far watcher", "host"].iter().cycle();
    for (round, fault) in faults.take(setting("SOAK_EVENTS", 1400) / 100).enumerate() {
        for (number, actor) in actors.iter_mut().enumerate() {
            let (words, state) =
                MOMENTS[if actor.state == "working" { random.usize(1..3) } else { 0 }];
            actor.tmux.keys(&actor.pane, &[&format!("{words} text-{round}-{number}"), "Enter"]);
            actor.state = state;
        }
        let host = random.usize(..2);
        match *fault {
            "link" if std::mem::take(&mut is_up[host]) => links[host].cut(),
            "link" | "host" => {
                links[host].restore();
                is_up[host] = true;
                near.run(&["host", "add", &format!("h{host}")]);
            }
            "clock" => near.set_clock_behind(random.i64(-4000..4000)),
            "name" => _ = here.run(&["run-shell", &format!("hostname name-{round}")]),
            _ => homes[host]
                .watchers()
                .into_iter()
                .for_each(|pid| signal(pid, rustix::process::Signal::KILL)),
        }
        let shown = actors.iter().filter(|actor| actor.host.is_none_or(|host| is_up[host]));
        let model: BTreeMap<_, _> =
            shown.map(|it| (it.name.clone(), it.state.to_owned())).collect();
        let word = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        until(model, || {
            BTreeMap::from_iter(
                near.list().iter().map(|row| (word(&row["name"]), word(&row["state"]))),
            )
        });
        // Long enough for some to ping.
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..900)));
        footprints.push(footprint(&near));
    }
    assert_eq!(near.watcher(), watcher);
    let (settled, last) = (footprints[footprints.len() / 2], footprints[footprints.len() - 1]);
    println!("the watcher's heap in KiB and descriptors: {settled:?} halfway, {last:?} at the end");
    assert!(last.0 < settled.0 * 3 / 2 + 1024 && last.1 < settled.1 + 30, "{footprints:?}");
    let asked: Vec<_> =
        near.ping_bodies().into_iter().filter(|body| body.contains("text-")).collect();
    assert!(!asked.is_empty() && BTreeSet::from_iter(&asked).len() == asked.len(), "{asked:?}");
}
