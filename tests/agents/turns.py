"""The turns that every agent but Claude Code is played through."""

from agents import QUESTION
from stage import DONE, IDLE, NEEDS_YOU, NONE, WORKING


class Turns:
    """Mixed into a `Case`, whose first agent it plays."""

    def open(self, *arguments: str):
        return self.agents[0](self.stage, *arguments)

    def prepare_to_ask(self, agent) -> None:
        pass

    def test_plain_turn(self):
        agent = self.open()
        reply = agent.begin()
        agent.expect(WORKING)
        agent.finish(reply)
        agent.expect(DONE)
        entry = agent.entry()
        self.assertEqual((entry["agent"], entry["project"], entry["detail"]), (agent.command, "shop", reply.text))

    def test_approve(self):
        agent = self.open()
        folder, reply = agent.wants_to_run(), agent.answer()
        agent.see(agent.DIALOG)
        agent.expect(NEEDS_YOU)
        self.assertIn(folder.name, agent.entry()["detail"])
        agent.choose("Enter", agent.DIALOG)
        agent.expect(WORKING)
        agent.finish(reply)
        agent.expect(DONE)
        self.assertFalse(folder.exists())

    def test_question(self):
        agent = self.open()
        self.prepare_to_ask(agent)
        agent.begin(tool=agent.question).release()
        reply = agent.answer()
        agent.see("Blue")
        agent.expect(NEEDS_YOU)
        self.assertIn(QUESTION, agent.entry()["detail"])
        agent.choose("Enter", "Blue")
        agent.expect(WORKING)
        agent.finish(reply)
        agent.expect(DONE)

    def test_interrupt(self):
        agent = self.open()
        agent.begin()
        agent.expect(WORKING)
        agent.interrupt()
        agent.expect(IDLE)

    def test_api_error(self):
        agent = self.open()
        reply = agent.begin(error=400)
        agent.expect(WORKING)
        reply.release()
        agent.see(agent.FAILED)
        agent.expect(NEEDS_YOU)
        reply = agent.begin()
        agent.expect(WORKING)
        agent.finish(reply)
        agent.expect(DONE)

    def test_kill(self):
        agent = self.open()
        agent.begin()
        agent.expect(WORKING)
        agent.kill()
        agent.expect(NONE)

    def test_exit(self):
        agent = self.open()
        agent.turn()
        agent.enter(agent.EXIT)
        agent.see(r"shell>\Z")
        agent.expect(NONE)
        self.assertEqual(self.stage.sessions(), [])
