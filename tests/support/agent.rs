//! A stand-in for Claude Code: a real process in a real pane, with a registry entry and hooks.
//!
//! `tests/agents` runs the real one.

use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{Tmux, feed_silently, until_that};

pub struct Claude<'a> {
    pub tmux: &'a Tmux<'a>,
    pub pane: String,
    pub pid: u32,
    pub id: String,
    pub project: String,
}

impl<'a> Claude<'a> {
    /// Under the pane's shell, as a user starts it. Nothing has reported yet.
    pub fn unheard(tmux: &'a Tmux<'a>, project: &str, body: &str) -> Claude<'a> {
        let line = format!(
            "sh -c 'echo $$ >\"$HOME/pid-$0$TMUX_PANE\"; {body}' {}; exec sleep 3600",
            tmux.pid
        );
        let pane = tmux.run(&["new-window", "-d", "-t", "work:", "-P", "-F", "#{pane_id}", &line]);
        let pid = until_that(|| {
            tmux.home
                .read(format!("pid-{}{pane}", tmux.pid))
                .trim()
                .parse()
                .map_err(|_| "no pid".into())
        });
        Claude { tmux, pane, pid, id: format!("{pid:08x}-session"), project: project.into() }
    }

    pub fn start(tmux: &'a Tmux<'a>, project: &str) -> Claude<'a> {
        let claude = Claude::unheard(tmux, project, "exec sleep 3600");
        claude.hook(super::event("SessionStart", json!({"source": "startup"})));
        claude.status("idle");
        claude
    }

    /// With a prompt like Claude Code's. What is entered there is reported, and kept for `typed`.
    pub fn with_prompt(tmux: &'a Tmux<'a>, project: &str) -> Claude<'a> {
        let script = r#"rule=────────────────────
            while printf '\033[H\033[2J%s\n❯ \n%s\033[2;3H' $rule $rule && read -r line; do
                echo "$line" >>"$HOME/typed-$$"
                printf '{"prompt": "%s", "session_id": "%08x-session"}' "$line" $$ |
                    CLAUDE_PID=$$ CLAUDE_PROJECT_DIR=/ claude-state hook UserPromptSubmit
            done"#;
        tmux.home.write("prompt.sh", script);
        let claude = Claude::unheard(tmux, project, ". $HOME/prompt.sh");
        claude.hook(super::event("SessionStart", json!({"source": "startup"})));
        claude
    }

    pub fn typed(&self) -> Vec<String> {
        self.tmux.home.read(format!("typed-{}", self.pid)).lines().map(String::from).collect()
    }

    pub fn entry(&self, mut fields: Value) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
        let base = json!({"pid": self.pid, "sessionId": self.id, "cwd": self.cwd(), "statusUpdatedAt": now});
        for (key, value) in base.as_object().unwrap() {
            fields.as_object_mut().unwrap().entry(key).or_insert(value.clone());
        }
        self.tmux.home.write(&format!(".claude/sessions/{}.json", self.pid), fields.to_string());
    }

    pub fn status(&self, status: &str) {
        self.entry(json!({"status": status}));
    }

    fn cwd(&self) -> String {
        format!("/projects/{}", self.project)
    }

    pub fn hook_command(&self) -> Command {
        let mut command = self.tmux.program(&self.pane, &["hook"]);
        command.env("CLAUDE_PID", self.pid.to_string()).env("CLAUDE_PROJECT_DIR", self.cwd());
        command
    }

    pub fn payload(&self, mut payload: Value) -> Vec<u8> {
        (payload["session_id"], payload["cwd"]) = (self.id.as_str().into(), self.cwd().into());
        payload.to_string().into()
    }

    #[track_caller]
    pub fn hook(&self, payload: Value) {
        feed_silently(&mut self.hook_command(), &self.payload(payload));
    }

    pub fn work(&self) {
        // In the other order, a pause of the test's would look like a prompt that was blocked.
        self.status("busy");
        self.hook(super::prompt());
    }

    pub fn finish(&self, reply: &str) {
        self.hook(super::stop(reply));
        self.status("idle");
    }

    #[track_caller]
    pub fn becomes(&self, state: &str) {
        super::until(state, || self.tmux.state(&self.pane));
    }
}
