//! Applies `unread`, `dismiss` and a session's mute, from the command line or the picker.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::store::{self, Key, Locked, Name};
use super::{Row, reconcile, watcher_link};
use crate::agent::Look;
use crate::core::{Mark, State};
use crate::hosts::protocol::Action;
use crate::sys::{self, child};
use crate::tmux;

pub const USUAL_MUTE: Duration = Duration::from_hours(1);

pub fn apply(row: &Row, mark: Mark) -> Result<()> {
    if let Some(far) = row.far {
        return far.ask(Action::Mark(mark)).map(drop);
    }
    let (Some(session), Some(key)) = (row.session(), row.key()) else {
        return apply_to_pane(row, mark);
    };
    let (now, deadline) = (sys::now(), child::within(tmux::TIMEOUT));
    // A parked session only shows a copy of its worker's turn.
    if let Some(worker) = session.parked().as_ref().and_then(|parked| parked.worker) {
        let key = Key { record: Name::without_pane(Some(worker), None), process: Some(worker) };
        store::change(&key, |worker| worker.mark(mark, now))?;
    }
    let mut locked = Locked::open(&key.record, deadline)?;
    reconcile::refresh(&mut locked.record, Look::at(now));
    let own =
        locked.record.session(key.process).with_context(|| format!("{} has ended", row.name))?;
    own.mark(mark, now).map_err(|why| anyhow!("{} {why}", row.name))?;
    reconcile::refresh(&mut locked.record, Look::at(now));
    reconcile::publish(&mut locked, row.server, deadline)?;
    drop(locked);
    watcher_link::notify(&key.record);
    Ok(())
}

/// For a state that another program wrote, the pane's options are all there is.
fn apply_to_pane(row: &Row, mark: Mark) -> Result<()> {
    let place = row.place().context("its pane has closed")?;
    let (option, value) = match (mark, row.state) {
        (Mark::MutedUntil(_), _) => {
            bail!("{} never pings: another program writes its state", row.name)
        }
        (Mark::Dismissed, _) => (tmux::STATE, Some(State::Idle.word())),
        (Mark::Seen, State::Done) => (tmux::SEEN, Some("1")),
        (Mark::Seen, _) => return Ok(()),
        (Mark::Unread, State::Done) => (tmux::SEEN, None),
        (Mark::Unread, _) => bail!("{} is not done, so it has nothing to read", row.name),
    };
    place.server.run([tmux::set_pane(&place.pane, option, value)]).map(drop)
}
