//! What each service asks of its clients.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::support::ntfy::Ntfy;
use crate::support::web::Web;
use crate::support::*;

#[test]
fn ntfys_status_and_withdrawals_leave_the_days_messages_to_pings() {
    let home = Home::new();
    let upstream = Ntfy::public(&home);
    let flags = format!("--visitor-message-daily-limit 16 --upstream-base-url {}", upstream.url);
    let mut phone = Ntfy::private(&home, &flags);
    phone.pair(&home);
    home.run(&["away", "start"]);
    let tmux = home.tmux("default");
    until_has("No sessions.", || phone.history());
    for round in 0..8 {
        tmux.hook("%0", stop(&format!("step{round}")));
        until_has(&format!("step{round}"), || phone.history());
        tmux.hook("%0", prompt());
    }
    let history = phone.history();
    assert!(history.contains("message_delete"), "{history}");
    assert!(phone.messages_today() <= 13, "{history}");
    // An iPhone is told of the pairing and of the pings, and of no status.
    until(9, || upstream.messages_today());
}

#[test]
fn ntfys_daily_limit_is_never_tried_again() {
    let refusal =
        json!({"code": 42908, "http": 429, "error": "limit reached: daily message quota reached"});
    let (home, web) = (Home::new(), Web::serve(move |_| (429, refusal.clone())));
    home.collect_pings(&format!("[pings.ntfy]\nserver = \"{}\"\ntopic = \"t\"", web.url));
    let tmux = home.tmux("default");
    for round in 1..=2 {
        tmux.hook("%0", asks(&format!("step{round}")));
        until(round, || home.pings().len());
        until(0, || home.state_folder().join("outbox/ntfy").read_dir().unwrap().count());
        until_has("until midnight UTC", || home.fail(&["doctor"]));
        home.kill_watcher();
    }
    assert_eq!(web.requests("").len(), 1);
}

#[test]
fn slacks_plain_error_is_shown_and_discord_gets_its_user_agent() {
    let web = Web::serve(|request| match request.line.contains("slack") {
        true => (410, json!("channel_is_archived")),
        false => (200, json!({"id": "1"})),
    });
    let home = Home::new();
    home.configure(&format!(
        "[pings]\nslack.url = \"{0}/slack\"\ndiscord.url = \"{0}/discord\"",
        web.url
    ));
    assert!(home.fail(&["ping", "test"]).contains("HTTP 410 Gone: channel_is_archived"));
    assert!(web.requests("discord")[0].user_agent.starts_with("DiscordBot (https://"));
}

/// Takes one client, with no password, and connects it to `port` whatever it asks for.
fn socks5_proxy(port: u16) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5h://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            assert!(client.read(&mut [0; 512]).unwrap() > 2);
            client.write_all(answer).unwrap();
        }
        let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &client, &mut &server));
            let _ = std::io::copy(&mut &server, &mut &client);
        });
    });
    url
}

#[test]
fn a_socks_proxy_is_used() {
    let (mut home, web) = (Home::new(), Web::serve(|_| (200, json!("ok"))));
    let port = web.url.rsplit(':').next().unwrap().parse().unwrap();
    home.env.push(("all_proxy".into(), socks5_proxy(port)));
    home.configure(&format!("[pings]\nslack.url = \"http://127.0.0.1:{}/hook\"", web::free_port()));
    assert_eq!(home.run(&["ping", "test"]), "slack: ok");
    assert_eq!(web.requests("POST /hook").len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn only_where_windows_programs_run_is_it_wsl() {
    let mut home = Home::new();
    home.env.push(("WSL_DISTRO_NAME".into(), "inherited by a container".into()));
    assert!(home.run(&["install", "--pings", "--dry-run"]).contains("+terminal ="));
    home.script("bin/powershell.exe", "echo \"$@\" >$HOME/toast");
    assert!(home.run(&["install", "--pings"]).contains("desktop pings"));
    assert_eq!(home.run(&["ping", "test"]), "desktop: ok");
    assert!(home.read("toast").contains("CreateToastNotifier"));
}
