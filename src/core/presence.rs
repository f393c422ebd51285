//! Which of several linked machines pings: the one where the user is.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Input over SSH was typed at another machine, so it counts as this much older.
const OVER_SSH: Duration = Duration::from_mins(5);
/// Older input says nothing about where the user is now.
const FORGOTTEN: Duration = Duration::from_mins(30);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    /// It has a channel that is on now, or the user has muted it.
    pub takes_pings: bool,
    pub is_away: bool,
    /// Since the last input to one of its tmux clients.
    pub idle: Option<Duration>,
}

impl Presence {
    pub fn note_input(&mut self, age: Duration, is_over_ssh: bool) {
        let age = if is_over_ssh { age + OVER_SSH } else { age };
        self.idle = self.idle.into_iter().chain([age]).min();
    }

    fn rank(self) -> impl Ord {
        (self.takes_pings, self.is_away, Reverse(self.idle.unwrap_or(FORGOTTEN).min(FORGOTTEN)))
    }

    /// `None` means this machine. In doubt it is another: that one's user has asked to see this one.
    pub fn choose<Id>(self, others: impl Iterator<Item = (Id, Presence)>) -> Option<Id> {
        let best = others.max_by_key(|(_, other)| other.rank());
        best.filter(|(_, other)| other.rank() >= self.rank()).map(|(id, _)| id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn used(seconds_ago: u64, is_over_ssh: bool) -> Presence {
        let mut presence = Presence { takes_pings: true, ..Presence::default() };
        presence.note_input(Duration::from_secs(seconds_ago), is_over_ssh);
        presence
    }

    #[test]
    fn the_ping_goes_where_the_user_is_and_where_it_can_be_shown() {
        let unattended = Presence { takes_pings: true, ..Presence::default() };
        let silent = Presence { takes_pings: false, ..used(0, false) };
        for (own, other, is_others) in [
            (unattended, unattended, true),
            (used(86_400, false), unattended, true),
            (used(5, false), used(60, false), false),
            (used(5, true), used(60, false), true),
            (used(5, true), used(900, false), false),
            (used(5, false), Presence { is_away: true, ..unattended }, true),
            (unattended, silent, false),
            (silent, unattended, true),
        ] {
            assert_eq!(
                own.choose([((), other)].into_iter()).is_some(),
                is_others,
                "{own:?} {other:?}"
            );
        }
    }
}
