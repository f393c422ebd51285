"""The real programs, installed into the user's cache on first use. As a script, it prints Claude Code's path."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

CLAUDE, CODEX, HERMES = "2.1.358", "0.177.4", "0.19.0"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "claude-state-tests"


def claude() -> Path:
    folder = cached(f"claude-{CLAUDE}", npm(f"@anthropic-ai/claude-code@{CLAUDE}"))
    # Beside the build for glibc there may be one for musl, with a longer name.
    return min(folder.glob("node_modules/@anthropic-ai/claude-code-*/claude"), key=lambda path: len(str(path)))


def install() -> dict[str, str]:
    """Each program's path, by its name."""
    found = {
        "claude": claude(),
        "codex": cached(f"codex-{CODEX}", npm(f"@openai/codex@{CODEX}")) / "node_modules/.bin/codex",
        "hermes": cached(f"hermes-{HERMES}", hermes) / "bin/hermes",
        "ntfy": shutil.which("ntfy") or cached("ntfy", ntfy) / "bin/ntfy",
        "tmux": needed("tmux"),
        # A version manager's shim would not work in another HOME.
        "node": subprocess.check_output([needed("node"), "-p", "process.execPath"], text=True).strip(),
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


def ntfy(folder: Path) -> None:
    subprocess.check_call([needed("micromamba"), "create", "-qy", "-p", folder, "-c", "conda-forge", "ntfy"])


if __name__ == "__main__":
    print(claude())
