//! `mcp`: three tools over stdio. None of them can reply to a session or approve anything.

use std::io::{self, BufRead, Read};

use anyhow::Result;
use serde_json::{Value, json};

use crate::away;
use crate::core::secrets;
use crate::sessions::Board;

const MOST_BYTES: u64 = 1 << 20;
/// Newest first. Tools that take no input are the same in all of them.
const PROTOCOLS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

type Tool = (&'static str, &'static str, fn() -> Result<String>);

const TOOLS: [Tool; 3] = [
    (
        "status",
        "Show the state of each of the user's coding agent sessions, and whether away mode is on.",
        status,
    ),
    (
        "start_away",
        "Turn on away mode, which sends what waits to the user's phone and lets them answer there. Use it only when the user says that they are leaving.",
        || away::switch(true),
    ),
    ("stop_away", "Turn off away mode. Use it when the user says that they are back.", || {
        away::switch(false)
    }),
];

fn status() -> Result<String> {
    let board = Board::load();
    let sessions =
        secrets::mask(&away::overview(&board.rows(), &board.hosts, away::Detail::Everything));
    Ok(format!("{}\n\n{sessions}", away::status()))
}

pub fn serve() -> Result<()> {
    let mut line = Vec::new();
    while io::stdin().lock().take(MOST_BYTES).read_until(b'\n', &mut line)? > 0 {
        let response = match serde_json::from_slice(&line) {
            // Protocol 2025-03-26 has batches.
            Ok(Value::Array(batch)) if !batch.is_empty() => {
                let responses: Vec<_> = batch.iter().filter_map(respond).collect();
                (!responses.is_empty()).then(|| responses.into())
            }
            Ok(message) => respond(&message),
            Err(_) if line.trim_ascii().is_empty() => None,
            Err(error) => Some(response(&Value::Null, Err((-32700, error.to_string())))),
        };
        line.clear();
        response.map(super::words::say).transpose()?;
    }
    Ok(())
}

/// A notification has no id, and a client's own response no method. Neither is answered.
fn respond(message: &Value) -> Option<Value> {
    if !message.is_object() {
        return Some(response(&Value::Null, Err((-32600, "that is no request".into()))));
    }
    let id = message.get("id").filter(|_| message.get("method").is_some())?;
    Some(response(id, answer(message)))
}

fn response(id: &Value, outcome: Result<Value, (i32, String)>) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err((code, message)) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    }
}

fn answer(request: &Value) -> Result<Value, (i32, String)> {
    let params = &request["params"];
    Ok(match request["method"].as_str().unwrap_or_default() {
        "initialize" => json!({
            "protocolVersion": PROTOCOLS.iter().find(|known| params["protocolVersion"] == **known).unwrap_or(&PROTOCOLS[0]),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "claude-state", "version": env!("CARGO_PKG_VERSION")},
        }),
        "ping" => json!({}),
        "tools/list" => json!({"tools": TOOLS.map(|(name, description, _)| json!({
            "name": name,
            "description": description,
            "inputSchema": {"type": "object", "properties": {}},
            "annotations": {"readOnlyHint": name == "status"},
        }))}),
        "tools/call" => {
            let tool = TOOLS.iter().find(|(name, ..)| params["name"] == *name);
            let (.., run) = tool.ok_or((-32602, "no such tool".into()))?;
            let outcome = run();
            let (failed, text) =
                (outcome.is_err(), outcome.unwrap_or_else(|error| format!("{error:#}")));
            json!({"content": [{"type": "text", "text": text}], "isError": failed})
        }
        method => return Err((-32601, format!("no such method: {method}"))),
    })
}
