"""A scratch home with a tmux server of its own, and the panes in it."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from model import Model

WORKING, NEEDS_YOU, DONE, IDLE, NONE = "working", "needs-you", "done", "idle", ""
PATIENCE = 60  # Seconds, for whatever has no promised time.
PROMISED = 1  # Seconds by which a state may follow the screen.
PROGRAMS: dict[str, str] = {}
LATENCIES: dict[str, list[float]] = defaultdict(list)


class Stage:
    def __init__(self, agents: list[str]) -> None:
        # Not in TMPDIR, which may be too long for a socket's path.
        self.root = Path(tempfile.mkdtemp(prefix="agents-", dir="/tmp"))
        self.home, self.project, self.model = self.root / "home", self.root / "shop", Model()
        self.panes: list[Pane] = []
        self.on_expect: Callable[[Pane, str], None] = lambda *_: None
        for folder in (self.home, self.project, self.root / "bin", self.root / "tmp"):
            folder.mkdir()
        for name in ("claude-state", "tmux", "node", "ntfy", *agents):
            (self.root / "bin" / name.partition("@")[0]).symlink_to(PROGRAMS[name])
        self.env = {
            "HOME": str(self.home),
            # Some agents put its value into a hook's command line.
            "PATH": f"{self.root}/bin:/usr/bin:/bin:{self.root}/o'clock",
            "TMPDIR": str(self.root / "tmp"),
            "TMUX_TMPDIR": str(self.root),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }

    def start(self) -> None:
        self.run("git", "init", "-q")
        self.tmux("-f", "/dev/null", "new-session", "-d", "-s", "work", "-x", "140", "-y", "50", "bash --norc")
        self.cli("install")

    def close(self) -> None:
        """Ends every process with this home: the daemons are nobody's children."""
        while pids := self.processes(f"HOME={self.home}"):
            kill(pids)
        self.model.shutdown()
        self.model.server_close()
        shutil.rmtree(self.root)

    def processes(self, variable: str) -> list[int]:
        found = []
        for file in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if variable.encode() in file.read_bytes().split(b"\0"):
                    found.append(int(file.parent.name))
        return found

    def write(self, name: str, text: str) -> None:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def read(self, name: str) -> str:
        return (self.home / name).read_text() if (self.home / name).exists() else ""

    def spawn(self, *command: str, **env: str) -> subprocess.Popen:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, env=self.env | env, cwd=self.project, text=True, **pipes)

    def run(self, *command: str, stdin: str = "", fails: bool = False, **env: str) -> str:
        return finish(self.spawn(*command, **env), stdin, fails)

    def tmux(self, *arguments: str) -> str:
        return self.run("tmux", *arguments)

    def cli(self, *arguments: str, **more) -> str:
        try:
            return self.run("claude-state", *arguments, **more)
        except AssertionError as error:
            error.add_note(self.describe())
            raise

    def sessions(self) -> list[dict]:
        return json.loads(self.cli("list", "--json"))

    def until(self, holds: Callable[[], object], what: str, seconds: float = PATIENCE):
        """Returns what `holds` gave. It fails only on a look that began after the deadline."""
        deadline = time.monotonic() + seconds
        while True:
            is_last = time.monotonic() > deadline
            if found := holds():
                return found
            if is_last:
                raise AssertionError(f"waited {seconds} s for {what}\n{self.describe()}")
            time.sleep(0.03)

    def keeps(self, holds: Callable[[], object], what: str, seconds: float = PROMISED) -> None:
        """For what must not happen, which no event can show."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            assert holds(), f"expected {what} to last\n{self.describe()}"
            time.sleep(0.03)

    def describe(self) -> str:
        screens = [
            f"--- {pane.id} {pane.state()!r} {pane.show('#{pane_title}')!r}\n{pane.screen()}" for pane in self.panes
        ]
        parts = [*screens, "--- list", self.run("claude-state", "list"), "--- log", self.log()[-2000:]]
        return re.sub(r"\n\s*\n", "\n", "\n".join(parts))

    def log(self) -> str:
        return "".join(log.read_text() for log in self.home.glob(".local/state/claude-state/*/log"))


def finish(process: subprocess.Popen, stdin: str = "", fails: bool = False) -> str:
    printed, _ = process.communicate(stdin, PATIENCE)
    assert bool(process.returncode) == fails, f"{process.args} exited {process.returncode}:\n{printed}"
    return printed.rstrip()


def kill(pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class Pane:
    """A shell in a window of its own."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.id = stage.tmux("new-window", "-dP", "-F#{pane_id}", "-c", str(stage.project), "PS1='shell> ' bash --norc")
        stage.panes.append(self)
        self.see("shell>")

    def close(self) -> None:
        self.kill()
        self.stage.tmux("kill-pane", "-t", self.id)
        self.stage.panes.remove(self)

    def kill(self) -> None:
        """Kills the job in the foreground."""
        shell = int(self.show("#{pane_pid}"))
        group = int(Path(f"/proc/{shell}/stat").read_text().split()[7])
        if group != shell:
            kill([-group])

    def attach(self) -> "Pane":
        """A terminal, with a client that shows this pane."""
        terminal = Pane(self.stage)
        self.stage.tmux("select-window", "-t", self.id)
        terminal.shell("TMUX= tmux attach")
        terminal.see(r"^\[work\]")
        return terminal

    def show(self, format: str) -> str:
        return self.stage.tmux("display-message", "-p", "-t", self.id, format)

    def screen(self) -> str:
        return self.stage.tmux("capture-pane", "-p", "-t", self.id)

    def state(self) -> str:
        return self.show("#{@claude_state}")

    def entry(self) -> dict:
        (entry,) = (entry for entry in self.stage.sessions() if entry["pane"] == self.id)
        return entry

    def shows(self, pattern: str) -> re.Match | None:
        return re.search(pattern, self.screen(), re.MULTILINE)

    def see(self, pattern: str) -> re.Match:
        return self.stage.until(lambda: self.shows(pattern), f"{pattern!r} on the screen")

    def see_no(self, pattern: str) -> None:
        self.stage.until(lambda: not self.shows(pattern), f"{pattern!r} to leave the screen")

    def press(self, *keys: str) -> None:
        self.stage.tmux("send-keys", "-t", self.id, *keys)

    def choose(self, key: str, dialog: str) -> None:
        """Presses the key until `dialog` is gone: an agent may ignore keys in a dialog's first moments."""

        def is_closed() -> bool:
            self.press(key)
            with contextlib.suppress(AssertionError):
                return self.stage.until(lambda: not self.shows(dialog), "the dialog to close", 3)
            return False

        self.stage.until(is_closed, f"{dialog!r} to leave the screen")

    def shell(self, command: str) -> None:
        self.press(command, "Enter")

    def type(self, text: str) -> None:
        """Pasted, since an agent takes an Enter that follows fast keys for part of a paste."""
        before = self.screen().count(text)
        self.stage.tmux("set-buffer", "--", text, ";", "paste-buffer", "-dp", "-t", self.id)
        self.stage.until(lambda: self.screen().count(text) > before, f"{text!r} in the prompt")

    def enter(self, text: str) -> None:
        self.type(text)
        self.press("Enter")

    def expect(self, state: str) -> None:
        """Called once the screen shows why: the state must follow in time, and stay."""
        began = time.monotonic()
        self.stage.until(lambda: self.state() == state, f"the state {state!r}", PROMISED)
        LATENCIES[f"{type(self).__name__}: screen to {state or 'no state'}"].append(time.monotonic() - began)
        self.keeps(state, 0.5)
        self.stage.on_expect(self, state)

    def reaches(self, state: str) -> None:
        self.stage.until(lambda: self.state() == state, f"the state {state!r}")

    def keeps(self, state: str, seconds: float = PROMISED) -> None:
        self.stage.keeps(lambda: self.state() == state, f"the state {state!r}", seconds)


class Case(unittest.TestCase):
    """The tests of a class share a stage, with `agents` set up and trusted. Each has its own panes."""

    agents: list[type] = []
    variables: dict[str, str] = {}

    @classmethod
    def setUpClass(cls) -> None:
        cls.stage = Stage([agent.program() for agent in cls.agents])
        cls.model = cls.stage.model
        cls.stage.env |= cls.variables
        cls.addClassCleanup(cls.stage.close)
        for agent in cls.agents:
            agent.configure(cls.stage)
        cls.stage.start()
        for agent in cls.agents:
            agent.trust(cls.stage)

    def tearDown(self) -> None:
        for pane in list(self.stage.panes):
            pane.close()
        # What is held stays held: under Codex's daemon a turn outlives its pane.
        self.model.script.clear()
        self.stage.until(lambda: not self.stage.sessions(), "every session to end")
        self.assertNotIn("ignored the field", self.stage.log())
