//! pi. An extension passes its events on. It has no dialogs but those of other extensions.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::adapter::*;
use super::json::Object;
use super::{plugin, screen};
use crate::core::{Dialog, DialogKind, Event, Report, Sight, text};
use crate::setup::edit::Edit;
use crate::sys::dirs;
use crate::tmux::Capture;

pub struct Pi;

fn home() -> PathBuf {
    dirs::from_var("PI_CODING_AGENT_DIR", ".pi/agent")
}

impl Agent for Pi {
    fn about(&self) -> &'static About {
        &About {
            name: "pi",
            program: "pi",
            app: "pi",
            home,
            advice: Some("A pi that is running reports once you have typed /reload in it."),
            reports_everything: true,
            folded_paste: r"\[paste #\d+[^\[\]]*\]",
            ..About::USUAL
        }
    }

    fn report(
        &self,
        &HookInput { event: name, payload, .. }: &HookInput,
    ) -> Result<Option<Report>> {
        let title = || payload.text("title").unwrap_or("a dialog is open".into());
        let event = match name {
            _ if plugin::has_outlived_agent(payload) => return Ok(None),
            "session_start" => Event::Switched(payload.text("session_id")),
            "session_info_changed" => {
                Event::Named(payload.text("name").map(|name| text::line(&name)))
            }
            "session_shutdown" if payload.is("reason", "quit") => Event::Ended,
            "session_shutdown" => return Ok(None),
            "before_agent_start" => Event::Queued(payload.text("prompt").unwrap_or_default()),
            "agent_start" => Event::Busy,
            "agent_end" => result(&payload.object("last")),
            "agent_settled" if payload.flag("aborted") => Event::Interrupted,
            "agent_settled" => Event::Settled,
            // At rest it is the menu of a command that the user has typed.
            "ui_prompt_start" if payload.flag("idle") => return Ok(None),
            "ui_prompt_start" => Event::Asked(Dialog {
                by: Some(title()),
                ..Dialog::new(DialogKind::Question, &title())
            }),
            "ui_prompt_end" => Event::Closed { by: title(), is_refused: false },
            _ => bail!("ignored the unknown pi event {name:?}"),
        };
        let mut report = common_report(payload, event);
        // The event itself sets the id, once it has been compared.
        report.session_id.take_if(|_| name == "session_start");
        Ok(Some(report))
    }

    fn prompt(&self, screen: &Capture) -> Option<String> {
        // A dialog stands between the same rules, and so passes for a draft.
        screen::bare_prompt(screen)
    }

    fn read_screen(&self, screen: &Capture) -> Option<Sight> {
        let is_empty = screen::bare_prompt(screen).is_some_and(|held| held.is_empty());
        is_empty.then_some(Sight::Prompt).or_else(|| screen::choice(screen).map(Sight::Asks))
    }

    fn edits(&self, _: &Setup) -> Vec<Edit> {
        vec![plugin::edit(
            home().join("extensions/claude-state.js"),
            "pi",
            include_str!("extension.js"),
        )]
    }

    /// Another program of this name prints digits.
    fn is_installed(&self) -> bool {
        let program = which::which("pi").ok().and_then(|link| link.canonicalize().ok());
        home().is_dir()
            || program.is_some_and(|path| path.iter().any(|part| part == "pi-coding-agent"))
    }
}

/// After an error it may try again. If it settles instead, that error is the turn's end.
fn result(message: &Object) -> Event {
    if message.is("stopReason", "error") {
        return Event::Retrying(error_in(&message.text("errorMessage").unwrap_or_default()));
    }
    let texts = message
        .objects("content")
        .filter(|_| message.is("role", "assistant"))
        .filter_map(|part| part.text("text"));
    Event::Said(texts.collect::<Vec<_>>().join("\n\n"))
}
