//! WhatsApp, through Twilio's Messages API, for the one paired number.
//!
//! Its list of messages does not say what a message replies to, so each dialog gets a code.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, FromArgMatches};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::{self, Call, Refused, Url};
use super::inbox::claim_text;
use super::pairing::{self, Paired, Pairing};
use super::{Button, Channel, Content, Inbox, Incoming, Ping, Posted, Registration, Route, Take};
use crate::core::text;
use crate::mail::unix_second;
use crate::sys::toml_file::TomlFile;
use crate::sys::{self, notes};

const NAME: &str = "whatsapp";
const SERVER: &str = "https://api.twilio.com";
/// The limit is 1600 characters, and no text has more of those than bytes.
const MOST_BYTES: usize = 1600;
/// After the user's last message. Later, only an approved template is delivered.
const WINDOW: Duration = Duration::from_hours(24);
const SANDBOX: &str = "+14155238886";
const POLL: Duration = Duration::from_secs(2);
/// A message can be listed this long after a newer one, and can fail this long after it was taken.
const SETTLES_SECONDS: u64 = 600;
const MOST_PAGES: usize = 100;
const MOST_DIALOGS: usize = 200;
const PAIRING: &str = "claude-state pairing ";
const NEEDS_CODE: &str = "Put the dialog's number first, as its message shows. Nothing was done.";

pub const CHANNEL: Registration = Registration {
    keys: &[NAME],
    routes: |files| Route::of_pairing::<WhatsApp>(files, NAME),
    pairing: Some(Pairing { command: || Flags::augment_args(clap::Command::new(NAME)), run: pair }),
};

/// As it is stored among the pairings. The numbers are written as `whatsapp:+15550100`.
#[derive(Serialize, Deserialize)]
struct WhatsApp {
    server: Url,
    account: String,
    token: String,
    sender: String,
    user: String,
}

#[derive(Deserialize)]
struct Message {
    sid: String,
    from: Option<String>,
    body: Option<String>,
    direction: String,
    status: String,
    date_created: String,
    num_media: Option<String>,
    error_code: Option<u32>,
    error_message: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    messages: Vec<Message>,
    next_page_uri: Option<String>,
}

/// No message before `since` is read, nor one of those in `read`, which has each one's second.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    since: u64,
    read: HashMap<String, u64>,
}

/// The latest dialogs, each with its code.
type Dialogs = Vec<(String, Vec<Button>)>;

