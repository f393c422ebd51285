"""How a user sets up and works OpenCode, pi, Copilot, Gemini, Qwen and Kimi, and what their screens then show."""

import json
import time

from agents import OPTIONS, QUESTION, Agent
from stage import Stage

ASKED = {"questions": [{"question": QUESTION, "header": "Colour", "options": OPTIONS}]}


class OpenCode1(Agent):
    command, READY, DIALOG = "opencode", "Ask anything", "Permission required"
    question, SHELL, EXIT = ("question", ASKED), "bash", "/exit"
    SHELL_MODE = "┃ +Shell"

    def interrupt(self) -> None:
        self.press("Escape")
        self.see("esc again")
        self.press("Escape")
        self.see("interrupted")

    @classmethod
    def program(cls) -> str:
        return f"opencode@{cls.__name__[-1]}"

    @staticmethod
    def configure(stage: Stage) -> None:
        options = {"baseURL": f"{stage.model.url}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}
        config = {
            "model": "local/scripted",
            "autoupdate": False,
            "permission": {"bash": "ask"},
            "provider": {"local": provider},
        }
        stage.write(".config/opencode/opencode.json", json.dumps(config))
        stage.env["OPENCODE_DISABLE_MODELS_FETCH"] = "1"

    def guarded(self, command: str) -> tuple[str, dict]:
        return self.SHELL, {"command": command, "description": "Tidy up"}


class OpenCode2(OpenCode1):
    SHELL = "shell"


class Pi(Agent):
    """It asks for nothing by itself, so an extension of the user's does."""

    command, READY, DIALOG = "pi", "scripted", "Run this"
    question, GOES_ON, TRUST = ("bash", {"command": "true ask"}), True, "Trust project folder?"
    INTERRUPT = "Escape", "Operation aborted"
    EXTENSION = f"""\
export default (pi) => pi.on("tool_call", async ({{ input }}, {{ ui }}) => {{
  if (input.command === "true ask") await ui.select("{QUESTION}", ["Red", "Blue"]);
  else if (!(await ui.confirm(`Run this: ${{input.command}}`, ""))) return {{ block: true, reason: "Refused" }};
}});
"""

    @classmethod
    def configure(cls, stage: Stage) -> None:
        provider = {
            "baseUrl": f"{stage.model.url}/v1",
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": "scripted"}],
        }
        stage.write(".pi/agent/models.json", json.dumps({"providers": {"local": provider}}))
        stage.write(".pi/agent/settings.json", json.dumps({"defaultProvider": "local", "defaultModel": "scripted"}))
        stage.write(".pi/agent/extensions/guard.js", cls.EXTENSION)
        stage.env["PI_OFFLINE"] = "1"

    @staticmethod
    def guarded(command: str) -> tuple[str, dict]:
        return "bash", {"command": command}


class Copilot(Agent):
    command, READY, DIALOG = "copilot", r"/ commands.*scripted", "Do you want to run"
    EXIT, TRUST = "/exit", "Do you trust the files in this folder?"
    SHELL_MODE = "exit shell mode"
    question = (
        "ask_user",
        {
            "message": QUESTION,
            "requestedSchema": {"properties": {"colour": {"type": "string", "enum": ["Red", "Blue"]}}},
        },
    )

    def interrupt(self) -> None:
        """Before any answer, the prompt comes back as a draft."""
        self.press("Escape")
        time.sleep(0.2)
        self.press("Escape")
        self.see("@ files")

    @staticmethod
    def configure(stage: Stage) -> None:
        stage.write(".copilot/config.json", json.dumps({"trustedFolders": [str(stage.project)]}))
        stage.env |= {
            "COPILOT_PROVIDER_BASE_URL": f"{stage.model.url}/v1",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
        }

    @staticmethod
    def guarded(command: str) -> tuple[str, dict]:
        return "bash", {"command": command, "description": "Tidy up"}


class Gemini(Agent):
    command, READY, DIALOG = "gemini", "Type your message", "Allow execution"
    FAILED, TRUST = "This request failed|API Error", "Do you trust the files in this folder?"

    def interrupt(self) -> None:
        self.press("Escape")
        self.stage.until(lambda: "Ready" in self.show("#{pane_title}"), "the turn to end")

    question = "ask_user", {"questions": [{**ASKED["questions"][0], "type": "choice"}]}

    @staticmethod
    def configure(stage: Stage) -> None:
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"}}
        stage.write(".gemini/settings.json", json.dumps(settings, indent=2))
        stage.write(".gemini/trustedFolders.json", json.dumps({str(stage.project): "TRUST_FOLDER"}))
        stage.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": stage.model.url}

    def type(self, text: str) -> None:
        """It takes an Enter straight after a paste for a new line."""
        super().type(text)
        time.sleep(0.2)

    @staticmethod
    def guarded(command: str) -> tuple[str, dict]:
        return "run_shell_command", {"command": command}


class Qwen(Agent):
    command, READY, DIALOG = "qwen", "Type your message", "Allow execution"
    INTERRUPT = "Escape", r"─\n> request"
    question = "ask_user_question", {"questions": [{**ASKED["questions"][0], "multiSelect": False}]}

    @staticmethod
    def configure(stage: Stage) -> None:
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "tools": {"approvalMode": "default"},
            "general": {"enableAutoUpdate": False},
            "memory": {"enableManagedAutoMemory": False},
        }
        stage.write(".qwen/settings.json", json.dumps(settings, indent=2))
        stage.env |= {"OPENAI_BASE_URL": f"{stage.model.url}/v1", "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": "scripted"}

    guarded = staticmethod(Gemini.guarded)


class Kimi(Agent):
    """It has no adapter, and is seen through `run`."""

    command, READY, DIALOG = "kimi", "Trust this", "Approve once"

    @staticmethod
    def configure(stage: Stage) -> None:
        model = {"NAME": "scripted", "API_KEY": "dummy", "BASE_URL": f"{stage.model.url}/v1", "PROVIDER_TYPE": "openai"}
        stage.env |= {f"KIMI_MODEL_{name}": value for name, value in model.items()}

    @staticmethod
    def guarded(command: str) -> tuple[str, dict]:
        return "Bash", {"command": command}
