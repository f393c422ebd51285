//! Recorded timelines, through the adapters and the records that the hook and the watcher use.
//!
//! Time is virtual, and a shell stands in for each recorded process. Nothing is written to tmux.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use claude_state::agent::{self, Agent, Caller, Look};
use claude_state::core::schedule::PingContext;
use claude_state::core::{Life, Offset, Record, Session, Time, Title};
use claude_state::sessions::store::{self, Locked, Name};
use claude_state::sessions::{Board, Heard, locate::locate, reconcile};
use claude_state::sys::process;
use claude_state::tmux::{Capture, Server};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{Story, translate};

/// The time of a recording's start.
const START: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Witnesses {
    /// The agent's own status, and the hooks that a plain `install` adds.
    Both,
    /// Every hook, as after `install --hooks-only`.
    HooksAlone,
}

struct Replay<'a> {
    agent: &'static dyn Agent,
    rows: &'a [Value],
    server: &'a Server,
    /// The stand-ins' pids, by recorded pid.
    pids: BTreeMap<u64, u32>,
    shells: Vec<Child>,
    title: Option<Title<'a>>,
    /// Each change of the title was recorded, so it holds until the next.
    knows_title: bool,
    screen: Option<Capture>,
    clock: Offset,
    now: Time,
    due: Option<Time>,
    story: Story,
}

fn change(name: &Name, edit: impl FnOnce(&mut Record)) {
    let mut locked = Locked::open(name, Instant::now()).unwrap();
    edit(&mut locked.record);
    locked.save().unwrap();
}

