//! The stages by which a reply reaches its session, at most once, and what its sender is told.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Life, Session, State, Status, Time, text};

/// An agent may look at its queue of prompts only every ten seconds.
const CONFIRMATION: Duration = Duration::from_secs(15);
/// What tmux takes in one command, with room to spare.
const MOST_BYTES: usize = 8000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub text: String,
    /// The id of the conversation that it is for.
    pub conversation: Option<String>,
    /// The only question that it may answer, if its sender named no session.
    pub answers: Option<Time>,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    New,
    /// The agent works, and the reply waits for the end of its turn.
    Waiting,
    /// It is saved at this stage before anything is typed, so that nothing is ever typed twice.
    Handed(Time),
    Delivered,
    Failed(String),
}

impl Delivery {
    pub fn new(words: &str, conversation: Option<String>) -> Result<Delivery, String> {
        let text = text::lines(words).trim().to_owned();
        match text.len() {
            0 => Err("the reply is empty".into()),
            1..=MOST_BYTES => Ok(Delivery { text, conversation, answers: None, stage: Stage::New }),
            _ => Err(format!("the reply is longer than {MOST_BYTES} bytes")),
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Delivered | Stage::Failed(_))
    }

    /// The stage that it is due for. On a change to `Handed`, the caller has to hand it over.
    pub fn next_stage(&self, session: Option<&Session>, has_pane: bool, now: Time) -> Stage {
        let fail = |why: &str| Stage::Failed(why.into());
        let Some(session) = session.filter(|session| session.state().is_some()) else {
            return fail("the agent has exited");
        };
        let has_dialog = session.state() == Some(State::NeedsYou) && !session.has_failed();
        let only_a_job_runs =
            has_pane && session.witness.is_some_and(|it| it.status == Status::Shell);
        // A new conversation may get its id only with its first prompt, which this reply was.
        let may_be_new = self.conversation.is_none() && matches!(self.stage, Stage::Handed(_));
        let is_taken_up = |at| session.turn.prompted >= at && self.is_in(&session.turn.prompt);
        match self.stage {
            _ if session.identity.id != self.conversation && !may_be_new => {
                fail("that conversation has ended, and another has taken its place")
            }
            Stage::Handed(at) if is_taken_up(at) => Stage::Delivered,
            Stage::Handed(at) if now.since(at) < CONFIRMATION => Stage::Handed(at),
            Stage::Handed(_) => fail(
                "it was handed over, but the agent has not taken it up; look before you send it again",
            ),
            _ if self.answers.is_some() && self.answers != session.waits_since() => {
                fail("what you were answering is no longer open")
            }
            _ if session.is_off_screen => fail("its pane shows another conversation"),
            _ if session.life != Life::Running => fail("the agent is suspended"),
            Stage::New if has_dialog => fail("a dialog is open, and has to be answered first"),
            _ if has_dialog || (session.state() == Some(State::Working) && !only_a_job_runs) => {
                Stage::Waiting
            }
            _ if session.turn.is_final => fail(&format!(
                "it has no pane, and takes only {} replies in a row unless it uses a tool",
                session.turn.continued
            )),
            _ => Stage::Handed(now),
        }
    }

    fn is_in(&self, prompt: &str) -> bool {
        let solid = |words: &str| text::line(words).replace(' ', "");
        solid(prompt).contains(&solid(&self.text).chars().take(24).collect::<String>())
    }

    /// What to tell the sender at this stage, of the session with this name.
    pub fn receipt(&self, name: &str) -> String {
        match &self.stage {
            Stage::Delivered => format!("Delivered to {name}."),
            Stage::Failed(why) => format!("Not delivered to {name}: {why}."),
            _ => format!("{name} is working. Your reply waits for the end of its turn."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::{Dialog, DialogKind, Event};

    #[test]
    fn a_reply_waits_for_the_turn_and_is_delivered_only_by_its_own_prompt() {
        let next = |stage, event, now| {
            let delivery = Delivery { stage, ..Delivery::new("go on", None).unwrap() };
            delivery.next_stage(Some(&Session::after([event])), true, Time(now))
        };
        let prompt = |words: &str| Event::Prompted(words.into());
        let (dialog, handed) =
            (Event::Asked(Dialog::new(DialogKind::Form, "")), Stage::Handed(Time(5)));
        assert_eq!(next(Stage::New, prompt("other"), 20), Stage::Waiting);
        assert_eq!(next(Stage::Waiting, dialog.clone(), 20), Stage::Waiting);
        assert_eq!(next(Stage::Waiting, Event::stopped(None, None), 20), Stage::Handed(Time(20)));
        assert_eq!(next(handed.clone(), prompt("other"), 20), handed);
        assert_eq!(next(handed.clone(), prompt("Reply: go on"), 20), Stage::Delivered);
        for (stage, event) in
            [(handed, prompt("other")), (Stage::New, dialog), (Stage::Waiting, Event::Ended)]
        {
            std::assert_matches!(next(stage, event, 20_000), Stage::Failed(_));
        }
    }
}
