//! GitHub Copilot CLI. No hook tells of an answer to a dialog, of Esc, or of a final error: its
//! transcript and its screen do.

mod history;

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::adapter::*;
use super::json::Object;
use super::screen;
use crate::core::{
    Answer, Dialog, DialogKind, Event, Observation, Outcome, Phase, Report, Session, Sight,
    Witness, text,
};
use crate::setup::edit::{self, Edit};
use crate::setup::hooks::{Finding, hooks};
use crate::setup::json_hooks;
use crate::sys::{dirs, launcher};
use crate::tmux::Capture;

/// `permissionRequest` is left out: it also comes for calls that need no approval.
const EVENTS: &str = "userPromptSubmitted notification+ errorOccurred agentStop sessionEnd";

pub struct Copilot;

fn home() -> PathBuf {
    dirs::from_var("COPILOT_HOME", ".copilot")
}

fn transcript(payload: &Object) -> Option<PathBuf> {
    let id = payload.text("sessionId").filter(|id| !id.contains('/'))?;
    Some(home().join("session-state").join(id).join("events.jsonl"))
}

impl Agent for Copilot {
    fn about(&self) -> &'static About {
        &About {
            name: "copilot",
            program: "copilot",
            app: "copilot",
            home,
            advice: Some("A Copilot that is running reports once you have started it again."),
            borrows_hooks: Some("COPILOT_CLI"),
            folded_paste: r"\[Paste #\d+[^\[\]]*\]",
            ..About::USUAL
        }
    }

    fn report(
        &self,
        &HookInput { event: name, payload, .. }: &HookInput,
    ) -> Result<Option<Report>> {
        let (path, said) = (transcript(payload), payload.text("message").unwrap_or_default());
        // A subagent has an id of its own, but no folder.
        let is_subagent = path
            .iter()
            .flat_map(|path| path.parent())
            .any(|own| !own.exists() && own.parent().is_some_and(|all| all.exists()));
        let event = match name.to_lowercase().as_str() {
            "notification" if payload.is("notification_type", "permission_prompt") => {
                let subject = said.strip_prefix("Run command: ").unwrap_or(&said);
                Event::Asked(Dialog {
                    request: history::soon(|| history::open_request(path.as_deref())),
                    ..Dialog::new(DialogKind::Permission, subject)
                })
            }
            "notification" if payload.is("notification_type", "elicitation_dialog") => {
                Event::Asked(Dialog::new(
                    DialogKind::Question,
                    &history::soon(|| history::question(path.as_deref())).unwrap_or(said),
                ))
            }
            _ if is_subagent => return Ok(None),
            "sessionstart" => Event::Switched(payload.text("sessionId")),
            "userpromptsubmitted" => Event::Prompted(payload.text("prompt").unwrap_or_default()),
            "agentstop" => Event::stopped(None, None),
            // It calls every error recoverable. The transcript says if it was not.
            "erroroccurred" if payload.is("errorContext", "model_call") => Event::Retrying(
                error_in(&payload.object("error").text("message").unwrap_or_default()),
            ),
            // `/clear` gives the same reason, and a real exit is seen by its process.
            "sessionend" if payload.is("reason", "user_exit") => Event::Started,
            "sessionend" => Event::Ended,
            "notification" | "erroroccurred" => return Ok(None),
            _ => bail!("ignored the unknown Copilot event {name:?}"),
        };
        let is_own = !is_subagent && name != "sessionStart";
        let session_id = payload.text("sessionId").map(|id| text::line(&id)).filter(|_| is_own);
        Ok(Some(Report {
            session_id,
            transcript: path.filter(|_| is_own),
            ..common_report(payload, event)
        }))
    }

    fn observe(&self, session: &mut Session, look: Look) -> Option<Witness> {
        let turn = session.turn();
        if turn.outcome == Some(Outcome::Done) && turn.message.is_empty() {
            let again = (look.now + history::LAG / 10).min(turn.stopped + 4 * history::LAG);
            session.observe(
                history::reply(session, look)
                    .map_or(Observation::Unreadable(again), Observation::Replied),
                look.now,
            );
        } else if session.phase() == Phase::Turn || session.turn().retry.is_some() {
            history::unreported(session, look)
                .into_iter()
                .for_each(|event| session.apply(event, look.now));
        }
        None
    }

    /// It draws a bar in place of the rules and the marker where it knows the terminal's colours.
    fn prompt(&self, screen: &Capture) -> Option<String> {
        let is_shell =
            || screen::lines(screen).pop().is_some_and(|footer| footer.starts_with("Shell"));
        screen::prompt(screen, '❯')
            .or_else(|| screen::barred(screen).filter(|_| !is_shell()).map(|lines| lines.join(" ")))
    }

    fn read_screen(&self, screen: &Capture) -> Option<Sight> {
        let at_prompt =
            self.prompt(screen).map(|_| match screen::lines(screen).pop().unwrap_or_default() {
                footer if footer.contains(" esc ") => Sight::Works,
                footer if footer.contains(" · / commands") || footer.contains(" · @ files") => {
                    Sight::Rests
                }
                _ => Sight::Prompt,
            });
        at_prompt.or_else(|| screen::choice(screen).map(Sight::Asks))
    }

    fn hook_variables(&self) -> &'static [&'static str] {
        &["COPILOT_HOME"]
    }

    fn wait(&self, event: &Event, in_pane: bool) -> Wait {
        match event {
            Event::Asked(dialog) if in_pane && dialog.kind == DialogKind::Permission => Wait::Yes,
            _ => Wait::No,
        }
    }

    fn answer_key(
        &self,
        dialog: &Dialog,
        payload: &Object,
        answer: &Answer,
        screen: &Capture,
    ) -> Option<&'static str> {
        let is_same = dialog.request.is_some()
            && history::open_request(transcript(payload).as_deref()) == dialog.request;
        let lines = screen::lines(screen);
        let starts_with_yes =
            lines.iter().rev().take(12).any(|line| line.trim_start_matches(['❯', ' ']) == "1. Yes");
        screen::choice(screen).filter(|_| starts_with_yes && self.prompt(screen).is_none())?;
        if *answer == Answer::Allow { is_same.then_some("1") } else { Some("Escape") }
    }

    fn edits(&self, _: &Setup) -> Vec<Edit> {
        let command = |event: &str| launcher::line(&format!("hook {event} --agent copilot"));
        let all = hooks(EVENTS, "").into_iter().map(|hook| {
            let entry = json!({"type": "command", "bash": command(hook.event), "timeoutSec": hook.timeout.unwrap_or(30)});
            (hook.event.to_owned(), json!([entry]))
        });
        let file = json!({"version": 1, "hooks": all.collect::<serde_json::Map<_, _>>()});
        vec![edit::own_file(
            home().join("hooks/claude-state.json"),
            "the hooks",
            format!("{file:#}\n"),
            command("agentStop"),
        )]
    }

    fn check(&self, _: &Setup) -> Vec<Finding> {
        let off = ["settings.json", "config.json"]
            .into_iter()
            .filter(|file| json_hooks::read(&home().join(file))["disableAllHooks"] == true);
        off.map(|file| {
            Finding::bad(
                "Copilot has its hooks turned off",
                format!("remove \"disableAllHooks\" from its {file}"),
            )
        })
        .collect()
    }
}