fn form(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// WhatsApp would take `*`, `_` and `~` for formatting and hide them, except in a block like this.
fn verbatim(words: &str) -> String {
    format!("```{words}\n```")
}

fn without_fences(words: &str) -> String {
    words.replace("``", "`\u{200b}`\u{200b}")
}

impl Message {
    fn second(&self) -> u64 {
        unix_second(&self.date_created).unwrap_or(0)
    }

    fn has_failed(&self) -> bool {
        ["failed", "undelivered"].contains(&&*self.status)
    }
}

impl WhatsApp {
    fn path(&self) -> String {
        format!("/2010-04-01/Accounts/{}/Messages.json", self.account)
    }

    /// With the service's time.
    fn call<T: serde::de::DeserializeOwned>(&self, call: Call) -> Result<(T, u64)> {
        let response =
            Call { user: Some(&self.account), token: Some(&self.token), ..call }.checked()?;
        let date = response.headers().get("Date").and_then(|date| unix_second(date.to_str().ok()?));
        let answer = serde_json::from_reader(response.into_body().into_reader());
        Ok((
            answer.context("the answer is not Twilio's")?,
            date.unwrap_or(sys::wall_now().seconds()),
        ))
    }

    fn page(&self, path: &str) -> Result<(Page, u64)> {
        ensure!(path.starts_with('/'), "the answer is not Twilio's");
        self.call(Call::new("GET", format!("{}{path}", self.server.0)))
    }

    fn first_page(&self, filters: &[(&str, &str)], size: &str) -> Result<(Page, u64)> {
        self.page(&format!("{}?{}", self.path(), form(&[filters, &[("PageSize", size)]].concat())))
    }

    /// Oldest first, from the second `since` on. The service lists the newest first.
    fn rest_of_list(&self, mut page: Page, since: u64) -> Result<Vec<Message>> {
        let mut all = Vec::new();
        for _ in 0..MOST_PAGES {
            let goes_on = page.messages.last().is_none_or(|last| last.second() >= since);
            all.extend(page.messages.into_iter().filter(|message| message.second() >= since));
            let Some(next) = page.next_page_uri.filter(|_| goes_on) else {
                all.reverse();
                return Ok(all);
            };
            page = self.page(&next)?.0;
        }
        bail!("there are more than {MOST_PAGES} pages of new messages")
    }

    /// How much longer messages can be sent.
    fn window(&self) -> Result<Duration> {
        let (page, now) = self.first_page(&[("From", &self.user), ("To", &self.sender)], "1")?;
        let last = page.messages.first().map_or(0, Message::second);
        Ok(WINDOW.saturating_sub(Duration::from_secs(now.saturating_sub(last))))
    }

    fn write_first(&self, when: &str) -> String {
        let number = self.sender.trim_start_matches("whatsapp:");
        // The sandbox also forgets a number three days after it has joined.
        let what = if number == SANDBOX { "the sandbox's join message" } else { "anything" };
        format!(
            "write {what} to {number} {when}: WhatsApp lets nothing through later than 24 hours after your last message"
        )
    }

    fn write(&self, body: &str) -> Result<Posted> {
        // The service would take it, and only later mark it as failed.
        ensure!(
            !self.window()?.is_zero(),
            Refused::for_now(self.write_first("first"), Some(2 * POLL))
        );
        let fields = form(&[("From", &self.sender), ("To", &self.user), ("Body", body)]);
        let call = Call::new("POST", format!("{}{}", self.server.0, self.path()));
        let body = Some(("application/x-www-form-urlencoded", fields));
        let (message, _) = self.call::<Message>(Call { body, ..call })?;
        Ok(Posted { second: Some(message.second()), id: message.sid })
    }

    fn content(&self, message: &Message) -> Content {
        let words = message.body.as_deref().unwrap_or_default().trim();
        if message.direction != "inbound" {
            let code = message.error_code.map_or_default(|code| format!(" (error {code})"));
            let why = format!(
                "a message was not delivered{code}: {}",
                message.error_message.as_ref().unwrap_or(&message.status)
            );
            return match Content::of_own(words) {
                Content::Ignored if message.has_failed() => {
                    Content::Undelivered { id: message.sid.clone(), why }
                }
                own => own,
            };
        }
        if message.from.as_ref() != Some(&self.user) || words.starts_with(PAIRING) {
            return Content::Ignored;
        }
        if words.is_empty() || message.num_media.as_ref().is_some_and(|count| count != "0") {
            return Content::NOT_TEXT;
        }
        let (dialogs, (code, choice)) =
            (notes::current::<Dialogs>(NAME), words.split_once(' ').unwrap_or((words, "")));
        let is_choice = |word: &str| {
            ["allow", "deny"]
                .iter()
                .any(|it| it.eq_ignore_ascii_case(word.trim_matches(['.', '!', ' '])))
        };
        match dialogs
            .iter()
            .find(|(known, _)| known == code)
            .and_then(|(_, all)| Button::typed(all, choice))
        {
            Some(button) => Content::Tap(button.data.clone()),
            None if is_choice(words) || (code.parse::<u32>().is_ok() && is_choice(choice)) => {
                Content::Unclear(NEEDS_CODE)
            }
            None => Content::Text { words: words.into(), quotes: None },
        }
    }
}

/// Random, so that a slip of the thumb is unlikely to hit another dialog's.
fn new_code(buttons: &[Button]) -> Result<String> {
    notes::update(NAME, |all: &mut Dialogs| {
        all.drain(..all.len().saturating_sub(MOST_DIALOGS));
        let random = || {
            format!("{}", 1000 + u32::from_str_radix(&sys::token()[..7], 16).unwrap_or(0) % 9000)
        };
        let code =
            std::iter::repeat_with(random).find(|code| all.iter().all(|(used, _)| used != code));
        all.extend(code.clone().map(|code| (code, buttons.into())));
        code.unwrap_or_default()
    })
}

impl Channel for WhatsApp {
    fn send(&self, ping: &Ping) -> Result<()> {
        self.post(ping).map(drop)
    }

    fn inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
    }
}

impl Inbox for WhatsApp {
    fn post(&self, ping: &Ping) -> Result<Posted> {
        let offers = |buttons: &[Button], code: &str| match buttons {
            [] => String::new(),
            _ => without_fences(&buttons.iter().fold("\n\nAnswer with:".to_owned(), |all, it| {
                format!("{all}\n{}", it.offer(code))
            })),
        };
        let mut buttons: Vec<_> = ping.buttons.iter().take(6).cloned().collect();
        let room = MOST_BYTES.saturating_sub(verbatim(&offers(&buttons, "0000 ")).len());
        let whole = without_fences(&format!("{}\n{}", ping.title, ping.long_body(usize::MAX)));
        // Nobody can allow what they were not shown whole.
        buttons.retain(|button| whole.len() <= room || button.word() != "allow");
        let code = if buttons.is_empty() { String::new() } else { new_code(&buttons)? + " " };
        self.write(&verbatim(&(text::shorten(&whole, room) + &offers(&buttons, &code))))
    }

    fn claim(&self) -> Result<Option<Posted>> {
        let claim = self.write(&claim_text())?;
        // What the user writes within the claim's own second is still the other machine's.
        std::thread::sleep(Duration::from_secs(1));
        Ok(Some(claim))
    }

