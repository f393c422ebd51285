//! Answering by mail, through a real Exim and Dovecot.

use serde_json::{Value, json};

use crate::away::{decision, editor_stops, hold, printed};
use crate::support::agent::Claude;
use crate::support::mail::{ACCOUNT, MailServer, PASSWORD, PHONE};
use crate::support::*;

/// The flags for TLS from the start.
fn servers(mail: &MailServer) -> String {
    format!("--smtp 127.0.0.1:{} --imap 127.0.0.1:{}", mail.ports[0], mail.ports[2])
}

fn pairing(home: &Home, flags: &str, password: &str) -> std::process::Child {
    let mut pair = home.program(&["pair", "email", ACCOUNT]);
    feed(pair.args(shlex::split(flags).unwrap()), format!("{password}\n").as_bytes())
}

fn pair(home: &Home, mail: &MailServer, to: &str, flags: &str) {
    let pair = pairing(home, &format!("--to {to} {flags}"), PASSWORD);
    mail.deliver(&mail.receives(to, "the one word").reply(to, "Ok\nA. User\nExample Ltd"));
    let said = text(&pair.wait_with_output().unwrap());
    assert!(said.contains("\nPaired."), "{said}");
    assert!(home.run(&["away", "start"]).ends_with("Sending to: email."));
}

fn away() -> (Home, MailServer) {
    let mut home = Home::new();
    let mail = MailServer::start(&mut home);
    pair(&home, &mail, PHONE, &servers(&mail));
    (home, mail)
}

#[test]
fn pairing_names_a_wrong_password_certificate_or_address() {
    let mut home = Home::new();
    let mail = MailServer::start(&mut home);
    let said =
        |flags: &str, password| text(&pairing(&home, flags, password).wait_with_output().unwrap());
    let wrong = said(&servers(&mail), "WRONG");
    assert!(
        wrong.contains("the password of me@example.test was refused") && !wrong.contains("WRONG"),
        "{wrong}"
    );
    let other_name = said(&servers(&mail).replace("127.0.0.1", "localhost"), PASSWORD);
    assert!(other_name.contains("TLS: invalid peer certificate"), "{other_name}");
    let untrusted =
        text(&pairing(&Home::new(), &servers(&mail), PASSWORD).wait_with_output().unwrap());
    assert!(untrusted.contains("TLS: invalid peer certificate"), "{untrusted}");
    let nobody = said(&format!("--to nobody@example.test {}", servers(&mail)), PASSWORD);
    assert!(nobody.contains("the mail came back"), "{nobody}");
    assert_eq!(home.read(".local/share/claude-state/pairings.toml"), "");
}

#[test]
fn a_reply_to_oneself_over_starttls_answers_its_own_thread() {
    let mut home = Home::new();
    let mail = MailServer::start(&mut home);
    let [_, smtp, _, imap] = mail.ports;
    home.write("secret", format!("{PASSWORD}\nlogin: me\n"));
    let flags = format!(
        "--smtp smtp://127.0.0.1:{smtp} --imap imap://127.0.0.1:{imap} --password-command 'cat ~/secret'"
    );
    pair(&home, &mail, ACCOUNT, &flags);
    assert!(!home.read(".local/share/claude-state/pairings.toml").contains(PASSWORD));

    let api = editor_stops(&home, "api", "Fixed 日本語.\n.\n..dots\nTOKEN=abc123");
    let mut web = editor_stops(&home, "web", "Built.");
    let first = mail.receives(ACCOUNT, "Fixed 日本語.\n.\n..dots\nTOKEN=***");
    assert_ne!(mail.receives(ACCOUNT, "Built.").thread, first.thread);
    mail.deliver(&first.reply(ACCOUNT, "Note: push it\nA. User\nExample Ltd"));
    assert_eq!(printed(api)["reason"], "Note: push it");
    let receipt = mail.receives(ACCOUNT, "Delivered to api.");

    let api = editor_stops(&home, "api", "Pushed.");
    for later in [&receipt, &mail.receives(ACCOUNT, "Pushed.")] {
        assert_eq!((&later.thread, &later.subject), (&first.thread, &first.subject));
    }
    mail.deliver(&receipt.reply(ACCOUNT, "and tag it"));
    assert_eq!(printed(api)["reason"], "and tag it");
    assert_eq!(web.try_wait().unwrap(), None);
    home.run(&["away", "stop"]);
    assert_eq!(printed(web), Value::Null);
}

