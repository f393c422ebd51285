//! Hermes. Its hooks alone decide.

use anyhow::{Result, bail};

use super::json::Object;
use super::{Adapter, Origin, common_report, plain_error};
use crate::core::{Dialog, DialogKind, Event, Report};
use crate::sys::process;

pub struct Hermes;

pub fn home() -> std::path::PathBuf {
    crate::sys::dirs::from_var("HERMES_HOME", ".hermes")
}

impl Adapter for Hermes {
    fn report(&self, name: &str, payload: &Object) -> Result<Option<Report>> {
        let extra = payload.object("extra");
        let asks = payload.is("tool_name", "clarify");
        let event = match name {
            // A delegated task has a session of its own, and `smart` means that a model decides.
            _ if extra.is("platform", "subagent") || extra.is("surface", "smart") => {
                return Ok(None);
            }
            "on_session_start" | "on_session_reset" => Event::Started,
            "pre_llm_call" => Event::Prompted(extra.text("user_message").unwrap_or_default()),
            "pre_approval_request" => Event::Asked(Dialog::new(
                DialogKind::Permission,
                &extra.text("command").unwrap_or_default(),
            )),
            "post_approval_response" => Event::Answered(DialogKind::Permission),
            "pre_tool_call" if asks => {
                let question = payload.object("tool_input").text("question").unwrap_or_default();
                Event::Asked(Dialog::new(DialogKind::Question, &question))
            }
            "pre_tool_call" | "post_tool_call" => Event::ToolUsed { by: None },
            "post_llm_call" => Event::stopped(extra.text("assistant_response"), used_tools(&extra)),
            // It comes after every turn. After a finished one, `post_llm_call` has said it all.
            "on_session_end" if extra.flag("interrupted") => Event::Interrupted,
            "on_session_end" if extra.flag("completed") => return Ok(None),
            "on_session_end" => Event::Failed("the turn did not finish".into()),
            "api_request_error" if will_retry(&extra) => return Ok(None),
            "api_request_error" => Event::Failed(plain_error("", extra.get("status_code"))),
            "on_session_finalize" => Event::Ended,
            _ => bail!("ignored the unknown Hermes event {name:?}"),
        };
        let mut report = common_report(payload, event);
        report.session_id = report.session_id.or_else(|| extra.text("session_key"));
        Ok(Some(report))
    }

    fn origin(&self, _: &Report) -> Origin {
        Origin {
            process: super::calling(|process| process::runs(process.pid, "hermes")),
            ..Origin::default()
        }
    }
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
