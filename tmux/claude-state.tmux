#!/bin/sh
# The entry for TPM. It only finds the program, and never edits an agent's settings:
# the hooks come from `claude-state install`, or from the Claude Code plugin.

PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin"
if command -v claude-state >/dev/null; then
    # Any output or failure would cover the user's pane. `claude-state doctor` reports problems.
    claude-state init >/dev/null 2>&1
    exit 0
fi

# At start-up there is no client to tell yet, so the message waits for the first one.
hook='client-session-changed[78]'
message='claude-state: program not found. Run cargo install --path . in the plugin folder'
tmux set-hook -g "$hook" "set-hook -gu '$hook' ; display-message -d 0 '$message'"
[ -z "$(tmux list-clients)" ] || tmux set-hook -gu "$hook" \; display-message -d 0 "$message"
