//! Reads the inbox (RFC 3501), which is opened so that nothing in it can change.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use mail_parser::DateTime;

use super::connection::{Connection, Login, MOST_BYTES, Passing, Server};
use super::letter::unix_second;
use crate::core::text;

/// For a server that cannot say when mail comes.
const POLL: Duration = Duration::from_secs(2);
const MOST_MAIL_BYTES: usize = 25 << 20;
const HEADERS: &str = "HEADER.FIELDS (IN-REPLY-TO REFERENCES CONTENT-TYPE RETURN-PATH)";

pub struct Imap {
    connection: Connection,
    capabilities: String,
    /// When this changes, the same numbers mean other mails.
    pub validity: u32,
    /// The server has told of a mail since the last search.
    has_news: bool,
}

/// One untagged response.
#[derive(Default)]
struct Response {
    text: String,
    literal: Vec<u8>,
}

pub struct Fetched {
    pub uid: u32,
    /// When it arrived, in Unix seconds on the server's clock.
    pub second: Option<u64>,
    pub bytes: Vec<u8>,
}

impl Response {
    fn number_after(&self, word: &str) -> Option<u32> {
        let (_, rest) = self.text.split_once(word)?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    fn arrived(&self) -> Option<u64> {
        let date = self.text.split_once("INTERNALDATE \"")?.1.split('"').next()?;
        unix_second(&date.trim().replacen('-', " ", 2))
    }
}

impl Imap {
    pub fn open(server: &Server, login: &Login) -> Result<Imap> {
        let connection = Connection::open(server)?;
        let mut imap =
            Imap { connection, capabilities: String::new(), validity: 0, has_news: false };
        let greeting = imap.connection.line()?;
        ensure!(greeting.starts_with("* OK"), Passing(text::line(&greeting)));
        if server.starttls {
            imap.ask("STARTTLS").context("it offers no TLS")?;
            imap.connection = imap.connection.secure(server)?;
        }
        match imap.log_in(login) {
            Err(error) if !error.is::<Passing>() => Err(login.refusal(&error.to_string())),
            outcome => outcome,
        }?;
        imap.ask_capabilities()?;
        let opened = imap.ask("EXAMINE INBOX")?;
        imap.validity = opened.iter().find_map(|it| it.number_after("UIDVALIDITY ")).unwrap_or(0);
        Ok(imap)
    }

    fn ask_capabilities(&mut self) -> Result<()> {
        self.capabilities = self.ask("CAPABILITY")?.into_iter().map(|it| it.text + " ").collect();
        Ok(())
    }

    fn can(&self, capability: &str) -> bool {
        self.capabilities.split(' ').any(|it| it.eq_ignore_ascii_case(capability))
    }

    fn log_in(&mut self, login: &Login) -> Result<Vec<Response>> {
        self.ask_capabilities()?;
        if self.can("AUTH=PLAIN") {
            self.ask("AUTHENTICATE PLAIN")?;
            self.connection.send(&login.sasl_plain())?;
            return self.responses();
        }
        let [user, password] =
            [&login.user, &login.password].map(|it| text::backslashed(it, "\\\""));
        self.ask(&format!("LOGIN \"{user}\" \"{password}\""))
    }

    /// The headers that say what it answers, of each mail from `first` on. Those that came more than
    /// a day before the Unix second `since` may be left out.
    pub fn new_mails(&mut self, first: u32, since: u64) -> Result<Vec<Fetched>> {
        self.has_news = false;
        // The server's day may be another than ours.
        let date = DateTime::from_timestamp(since.saturating_sub(86_400).cast_signed()).to_rfc822();
        let day = date.split(' ').skip(1).take(3).collect::<Vec<_>>().join("-");
        let found = self.ask(&format!("UID SEARCH UID {}:* SINCE {day}", first.max(1)))?;
        let words = found
            .iter()
            .filter_map(|it| it.text.strip_prefix("* SEARCH "))
            .flat_map(|it| it.split(' '));
        // The range always has the last mail in it, even if that is before `first`.
        let lowest =
            words.filter_map(|uid| uid.parse::<u32>().ok()).filter(|uid| *uid >= first).min();
        lowest.map_or(Ok(Vec::new()), |lowest| {
            self.fetch(&format!("{lowest}:*"), &format!("[{HEADERS}]"))
        })
    }

