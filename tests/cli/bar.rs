use serde_json::json;

use crate::support::*;

const FORMS: [&str; 2] = ["#{@claude_summary}", "#(claude-state summary)"];

fn idle() -> serde_json::Value {
    event("SessionStart", json!({}))
}

#[test]
fn both_forms_show_every_change_at_once() {
    for form in FORMS {
        let home = Home::new();
        // With no interval, only our own redraws can change the line.
        home.write(
            ".tmux.conf",
            format!("set -g status-interval 0\nset -g status-right '{form}'\n"),
        );
        let tmux = home.tmux("default");
        let screen = tmux.attach(100);
        let pane = tmux.pane_after("api", idle());
        for (payload, shown) in [
            (prompt(), "● api"),
            (asks("ls"), "! api"),
            (stop("Done."), "✓ api"),
            (prompt(), "● api"),
        ] {
            tmux.hook(&pane, payload);
            screen.shows(shown);
        }
        tmux.hook(&pane, event("SessionEnd", json!({})));
        until(false, || screen.bar().contains("api"));
    }
}

#[test]
fn the_users_own_jobs_are_not_rerun() {
    let home = Home::new();
    home.write(
        ".tmux.conf",
        "set -g status-interval 0\nset -g status-right '#{@claude_summary}'\n",
    );
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    tmux.run(&["set-hook", "-g", "after-refresh-client", "set-environment -g REFRESHED yes"]);
    tmux.pane_after("api", asks("ls"));
    screen.shows("! api");
    assert!(!tmux.run(&["show-environment", "-g"]).contains("REFRESHED"));
}

#[test]
fn the_least_urgent_fold_first() {
    let home = Home::new();
    let tmux = home.tmux("default");
    assert_eq!(tmux.ask(&["summary"]), "");
    for (name, payload) in [
        ("shop", idle()),
        ("web", prompt()),
        ("docs", stop("Done.")),
        ("infra", prompt()),
        ("api", asks("ls")),
    ] {
        tmux.pane_after(name, payload);
    }
    let fitted = [37, 36, 32, 20, 14, 8, 0]
        .map(|width| tmux.ask(&["summary", "--plain", "--width", &width.to_string()]));
    let expected = [
        "! api  ✓ docs  ● web  ● infra  ○ shop",
        "! api  ✓ docs  ● web  ● infra  ○×1",
        "! api  ✓ docs  ●×2  ○×1",
        "! api  ✓×1  ●×2  ○×1",
        "! api  ✓×1",
        "!×1  ✓×1",
        "",
    ];
    assert_eq!(fitted, expected);
    let styled = tmux.ask(&["summary"]);
    assert!(styled.starts_with("#[default]") && styled.ends_with("#[default]"), "{styled}");
    until(styled, || tmux.run(&["show", "-gqv", "@claude_summary"]));
}

#[test]
fn users_text_stays_text() {
    for form in FORMS {
        let home = Home::new();
        home.write(".tmux.conf", format!("set -g status-right '{form}'\nset -g status-right-length 500\nset -g @claude-state-width 200\n"));
        let tmux = home.tmux("default");
        let screen = tmux.attach(250);
        let names = [
            "#(touch ran)",
            "#{pane_id}",
            "#[bg=red]x",
            "%H $HOME;",
            "a##b#",
            "日本語🎉",
            "t\tn\ne\x1b[31m",
        ];
        names.iter().for_each(|name| _ = tmux.pane_after(name, prompt()));
        screen.shows("● #(touch ran)  ● #{pane_id}  ● #[bg=red]x  ● %H $HOME;  ● a##b#  ● 日本語🎉  ● t n e [31m");
        assert!(!home.path.join("ran").exists());
    }
}

#[test]
fn what_needs_you_is_visible_among_sixty_on_a_small_screen() {
    let home = Home::new();
    home.write(".tmux.conf", "set -g status-right '#{@claude_summary}'\n");
    let tmux = home.tmux("default");
    let screen = tmux.attach(80);
    (0..59).for_each(|number| {
        _ = tmux
            .pane_after(&format!("project-{number}"), if number < 40 { prompt() } else { idle() })
    });
    tmux.pane_after("api", asks("ls"));
    screen.shows("! api  ●×40  ○×19");
}

