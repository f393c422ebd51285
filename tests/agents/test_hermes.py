"""The real Hermes."""

from agents import Hermes
from stage import DONE, IDLE, NEEDS_YOU, WORKING, Case
from turns import Turns


class States(Turns, Case):
    agents = [Hermes]

    def configure(self, more: str) -> None:
        before = self.stage.read(".hermes/config.yaml")
        self.addCleanup(self.stage.write, ".hermes/config.yaml", before)
        self.stage.write(".hermes/config.yaml", before + more)

    def test_refuse(self):
        # Hermes tells its model, and the turn goes on.
        hermes = self.open()
        folder, reply = hermes.wants_to_run(), hermes.answer()
        key = hermes.see(r"(\d)\. Deny")[1]
        hermes.expect(NEEDS_YOU)
        hermes.choose(key, hermes.DIALOG)
        hermes.expect(WORKING)
        hermes.finish(reply)
        hermes.expect(DONE)
        self.assertTrue(folder.exists())

    def test_a_retry_is_no_failure_until_the_last(self):
        self.configure("agent:\n  api_max_retries: 2\n")
        hermes = self.open()
        first, last = hermes.begin(error=500), hermes.answer(error=500)
        first.release()
        self.stage.until(lambda: hermes.entry()["detail"] == "retrying: server error", "word of the retry")
        self.stage.until(lambda: hermes.keeps(WORKING, 0.1) or last.request, "the retry")
        last.release()
        hermes.see("failed after")
        hermes.expect(NEEDS_YOU)

    def test_a_fallback_model_takes_over(self):
        self.configure(
            f"fallback_model:\n  provider: custom\n  model: spare\n  base_url: {self.model.url}/v1\n  api_key: dummy\n"
        )
        hermes = self.open()
        first, second = hermes.begin(error=400), hermes.answer()
        first.release()
        self.assertEqual(hermes.asked(second).request["model"], "spare")
        hermes.expect(WORKING)
        hermes.finish(second)
        hermes.expect(DONE)

    def test_new(self):
        hermes = self.open()
        hermes.turn()
        old = hermes.entry()["session_id"]
        hermes.enter("/new now")
        hermes.see("New session")
        hermes.expect(IDLE)
        self.assertNotEqual(hermes.entry()["session_id"], old)

    def test_a_subagent_does_not_end_the_turn(self):
        hermes = self.open()
        first = hermes.begin(tool=("delegate_task", {"goal": "Count the sheep"}))
        child, reply = hermes.answer(to="focused subagent"), hermes.answer()
        session = hermes.entry()["session_id"]
        first.release()
        hermes.asked(child).release()
        hermes.asked(reply)
        hermes.keeps(WORKING, 2)
        self.assertEqual(hermes.entry()["session_id"], session)

    def test_the_review_after_a_turn_is_no_turn(self):
        self.configure("memory:\n  memory_enabled: true\n  nudge_interval: 1\n")
        hermes = self.open()
        review = hermes.answer(to="You can only call memory")
        reply = hermes.finish(hermes.begin())
        hermes.asked(review)
        hermes.expect(DONE)
        review.release()
        hermes.keeps(DONE)
        self.assertEqual(hermes.entry()["detail"], reply.text)

    def test_a_background_task_is_no_turn(self):
        hermes = self.open()
        reply, task = hermes.turn(), hermes.answer()
        hermes.enter("/background count the sheep")
        hermes.finish(task)
        hermes.keeps(DONE)
        self.assertEqual(hermes.entry()["detail"], reply.text)


class Setup(Case):
    agents = [Hermes]

    def test_install_again_keeps_the_trust_and_uninstall_follows_a_rewrite(self):
        self.stage.run("hermes", "config", "set", "display.compact", "true")
        rewritten = self.stage.read(".hermes/config.yaml")
        self.assertNotIn("own comment", rewritten)
        self.stage.cli("install")
        self.assertEqual(self.stage.read(".hermes/config.yaml"), rewritten)
        self.stage.cli("doctor")
        Hermes(self.stage).turn()

        self.stage.cli("uninstall")
        self.assertNotIn("claude-state", self.stage.read(".hermes/config.yaml"))
        self.assertIn("compact: true", self.stage.read(".hermes/config.yaml"))
        self.assertIn("No shell hooks", self.stage.run("hermes", "hooks", "list"))
