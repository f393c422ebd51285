//! Finds the session that a text from the phone is for, or asks which.

use anyhow::{Context, Result};

use super::ledger::{Reply, Sender};
use super::{Detail, overview};
use crate::core::Time;
use crate::core::routing::{self, Candidate, Doubt, Message};
use crate::hosts::Host;
use crate::ping::settings::Settings;
use crate::ping::shown::Shown;
use crate::sessions::store::Address;
use crate::sessions::{Board, Row, target};
use crate::sys;

pub enum Addressed {
    Reply(Box<Reply>),
    /// It is for no session, and the sender is told this.
    Answer(String),
}

pub struct Text<'a> {
    pub channel: &'a str,
    /// The service's id for it, and for the message that it replies to.
    pub id: &'a str,
    pub quotes: Option<&'a str>,
    pub words: &'a str,
    pub written: Time,
}

impl Text<'_> {
    /// `shown` is the channel's pings. The user cannot have meant one that came after the text.
    pub fn address(
        &self,
        shown: &[Shown],
        came_before: impl Fn(&Shown) -> bool,
    ) -> Result<Addressed> {
        let board = Board::load();
        let mut rows = board.rows();
        let detail = Settings::current()
            .route(self.channel)
            .map_or(Detail::Projects, |route| Detail::on(route.reach));
        if asks_for_status(self.words) {
            return Ok(Addressed::Answer(overview(&rows, &board.hosts, detail)));
        }
        // While a host is out of reach, its sessions must not be taken for ended ones.
        rows.extend(board.lost_rows());
        rows.retain(|row| row.session().is_some());
        let find = |id| shown.iter().rfind(|shown| shown.posted.id == id);
        let unknown = "that message is about no session. Reply to a session's own message";
        let quoted = self.quotes.map(|id| find(id).context(unknown)).transpose()?;
        let asked =
            |it: &Shown| Some(routing::Shown { session: it.to.clone(), question: it.question? });
        let message = Message {
            text: self.words,
            written: self.written,
            quotes: quoted.map(|quoted| quoted.to.clone()),
            shown: shown.iter().filter(|it| came_before(it)).filter_map(asked).collect(),
            known_names: shown.iter().flat_map(|it| [&it.project, &it.name]).cloned().collect(),
        };
        let candidates: Vec<_> =
            rows.iter().filter_map(|row| candidate(row, &rows, shown)).collect();
        let route = match routing::route(&message, &candidates, sys::now()) {
            Ok(route) => route,
            Err(doubt) => {
                return Ok(Addressed::Answer(ask_which(&doubt, rows, &board.hosts, detail)));
            }
        };
        let row = rows.iter().find(|row| row.address().as_ref() == Some(&route.to));
        let name = row.map(|row| detail.name(row)).or(quoted.map(|quoted| quoted.project.clone()));
        let from = Sender::Phone { channel: self.channel.into(), message: self.id.into() };
        let mut reply = Reply::new(from, route.to, name.unwrap_or_default(), route.text)?;
        reply.delivery.answers = route.answers;
        Ok(Addressed::Reply(Box::new(reply)))
    }
}

fn asks_for_status(words: &str) -> bool {
    let command = words.trim().split('@').next().unwrap_or_default().to_lowercase();
    ["/status", "/start", "/help"].contains(&command.as_str())
}

fn candidate(row: &Row, all: &[Row], shown: &[Shown]) -> Option<Candidate<Address>> {
    let (session, own) = (row.session()?, row.address()?);
    // A word that is another session's name is that one's, unless the latest ping with it was this one's.
    let is_same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
    let is_free = |word: &String| {
        let last = shown.iter().rfind(|ping| is_same(&ping.name, word));
        last.is_some_and(|ping| ping.to == own)
            || !all.iter().any(|it| it.name.place.is_empty() && is_same(&it.name.word, word))
    };
    let names = target::aliases(row).filter(is_free).chain([row.name.to_string()]);
    Some(Candidate {
        id: own.clone(),
        names: names.chain(target::places_of(row)).collect(),
        session_id: session.identity().id.clone(),
        began: session.began(),
        changed: session.since(),
        waits: row.waits(),
        question: session.waits_since(),
    })
}

fn ask_which(doubt: &Doubt<Address>, mut rows: Vec<Row>, hosts: &[Host], detail: Detail) -> String {
    let why = match doubt {
        _ if rows.is_empty() => return "There are no sessions.".into(),
        Doubt::UnknownName => "It seems to start with a name, and that does not say for sure.",
        Doubt::NobodyWaits => "None is waiting.",
        Doubt::NotShown => "You may have meant another question than the one that is open now.",
        Doubt::Several(choices) => {
            rows.retain(|row| row.address().is_some_and(|address| choices.contains(&address)));
            "It could be for several."
        }
    };
    rows.retain(|row| row.far.is_none_or(|far| far.host.is_linked()));
    format!(
        "Which session? {why} Send it again as \"NAME: text\", with a name or a place from these:\n{}",
        overview(&rows, hosts, detail.min(Detail::Names))
    )
}
