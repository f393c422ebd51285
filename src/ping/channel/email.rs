//! Mail, through the user's own account. Each session is a thread.
//!
//! Anyone can write any sender's address. So each mail has an unguessable id, and only a reply to one counts.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, FromArgMatches};
use mail_builder::MessageBuilder;
use mail_builder::headers::raw::Raw;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::Refused;
use super::pairing::{self, Paired, Pairing};
use super::{Button, Channel, Content, Inbox, Incoming, Ping, Posted, Registration, Route, Take};
use crate::core::{Time, quoting, text};
use crate::mail::imap::{Fetched, Imap};
use crate::mail::smtp::Smtp;
use crate::mail::{Letter, Login, Passing, Server};
use crate::sys::toml_file::TomlFile;
use crate::sys::{self, child, notes};

const NAME: &str = "email";
const SENDER: &str = "claude-state";
const FOOTER: &str = "To answer, reply to this mail from claude-state.";
const UNCLEAR: &str = "Your own words could not be told from the quoted mail, so nothing was passed on. Write them in one piece above the quote, or delete the quote.";
const STRANGE_SENDER: &str =
    "A reply came from another address than the paired one, and was not passed on.";
const MOST_BYTES: usize = 64 << 10;
const MOST_REMEMBERED: usize = 1000;
const WAITS: Duration = Duration::from_secs(25);

pub const CHANNEL: Registration = Registration {
    keys: &[NAME],
    routes: |files| Route::of_pairing::<Email>(files, NAME),
    pairing: Some(Pairing { command: || Flags::augment_args(clap::Command::new(NAME)), run: pair }),
};

/// As it is stored among the pairings.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Email {
    address: String,
    to: String,
    user: String,
    password: Option<String>,
    password_command: Option<String>,
    /// Of the answer to the pairing's mail: its sender, and what followed the one word that was asked for.
    replies_from: String,
    signature: String,
    smtp: Server,
    imap: Server,
}

/// A mail of ours that can be answered.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Sent {
    id: String,
    at: Time,
    subject: String,
    /// The id that every mail of its thread refers to. No mail has it.
    thread: String,
    /// The id of the ping that a reply is for: its own, or for a receipt that of the ping before it.
    ping: Option<String>,
    buttons: Vec<Button>,
}

#[derive(Default, Serialize, Deserialize)]
struct Position {
    validity: u32,
    next: u32,
    /// Digests of the ids of the latest replies. A mail can come twice, or get another number.
    taken: Vec<String>,
}

/// A command may need an unlocked key, which the user who is away cannot give again.
static FROM_COMMAND: Mutex<Option<(String, String)>> = Mutex::new(None);

impl Email {
    fn login(&self) -> Result<Login> {
        let (mut known, user) = (FROM_COMMAND.lock(), self.user.clone());
        let Some(command) = &self.password_command else {
            return Ok(Login { user, password: self.password.clone().unwrap_or_default() });
        };
        let password = match known.take().filter(|(of, _)| of == command) {
            Some((_, password)) => password,
            None => {
                let printed = child::run_words(&["sh", "-c", command], Duration::from_mins(1));
                let printed = printed.context("the password command failed")?;
                printed.lines().next().context("the password command printed nothing")?.into()
            }
        };
        *known = Some((command.clone(), password.clone()));
        Ok(Login { user, password })
    }

    fn imap(&self) -> Result<Imap> {
        Imap::open(&self.imap, &self.login()?).map_err(|error| explain(&self.imap, error))
    }

    fn smtp(&self) -> Result<Smtp> {
        Smtp::open(&self.smtp, &self.login()?).map_err(|error| explain(&self.smtp, error))
    }

    fn new_id(&self, unique: &str) -> String {
        format!("{unique}.{SENDER}@{}", domain(&self.address))
    }

    fn new_thread(&self, tag: &str, subject: &str) -> Sent {
        let subject = format!("[{SENDER}] {}", text::clip(&text::line(subject), 60));
        let (id, thread) = (self.new_id(&sys::token()), self.new_id(&sys::digest(tag)));
        Sent { id, at: sys::now(), subject, thread, ping: None, buttons: Vec::new() }
    }

