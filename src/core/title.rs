//! What a pane's title says, for an agent that shows its activity there.

use super::{Event, Phase, Session, Status, Time, Witness};

/// A pane's title, and a time no later than when it was read.
#[derive(Clone, Copy)]
pub struct Title<'a>(pub &'a str, pub Time);

/// How an agent writes its title.
pub struct TitleSigns {
    /// Whether it means that a dialog is open.
    pub waits: fn(&str) -> bool,
    pub works: fn(&str) -> bool,
}

impl Session {
    /// Returns the witness that the title is. A title without the session's mark also ends it.
    pub fn read_title(
        &mut self,
        signs: &TitleSigns,
        title: Option<Title>,
        now: Time,
    ) -> Option<Witness> {
        let known = self.witness;
        let fresh = title.filter(|Title(_, read)| known.is_none_or(|known| *read >= known.since));
        let Some(Title(title, read)) = fresh else { return known };
        let lacks_mark =
            self.identity.title_mark.as_ref().is_some_and(|mark| !title.contains(mark));
        if lacks_mark && Some(read) > self.heard {
            // The user has quit or begun a new conversation. The hook for that may be a minute late.
            self.apply(if title.is_empty() { Event::Ended } else { Event::Started }, now);
            (self.identity.id, self.identity.title_mark, self.identity.transcript) =
                (None, None, None);
        }
        let status = match () {
            () if (signs.waits)(title) => Status::Waiting,
            () if (signs.works)(title) => Status::Busy,
            () => Status::Idle,
        };
        let since = match (known.map(|known| known.status), status) {
            // Only a title that has shown activity proves that the agent keeps it up to date.
            (None, Status::Idle) => return None,
            (Some(before), _) if before == status => return known,
            // A turn's spinner began with its prompt, however late it is seen: it closes no dialog.
            (None | Some(Status::Idle), Status::Busy) if self.phase == Phase::Turn => {
                known.map_or(Time(0), |known| known.since).max(self.turn.prompted)
            }
            _ => read,
        };
        Some(Witness { status, since, stamp: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::{Dialog, DialogKind, Life, State};

    #[test]
    fn the_title_shows_an_approval_and_a_quit_but_a_late_spinner_closes_no_dialog() {
        let signs = TitleSigns {
            waits: |title| title.contains("[!]"),
            works: |title| title.contains(|c| ('*'..='*').contains(&c)),
        };
        let mut session = Session::after([Event::Prompted("go".into())]);
        session.apply(Event::Asked(Dialog::new(DialogKind::Permission, "ls")), Time(11));
        session.identity.title_mark = Some("id".into());
        let mut now = Time(20);
        let seen = ["id", "* id", "[!] id", "* id", ""].map(|title| {
            now.0 += 1;
            let witness = session.read_title(&signs, Some(Title(title, now)), now);
            session.settle(Life::Running, witness, now);
            (session.state(), session.dialogs.len())
        });
        let (asks, works) = (Some(State::NeedsYou), Some(State::Working));
        assert_eq!(seen, [(asks, 1), (works, 1), (asks, 1), (works, 0), (None, 0)]);
    }
}
