//! Hermes. It has no status beside its hooks, but its prompt shows whether it works.

mod setup;

use anyhow::{Result, bail};

use super::adapter::*;
use super::json::Object;
use super::screen;
use crate::core::{Dialog, DialogKind, Event, Report, Sight};
use crate::setup::edit::Edit;
use crate::setup::hooks::Finding;
use crate::tmux::Capture;

/// In the prompt with which Hermes, every few turns, reviews the conversation for its memory.
const REVIEW: &str = "\n\nYou can only call memory and skill management tools.";

pub struct Hermes;

impl Agent for Hermes {
    fn about(&self) -> &'static About {
        &About {
            name: "hermes",
            program: "hermes",
            app: "hermes",
            home: setup::home,
            hosting: Hosting::SeveralInAProcess,
            advice: Some(
                "Hermes stays silent until you allow the hooks: start it, and it asks once for each.",
            ),
            ..About::USUAL
        }
    }

    fn prompt(&self, screen: &Capture) -> Option<String> {
        screen::prompt(screen, '❯')
    }

    fn report(&self, input: &HookInput) -> Result<Option<Report>> {
        let HookInput { event: name, payload, .. } = *input;
        let extra = payload.object("extra");
        let ask =
            |kind, what: Option<String>| Event::Asked(Dialog::new(kind, &what.unwrap_or_default()));
        let question = || payload.object("tool_input").text("question");
        let asks = payload.is("tool_name", "clarify");
        let event = match name {
            // With the surface `smart`, a model decides on a permission and the user is not asked.
            _ if is_side_run(&extra) || extra.is("surface", "smart") => return Ok(None),
            "on_session_start" | "on_session_reset" => Event::Started,
            "pre_llm_call" => Event::Prompted(extra.text("user_message").unwrap_or_default()),
            "pre_approval_request" => ask(DialogKind::Permission, extra.text("command")),
            "post_approval_response" => Event::Answered(DialogKind::Permission),
            "pre_tool_call" if asks => ask(DialogKind::Question, question()),
            "pre_tool_call" | "post_tool_call" => Event::ToolUsed(None),
            // After an error, only this says that a fallback model or another key carries the turn on.
            "pre_api_request" => Event::ToolUsed(None),
            "post_llm_call" => Event::stopped(extra.text("assistant_response"), used_tools(&extra)),
            // Despite its name, this follows every turn. A finished one was reported by `post_llm_call`.
            "on_session_end" if extra.flag("interrupted") => Event::Interrupted,
            "on_session_end" if extra.flag("completed") => return Ok(None),
            "on_session_end" => Event::Failed("the turn did not finish".into()),
            "api_request_error" if will_retry(&extra) => {
                Event::Retrying(plain_error("", extra.get("status_code")))
            }
            "api_request_error" => Event::Failed(plain_error("", extra.get("status_code"))),
            // On /new, `on_session_reset` follows with the new id.
            "on_session_finalize" if extra.is("reason", "session_boundary") => return Ok(None),
            "on_session_finalize" => Event::Ended,
            _ => bail!("ignored the unknown Hermes event {name:?}"),
        };
        let mut report = common_report(payload, event);
        report.session_id = report.session_id.or_else(|| extra.text("session_key"));
        Ok(Some(report))
    }

    fn read_screen(&self, screen: &Capture) -> Option<Sight> {
        let has = |marker| screen::prompt(screen, marker).is_some();
        let asks = || {
            screen::lines(screen).pop()?.strip_suffix(" [y/N]:").map(|it| Sight::Asks(it.into()))
        };
        has('❯').then_some(Sight::Rests).or(has('⚕').then_some(Sight::Works)).or_else(asks)
    }

    fn edits(&self, _: &Setup) -> Vec<Edit> {
        vec![setup::edit()]
    }

    fn check(&self, _: &Setup) -> Vec<Finding> {
        vec![setup::check_consent()]
    }
}

/// Subagents, `/background` tasks and Hermes' own upkeep fire the same hooks as the user's turn.
fn is_side_run(extra: &Object) -> bool {
    let turn = extra.text("turn_id").unwrap_or_default();
    // The review has the session's own id. Where its prompt is not given, its task tells it apart:
    // a turn id is `session:task:random`, and at the prompt the task is the session.
    let is_review = match extra.text("user_message") {
        Some(prompt) => prompt.contains(REVIEW),
        None => {
            let mut parts = turn.split(':');
            extra.is("platform", "cli") && !turn.is_empty() && parts.next() != parts.next()
        }
    };
    is_review
        || turn.starts_with("bg_")
        || ["subagent", "curator"].iter().any(|platform| extra.is("platform", platform))
}

/// `retry_count` is the number of earlier failures.
fn will_retry(extra: &Object) -> bool {
    let count = |key| extra.get::<u32>(key).unwrap_or(0);
    extra.flag("retryable") && count("retry_count").saturating_add(1) < count("max_retries")
}

fn used_tools(extra: &Object) -> Option<bool> {
    let roles =
        extra.objects("conversation_history").rev().filter_map(|message| message.text("role"));
    roles.into_iter().find(|role| role != "assistant").map(|role| role == "tool")
}
