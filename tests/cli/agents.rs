//! Setting up OpenCode, pi, Copilot, Gemini and Qwen. `tests/agents` runs the real ones.

use serde_json::json;

use crate::away::{away, printed};
use crate::support::telegram::buttons;
use crate::support::*;

const ALL: &str = "opencode,pi,copilot,gemini,qwen";
const OWN: [&str; 3] = [
    ".config/opencode/plugins/claude-state",
    ".pi/agent/extensions/claude-state.js",
    ".copilot/hooks/claude-state.json",
];

#[test]
fn comments_stay_and_uninstall_takes_everything_back() {
    for is_edited_since in [false, true] {
        let home = Home::new();
        let mut files = [
            (".gemini/settings.json", "// mine\n{\n  \"ui\": {\"theme\": \"a//b\"}, /* é */\n  \"hooks\": {\"disabled\": []} // last\n}\n"),
            (".qwen/settings.json", "\u{feff}{\r\n\t\"model\": {}\r\n}"),
            (".config/opencode/tui.json", "{\n  \"plugin\": [\n    \"theirs\", // why\n  ],\n}\n"),
        ].map(|(path, text)| (path, text.to_owned()));
        files.iter().for_each(|(path, text)| _ = home.write(path, text));
        home.run(&["install", "--agent", ALL]);
        assert!(!home.run(&["install", "--agent", ALL]).contains("added"));
        assert!(!home.run(&["install", "--agent", "claude", "--dry-run"]).contains("gemini"));
        assert_eq!(home.run(&["doctor"]).matches("ok    ~/.").count(), 8);
        for (path, text) in &mut files {
            let installed = home.read(&path);
            assert!(installed.contains("claude-state"), "{path}");
            if is_edited_since {
                home.write(path, installed + "\n// later\n");
                *text += "\n// later\n";
            }
        }
        OWN[1..]
            .iter()
            .filter(|_| is_edited_since)
            .for_each(|path| _ = home.write(path, home.read(path) + "\n"));
        home.run(&["uninstall"]);
        files.iter().for_each(|(path, text)| assert_eq!(&home.read(path), text));
        assert!(OWN.iter().all(|path| !home.path.join(path).exists()));
    }
}

#[test]
fn a_comment_in_an_empty_object_is_kept() {
    let home = Home::new();
    home.write(".qwen/settings.json", "{\n  // nothing, yet\n}\n");
    home.run(&["install", "--agent", "qwen"]);
    assert!(home.read(".qwen/settings.json").starts_with("{\n  // nothing, yet\n"));
    home.run(&["doctor"]);
}

#[test]
fn a_file_that_its_agent_cannot_parse_is_refused_with_its_line() {
    for (path, text) in [
        (".gemini/settings.json", "/* two\nlines */ {\"a\": 1,\n}"),
        (".qwen/settings.json", "{\n\n\"hooks\": 3}"),
        (".config/opencode/tui.json", "{\n\n\"plugin\": [}"),
    ] {
        let home = Home::new();
        home.write(path, text);
        let said = home.fail(&["install", "--agent", ALL]);
        assert!(
            said.contains(path) && said.contains("line 3") && said.contains("nothing was changed"),
            "{said}"
        );
        assert!(home.read(path) == text && OWN.iter().all(|own| !home.path.join(own).exists()));
    }
}

#[test]
fn claude_codes_hook_counts_for_nothing_under_another_agent_but_does_under_its_child() {
    let home = Home::new();
    let tmux = home.tmux("default");
    home.write("stop.json", json!({"hook_event_name": "Stop", "session_id": "1"}).to_string());
    home.write("hook", "claude-state hook <stop.json; echo hooked; read");
    home.write("child", "(exec -a claude bash hook); true");
    for mark in [
        "COPILOT_CLI=1 exec -a copilot",
        "GEMINI_SESSION_ID=1 exec -a gemini",
        "QWEN_CODE_SESSION_ID=1 exec -a qwen",
    ] {
        for (script, state) in [("hook", ""), ("child", "done")] {
            let pane = tmux.shell(&format!("(cd; CLAUDE_PROJECT_DIR=/ {mark} bash {script})"));
            until_has("hooked", || tmux.screen(&pane));
            assert_eq!(tmux.state(&pane), state, "{mark} {script}");
        }
    }
}

#[test]
fn opencodes_folder_can_be_moved() {
    let mut home = Home::new();
    home.env.push(("OPENCODE_CONFIG_DIR".into(), home.path.join("moved").display().to_string()));
    home.run(&["install", "--agent", "opencode"]);
    assert!(home.read("moved/tui.json").contains("claude-state"));
    assert!(!home.path.join(".config/opencode").exists());
}

#[test]
fn a_phone_is_offered_no_allow_that_qwen_would_ignore() {
    let (home, telegram) = away();
    let tmux = home.tmux("default");
    let ask = |tool: &str, input| {
        let fields = json!({"session_id": tool, "tool_name": tool, "tool_input": input});
        let mut hook = tmux.program(&tmux.pane(), &["hook", "--agent", "qwen"]);
        feed(&mut hook, event("PermissionRequest", fields).to_string().as_bytes())
    };
    let hooks = [
        ask("run_shell_command", json!({"command": "make"})),
        ask("exit_plan_mode", json!({"plan": "Tidy up"})),
    ];
    let allows =
        |part| buttons(&telegram.receives(part).1).iter().any(|(label, _)| label == "Allow");
    assert!(allows("make") && !allows("plan"));
    home.run(&["away", "stop"]);
    assert!(hooks.into_iter().all(|hook| printed(hook).is_null()));
}

#[test]
fn opencodes_plugin_keeps_a_dialog_until_it_knows_whose_subagent_asks() {
    let home = Home::new();
    let parts = [
        "const COMMAND = 'cat >>events; echo >>events';",
        include_str!("../../src/agent/plugin.js"),
        include_str!("../../src/agent/opencode/plugin.js"),
    ];
    home.write("plugin.mjs", parts.concat());
    let node = which::which("node").expect("it comes with npm");
    let opencode = r#"import plugin from "./plugin.mjs";
        const sessions = { main: { location: {} } };
        let tell;
        const data = { session: { get: (id) => sessions[id] }, listen: (given) => (tell = given) };
        const stop = plugin.setup({ ui: { router: { current: () => ({ sessionID: "main" }) } }, data });
        const event = (type) => tell({ details: { type, data: { sessionID: "child" } } });
        event("permission.asked");
        setTimeout(() => ((sessions.child = { parentID: "main" }), event("permission.replied"), stop()), 200);"#;
    assert!(
        home.command(node.to_str().unwrap())
            .arg(home.write("opencode.mjs", opencode))
            .status()
            .unwrap()
            .success()
    );
    let events = home.read("events");
    let all = serde_json::Deserializer::from_str(&events).into_iter::<serde_json::Value>();
    let told = all
        .flatten()
        .filter(|it| it["session_id"] == "main")
        .map(|mut it| it["hook_event_name"].take());
    assert_eq!(told.collect::<Vec<_>>(), ["permission.asked", "permission.replied"]);
}
