//! The tmux hooks that tell the watcher of changes, and that bring it back if it was killed.

use std::time::Instant;

use anyhow::Result;
use tmux_interface::{SetHook, ShowOptions, WaitFor};

use super::{Command, ENTERED, STATE, Server, Version, literal, quote, titles};
use crate::sys::launcher;

/// The name that the watcher's client waits on.
pub const CHANNEL: &str = "claude-state";
/// The index in each hook's array. It is in use for as long as the watcher runs.
pub const WATCHER_SLOT: u32 = 77;

/// These can come many times a second, so they start no process.
const FREQUENT: &str = "after-set-option after-set-hook window-layout-changed client-resized";
/// Something that a person did.
const ACTIVITY: &str = "after-kill-pane pane-exited pane-died window-linked window-unlinked \
    window-pane-changed session-closed session-renamed session-window-changed \
    client-session-changed client-detached";
const ACTIVITY_FROM_3_3: &str = "client-focus-in client-focus-out";

const SENT_KEYS: &str = "after-send-keys";
const NEW_NAME: &str = "window-renamed";
const NEW_TITLE: &str = "pane-title-changed";

/// Those that are set for as long as the watcher runs.
fn names(version: Version) -> impl Iterator<Item = &'static str> {
    let newer = ACTIVITY_FROM_3_3.split(' ').filter(move |_| version >= Version(3, 3));
    FREQUENT.split(' ').chain(ACTIVITY.split(' ')).chain(newer).chain([SENT_KEYS, NEW_NAME])
}

fn slot(name: &str) -> String {
    format!("{name}[{WATCHER_SLOT}]")
}

/// As formats these are empty where ours is missing, and also where a hook of the user's, on a session,
/// a window or a pane, hides it.
pub(super) fn slots(version: Version) -> impl Iterator<Item = String> {
    names(version).map(slot)
}

/// The same for the one that tells of titles.
pub(super) fn title_hook() -> String {
    slot(NEW_TITLE)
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

fn set(name: &str) -> Command {
    let signal = format!("wait-for -S {CHANNEL}");
    let signal_and_revive = format!("{signal} ; {}", run_silently("revive"));
    let command = match name {
        SENT_KEYS => note_enter(),
        NEW_NAME => titles::unless_repeated(&signal_and_revive),
        NEW_TITLE => titles::unless_expected(&signal),
        _ if FREQUENT.split(' ').any(|frequent| frequent == name) => signal,
        _ => signal_and_revive,
    };
    SetHook::new().global().hook_name(slot(name)).command(command).build()
}

fn unset(name: &str) -> Command {
    SetHook::new().global().unset().hook_name(slot(name)).build()
}

/// tmux runs that hook, and logs it, for each frame of any pane's title. So it is set only while needed.
pub fn follow_titles(is_needed: bool) -> Command {
    if is_needed { set(NEW_TITLE) } else { unset(NEW_TITLE) }
}

pub fn set_for_watcher(version: Version) -> impl Iterator<Item = Command> {
    names(version).map(set).chain([follow_titles(false)])
}

pub fn unset_for_watcher(version: Version) -> impl Iterator<Item = Command> {
    names(version).chain([NEW_TITLE]).map(unset)
}

/// Sets those that are gone, as after a reload of the user's configuration. Setting one that is only hidden
/// would bring a snapshot in which it is still hidden, and so on for ever.
pub fn restore(
    server: &Server,
    version: Version,
    with_titles: bool,
    deadline: Instant,
) -> Result<()> {
    let wanted: Vec<_> = names(version).chain(with_titles.then_some(NEW_TITLE)).collect();
    let show = |name: &&str| ShowOptions::new().global().quiet().value().option(slot(name)).build();
    let printed = server.run_until(wanted.iter().map(show), deadline)?;
    if printed.lines().filter(|value| !value.is_empty()).count() < wanted.len() {
        server.run_until(wanted.into_iter().map(set), deadline)?;
    }
    Ok(())
}
