//! `run`.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// Prints each line that is typed as a report. `ask` prints the probe, and shows its answer.
const REPORTER: &str = r#"echo $$ >reporter.pid; echo ready
while read -r line; do case $line in
    ask) stty raw -echo; printf '\033]7501;?\033\\'; head -c 10 | od -An -c | tr -d ' '; stty sane;;
    *) printf '\033]7501;%s\033\\' "$line";;
esac; done"#;

#[test]
fn it_shows_what_a_program_reports_until_that_ends() {
    let home = Home::new();
    home.collect_pings("");
    home.script("bin/reporter", REPORTER);
    let tmux = home.tmux("default");
    let pane = tmux.shell("claude-state run reporter");
    until_has("ready", || tmux.screen(&pane));
    tmux.keys(&pane, &["ask", "Enter"]);
    until_has("033]7501;?033", || tmux.screen(&pane));
    // The message is `#(id) #[bg=red]`.
    for (report, state) in [
        ("state=idle:app=codex", "idle"),
        ("state=working:id=job", "working"),
        ("state=blocked:app=codex:msg=IyhpZCkgI1tiZz1yZWRd", "needs-you"),
    ] {
        tmux.keys(&pane, &[report, "Enter"]);
        until(state, || tmux.state(&pane));
    }
    let row = &home.list()[0];
    assert_eq!((&row["agent"], &row["detail"]), (&json!("codex"), &json!("#(id) #[bg=red]")));
    until(["Needs input: #(id) #[bg=red]"], || home.ping_bodies());
    assert!(home.run(&["doctor", &pane]).contains("reports  from codex, through `run`"));
    tmux.keys(&pane, &["C-z"]);
    until("idle", || tmux.state(&pane));
    tmux.keys(&pane, &["fg", "Enter"]);
    until("needs-you", || tmux.state(&pane));
    tmux.keys(&pane, &["C-d"]);
    until("", || tmux.state(&pane));

    let pane = tmux.shell(r"claude-state run printf '\033]7501;state=done\a'; echo over$?");
    until_has("over0", || tmux.screen(&pane));
    assert_eq!(tmux.state(&pane), "done");
}

#[test]
fn bytes_size_signals_and_the_exit_code_pass_through() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let mut random = fastrand::Rng::with_seed(3);
    let bytes: Vec<u8> = (0..300_000).map(|_| random.u8(..)).collect();
    home.write("bytes", &bytes);
    // A terminal of the test's own, whose far end sees exactly what passes in each direction.
    home.write("terminal.py", r#"import os, pty, sys, threading
pid, terminal = pty.fork()
if not pid:
    os.execlp("claude-state", "claude-state", "run", "sh", "-c", "stty raw -echo; printf !; head -c 300000")
assert os.read(terminal, 1) == b"!"
sent, got = open("bytes", "rb").read(), b""
threading.Thread(target=open(terminal, "wb", closefd=False).write, args=[sent + bytes(9000)], daemon=True).start()
while len(got) < len(sent):
    got += os.read(terminal, 65536)
os._exit(got[:len(sent)] != sent)"#);
    let output = home.command("python3").arg("terminal.py").output().unwrap();
    assert!(output.status.success(), "{}", text(&output));

    let inside = r#"trap "stty size" WINCH; trap "echo hello; exit 7" TERM; echo ready; while sleep 0.1; do :; done"#;
    home.script("bin/inside", inside);
    let pane = tmux.shell("stty -g >before; sh -c 'echo $$ >pid; exec claude-state run inside'; echo code $?; stty -g >after");
    until_has("ready", || tmux.screen(&pane));
    tmux.run(&["resize-window", "-t", &pane, "-x", "111", "-y", "33"]);
    until_has("33 111", || tmux.screen(&pane));
    signal(home.read("pid").trim().parse().unwrap(), Signal::TERM);
    until_has("code 7", || tmux.screen(&pane));
    until(home.read("before"), || home.read("after"));
    for (line, said) in [("sh -c 'kill -KILL $$'", "code 137"), ("no-such-program", "code 127")] {
        tmux.keys(&pane, &[&format!("claude-state run {line}; echo code $?"), "Enter"]);
        until_has(said, || tmux.screen(&pane));
    }
}

#[test]
fn the_terminal_is_restored_even_when_it_is_killed() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let run = "sh -c 'echo $$ >pid; exec claude-state run sh -c \"echo ready; sleep 99\"'";
    let pane = tmux.run(&[
        "new-window",
        "-dP",
        "-F#{pane_id}",
        &format!("stty -g >before; {run}; sleep 99"),
    ]);
    until_has("ready", || tmux.screen(&pane));
    let tty = tmux.run(&["display", "-p", "-t", &pane, "#{pane_tty}"]);
    let modes = || text(&home.command("sh").args(["-c", "stty -g <$0", &tty]).output().unwrap());
    assert_ne!(modes(), home.read("before").trim());
    signal(home.read("pid").trim().parse().unwrap(), Signal::KILL);
    until(home.read("before").trim(), modes);
}

#[test]
fn with_no_terminal_it_becomes_the_command() {
    let home = Home::new();
    let mut command = home.program(&["run", "sh", "-c", "echo $$; cat; kill -USR1 $$"]);
    let child = feed(&mut command, b"in");
    let (pid, output) = (child.id(), child.wait_with_output().unwrap());
    assert_eq!(
        (text(&output), output.status.signal()),
        (format!("{pid}\nin"), Some(libc::SIGUSR1))
    );
}

#[test]
fn a_job_works_and_then_is_done_fails_or_rests() {
    let home = Home::new();
    home.collect_pings("");
    home.script("bin/build", "read -r code; exit $code");
    let tmux = home.tmux("default");
    for (key, state, detail) in [
        ("0\r", "done", "build finished"),
        ("2\r", "needs-you", "build failed with exit code 2"),
        ("C-c", "idle", "build was interrupted"),
    ] {
        let pane = tmux.shell("claude-state run --job build");
        until("working", || tmux.state(&pane));
        tmux.keys(&pane, &[key]);
        until(state, || tmux.state(&pane));
        let rows = home.list();
        assert!(rows.iter().any(|row| row["pane"] == *pane && row["detail"] == detail), "{rows:?}");
    }
    until(["Done: build finished", "Stopped: build failed with exit code 2"], || {
        home.ping_bodies()
    });
}

/// No released tmux has these formats. A variable of the same name expands in the same way.
#[test]
fn reports_that_tmux_itself_has_read_need_no_run() {
    let home = Home::new();
    let tmux = home.tmux("default");
    tmux.ask(&["init"]);
    for (word, state) in [("blocked", "needs-you"), ("working", "working"), ("", "")] {
        tmux.run(&[
            "set-environment",
            "-g",
            "pane_program_state",
            word,
            ";",
            "set",
            "-g",
            "@any",
            word,
        ]);
        until(state, || tmux.state("%0"));
    }
}
