//! Gemini CLI. Only its title tells of an answer to a dialog, or of Esc.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::adapter::*;
use super::json::Object;
use super::{screen, tool, transcript};
use crate::core::{
    Dialog, DialogKind, Event, Outcome, Report, Session, Sight, TitleSigns, Witness,
};
use crate::setup::edit::Edit;
use crate::setup::hooks::{Finding, hooks, through_sh};
use crate::setup::json_hooks::{self, Shape};
use crate::sys::{dirs, process, tty};
use crate::tmux::Capture;

const EVENTS: &str =
    "SessionStart SessionEnd BeforeAgent AfterAgent Notification BeforeTool:ask_user";
const NO_REPLY: &str = "[no response text]";
const TITLE: TitleSigns = TitleSigns {
    waits: |title| title.starts_with('✋'),
    works: |title| title.starts_with(['✦', '⏲']),
};

/// Its title also asks for action when a command has been silent for half a minute.
const WHILE_A_COMMAND_RUNS: TitleSigns = TitleSigns { waits: |_| false, works: |_| true };
/// How it starts each command's shell.
const SHELL_PREFIX: &str = "shopt -u promptvars";

pub struct Gemini;

fn home() -> PathBuf {
    dirs::from_var("GEMINI_CLI_HOME", "").join(".gemini")
}

impl Agent for Gemini {
    fn about(&self) -> &'static About {
        &About {
            name: "gemini",
            program: "gemini",
            app: "gemini-cli",
            home,
            title: Some(TITLE),
            borrows_hooks: Some("GEMINI_SESSION_ID"),
            folded_paste: r"\[Pasted Text: \d+[^\[\]]*\]",
            ..About::USUAL
        }
    }

    fn report(
        &self,
        &HookInput { event: name, payload, .. }: &HookInput,
    ) -> Result<Option<Report>> {
        let details = payload.object("details");
        let event = match name {
            "SessionStart" => Event::Started,
            "SessionEnd" => Event::Ended,
            "BeforeAgent" => Event::Prompted(payload.text("prompt").unwrap_or_default()),
            "AfterAgent" => {
                match failure(payload.text("transcript_path").as_deref().map(Path::new)) {
                    Some(why) => Event::Failed(why),
                    None => Event::stopped(
                        payload.text("prompt_response").filter(|reply| reply != NO_REPLY),
                        None,
                    ),
                }
            }
            "BeforeTool" if payload.is("tool_name", "ask_user") => {
                Event::Asked(Dialog { options: Vec::new(), ..tool::dialog(payload) })
            }
            "BeforeTool" | "AfterTool" => Event::ToolUsed(None),
            // `BeforeTool` has said what it asks.
            "Notification" if details.is("type", "ask_user") => return Ok(None),
            "Notification" => Event::Asked(Dialog::new(DialogKind::Permission, &subject(&details))),
            _ => bail!("ignored the unknown Gemini event {name:?}"),
        };
        Ok(Some(common_report(payload, event)))
    }

    fn observe(&self, session: &mut Session, look: Look) -> Option<Witness> {
        // The error may be written only after the hook.
        if session.turn().outcome == Some(Outcome::Done)
            && let Some(why) =
                transcript::search_new(session.identity(), &MESSAGES, &error_of).flatten()
        {
            session.apply(Event::Failed(why), look.now);
        }
        let is_unreported =
            session.dialogs().is_empty() && look.title.is_some_and(|title| (TITLE.waits)(title.0));
        let is_quiet =
            is_unreported && session.process().is_some_and(|own| runs_a_quiet_command(own.pid));
        session.read_title(
            if is_quiet { &WHILE_A_COMMAND_RUNS } else { &TITLE },
            look.title,
            look.now,
        )
    }

    fn prompt(&self, screen: &Capture) -> Option<String> {
        screen::hinted_prompt(screen)
    }

    fn read_screen(&self, screen: &Capture) -> Option<Sight> {
        screen::hinted_sight(screen)
    }

    fn edits(&self, _: &Setup) -> Vec<Edit> {
        vec![json_hooks::edit(
            home().join("settings.json"),
            Shape::Named,
            hooks(EVENTS, &through_sh("gemini")),
            EVENTS,
        )]
    }

    fn check(&self, _: &Setup) -> Vec<Finding> {
        let settings = json_hooks::read(&home().join("settings.json"));
        let (switches, ui) = (&settings["hooksConfig"], &settings["ui"]);
        let is_listed = switches["disabled"]
            .as_array()
            .is_some_and(|names| names.contains(&"claude-state".into()));
        let off = (switches["enabled"] == false || is_listed).then(|| {
            Finding::bad(
                "Gemini has the hooks turned off",
                "run `/hooks enable-all` in it, with hooksConfig.enabled on",
            )
        });
        let untitled = ui["hideWindowTitle"] == true || ui["dynamicWindowTitle"] == false;
        off.into_iter()
            .chain(untitled.then(|| {
                Finding::Note(
                    "Gemini's title shows no status, so its screen is read instead".into(),
                )
            }))
            .collect()
    }
}

/// Whether a command runs, on a terminal of its own, and waits for no key there.
fn runs_a_quiet_command(gemini: u32) -> bool {
    let is_shell =
        |pid: &u32| process::arguments(*pid).iter().any(|word| word.contains(SHELL_PREFIX));
    process::family(gemini).find(is_shell).is_some_and(|shell| !tty::awaits_input(shell))
}

fn subject(details: &Object) -> String {
    let named = |verb: &str, key| details.text(key).map(|what| format!("{verb} {what}"));
    let of_server =
        || Some(format!("{}: {}", details.text("serverName")?, details.text("toolName")?));
    let exact = details.text("command").or(named("edit", "fileName")).or_else(of_server);
    exact.or(details.any_text(&["prompt", "title"])).unwrap_or("a tool".into())
}

const MESSAGES: [&str; 3] = [r#""type":"user""#, r#""type":"gemini""#, r#""type":"error""#];

/// `None` for an entry that is no message.
fn error_of(entry: &Object) -> Option<Option<String>> {
    let content = entry.is("type", "error").then(|| entry.text("content")).flatten();
    entry
        .raw("type")
        .map(|_| content.filter(|text| text.starts_with("[API Error")).map(|text| error_in(&text)))
}

/// A turn that dies of an API error ends with the same hook as any other.
fn failure(transcript: Option<&Path>) -> Option<String> {
    transcript::search(transcript, &MESSAGES, &error_of)?
}
