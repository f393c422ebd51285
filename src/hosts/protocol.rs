//! The stream between two machines: after a greeting, one JSON value on each line.
//!
//! The far side only tells and answers. Nothing that it sends asks the near side to do anything.
//! A field that the reader does not know is ignored. Any other change needs a new version, and
//! that includes the fields of a mirrored `Session`.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::core::delivery::{Delivery, Stage};
use crate::core::schedule::Kind;
use crate::core::{Answer, Aside, Mark, Presence, Process, Session, Skew, Time, text};
use crate::sys::{self, log, notes};
use crate::tmux::{Capture, Keystroke};

pub const VERSION: u32 = 1;
/// Follows the program's name and version in the greeting, and is followed by the stream's versions.
pub const SPEAKS: &str = " speaks ";
/// The far side sends something at least this often.
pub const BEAT: Duration = Duration::from_secs(5);
/// After this the link counts as lost.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(13);

pub const MOST_LINE_BYTES: usize = 1 << 20;
pub const MOST_SESSIONS: usize = 2000;
pub const MOST_TERMINALS: usize = 256;
pub const MOST_PINGS: usize = 512;
const MOST_SCREEN_BYTES: usize = 256 << 10;
const MOST_COLUMNS: usize = 1000;

/// Of a machine, a tmux server, a session or a ping. It is safe in a file name, a command and a tmux format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Id, &'static str> {
        let is_valid = id.len() <= 48
            && id.starts_with(|c: char| c.is_ascii_hexdigit())
            && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        is_valid.then_some(Id(id)).ok_or("an id is up to 48 hexadecimal digits and dashes")
    }
}

impl Id {
    /// From a tag or a token of our own.
    pub fn of(digits: &str) -> Id {
        Id(digits.into())
    }

    /// It lasts as long as the state folder, and so as long as the times in there mean anything.
    pub fn of_this_machine() -> Id {
        let keep = |known: &mut Option<Id>| known.get_or_insert_with(|| Id(sys::token())).clone();
        let known = notes::current::<Option<Id>>("machine");
        known
            .or_else(|| log::failure(notes::update("machine", keep)))
            .unwrap_or_else(|| Id(sys::token()))
    }
}

impl std::ops::Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.0)
    }
}

#[derive(Serialize, Deserialize)]
pub enum FromFar {
    Hello(Hello),
    Session(Id, Box<FarSession>),
    Gone(Id),
    Terminals(Vec<Terminal>),
    /// By tag. It stands until it is withdrawn, and is sent again on each new link.
    Ping(Id, Box<FarPing>),
    Withdrawn(Id),
    /// The changes before it are whole as of this time. It is also the sign of life.
    Now(Time),
    /// A ping is due, and it asks for our `Presence`.
    WhoIsThere,
    Response(u64, Result<Response, String>),
}

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub machine: Id,
    pub now: Time,
    /// The path of `claude-state` there.
    pub program: String,
}

#[derive(Serialize, Deserialize)]
pub enum FromNear {
    Hello {
        version: u32,
        machine: Id,
    },
    /// Its away period, by when that began.
    Away(Option<Time>),
    /// The terminals that are in its panes, by pid. Each that is in view has the time since the last input.
    Views(HashMap<u32, Option<Duration>>),
    Presence(Presence),
    Request(Request),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FarSession {
    pub name: String,
    pub session: Session,
    /// Its tmux server.
    pub server: Option<Id>,
    pub location: Option<String>,
    pub window_name: Option<String>,
    pub in_front: bool,
    pub is_entered: bool,
}

/// A tmux client, or the terminal of a session outside tmux.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    pub process: Process,
    pub size: (u16, u16),
    pub began: Time,
    pub server: Option<Id>,
    /// The session on its screen.
    pub shows: Option<Id>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FarPing {
    /// A later ping with the same tag has another.
    pub id: Id,
    pub kind: Kind,
    /// It is only for a user who is away.
    pub is_recap: bool,
    pub about: Id,
    pub name: String,
    pub session: Session,
    pub used_tools: bool,
    pub summary: Option<String>,
    pub aside: Option<Aside>,
}

/// It is sent once, and never again after a failure. Its times are the far side's.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub number: u64,
    /// A link that stalled may deliver it long after the user has given up.
    pub expires: Time,
    pub session: Id,
    pub action: Action,
}

#[derive(Serialize, Deserialize)]
pub enum Action {
    Capture,
    /// `question` is the one that the user saw.
    Key {
        key: Keystroke,
        question: Option<Time>,
    },
    Mark(Mark),
    /// Has the tmux client with this pid show the session.
    Show(u32),
    Reply(Delivery),
    /// With a button's data.
    Press(String),
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    Done,
    Screen(Capture),
    Stage(Stage),
    Pressed(Option<Answer>),
}

impl FarSession {
    pub fn mirror(&self, skew: Skew) -> FarSession {
        FarSession {
            name: text::line(&self.name),
            session: self.session.mirror(skew),
            server: self.server.clone(),
            location: self.location.as_deref().map(text::line),
            window_name: self.window_name.as_deref().map(text::line),
            ..*self
        }
    }
}

impl FarPing {
    pub fn mirror(self, skew: Skew) -> FarPing {
        let aside = self.aside.map(|aside| match aside {
            Aside::SubagentDone(kind) => Aside::SubagentDone(text::line(&kind)),
            Aside::MovedTo(folder) => Aside::MovedTo(text::line(&folder)),
        });
        let (name, summary) = (text::line(&self.name), self.summary.as_deref().map(text::line));
        FarPing { name, session: self.session.mirror(skew), summary, aside, ..self }
    }
}

impl Action {
    pub fn with_their_times(mut self, skew: Skew) -> Action {
        if let Action::Key { question: Some(time), .. }
        | Action::Mark(Mark::MutedUntil(Some(time)))
        | Action::Reply(Delivery { answers: Some(time), .. }) = &mut self
        {
            *time = skew.to_theirs(*time);
        }
        self
    }

    /// How long its response may take.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(if matches!(self, Action::Reply(_)) { 40 } else { 6 })
    }
}

impl Response {
    pub fn made_harmless(self) -> Response {
        match self {
            Response::Screen(screen) => Response::Screen(Capture {
                text: text::styled_lines(&text::shorten(&screen.text, MOST_SCREEN_BYTES)),
                title: String::new(),
                cursor_column: screen.cursor_column.min(MOST_COLUMNS),
                shell: 0,
                ..screen
            }),
            Response::Stage(Stage::Failed(why)) => Response::Stage(Stage::Failed(text::line(&why))),
            other => other,
        }
    }
}
