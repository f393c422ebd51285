"""How a user sets up and works each agent, and what its screen then shows."""

import json
import re
from itertools import count
from pathlib import Path

from model import Reply
from stage import DONE, Pane, Stage, kill

NUMBERS = count(1)
QUESTION, OPTIONS = "Which colour?", [{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}]


class Agent(Pane):
    """A pane with an agent at its prompt."""

    command: str
    READY: str
    DIALOG: str
    INTERRUPT = "Escape", "[Ii]nterrupted"  # The key, and what the screen then says.
    EXIT, FAILED = "/quit", "scripted failure"
    GOES_ON = False  # After a refusal.
    TRUST = ""  # What it asks in a new folder.
    SHELL_MODE = r"[─▄]\n *!"  # What it shows after `!` in an empty prompt.

    def __init__(self, stage: Stage, arguments: str = "", before: str = "") -> None:
        super().__init__(stage)
        self.model = stage.model
        self.shell(f"{before} {self.command} {arguments}")
        self.wait_for_prompt()

    def wait_for_prompt(self) -> None:
        self.see(self.READY)

    @classmethod
    def program(cls) -> str:
        return cls.command

    @classmethod
    def trust(cls, stage: Stage) -> None:
        pass

    def asked(self, reply: Reply) -> Reply:
        self.stage.until(lambda: reply.request, "the model to be asked")
        return reply

    def begin(self, **more) -> Reply:
        """Starts a turn, and returns once the model has it. The answer is held."""
        reply = self.answer(**more)
        self.enter(f"request {next(NUMBERS)}")
        return self.asked(reply)

    def answer(self, **more) -> Reply:
        return self.model.will(f"Answer number {next(NUMBERS)}.", held=True, **more)

    def finish(self, reply: Reply) -> Reply:
        self.asked(reply).release()
        self.see(re.escape(reply.text))
        return reply

    def turn(self) -> Reply:
        reply = self.finish(self.begin())
        self.reaches(DONE)
        return reply

    def interrupt(self) -> None:
        key, said = self.INTERRUPT
        self.press(key)
        self.see(said)

    def wants_to_run(self) -> Path:
        """Starts a turn whose command needs approval. Returns the folder that it would remove."""
        folder = self.stage.project / f"build{next(NUMBERS)}"
        folder.mkdir()
        self.begin(tool=self.guarded(f"rm -rf ./{folder.name}")).release()
        return folder


class Claude(Agent):
    command, READY, DIALOG = "claude", r"^❯[\s\S]*for shortcuts", "Do you want to proceed"
    question = (
        "AskUserQuestion",
        {"questions": [{"question": QUESTION, "header": "Colour", "options": OPTIONS, "multiSelect": False}]},
    )
    KEY = "not-a-real-key-0123456789abcdefghij"

    def __init__(self, stage: Stage, *arguments: str, **more: str) -> None:
        # After a kill it would start with another renderer.
        self.onboard(stage)
        super().__init__(stage, *arguments, **more)

    @classmethod
    def configure(cls, stage: Stage) -> None:
        env = {
            "ANTHROPIC_BASE_URL": stage.model.url,
            "ANTHROPIC_API_KEY": cls.KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        permissions = {"defaultMode": "default", "allow": ["Bash(codex exec:*)", "mcp__state"]}
        settings = {"env": env, "permissions": permissions, "disableAutoMode": "disable"}
        stage.write(".claude/settings.json", json.dumps(settings, indent=2))

    @classmethod
    def onboard(cls, stage: Stage) -> None:
        state = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [cls.KEY[-20:]], "rejected": []},
            "projects": {str(stage.project): {"hasTrustDialogAccepted": True}},
        }
        stage.write(".claude.json", json.dumps(state))

    def interrupt(self) -> None:
        """Before any answer, Esc puts the prompt back as a draft."""
        self.press("Escape")
        self.see(r"─\n❯\srequest")
        self.press("C-u")
        self.see_no(r"─\n❯\srequest")

    @staticmethod
    def guarded(command: str) -> tuple[str, dict]:
        return "Bash", {"command": command, "description": "Tidy up"}