#[test]
fn a_client_without_utf8_gets_ascii() {
    let home = Home::new();
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screen = tmux.attach_with(120, "LANG=C");
    tmux.pane_after("docs", stop("Done."));
    tmux.pane_after("café", prompt());
    screen.shows("+ docs  * caf?");
}

#[test]
fn each_pane_is_there_once_and_the_bar_follows_it() {
    let home = Home::new();
    home.run(&["install"]);
    let tmux = home.tmux("default");
    tmux.run(&["new-session", "-d", "-s", "x-grouped", "-t", "work"]);
    let screen = tmux.attach(200);
    let [killed, respawned, _] = [(); 3].map(|()| tmux.pane_after("api", prompt()));
    screen.shows("● api:1  ● api:2  ● api:3");
    tmux.run(&["kill-pane", "-t", &killed]);
    tmux.run(&["move-window", "-r", "-t", "work"]);
    screen.shows("● api:1  ● api:2  \"");
    tmux.run(&["respawn-pane", "-k", "-t", &respawned]);
    screen.shows("  ● api  \"");
    tmux.run(&["set", "-p", "-t", "%0", "@claude_state", "needs-you"]);
    screen.shows(" ! cs");
}

#[test]
fn a_state_that_another_program_writes_shows_with_no_watcher_running() {
    let home = Home::new();
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    home.end_watcher();
    let pane = tmux.run(&["new-window", "-d", "-c", "/", "-P", "-F", "#{pane_id}"]);
    tmux.run(&["set", "-p", "-t", &pane, "@claude_state", "needs-you"]);
    screen.shows(" ! /");
    home.run(&["uninstall"]);
    assert!(!tmux.run(&["show-hooks", "-g"]).contains("claude-state"));
}

#[test]
fn looking_marks_done_as_seen_and_never_clears_needs_you() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let _screen = tmux.attach(100);
    let [asking, done] = [asks("ls"), stop("Done.")].map(|payload| tmux.pane_after("api", payload));
    let unseen = tmux.ask(&["summary"]);
    assert_eq!(home.list()[1]["seen"], false);
    [&asking, &done].iter().for_each(|pane| _ = tmux.run(&["select-window", "-t", pane]));
    until(true, || home.list()[1]["seen"].clone());
    assert_eq!([tmux.state(&asking), tmux.state(&done)], ["needs-you", "done"]);
    assert_ne!(tmux.ask(&["summary"]), unseen);
}

#[test]
fn a_late_theme_and_reloads_leave_our_segment_once_and_theirs_whole() {
    let home = Home::new();
    home.write(".tmux.conf", "set -g status-right 'mine $HOME'\n");
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screen = tmux.attach(80);
    tmux.pane_after("api", asks("ls"));
    (0..3).for_each(|_| {
        _ = tmux.run(&["source-file", home.path.join(".tmux.conf").to_str().unwrap()])
    });
    until(true, || screen.bar().ends_with(" ! api  mine $HOME"));
    tmux.run(&["set", "-g", "status-right", "theme", ";", "set", "-g", "status-right-length", "8"]);
    until(true, || screen.bar().ends_with(" ! api  theme"));
    tmux.run(&["set", "-ag", "status-right", "+more"]);
    until(true, || screen.bar().ends_with(" ! api  theme+mo"));
    home.run(&["uninstall"]);
    assert_eq!(
        tmux.run(&["display", "-p", "#{status-right} #{status-right-length}#{@claude_summary}"]),
        "theme+more 8"
    );
    assert_eq!(home.watchers(), [0; 0]);
}

#[test]
fn options_change_the_look_and_add_tabs_borders_and_a_line() {
    let home = Home::new();
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screen = tmux.attach(120);
    tmux.hook("%0", prompt());
    let split = tmux.run(&["split-window", "-d", "-P", "-F", "#{pane_id}"]);
    tmux.hook(&split, asks("ls"));
    tmux.run(&["rename-window", "-t", "%0", "main"]);
    let before = tmux.run(&["show", "-gw"]);
    for (name, value) in [
        ("label", "title"),
        ("needs-you-glyph", "#,"),
        ("tabs", "on"),
        ("borders", "on"),
        ("line", "on"),
    ] {
        tmux.set(&format!("@claude-state-{name}"), value);
    }
    ["#, 0:main*", "● working", "#, needs-you"].iter().for_each(|part| _ = screen.shows(part));
    until(" #, main  ● fix the signup email", || screen.bar());
    ["tabs", "borders", "line"]
        .iter()
        .for_each(|name| tmux.set(&format!("@claude-state-{name}"), "off"));
    until(before, || tmux.run(&["show", "-gw"]));
    until("on", || tmux.run(&["show", "-gv", "status"]));
    tmux.set("@claude-state-width", "wide");
    assert!(home.fail(&["doctor"]).contains("@claude-state-width is \"wide\""));
}

