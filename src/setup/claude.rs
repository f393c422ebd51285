//! Setting up Claude Code.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use super::edit::Edit;
use super::json_hooks::{self, Shape};
use super::{Finding, Hook, Setup, claude_policy, hooks, parse_json};
use crate::agent::claude::{self, registry};
use crate::core::{Agent, Process};
use crate::sys::{child, dirs, files, launcher, process};

const NEEDED: &str = "SessionStart SessionEnd UserPromptSubmit PermissionRequest+ Notification \
    Elicitation ElicitationResult Stop+ StopFailure PreCompact PostCompact";
/// For teams and for the opt-in pings. All are rare.
const FURTHER: &str = "TeammateIdle SubagentStop CwdChanged";
const WITH_REGISTRY: &str = "PostToolUse:SendMessage";
const WITHOUT_REGISTRY: &str = "PreToolUse PostToolUse PostToolUseFailure";
/// The first version known to have `Interrupt`. One without it complains at every start.
const KNOWS_INTERRUPT: [u32; 3] = [2, 1, 358];
/// The first version known to keep its status in the registry.
const HAS_REGISTRY: [u32; 3] = [2, 1, 139];
/// An older one that meets an event it does not know drops all of its settings, deny rules too.
const OLDEST: [u32; 3] = [2, 1, 101];

pub struct Claude;

fn settings() -> PathBuf {
    claude::home().join("settings.json")
}

fn all_hooks(command: &str, tools: &'static str) -> Vec<Hook> {
    [NEEDED, FURTHER, tools].into_iter().flat_map(|events| hooks(events, command)).collect()
}

/// The plugin's `hooks.json`. It also sets tmux up, since nothing else does for a plugin's user.
pub fn plugin_hooks() -> anyhow::Result<String> {
    let mut all = all_hooks(&launcher::line_with(None, "hook"), WITH_REGISTRY);
    let missing = r#"{ echo '{"systemMessage": "tmux-state needs the claude-state program: see its README."}'; exit 0; }"#;
    all[0].command = all[0]
        .command
        .replace("exit 0", missing)
        .replace("exec", r#"[ -z "$TMUX" ] || claude-state init >/dev/null 2>&1; exec"#);
    json_hooks::rewrite("", Shape::Grouped, &all)
}

impl Setup for Claude {
    fn agent(&self) -> Agent {
        Agent::Claude
    }

    fn traces(&self) -> (PathBuf, &'static str) {
        (claude::home(), "claude")
    }

    fn edits(&self, hooks_only: bool) -> Vec<Edit> {
        let lacks_registry = version().is_some_and(|version| version < HAS_REGISTRY);
        let (command, hooks_only) =
            (launcher::line("hook"), hooks_only || lacks_registry || registry_fails());
        let mut all =
            all_hooks(&command, if hooks_only { WITHOUT_REGISTRY } else { WITH_REGISTRY });
        if hooks_only && version().is_some_and(|version| version >= KNOWS_INTERRUPT) {
            all.extend(hooks("Interrupt", &command));
        }
        let needed = hooks(NEEDED, "").iter().map(|hook| hook.event).collect();
        let mut edit = json_hooks::edit(settings(), Shape::Grouped, all, needed);
        let in_settings = edit.is_in;
        edit.is_in = Box::new(move |text| in_settings(text) || has_plugin(text));
        edit.what = if hooks_only {
            "the hooks, with tool events in place of the registry"
        } else {
            edit.what
        };
        vec![edit]
    }

    fn check_version(&self) -> anyhow::Result<()> {
        let dotted = |version: [u32; 3]| version.map(|part| part.to_string()).join(".");
        match version().filter(|version| *version < OLDEST) {
            Some(old) => anyhow::bail!(
                "Claude Code {} would drop all of its settings, deny rules too, over hooks that it does not know: update it to {} or later",
                dotted(old),
                dotted(OLDEST)
            ),
            None => Ok(()),
        }
    }

    fn check(&self) -> Vec<Finding> {
        let text = files::read_text(&settings()).ok().flatten().unwrap_or_default();
        let running = running();
        let known =
            crate::store::read_all(|_| true).into_values().flat_map(|record| record.sessions);
        let projects = (running.iter().filter_map(|agent| process::cwd(agent.pid)))
            .chain(
                known
                    .filter(|session| session.agent == Agent::Claude)
                    .filter_map(|session| session.cwd),
            )
            .chain(std::env::current_dir());
        let mut findings = claude_policy::check(&projects.collect(), has_plugin(&text));
        let folder = dirs::short(&registry::folder());
        findings.push(match (running.len(), registry_fails()) {
            (0, _) => {
                Finding::Note("no Claude Code is running, so its registry was not checked".into())
            }
            (_, false) => {
                Finding::Good(format!("Claude Code's registry in {folder} is understood"))
            }
            _ if json_hooks::command_for(&text, "PreToolUse").is_some() => {
                Finding::Note(format!("no usable registry in {folder}; tool events stand in"))
            }
            _ => Finding::bad(
                format!(
                    "Claude Code is running, but its registry in {folder} is missing or has changed"
                ),
                "run `claude-state install --hooks-only`",
            ),
        });
        findings
    }
}

fn has_plugin(settings: &str) -> bool {
    let enabled = |plugins: &serde_json::Map<_, _>| {
        plugins.iter().any(|(name, on)| name.starts_with("tmux-state@") && on == true)
    };
    parse_json(settings)
        .is_ok_and(|settings| settings["enabledPlugins"].as_object().is_some_and(enabled))
}

/// The Claude Codes that use these settings. Teammates have no entry by design, and are left out.
fn running() -> Vec<Process> {
    let home = |pid| {
        process::variable(pid, "CLAUDE_CONFIG_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(PathBuf::from(process::variable(pid, "HOME")?).join(".claude")))
    };
    let is_claude = |pid: &u32| {
        process::runs(*pid, "claude")
            && process::terminal(*pid).is_some()
            && home(*pid) == Some(claude::home())
    };
    let known = crate::store::read_all(|_| true).into_values().flat_map(|record| record.sessions);
    let hooked = known
        .filter(|session| session.registry == Some(registry::folder()))
        .filter_map(|session| session.process);
    let found = process::all().into_iter().filter(is_claude).filter_map(process::find);
    hooked
        .chain(found)
        .filter(|agent| !process::is_gone(*agent) && claude::team(*agent).is_none())
        .collect()
}

/// One usable entry is enough: another session may still be at a start-up dialog.
fn registry_fails() -> bool {
    let usable = |agent: &Process| {
        registry::read(&registry::folder(), *agent)
            .is_ok_and(|entry| entry.status.is_some() && entry.session_id.is_some())
    };
    let running = running();
    !running.is_empty() && !running.iter().any(usable)
}

/// Of the `claude` on `PATH`, or else of one that its installers have put behind an alias.
fn version() -> Option<[u32; 3]> {
    static VERSION: LazyLock<Option<[u32; 3]>> = LazyLock::new(|| {
        let others = [dirs::home().join(".local/bin/claude"), claude::home().join("local/claude")];
        let program =
            launcher::on_path("claude").or(others.into_iter().find(|path| path.exists()))?;
        let deadline = child::within(Duration::from_secs(10));
        let printed = child::run(Command::new(program).arg("--version"), None, deadline).ok()?;
        let numbers =
            printed.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
        numbers.take(3).collect::<Vec<_>>().try_into().ok()
    });
    *VERSION
}
