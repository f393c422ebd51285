//! OpenCode 1 and 2. The plugin runs in each terminal's own process, since a server can serve several.

mod events;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::adapter::*;
use super::json::Object;
use super::{plugin, screen};
use crate::core::{Answer, DialogKind, Event, Report};
use crate::setup::edit::{self, Edit};
use crate::setup::json_list;
use crate::sys::process::CommandLine;
use crate::sys::{child, dirs};
use crate::tmux::Capture;

/// OpenCode 2 finds it there by itself. OpenCode 1 has to be told, and then does not wait for npm,
/// as it does for a plugin of its server's.
const PLUGIN: &str = "./plugins/claude-state/tui.ts";

pub struct OpenCode;

fn home() -> PathBuf {
    crate::sys::var("OPENCODE_CONFIG_DIR")
        .map_or_else(|| dirs::xdg_config().join("opencode"), PathBuf::from)
}

impl Agent for OpenCode {
    fn about(&self) -> &'static About {
        &About {
            name: "opencode",
            program: "opencode",
            app: "opencode",
            home,
            advice: Some("An OpenCode that is running reports once you have started it again."),
            reports_everything: true,
            folded_paste: r"\[Pasted ~\d+ lines\]",
            ..About::USUAL
        }
    }

    fn report(
        &self,
        &HookInput { event: name, payload, .. }: &HookInput,
    ) -> Result<Option<Report>> {
        let event =
            events::translate(name, payload)?.filter(|_| !plugin::has_outlived_agent(payload));
        let is_overheard = name != "shown" && payload.raw("shown") != payload.raw("session_id");

        Ok(event.map(|event| Report { is_overheard, ..common_report(payload, event) }))
    }

    fn is_program(&self, command: &CommandLine) -> bool {
        ["opencode", "opencode2"].iter().any(|name| command.runs(name))
    }

    fn prompt(&self, screen: &Capture) -> Option<String> {
        let mut lines = screen::barred(screen)?;
        // The last line names the mode, in which a prompt could be a shell command.
        lines.pop().filter(|mode| !mode.starts_with("Shell"))?;
        let held = lines.join(" ").trim().to_owned();
        Some(if held.starts_with("Ask anything") && held.ends_with('"') {
            String::new()
        } else {
            held
        })
    }

    fn wait(&self, event: &Event, _: bool) -> Wait {
        match event {
            Event::Asked(dialog) if dialog.kind == DialogKind::Permission => Wait::Yes,
            _ => Wait::No,
        }
    }

    /// The argument of `permission.reply`, in the words of both versions.
    fn output(&self, payload: &Object, answer: Option<&Answer>) -> Option<serde_json::Value> {
        let (request, word) =
            (payload.object("data"), if *answer? == Answer::Allow { "once" } else { "reject" });
        Some(
            json!({"sessionID": request.text("sessionID"), "requestID": request.text("id"), "reply": word, "decision": word}),
        )
    }

    fn edits(&self, _: &Setup) -> Vec<Edit> {
        let listing = |file: &str, key: &'static str, is_needed: fn() -> bool| Edit {
            path: home().join(file),
            what: "the plugin's name",
            add: edit::text(move |text| {
                if is_needed() { json_list::add(text, key, PLUGIN) } else { Ok(text.into()) }
            }),
            remove: edit::text(move |text| json_list::remove(text, key, PLUGIN)),
            is_in: Box::new(move |text| json_list::has(text, key, PLUGIN) || !is_needed()),
            command: Box::new(|_| None),
        };
        // OpenCode 2 copies the list of version 1 into a file of its own.
        let copy = home().join("cli.json");
        let is_copied = std::fs::read_to_string(&copy).is_ok_and(|text| text.contains(PLUGIN));
        let plugin = plugin::edit(home().join(&PLUGIN[2..]), "opencode", include_str!("plugin.js"));
        let first = (home().join("tui.json").exists() || may_be_version_1())
            .then(|| listing("tui.json", "plugin", may_be_version_1));
        [plugin]
            .into_iter()
            .chain(first)
            .chain(is_copied.then(|| listing("cli.json", "plugins", || false)))
            .collect()
    }
}

fn may_be_version_1() -> bool {
    static VERSION: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        child::run_words(&["opencode", "--version"], Duration::from_secs(10)).unwrap_or_default()
    });
    VERSION
        .trim_start_matches(|c: char| !c.is_ascii_digit())
        .split('.')
        .next()
        .is_none_or(|major| ["", "0", "1"].contains(&major))
}
