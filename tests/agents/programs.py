"""The real programs, installed into the user's cache on first use. As a script, it prints Claude Code's path."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

CLAUDE, CODEX, HERMES = "2.1.358", "0.177.4", "0.19.0"
NODE = "26.10.0"
# Each program's package, and the file in it that is run. The two OpenCodes share one command.
FROM_NPM = {
    "opencode@1": ("opencode-ai@1.19.5", "opencode-linux-*/bin/opencode"),
    "opencode@2": ("@opencode/cli@2.2.5", "@opencode/cli-linux-*/bin/opencode"),
    "pi": ("@earendil-works/pi-coding-agent@1.11.0", ".bin/pi"),
    "copilot": ("@github/copilot@1.0.102", ".bin/copilot"),
    "gemini": ("@google/gemini-cli@0.72.0", ".bin/gemini"),
    "qwen": ("@qwen-code/qwen-code@0.24.4", ".bin/qwen"),
    "kimi": ("@moonshot-ai/kimi-code@2.11.1", ".bin/kimi"),
}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "claude-state-tests"


def claude() -> Path:
    return from_npm("claude", f"@anthropic-ai/claude-code@{CLAUDE}", "@anthropic-ai/claude-code-*/claude")


def from_npm(name: str, package: str, file: str) -> Path:
    folder = cached(f"{name.partition('@')[0]}-{package.rpartition('@')[2]}", npm(package))
    # Beside the usual build there may be others, as for musl, with longer names.
    return min(folder.glob(f"node_modules/{file}"), key=lambda path: len(str(path)))


def install() -> dict[str, str]:
    """Each program's path, by its name."""
    found = {
        "claude": claude(),
        "codex": from_npm("codex", f"@openai/codex@{CODEX}", ".bin/codex"),
        **{name: from_npm(name, *source) for name, source in FROM_NPM.items()},
        "hermes": cached(f"hermes-{HERMES}", hermes) / "bin/hermes",
        "ntfy": shutil.which("ntfy") or cached("ntfy", forge("ntfy")) / "bin/ntfy",
        "tmux": needed("tmux"),
        "node": cached(f"node-{NODE}", forge(f"nodejs={NODE}")) / "bin/node",
    }
    return {name: str(path) for name, path in found.items()}


def needed(name: str) -> str:
    return shutil.which(name) or sys.exit(f"{name} is needed, and is not on PATH")


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    folder, mark = CACHE / name, CACHE / f"{name}.installed"
    if not (mark.exists() and folder.exists()):
        print(f"Installing {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        fill(folder)
        mark.touch()
    return folder


def npm(package: str) -> Callable[[Path], None]:
    options = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
    return lambda folder: subprocess.check_call([needed("npm"), "install", *options, "--prefix", folder, package])


def hermes(folder: Path) -> None:
    subprocess.check_call([sys.executable, "-m", "venv", folder])
    subprocess.check_call([folder / "bin/pip", "install", "--quiet", f"hermes-agent=={HERMES}"])


def forge(package: str) -> Callable[[Path], None]:
    return lambda folder: subprocess.check_call(
        [needed("micromamba"), "create", "-qy", "-p", folder, "-c", "conda-forge", package]
    )


if __name__ == "__main__":
    print(claude())
