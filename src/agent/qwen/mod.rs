//! Qwen Code. Its hooks have Claude Code's names, and its title tells of an answer to a dialog, or of Esc.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::adapter::*;
use super::json::Object;
use super::{screen, tool};
use crate::core::{Answer, Dialog, DialogKind, Event, Report, Sight, TitleSigns};
use crate::setup::edit::Edit;
use crate::setup::hooks::{Finding, hooks, through_sh};
use crate::setup::json_hooks::{self, Shape};
use crate::sys::dirs;
use crate::sys::process::CommandLine;
use crate::tmux::Capture;

const EVENTS: &str = "SessionStart SessionEnd UserPromptSubmit PermissionRequest+ Stop StopFailure";

pub struct Qwen;

fn home() -> PathBuf {
    dirs::from_var("QWEN_HOME", ".qwen")
}

impl Agent for Qwen {
    fn about(&self) -> &'static About {
        &About {
            name: "qwen",
            program: "qwen",
            app: "qwen-code",
            home,
            title: Some(TitleSigns {
                waits: |title| title.starts_with("✳\u{fe0e}"),
                works: |title| title.starts_with("◐\u{fe0e}"),
            }),
            // After a minute it shows its dialog, and ignores what the hook says later.
            longest_wait: const { Duration::from_secs(55) },
            borrows_hooks: Some("QWEN_CODE_SESSION_ID"),
            folded_paste: r"\[Pasted Content \d+[^\[\]]*\]",
            ..About::USUAL
        }
    }

    fn report(
        &self,
        &HookInput { event: name, payload, .. }: &HookInput,
    ) -> Result<Option<Report>> {
        let event = match name {
            // It asks the user about a plan whatever a hook says, so a phone must not offer Allow.
            "PermissionRequest" if payload.is("tool_name", "exit_plan_mode") => {
                Event::Asked(Dialog { request: None, ..tool::dialog(payload) })
            }
            "PermissionRequest" => Event::Asked(tool::dialog(payload)),
            _ if payload.raw("agent_id").is_some() => return Ok(None),
            "SessionStart" if payload.is("source", "compact") => return Ok(None),
            "SessionStart" => Event::Started,
            "SessionEnd" => Event::Ended,
            // It comes again after each tool, with no prompt.
            "UserPromptSubmit" => {
                payload.text("prompt").map_or(Event::ToolUsed(None), Event::Prompted)
            }
            "PreToolUse" | "PostToolUse" => Event::ToolUsed(None),
            "Stop" => Event::stopped(
                payload
                    .text("last_assistant_message")
                    .filter(|reply| reply != "[no response text]"),
                None,
            ),
            "StopFailure" => {
                Event::Failed(plain_error(&payload.text("error").unwrap_or_default(), None))
            }
            "Notification" => return Ok(None),
            _ => bail!("ignored the unknown Qwen event {name:?}"),
        };
        Ok(Some(common_report(payload, event)))
    }

    /// It starts itself again, twice, by the name of its main file.
    fn is_program(&self, command: &CommandLine) -> bool {
        command.runs("qwen")
            || (command.runs("cli")
                && command.0.iter().any(|word| word.ends_with("/qwen-code/cli.js")))
    }

    fn prompt(&self, screen: &Capture) -> Option<String> {
        // Its hint is translated, and after a turn it suggests the next prompt there.
        screen::hinted_prompt(screen)
            .map(|held| if screen::has_coloured_hint(screen) { String::new() } else { held })
    }

    fn read_screen(&self, screen: &Capture) -> Option<Sight> {
        // This choice has neither numbers nor keys.
        let signs_in =
            || screen::lines(screen).into_iter().find(|line| line == "Connect a Provider");
        screen::hinted_sight(screen).or_else(|| signs_in().map(Sight::Asks))
    }

    fn wait(&self, event: &Event, _: bool) -> Wait {
        match event {
            Event::Asked(dialog) if dialog.kind == DialogKind::Permission => Wait::HidingTheDialog,
            _ => Wait::No,
        }
    }

    fn output(&self, payload: &Object, answer: Option<&Answer>) -> Option<serde_json::Value> {
        tool::output(payload, answer)
    }

    fn edits(&self, _: &Setup) -> Vec<Edit> {
        vec![json_hooks::edit(
            home().join("settings.json"),
            Shape::Named,
            hooks(EVENTS, &through_sh("qwen")),
            EVENTS,
        )]
    }

    fn check(&self, _: &Setup) -> Vec<Finding> {
        let is_off = json_hooks::read(&home().join("settings.json"))["disableAllHooks"] == true;
        Vec::from_iter(is_off.then(|| {
            Finding::bad(
                "Qwen has its hooks turned off",
                "remove \"disableAllHooks\" from its settings.json",
            )
        }))
    }
}
