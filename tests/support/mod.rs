//! A scratch home with private tmux servers, for the tests and the benchmark.
#![allow(dead_code, reason = "each user needs another part")]

pub mod agent;
pub mod disk;
pub mod mail;
pub mod ntfy;
pub mod sshd;
pub mod telegram;
pub mod twilio;
pub mod web;

use std::fmt::Debug;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_claude-state");
/// No test measures time. This only ends one that would hang.
const GIVE_UP: Duration = Duration::from_secs(30);

/// Waits until `look` gives what is wanted.
#[track_caller]
pub fn until<T: Debug + PartialEq<U>, U: Debug>(wanted: U, mut look: impl FnMut() -> T) {
    until_that(|| {
        Some(look())
            .filter(|seen| *seen != wanted)
            .map_or(Ok(()), |seen| Err(format!("{seen:?} is not {wanted:?}")))
    });
}

/// Waits until the text has `part` in it, and returns the text.
#[track_caller]
pub fn until_has(part: &str, mut look: impl FnMut() -> String) -> String {
    until_that(|| {
        Some(look())
            .map(|text| {
                if text.contains(part) { Ok(text) } else { Err(format!("no {part:?} in:\n{text}")) }
            })
            .unwrap()
    })
}

#[track_caller]
pub fn until_that<T>(mut look: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match look() {
            Ok(found) => return found,
            Err(why) => assert!(began.elapsed() < GIVE_UP, "{why}"),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = Pid::from_raw(pid as i32).map(|pid| kill_process(pid, signal));
}

pub fn event(name: &str, mut fields: Value) -> Value {
    fields["hook_event_name"] = name.into();
    fields
}

pub fn prompt() -> Value {
    event("UserPromptSubmit", json!({"prompt": "fix the signup email"}))
}

pub fn stop(reply: &str) -> Value {
    event("Stop", json!({"last_assistant_message": reply, "background_tasks": []}))
}

pub fn asks(command: &str) -> Value {
    event("PermissionRequest", json!({"tool_name": "Bash", "tool_input": {"command": command}}))
}

pub fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr[..]].concat()).trim_end().into()
}

pub fn feed(command: &mut Command, input: &[u8]) -> Child {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A refused payload is not read to its end.
    let _ = child.stdin.take().unwrap().write_all(input);
    child
}

#[track_caller]
pub fn feed_silently(command: &mut Command, input: &[u8]) {
    let output = feed(command, input).wait_with_output().unwrap();
    assert_eq!((output.status.code(), text(&output).as_str()), (Some(0), ""));
}

pub struct Home {
    folder: tempfile::TempDir,
    pub path: PathBuf,
    pub env: Vec<(String, String)>,
    children: Mutex<Vec<Child>>,
}

impl Home {
    pub fn new() -> Home {
        // Short, because a socket's path has to be.
        let folder = tempfile::Builder::new().prefix("cs").tempdir_in("/tmp").unwrap();
        let path = folder.path().canonicalize().unwrap();
        let home = Home { folder, env: Vec::new(), children: Mutex::default(), path };
        fs::create_dir(home.path.join("bin")).unwrap();
        std::os::unix::fs::symlink(PROGRAM, home.path.join("bin/claude-state")).unwrap();
        home
    }

