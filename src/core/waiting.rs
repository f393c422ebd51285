//! When `wait` returns. A state that is left from before the coming turn does not count.

use std::time::Duration;

use super::{NO_AGENT, Session, State, Time};

/// An answered dialog closes within this time. After it, the key was none that answers.
const ANSWER_TAKES: Duration = Duration::from_secs(3);

pub struct Waiter {
    until: Vec<State>,
    /// The state of this moment counts, whatever is coming.
    takes_any: bool,
    began: Time,
    has_worked: bool,
}

impl Waiter {
    pub fn new(until: Vec<State>, takes_any: bool, now: Time) -> Waiter {
        Waiter { until, takes_any, began: now, has_worked: false }
    }

    /// It has seen a turn, so this is the session to stay with.
    pub fn has_worked(&self) -> bool {
        self.has_worked
    }

    /// `is_entered` says that Enter was sent to its pane since the state began.
    pub fn is_reached(
        &mut self,
        state: State,
        session: Option<&Session>,
        is_entered: bool,
        now: Time,
    ) -> bool {
        self.has_worked |= state == State::Working;
        let is_stale = match state {
            State::Working => false,
            State::NeedsYou if !session.is_some_and(Session::has_failed) => {
                is_entered && now.since(self.began) < ANSWER_TAKES
            }
            State::Idle if self.until != [State::Idle] && !self.has_worked => {
                is_entered || session.is_some_and(Session::awaits_first_turn)
            }
            _ => is_entered,
        };
        self.until.contains(&state) && (self.takes_any || !is_stale)
    }
}

impl Session {
    fn awaits_first_turn(&self) -> bool {
        let is_agent = self.identity.agent != NO_AGENT || self.identity.reporter.is_some();
        is_agent && (self.turn.prompted, self.turn.stopped) == Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::Event;
    use State::{Done, Idle, NeedsYou, Working};

    #[test]
    fn only_a_state_that_no_turn_is_about_to_replace_counts() {
        let (fresh, interrupted) =
            (vec![Event::Started], vec![Event::Prompted("go".into()), Event::Interrupted]);
        let (done, failed) = (vec![Event::stopped(None, None)], vec![Event::Failed("500".into())]);
        let asks = vec![Event::Set(NeedsYou, "which?".into())];
        let any = [Done, NeedsYou, Idle];
        for (events, until, is_entered, now, is_reached) in [
            (&fresh, &any[..], false, 0, false),
            (&fresh, &[Idle], false, 0, true),
            (&interrupted, &any, false, 0, true),
            (&interrupted, &any, true, 0, false),
            (&done, &any, false, 0, true),
            (&done, &any, true, 60_000, false),
            (&done, &[Working], false, 0, false),
            (&failed, &any, true, 60_000, false),
            (&asks, &any, true, 0, false),
            (&asks, &any, true, 3000, true),
        ] {
            let (session, mut waiter) =
                (Session::after(events.clone()), Waiter::new(until.into(), false, Time(0)));
            let found =
                waiter.is_reached(session.state().unwrap(), Some(&session), is_entered, Time(now));
            assert_eq!(found, is_reached, "{events:?} {until:?} {is_entered} {now}");
        }
    }
}
