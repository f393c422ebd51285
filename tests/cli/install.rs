use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::agent::Claude;
use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";
const THEIRS: &str = "\u{feff}{\r\n\t\"z\": 1.0,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t{ \"hooks\": [{ \"type\": \"command\", \"command\": \"not-claude-state hook\" }] }\r\n\t\t]\r\n\t},\r\n\t\"a\": \"\\u00e9\"\r\n}";
const HERMES: &str = "# Mine\nmodel:\n    default: x  # keep\nhooks:\n    # before\n    pre_llm_call:\n    - command: other\n      timeout: 5\n\n# after\nlast: 1\n";

fn settings(home: &Home) -> Value {
    serde_json::from_str(home.read(SETTINGS).trim_start_matches('\u{feff}')).unwrap()
}

/// Runs the command of an event as Claude Code does.
fn fire(tmux: &Tmux, hooks: &Value, payload: Value) {
    let groups = hooks["hooks"][payload["hook_event_name"].as_str().unwrap()].as_array().unwrap();
    let mut shell = tmux.home.command("/bin/sh");
    shell
        .args(["-c", groups.last().unwrap()["hooks"][0]["command"].as_str().unwrap()])
        .env("TMUX", &tmux.variable)
        .env("TMUX_PANE", "%0");
    feed_silently(&mut shell, payload.to_string().as_bytes());
}

#[test]
fn one_command_gives_a_right_bar_and_a_clean_doctor() {
    let home = Home::new();
    assert!(home.fail(&["doctor"]).contains("fix: run `claude-state install`"));
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    home.run(&["install"]);
    fire(&tmux, &settings(&home), event("PermissionRequest", json!({"cwd": "/api"})));
    screen.shows("! api");
    home.run(&["doctor"]);
    let hooks = settings(&home)["hooks"].clone();
    assert!(
        ["PreToolUse", "PostToolUseFailure", "Interrupt"]
            .iter()
            .all(|event| hooks[event].is_null())
    );
    assert_eq!(hooks["PostToolUse"][0]["matcher"], "SendMessage");
    assert!(
        !(home.read(SETTINGS) + &home.read(".tmux.conf")).contains(home.path.to_str().unwrap())
    );
    tmux.set("status", "off");
    assert!(home.fail(&["doctor"]).contains("the status line is off"));
}

#[test]
fn every_file_gets_our_lines_once_and_its_bytes_back() {
    let files = [
        (SETTINGS, THEIRS),
        (SETTINGS, ""),
        (SETTINGS, "{\"hooks\":{}}"),
        (".tmux.conf", "set -g mouse on"),
        (".codex/hooks.json", "{\n    \"description\": \"mine\"\n}\n"),
        (
            ".codex/config.toml",
            "# Mine\r\nmodel = 'x'\r\n[tui]\r\nterminal_title = [ 'project' ] # keep\r\n",
        ),
        (
            ".cursor/hooks.json",
            "{\"version\": 1, \"hooks\": {\"stop\": [{\"command\": \"other\"}]}}",
        ),
        (".hermes/config.yaml", HERMES),
        (".hermes/config.yaml", "model: x\r\nhooks: {}\r\n"),
    ];
    for (name, theirs) in files {
        let home = Home::new();
        home.write(name, theirs);
        assert!(home.run(&["install", "--dry-run"]).contains(&format!("+++ ~/{name}")));
        assert_eq!(home.read(name), theirs);
        let said = home.run(&["install"]);
        let once = home.read(name);
        let mut backups = said.lines().filter_map(|line| line.strip_prefix("  backup: ~/"));
        assert!(once != theirs && backups.any(|backup| home.read(backup) == theirs), "{said}");
        assert!(!theirs.contains('\r') || !once.replace("\r\n", "").contains('\n'), "{once:?}");
        home.run(&["install"]);
        assert_eq!(home.read(name), once);
        home.run(&["uninstall"]);
        assert_eq!(home.read(name), theirs);
    }
}

#[test]
fn uninstall_keeps_what_was_changed_since_and_removes_files_that_it_made() {
    let home = Home::new();
    let files = [
        (SETTINGS, THEIRS, "\"z\""),
        (".hermes/config.yaml", HERMES, "last"),
        (".codex/config.toml", "model = 'x'\n", "model"),
        (
            ".cursor/hooks.json",
            r#"{"version":1,"mine":1,"hooks":{"stop":[{"command":"other"}]}}"#,
            "mine",
        ),
    ];
    files.iter().for_each(|(name, theirs, _)| _ = home.write(name, theirs));
    home.run(&["install"]);
    let edited = |text: &str, word: &str| text.replacen(word, &word.to_uppercase(), 1);
    files.iter().for_each(|(name, _, word)| _ = home.write(name, edited(&home.read(name), word)));
    home.run(&["uninstall"]);
    files.iter().for_each(|(name, theirs, word)| assert_eq!(home.read(name), edited(theirs, word)));
    assert!(
        !home.path.join(".tmux.conf").exists() && !home.path.join(".codex/hooks.json").exists()
    );
}

