//! The parsers of outside bytes, fed damaged samples under a cap on memory and processor time.
//!
//! `FUZZ_ROUNDS` and `FUZZ_SEED` set the length and the luck.

use std::process::Command;
use std::time::Instant;

use claude_state::core::quoting::{Known, own_words};
use claude_state::core::schedule::Kind;
use claude_state::core::{Skew, Time};
use claude_state::hosts::Draft;
use claude_state::hosts::protocol::FromFar;
use claude_state::mail::Letter;
use claude_state::relay::listener::Listener;
use claude_state::tmux::Snapshot;
use fastrand::Rng;

const PIECES: [&[u8]; 14] = [
    b"18446744073709551615",
    b"-1",
    b"0",
    b"null",
    b"\x1b",
    b"\xff",
    "é\u{202e}🎉".as_bytes(),
    b"\\u001b",
    b"\n",
    b"\t",
    b"\\",
    b"<blockquote>",
    b"=?utf-8?b?",
    b"~s",
];
const TERMINAL: &str = "\x1b]7501;?\x1b\\\x1b]7501;state=blocked:id=a/b:app=x:msg=aGk=\x07text\x1b[?2004h\n$ \x1b]133;A\x07\x1b]7501;state=done\x1b\\";
const TMUX: &str = "~sS3.4~s\t7~s\t~s\t%H~s\t40~s\tr~s\t~s\tx\n~sP%1\t8\t0\t1\t0\t/dev/null\twork~s\tblocked app why~s\tsq~s\tdone~s\ttitle \\$x \\033~s\tname\n\
    ~sCc\t/dev/null\t0\t/dev/null\t9\t%1\t80x24\t1\tattached,focused\t1799000000\t0\txterm~s\twork\n";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn damage(sample: &str, random: &mut Rng) -> Vec<u8> {
    let mut bytes = sample.as_bytes().to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        // A whole number or word, more often than not.
        let word = bytes[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let end = (start + if random.bool() { word } else { random.usize(..20) }).min(bytes.len());
        let new = match random.u16(..400) {
            0 => bytes[start..end].repeat(10_000),
            1..40 => bytes[start..end].repeat(3),
            40..100 => vec![random.u8(..)],
            _ => random.choice(PIECES).unwrap().to_vec(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

/// Each of these returns whether it got anything out of the bytes.
fn terminal(bytes: &[u8]) -> bool {
    let shown = |size| {
        let mut listener = Listener::default();
        bytes.chunks(size).for_each(|chunk| _ = listener.read(chunk, Instant::now()));
        listener.reports.shown()
    };
    assert!(shown(7) == shown(usize::MAX), "it matters where the stream is split");
    shown(7).is_some()
}

fn host(bytes: &[u8]) -> bool {
    let (mut draft, skew) = (Draft::default(), Skew::between(Time(1 << 42), Time(u64::MAX / 3)));
    let told = serde_json::from_slice::<FromFar>(bytes).ok();
    let is_taken = told.is_some_and(|told| draft.apply(told, bytes.len(), skew).is_ok());
    let of_pings = draft.pings.values().map(|it| &it.session);
    for session in draft.sessions.values().map(|it| &it.session).chain(of_pings) {
        let words =
            [session.title(), session.detail(), session.masked().ping_body(Kind::Done, true).1];
        assert!(
            !words.concat().contains(|c: char| c.is_control() || c == '\u{202e}')
                && session.process().is_none()
        );
    }
    is_taken
}

fn mail(bytes: &[u8]) -> bool {
    let Some(letter) = Letter::parse(bytes) else { return false };
    let _ = (letter.failure(), letter.is_by_hand("api"), letter.answers(), letter.sender());
    let known =
        Known { sender: ["claude-state", "me@example.org"], footer: "OLD", signature: "A. User" };
    own_words(&letter.text(), known)
        .inspect(|words| assert!(!words.contains(['\x1b', '\u{202e}'])))
        .is_some()
}

fn tmux(bytes: &[u8]) -> bool {
    let snapshot = Snapshot::parse(&String::from_utf8_lossy(bytes), "~s", Time(1));
    !snapshot.panes.is_empty() && !snapshot.clients.is_empty()
}

fn fuzz(name: &str, samples: &[String], parse: fn(&[u8]) -> bool) {
    let rounds = setting("FUZZ_ROUNDS", 3000);
    if std::env::var_os("FUZZ_CAPPED").is_none() {
        let memory = if cfg!(target_os = "linux") { "ulimit -v 1000000;" } else { "" };
        let line =
            format!("{memory} ulimit -t {}; exec \"$0\" --exact fuzz::{name}", 30 + rounds / 200);
        let mut capped = Command::new("sh");
        capped.args(["-c", &line]).arg(std::env::current_exe().unwrap()).env("FUZZ_CAPPED", "1");
        let output = capped.env("RUST_BACKTRACE", "0").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(printed.contains("ok. 1 passed"), "{}: {printed}", output.status);
    }
    let mut random = Rng::with_seed(setting("FUZZ_SEED", 1));
    let is_understood = |_: &u64| {
        let bytes = damage(random.choice(samples).unwrap(), &mut random);
        let start = bytes[..bytes.len().min(3000)].escape_ascii();
        std::panic::catch_unwind(|| parse(&bytes)).unwrap_or_else(|_| panic!("for {start}"))
    };
    assert!(
        (0..rounds).filter(is_understood).count() as u64 > rounds / 20,
        "the samples are stale"
    );
}

#[test]
fn a_terminals_stream() {
    fuzz("a_terminals_stream", &[TERMINAL.into()], terminal);
}

#[test]
fn a_hosts_stream() {
    let lines = include_str!("../cli/stream-1.txt").lines().filter(|line| line.contains("session"));
    fuzz("a_hosts_stream", &Vec::from_iter(lines.map(String::from)), host);
}

#[test]
fn a_mail() {
    let whole = |(_, kind, body)| {
        format!(
            "From: a@b\nSubject: Re: api\nIn-Reply-To: <x@y>\nContent-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: {kind}\n\n{body}\n--b--\n"
        )
    };
    fuzz("a_mail", &crate::mail::SHAPES.map(whole), mail);
}

#[test]
fn a_reply_of_tmuxs() {
    fuzz("a_reply_of_tmuxs", &[TMUX.into()], tmux);
}
