use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::agent::Claude;
use crate::support::web::{Web, free_port};
use crate::support::*;

/// A later ping from another pane shows that an earlier one is not merely late.
fn bodies_so_far(tmux: &Tmux) -> Vec<String> {
    let marker = format!("marker {}", tmux.home.pings().len());
    tmux.pane_after("marker", asks(&marker));
    until_has(&marker, || tmux.home.read("pings"));
    tmux.home.ping_bodies().into_iter().filter(|body| !body.contains("marker")).collect()
}

#[test]
fn each_moment_says_what_waits_and_comes_once() {
    let home = Home::new();
    home.collect_pings("subagents = true\ncwd = true");
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    claude.hook(asks("npm install"));
    claude.hook(asks("npm install"));
    claude.status("waiting");
    until(1, || home.pings().len());
    let expected = json!({
        "kind": "needs-you", "title": "fix the signup email · api", "body": "Needs input: approve npm install",
        "name": "api", "state": "needs-you", "pane": claude.pane, "session_id": claude.id, "away": false,
    });
    assert_eq!(home.pings()[0], expected);
    home.kill_watcher();
    claude.hook(event("Notification", json!({"notification_type": "permission_prompt"})));
    claude.status("busy");
    let said = |role, content: Value| {
        json!({"type": role, "message": {"content": content}}).to_string() + "\n"
    };
    let (asked, used) =
        (said("user", json!("go")), said("assistant", json!([{"type": "tool_use"}])));
    let ends = |reply: &str, transcript: String| {
        event(
            "Stop",
            json!({"last_assistant_message": reply, "transcript_path": home.write(reply, transcript)}),
        )
    };
    let moments = [
        (ends("**Fixed** it. More.", asked.clone() + &used), "Done: Fixed it."),
        (ends("It is blue.", used + &asked), "Replied: It is blue."),
        (stop("Fixed. Shall I push?"), "Needs input: Shall I push?"),
        (event("StopFailure", json!({"error": "rate_limit"})), "Stopped: rate limited"),
        (event("SubagentStop", json!({"agent_type": "Explore"})), "Subagent done: Explore"),
        (event("CwdChanged", json!({"new_cwd": "/a/web"})), "Working dir: web"),
    ];
    for (payload, body) in &moments {
        claude.work();
        claude.hook(event("SubagentStop", json!({"agent_type": ""})));
        claude.hook(payload.clone());
        claude.status("idle");
        until_has(body, || home.read("pings"));
    }
    assert_eq!(bodies_so_far(&tmux)[1..], moments.map(|(_, body)| body));
}

#[test]
fn a_headless_run_outside_tmux_pings_as_it_leaves() {
    let home = Home::new();
    home.collect_pings("");
    for payload in [prompt(), stop("Reviewed."), event("SessionEnd", json!({}))] {
        feed_silently(&mut home.program(&["hook"]), payload.to_string().as_bytes());
    }
    until(["Done: Reviewed."], || home.ping_bodies());
    until([0; 0], || home.watchers());
}

#[test]
fn the_pane_in_view_only_reminds_unless_the_client_is_untouched() {
    let home = Home::new();
    home.collect_pings("remind_after = \"2s\"");
    let tmux = home.tmux("default");
    let _screen = tmux.attach(100);
    tmux.hook("%0", asks("ls"));
    until(["Still needs input: approve ls"], || home.ping_bodies());
    home.collect_pings("idle_after = \"0s\"");
    tmux.hook("%0", stop("Done."));
    until_has("Done: Done.", || home.read("pings"));
}

#[test]
fn twenty_at_once_are_a_few_banners_that_name_them_all() {
    let home = Home::new();
    home.collect_pings("");
    let tmux = home.tmux("default");
    let panes: Vec<_> =
        (10..30).map(|number| tmux.pane_after(&format!("p{number}"), prompt())).collect();
    let hooks: Vec<_> =
        panes.iter().map(|pane| feed(&mut tmux.program(pane, &["hook", "Stop"]), b"{}")).collect();
    hooks.into_iter().for_each(|mut hook| assert!(hook.wait().unwrap().success()));
    (10..30).for_each(|number| _ = until_has(&format!("p{number}"), || home.read("pings")));
    assert!(home.pings().len() <= 10, "{:?}", home.ping_bodies());
}