    /// With nothing of the caller's environment but the folders of the programs that tests use.
    pub fn command(&self, program: &str) -> Command {
        let has_agent = |folder: &PathBuf| {
            claude_state::agent::ALL.iter().any(|agent| folder.join(agent.about().program).exists())
        };
        let tools = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
        let folders =
            tools.into_iter().filter(|folder| !has_agent(folder) || folder.join("tmux").exists());
        let path =
            std::env::join_paths([self.path.join("bin")].into_iter().chain(folders)).unwrap();
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", &self.path)
            .env("TMUX_TMPDIR", &self.path)
            .env("XDG_RUNTIME_DIR", &self.path);
        let locale = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };
        command
            .envs([("LANG", locale), ("TERM", "xterm-256color"), ("SHELL", "/bin/sh")])
            .envs(self.env.iter().cloned());
        command.current_dir(&self.path).stdin(Stdio::null());
        command
    }

    pub fn program(&self, arguments: &[&str]) -> Command {
        let mut command = self.command("claude-state");
        command.args(arguments);
        command
    }

    /// What the program prints. It has to succeed.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        let output = self.program(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", text(&output));
        text(&output)
    }

    /// What the program prints. It has to fail.
    #[track_caller]
    pub fn fail(&self, arguments: &[&str]) -> String {
        let output = self.program(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{arguments:?}: {}", text(&output));
        text(&output)
    }

    pub fn list(&self) -> Vec<Value> {
        serde_json::from_slice(&self.program(&["list", "--json"]).output().unwrap().stdout).unwrap()
    }

    /// Starts a process that ends with the test.
    pub fn keep(&self, command: &mut Command) -> u32 {
        let child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot run {:?} (scripts/test installs it): {error}", command.get_program())
        });
        let pid = child.id();
        self.children.lock().unwrap().push(child);
        pid
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn script(&self, name: &str, body: &str) {
        // Written by another process: a file that one of our threads has open cannot be run.
        let mut writer = self.command("sh");
        feed_silently(
            writer.args(["-c", "cat >\"$0\"; chmod +x \"$0\"", name]),
            format!("#!/bin/sh\n{body}\n").as_bytes(),
        );
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path.join(name)).unwrap_or_default()
    }

    pub fn configure(&self, toml: &str) {
        self.write(".config/claude-state/config.toml", toml);
    }

    /// Turns on the `command` channel, for [`Home::pings`]. `more` goes on in `[pings]`.
    pub fn collect_pings(&self, more: &str) {
        self.configure(&format!(
            "[pings]\ncommand = [\"sh\", \"-c\", \"cat >>$HOME/pings\"]\n{more}"
        ));
    }

    pub fn pings(&self) -> Vec<Value> {
        self.read("pings").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn ping_bodies(&self) -> Vec<String> {
        self.pings().iter().map(|ping| ping["body"].as_str().unwrap().into()).collect()
    }

    pub fn state_folder(&self) -> PathBuf {
        let hosts = self.path.join(".local/state/claude-state").read_dir();
        hosts
            .ok()
            .and_then(|mut hosts| hosts.next())
            .map_or(self.path.join("none"), |host| host.unwrap().path())
    }

    pub fn records(&self) -> Vec<PathBuf> {
        self.state_folder()
            .join("records")
            .read_dir()
            .into_iter()
            .flatten()
            .map(|file| file.unwrap().path())
            .collect()
    }

    pub fn watchers(&self) -> Vec<u32> {
        self.processes("watch")
    }

    /// Those of this home, and of no other.
    pub fn processes(&self, subcommand: &str) -> Vec<u32> {
        let wanted = format!("HOME={}", self.path.display());
        let all = text(
            &Command::new("pgrep")
                .args(["-f", &format!("claude-state {subcommand}$")])
                .output()
                .unwrap(),
        );
        let is_ours = |pid: &&str| {
            let environment = match fs::read(format!("/proc/{pid}/environ")) {
                Ok(bytes) => String::from_utf8_lossy_owned(bytes),
                Err(_) => text(&Command::new("ps").args(["eww", "-p", pid]).output().unwrap()),
            };
            environment.split(['\0', ' ']).any(|pair| pair == wanted)
        };
        all.lines().filter(is_ours).map(|pid| pid.parse().unwrap()).collect()
    }

    pub fn watcher(&self) -> u32 {
        until_that(|| match self.watchers()[..] {
            [pid] => Ok(pid),
            ref all => Err(format!("the watchers are {all:?}")),
        })
    }

    /// Deleting its lock makes it leave, and take its tmux hooks with it.
    pub fn end_watcher(&self) {
        let pid = self.watcher();
        fs::remove_file(self.state_folder().join("watcher.lock")).unwrap();
        until(false, || self.watchers().contains(&pid));
    }

    pub fn kill_watcher(&self) {
        let pid = self.watcher();
        signal(pid, Signal::KILL);
        // Its lock and its pipe stay open until the last of its threads has ended.
        let threads = || fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
        until(true, || !self.watchers().contains(&pid) && threads() <= 1);
        // So do they in a child that it was just starting.
        let is_free = || {
            fs::File::open(self.state_folder().join("watcher.lock"))
                .is_ok_and(|it| it.try_lock().is_ok())
        };
        until(true, || is_free() || !self.watchers().is_empty());
    }

    /// Kills it, and keeps tmux's hooks from starting another until the result is unlocked.
    pub fn keep_watcher_down(&self) -> fs::File {
        let lock = fs::File::open(self.state_folder().join("watcher.lock")).unwrap();
        until(true, || {
            self.watchers().into_iter().for_each(|pid| signal(pid, Signal::KILL));
            lock.try_lock().is_ok()
        });
        lock
    }

    /// From now on, the wall clock of what this home starts is behind by the seconds in the file `clock`.
    pub fn fake_the_clock(&mut self) {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/clock.c");
        let built =
            self.command("cc").args(["-shared", "-fPIC", "-o", "clock.so", source]).output();
        assert_eq!(text(&built.unwrap()), "");
        let faked = [
            ("LD_PRELOAD", self.path.join("clock.so")),
            ("CLOCK_BEHIND", self.write("clock", "0")),
        ];
        self.env.extend(faked.map(|(name, path)| (name.into(), path.display().to_string())));
    }

    pub fn set_clock_behind(&self, seconds: i64) {
        fs::rename(self.write("new", seconds.to_string()), self.path.join("clock")).unwrap();
    }

    /// With this home's whole environment, which one that a hook starts would not get.
    pub fn start_watcher_by_hand(&self) -> u32 {
        self.kill_watcher();
        let by_hand = "exec <>watcher.lock; flock 0; exec claude-state watch";
        self.keep(self.command("sh").args(["-c", by_hand]).current_dir(self.state_folder()));
        self.watcher()
    }

    /// A shell line in namespaces of its own, which takes root.
    pub fn unshared(&self, flags: &str, line: &str) -> Command {
        let mut command = self.command("unshare");
        command.args(flags.split(' ')).args(["sh", "-c", line]);
        command
    }

    /// Starts a server with one pane, `%0`. It reads this home's configuration.
    pub fn tmux(&self, name: &str) -> Tmux<'_> {
        let mut tmux = Tmux { home: self, name: name.into(), variable: String::new(), pid: 0 };
        let config = self.path.join(".tmux.conf");
        let config = if config.exists() && !name.starts_with("screen") {
            config.to_str().unwrap()
        } else {
            "/dev/null"
        };
        let format = "#{socket_path},#{pid},0";
        tmux.variable = tmux.run(&[
            "-f",
            config,
            "new-session",
            "-d",
            "-s",
            "work",
            "-x",
            "100",
            "-y",
            "20",
            "-P",
            "-F",
            format,
            "sh",
        ]);
        tmux.pid = tmux.variable.split(',').nth(1).unwrap().parse().unwrap();
        tmux
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the log:\n{}", self.read(self.state_folder().join("log")));
        }
        for child in self.children.get_mut().unwrap() {
            let _ = (child.kill(), child.wait());
        }
        self.watchers().into_iter().for_each(|pid| signal(pid, Signal::KILL));
        let _ = fs::remove_dir_all(self.folder.path());
    }
}