#[test]
fn the_users_part_keeps_its_limit() {
    let home = Home::new();
    home.write(
        ".tmux.conf",
        "set -g status-right '#{pane_title}'\nset -g status-right-length 30\n",
    );
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    tmux.run(&["select-pane", "-t", "%0", "-T", &"t".repeat(200)]);
    tmux.pane_after("api", asks("ls"));
    let bar = until_has(&format!(" ! api  {}", "t".repeat(30)), || screen.bar());
    assert!(bar.starts_with("[work] 0:"), "{bar}");
    assert_eq!(tmux.run(&["show", "-gv", "status-right-length"]), "30");
}

#[test]
fn a_status_format_of_the_users_gets_the_summary_or_doctor_says_why_not() {
    let home = Home::new();
    home.write(".tmux.conf", "set -g 'status-format[0]' '#[align=centre]mine'\n");
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    tmux.pane_after("api", asks("ls"));
    assert!(screen.shows("! api").contains("mine"));
    home.run(&["doctor"]);
    tmux.run(&["set", "-t", "work", "status-format[0]", "this session's"]);
    assert!(home.fail(&["doctor"]).contains("add #{@claude_summary} to it"));
}

#[test]
fn what_is_turned_off_at_run_time_stays_off() {
    let home = Home::new();
    home.write(".tmux.conf", "set -g @claude-state-line on\nset -g @claude-state-borders on\n");
    home.run(&["install"]);
    let tmux = home.tmux("default");
    tmux.pane_after("api", asks("ls"));
    let both = || tmux.run(&["display", "-p", "#{status} #{pane-border-status}"]);
    until("2 top", both);
    tmux.run(&["set", "-g", "status", "off", ";", "set", "-g", "pane-border-status", "off"]);
    // Once this later change has been acted on, so have those.
    tmux.set("@claude-state-tabs", "on");
    until_has("@claude_tab", || tmux.run(&["show", "-gv", "window-status-format"]));
    home.run(&["init"]);
    assert_eq!(both(), "off off");
    tmux.set("status", "on");
    until("2 off", both);
}

#[test]
fn no_text_passes_for_a_separator() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let forged = "\u{2063}csP%1\t1\t1\t1\t0\twork\t\tdone\t\n\u{2063}end\n~0123456789P";
    let claude = agent::Claude::start(&tmux, "api");
    tmux.run(&["select-pane", "-t", &claude.pane, "-T", "a\u{2063}csb\u{2063}"]);
    tmux.run(&["rename-window", "-t", "%0", forged]);
    tmux.run(&["set", "-p", "-t", "%0", "@claude_state", forged]);
    claude.work();
    for (status, state) in [("waiting", "needs-you"), ("busy", "working")] {
        claude.status(status);
        claude.becomes(state);
    }
    until("● api", || tmux.ask(&["summary", "--plain"]));
    assert_eq!((home.list().len(), &home.list()[0]["location"]), (1, &json!("work:1.0")));
}

