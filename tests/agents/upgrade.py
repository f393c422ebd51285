"""An earlier release is installed, paired and running, and its binary is replaced by this one."""

import shutil
import unittest

from agents import Claude
from phone import Phone
from stage import DONE, NEEDS_YOU, PROGRAMS, WORKING, Stage

CONFIG = '# Mine.\n[pings]\ncommand = ["sh", "-c", "cat >>$HOME/pings"]\n'


class Upgrade(unittest.TestCase):
    def test_the_settings_the_pairing_and_the_bar_carry_on(self):
        stage = Stage(["claude"])
        self.addCleanup(stage.close)

        def put(binary: str) -> None:
            """As `cargo install` and `tar` do."""
            shutil.copyfile(binary, stage.root / "new")
            (stage.root / "new").chmod(0o755)
            (stage.root / "new").replace(stage.root / "bin/claude-state")

        put(PROGRAMS["earlier"])
        Claude.configure(stage)
        stage.write(".config/claude-state/config.toml", CONFIG)
        stage.start()
        phone, waiting, working = Phone(stage), Claude(stage), Claude(stage)
        terminal = working.attach()
        waiting.wants_to_run()
        waiting.reaches(NEEDS_YOU)
        reply = working.begin()
        working.reaches(WORKING)
        terminal.see(r"^\[work\].*! shop")
        names = [".claude/settings.json", ".config/claude-state/config.toml", ".local/share/claude-state/pairings.toml"]
        stored = [stage.read(name) for name in names]

        put(PROGRAMS["claude-state"])
        working.finish(reply)
        working.reaches(DONE)
        waiting.keeps(NEEDS_YOU, 3)
        bar = terminal.see(r"^\[work\].*! shop.*✓ shop.*")[0]
        self.assertEqual(bar.count("!"), 1, bar)
        self.assertEqual([stage.read(name) for name in names], stored)
        self.assertNotIn("FAIL", stage.cli("doctor"))
        self.assertEqual(stage.run("pgrep", "-fc", "claude-state watch$"), "1")

        waiting.choose("Escape", waiting.DIALOG)
        stage.cli("away", "start")
        done = working.turn().text
        phone.receive(done)
        stage.until(lambda: done in stage.read("pings"), "the configured command's ping")
        reply = working.answer()
        phone.send("go on")
        self.assertIn("go on", working.asked(reply).prompt())
        stage.cli("uninstall")
        self.assertNotIn("claude-state", stage.read(".claude/settings.json") + stage.read(".tmux.conf"))