    fn mail(&self, sent: &Sent, body: &str, in_reply_to: Option<&str>) -> Result<()> {
        let parent = in_reply_to.unwrap_or(&sent.thread);
        let references: Vec<_> = [&*sent.thread].into_iter().chain(in_reply_to).collect();
        let mail = MessageBuilder::new()
            .from((SENDER, &*self.address))
            .to(&*self.to)
            .subject(&*sent.subject)
            .message_id(&*sent.id)
            .in_reply_to(parent)
            .references(references)
            // So no auto-reply answers it, and it is not taken for a reply itself.
            .header("Auto-Submitted", Raw::new("auto-generated"))
            .header("X-Auto-Response-Suppress", Raw::new("OOF, AutoReply"))
            .text_body(format!("{}\n\n{FOOTER}\n", text::lines(body)))
            .write_to_string()?;
        let smtp = self.smtp()?;
        // First, since a reply can come before the server has answered.
        notes::update(NAME, |all: &mut Vec<Sent>| {
            all.drain(..all.len().saturating_sub(MOST_REMEMBERED));
            all.push(sent.clone());
        })?;
        smtp.send(&self.address, &self.to, &mail).map_err(|error| explain(&self.smtp, error))
    }

    fn own_words(&self, letter: &Letter) -> Option<String> {
        let known = quoting::Known {
            sender: [SENDER, &self.address],
            footer: FOOTER,
            signature: &self.signature,
        };
        quoting::own_words(&letter.text(), known)
    }

    /// Hands over each new mail that is about one of ours. Bounces aside, no other mail's text is fetched.
    fn look(
        imap: &mut Imap,
        position: &mut Position,
        age: Duration,
        mut take: impl FnMut(&Sent, &Letter, &Fetched, &Position) -> Result<()>,
    ) -> Result<()> {
        if std::mem::replace(&mut position.validity, imap.validity) != imap.validity {
            position.next = 0;
        }
        let mails =
            imap.new_mails(position.next, sys::wall_now().seconds().saturating_sub(age.as_secs()))?;
        let ours: Vec<Sent> = if mails.is_empty() { Vec::new() } else { notes::current(NAME) };
        for Fetched { uid, bytes, .. } in mails {
            position.next = uid.saturating_add(1);
            let Some(head) = Letter::parse(&bytes) else { continue };
            let answered = ours.iter().find(|sent| head.answers() == Some(&sent.id));
            if answered.is_none() && !head.is_report() {
                continue;
            }
            let Some(mail) = imap.whole(uid)? else { continue };
            let is_inside =
                |sent: &&Sent| memchr::memmem::find(&mail.bytes, sent.id.as_bytes()).is_some();
            let about = answered.or_else(|| ours.iter().rfind(is_inside));
            let Some((sent, letter)) = about.zip(Letter::parse(&mail.bytes)) else { continue };
            let digest = sys::digest(letter.id().unwrap_or(&String::from_utf8_lossy(&mail.bytes)));
            if !position.taken.contains(&digest) {
                position.taken.drain(..position.taken.len().saturating_sub(MOST_REMEMBERED));
                position.taken.push(digest);
                take(sent, &letter, &mail, position)?;
            }
        }
        Ok(())
    }

    fn content(&self, sent: &Sent, letter: &Letter) -> Content {
        if let Some(why) = letter.failure() {
            return Content::Undelivered {
                id: sent.id.clone(),
                why: format!("a mail to {} came back: {why}", self.to),
            };
        }
        if !letter.is_by_hand(&sent.subject) {
            return Content::Ignored;
        }
        if ![&self.to, &self.replies_from]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(&letter.sender()))
        {
            return Content::Unclear(STRANGE_SENDER);
        }
        let Some(words) = self.own_words(letter) else { return Content::Unclear(UNCLEAR) };
        match Button::typed(&sent.buttons, &words) {
            Some(button) => Content::Tap(button.data.clone()),
            None if sent.buttons.is_empty() => Content::Text { words, quotes: sent.ping.clone() },
            None => Content::Unclear(
                "That mail asks for one of the words that it lists, and nothing else. Nothing was done.",
            ),
        }
    }
}

fn domain(address: &str) -> &str {
    address.rsplit('@').next().unwrap_or_default()
}

fn explain(server: &Server, error: anyhow::Error) -> anyhow::Error {
    if error.is::<Passing>() {
        return Refused::for_now(format!("{server}: {error}"), None);
    }
    *FROM_COMMAND.lock() = None;
    error.context(server.to_string())
}

