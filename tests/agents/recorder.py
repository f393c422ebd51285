"""Writes a test's hooks, titles, screens and transcript as a timeline for `fixtures/`."""

import json
import re
import socket
import threading
import time
from datetime import datetime
from pathlib import Path

TRANSCRIPTS = [".gemini/tmp/*/chats/*.jsonl", ".copilot/session-state/*/events.jsonl"]
# The rest of a transcript is mostly the agent's own prompts.
KEPT = re.compile(
    r"error|abort|permission\..*|human_response\..*|assistant\.(message|turn_start)|session\.error|tool\..*|user|gemini"
)
SHIM = """\
#!/bin/bash
[ "$1" = hook ] || exec {program} "$@"
payload=$(cat)
echo "$EPOCHREALTIME $2 ${{payload//$'\\n'/ }}" >>"$HOME/hooks"
exec {program} "$@" <<<"$payload"
"""


class Recorder:
    def __init__(self, stage, program: str, reads_screen: bool) -> None:
        self.stage, self.began, self.rows, self.is_over = stage, time.time(), [], False
        shim = stage.root / "bin/claude-state"
        shim.unlink()
        shim.write_text(SHIM.format(program=program))
        shim.chmod(0o755)
        stage.write("hooks", "")
        stage.on_expect = lambda _, state: self.note(expect=[state or "none"], why="the screen shows it")
        self.thread = threading.Thread(target=self.watch, args=[reads_screen])
        self.thread.start()

    def note(self, at: float = 0, **row: object) -> None:
        self.rows.append({"t": round(((at or time.time()) - self.began) * 1000), **row})

    def watch(self, reads_screen: bool) -> None:
        last = {}
        while not self.is_over:
            for pane in self.stage.panes[-1:]:
                format = "#{cursor_y} #{cursor_flag} #{pane_title}"
                facts, *lines = self.stage.tmux(
                    "display", "-pt", pane.id, format, ";", "capture-pane", "-pt", pane.id
                ).split("\n")
                line, shown, title = f"{facts} ".split(" ", 2)
                # The end of the screen, with its spinner held still.
                top = max(len(lines) - 6, 0)
                text = re.sub(r"(.)\1{20,}", lambda run: run[1] * 20, re.sub("[∙○◉◎]", "●", "\n".join(lines[top:])))
                screen = {"text": text, "cursor_line": max(int(line) - top, 0), "shows_cursor": shown == "1"}
                title = "laptop" if title.strip() == socket.gethostname() else title.strip()
                kind, value = ("screen", screen) if reads_screen else ("new_title", title)
                if last.get(kind) != value:
                    self.note(**{kind: value})
                    last[kind] = value
            time.sleep(0.03)

    def save(self, file: Path) -> None:
        self.is_over = True
        self.thread.join()
        for line in self.stage.read("hooks").splitlines():
            at, argument, payload = line.split(" ", 2)
            hook = json.loads(payload) | ({} if argument.startswith("-") else {"hook_event_name": argument})
            hook.pop("pid", None)
            if isinstance(hook.get("error"), dict):
                hook["error"].pop("stack", None)
            self.note(float(at), hook=hook)
        for path in (path for pattern in TRANSCRIPTS for path in self.stage.home.glob(pattern)):
            for entry in map(json.loads, path.read_text().splitlines()):
                at = datetime.fromisoformat(entry["timestamp"]).timestamp() if "timestamp" in entry else 0
                if at > self.began and KEPT.fullmatch(entry.get("type", "")):
                    self.note(at, transcript=str(path), entry=entry)
        rows = [{"t": 0, "clock": round(self.began * 1000)}, *sorted(self.rows, key=lambda row: row["t"])]
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text.replace(str(self.stage.home), "/home/user").replace(str(self.stage.root), "/projects"))
