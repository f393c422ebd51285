//! `pair`: connects a phone.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use serde_json::json;

use super::say;
use crate::away::ledger::{self, Bookmark};
use crate::config::{self, Config, Pairings, Topic, Url};
use crate::modes::Modes;
use crate::ping::channel::Inbox;
use crate::ping::channel::http::{self, Refused};
use crate::ping::channel::ntfy::{self, Ntfy};
use crate::ping::channel::telegram::{self, Telegram};
use crate::ping::shown;
use crate::sys;

const LINK_LASTS: Duration = Duration::from_secs(10 * 60);

#[derive(clap::Subcommand)]
pub enum Pair {
    /// Bind one private chat with your own bot. Its token is read from stdin
    Telegram {
        /// Another Bot API server
        #[arg(long, value_name = "URL")]
        server: Option<Url>,
    },
    /// Make an unguessable topic, and show it as a QR code
    Ntfy {
        /// Your own server [default: that of the configuration, else https://ntfy.sh]
        #[arg(long, value_name = "URL")]
        server: Option<Url>,
        /// Read an access token from stdin
        #[arg(long)]
        with_token: bool,
    },
}

impl Pair {
    pub fn run(self) -> Result<()> {
        ensure!(!Modes::load().is_away(), "away mode is on: run `claude-state away stop` first");
        let (mut pairings, pings) = (Pairings::load()?, Config::load()?.pings);
        let said = match self {
            Pair::Telegram { server } => {
                let server = server.or(pings.telegram.and_then(|settings| settings.server));
                pairings.telegram = Some(telegram(server.unwrap_or(Url(telegram::SERVER.into())))?);
                "Paired. Run `claude-state away start` when you leave."
            }
            Pair::Ntfy { server, with_token } => {
                let settings = pings.ntfy.unwrap_or_default();
                let usual = settings.server.unwrap_or(Url(ntfy::PUBLIC_SERVER.into()));
                // A token is for its own server only.
                let known_token = settings
                    .token
                    .filter(|_| server.as_ref().is_none_or(|server| *server == usual));
                let token = if with_token { Some(secret("Access token")?) } else { known_token };
                match pairings.ntfy.insert(topic(server.unwrap_or(usual), token)?).answers {
                    true => {
                        "Paired. The server keeps strangers out, so you can answer from the topic."
                    }
                    false => {
                        "Paired, to send only: anyone who learns this topic could forge an answer.\nFor answers, use a server that refuses anonymous access, with --server and --with-token."
                    }
                }
            }
        };
        pairings.save()?;
        say(said)
    }
}

fn telegram(server: Url) -> Result<config::Telegram> {
    let token = secret("The bot's token, from @BotFather")?;
    let valid = token.contains(':')
        && token.chars().all(|c| c.is_ascii_alphanumeric() || ":-_".contains(c));
    ensure!(valid, "that is no bot token: one looks like 123456:ABC-def");
    let mut bot = Telegram(config::Telegram { server, token, chat: 0, user: 0 });
    let me = bot.call("getMe", json!({})).context("Telegram does not take the token")?;
    let code = sys::token();
    show_link(
        "Open this on your phone, and press Start:",
        &format!("https://t.me/{}?start={code}", me["username"].as_str().unwrap_or_default()),
    )?;
    let (began, mut offset) = (Instant::now(), None);
    while began.elapsed() < LINK_LASTS {
        let updates = bot.updates(offset, true).or_else(|error| {
            let pause = pause_after(&error).ok_or(error)?;
            std::thread::sleep(pause);
            anyhow::Ok(Vec::new())
        })?;
        for update in updates {
            offset = update["update_id"].as_i64().map(|id| id + 1);
            let message = &update["message"];
            let ids = message["chat"]["id"].as_i64().zip(message["from"]["id"].as_i64());
            if let Some(ids) = ids.filter(|_| {
                message["text"] == format!("/start {code}") && message["chat"]["type"] == "private"
            }) {
                (bot.0.chat, bot.0.user) = ids;
                // That confirms the update. If it fails, the bookmark does the same later.
                let _ = bot.updates(offset, false);
                let bookmark = Bookmark { cursor: offset.into(), ..Bookmark::default() };
                ledger::change(|ledger| ledger.inboxes.insert("telegram".into(), bookmark))?;
                shown::forget("telegram")?;
                Telegram::forget_messages()?;
                let _ = bot.say("Paired with claude-state. In away mode, reply to a message to answer its session, or send /status.", None);
                return Ok(bot.0);
            }
        }
    }
    bail!("the link was not opened within ten minutes")
}

/// A long poll can time out or break, and another reader of the bot can end it. None of that is
/// final, but a wrong token is, and so is a webhook, beside which no poll works.
fn pause_after(error: &anyhow::Error) -> Option<Duration> {
    let is_final = Refused::of(error).is_some_and(|refused| match refused.status {
        Some(409) => error.to_string().contains("can't use getUpdates"),
        _ => http::retry_pause(error, 0).is_none(),
    });
    (!is_final).then(|| http::retry_pause(error, 0).unwrap_or(http::backoff(0)))
}

fn topic(server: Url, token: Option<String>) -> Result<config::Ntfy> {
    let mut topic = Ntfy(config::Ntfy {
        server,
        topic: Topic(format!("claude-state-{}", sys::token())),
        token,
        answers: false,
    });
    topic
        .say("Paired with claude-state.", None)
        .context("the server does not take messages for a new topic")?;
    topic.0.answers = topic.0.token.is_some() && topic.is_private()?;
    show_link("Subscribe to this topic in the ntfy app:", &topic.url())?;
    if topic.0.server.0 != ntfy::PUBLIC_SERVER {
        say("An iPhone gets messages at once only if the server has `upstream-base-url` set.")?;
    }
    ledger::change(|ledger| ledger.inboxes.insert(ntfy::PAIRED.into(), Bookmark::default()))?;
    Ok(topic.0)
}

fn show_link(invitation: &str, link: &str) -> Result<()> {
    let code = QrCode::new(link)?.render::<Dense1x2>().build();
    // Black on white, whatever the terminal's colours are.
    let paint = |line| {
        if io::stdout().is_terminal() {
            format!("\x1b[30;107m{line}\x1b[0m\n")
        } else {
            format!("{line}\n")
        }
    };
    say(format_args!("{invitation}\n\n{}\n{link}\n", code.lines().map(paint).collect::<String>()))
}

/// One line of stdin, not echoed. An argument would show in the list of processes.
fn secret(prompt: &str) -> Result<String> {
    let (stdin, mut line) = (io::stdin(), String::new());
    let before = tcgetattr(&stdin).ok();
    if let Some(mut quiet) = before.clone() {
        eprint!("{prompt}: ");
        quiet.local_modes = (quiet.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        tcsetattr(&stdin, OptionalActions::Now, &quiet)?;
    }
    let read = stdin.read_line(&mut line);
    before.map(|before| tcsetattr(&stdin, OptionalActions::Now, &before)).transpose()?;
    read?;
    ensure!(!line.trim().is_empty(), "no token came on stdin");
    Ok(line.trim().into())
}
