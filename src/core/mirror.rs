//! A session as another machine gets it: its words and its times, with no process and no file.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::session::{Shown, Teammate};
use super::{Checkout, Dialog, Hold, Identity, NO_AGENT, Process, Reporter, Session, State};
use super::{Task, Time, Turn, Witness, text};

const MESSAGE_BYTES: usize = 64 << 10;
/// A longer request would be cut on a phone, and then nobody can allow it.
const REQUEST_BYTES: usize = 3500;
const MOST_DIALOGS: usize = 32;
const MOST_ITEMS: usize = 256;
const SOME_PROCESS: Process = Process { pid: 0, start: 0 };

/// How far our clock is ahead of another machine's, in milliseconds. [`Time`] zero means "never" on both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Skew(i64);

impl Skew {
    /// From what the two clocks showed at the same moment.
    pub fn between(ours: Time, theirs: Time) -> Skew {
        Skew(ours.0.wrapping_sub(theirs.0).cast_signed())
    }

    pub fn to_ours(self, theirs: Time) -> Time {
        if theirs == Time(0) { theirs } else { Time(theirs.0.saturating_add_signed(self.0)) }
    }

    pub fn to_theirs(self, ours: Time) -> Time {
        if ours == Time(0) { ours } else { Time(ours.0.saturating_sub_signed(self.0)) }
    }

    /// A question is known by its time, so a new measurement counts only if it is a second off.
    pub fn or_if_stale(self, measured: Skew) -> Skew {
        if self.0.abs_diff(measured.0) < 1000 { self } else { measured }
    }
}

impl Session {
    /// Both machines make this copy: one to send no more than is needed, the other to trust none of it.
    pub fn mirror(&self, skew: Skew) -> Session {
        let (time, turn) = (|time| skew.to_ours(time), &self.turn);
        let task = |task: &Task| Task {
            id: text::line(&task.id),
            what: text::line(&task.what),
            process: None,
            since: time(task.since),
            ..*task
        };
        let teammate = |it: &Teammate| Teammate {
            name: String::new(),
            resting: it.resting,
            process: it.process.and(Some(SOME_PROCESS)),
        };
        Session {
            identity: self.identity.mirror(),
            life: self.life,
            name: line(&self.name),
            first_request: line(&self.first_request),
            began: time(self.began),
            phase: self.phase,
            turn: Turn {
                prompt: String::new(),
                prompted: time(turn.prompted),
                stopped: time(turn.stopped),
                message: self.mirrored_message(),
                notified_by: line(&turn.notified_by),
                retry: line(&turn.retry),
                ..*turn
            },
            is_off_screen: self.is_off_screen,
            compacting: self.compacting,
            dialogs: self.dialogs.iter().take(MOST_DIALOGS).map(|it| it.mirror(skew)).collect(),
            tasks: self.tasks.iter().take(MOST_ITEMS).map(task).collect(),
            schedules: lines(&self.schedules),
            teammates: self.teammates.iter().take(MOST_ITEMS).map(teammate).collect(),
            ended: self.ended.map(time),
            witness: self.witness.map(|it| Witness { since: Time(0), stamp: None, ..it }),
            shown: Shown { state: self.state(), since: time(self.since()), ..Shown::default() },
            seen: self.seen,
            unread_at: self.unread_at.map(time),
            muted_until: self.muted_until.map(time),
            ..Session::default()
        }
    }

    /// Only a reply has several lines. An error is shown as it is.
    fn mirrored_message(&self) -> String {
        match self.turn.outcome {
            Some(super::Outcome::Failed | super::Outcome::Paused) => text::line(&self.turn.message),
            _ => text::lines(&text::shorten(&self.turn.message, MESSAGE_BYTES)),
        }
    }

    /// Stands in for a pane whose state another program wrote.
    pub fn of_pane(identity: Identity, state: State, seen: bool, since: Time) -> Session {
        let shown = Shown { state: Some(state), since, ..Shown::default() };
        Session { shown, seen, ..Session::new(Identity { agent: NO_AGENT.into(), ..identity }) }
    }
}

impl Identity {
    fn mirror(&self) -> Identity {
        let Checkout { root, is_linked, branch, .. } = &self.checkout;
        Identity {
            agent: text::line(&self.agent),
            id: line(&self.id),
            cwd: self.cwd.as_deref().map(path),
            project: text::line(&self.project),
            checkout: Checkout {
                root: path(root),
                git_folder: None,
                is_linked: *is_linked,
                branch: line(branch),
            },
            reporter: self.reporter.as_ref().map(|it| Reporter { app: line(&it.app), relay: None }),
            ..Identity::default()
        }
    }
}

impl Dialog {
    fn mirror(&self, skew: Skew) -> Dialog {
        let is_whole = |it: &String| it.len() <= REQUEST_BYTES && text::lines(it) == *it;
        let is_token = |it: &str| it.len() == 32 && it.bytes().all(|byte| byte.is_ascii_hexdigit());
        let hold = self.hold.as_ref().filter(|hold| is_token(&hold.token));
        Dialog {
            request: self.request.clone().filter(is_whole),
            options: lines(&self.options),
            at: skew.to_ours(self.at),
            hold: hold.map(|it| Hold {
                token: it.token.clone(),
                hook: SOME_PROCESS,
                hides_dialog: false,
                answer: None,
            }),
            ..Dialog::new(self.kind, &self.subject)
        }
    }
}

fn line(words: &Option<String>) -> Option<String> {
    words.as_deref().map(text::line)
}

fn lines(all: &[String]) -> Vec<String> {
    all.iter().take(MOST_ITEMS).map(|words| text::line(words)).collect()
}

fn path(path: &Path) -> PathBuf {
    text::line(&path.to_string_lossy()).into()
}
