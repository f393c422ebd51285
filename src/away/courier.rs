//! Takes each reply to its session, at most once, and tells the sender what came of it.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::ledger::{self, Reply, Sender, Stage};
use super::typing;
use crate::board::Board;
use crate::changes::Changes;
use crate::core::{Agent, Answer, Life, Phase, Session, State, Status, Time, text};
use crate::modes::Modes;
use crate::ping::channel::http;
use crate::ping::door;
use crate::ping::settings::Settings;
use crate::store;
use crate::sys::{self, child, log, process};
use crate::track::Place;

/// Without its daemon, Codex looks at its queue every ten seconds.
const CONFIRMATION: Duration = Duration::from_secs(15);
/// A receipt that cannot be sent for this long is dropped.
const RECEIPT_KEPT: Duration = Duration::from_secs(3600);

pub fn run() {
    let has_work =
        || Modes::load().is_away() || ledger::current().replies.iter().any(is_ours_to_finish);
    let Some(changes) = has_work().then(Changes::follow) else { return };
    let mut next_receipt = Time(0);
    while has_work() {
        let replies = ledger::current().replies;
        let mut busy = Vec::new();
        for reply in &replies {
            // A session takes one reply at a time, in order.
            if !busy.contains(&&reply.to)
                && log::failure(advance(reply.clone(), &mut next_receipt)) != Some(true)
            {
                busy.push(&reply.to);
            }
        }
        changes.wait(if replies.is_empty() { Changes::LONGEST } else { Duration::from_secs(1) });
        // Each round looks at every server, so a stream of changes must not set the pace.
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// `reply` takes its own receipt.
fn is_ours_to_finish(reply: &Reply) -> bool {
    !has_listener(reply) || !matches!(reply.stage, Stage::Over(..))
}

/// Whether it came from a `reply` command that is still running.
fn has_listener(reply: &Reply) -> bool {
    matches!(reply.from, Sender::Command(command) if !process::is_gone(command))
}

fn tell(reply: &Reply) -> Result<()> {
    let Sender::Phone { channel, message } = &reply.from else { return Ok(()) };
    let route = Settings::current().route(channel);
    let inbox = route.as_ref().and_then(|route| route.channel.inbox());
    inbox
        .zip(reply.receipt())
        .map_or(Ok(()), |(inbox, receipt)| door::say(inbox, &receipt, Some(message)))
}

/// Returns whether the reply is over. A service that asked for a pause gets it until `next_receipt`.
fn advance(mut reply: Reply, next_receipt: &mut Time) -> Result<bool> {
    if !matches!(reply.stage, Stage::Over(..)) {
        let stage = next_stage(&reply)
            .unwrap_or_else(|why| Stage::Over(Err(format!("{why:#}")), sys::now()));
        if stage != reply.stage {
            reply.stage = stage;
            save(&reply)?;
            if reply.stage == Stage::Waiting {
                tell(&reply)?;
            }
        }
    }
    let Stage::Over(_, at) = reply.stage else { return Ok(false) };
    if sys::now() < *next_receipt {
        return Ok(true);
    }
    let told = tell(&reply);
    let pause = told.err().and_then(|error| http::retry_pause(&error, 1));
    *next_receipt = sys::now() + pause.unwrap_or_default();
    let again = has_listener(&reply) || pause.is_some();
    if !again || sys::now().since(at) > RECEIPT_KEPT {
        ledger::forget(&reply.id)?;
    }
    Ok(true)
}

fn save(reply: &Reply) -> Result<()> {
    let saved = ledger::change(|ledger| {
        ledger
            .replies
            .iter_mut()
            .find(|known| known.id == reply.id)
            .map(|known| *known = reply.clone())
    });
    saved?.context("the reply was lost")
}

fn next_stage(reply: &Reply) -> Result<Stage> {
    let (board, now) = (Board::load(), sys::now());
    let session = board.session(&reply.to.key).filter(|session| session.state().is_some());
    let session = session.context("the agent has exited")?;
    // Codex names a new conversation only at its first prompt, which this reply may have been.
    let was_first = reply.to.session_id.is_none() && matches!(reply.stage, Stage::Handed(_));
    ensure!(
        session.id == reply.to.session_id || was_first,
        "that conversation has ended, and another has taken its place"
    );
    if let Stage::Handed(at) = reply.stage {
        let start = |words: &str| {
            text::line(words).chars().filter(|c| !c.is_whitespace()).collect::<String>()
        };
        let ours: String = start(&reply.text).chars().take(24).collect();
        if session.turn.prompted >= at && start(&session.turn.prompt).contains(&ours) {
            return Ok(Stage::Over(Ok(()), now));
        }
        ensure!(
            now.since(at) < CONFIRMATION,
            "it was handed over, but the agent has not taken it up; look before you send it again"
        );
        return Ok(reply.stage.clone());
    }
    let is_still_wanted = || {
        let away_since = Modes::load().away_since;
        ensure!(away_since.is_some() && away_since == reply.away_since, "away mode was turned off");
        ensure!(
            matches!(reply.from, Sender::Phone { .. }) || has_listener(reply),
            "it was withdrawn"
        );
        Ok(())
    };
    is_still_wanted()?;
    ensure!(
        reply.answers.is_none() || reply.answers == session.waits_since(),
        "what you were answering is no longer open"
    );
    ensure!(session.life == Life::Running, "the agent is suspended");
    let has_dialog = session.state() == Some(State::NeedsYou) && !session.has_failed();
    ensure!(
        !has_dialog || reply.stage == Stage::Waiting,
        "a dialog is open, and has to be answered first"
    );
    let only_a_job_runs = session.witness.is_some_and(|witness| witness.status == Status::Shell)
        && reply.to.key.record.place().is_some();
    if has_dialog || (session.state() == Some(State::Working) && !only_a_job_runs) {
        return Ok(Stage::Waiting);
    }
    // The turn's last frame may not be drawn yet.
    std::thread::sleep(Duration::from_millis(300).saturating_sub(now.since(session.shown.since)));
    is_still_wanted()?;
    let handed = Reply { stage: Stage::Handed(now), ..reply.clone() };
    save(&handed)?;
    hand_over(reply, session, &board)?;
    Ok(handed.stage)
}

fn hand_over(reply: &Reply, session: &Session, board: &Board) -> Result<()> {
    let key = &reply.to.key;
    if session.stop_hold.is_some() {
        let answer = Answer::Text(reply.text.clone());
        let given = store::change(key, |session| {
            session.stop_hold.as_mut().map(|hold| hold.answer = Some(answer))
        })?;
        return given.flatten().context("its hook has stopped waiting");
    }
    ensure!(
        !session.turn.is_final,
        "it has no pane, and takes only {} replies in a row unless it uses a tool",
        session.turn.sent_back
    );
    let agent = session.process.context("no agent process is known for it")?;
    // After an interruption Codex holds its queue until the user's next turn, so then it is typed.
    let has_queue = session.agent == Agent::Codex && session.phase != Phase::Idle;
    if let Some(thread) = session.id.as_deref().filter(|_| has_queue) {
        let mut codex =
            Command::new(process::executable(agent.pid, "codex").unwrap_or("codex".into()));
        codex.args(["queue", "--thread", thread, &format!("--message={}", reply.text)]);
        codex.envs(process::variable(agent.pid, "CODEX_HOME").map(|home| ("CODEX_HOME", home)));
        return child::run(&mut codex, None, child::within(Duration::from_secs(10)))
            .map(drop)
            .context("codex queue failed");
    }
    match Place::of(&key.record).filter(|_| !board.records[&key.record].closed) {
        Some(place) => typing::submit(&place, agent, &reply.text),
        None => bail!("it has no pane, and its turn ended before away mode began"),
    }
}