impl Replay<'_> {
    /// A hook that does not say is of the first process.
    fn recorded_pid(&self, row: &Value) -> u64 {
        let of_hook = row["env"]["CLAUDE_PID"].as_str().map(|pid| pid.parse().unwrap());
        of_hook
            .or_else(|| [row].into_iter().chain(self.rows).find_map(|row| row["pid"].as_u64()))
            .unwrap_or_default()
    }

    fn variable(&self, row: &Value, name: &str) -> Option<String> {
        match name {
            "TMUX" => Some(self.server.socket.to_str()?.into()),
            "TMUX_PANE" if row["env"].is_null() => Some("%0".into()),
            "CLAUDE_PID" => {
                row["env"].get(name).map(|_| self.pids[&self.recorded_pid(row)].to_string())
            }
            _ => row["env"][name].as_str().map(String::from),
        }
    }

    /// Starts the stand-in for this row's process. Its hooks tell what kind of process it was.
    fn stand_in(&mut self, row: &Value) -> u32 {
        let recorded = self.recorded_pid(row);
        if let Some(pid) = self.pids.get(&recorded) {
            return *pid;
        }
        let hooks = || self.rows.iter().filter(|row| row["hook"].is_object());
        let own: Vec<_> = hooks().filter(|row| self.recorded_pid(row) == recorded).collect();
        let is_nested = own.iter().any(|row| row["env"]["CLAUDE_CODE_ENTRYPOINT"] == "sdk-cli");
        if is_nested {
            return *self
                .pids
                .entry(recorded)
                .or_insert(ask(&mut self.shells[0], "sleep 600 & echo $!"));
        }
        let mut shell = Command::new("sh");
        shell
            .arg0(self.agent.about().program)
            .args(["-s", "--"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let team = own.iter().find_map(|row| row["hook"]["teammate_name"].as_str());
        if let Some(name) = team.filter(|_| !self.pids.is_empty()) {
            let lead = hooks().next().unwrap()["hook"]["session_id"].as_str().unwrap();
            shell.args(["--agent-name", name, "--parent-session-id", lead]);
        }
        for name in ["TMUX", "TMUX_PANE"] {
            shell.envs(own.first().and_then(|row| Some((name, self.variable(row, name)?))));
        }
        self.shells.push(shell.spawn().unwrap());
        *self.pids.entry(recorded).or_insert(ask(self.shells.last_mut().unwrap(), "echo $$"))
    }

    fn hook(&mut self, row: &Value) {
        // The title was sampled seconds apart, so a sample says nothing about the time after a hook.
        if self.title.take_if(|_| !self.knows_title).is_some() {
            let forget = |session: &mut Session| _ = session.settle(Life::Running, None, self.now);
            change(&Name::of_pane(self.server, "%0"), |record| {
                record.sessions.iter_mut().for_each(forget)
            });
        }
        let caller = Caller {
            parent: self.stand_in(row),
            is_sandboxed: false,
            variable: &|name| self.variable(row, name),
        };
        let report = translate(self.agent, &row["hook"]);
        if let Some((arrival, report)) =
            report.and_then(|report| locate(self.agent, report, &caller, Instant::now()))
        {
            change(&arrival.key().record, |record| {
                _ = Heard { arrival, report, at: self.now }.apply(record)
            });
        }
    }

    fn status_file(&mut self, row: &Value) {
        let (folder, name) =
            (self.agent.registry().unwrap(), format!("{}.json", self.stand_in(row)));
        let Some(mut entry) = row["registry"].as_object().cloned() else {
            return fs::remove_file(folder.join(name)).unwrap();
        };
        // These would say that the file is another process's.
        entry.retain(|key, _| key != "procStart" && key != "startedAt");
        fs::write(folder.join(&name), Value::from(entry).to_string()).unwrap();
        let board = Board { records: store::read_all(|_| true), ..Board::default() };
        for arrival in board.untracked(&folder, &[name]) {
            change(&arrival.key().record, |record| _ = arrival.join(record));
        }
    }

    /// As the watcher does, several times a second.
    fn look_at_pane(&mut self) {
        if let Some(Title(_, read)) = self.title.as_mut().filter(|_| self.knows_title) {
            *read = self.now;
        }
        let Some(screen) = &self.screen else { return };
        change(&Name::of_pane(self.server, "%0"), |record| {
            let sessions = record.sessions.iter_mut().filter(|session| session.needs_screen());
            sessions
                .for_each(|session| session.note_screen(self.agent.read_screen(screen), self.now));
        });
    }

    fn settle(&mut self) {
        self.look_at_pane();
        let (look, mut due) = (
            Look { title: self.title, now: self.now, clock: self.clock, running: None },
            Vec::new(),
        );
        let mut names: Vec<_> = store::names().collect();
        // A pane may show the worker of its session, which has no pane.
        names.sort_by_key(|name| name.place().is_some());
        for name in names {
            change(&name, |record| {
                due.extend(reconcile::refresh(record, look));
                if let Some(first) =
                    record.sessions.first_mut().filter(|_| name == Name::of_pane(self.server, "%0"))
                {
                    due.extend(self.story.note(first, PingContext::default(), self.now));
                }
            });
        }
        self.due = due
            .into_iter()
            .chain(self.screen.as_ref().map(|_| self.now + Duration::from_millis(250)))
            .min();
    }

    fn advance_to(&mut self, time: Time) {
        while let Some(due) = self.due.filter(|due| *due <= time) {
            assert!(due > self.now, "a deadline must lie ahead");
            self.now = due;
            self.settle();
        }
        self.now = time;
    }
}

/// Runs a line that prints a pid.
fn ask(shell: &mut Child, line: &str) -> u32 {
    writeln!(shell.stdin.as_mut().unwrap(), "{line}").unwrap();
    BufReader::new(shell.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap().parse().unwrap()
}

impl Drop for Replay<'_> {
    fn drop(&mut self) {
        let running = self.pids.values().filter(|pid| process::find(**pid).is_some());
        running.for_each(|pid| {
            _ = kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), Signal::KILL)
        });
        self.shells.iter_mut().for_each(|shell| _ = shell.wait());
        let _ = fs::remove_dir_all(store::folder());
    }
}

fn is_installed_by_default(row: &Value) -> bool {
    let name = row["hook"]["hook_event_name"].as_str().unwrap();
    let is_for_hooks_only = name.contains("ToolUse") || name == "Interrupt";
    row["env"].is_null()
        || !is_for_hooks_only
        || (name == "PostToolUse" && row["hook"]["tool_name"] == "SendMessage")
}

