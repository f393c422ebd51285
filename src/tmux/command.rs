//! The options that we write, the commands that write them, and quoting.

use tmux_interface::{
    DisplayMessage, IfShell, RefreshClient, SetEnvironment, SetOption, TmuxCommand,
};

use crate::core::State;
use crate::sys;

pub type Command = TmuxCommand<'static>;

pub const STATE: &str = "@claude_state";
pub const SEEN: &str = "@claude_seen";
pub const QUESTION: &str = "@claude_question";
/// Enter was sent to the pane by a command, and its state has not changed since.
pub const ENTERED: &str = "@claude_entered";
pub const SUMMARY: &str = "@claude_summary";
/// Set on a server that `init` has run in. It holds, as JSON, what was there before our changes.
pub const RESTORE: &str = "@claude_restore";
/// Holds a message for a moment: through an option, its text is never expanded as a format.
pub const MESSAGE: &str = "@claude_message";
/// Added to `status-right` for iTerm2, which draws its own status bar from that option alone.
pub const CONTROL_SEGMENT: &str = "#{?client_control_mode, #{@claude_summary},}";
/// The formats of a client's status lines. With no index, `status-format` is empty on tmux 3.4 and older.
pub const STATUS_FORMATS: &str = "#{status-left}#{status-right}#{status-format[0]}\
    #{status-format[1]}#{status-format[2]}#{status-format[3]}#{status-format[4]}";

/// Stands between values in what tmux prints. It is new for each call, so no text can hold it.
pub fn new_separator() -> String {
    format!("~{}", &sys::token()[..10])
}

/// Text that an option shows as it is.
pub fn literal(text: &str) -> String {
    text.replace('#', "##")
}

/// One argument in a line that tmux parses.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r#"'"'"'"#))
}

/// Whether a format draws the summary, by its option or by running `summary`.
pub fn has_summary(format: &str) -> bool {
    format.replace(CONTROL_SEGMENT, "").contains(SUMMARY)
        || format.split("claude-state").skip(1).any(|rest| rest.contains(" summary"))
}

pub fn print(format: &str) -> Command {
    DisplayMessage::new().print().message(format.to_owned()).build()
}

fn set(scope: SetOption<'static>, option: &str, value: Option<&str>) -> Command {
    let named = scope.option(option.to_owned());
    match value {
        Some(value) => named.value(value.to_owned()).build(),
        None => named.unset().build(),
    }
}

pub fn set_global(option: &str, value: Option<&str>) -> Command {
    set(SetOption::new().global(), option, value)
}

/// Formats can read such a variable as they do an option. Setting an option costs tmux a look at
/// every window and redraws every client, and setting this does neither.
pub fn set_hidden(name: &str, value: Option<&str>) -> Command {
    let variable = SetEnvironment::new().global().hidden().name(name.to_owned());
    match value {
        Some(value) => variable.value(value.to_owned()).build(),
        None => variable.unset().build(),
    }
}

/// Quietly, so that a pane that has closed does not end the chain.
pub fn set_pane(pane: &str, option: &str, value: Option<&str>) -> Command {
    set(SetOption::new().pane().quiet().target_pane(pane.to_owned()), option, value)
}

pub fn set_state(pane: &str, state: Option<State>) -> Vec<Command> {
    let if_set = |option: &str, command: String| {
        let condition = IfShell::new().not_execute().shell_command(format!("#{{{option}}}"));
        condition.target_pane(pane.to_owned()).command(command).build()
    };
    let mut commands = vec![
        set_pane(pane, STATE, state.map(State::word)),
        // A `set` costs tmux a look at every window, and this mark is seldom there.
        if_set(ENTERED, format!("set-option -pqu -t {pane} {ENTERED}")),
    ];
    if state.is_none() {
        // A value on the window or the session would show through, and no unsetting would remove it.
        commands.push(if_set(STATE, format!("set-option -pq -t {pane} {STATE} ''")));
    }
    commands
}

pub fn refresh_status(client: &str) -> Command {
    RefreshClient::new().status_line().target_client(client.to_owned()).build()
}