impl Channel for Email {
    fn send(&self, ping: &Ping) -> Result<()> {
        self.post(ping).map(drop)
    }

    fn inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
    }
}

impl Inbox for Email {
    fn post(&self, ping: &Ping) -> Result<Posted> {
        // A title changes as a session goes on, and a new subject would start a new thread.
        let mut sent = self.new_thread(&ping.tag, ping.name.as_ref().unwrap_or(&ping.title));
        (sent.ping, sent.buttons) = (Some(sent.id.clone()), ping.buttons.clone());
        let mut body = format!("{}\n\n({})", ping.long_body(MOST_BYTES), ping.title);
        if !ping.buttons.is_empty() {
            body += "\n\nAnswer with one word:";
            body.extend(ping.buttons.iter().map(|button| format!("\n  {}", button.offer(""))));
        }
        self.mail(&sent, &body, None)?;
        Ok(Posted { id: sent.id, second: None })
    }

    /// Machines that share a mailbox each know only their own mails' ids.
    fn claim(&self) -> Result<Option<Posted>> {
        Ok(None)
    }

    fn read(&self, cursor: Value, age: Duration, take: Take) -> Result<()> {
        thread_local! {
            /// It stays open for as long as the reader's thread lives.
            static OPEN: RefCell<Option<(Email, Imap, Position)>> = const { RefCell::new(None) };
        }
        let (_, mut imap, mut position) = match OPEN.take().filter(|(account, ..)| account == self)
        {
            Some(open) => open,
            None => {
                (self.clone(), self.imap()?, serde_json::from_value(cursor).unwrap_or_default())
            }
        };
        let now = sys::now();
        let hand_over = |sent: &Sent, letter: &Letter, mail: &Fetched, position: &Position| {
            // A reply to a mail of this away period was written in it, whatever the server's clock says.
            let second = mail.second.filter(|_| now.since(sent.at) >= age);
            let id = format!("{} {}", sent.id, letter.id().unwrap_or_default());
            take(Incoming {
                id,
                second,
                cursor: json!(position),
                content: self.content(sent, letter),
            })
        };
        let read =
            Email::look(&mut imap, &mut position, age, hand_over).and_then(|()| imap.wait(WAITS));
        read.map_err(|error| explain(&self.imap, error))?;
        OPEN.set(Some((self.clone(), imap, position)));
        Ok(())
    }

    /// A receipt stays in its thread, and a reply to it is for the same session.
    fn say(&self, words: &str, in_reply_to: Option<&str>) -> Result<()> {
        let (ours, theirs) = in_reply_to.and_then(|ids| ids.split_once(' ')).unzip();
        let before =
            notes::current::<Vec<Sent>>(NAME).into_iter().find(|sent| Some(&*sent.id) == ours);
        let new = self.new_thread("notices", "Away mode");
        let sent = before.map_or(new.clone(), |before| Sent { id: new.id, at: new.at, ..before });
        let is_plain = |id: &&str| {
            (1..250).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic())
        };
        self.mail(&sent, words, theirs.filter(is_plain))
    }

    fn acknowledge(&self, tap: &str, words: &str) -> Result<()> {
        self.say(words, Some(tap))
    }

    fn check(&self) -> Result<Option<String>> {
        let is_full = self.imap()?.is_full().map_err(|error| explain(&self.imap, error))?;
        ensure!(!is_full, "the mailbox of {} is full, so no reply can come", self.address);
        self.smtp().map(|_| None)
    }

    /// Every reply names the mail that it answers.
    fn precedes(&self, _: &Posted, _: &Incoming) -> bool {
        false
    }
}

/// Use your own mail account. Its password is read from stdin
#[derive(Args)]
struct Flags {
    /// The account's address
    #[arg(value_parser = address)]
    address: String,
    /// Where you read the mails [default: the same address]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    to: Option<String>,
    /// The name to log in with [default: the address]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// A shell command that prints the password, which is then not stored
    #[arg(long, value_name = "COMMAND")]
    password_command: Option<String>,
    /// HOST[:PORT]; smtp://HOST:PORT for STARTTLS on an unusual port [default: smtp.DOMAIN:465]
    #[arg(long, value_name = "SERVER")]
    smtp: Option<String>,
    /// Likewise [default: imap.DOMAIN:993]
    #[arg(long, value_name = "SERVER")]
    imap: Option<String>,
}

