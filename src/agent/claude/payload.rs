//! Claude Code's hook payloads as events.

use std::path::Path;

use anyhow::{Result, bail};

use crate::agent::adapter::{HookInput, common_report, plain_error};
use crate::agent::json::Object;
use crate::agent::tool;
use crate::core::{Aside, Dialog, DialogKind, Event, Report, Task, TaskKind, Time, services, text};

const MOST_TASKS: usize = 256;

pub fn report(&HookInput { event: name, payload, services }: &HookInput) -> Result<Option<Report>> {
    let text = |key| payload.text(key).unwrap_or_default();
    let error = || payload.any_text(&["error", "error_type"]);
    let event = match name {
        "SessionStart" if payload.is("source", "compact") => return Ok(None),
        "SessionStart" => Event::Started,
        "SessionEnd" => Event::Ended,
        "UserPromptSubmit" => prompt(text("prompt")),
        "PostToolUse" if payload.is("tool_name", "SendMessage") => Event::Messaged(
            payload.object("tool_input").any_text(&["to", "recipient"]).unwrap_or("*".into()),
        ),
        "PreToolUse" | "PostToolUse" | "PostToolUseFailure" => {
            Event::ToolUsed(payload.text("agent_id"))
        }
        "PermissionRequest" => Event::Asked(tool::dialog(payload)),
        "Elicitation" => {
            let parts = [payload.text("mcp_server_name"), payload.text("message")];
            let subject = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
            let by = payload.text("agent_id");
            Event::Asked(Dialog { by, ..Dialog::new(DialogKind::Form, &subject) })
        }
        "ElicitationResult" => Event::Answered(DialogKind::Form),
        "Notification" => match text("notification_type").as_str() {
            "permission_prompt" | "worker_permission_prompt" | "elicitation_dialog" => {
                Event::Asked(Dialog::new(DialogKind::Notice, &text("message")))
            }
            "idle_prompt" => Event::Waited,
            _ => return Ok(None),
        },
        "Stop" => {
            let prompts =
                payload.objects("session_crons").take(MOST_TASKS).map(|cron| cron.text("prompt"));
            Event::Stopped {
                reply: payload.text("last_assistant_message"),
                tasks: tasks(payload, services),
                schedules: prompts.map(|prompt| text::line(&prompt.unwrap_or_default())).collect(),
                tools: None,
            }
        }
        "StopFailure"
            if payload.is("error", "rate_limit")
                && text("last_assistant_message").contains(" resets ") =>
        {
            Event::MetLimit(text::line(&text("last_assistant_message")))
        }
        "StopFailure" => Event::Failed(plain_error(&error().unwrap_or_default(), None)),
        "Interrupt" => Event::Interrupted,
        "PreCompact" => Event::CompactionBegan,
        "PostCompact" => Event::CompactionEnded,
        "TeammateIdle" => {
            Event::Teammate { name: text("teammate_name"), resting: true, process: None }
        }
        // Claude Code's own helpers, such as compaction, have no type.
        "SubagentStop" => match payload.text("agent_type") {
            Some(kind) => Event::Aside(Aside::SubagentDone(text::line(&kind))),
            None => return Ok(None),
        },
        "CwdChanged" => {
            let folder = text("new_cwd");
            let name = Path::new(&folder).file_name().unwrap_or(folder.as_ref());
            Event::Aside(Aside::MovedTo(text::line(&name.to_string_lossy())))
        }
        "SubagentStart" | "PermissionDenied" => return Ok(None),
        _ => bail!("ignored the unknown event {name:?}"),
    };
    let mut report = common_report(payload, event);
    // A subagent may work in a worktree of its own.
    report.cwd.take_if(|_| payload.raw("agent_id").is_some());
    Ok(Some(report))
}

fn prompt(prompt: String) -> Event {
    match prompt.strip_prefix("<task-notification>") {
        Some(rest) => {
            let id = rest.split_once("<task-id>").and_then(|(_, rest)| rest.split_once('<'));
            Event::Notified(id.map_or("", |(id, _)| id).into())
        }
        None => Event::Prompted(prompt),
    }
}

fn tasks(payload: &Object, services: impl FnOnce() -> Vec<String>) -> Vec<Task> {
    let services = std::cell::LazyCell::new(services);
    let runs = |task: &Object| {
        task.text("status").is_none_or(|status| status == "running" || status == "pending")
    };
    let what = |task: &Object| task.any_text(&["command", "description", "type"]);
    let task = |task: Object| Task {
        id: text::line(&task.text("id").unwrap_or_default()),
        kind: match task.text("type").as_deref() {
            Some("shell") => TaskKind::Shell,
            Some("monitor") => TaskKind::Monitor,
            Some("teammate") => TaskKind::Teammate,
            _ => TaskKind::Other,
        },
        what: text::line(&what(&task).unwrap_or("a task".into())),
        service: task.text("command").is_some_and(|line| services::is_service(&line, &services)),
        process: None,
        since: Time(0),
    };
    payload.objects("background_tasks").filter(runs).take(MOST_TASKS).map(task).collect()
}