#[test]
fn mute_silences_and_shows_in_the_bar() {
    let home = Home::new();
    home.collect_pings("");
    let tmux = home.tmux("default");
    home.run(&["mute", "10m"]);
    let pane = tmux.pane_after("api", stop("Muted."));
    until_has("muted", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    until_has("\"standing\":true", || {
        home.records().iter().map(|record| home.read(record)).collect()
    });
    home.run(&["unmute"]);
    tmux.hook(&pane, stop("Heard."));
    assert_eq!(bodies_so_far(&tmux), ["Done: Heard."]);
}

#[test]
fn a_mistake_is_named_with_its_line_and_stops_no_state() {
    let home = Home::new();
    let tmux = home.tmux("default");
    for (toml, cause) in [
        ("[pings]\ndesktp = true", "config.toml:2: unknown field `desktp`"),
        ("\n\n[pings]\nremind_after = \"soon\"", "config.toml:4:"),
        ("[pings]\nslack = \"https://example.com/SECRET\"", "config.toml:2: invalid type"),
        ("[pings.slack]\nurl = \"example.com/SECRET\"", "config.toml:2: expected a URL"),
        ("[pings.ntfy]\ntoken = SECRET", "config.toml:2:"),
    ] {
        home.configure(toml);
        tmux.hook("%0", asks("ls"));
        for said in [home.run(&["list"]), home.fail(&["doctor"]), tmux.ask(&["summary"])] {
            assert!(said.contains(cause) && !said.contains("SECRET"), "{said}");
        }
        until_has("!", || tmux.run(&["show", "-gqv", "@claude_summary"]));
    }
}

#[test]
fn terminals_get_their_sequence_and_tmux_its_message() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let screen = tmux.attach(120);
    screen.0.run(&["pipe-pane", "-t", "%0", "cat >>$HOME/terminal"]);
    let pane = tmux.pane_after("api", prompt());
    for (escape, sequence) in [
        ("osc9", "\x1b]9;fix the signup email · api: Needs input: approve #(touch ran); osc9\x07"),
        (
            "osc777",
            "\x1b]777;notify;fix the signup email · api;Needs input: approve #(touch ran), osc777\x1b\\",
        ),
        ("osc99", ":d=0:e=1;Zml4IHRoZSBzaWdudXAgZW1haWwgwrcgYXBp\x1b\\"),
    ] {
        home.configure(&format!("[pings]\nterminal = \"{escape}\"\ntmux = true"));
        tmux.hook(&pane, prompt());
        tmux.hook(&pane, asks(&format!("#(touch ran); {escape}")));
        let written = || {
            String::from_utf8_lossy(&std::fs::read(home.path.join("terminal")).unwrap_or_default())
                .into()
        };
        until_has(sequence, written);
        until_has(&format!("approve #(touch ran); {escape}"), || written().replace(sequence, ""));
    }
    assert!(!home.path.join("ran").exists());
}

#[test]
fn webhooks_get_masked_text_are_retried_and_keep_their_urls_secret() {
    let calls = AtomicUsize::new(0);
    let web = Web::serve(move |request| match request.line.contains("slack") {
        true if calls.fetch_add(1, Ordering::Relaxed) == 0 => (429, json!({"retry_after": 0.1})),
        _ if request.line.contains("broken") => {
            (404, json!({"message": format!("no {}", request.line)}))
        }
        _ => (200, json!({"id": "7"})),
    });
    let home = Home::new();
    let tmux = home.tmux("default");
    home.configure(&format!("[pings]\ncommand = [\"sleep\", \"9\"]\nslack.url = \"{0}/slack\"\ndiscord.url = \"{0}/discord\"", web.url));
    let pane = tmux.pane_after("api", asks("API_KEY=abc <!channel> @everyone *x*"));
    until((2, 1), || (web.requests("slack").len(), web.requests("discord").len()));
    assert_eq!(
        web.requests("slack")[1].body["text"],
        "api\nNeeds input: approve API_KEY=*** &lt;!channel&gt; @everyone *x*"
    );
    let discord = &web.requests("POST /discord?wait=true")[0].body;
    assert_eq!(
        discord["content"],
        "**api**\nNeeds input: approve API\\_KEY=\\*\\*\\* \\<!channel\\> @everyone \\*x\\*"
    );
    assert_eq!(discord["allowed_mentions"], json!({"parse": []}));
    tmux.hook(&pane, prompt());
    until(1, || web.requests("DELETE /discord/messages/7").len());

    home.configure(&format!("[pings]\ncommand = [\"true\"]\nslack.url = \"{}/broken/SECRETSECRETSECRET\"\ndiscord.url = \"http://127.0.0.1:{}/SECRET\"", web.url, free_port()));
    for said in [home.fail(&["ping", "test"]), home.fail(&["doctor"])] {
        assert!(
            said.contains("HTTP 404")
                && said.contains("cannot connect")
                && !said.contains("SECRET"),
            "{said}"
        );
    }
}

