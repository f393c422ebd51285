//! Types a reply into an agent's prompt, and only ever into that.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tmux_interface::{CapturePane, PasteBuffer};

use super::prompt;
use crate::core::{Life, Process};
use crate::sys::{self, process};
use crate::tmux::command;
use crate::track::Place;

const LOOKS: usize = 30;
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

pub fn submit(place: &Place, agent: Process, reply: &str) -> Result<()> {
    // An agent may draw its prompt a moment after its last hook.
    let held = keep_looking(|| look(place, agent))?;
    ensure!(held.is_empty(), "there is a draft in its prompt");
    let (text, buffer) = (prompt::harmless(reply), format!("claude-state-{}", sys::token()));
    let paste = PasteBuffer::new()
        .bracket_codes()
        .delete()
        .buffer_name(&buffer)
        .target_pane(&place.pane)
        .build();
    place.server.run([command("set-buffer", &["-b", &buffer, "--", &text]), paste])?;
    keep_looking(|| {
        std::thread::sleep(BETWEEN_LOOKS);
        look(place, agent).ok().filter(|held| prompt::holds_only(held, &text)).context(
            "it was pasted but not sent, because the prompt did not then hold just the reply",
        )
    })?;
    place.server.run([command("send-keys", &["-t", &place.pane, "Enter"])]).map(drop)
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

/// What the agent's ordinary prompt holds. Anything else on screen is an error.
fn look(place: &Place, agent: Process) -> Result<String> {
    let format = "#{pane_pid} #{cursor_y} #{pane_in_mode}#{pane_input_off}#{pane_synchronized} #{pane_title}";
    let capture = CapturePane::new().escape_sequences().stdout().target_pane(&place.pane).build();
    let printed = place
        .server
        .run([command("display-message", &["-p", "-t", &place.pane, format]), capture])?;
    let (facts, screen) = printed.split_once('\n').context("its pane has closed")?;
    let [shell, cursor, modes, title] = facts.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        bail!("its pane has closed")
    };
    let in_front = process::group(agent.pid)
        .is_some_and(|group| Some(group) == shell.parse().ok().and_then(process::foreground));
    ensure!(
        process::life(agent) == Life::Running && in_front,
        "the agent is not in the foreground of its pane"
    );
    ensure!(!modes.starts_with('1'), "its pane is in copy mode");
    ensure!(!modes.contains('1'), "its pane takes no input, or shares it with other panes");
    ensure!(!title.ends_with("claude agents"), "the agents view is on screen");
    prompt::read(screen, cursor.parse()?).context("its ordinary prompt is not on screen")
}
