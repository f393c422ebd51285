//! The events of both OpenCodes, as the plugin passes them on.

use anyhow::{Result, bail};

use crate::agent::adapter::{error_in, plain_error};
use crate::agent::json::Object;
use crate::agent::tool;
use crate::core::{Dialog, DialogKind, Event};

pub fn translate(name: &str, payload: &Object) -> Result<Option<Event>> {
    let data = payload.object("data");
    let (status, error, part) = (data.object("status"), data.object("error"), data.object("part"));
    let asked = |dialog: Dialog, request: &Object| {
        Event::Asked(Dialog { by: request.text("id"), ..dialog })
    };
    let closed = |is_refused| Event::Closed {
        by: data.any_text(&["requestID", "id"]).unwrap_or_default(),
        is_refused,
    };
    let why = || plain_error("", error.get("status").or(error.object("data").get("statusCode")));
    Ok(Some(match name {
        "shown" => Event::Switched(payload.text("shown")),
        "permission.asked" => asked(permission(&data), &data),
        "question.asked" => asked(Dialog { options: Vec::new(), ..tool::question(&data) }, &data),
        "form.created" => asked(form(&data.object("form")), &data.object("form")),
        "permission.replied" => closed(data.is("reply", "reject")),
        "question.replied" | "form.replied" => closed(false),
        "question.rejected" | "form.cancelled" => closed(true),
        // A subagent has turns of its own, and comes to rest while its parent works on.
        _ if payload.flag("by_subagent") => return Ok(None),

        "message.part.updated" if part.flag("synthetic") || part.flag("ignored") => {
            return Ok(None);
        }
        "message.part.updated" if part.raw("time").is_none() => {
            Event::Queued(part.text("text").unwrap_or_default())
        }
        "message.part.updated" => Event::Said(part.text("text").unwrap_or_default()),
        "session.status" if status.is("type", "idle") => Event::Settled,
        "session.status" if status.is("type", "retry") => {
            Event::Retrying(error_in(&status.text("message").unwrap_or_default()))
        }
        "session.status" => Event::Busy,
        "session.error" if error.is("name", "MessageAbortedError") => Event::Interrupted,
        // After some errors it goes on, as by compacting. If it settles instead, this was the end.
        "session.error" => Event::Retrying(why()),

        "session.inbox.enqueued" => {
            Event::Queued(data.object("item").object("payload").text("text").unwrap_or_default())
        }
        "session.execution.started" => Event::Busy,
        "session.text.ended" => Event::Said(data.text("text").unwrap_or_default()),
        "session.retry.scheduled" => Event::Retrying(why()),
        "session.execution.succeeded" => Event::stopped(None, None),
        "session.execution.interrupted" => Event::Interrupted,
        "session.execution.failed" => Event::Failed(why()),
        _ => bail!("ignored the unknown OpenCode event {name:?}"),
    }))
}

fn permission(request: &Object) -> Dialog {
    let action = request.any_text(&["permission", "action"]).unwrap_or("a tool".into());
    let targets: Vec<String> =
        request.get("patterns").or(request.get("resources")).unwrap_or_default();
    let (details, targets) = (request.object("metadata"), targets.join("; "));
    let subject = match action.as_str() {
        "bash" | "shell" => details.text("command").unwrap_or(targets.clone()),
        _ => format!("{action} {targets}"),
    };
    let whole = tool::request(
        &format!("{action} {targets}"),
        &details,
        request.raw("metadata").unwrap_or_default(),
    );
    Dialog { request: whole, ..Dialog::new(DialogKind::Permission, &subject) }
}

fn form(form: &Object) -> Dialog {
    let asked: Vec<_> = form
        .objects("fields")
        .take(16)
        .filter_map(|field| field.any_text(&["description", "title"]))
        .collect();
    Dialog::new(DialogKind::Question, &asked.join(" "))
}
