//! Types a reply into an agent's prompt, or an answer into its dialog, and only ever into that.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;

use crate::agent::Agent;
use crate::core::{Life, Process};
use crate::sys::{child, process};
use crate::tmux::{self, Capture, Keystroke, Place};

const LOOKS: usize = 30;
const ENTERS: usize = 3;
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

pub fn submit(place: &Place, agent: &dyn Agent, process: Process, reply: &str) -> Result<()> {
    // An agent may draw its prompt a moment after its last hook.
    let held = keep_looking(|| look(place, agent, process))?;
    ensure!(held.is_empty(), "there is a draft in its prompt");
    let text = harmless(reply);
    place.paste(&text)?;
    let is_only_reply = |held: String| holds_only(&held, &text, agent.about().folded_paste);
    keep_looking(|| {
        std::thread::sleep(BETWEEN_LOOKS);
        let why = "it was pasted but not sent, because the prompt did not then hold just the reply";
        look(place, agent, process).is_ok_and(is_only_reply).then_some(()).context(why)
    })?;
    // Some agents take an Enter that closely follows a paste for a part of it.
    for _ in 0..ENTERS {
        place.send(&Keystroke::Named("Enter".into()))?;
        let is_unsent = |_| {
            std::thread::sleep(BETWEEN_LOOKS);
            look(place, agent, process).is_ok_and(is_only_reply)
        };
        if !(0..LOOKS / 3).all(is_unsent) {
            break;
        }
    }
    Ok(())
}

/// The first success, or the last failure.
fn keep_looking<T>(look: impl Fn() -> Result<T>) -> Result<T> {
    for _ in 1..LOOKS {
        if let Ok(found) = look() {
            return Ok(found);
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    look()
}

/// Answers a dialog with the key that `choose` finds for what is on screen.
pub fn press(
    place: &Place,
    agent: &dyn Agent,
    process: Process,
    choose: impl Fn(&Capture) -> Option<&'static str>,
) -> Result<()> {
    let key =
        choose(&own_screen(place, agent, process)?).context("that dialog is not on screen")?;
    place.send(&Keystroke::Named(key.into()))
}

/// What the agent's ordinary prompt holds. Anything else on screen is an error.
fn look(place: &Place, agent: &dyn Agent, process: Process) -> Result<String> {
    agent
        .prompt(&own_screen(place, agent, process)?)
        .context("its ordinary prompt is not on screen")
}

/// Fails unless a key would reach this agent's conversation and nothing else.
fn own_screen(place: &Place, agent: &dyn Agent, process: Process) -> Result<Capture> {
    let (screen, about) = (place.capture(child::within(tmux::TIMEOUT))?, agent.about());
    let in_front = process::group(process.pid)
        .is_some_and(|group| Some(group) == process::foreground(screen.shell));
    let runs = process::life(process) == Life::Running;
    ensure!(runs && in_front, "the agent is not in the foreground of its pane");
    ensure!(!screen.in_copy_mode, "its pane is in copy mode");
    ensure!(screen.has_own_input, "its pane takes no input, or shares it with other panes");
    let is_other_view = about.other_view.is_some_and(|end| screen.title.ends_with(end));
    ensure!(!is_other_view, "another view than its conversation is on screen");
    Ok(screen)
}

/// The reply as text that no agent takes for a command.
fn harmless(reply: &str) -> String {
    // `!`, `/`, `#`, `?` and more have meanings at the start, and a bare `exit` has one too.
    let is_plain = reply.starts_with(char::is_alphanumeric)
        && !["exit", "quit"].contains(&reply.to_lowercase().as_str());
    // The last space closes a completion menu, and keeps a backslash from swallowing Enter.
    format!("{}{} ", if is_plain { "" } else { "Reply: " }, reply.replace('\t', "    "))
}

/// `folded` is the pattern for what a prompt shows in place of a long paste.
fn holds_only(held: &str, pasted: &str, folded: &str) -> bool {
    let solid = |text: &str| text.split_whitespace().collect::<String>();
    solid(held) == solid(pasted)
        || Regex::new(&format!("^{folded}$")).is_ok_and(|it| it.is_match(held))
}

#[cfg(test)]
mod tests {
    use super::harmless;

    #[test]
    fn no_reply_starts_a_command() {
        let typed = ["!rm -r .", "/clear", "exit", "yes\\"].map(harmless);
        assert_eq!(typed, ["Reply: !rm -r . ", "Reply: /clear ", "Reply: exit ", "yes\\ "]);
    }
}
