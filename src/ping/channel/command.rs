//! The user's own program, which gets one JSON object on stdin.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Button, Channel, Files, Ping, Registration, Route};
use crate::sys::{child, dirs};

pub const CHANNEL: Registration = Registration { keys: &["command"], routes, pairing: None };

fn routes(files: &Files) -> Result<Vec<Route>> {
    let words = files.setting::<Vec<String>>("command")?.filter(|words| !words.is_empty());
    let route = |words| Route { answerable: true, ..Route::local("command", Program(words)) };
    Ok(words.map(route).into_iter().collect())
}

struct Program(Vec<String>);

impl Channel for Program {
    fn send(&self, ping: &Ping) -> Result<()> {
        let mut object = json!({
            "kind": ping.kind,
            "title": ping.title,
            "name": ping.name,
            "body": ping.body(),
            "state": ping.state,
            "pane": ping.screens.place.as_ref().map(|place| &place.pane),
            "session_id": ping.session_id,
            "away": ping.away,
        });
        if let Some(message) = &ping.message {
            object["message"] = message.as_str().into();
        }
        if !ping.buttons.is_empty() {
            let choice = |button: &Button| json!({"label": button.label, "choice": button.data});
            object["choices"] = ping.buttons.iter().map(choice).collect();
        }
        let in_home = self.0[0].strip_prefix("~/").map(|rest| dirs::home().join(rest));
        let mut program = Command::new(in_home.unwrap_or(self.0[0].clone().into()));
        let (input, deadline) = (format!("{object}\n"), child::within(Duration::from_secs(10)));
        child::run(program.args(&self.0[1..]), Some(input.as_bytes()), deadline).map(drop)
    }
}
