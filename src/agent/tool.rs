//! Tool calls that wait for the user, in words. Several agents share Claude Code's shapes.

use std::path::Path;

use serde_json::{Value, json};

use super::json::Object;
use crate::core::{Answer, Dialog, DialogKind, text};

/// More than this does not fit a phone's message, so it cannot be approved there.
const MOST_SHOWN: usize = 2500;

pub fn dialog(payload: &Object) -> Dialog {
    let (tool, input) =
        (payload.text("tool_name").unwrap_or_default(), payload.object("tool_input"));
    let dialog = match tool.as_str() {
        "AskUserQuestion" | "request_user_input" | "ask_user" | "ask_user_question" => {
            question(&input)
        }
        _ => Dialog {
            request: request(&tool, &input, payload.raw("tool_input").unwrap_or("{}")),
            ..Dialog::new(DialogKind::Permission, &subject(&tool, &input, payload.text("cwd")))
        },
    };
    Dialog { by: payload.text("agent_id"), ..dialog }
}

fn subject(tool: &str, input: &Object, cwd: Option<String>) -> String {
    let file = |path: String| {
        let inside = cwd.as_ref().and_then(|cwd| Path::new(&path).strip_prefix(cwd).ok());
        inside.map_or_else(|| path.clone(), |inside| inside.display().to_string())
    };
    let patched_files = |patch: String| {
        let heads =
            patch.lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(" File: "));
        heads.map(|(_, path)| file(path.into())).collect::<Vec<_>>().join(", ")
    };
    let named = |verb: &str, what: Option<String>| what.map(|what| format!("{verb} {what}"));
    let path = input.any_text(&["file_path", "notebook_path"]).map(file);
    let exact = match tool {
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" | "edit" | "write_file" => {
            named("edit", path)
        }
        "Read" => named("read", path),
        "WebFetch" | "web_fetch" => named("fetch", input.text("url")),
        "WebSearch" => named("search", input.text("query")),
        "ExitPlanMode" | "exit_plan_mode" => {
            let plan = input.text("plan").unwrap_or_default();
            let heading =
                plan.lines().next().map(text::first_sentence).filter(|line| !line.is_empty());
            named("the plan:", heading).or(Some("the plan".into()))
        }
        "apply_patch" => named("edit", input.text("command").map(patched_files)),
        _ if tool.starts_with("mcp__") => Some(tool["mcp__".len()..].replacen("__", ": ", 1)),
        _ => input
            .text("command")
            .or_else(|| named(tool, input.any_text(&["skill", "pattern", "path", "description"]))),
    };
    exact.unwrap_or_else(|| if tool.is_empty() { "a tool".into() } else { tool.into() })
}

/// Every field of the call, or `None` if they cannot all be shown as they are.
pub fn request(tool: &str, input: &Object, raw: &str) -> Option<String> {
    // A plan may be in a file that the call does not even name.
    if tool.len() + raw.len() > MOST_SHOWN
        || (tool == "ExitPlanMode" && input.raw("plan").is_none())
    {
        return None;
    }
    let field = |key: &str| {
        let raw = input.raw(key).unwrap_or("null");
        format!("\n{key}: {}", serde_json::from_str(raw).unwrap_or_else(|_| raw.to_owned()))
    };
    let whole = format!("{tool}{}", input.keys().map(field).collect::<String>());
    (text::lines(&whole) == whole).then_some(whole)
}

pub fn question(input: &Object) -> Dialog {
    let questions: Vec<_> = input.objects("questions").take(16).collect();
    let asked: Vec<_> = questions.iter().filter_map(|question| question.text("question")).collect();
    let subject = if asked.is_empty() { "a question".into() } else { asked.join(" ") };
    let mut dialog = Dialog::new(DialogKind::Question, &subject);
    if let [only] = &questions[..]
        && !only.flag("multiSelect")
    {
        let mut request = subject;
        for option in only.objects("options").take(8) {
            let label = text::line(&option.text("label").unwrap_or_default());
            request += &format!("\n• {label}: {}", option.text("description").unwrap_or_default());
            dialog.options.push(label);
        }
        dialog.request = Some(text::shorten(&text::lines(&request), MOST_SHOWN));
    }
    dialog
}

/// What a waiting `PermissionRequest` or `Stop` hook prints.
pub fn output(payload: &Object, answer: Option<&Answer>) -> Option<Value> {
    let decision = match answer? {
        Answer::Allow => json!({"behavior": "allow"}),
        Answer::Deny => {
            json!({"behavior": "deny", "message": "The user refused this, from their phone."})
        }
        Answer::Text(reply) if payload.raw("tool_input").is_none() => {
            return Some(json!({"decision": "block", "reason": reply}));
        }
        Answer::Text(label) => {
            let mut input: Value = payload.get("tool_input")?;
            let question = input["questions"][0]["question"].as_str()?.to_owned();
            input["answers"] = json!({question: label});
            json!({"behavior": "allow", "updatedInput": input})
        }
    };
    let output = json!({"hookEventName": "PermissionRequest", "decision": decision});
    Some(json!({"hookSpecificOutput": output}))
}