    fn read(&self, cursor: Value, age: Duration, take: Take) -> Result<()> {
        let mut position: Position = serde_json::from_value(cursor).unwrap_or_default();
        let (theirs, now) = self.first_page(&[("From", &self.user), ("To", &self.sender)], "20")?;
        take(Incoming {
            id: String::new(),
            second: Some(now),
            cursor: json!(position),
            content: Content::Clock,
        })?;
        position.since = position.since.max(now.saturating_sub(age.as_secs() + 1));
        let mut all = self.rest_of_list(theirs, position.since)?;
        // After the user's, so that no claim that came before one of those can be missing.
        let (ours, _) = self.first_page(&[("From", &self.sender), ("To", &self.user)], "20")?;
        all.extend(self.rest_of_list(ours, position.since)?);
        all.sort_by_key(Message::second);
        for message in all.iter().filter(|message| message.status != "receiving") {
            let (key, second) =
                (format!("{} {}", message.sid, message.has_failed()), message.second());
            if position.read.insert(key, second).is_none() {
                position.since = position.since.max(second.saturating_sub(SETTLES_SECONDS));
                position.read.retain(|_, read| *read >= position.since);
                let (id, cursor) = (message.sid.clone(), json!(position));
                take(Incoming {
                    id,
                    second: Some(second),
                    cursor,
                    content: self.content(message),
                })?;
            }
        }
        std::thread::sleep(POLL);
        Ok(())
    }

    fn say(&self, words: &str, _: Option<&str>) -> Result<()> {
        self.write(&verbatim(&text::shorten(
            &without_fences(words),
            MOST_BYTES - verbatim("").len(),
        )))
        .map(drop)
    }

    fn check(&self) -> Result<Option<String>> {
        Ok(match self.window()? {
            Duration::ZERO => Some(self.write_first("first")),
            left => (left < WINDOW / 2)
                .then(|| self.write_first(&format!("within {}", text::age(left)))),
        })
    }

    /// The service gives no order within a second. Two claims need one that both machines agree on.
    fn precedes(&self, ours: &Posted, theirs: &Incoming) -> bool {
        matches!(theirs.content, Content::Claim) && ours.id < theirs.id
    }
}

/// Bind your number, through your own Twilio account. Its auth token is read from stdin
#[derive(Args)]
struct Flags {
    /// The account's SID, which starts with AC
    #[arg(value_parser = account)]
    account: String,
    /// Your WhatsApp sender at Twilio, or the sandbox's number
    #[arg(long, value_name = "NUMBER", value_parser = number)]
    from: String,
    /// Another of Twilio's API servers
    #[arg(long, value_name = "URL", value_parser = Url::parse, default_value = SERVER)]
    server: Url,
}

fn account(text: &str) -> Result<String, &'static str> {
    let digits = text
        .trim()
        .strip_prefix("AC")
        .filter(|it| it.len() == 32 && it.chars().all(|c| c.is_ascii_hexdigit()));
    digits.map(|digits| format!("AC{digits}")).ok_or("expected AC and 32 hexadecimal digits")
}

fn number(text: &str) -> Result<String, &'static str> {
    let written = text
        .trim()
        .trim_start_matches("whatsapp:")
        .replace([' ', '-', '(', ')', '.', '\u{a0}'], "");
    let digits = written
        .strip_prefix('+')
        .filter(|it| (7..=15).contains(&it.len()) && it.chars().all(|c| c.is_ascii_digit()));
    digits
        .map(|digits| format!("whatsapp:+{digits}"))
        .ok_or("expected + and the country's code first, as in +14155238886")
}

fn pair(flags: &clap::ArgMatches, _: &TomlFile) -> Result<Paired> {
    let Flags { account, from, server } = Flags::from_arg_matches(flags)?;
    let token = pairing::read_secret("The auth token")?;
    let mut chat = WhatsApp { server, account, token, sender: from.clone(), user: String::new() };
    let latest = |chat: &WhatsApp| chat.first_page(&[("To", &from)], "50");
    let (_, began_there) = latest(&chat).context("Twilio does not take the account and token")?;
    let (code, began) = (format!("{PAIRING}{}", sys::token()), Instant::now());
    let link = format!(
        "https://wa.me/{}?text={}",
        from.trim_start_matches("whatsapp:+"),
        code.replace(' ', "%20")
    );
    pairing::show_link(
        "Open this on your phone, and send the message. With Twilio's sandbox, join it first.",
        &link,
    )?;
    while began.elapsed() < pairing::WAITS {
        let messages =
            match latest(&chat).and_then(|(page, _)| chat.rest_of_list(page, began_there)) {
                Err(error) if http::retry_pause(&error, 0).is_some() => Vec::new(),
                messages => messages?,
            };
        let is_code = |it: &Message| {
            it.direction == "inbound" && it.body.as_deref().map(str::trim) == Some(&code)
        };
        if let Some(user) = messages.into_iter().find(is_code).and_then(|message| message.from) {
            chat.user = user;
            chat.say("Paired with claude-state. In away mode, write \"NAME: text\" to answer a session, or /status.", None)?;
            pairing::store(NAME, &chat)?;
            return Ok(Paired { route: NAME, cursor: Value::Null, message: pairing::READY });
        }
        std::thread::sleep(POLL / 2);
    }
    bail!("the message did not come within ten minutes")
}
