//! Hands a mail to the user's own server (RFC 6409).

use anyhow::{Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::connection::{Connection, Login, Passing, Server};
use crate::core::text;

/// It says nothing about this machine.
const HELLO: &str = "EHLO [127.0.0.1]";
const MOST_LINES: usize = 100;

pub struct Smtp(Connection);

impl Smtp {
    pub fn open(server: &Server, login: &Login) -> Result<Smtp> {
        let mut smtp = Smtp(Connection::open(server)?);
        smtp.response()?;
        if server.starttls {
            ensure!(smtp.ask(HELLO)?.to_uppercase().contains("STARTTLS"), "it offers no TLS");
            smtp.ask("STARTTLS")?;
            smtp = Smtp(smtp.0.secure(server)?);
        }
        let offers = smtp.ask(HELLO)?.to_uppercase();
        let steps = if offers.lines().any(|line| line.contains("AUTH") && line.contains("PLAIN")) {
            vec![format!("AUTH PLAIN {}", login.sasl_plain())]
        } else {
            vec![
                "AUTH LOGIN".into(),
                STANDARD.encode(&login.user),
                STANDARD.encode(&login.password),
            ]
        };
        match steps.iter().try_for_each(|step| smtp.ask(step).map(drop)) {
            Err(error) if !error.is::<Passing>() => Err(login.refusal(&error.to_string())),
            outcome => outcome.map(|()| smtp),
        }
    }

    /// The lines of `mail` end in CRLF.
    pub fn send(mut self, from: &str, to: &str, mail: &str) -> Result<()> {
        for step in [format!("MAIL FROM:<{from}>"), format!("RCPT TO:<{to}>"), "DATA".into()] {
            self.ask(&step)?;
        }
        self.0.send(&format!("{}\r\n.", mail.trim_end().replace("\n.", "\n..")))?;
        // Without an answer it may have been taken, and then it must not be sent again.
        let first = self.0.line().map_err(|why| anyhow!("{why}, so it may not have been sent"))?;
        self.rest_of_response(first)?;
        let _ = self.0.send("QUIT");
        Ok(())
    }

    fn ask(&mut self, command: &str) -> Result<String> {
        self.0.send(command)?;
        self.response()
    }

    fn response(&mut self) -> Result<String> {
        let first = self.0.line()?;
        self.rest_of_response(first)
    }

    fn rest_of_response(&mut self, first: String) -> Result<String> {
        let mut lines = vec![first];
        while lines[lines.len() - 1].get(3..4) == Some("-") && lines.len() < MOST_LINES {
            lines.push(text::line(&self.0.line()?));
        }
        let said = lines.join("\n");
        match said.chars().next() {
            Some('2' | '3') => Ok(said),
            Some('4') => bail!(Passing(text::line(&said))),
            _ => bail!("{}", text::line(&said)),
        }
    }
}