#[test]
fn a_file_that_is_not_understood_stops_everything() {
    for (name, text, cause) in [
        (SETTINGS, "{\n\"a\": 1,\n}", "trailing comma at line 3"),
        (SETTINGS, "{\n// mine\n}", "line 2"),
        (SETTINGS, "{\n\"hooks\": []}", "line 2: \"hooks\" is not an object"),
        (SETTINGS, "{\"hooks\": {\"Stop\": {}}}", "\"Stop\" is not a list"),
        (".codex/config.toml", "a = 1\nb =", "line 2"),
        (".hermes/config.yaml", "a: 1\nb: [", "line"),
        (".hermes/config.yaml", "a: &a {x: [{command: a}]}\nhooks: *a", "cannot be changed safely"),
    ] {
        let home = Home::new();
        home.write(name, text);
        let said = home.fail(&["install"]);
        assert!(said.contains(name) && said.contains(cause), "{said}");
        assert_eq!(home.read(name), text);
        assert!(!home.path.join(".tmux.conf").exists());
    }
}

#[test]
fn links_and_modes_stay_and_a_read_only_file_gets_the_lines() {
    let home = Home::new();
    let real = home.write("dotfiles/settings.json", "{}");
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(home.path.join(".claude")).unwrap();
    symlink("../dotfiles/settings.json", home.path.join(SETTINGS)).unwrap();
    fs::set_permissions(home.write(".tmux.conf", "# mine\n"), Permissions::from_mode(0o444))
        .unwrap();
    assert!(home.fail(&["install"]).contains("+run-shell "));
    assert!(
        home.path.join(SETTINGS).is_symlink() && home.read(&real).contains("claude-state hook")
    );
    assert_eq!(
        (real.metadata().unwrap().permissions().mode() & 0o777, home.read(".tmux.conf").as_str()),
        (0o640, "# mine\n")
    );
}

