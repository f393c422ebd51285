//! What a look at the screen means for a session. It is the last resort, where no status says more.

use std::time::Duration;

use super::{Dialog, DialogKind, Event, Life, Phase, Session, Sight, State, Time};

/// How long an agent may take to draw what its hook has reported.
const DRAWS_WITHIN: Duration = Duration::from_millis(600);
/// Rest has to show at two looks, this far apart, to end a turn.
const RESTS_FOR: Duration = Duration::from_millis(200);
/// A prompt that was seen only once may be a flicker between two other screens.
const STEADY: Duration = Duration::from_millis(700);

impl Session {
    /// Nothing but its process and its screen is known.
    pub fn is_only_launched(&self) -> bool {
        self.identity.launched && self.heard.is_none() && self.witness.is_none()
    }

    /// No more than that it has started. A login may still be in the way.
    fn is_starting(&self) -> bool {
        self.is_only_launched()
            || (self.has_announced_start && self.identity.registry.is_none() && !self.has_started)
    }

    pub fn needs_screen(&self) -> bool {
        let has_no_status = self.process().is_some() && self.witness.is_none();
        // Such a prompt looks the same from now on, whatever the agent does.
        let is_settled = self.has_started && matches!(self.sight, Some((Sight::Prompt, _)));
        let is_open = if self.is_starting() { !is_settled } else { self.is_mid_turn() };
        has_no_status && self.life == Life::Running && self.ended.is_none() && is_open
    }

    /// `None` is a screen that says nothing.
    pub fn note_screen(&mut self, sight: Option<Sight>, now: Time) {
        let known = self.sight.take().filter(|(known, _)| Some(known) == sight.as_ref());
        let (heard, since) =
            (self.heard.unwrap_or_default(), known.map_or(now, |(_, since)| since));
        let since = since.max(heard);
        self.sight = sight.clone().map(|sight| (sight, since));
        let shows_prompt = matches!(sight, Some(Sight::Prompt | Sight::Works | Sight::Rests));
        let is_starting = self.is_starting();
        self.has_started |= shows_prompt && now.since(since) >= STEADY;
        if is_starting {
            let asked = match sight {
                Some(Sight::Asks(what)) if !self.has_started => {
                    Some(Dialog::new(DialogKind::Question, &what))
                }
                _ => None,
            };
            self.dialogs.retain(|open| asked.as_ref().is_some_and(|asked| asked.is_same(open)));
            self.dialogs.extend(
                asked.filter(|_| self.dialogs.is_empty()).map(|it| Dialog { at: now, ..it }),
            );
        } else if sight == Some(Sight::Rests)
            && self.phase == Phase::Turn
            && now.since(since) >= RESTS_FOR
            && now.since(heard) >= DRAWS_WITHIN
        {
            self.apply(Event::Interrupted, now);
        } else if shows_prompt {
            let is_hidden =
                |open: &Dialog| open.hold.as_ref().is_some_and(|hold| hold.hides_dialog);
            self.dialogs.retain(|open| is_hidden(open) || now.since(open.at) < DRAWS_WITHIN);
        }
    }

    pub(super) fn by_screen_alone(&self) -> Option<State> {
        match self.sight {
            _ if !self.dialogs.is_empty() => Some(State::NeedsYou),
            Some((Sight::Works, _)) => Some(State::Working),
            Some((Sight::Rests, _)) => Some(State::Idle),
            // An agent with a status file is about to say more, and its prompt is no sign of rest.
            Some((Sight::Prompt, _))
                if self.identity.registry.is_none() && self.identity.inner_pid.is_none() =>
            {
                Some(State::Idle)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::Identity;

    fn states(mut session: Session, sights: Vec<Option<Sight>>) -> Vec<&'static str> {
        let look = |(second, sight): (u64, _)| {
            session.note_screen(sight, Time(second * 1000));
            session.settle(Life::Running, None, Time(second * 1000));
            session.state().map_or("none", State::word)
        };
        (1..).zip(sights).map(look).collect()
    }

    #[test]
    fn a_choice_counts_only_before_the_prompt() {
        let (asks, rests) = (Some(Sight::Asks("Trust?".into())), Some(Sight::Rests));
        let launched = Session::new(Identity { launched: true, ..Identity::default() });
        let seen = states(launched, vec![None, asks.clone(), rests.clone(), rests, asks]);
        assert_eq!(seen, ["none", "needs-you", "idle", "idle", "none"]);
    }

    #[test]
    fn a_turn_with_no_closing_hook_ends_on_the_second_look_at_rest() {
        let (works, rests) = (Some(Sight::Works), Some(Sight::Rests));
        let turn = Session::after([Event::Prompted("go".into())]);
        let seen = states(turn, vec![rests.clone(), works, rests.clone(), rests]);
        assert_eq!(seen, ["working", "working", "working", "idle"]);
    }
}