class Paneless(Claude):
    """As in an editor. The test works it through a pane, to which neither its ancestors nor its variables lead."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(
            stage, "; sleep 3600", before="env -u TMUX -u TMUX_PANE AN=editor setsid -f script /dev/null -qc"
        )

    def kill(self) -> None:
        kill(self.stage.processes("AN=editor"))
        super().kill()


class Codex(Agent):
    command, READY, DIALOG = "codex", r"^›[\s\S]*scripted", "Would you like to run"
    question = (
        "message_user.request_user_input",
        {"questions": [{"id": "colour", "question": QUESTION, "header": "Colour", "options": OPTIONS}]},
    )

    @staticmethod
    def configure(stage: Stage) -> None:
        config = f"""\
model = "scripted"
model_provider = "local"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false

[model_providers.local]
name = "local"
base_url = "{stage.model.url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[projects."{stage.project}"]
trust_level = "trusted"
"""
        stage.write(".codex/config.toml", config)

    @classmethod
    def trust(cls, stage: Stage) -> None:
        """This first Codex also starts the daemon, so every later hook has a wrong TMUX_PANE."""
        assert "FAIL  Codex does not trust" in stage.cli("doctor", fails=True)
        pane = Pane(stage)
        pane.shell(cls.command)
        pane.see("› 1. Review hooks")
        pane.choose("2", "› 1. Review hooks")
        pane.choose("Enter", "Hooks need review")
        pane.see(cls.READY)
        stage.until(lambda: "trusted_hash" in stage.read(".codex/config.toml"), "Codex to save the trust")
        pane.kill()
        stage.panes.remove(pane)
        cls.first_pane = pane
        assert "ok    Codex trusts" in stage.cli("doctor")

    def wait_for_prompt(self) -> None:
        super().wait_for_prompt()
        self.stage.until(self.id_in_title, "Codex to open its session")

    def start_anew(self) -> None:
        old, choice = self.id_in_title(), "Use current Git worktree"
        self.enter("/new")
        self.see(choice)
        self.choose("Enter", choice)
        self.stage.until(lambda: self.id_in_title() not in (old, None), "a new session")

    def id_in_title(self) -> str | None:
        found = re.search(r"[0-9a-f-]{29}", self.show("#{pane_title}"))
        return found and found[0]

    @staticmethod
    def guarded(command: str) -> tuple[str, dict]:
        return "exec_command", {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Tidy up?"}


class Hermes(Agent):
    command, READY, DIALOG = "hermes", r"^─+\n❯", "Allow once"
    INTERRUPT = "C-c", "Operation interrupted|Interrupted"
    question = "clarify", {"question": QUESTION, "choices": [option["label"] for option in OPTIONS]}

    @staticmethod
    def configure(stage: Stage) -> None:
        config = f"""\
# The user's own comment.
model:
  provider: custom
  default: scripted
  base_url: {stage.model.url}/v1
  api_key: dummy
  context_length: 128000
approvals:
  mode: manual
security:
  allow_lazy_installs: false
  tirith_enabled: false
"""
        stage.write(".hermes/config.yaml", config)

    @classmethod
    def trust(cls, stage: Stage) -> None:
        assert "FAIL  Hermes does not allow" in stage.cli("doctor", fails=True)
        pane = Pane(stage)
        pane.shell(cls.command)
        allowed = ".hermes/shell-hooks-allowlist.json"
        while pane.see(rf"\[y/N\]:\Z|{cls.READY}")[0].startswith("["):
            before = stage.read(allowed)
            pane.press("y", "Enter")
            stage.until(lambda old=before: stage.read(allowed) != old, "Hermes to save the answer")
        pane.close()
        assert "ok    Hermes allows" in stage.cli("doctor")

    def screen(self) -> str:
        """Without the random tip, which could hold any word."""
        return re.sub(r"✦ Tip:.*(\n\w.*)?", "", super().screen())

    @staticmethod
    def guarded(command: str) -> tuple[str, dict]:
        return "terminal", {"command": command}
