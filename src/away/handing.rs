//! Gives a reply to a session of this machine, in whichever way that takes one.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::typing;
use crate::agent;
use crate::core::delivery::{Delivery, Stage};
use crate::sessions::store::{self, Key};
use crate::sessions::{Board, Changes};
use crate::sys;

/// How long an agent may take to draw its prompt after its turn has ended.
const REDRAW: Duration = Duration::from_millis(300);

fn has_pane(board: &Board, key: &Key) -> bool {
    let is_open = board.records.get(&key.record).is_some_and(|record| !record.closed);
    (is_open && key.record.place().is_some())
        || board.far(key).is_some_and(|far| far.told.server.is_some())
}

/// If that is `Handed`, the session is ready for it on return.
pub fn due_stage(board: &Board, to: &Key, delivery: &Delivery) -> Stage {
    let session = board.session(to);
    let next = delivery.next_stage(session, has_pane(board, to), sys::now());
    if let (Stage::Handed(_), Some(session), None) = (&next, session, to.far()) {
        std::thread::sleep((session.since() + REDRAW).since(sys::now()));
    }
    next
}

pub fn hand_over(board: &Board, to: &Key, text: &str) -> Result<()> {
    let session = board.session(to).context("the agent has exited")?;
    if session.has_stop_hold() {
        let given = store::change(to, |session| session.give_reply(text))?;
        ensure!(given == Some(true), "its hook has stopped waiting");
        return Ok(());
    }
    let agent = agent::of(session.identity());
    let process = session.process().context("no agent process is known for it")?;
    agent.queue_reply(session, text).unwrap_or_else(|| {
        let place = to.record.pane().filter(|_| has_pane(board, to));
        let place = place.context("it has no pane, and its turn did not end in away mode")?;
        typing::submit(&place, agent, process, text)
    })
}

/// For another machine, which does the waiting itself. `Waiting` means that nothing was typed.
pub fn deliver_now(to: &Key, asked: &Delivery) -> Stage {
    let mut delivery = match Delivery::new(&asked.text, asked.conversation.clone()) {
        Ok(checked) => Delivery { answers: asked.answers, stage: Stage::Waiting, ..checked },
        Err(why) => return Stage::Failed(why),
    };
    let changes = Changes::subscribe();
    loop {
        let board = Board::look_here();
        match due_stage(&board, to, &delivery) {
            next if next == delivery.stage && next != Stage::Waiting => {
                _ = changes.wait(Duration::from_secs(1))
            }
            next @ Stage::Handed(_) => match hand_over(&board, to, &delivery.text) {
                Ok(()) => delivery.stage = next,
                Err(why) => return Stage::Failed(format!("{why:#}")),
            },
            last => return last,
        }
    }
}