/// Returns the story of the first pane, and each `expect` that was missed.
fn play(
    agent: &'static dyn Agent,
    rows: &[Value],
    server: &Server,
    witnesses: Witnesses,
) -> String {
    let time = |row: &Value| START + row["t"].as_u64().unwrap();
    // A status is stamped before it is seen, so the smallest delay is the nearest to the truth.
    let ahead =
        |row: &Value| Some(row["registry"]["statusUpdatedAt"].as_i64()? - time(row).cast_signed());
    let stated = rows[0]["clock"].as_i64().map(|clock| clock - START.cast_signed());
    let clock = Offset(stated.or(rows.iter().filter_map(ahead).max()).unwrap_or_default());
    let (pids, shells, story) = Default::default();
    let mut replay = Replay {
        agent,
        rows,
        server,
        pids,
        shells,
        title: None,
        knows_title: rows.iter().any(|row| row["new_title"].is_string()),
        screen: None,
        clock,
        now: Time(0),
        due: None,
        story,
    };
    let (has_witness, mut missed) = (witnesses == Witnesses::Both, String::new());
    for row in rows {
        replay.advance_to(Time(time(row)));
        if row["hook"].is_object() && (!has_witness || is_installed_by_default(row)) {
            replay.hook(row);
        } else if row.get("registry").is_some() && has_witness {
            replay.status_file(row);
        } else if let Some(title) = row["title"].as_str().or(row["new_title"].as_str()) {
            replay.title = Some(Title(title, replay.now));
        } else if let Some(text) = row["screen"]["text"].as_str() {
            let (cursor_line, shows_cursor) = (
                row["screen"]["cursor_line"].as_u64().unwrap() as usize,
                row["screen"]["shows_cursor"] == true,
            );
            replay.screen = Some(Capture {
                text: text.into(),
                cursor_line,
                shows_cursor,
                ..Capture::default()
            });
        } else if let Some(path) = row["transcript"].as_str().map(Path::new) {
            let mut file = fs::File::options().append(true).create(true).open(path).unwrap();
            writeln!(file, "{}", row["entry"]).unwrap();
        } else if row["user"] == "sends signal 9" {
            replay.shells[0].kill().and_then(|()| replay.shells[0].wait()).unwrap();
        }
        replay.settle();
        let record = store::read(&Name::of_pane(server, row["pane"].as_str().unwrap_or("%0")));
        let word = record.and_then(|record| record.state()).map_or("none", |state| state.word());
        if row["expect"].as_array().is_some_and(|right| !right.contains(&word.into())) {
            missed += &format!("  MISSED {word} at {}: {}\n", row["t"], row["why"]);
        }
    }
    replay.advance_to(Time(replay.now.0 + 2000));
    let lines =
        replay.story.lines.iter().map(|(time, line)| format!("{:>8} {line}\n", time.0 - START));
    lines.chain([missed]).collect()
}

fn fixtures() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"))
}

fn stories(folder: &str, server: &Server, witnesses: Witnesses) -> String {
    let agent = agent::named(folder.split('-').next().unwrap()).unwrap();
    let files = fixtures().join(folder).read_dir().unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.sort_by_key(|path| path.with_extension(""));
    let story = |path: &Path| {
        let text = fs::read_to_string(path).unwrap();
        let has_transcript = text.contains("\"transcript\":");
        let text = if has_transcript {
            text.replace("/home/user", &std::env::var("HOME").unwrap())
        } else {
            text
        };
        let rows: Vec<Value> =
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let _ = fs::remove_dir_all((agent.about().home)());
        let transcripts =
            rows.iter().filter_map(|row| Path::new(row["transcript"].as_str()?).parent());
        transcripts.for_each(|folder| fs::create_dir_all(folder).unwrap());
        agent.registry().inspect(|folder| fs::create_dir_all(folder).unwrap());
        format!(
            "{}\n{}",
            path.file_stem().unwrap().display(),
            play(agent, &rows, server, witnesses)
        )
    };
    paths.iter().map(|path| story(path)).collect()
}

/// The records and the status files are under `HOME`, so this runs itself again in a scratch one.
#[test]
fn every_expectation_holds() {
    let Some(home) = std::env::var_os("REPLAY_HOME") else {
        let (home, mut again) =
            (tempfile::tempdir().unwrap(), Command::new(std::env::current_exe().unwrap()));
        let is_needed = |name: &str| {
            ["PATH", "CARGO", "INSTA", "CI"].iter().any(|start| name.starts_with(start))
        };
        again.env_clear().envs(std::env::vars().filter(|(name, _)| is_needed(name)));
        again.envs(["HOME", "TMUX_TMPDIR", "REPLAY_HOME"].map(|name| (name, home.path())));
        // insta would otherwise ask cargo, which needs the real home.
        again.env("INSTA_WORKSPACE_ROOT", env!("CARGO_MANIFEST_DIR"));
        let output = again.args(["--exact", "replay::every_expectation_holds"]).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(printed.contains("ok. 1 passed"), "{printed}");
    };
    let socket = Path::new(&home).join("tmux");
    UnixListener::bind(&socket).unwrap();
    let server = Server::named(socket.to_str().unwrap()).unwrap();
    store::register(&server).unwrap();
    let folders = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path());
    for folder in folders.filter(|path| path.is_dir()) {
        let folder = folder.file_name().unwrap().to_str().unwrap();
        let stories = stories(folder, &server, Witnesses::Both);
        assert!(!stories.contains("MISSED"), "{folder}:\n{stories}");
        insta::assert_snapshot!(folder, stories);
    }
    // This snapshot names what hooks cannot see, such as an approval.
    insta::assert_snapshot!(
        "with_hooks_alone",
        stories("claude-2.1.358", &server, Witnesses::HooksAlone)
    );
}