#[test]
fn a_channel_can_be_limited_to_reminders_with_no_detail() {
    let (web, home) = (Web::serve(|_| (200, json!("ok"))), Home::new());
    let tmux = home.tmux("default");
    home.configure(&format!("[pings]\nremind_after = \"1s\"\n[pings.slack]\nurl = \"{}\"\nwhen = \"reminders\"\ndetail = false", web.url));
    tmux.hook(&tmux.pane_after("api", prompt()), asks("private"));
    until(["api\nStill needs input"], || {
        web.requests("POST")
            .into_iter()
            .map(|request| request.body["text"].clone())
            .collect::<Vec<_>>()
    });
}

#[test]
fn a_real_ntfy_server_takes_replaces_and_withdraws() {
    let home = Home::new();
    let (address, users) = (format!("127.0.0.1:{}", free_port()), home.path.join("users.db"));
    let ntfy = |line: &str| {
        let mut command = home.command("ntfy");
        command
            .args(line.split(' '))
            .env("NTFY_AUTH_FILE", &users)
            .env("NTFY_AUTH_DEFAULT_ACCESS", "deny-all")
            .env("NTFY_PASSWORD", "pw");
        command
    };
    home.keep(ntfy(&format!("serve --listen-http {address}")).stderr(std::process::Stdio::null()));
    until(true, || std::net::TcpStream::connect(&address).is_ok());
    assert!(ntfy("user add --role admin me").output().unwrap().status.success());
    let added = text(&ntfy("token add me").output().unwrap());
    let token = added.split(' ').find(|word| word.starts_with("tk_")).unwrap();
    let settings = format!("[pings.ntfy]\nserver = \"http://{address}\"\ntopic = \"agents\"\n");
    home.configure(&settings);
    assert!(home.fail(&["ping", "test"]).contains("HTTP 403"));
    home.configure(&format!("{settings}token = \"{token}\""));
    let tmux = home.tmux("default");
    let pane = tmux.pane_after("api", asks(&"é".repeat(5000)));
    let events = || -> Vec<Value> {
        let polled = ntfy(&format!("subscribe --poll --token {token} http://{address}/agents"))
            .output()
            .unwrap();
        text(&polled).lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    };
    until(1, || events().len());
    tmux.hook(&pane, stop("-1 [left] <b>"));
    until(2, || events().len());
    let [first, second] = &events()[..] else { unreachable!() };
    assert_eq!(
        (&first["priority"], &second["message"]),
        (&json!(4), &json!("Done: -1 [left] <b>"))
    );
    assert_eq!(first["sequence_id"], second["sequence_id"]);
    tmux.hook(&pane, prompt());
    let poll = || {
        ureq::get(format!("http://{address}/agents/json?poll=1"))
            .header("Authorization", format!("Bearer {token}"))
            .call()
    };
    until_has("message_delete", || poll().unwrap().body_mut().read_to_string().unwrap());
}

#[test]
fn a_summary_falls_back_to_the_plain_line() {
    let home = Home::new();
    home.collect_pings("summary = true");
    home.script("bin/claude", "grep -q Long && echo 'It is **short**.'");
    let tmux = home.tmux("default");
    for (reply, body) in
        [("Long story.", "Done: It is short."), ("Other story.", "Done: Other story.")]
    {
        tmux.hook("%0", stop(reply));
        until_has(body, || home.read("pings"));
    }
    assert_eq!(home.pings().len(), 2);
}

#[test]
fn install_chooses_channels_that_work_here() {
    let mut home = Home::new();
    home.env.push(("SSH_CONNECTION".into(), "remote".into()));
    home.configure("# mine\n[pings]\nremind_after = \"1m\"\n");
    assert!(home.run(&["install", "--pings"]).contains("terminal and tmux pings"));
    assert_eq!(
        home.read(".config/claude-state/config.toml"),
        "# mine\n[pings]\nremind_after = \"1m\"\nterminal = \"auto\"\ntmux = true\n"
    );
}
