"""The real Codex, with its default settings and so under its shared daemon."""

import tomllib
from agents import Claude, Codex
from stage import DONE, IDLE, NEEDS_YOU, NONE, WORKING, Case
from turns import Turns


class States(Turns, Case):
    agents = [Codex, Claude]

    def prepare_to_ask(self, codex):
        codex.enter("/plan")
        codex.see("Plan mode")

    def test_refuse(self):
        codex = self.open()
        folder = codex.wants_to_run()
        codex.see(codex.DIALOG)
        codex.expect(NEEDS_YOU)
        codex.choose("Escape", codex.DIALOG)
        codex.expect(IDLE)
        self.assertTrue(folder.exists())

    def test_two_panes_in_one_folder(self):
        one, two = self.open(), self.open()
        self.assertIn("--managed-daemon", self.stage.run("sh", "-c", "cat /proc/[0-9]*/cmdline || true"))
        reply = one.begin()
        one.expect(WORKING)
        two.reaches(IDLE)
        two.keeps(IDLE)
        two.wants_to_run()
        two.see(two.DIALOG)
        two.expect(NEEDS_YOU)
        one.keeps(WORKING)
        one.finish(reply)
        one.expect(DONE)
        two.keeps(NEEDS_YOU)
        self.assertEqual([entry["pane"] for entry in self.stage.sessions()], [two.id, one.id])
        self.assertEqual(Codex.first_pane.state(), NONE)

    def test_new(self):
        codex = self.open()
        codex.turn()
        codex.attach()
        codex.keeps(DONE, 2)
        codex.start_anew()
        codex.expect(IDLE)
        codex.turn()
        (entry,) = self.stage.sessions()
        self.assertTrue(entry["session_id"].startswith(codex.id_in_title()))

    def test_without_the_daemon(self):
        codex = self.open("--no-daemon")
        reply = codex.begin()
        codex.expect(WORKING)
        codex.finish(reply)
        codex.expect(DONE)

    def test_approve_for_me_asks_nobody(self):
        codex = self.open("--approve-for-me")
        review = self.model.will('{"outcome": "allow"}', held=True, aside=True, to="rm -rf")
        folder, reply = codex.wants_to_run(), codex.answer()
        self.stage.until(lambda: codex.keeps(WORKING, 0.1) or review.request, "the review")
        codex.keeps(WORKING)
        review.release()
        codex.finish(reply)
        codex.expect(DONE)
        self.assertFalse(folder.exists())

    def test_exec_under_claude_code_does_not_take_the_pane(self):
        claude = Claude(self.stage)
        claude.begin(tool=("Bash", {"command": "codex exec nested"})).release()
        nested, reply = claude.asked(claude.answer(to='"input": [')), claude.answer()
        self.assertEqual([entry["agent"] for entry in self.stage.sessions()], ["claude"])
        nested.release()
        self.stage.until(lambda: claude.keeps(WORKING, 0.1) or reply.request, "the command to end")
        self.assertTrue(reply.heard("hook: Stop"), "the nested Codex ran no hook")
        claude.finish(reply)
        claude.expect(DONE)
        self.assertEqual([entry["agent"] for entry in self.stage.sessions()], ["claude"])


class Setup(Case):
    agents = [Codex]

    def test_install_again_keeps_the_trust_and_uninstall_takes_back_the_title(self):
        self.stage.cli("install")
        self.stage.cli("doctor")
        Codex(self.stage).turn()

        expected = tomllib.loads(self.stage.read(".codex/config.toml"))
        self.assertIn("session-id", expected["tui"].pop("terminal_title"))
        self.stage.cli("uninstall")
        self.assertEqual({"tui": {}} | tomllib.loads(self.stage.read(".codex/config.toml")), expected)
        self.assertNotIn("claude-state", self.stage.read(".codex/hooks.json"))