fn address(text: &str) -> Result<String, &'static str> {
    let is_plain = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_graphic() && !"<>@,;\"".contains(c))
    };
    let is_valid = text
        .trim()
        .split_once('@')
        .is_some_and(|(name, domain)| is_plain(name) && is_plain(domain));
    is_valid.then(|| text.trim().into()).ok_or("expected an address such as me@example.org")
}

/// For SMTP and for IMAP.
fn usual_servers(address: &str) -> [String; 2] {
    match &*domain(address).to_lowercase() {
        "icloud.com" | "me.com" | "mac.com" => {
            ["smtp.mail.me.com:587".into(), "imap.mail.me.com".into()]
        }
        domain => [format!("smtp.{domain}"), format!("imap.{domain}")],
    }
}

fn pair(flags: &clap::ArgMatches, _: &TomlFile) -> Result<Paired> {
    let Flags { address, to, user, password_command, smtp, imap } = Flags::from_arg_matches(flags)?;
    let [usual_smtp, usual_imap] = usual_servers(&address);
    let smtp = Server::parse(&smtp.unwrap_or(usual_smtp), 465, 587)?;
    let imap = Server::parse(&imap.unwrap_or(usual_imap), 993, 143)?;
    let password =
        password_command.is_none().then(|| pairing::read_secret("Password")).transpose()?;
    let (to, user) = (to.unwrap_or(address.clone()), user.unwrap_or(address.clone()));
    let (replies_from, signature) = Default::default();
    let mut email = Email {
        address,
        to,
        user,
        password,
        password_command,
        replies_from,
        signature,
        smtp,
        imap,
    };
    email.check()?;
    let invitation = email.new_thread(&sys::token(), "Pairing");
    email.mail(
        &invitation,
        "Answer with the one word \"ok\", and leave your usual signature in.",
        None,
    )?;
    pairing::tell(&format!("A mail is on its way to {}. Reply to it with: ok", email.to))?;
    let (began, mut position, mut answer) = (Instant::now(), Position::default(), None);
    let mut open = Some(email.imap()?);
    while answer.is_none() {
        ensure!(
            began.elapsed() < pairing::WAITS,
            "no answer came to the inbox within ten minutes. A server that replaces a mail's Message-ID, as Amazon SES does, cannot be used"
        );
        let take = |sent: &Sent, letter: &Letter, _: &Fetched, _: &Position| {
            if let Some(why) = letter.failure().filter(|_| sent.id == invitation.id) {
                bail!("the mail came back: {why}");
            }
            if sent.id == invitation.id && letter.is_by_hand(&sent.subject) {
                answer = Some((letter.sender(), email.own_words(letter)));
            }
            Ok(())
        };
        let looked = open.take().map_or_else(|| email.imap(), Ok).and_then(|mut imap| {
            Email::look(&mut imap, &mut position, began.elapsed(), take).map(|()| imap)
        });
        match looked {
            Ok(mut imap) => open = (answer.is_some() || imap.wait(WAITS).is_ok()).then_some(imap),
            Err(error) if error.is::<Passing>() || error.is::<Refused>() => {
                std::thread::sleep(Duration::from_secs(1))
            }
            Err(error) => return Err(error),
        }
    }
    let (sender, words) = answer.unwrap_or_default();
    let words = words.context("in that answer your words could not be told from the quote: pair again, and write above it")?;
    (email.replies_from, email.signature) =
        (sender, words.split_once('\n').unwrap_or_default().1.trim().into());
    // No mail of an earlier pairing can be answered any more.
    notes::update(NAME, Vec::<Sent>::clear)?;
    pairing::store(NAME, &email)?;
    Ok(Paired { route: NAME, cursor: json!(position), message: pairing::READY })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn icloud_takes_mail_only_with_starttls() {
        let smtp = |address| Server::parse(&usual_servers(address)[0], 465, 587).unwrap();
        let seen =
            ["a@iCloud.com", "a@gmail.com"].map(smtp).map(|it| (it.to_string(), it.starttls));
        assert_eq!(
            seen,
            [("smtp.mail.me.com:587".into(), true), ("smtp.gmail.com:465".into(), false)]
        );
    }
}
