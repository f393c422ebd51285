//! The tmux hooks that tell the watcher of changes, and that bring it back if it was killed.

use tmux_interface::{SetHook, WaitFor};

use super::{Command, ENTERED, STATE, Version, literal, quote, titles};
use crate::sys::launcher;

/// The name that the watcher's client waits on.
pub const CHANNEL: &str = "claude-state";
/// The index in each hook's array. It is in use for as long as the watcher runs.
pub const WATCHER_SLOT: u32 = 77;

/// These can come many times a second, so they start no process.
const FREQUENT: &str = "after-set-option after-set-hook window-layout-changed client-resized";
/// Something that a person did.
const ACTIVITY: &str = "after-kill-pane pane-exited pane-died window-linked window-unlinked \
    window-renamed window-pane-changed session-closed session-renamed session-window-changed \
    client-session-changed client-detached";
const ACTIVITY_FROM_3_3: &str = "client-focus-in client-focus-out";

const SENT_KEYS: &str = "after-send-keys";
const NEW_TITLE: &str = "pane-title-changed";

fn names(version: Version) -> impl Iterator<Item = &'static str> {
    let newer = ACTIVITY_FROM_3_3.split(' ').filter(move |_| version >= Version(3, 3));
    FREQUENT.split(' ').chain(ACTIVITY.split(' ')).chain(newer).chain([SENT_KEYS, NEW_TITLE])
}

pub fn slots(version: Version) -> impl Iterator<Item = String> {
    names(version).map(|name| format!("{name}[{WATCHER_SLOT}]"))
}

/// The name of an option that is empty where a hook of the user's, on a pane or a window, hides ours for titles.
pub(super) fn title_hook() -> String {
    format!("{NEW_TITLE}[{WATCHER_SLOT}]")
}

/// A tmux command that runs this program unseen. Any output or failure would cover the user's pane.
pub fn run_silently(arguments: &str) -> String {
    let line = launcher::on_this_machine(&format!("{arguments} >/dev/null 2>&1 || true"));
    format!("run-shell -b {}", quote(&literal(&line)))
}

/// Ends the wait of the watcher's client.
pub fn signal() -> Command {
    WaitFor::new().woken().channel(CHANNEL).build()
}

/// Tells `wait` that a prompt is on its way, before the `send-keys` that sent it has returned.
fn note_enter() -> String {
    let rests =
        format!("#{{m/r:^(done|idle|needs-you)0$,#{{{STATE}}}#{{pane_in_mode}}#{{{ENTERED}}}}}");
    let has_enter = r"#{m/ri:(^| )(KP)?Enter( |$)|(^| )(C-|\^)[mj]( |$)|\\[nr],#{hook_arguments}}";
    let condition = quote(&format!("#{{&&:{rests},{has_enter}}}"));
    format!("if-shell -F {condition} 'set-option -p {ENTERED} 1'")
}

pub fn set_for_watcher(version: Version) -> impl Iterator<Item = Command> {
    let signal = format!("wait-for -S {CHANNEL}");
    let signal_and_revive = format!("{signal} ; {}", run_silently("revive"));
    names(version).zip(slots(version)).map(move |(name, slot)| {
        let command = match name {
            SENT_KEYS => note_enter(),
            NEW_TITLE => titles::unless_expected(&signal),
            _ if FREQUENT.split(' ').any(|frequent| frequent == name) => signal.clone(),
            _ => signal_and_revive.clone(),
        };
        SetHook::new().global().hook_name(slot).command(command).build()
    })
}

pub fn unset_for_watcher(version: Version) -> impl Iterator<Item = Command> {
    slots(version).map(|slot| SetHook::new().global().unset().hook_name(slot).build())
}