pub struct Tmux<'a> {
    pub home: &'a Home,
    name: String,
    /// The value of `$TMUX` in its panes.
    pub variable: String,
    pub pid: u32,
}

impl<'a> Tmux<'a> {
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.home.command("tmux");
        command.args(["-u", "-L", &self.name]).args(arguments);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().expect("tmux is on PATH");
        assert!(output.status.success(), "tmux {arguments:?}: {}", text(&output));
        text(&output)
    }

    pub fn version(&self) -> claude_state::tmux::Version {
        claude_state::tmux::Version::parse(&self.run(&["-V"]))
    }

    /// A new window, in the background.
    pub fn pane(&self) -> String {
        self.run(&["new-window", "-d", "-t", "work:", "-P", "-F", "#{pane_id}", "exec sleep 3600"])
    }

    /// A new window with a shell, in which this line has been entered.
    pub fn shell(&self, line: &str) -> String {
        let pane = self.run(&[
            "new-window",
            "-d",
            "-t",
            "work:",
            "-P",
            "-F",
            "#{pane_id}",
            "PS1='$ ' exec bash --norc",
        ]);
        until_has("$", || self.screen(&pane));
        self.keys(&pane, &[line, "Enter"]);
        pane
    }

    pub fn keys(&self, pane: &str, keys: &[&str]) {
        self.run(&[&["send-keys", "-t", pane], keys].concat());
    }

    pub fn screen(&self, pane: &str) -> String {
        self.run(&["capture-pane", "-p", "-t", pane])
    }

    /// The program, as run from a pane.
    pub fn program(&self, pane: &str, arguments: &[&str]) -> Command {
        let mut command = self.home.program(arguments);
        command.env("TMUX", &self.variable).env("TMUX_PANE", pane);
        command
    }

    #[track_caller]
    pub fn ask(&self, arguments: &[&str]) -> String {
        text(&self.program("%0", arguments).output().unwrap())
    }

    #[track_caller]
    pub fn hook(&self, pane: &str, payload: Value) {
        feed_silently(&mut self.program(pane, &["hook"]), payload.to_string().as_bytes());
    }

    /// A new pane in the project `name`, after this event.
    pub fn pane_after(&self, name: &str, mut payload: Value) -> String {
        let pane = self.pane();
        payload["cwd"] = format!("/projects/{name}").into();
        self.hook(&pane, payload);
        pane
    }

    pub fn state(&self, pane: &str) -> String {
        self.run(&["show", "-pqv", "-t", pane, "@claude_state"])
    }

    pub fn set(&self, option: &str, value: &str) {
        self.run(&["set", "-g", option, value]);
    }

    pub fn attach(&self, columns: u16) -> Screen<'a> {
        self.attach_with(columns, "")
    }

    /// A real client, in a pane of another server, whose screen can be read.
    pub fn attach_with(&self, columns: u16, environment: &str) -> Screen<'a> {
        self.attach_by(columns, &format!("{environment} tmux"))
    }

    /// `tmux` is the command up to its flags.
    pub fn attach_by(&self, columns: u16, tmux: &str) -> Screen<'a> {
        let clients = || self.run(&["list-clients"]).lines().count();
        let before = clients();
        let outer = self.home.tmux(&format!("screen-{}-{before}", self.name));
        let line = format!("exec env -u TMUX {tmux} -L {} attach -t work", self.name);
        outer.run(&[
            "set",
            "-g",
            "status",
            "off",
            ";",
            "resize-window",
            "-x",
            &columns.to_string(),
            "-y",
            "20",
            ";",
            "respawn-pane",
            "-k",
            &line,
        ]);
        until(before + 1, clients);
        Screen(outer)
    }

    /// The pane that the only client shows.
    pub fn current_pane(&self) -> String {
        self.run(&["list-clients", "-F", "#{pane_id}"])
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        signal(self.pid, Signal::CONT);
        let _ = self.command(&["kill-server"]).output();
    }
}

pub struct Screen<'a>(pub Tmux<'a>);

impl Screen<'_> {
    pub fn text(&self) -> String {
        self.0.run(&["capture-pane", "-p", "-t", "%0"])
    }

    pub fn bar(&self) -> String {
        self.text().lines().last().unwrap_or_default().into()
    }

    #[track_caller]
    pub fn shows(&self, part: &str) -> String {
        until_has(part, || self.text())
    }

    pub fn press(&self, keys: &[&str]) {
        self.0.run(&[&["send-keys", "-t", "%0"], keys].concat());
    }

    /// On the last line, at the first character of `word`.
    pub fn click(&self, word: &str) {
        let bar = until_has(word, || self.bar());
        let column = bar[..bar.find(word).unwrap()].chars().count() + 1;
        self.press(&["-l", &format!("\x1b[<0;{column};20M\x1b[<0;{column};20m")]);
    }
}