    /// `None` if it has been deleted. A mail past the limit is cut after its start, where the text is.
    pub fn whole(&mut self, uid: u32) -> Result<Option<Fetched>> {
        Ok(self.fetch(&uid.to_string(), &format!("[]<0.{MOST_MAIL_BYTES}>"))?.pop())
    }

    fn fetch(&mut self, uids: &str, part: &str) -> Result<Vec<Fetched>> {
        let responses =
            self.ask(&format!("UID FETCH {uids} (UID INTERNALDATE BODY.PEEK{part})"))?;
        let mail = |it: Response| {
            Some(Fetched { uid: it.number_after("UID ")?, second: it.arrived(), bytes: it.literal })
        };
        let mut mails: Vec<_> =
            responses.into_iter().filter(|it| it.text.contains("BODY[")).filter_map(mail).collect();
        mails.sort_by_key(|mail| mail.uid);
        Ok(mails)
    }

    /// Returns when a mail may have come, and after `longest` otherwise.
    pub fn wait(&mut self, longest: Duration) -> Result<()> {
        if self.has_news {
            return Ok(());
        }
        if !self.can("IDLE") {
            std::thread::sleep(POLL);
            return self.ask("NOOP").map(drop);
        }
        self.ask("IDLE")?;
        let began = Instant::now();
        while !self.has_news
            && self.connection.speaks_within(longest.saturating_sub(began.elapsed()))?
        {
            self.has_news = self.connection.line()?.ends_with(" EXISTS");
        }
        self.connection.send("DONE")?;
        self.responses().map(drop)
    }

    /// Whether a quota leaves no room for a reply (RFC 9208). Storage is counted in KiB.
    pub fn is_full(&mut self) -> Result<bool> {
        let quotas = if self.can("QUOTA") { self.ask("GETQUOTAROOT INBOX")? } else { Vec::new() };
        let words: Vec<_> = quotas.iter().flat_map(|it| it.text.split([' ', '(', ')'])).collect();
        Ok(words.windows(3).any(|words| {
            match (words[0], words[1].parse::<u64>(), words[2].parse::<u64>()) {
                ("STORAGE", Ok(used), Ok(limit)) => limit > 0 && limit.saturating_sub(used) < 8,
                ("MESSAGE", Ok(used), Ok(limit)) => limit > 0 && used >= limit,
                _ => false,
            }
        }))
    }

    fn ask(&mut self, command: &str) -> Result<Vec<Response>> {
        self.connection.send(&format!("a {command}"))?;
        self.responses()
    }

    /// Up to the end of the command, or until the server wants more of it.
    fn responses(&mut self) -> Result<Vec<Response>> {
        let (mut all, mut bytes) = (Vec::new(), 0);
        loop {
            let mut response = Response::default();
            loop {
                let line = self.connection.line()?;
                let size = line
                    .strip_suffix('}')
                    .and_then(|it| it.rsplit_once('{')?.1.parse::<u32>().ok());
                bytes += line.len() + size.unwrap_or(0) as usize + size_of::<Response>();
                ensure!(bytes <= MOST_BYTES, "it sent more than 32 MB at once");
                response.text += &line;
                let Some(size) = size else { break };
                response.literal = self.connection.bytes(size as usize)?;
            }
            self.has_news |= response.text.ends_with(" EXISTS");
            match response.text.strip_prefix("a ") {
                _ if response.text.starts_with('+') => return Ok(all),
                Some(end) if end.starts_with("OK") => return Ok(all),
                Some(end) if end.contains("[UNAVAILABLE]") => bail!(Passing(text::line(end))),
                Some(end) => bail!("{}", text::line(end.trim_start_matches("NO "))),
                None => all.push(response),
            }
        }
    }
}
