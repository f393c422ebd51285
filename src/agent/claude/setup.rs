//! Setting up Claude Code.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::policy;
use super::registry::{self, home};
use crate::agent::Setup;
use crate::core::{Identity, Process};
use crate::setup::edit::Edit;
use crate::setup::hooks::{Finding, Hook, hooks};
use crate::setup::json_hooks::{self, Shape};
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

fn settings() -> PathBuf {
    home().join("settings.json")
}

pub fn settings_text() -> String {
    files::read_text(&settings()).ok().flatten().unwrap_or_default()
}

fn all_hooks(command: &str, tools: &'static str) -> Vec<Hook> {
    [NEEDED, FURTHER, tools].into_iter().flat_map(|events| hooks(events, command)).collect()
}

/// The plugin's `hooks.json`. It also sets tmux up, since nothing else does for a plugin's user.
pub fn plugin_hooks() -> Result<String> {
    let mut all = all_hooks(&launcher::line_with(None, "hook"), WITH_REGISTRY);
    let missing = r#"{ echo '{"systemMessage": "tmux-state needs the claude-state program: see its README."}'; exit 0; }"#;
    let init = r#"[ -z "$TMUX" ] || claude-state init >/dev/null 2>&1; exec"#;
    all[0].command = all[0].command.replace("exit 0", missing).replace("exec", init);
    json_hooks::rewrite("", Shape::Grouped, &all)
}

pub fn edit(home: &Path, setup: &Setup) -> Edit {
    let lacks_registry = VERSION.is_some_and(|version| version < HAS_REGISTRY);
    let hooks_only = setup.hooks_only || lacks_registry || registry_fails(&running(setup));
    let command = launcher::line("hook");
    let mut all = all_hooks(&command, if hooks_only { WITHOUT_REGISTRY } else { WITH_REGISTRY });
    if hooks_only && *VERSION >= Some(KNOWS_INTERRUPT) {
        all.extend(hooks("Interrupt", &command));
    }
    let edit = json_hooks::edit(home.join("settings.json"), Shape::Grouped, all, NEEDED);
    let what =
        if hooks_only { "the hooks, with tool events in place of the registry" } else { edit.what };
    Edit { what, is_in: Box::new(move |text| (edit.is_in)(text) || has_plugin(text)), ..edit }
}

pub fn check_version() -> Result<()> {
    let versions = [VERSION.unwrap_or(OLDEST), OLDEST];
    let [found, oldest] = versions.map(|version| version.map(|part| part.to_string()).join("."));
    ensure!(
        versions[0] >= OLDEST,
        "Claude Code {found} would drop all of its settings, deny rules too, over hooks that it does not know: update it to {oldest} or later"
    );
    Ok(())
}

pub fn check(setup: &Setup) -> Vec<Finding> {
    let (text, running) = (settings_text(), running(setup));
    let known = setup.sessions.iter().filter(|session| session.agent == "claude");
    let projects = running.iter().filter_map(|agent| process::cwd(agent.pid));
    let projects = projects
        .chain(known.filter_map(|session| session.cwd.clone()))
        .chain(std::env::current_dir());
    let mut findings = policy::check(&projects.collect(), has_plugin(&text));
    let folder = dirs::short(&registry::folder());
    findings.push(match registry_fails(&running) {
        _ if running.is_empty() => {
            Finding::Note("no Claude Code is running, so its registry was not checked".into())
        }
        false => Finding::Good(format!("Claude Code's registry in {folder} is understood")),
        true if json_hooks::command_for(&text, "PreToolUse").is_some() => {
            Finding::Note(format!("no usable registry in {folder}; tool events stand in"))
        }
        true => Finding::bad(
            format!(
                "Claude Code is running, but its registry in {folder} is missing or has changed"
            ),
            "run `claude-state install --hooks-only`",
        ),
    });
    findings
}

pub fn has_plugin(settings: &str) -> bool {
    let settings = json_hooks::parse(settings).unwrap_or_default();
    let mut plugins = settings["enabledPlugins"].as_object().into_iter().flatten();
    plugins.any(|(name, on)| name.starts_with("tmux-state@") && on == true)
}

/// The Claude Codes that ought to have an entry in this registry. One at a start-up dialog has none
/// yet, and a teammate or a `claude attach` never has.
fn running(setup: &Setup) -> Vec<Process> {
    let folder = registry::folder();
    let has_begun = |it: &&Identity| {
        it.registry.as_ref() == Some(&folder) && it.id.is_some() && it.inner_pid.is_none()
    };
    let hooked = setup.sessions.iter().filter(has_begun).filter_map(|session| session.process);
    let filed = files::names(&folder).into_iter().filter_map(|name| files::pid_in(&name));
    let filed = filed.filter(|pid| process::runs(*pid, "claude")).filter_map(process::find);
    let has_entry =
        |agent: Process| registry::team(agent).is_none() && registry::attached_job(agent).is_none();
    hooked.chain(filed).filter(|agent| !process::is_gone(*agent) && has_entry(*agent)).collect()
}

/// One usable entry is enough: another session may not have written its status yet.
fn registry_fails(running: &[Process]) -> bool {
    let mut entries = running.iter().flat_map(|agent| registry::read(&registry::folder(), *agent));
    !running.is_empty()
        && !entries.any(|entry| entry.status.is_some() && entry.session_id.is_some())
}

/// Of the `claude` on `PATH`, or else of one that its installers have put behind an alias.
static VERSION: LazyLock<Option<[u32; 3]>> = LazyLock::new(|| {
    let places =
        ["claude".into(), dirs::home().join(".local/bin/claude"), home().join("local/claude")];
    let program = places.iter().find_map(|place| which::which(place).ok())?;
    let printed = child::run_words(&[program, "--version".into()], Duration::from_secs(10)).ok()?;
    let numbers = printed.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
    numbers.take(3).collect::<Vec<_>>().try_into().ok()
});
