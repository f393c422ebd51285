"""Names, `pick`, `wait` and `reply`, with the real Claude Code."""

from agents import Claude
from stage import DONE, WORKING, Case, Pane, finish


class Inbox(Case):
    agents = [Claude]

    def test_three_dialogs_are_answered_in_pick(self):
        agents = [Claude(self.stage, arguments) for arguments in ("--name one", "--name two", "")]
        folders = []
        for agent in agents:
            folders.append(agent.wants_to_run())
            agent.see(agent.DIALOG)
        self.stage.until(lambda: [it["name"] for it in self.stage.sessions()] == ["one", "two", "shop"], "the names")
        terminal = Pane(self.stage).attach()
        terminal.press("C-b", "A")
        for folder in folders:
            terminal.see(rf"│ rm -rf \./{folder.name} [\s\S]*Tab answer")
            self.stage.keeps(folder.exists, "the dialog")
            terminal.press("Tab", "1")
            self.stage.until(lambda gone=folder: not gone.exists(), "the command to run")
        terminal.see("Tab answer")
        for agent in agents:
            agent.reaches(DONE)

    def test_wait_is_for_the_coming_turn(self):
        Claude.onboard(self.stage)
        pane = Pane(self.stage)
        for keys in (["claude 'the first'", "Enter"], ["Enter"]):
            reply = self.model.will("Shall I push?", held=True)
            pane.press(*keys)
            wait = self.stage.spawn("claude-state", "wait", pane.id)
            self.stage.until(lambda asked=reply: asked.request, "the model to be asked")
            self.assertIsNone(wait.poll())
            reply.release()
            self.assertEqual(finish(wait), DONE)
            pane.type("and the next")

    def test_reply_needs_no_away_mode(self):
        claude = Claude(self.stage)
        claude.turn()
        reply = claude.answer()
        self.assertEqual(self.stage.cli("reply", "shop", "go on"), "Delivered to shop.")
        self.assertIn("go on", claude.asked(reply).prompt())

    def test_a_retry_is_in_the_detail(self):
        claude = Claude(self.stage)
        first, second = claude.begin(error=500), claude.answer()
        self.stage.keeps(lambda: claude.entry()["detail"] == "", "no detail")
        first.release()
        self.stage.until(lambda: claude.entry()["detail"] == "retrying: attempt 2", "the retry")
        claude.expect(WORKING)
        claude.finish(second)
        claude.expect(DONE)