#[test]
fn the_lines_work_from_an_odd_folder_and_are_silent_without_the_program() {
    let home = Home::new();
    home.run(&["install"]);
    fs::rename(home.path.join("bin"), home.path.join("it's my $bin")).unwrap();
    assert!(
        home.command(home.path.join("it's my $bin/claude-state").to_str().unwrap())
            .arg("install")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(settings(&home)["hooks"]["Stop"].as_array().unwrap().len(), 1);
    let tmux = home.tmux("default");
    fire(&tmux, &settings(&home), asks("ls"));
    assert_eq!(tmux.state("%0"), "needs-you");
    assert!(tmux.run(&["show", "-gv", "status-right"]).contains("@claude_summary"));
    fs::remove_dir_all(home.path.join("it's my $bin")).unwrap();
    let bare = home.tmux("bare");
    fire(&bare, &settings(&home), asks("ls"));
    assert_eq!(bare.run(&["display", "-p", "#{pane_in_mode}#{@claude_state}"]), "0");
}

#[test]
fn the_users_own_locations_are_the_ones_changed() {
    let mut home = Home::new();
    home.env.push(("CLAUDE_CONFIG_DIR".into(), home.path.join("work").display().to_string()));
    home.write(".config/tmux/tmux.conf", "");
    home.run(&["install"]);
    assert!(
        home.read("work/settings.json").contains("hook")
            && home.read(".config/tmux/tmux.conf").contains("init")
    );
    assert!(!home.path.join(".claude").exists() && !home.path.join(".tmux.conf").exists());
}

#[test]
fn tool_events_come_only_without_a_registry_and_interrupt_only_where_known() {
    let home = Home::new();
    for (version, knows) in [("2.1.287", false), ("2.1.358", true)] {
        home.script("bin/claude", &format!("echo '{version} (Claude Code)'"));
        home.run(&["install", "--hooks-only"]);
        assert_eq!(
            (
                settings(&home)["hooks"]["PreToolUse"].is_array(),
                settings(&home)["hooks"]["Interrupt"].is_array()
            ),
            (true, knows)
        );
    }
    home.run(&["install"]);
    assert!(settings(&home)["hooks"]["PreToolUse"].is_null());
    let tmux = home.tmux("default");
    Claude::start(&tmux, "api").entry(json!({"state": "a new format"}));
    assert!(home.fail(&["doctor"]).contains("missing or has changed"));
    home.run(&["install"]);
    assert!(settings(&home)["hooks"]["PreToolUse"].is_array());
}

fn fenced<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn page(name: &str) -> String {
    fs::read_to_string(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

#[test]
fn the_manuals_lines_for_tmux_and_settings_work() {
    let (readme, tmux_page) = (page("README.md"), page("docs/tmux.md"));
    let hooks: Value = serde_json::from_str(fenced(&readme, "json")[0]).unwrap();
    let snippets = [fenced(&readme, "tmux"), fenced(&tmux_page, "tmux")].concat();
    assert!(snippets.len() > 1);
    for snippet in snippets {
        let home = Home::new();
        home.write(SETTINGS, hooks.to_string());
        let file = home.write(".tmux.conf", snippet);
        let tmux = home.tmux("default");
        tmux.run(&["source-file", file.to_str().unwrap()]);
        if !snippet.contains("claude-state init") && !snippet.contains("summary") {
            home.run(&["init"]);
        }
        let screen = tmux.attach(160);
        tmux.run(&["rename-window", "api"]);
        fire(&tmux, &hooks, event("PermissionRequest", json!({"cwd": "/api"})));
        let shown = until_has("api", || tmux.ask(&["summary", "--plain"]));
        screen.shows(&shown);
        assert!(home.run(&["doctor"]).contains("the status line shows the summary"), "{snippet}");
    }
}

#[test]
fn the_manual_and_the_plugin_agree_with_the_program() {
    let tmux_page = page("docs/tmux.md");
    for (name, default) in claude_state::tmux::options::DEFAULTS {
        let default = if default.is_empty() { "auto".into() } else { format!("`{default}`") };
        assert!(tmux_page.contains(&format!("| `@claude-state-{name}` | {default} |")), "{name}");
    }
    assert_eq!(page("plugin/hooks/hooks.json"), claude_state::agent::plugin_hooks().unwrap());
    let (home, configuration) = (Home::new(), page("docs/configuration.md"));
    for example in fenced(&configuration, "toml") {
        home.configure(example);
        assert_eq!(home.run(&["list"]), "No sessions.");
    }
    let (help, commands) = (home.run(&["--help"]), page("docs/commands.md"));
    let names = help
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !name.starts_with('-'));
    names
        .filter(|name| *name != "help")
        .for_each(|name| assert!(commands.contains(&format!("`{name}")), "{name}"));
}

#[test]
fn a_hook_or_a_line_of_the_users_is_kept() {
    let home = Home::new();
    let theirs = "claude-state hook; afplay done.aiff";
    let hooks = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": theirs}]}]}});
    let files = [
        (SETTINGS, hooks.to_string()),
        (".hermes/config.yaml", format!("hooks:\n  pre_llm_call:\n    - command: {theirs}\n")),
    ];
    files.iter().for_each(|(name, text)| _ = home.write(name, text));
    home.run(&["install"]);
    let block = home
        .read(".tmux.conf")
        .replace("run-shell", "set -g mouse on\nrun-shell")
        .replace("# <<<", "run-shell 'claude-state init; say hi'\n# <<<");
    home.write(".tmux.conf", &block);
    home.run(&["install"]);
    assert_eq!(home.read(".tmux.conf"), block);
    assert!(files.iter().all(|(name, _)| home.read(name).contains(theirs)));
    home.run(&["uninstall"]);
    assert_eq!(home.read(".tmux.conf"), "set -g mouse on\nrun-shell 'claude-state init; say hi'\n");
    files.iter().for_each(|(name, text)| assert_eq!(&home.read(name), text));
}

#[test]
fn a_hard_link_stays_and_any_bytes_in_tmuxs_file_do() {
    let home = Home::new();
    let theirs = b"# caf\xe9\nset -g mouse on\n";
    let other_name = home.write("dotfiles/tmux.conf", theirs);
    fs::hard_link(&other_name, home.path.join(".tmux.conf")).unwrap();
    home.run(&["install"]);
    let installed = fs::read(&other_name).unwrap();
    assert!(installed.starts_with(theirs) && installed.ends_with(b"# <<< claude-state <<<\n"));
    home.run(&["doctor"]);
    home.run(&["uninstall"]);
    assert_eq!(fs::read(&other_name).unwrap(), theirs);
}

#[test]
fn a_file_that_cannot_be_written_takes_the_other_changes_back() {
    let home = Home::new();
    home.write(SETTINGS, THEIRS);
    symlink("/proc/none/tmux.conf", home.path.join(".tmux.conf")).unwrap();
    assert!(home.fail(&["install"]).contains("nothing was changed: cannot write"));
    assert_eq!(home.read(SETTINGS), THEIRS);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root"]
fn root_leaves_the_user_their_files_and_a_bind_mount_is_written_through() {
    let home = Home::new();
    home.write(SETTINGS, "");
    home.write("mounted.json", "{}");
    assert!(home.command("chown").args(["-Rh", "4321:4321", "."]).status().unwrap().success());
    let line = format!("mount --bind mounted.json {SETTINGS} && claude-state install --pings");
    assert!(home.unshared("--mount", &line).output().unwrap().status.success());
    assert!(home.read("mounted.json").contains("claude-state hook"));
    let others =
        home.command("find").args([".", "!", "-uid", "4321", "-o", "!", "-gid", "4321"]).output();
    assert_eq!(text(&others.unwrap()), "");
}

#[test]
fn a_claude_code_that_would_drop_its_settings_is_refused() {
    let home = Home::new();
    home.write(SETTINGS, "{}");
    for version in ["1.0.128", "2.1.100"] {
        home.script("bin/claude", &format!("echo '{version} (Claude Code)'"));
        assert!(home.fail(&["install"]).contains("update it to 2.1.101 or later"));
        assert_eq!(home.read(SETTINGS), "{}");
    }
    assert!(page("docs/install.md").contains("2.1.101"));
    home.script("bin/claude", "echo '2.1.101 (Claude Code)'");
    home.run(&["install"]);
    assert!(settings(&home)["hooks"]["PreToolUse"].is_array(), "it keeps no status of its own");
}

#[test]
fn uninstall_leaves_nothing_in_tmux() {
    let home = Home::new();
    let options =
        ["line", "tabs", "borders"].map(|name| format!("set -g @claude-state-{name} on\n"));
    home.write(
        ".tmux.conf",
        options.concat() + "set -g status 2\nbind -rn MouseDown1Status display mine\n",
    );
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    let pane = tmux.pane();
    let everything = || {
        let lines = [
            "show -g",
            "show -gw",
            "show -s",
            "show-hooks -g",
            "show-hooks -gw",
            "list-keys",
            "show -p",
        ];
        lines.map(|line| tmux.run(&line.split(' ').collect::<Vec<_>>())).join("\n")
            + &tmux.run(&["show", "-p", "-t", &pane])
    };
    let before = everything();
    home.run(&["install"]);
    screen.press(&["C-b", "a"]);
    screen.shows("Nothing is waiting.");
    tmux.hook("%0", stop("Seen."));
    tmux.hook(&pane, asks("ls"));
    until("1", || tmux.run(&["show", "-pqv", "-t", "%0", "@claude_seen"]));
    home.kill_watcher();
    home.run(&["uninstall"]);
    assert_eq!(everything(), before);
    assert!(!home.path.join(".local/state/claude-state").exists());
}

#[test]
fn once_the_program_has_moved_the_keys_work_or_doctor_fails() {
    let home = Home::new();
    let run = |line: &str| text(&home.command("sh").args(["-c", line]).output().unwrap());
    run(&format!(
        "rm bin/claude-state; mkdir -p odd far .local/bin .claude .cursor; cp {PROGRAM} odd/"
    ));
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    run("odd/claude-state install");
    // A new one would put the keys right, sooner or later than `doctor` looks at them.
    let lock = home.keep_watcher_down();
    let said = run("mv odd/claude-state far/; far/claude-state doctor");
    lock.unlock().unwrap();
    for what in [
        "settings.json do not find",
        "hooks.json do not find",
        "tmux.conf do not find",
        "the keys do not find",
    ] {
        assert!(said.contains(what), "{said}");
    }
    assert!(
        !run("mv far/claude-state .local/bin/; .local/bin/claude-state doctor").contains("FAIL")
    );
    screen.press(&["C-b", "a"]);
    screen.shows("Nothing is waiting.");
}

#[test]
fn doctor_fails_where_a_project_turns_hooks_off() {
    let home = Home::new();
    home.run(&["install"]);
    home.write("shop/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    let doctor =
        || text(&home.program(&["doctor"]).current_dir(home.path.join("shop")).output().unwrap());
    assert!(doctor().contains("fix: remove \"disableAllHooks\" from ~/shop/.claude/settings.json"));
    home.write("shop/.claude/settings.local.json", r#"{"disableAllHooks": false}"#);
    assert!(!doctor().contains("FAIL"));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root"]
fn doctor_fails_where_managed_settings_turn_hooks_off() {
    let home = Home::new();
    home.run(&["install"]);
    for (file, key, value) in [
        ("managed-settings.json", "allowManagedHooksOnly", json!(true)),
        ("managed-settings.d/10.json", "disableAllHooks", json!(true)),
        ("managed-settings.json", "strictPluginOnlyCustomization", json!(["hooks"])),
    ] {
        let written =
            home.write(&format!("etc/claude-code/{file}"), json!({key: value}).to_string());
        let doctor =
            home.unshared("--mount", "mount --bind etc /etc && claude-state doctor").output();
        let said = text(&doctor.unwrap());
        assert!(said.contains(&format!("FAIL  \"{key}\" in /etc/claude-code/{file}")), "{said}");
        fs::remove_file(written).unwrap();
    }
}
