//! Setting up Cursor.

use std::path::PathBuf;

use super::edit::Edit;
use super::json_hooks::{self, Shape};
use super::{Setup, hooks, through_sh};
use crate::agent::cursor;
use crate::core::Agent;

/// One event that Cursor does not know voids the whole file, so these are all documented ones.
const EVENTS: &str = "sessionStart sessionEnd beforeSubmitPrompt afterAgentResponse stop+";

pub struct Cursor;

impl Setup for Cursor {
    fn agent(&self) -> Agent {
        Agent::Cursor
    }

    fn traces(&self) -> (PathBuf, &'static str) {
        (cursor::home(), "cursor-agent")
    }

    fn edits(&self, _: bool) -> Vec<Edit> {
        // Cursor demands JSON even where the program is missing.
        let all = hooks(EVENTS, &through_sh(Agent::Cursor).replace("|| exit 0", "|| exec echo {}"));
        let needed = all.iter().map(|hook| hook.event).collect();
        vec![json_hooks::edit(cursor::home().join("hooks.json"), Shape::Flat, all, needed)]
    }
}