#[test]
fn only_a_persons_reply_with_the_token_counts_and_only_once() {
    let (home, mail) = away();
    let api = editor_stops(&home, "api", "Fixed.");
    let ping = mail.receives(PHONE, "Fixed.");
    let reply = |words| ping.reply(PHONE, words);
    for not_an_answer in [
        "From: <friend@example.test>\nSubject: Lunch\n\napi: forged".into(),
        reply("forged").replace(&ping.id[..8], "00000000"),
        reply("forged").replace(&ping.id, &ping.thread),
        format!("Auto-Submitted: auto-replied\n{}", reply("I am away")),
        reply("I am away").replace("Subject: Re:", "Subject: Automatic reply:"),
        ping.reply("stranger@example.test", "leaked"),
        reply("one\n\n> Fixed.\n\nand the other"),
    ] {
        mail.deliver(&not_an_answer);
    }
    let real = reply("go on");
    mail.deliver(&real);
    assert_eq!(printed(api)["reason"], "go on");
    mail.receives(PHONE, "came from another address");
    mail.receives(PHONE, "could not be told from the quoted mail");

    let api = editor_stops(&home, "api", "Again.");
    let again = mail.receives(PHONE, "Again.");
    mail.deliver(&real);
    mail.deliver(&again.reply(PHONE, "the next"));
    assert_eq!(printed(api)["reason"], "the next");
    until(7, || mail.mails(PHONE, "").len());
    let is_untouched = |file: &std::path::PathBuf| {
        file.to_str().unwrap().rsplit_once(":2,").is_none_or(|(_, flags)| flags.is_empty())
    };
    assert_eq!(mail.files(ACCOUNT).iter().filter(|file| is_untouched(file)).count(), 11);
}

#[test]
fn one_word_answers_the_dialog_of_its_own_mail() {
    let (home, mail) = away();
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    let first = hold(&claude, asks("npm install"));
    let asked = mail.receives(PHONE, "Answer with one word:\n  allow\n  deny");
    mail.deliver(&asked.reply(PHONE, "do not allow"));
    mail.receives(PHONE, "asks for one of the words");
    mail.deliver(&asked.reply(PHONE, "Allow.\n\nSent from my iPhone"));
    assert_eq!(decision(first), json!({"behavior": "allow"}));
    mail.receives(PHONE, "Allowed.");

    let questions =
        json!([{"question": "Which one?", "options": [{"label": "Red"}, {"label": "Blue"}]}]);
    let question = json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": questions}});
    let second = hold(&claude, event("PermissionRequest", question));
    let which = mail.receives(PHONE, "2 (Blue)");
    mail.deliver(&asked.reply(PHONE, "yes"));
    mail.receives(PHONE, "no longer open");
    mail.deliver(&which.reply(PHONE, "2"));
    assert_eq!(decision(second)["updatedInput"]["answers"]["Which one?"], "Blue");
}

#[test]
fn doctor_names_each_fault_and_no_reply_is_lost() {
    let (home, mail) = away();
    let doctor = || home.fail(&["doctor"]);
    let api = editor_stops(&home, "api", "Fixed.");
    let ping = mail.receives(PHONE, "Fixed.");
    mail.set_account("changed", "");
    mail.drop_connections();
    mail.deliver(&ping.reply(PHONE, "go on"));
    until_has("email inbox failed", doctor);
    assert!(doctor().contains("the password of me@example.test was refused"));
    home.kill_watcher();
    mail.set_account(PASSWORD, "");
    home.run(&["list"]);
    assert_eq!(printed(api)["reason"], "go on");
    assert!(!(doctor() + &home.read(home.state_folder().join("log"))).contains(PASSWORD));
}

#[test]
fn a_reply_to_a_full_mailbox_counts_once_there_is_room() {
    const FULL: &str = "userdb_quota_rule=*:storage=1B";
    let (home, mail) = away();

    // One kind of server keeps the reply, and tries again.
    let mut api = editor_stops(&home, "api", "Fixed.");
    let ping = mail.receives(PHONE, "Fixed.");
    mail.set_account(PASSWORD, &format!("{FULL} userdb_quota_full_tempfail=yes"));
    mail.submit(&ping.reply(PHONE, "go on"));
    until_has("defer", || home.read(mail.path("exim-main.log")));
    assert!(home.fail(&["doctor"]).contains("the mailbox of me@example.test is full"));
    assert!(home.run(&["away", "status"]).contains("is full"));
    assert_eq!(api.try_wait().unwrap(), None);
    mail.set_account(PASSWORD, "");
    assert_eq!(printed(api)["reason"], "go on");

    // The other kind returns it, and the user sends the same mail again.
    let api = editor_stops(&home, "api", "Again.");
    let reply = mail.receives(PHONE, "Again.").reply(PHONE, "the next");
    mail.set_account(PASSWORD, FULL);
    mail.submit(&reply);
    let phones_mail = || mail.files(PHONE).iter().map(|file| home.read(file)).collect();
    until_has("Quota exceeded", phones_mail);
    mail.set_account(PASSWORD, "");
    mail.deliver(&reply);
    assert_eq!(printed(api)["reason"], "the next");
}