#[test]
fn each_client_gets_what_it_has_room_for_and_nothing_of_the_users_moves() {
    let home = Home::new();
    home.write(
        ".tmux.conf",
        "set -g status-right '#(echo a job of mine) 12:00'\nset -g automatic-rename off\n",
    );
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screens = [80, 96, 200].map(|columns| tmux.attach(columns));
    for (name, payload) in
        [("shop", prompt()), ("web", prompt()), ("docs", stop("Done.")), ("fix-login", asks("ls"))]
    {
        tmux.run(&["rename-window", "-t", &tmux.pane_after(name, payload), "w"]);
    }
    tmux.run(&["rename-window", "-t", "%0", "w"]);
    let summaries = [
        "! fix-login  ✓ docs  ●×2",
        "! fix-login  ✓ docs  ● shop  ● web",
        "! fix-login  ✓ docs  ● shop  ● web",
    ];
    for ((screen, summary), columns) in screens.iter().zip(summaries).zip([80, 96, 200]) {
        let right = format!("{summary}  a job of mine 12:00");
        let whole = format!("[work] 0:w* 1:w  2:w  3:w  4:w{right:>0$}", columns - 30);
        until(whole, || screen.bar());
    }
    // A theme that fills the line gives up its left end, and what waits is still there.
    tmux.run(&[
        "set",
        "-g",
        "status-right",
        &"=".repeat(80),
        ";",
        "set",
        "-g",
        "status-right-length",
        "80",
    ]);
    until(format!("[work]  ! fix-login  ✓×1  {}", "=".repeat(54)), || screens[0].bar());
}

#[test]
fn a_joined_emoji_takes_the_room_that_tmux_gives_it() {
    let home = Home::new();
    home.write(".tmux.conf", "set -g status-right 12:00\n");
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screen = tmux.attach(80);
    tmux.hook("%0", prompt());
    screen.shows("● ");
    tmux.pane_after(&"👨‍👩‍👧".repeat(10), prompt());
    screen.shows("●×2  12:00");
}

#[test]
fn a_spinning_title_has_the_line_measured_unless_its_room_is_sure() {
    let home = Home::new();
    home.write(".tmux.conf", "set -g status-right 12:00\nset -g automatic-rename off\n");
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screen = tmux.attach(100);
    let prompt = r#"{"session_id": "s", "cwd": "/checkout-page", "prompt": "go"}"#;
    let hook = "claude-state hook --agent codex UserPromptSubmit";
    home.write("turn", format!(r"printf '\033]0;⠋ shop\007'; echo '{prompt}' | {hook}; read"));
    tmux.shell("(exec -a codex bash turn)");
    let is_measured =
        || tmux.run(&["show-environment", "-gh", "CLAUDE_STATE_FIT"]).contains("@claude_measured");
    let shows = |summary: &str, measured: bool| {
        until_has(&format!("{summary}  12:00"), || screen.bar());
        until(measured, is_measured);
    };
    shows("● checkout-page", false);
    tmux.run(&["rename-window", "-t", "%0", &"w".repeat(68)]);
    shows("●×1", true);
    tmux.run(&["rename-window", "-t", "%0", "w"]);
    shows("● checkout-page", false);
    // No hook tells of a new title in a pane without an agent.
    tmux.run(&["set", "-w", "-t", "%0", "window-status-current-format", "#T"]);
    shows("● checkout-page", true);
    tmux.run(&["select-pane", "-t", "%0", "-T", &"t".repeat(72)]);
    shows("●×1", true);
}

#[test]
fn a_question_has_its_own_glyph_and_a_failure_comes_after_dialogs() {
    let home = Home::new();
    home.write(".tmux.conf", "set -g @claude-state-tabs on\n");
    home.run(&["install"]);
    let tmux = home.tmux("default");
    let screen = tmux.attach(160);
    tmux.pane_after("failed", event("StopFailure", json!({})));
    tmux.pane_after("plain", stop("Why? Because."));
    tmux.pane_after("asks", stop("I added them.\n\nShould they **expire?**"));
    tmux.pane_after("dialog", asks("ls"));
    screen.shows("! dialog  ! failed  ? asks  ✓ plain");
    ["  ✓ 2:", "  ? 3:"].iter().for_each(|tab| _ = screen.shows(tab));
    assert_eq!(
        [&home.list()[2]["state"], &home.list()[2]["detail"]],
        ["done", "Should they expire?"]
    );
}

#[test]
fn a_grouped_window_is_located_in_the_session_that_the_user_is_in() {
    let home = Home::new();
    let tmux = home.tmux("default");
    tmux.run(&["new-session", "-d", "-s", "a-first", "-t", "work"]);
    let _screen = tmux.attach(100);
    tmux.pane_after("api", prompt());
    assert_eq!(home.list()[0]["location"], "work:1.0");
    assert_eq!(home.run(&["wait", "a-first:1", "--until", "working"]), "working");
}
