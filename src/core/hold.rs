//! Hooks that wait for an answer from the phone: what each waits for, and what ends its wait.

use super::{Answer, Dialog, Event, Hold, Outcome, Phase, Session, Time};

impl Session {
    /// Ties a waiting hook to what its event has just opened. Of two for one event, the first wins.
    pub fn attach_hold(&mut self, event: &Event, hold: Hold) {
        let takes_reply = self.turn.outcome == Some(Outcome::Done) && !self.turn.is_final;
        let slot = match event {
            Event::Asked(asked) => {
                self.dialogs.iter_mut().find(|open| open.is_same(asked)).map(|open| &mut open.hold)
            }
            _ => takes_reply.then_some(&mut self.stop_hold),
        };
        slot.map(|slot| slot.get_or_insert(hold));
    }

    /// Gives the hook with this token the answer that a button's `choice` stands for.
    pub fn press(&mut self, token: &str, choice: &str) -> Option<Answer> {
        let is_bound = |hold: &Hold| hold.token == token && hold.answer.is_none();
        let dialog =
            self.dialogs.iter_mut().find(|open| open.hold.as_ref().is_some_and(is_bound))?;
        let answer = match choice {
            // Nobody can allow a request that could not be shown whole.
            "allow" if dialog.options.is_empty() && dialog.request.is_some() => Answer::Allow,
            "deny" => Answer::Deny,
            index => Answer::Text(dialog.options.get(index.parse::<usize>().ok()?)?.clone()),
        };
        Some(dialog.hold.as_mut()?.answer.insert(answer).clone())
    }

    pub fn has_stop_hold(&self) -> bool {
        self.stop_hold.is_some()
    }

    /// Returns whether a `Stop` hook was waiting for it.
    pub fn give_reply(&mut self, reply: &str) -> bool {
        self.stop_hold.as_mut().map(|hold| hold.answer = Some(Answer::Text(reply.into()))).is_some()
    }

    /// Ends the wait of the hook with this token, and applies its answer if it has one.
    pub fn end_hold(&mut self, token: &str, now: Time) -> Option<Answer> {
        if let Some(hold) = self.stop_hold.take_if(|hold| hold.token == token) {
            if let Some(Answer::Text(reply)) = &hold.answer {
                let continued = self.turn.continued + 1;
                self.apply(Event::Prompted(reply.clone()), now);
                self.turn.continued = continued;
            }
            return hold.answer;
        }
        let is_held =
            |dialog: &Dialog| dialog.hold.as_ref().is_some_and(|hold| hold.token == token);
        let index = self.dialogs.iter().position(is_held)?;
        let answer = self.dialogs[index].hold.take()?.answer?;
        self.dialogs.remove(index);
        if self.dialogs.is_empty() {
            self.phase = Phase::Turn;
        }
        // A new time makes the next dialog ping again, now with its own buttons.
        if let Some(next) = self.dialogs.iter_mut().rfind(|dialog| dialog.hold.is_some()) {
            next.at = now;
        }
        Some(answer)
    }
}
