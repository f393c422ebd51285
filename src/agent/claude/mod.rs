//! Claude Code. It keeps its own status in a file, which is the witness beside its hooks.

mod accounts;
mod history;
mod observe;
mod payload;
mod policy;
mod registry;
mod setup;
mod summary;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::adapter::*;
use super::json::Object;
use super::{screen, tool};
use crate::core::{
    Answer, Dialog, DialogKind, Event, Identity, Observation, Process, Report, Session, Sight,
    Time, Witness,
};
use crate::setup::edit::Edit;
use crate::setup::hooks::Finding;
use crate::sys::{self, process};
use crate::tmux::Capture;

pub use setup::plugin_hooks;

pub struct Claude;

impl Agent for Claude {
    fn about(&self) -> &'static About {
        &About {
            name: "claude",
            program: "claude",
            app: "claude-code",
            home: registry::home,
            other_view: Some("claude agents"),
            ..About::USUAL
        }
    }

    fn prompt(&self, screen: &Capture) -> Option<String> {
        screen::prompt(screen, '❯')
    }

    fn report(&self, input: &HookInput) -> Result<Option<Report>> {
        payload::report(input)
    }

    fn origin(&self, report: &Report, caller: &Caller) -> Origin {
        let folder = registry::folder();
        let found = match (caller.variable)("CLAUDE_PID").and_then(|pid| pid.parse().ok()) {
            Some(pid) if caller.is_sandboxed => {
                caller.ancestor(|it| process::inner_pid(it.pid) == Some(pid))
            }
            Some(pid) => process::find(pid),
            None => caller.ancestor(|found| self.owns(found) || process::runs(found.pid, "claude")),
        };
        let Some(agent) = found else { return Origin::default() };
        // Its shell tool inherits CLAUDE_PID too, but only hooks get CLAUDE_PROJECT_DIR.
        let is_hook =
            agent.pid == caller.parent || (caller.variable)("CLAUDE_PROJECT_DIR").is_some();
        // A worker, a teammate and a headless run are not attended, and the first has no pane either.
        let is_plain = is_hook
            && (caller.variable)("TMUX_PANE").is_some()
            && (caller.variable)("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|it| it == "1");
        let in_editor =
            (caller.variable)("CLAUDE_CODE_ENTRYPOINT").is_some_and(|it| it == registry::EDITOR);
        let pane = match (!is_plain).then(|| registry::read(&folder, agent)) {
            _ if is_hook && in_editor => Pane::Absent,
            None => Pane::Inherited,
            Some(Ok(entry)) if !is_hook && entry.session_id != report.session_id => {
                return Origin::default();
            }
            Some(Ok(entry)) => entry.pane(),
            Some(Err(_)) => registry::team(agent).unwrap_or_default(),
        };
        Origin { process: Some(agent), registry: Some(folder), pane }
    }

    fn observe(&self, session: &mut Session, look: Look) -> Option<Witness> {
        observe::observe(session, look)
    }

    fn launched(&self, agent: Process) -> Option<Identity> {
        let is_users = registry::team(agent).is_none();
        let registry = || Some(registry::home_of(agent.pid)?.join("sessions"));
        is_users.then(|| Identity { registry: registry(), ..Identity::default() })
    }

    fn read_screen(&self, screen: &Capture) -> Option<Sight> {
        let prompt = self.prompt(screen).map(|_| Sight::Prompt);
        let signs_in =
            || screen::lines(screen).pop().filter(|last| last.starts_with("Paste code here"));
        let asks = || screen::choice(screen).or_else(|| signs_in().map(|_| "Sign in".into()));
        prompt.or_else(|| asks().map(Sight::Asks))
    }

    fn hook_variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"]
    }

    fn other_registries(&self) -> Vec<PathBuf> {
        accounts::in_use().into_iter().map(|home| home.join("sessions")).collect()
    }

    fn registry_of(&self, pid: u32) -> Option<PathBuf> {
        Some(accounts::used_by(pid)?.join("sessions"))
    }

    fn used_tools(&self, session: &Session) -> Option<bool> {
        history::used_tools(session)
    }

    fn registry(&self) -> Option<PathBuf> {
        Some(registry::folder())
    }

    fn discover(&self, folder: &Path, agent: Process) -> Option<(Identity, Pane)> {
        let entry = registry::read(folder, agent).ok()?;
        let (pane, is_users) = (entry.pane(), entry.status.is_some() && !entry.spare);
        let identity = Identity { id: entry.session_id, cwd: entry.cwd, ..Identity::default() };
        (is_users && registry::team(agent).is_none()).then_some((identity, pane))
    }

    fn owns(&self, process: Process) -> bool {
        registry::read(&registry::folder(), process).is_ok()
    }

    fn wait(&self, event: &Event, in_pane: bool) -> Wait {
        // A script is waiting for a headless run.
        let is_headless =
            sys::var("CLAUDE_CODE_ENTRYPOINT").is_some_and(|it| it.starts_with("sdk"));
        let has_buttons = |it: &Dialog| it.kind == DialogKind::Permission || !it.options.is_empty();
        match event {
            _ if is_headless => Wait::No,
            Event::Asked(dialog) if !has_buttons(dialog) => Wait::No,
            Event::Asked(dialog) if dialog.by.is_some() => Wait::HidingTheDialog,
            Event::Asked(_) => Wait::Yes,
            Event::Stopped { .. } if !in_pane => Wait::Yes,
            _ => Wait::No,
        }
    }

    /// It ignores a hook that continues a turn too many times with no tool call between.
    fn prepare_reply(&self, session: &mut Session, now: Time) {
        let limit = sys::var("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP").and_then(|cap| cap.parse().ok());
        let count = history::times_continued(session);
        let is_limit = (1..=i64::from(count)).contains(&limit.unwrap_or(8));
        session.observe(Observation::Continued { count, is_limit }, now);
    }

    fn output(&self, payload: &Object, answer: Option<&Answer>) -> Option<serde_json::Value> {
        tool::output(payload, answer)
    }

    fn account(&self, agent: Option<Process>) -> Option<Account> {
        summary::account(agent)
    }

    fn summarise(&self, account: &Account, reply: &str, model: &str) -> Result<String> {
        summary::write(account, reply, model)
    }

    fn edits(&self, setup: &Setup) -> Vec<Edit> {
        accounts::in_use().iter().map(|home| setup::edit(home, setup)).collect()
    }

    fn check_version(&self) -> Result<()> {
        setup::check_version()
    }

    fn check(&self, setup: &Setup) -> Vec<Finding> {
        setup::check(setup)
    }

    fn sets_up_tmux(&self) -> bool {
        setup::has_plugin(&setup::settings_text())
    }
}
