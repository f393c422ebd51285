//! The sessions of one pane, and what the watcher does with them as time passes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Life, Process, Session, State, Time};

/// An ended session is kept for `/clear`, which starts it again, and for its last ping.
const ENDED_KEPT: Duration = Duration::from_secs(1);
/// With no pane and no status file, only silence says that a session is over.
const SILENT_KEPT: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// One for each process. There are several only while an agent is suspended or has just ended.
    pub sessions: Vec<Session>,
    /// When a hook last reported.
    pub heard: Time,
    pub written: Written,
    /// When the pane's option was last written, or tried.
    pub written_at: Time,
    /// The pane's first process. It changes when the pane is respawned.
    pub shell: Option<u32>,
    /// The pane has closed, and these sessions live on without it.
    pub closed: bool,
}

/// What `@claude_state` holds, as far as we know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Written {
    #[default]
    Unknown,
    /// The server did not answer.
    Stalled,
    Word(Option<State>),
}

/// What tmux says of a pane.
#[derive(Clone, Copy)]
pub struct PaneFacts {
    /// `None` once it has exited, and `remain-on-exit` keeps the pane.
    pub shell: Option<u32>,
    pub state: Option<State>,
}

#[derive(Debug, PartialEq)]
pub enum Fate {
    Keep,
    KeepUntil(Time),
    Drop,
}

impl Record {
    /// The session that the pane shows: a running agent if there is one, else the last to report.
    pub fn front(&self) -> Option<&Session> {
        let runs = |session: &Session| session.process().is_some() && session.life == Life::Running;
        let shown = self.sessions.iter().filter(|session| session.state().is_some());
        shown.max_by_key(|session| (runs(session), session.heard))
    }

    pub fn state(&self) -> Option<State> {
        self.front()?.state()
    }

    /// The session that its pane shows needs you, or is done and unseen.
    pub fn waits(&self) -> bool {
        self.front().is_some_and(|front| front.state() <= Some(State::Done) && !front.seen)
    }

    pub fn session(&mut self, process: Option<Process>) -> Option<&mut Session> {
        self.sessions.iter_mut().find(|session| session.process() == process)
    }

    /// An agent that is known by its own hooks or status says more than its reports do.
    pub fn drop_second_hand(&mut self) {
        let runs = |it: &Session| {
            it.process().is_some() && it.life == Life::Running && it.state().is_some()
        };
        if self.sessions.iter().any(runs) {
            self.sessions.retain(|session| session.identity.reporter.is_none());
        }
    }

    /// Applies what tmux said at `as_of`, unless the pane was written since. `None`: it is gone.
    pub fn note_pane(&mut self, pane: Option<PaneFacts>, as_of: Time) {
        if as_of <= self.written_at {
            return;
        }
        let shell = pane.and_then(|pane| pane.shell);
        if shell.is_none() || self.shell.is_some_and(|known| Some(known) != shell) {
            // A state that was fed by hand has no process of its own, and ends with the pane's.
            self.sessions.retain(|session| session.process().is_some());
        }
        (self.shell, self.closed) = (shell, pane.is_none());
        self.written = Written::Word(pane.and_then(|pane| pane.state));
    }

    /// Whether it agrees with tmux, so that there is nothing to look into.
    pub fn agrees_with(&self, pane: Option<PaneFacts>) -> bool {
        let is_same = |pane: PaneFacts| {
            pane.shell.is_some()
                && (pane.shell, pane.state) == (self.shell, self.state())
                && self.written == Written::Word(pane.state)
        };
        !self.sessions.is_empty() && pane.is_some_and(is_same)
    }

    /// Whether it differs from `before` in more than the traces that every hook leaves.
    pub fn has_news_since(&self, mut before: Record) -> bool {
        let front = before.front().map(Session::process);
        before.heard = self.heard;
        for (old, new) in before.sessions.iter_mut().zip(&self.sessions) {
            old.heard = old.heard.and(new.heard);
            old.identity.transcript_size = new.identity.transcript_size;
        }
        before != *self || front != self.front().map(Session::process)
    }

    /// Only the watcher notes pings, and its last write may have met a full disk.
    pub fn keep_pings_of(&mut self, remembered: &Record) {
        for before in &remembered.sessions {
            if let Some(session) = self.session(before.process()) {
                session.pinged.clone_from(&before.pinged);
            }
        }
    }

    /// Whether it can be removed. A write to a pane that seemed lost can land late, so there it
    /// stays until tmux, asked at `as_of`, has agreed.
    pub fn is_finished(&self, has_pane: bool, as_of: Option<Time>) -> bool {
        let confirmed = self.written == Written::Word(None) && as_of > Some(self.written_at);
        self.sessions.is_empty() && (!has_pane || self.closed || confirmed)
    }
}

impl Session {
    /// `is_duplicate` means that it has no pane, and is shown elsewhere.
    pub fn fate(&self, has_pane: bool, is_duplicate: bool, now: Time) -> Fate {
        let is_silent = self.heard.is_some_and(|heard| now.since(heard) > SILENT_KEPT);
        // Dropped while its status file is there, it would be found again as a new session.
        let is_registered =
            self.identity.registry.is_some() && self.life != Life::Gone && self.witness.is_some();
        match self.ended.map(|ended| ended + ENDED_KEPT) {
            _ if !has_pane && self.witness.is_none() && is_silent => Fate::Drop,
            _ if is_duplicate && self.identity.job.is_none() => Fate::Drop,
            Some(until) if until > now => Fate::KeepUntil(until),
            Some(_) if !is_registered => Fate::Drop,
            _ => Fate::Keep,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::{Event, Identity};

    #[test]
    fn a_state_fed_by_hand_ends_with_its_panes_shell_once_tmux_agrees() {
        let mut record =
            Record { sessions: vec![Session::after([Event::Started])], ..Record::default() };
        let pane = |shell, state| Some(PaneFacts { shell: Some(shell), state });
        record.note_pane(pane(7, Some(State::Idle)), Time(1));
        assert!(record.agrees_with(pane(7, Some(State::Idle))));
        record.note_pane(pane(8, Some(State::Idle)), Time(2));
        assert!(record.sessions.is_empty() && !record.is_finished(true, Some(Time(2))));
        record.note_pane(pane(8, None), Time(3));
        assert!(record.is_finished(true, Some(Time(3))));
    }

    #[test]
    fn a_hook_is_news_unless_it_only_repeats_what_is_known() {
        let mut record = Record { sessions: vec![Session::default()], ..Record::default() };
        let (mut now, tool) = (Time(0), || Event::ToolUsed(None));
        let events =
            [Event::Interrupted, Event::Interrupted, tool(), tool(), Event::CompactionBegan];
        let news = events.map(|event| {
            let before = record.clone();
            now.0 += 10_000;
            record.heard = now;
            record.sessions[0].hear(Identity::default(), event, now);
            record.sessions[0].settle(Life::Running, None, now);
            record.has_news_since(before)
        });
        assert_eq!(news, [true, false, true, false, true]);
    }

    #[test]
    fn an_ended_session_is_kept_for_a_second() {
        let mut session = Session::after([Event::stopped(None, None)]);

        assert_eq!(session.fate(false, false, Time(10) + 2 * SILENT_KEPT), Fate::Drop);
        session.apply(Event::Ended, Time(20));
        let fates = [500, 1020].map(|now| session.fate(true, false, Time(now)));
        assert_eq!(fates, [Fate::KeepUntil(Time(1020)), Fate::Drop]);
    }
}
