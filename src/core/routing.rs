//! Which session a message from the phone is for. Where that is in doubt, the sender is asked.

use std::time::Duration;

use super::Time;

/// A word such as "a" or "add" is the start of many an id.
const SHORTEST_ID: usize = 8;
/// No name is longer, so a colon after this belongs to the text.
const LONGEST_NAME: usize = 120;
/// A message that took longer than this to arrive was held up by an outage.
const USUAL_DELAY: Duration = Duration::from_secs(5);

/// A session that runs now. `Id` tells it from every other, past or present.
#[derive(Clone, Debug)]
pub struct Candidate<Id> {
    pub id: Id,
    /// Its project, and the ways to write its place.
    pub names: Vec<String>,
    pub session_id: Option<String>,
    pub began: Time,
    /// When its state last changed.
    pub changed: Time,
    pub waits: bool,
    /// When its dialog opened or its turn ended. That time identifies the question.
    pub question: Option<Time>,
}

/// A ping that was on the phone when the message was written.
#[derive(Clone, Debug)]
pub struct Shown<Id> {
    pub session: Id,
    pub question: Time,
}

#[derive(Clone, Debug)]
pub struct Message<'a, Id> {
    pub text: &'a str,
    /// The latest time at which it can have been written.
    pub written: Time,
    /// The session of the ping that it is a reply to.
    pub quotes: Option<Id>,
    /// In this away period, oldest first.
    pub shown: Vec<Shown<Id>>,
    /// The names that pings have carried, also of sessions that have ended.
    pub known_names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Route<'a, Id> {
    pub to: Id,
    pub text: &'a str,
    /// For bare text: the one question that it may answer.
    pub answers: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Doubt<Id> {
    /// It seems to start with a name, and that is of no running session.
    UnknownName,
    /// It could be for any of these.
    Several(Vec<Id>),
    NobodyWaits,
    /// It was written before the session began, or before its question was shown.
    NotShown,
}

pub fn route<'a, Id: Clone + PartialEq>(
    message: &Message<'a, Id>,
    sessions: &[Candidate<Id>],
    now: Time,
) -> Result<Route<'a, Id>, Doubt<Id>> {
    let text = message.text.trim();
    let ids = |found: &[&Candidate<Id>]| found.iter().map(|session| session.id.clone()).collect();
    let named = splits(text).rev().find_map(|(name, rest)| {
        let found: Vec<_> = sessions.iter().filter(|session| session.is_called(name)).collect();
        (!found.is_empty()).then_some((found, rest))
    });
    match (named, &message.quotes) {
        (None, Some(quoted)) => Ok(Route { to: quoted.clone(), text, answers: None }),
        (Some((found, rest)), Some(quoted)) => match found.iter().any(|one| one.id == *quoted) {
            true => Ok(Route { to: quoted.clone(), text: rest.trim(), answers: None }),
            false => Err(Doubt::Several([ids(&found), vec![quoted.clone()]].concat())),
        },
        (Some((found, rest)), None) => match found[..] {
            // In `api:2: yes` the name is `api:2`, and no session has that.
            _ if rest.split(' ').next().is_some_and(|word| word.ends_with(':')) => {
                Err(Doubt::UnknownName)
            }
            [only] if only.began > message.written => Err(Doubt::NotShown),
            [only] => Ok(Route { to: only.id.clone(), text: rest.trim(), answers: None }),
            _ => Err(Doubt::Several(ids(&found))),
        },
        (None, None) => {
            let waiting: Vec<_> = sessions.iter().filter(|session| session.waits).collect();
            let names = sessions.iter().flat_map(|session| &session.names);
            let names: Vec<_> = names.chain(&message.known_names).collect();
            match waiting[..] {
                _ if has_address(text, &names) => Err(Doubt::UnknownName),
                [] => Err(Doubt::NobodyWaits),
                [only] if starts_with_another_name(text, only, &names) => Err(Doubt::UnknownName),
                [only] if was_the_open_question(only, message, sessions, now) => {
                    Ok(Route { to: only.id.clone(), text, answers: only.question })
                }
                [_] => Err(Doubt::NotShown),
                _ => Err(Doubt::Several(ids(&waiting))),
            }
        }
    }
}

impl<Id> Candidate<Id> {
    fn is_called(&self, name: &str) -> bool {
        let name = name.trim().to_lowercase();
        let is_its_id =
            self.session_id.as_deref().map(str::to_lowercase).is_some_and(|id| {
                id == name || (name.len() >= SHORTEST_ID && id.starts_with(&name))
            });
        !name.is_empty() && (is_its_id || self.names.iter().any(|own| own.to_lowercase() == name))
    }
}

/// Each way to read the text as `NAME: rest`, shortest name first. A URL's colon gives none.
fn splits(text: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    let start = text.lines().next().unwrap_or_default();
    let colons = start[..start.floor_char_boundary(LONGEST_NAME)].match_indices([':', '：']);
    let splits = colons.map(|(at, colon)| (&text[..at], &text[at + colon.len()..]));
    splits.filter(|(_, rest)| !rest.starts_with("//"))
}

/// Whether a colon follows a single word, or words that are like a session's name.
fn has_address(text: &str, names: &[&String]) -> bool {
    splits(text).any(|(before, rest)| {
        let is_time = before.ends_with(char::is_numeric) && rest.starts_with(char::is_numeric);
        let words: Vec<_> = before.split_whitespace().collect();
        let is_name = |word: &&str| names.iter().any(|name| resembles(word, name));
        !is_time
            && (words.len() == 1
                || is_name(&before)
                || (words.len() <= 3 && words.iter().any(is_name)))
    })
}

/// As in `api yes` or `@api, yes`, when `api` is not the one that waits.
fn starts_with_another_name<Id>(text: &str, waiting: &Candidate<Id>, names: &[&String]) -> bool {
    let word = text.split(|c: char| c.is_whitespace() || ",;".contains(c)).next().unwrap_or(text);
    let is_own = waiting.names.iter().any(|own| letters(own) == letters(word));
    !is_own && names.iter().any(|name| resembles(word, name))
}

/// Whether its question was the last one shown, and no other can have been open beside it.
fn was_the_open_question<Id: PartialEq>(
    waiting: &Candidate<Id>,
    message: &Message<Id>,
    sessions: &[Candidate<Id>],
    now: Time,
) -> bool {
    let is_its_own =
        |shown: &Shown<Id>| shown.session == waiting.id && Some(shown.question) == waiting.question;
    let may_have_waited =
        |shown: &Shown<Id>| match sessions.iter().find(|session| session.id == shown.session) {
            Some(other) => other.id != waiting.id && other.changed > message.written,
            None => now.since(message.written) > USUAL_DELAY,
        };
    message.shown.last().is_some_and(is_its_own) && !message.shown.iter().any(may_have_waited)
}

fn letters(word: &str) -> String {
    word.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The same letters, or as a thumb would mistype them.
fn resembles(word: &str, name: &str) -> bool {
    let (word, name) = (letters(word), letters(name));
    let slips = match word.chars().count().min(name.chars().count()) {
        0 => return false,
        1..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    word.len() <= LONGEST_NAME && strsim::osa_distance(&word, &name) <= slips
}
