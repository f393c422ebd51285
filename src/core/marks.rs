//! What the user says about a session: seen, unread, dismissed, muted.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Phase, Session, State, Time};

/// A pane that is left sooner than this was only passed through.
const DWELL: Duration = Duration::from_millis(1500);

/// What tmux's clients tell of the user's presence at a pane.
#[derive(Clone, Copy, Default)]
pub struct Attention {
    /// Since when a client that is in use has shown the pane.
    pub arrived: Option<Time>,
    pub last_input: Option<Time>,
    /// When tmux was asked.
    pub as_of: Time,
}

impl Attention {
    pub fn is_looking(self) -> bool {
        self.arrived.is_some() && self.undecided_until().is_none()
    }

    /// When to ask tmux again whether a user who has just arrived has stayed.
    pub fn undecided_until(self) -> Option<Time> {
        self.arrived.map(|arrived| arrived + DWELL).filter(|stayed| *stayed > self.as_of)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    Seen,
    Unread,
    Dismissed,
    MutedUntil(Option<Time>),
}

impl Session {
    pub fn note_attention(&mut self, attention: Attention) {
        // Only what tmux said after the turn's end shows who saw it.
        let is_fresh = attention.as_of >= self.since();
        // After `unread`, the user has to leave and come back.
        let counts = attention.arrived > self.unread_at.filter(|at| *at >= self.since());
        self.seen |=
            attention.is_looking() && is_fresh && counts && self.state() == Some(State::Done);
        for dialog in &mut self.dialogs {
            // Somebody at the pane cannot see such a dialog until its hook stops waiting.
            let is_wanted = attention.last_input > Some(dialog.at);
            dialog.hold.take_if(|hold| hold.hides_dialog && hold.answer.is_none() && is_wanted);
        }
    }

    pub fn is_muted(&self, now: Time) -> bool {
        self.muted_until > Some(now)
    }

    /// The error says why the mark does not apply.
    pub fn mark(&mut self, mark: Mark, now: Time) -> Result<(), &'static str> {
        let is_by_hand = self.process().is_none() && self.relay().is_none();
        match (mark, self.state()) {
            (Mark::MutedUntil(until), _) => self.muted_until = until,
            (Mark::Unread, Some(State::Done)) => (self.seen, self.unread_at) = (false, Some(now)),
            (Mark::Unread, _) => return Err("is not done, so it has nothing to read"),
            (Mark::Seen, state) => self.seen |= state == Some(State::Done),
            (Mark::Dismissed, Some(State::Done)) if !is_by_hand => self.seen = true,
            (Mark::Dismissed, Some(State::Working)) if !is_by_hand => return Err("is at work"),
            (Mark::Dismissed, Some(State::NeedsYou)) if !is_by_hand && !self.has_failed() => {
                return Err("has a dialog open, which only an answer closes");
            }
            (Mark::Dismissed, Some(State::Idle) | None) => {}
            (Mark::Dismissed, _) => {
                self.come_to_rest(Phase::Idle, None);
                self.turn.message.clear();
                self.tasks.retain(|_| !is_by_hand);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::Event;

    #[test]
    fn only_a_stay_counts_and_after_unread_only_a_new_one() {
        let mut session = Session::after([Event::stopped(None, None)]);
        let look = |session: &mut Session, arrived, as_of| {
            session.note_attention(Attention {
                arrived: Some(Time(arrived)),
                last_input: None,
                as_of: Time(as_of),
            });
            session.seen
        };
        assert_eq!([1000, 1600].map(|as_of| look(&mut session, 100, as_of)), [false, true]);
        session.mark(Mark::Unread, Time(2000)).unwrap();
        assert_eq!([100, 3000].map(|arrived| look(&mut session, arrived, 9000)), [false, true]);
    }
}
