"""Away mode, between the real agents and a real ntfy server."""

import contextlib
import time
from pathlib import Path

from agents import QUESTION, Claude, Codex, Hermes, Paneless
from phone import Phone
from stage import DONE, IDLE, LATENCIES, NEEDS_YOU, WORKING, Case, Pane, finish

TOO_LATE = "no longer open"


class Away(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.phone = Phone(cls.stage)

    def setUp(self):
        self.stage.cli("away", "start")
        self.phone.read_all()
        self.agent = self.agents[0](self.stage)

    def delivers(self, text: str) -> None:
        reply = self.agent.answer()
        self.assertIn("Delivered to shop.", self.stage.cli("reply", self.agent.id, text))
        self.assertIn(text, self.agent.finish(reply).prompt())
        self.agent.reaches(DONE)

    def refuses(self, why: str) -> None:
        self.assertIn(why, self.stage.cli("reply", self.agent.id, "1 stray reply", fails=True))
        self.assertNotIn("stray", self.agent.screen())

    def refuses_a_draft_and_shell_mode(self) -> None:
        self.agent.type("half a thought")
        self.refuses("draft")
        self.agent.press("C-u")
        self.agent.see_no("half a thought")

        self.agent.press("!")
        self.agent.see("^!")
        self.refuses("ordinary prompt is not on screen")
        self.agent.press("BSpace")
        self.agent.see_no("^!")

    def waiting_hooks(self) -> list[int]:
        def is_hook(pid: int) -> bool:
            with contextlib.suppress(OSError):
                return Path(f"/proc/{pid}/cmdline").read_text().startswith("claude-state\0hook\0")
            return False

        return list(filter(is_hook, self.stage.processes(f"HOME={self.stage.home}")))

    def hooks_end(self) -> None:
        self.stage.until(lambda: not self.waiting_hooks(), "the hook to end")

    def key_shows_the_dialog(self, terminal: Pane) -> None:
        self.agent.expect(NEEDS_YOU)
        self.assertFalse(self.agent.shows(self.agent.DIALOG))
        # tmux gives a client's last activity in whole seconds.
        self.stage.until(lambda: terminal.press("C-e") or not self.waiting_hooks(), "the hook to end")
        self.agent.see(self.agent.DIALOG)
        self.agent.expect(NEEDS_YOU)
        self.assertIn("approve: rm -rf", self.agent.entry()["detail"])


class Replies:
    def test_a_finished_turn_is_answered_from_the_phone(self):
        self.phone.receive(self.agent.turn().text)
        reply, sent = self.agent.answer(), time.monotonic()
        self.phone.send("now the tests, s'il te plaît")
        self.assertTrue(self.agent.asked(reply).prompt().strip().endswith("now the tests, s'il te plaît"))
        LATENCIES[f"{type(self.agent).__name__}: phone to model"].append(reply.asked_at - sent)
        self.phone.receive("Delivered to shop.")
        self.phone.receive(self.agent.finish(reply).text)

    def test_commands_arrive_as_text(self):
        self.agent.turn()
        session = self.agent.entry()["session_id"]
        for text in ("!touch x", "/clear", "exit", "see @sr", "ends in a backslash\\"):
            self.delivers(text)
        self.assertFalse((self.stage.project / "x").exists())
        self.assertEqual(self.agent.entry()["session_id"], session)

    def test_long_replies_arrive_whole(self):
        self.agent.turn()
        self.delivers("two lines;\n!touch x 日本語 🎉")
        self.delivers("\n".join(f"line {number}" for number in range(30)))
        self.delivers(" ".join(f"word{number}" for number in range(80)))
        self.delivers(" ".join(f"word{number}" for number in range(900)))

    def test_a_reply_waits_for_the_end_of_the_turn(self):
        first, second = self.agent.begin(), self.agent.answer()
        sender = self.stage.spawn("claude-state", "reply", self.agent.id, "and then this")
        self.assertIn("waits for the end of its turn", sender.stdout.readline())
        self.assertFalse(self.agent.shows("and then this"))
        first.release()
        self.assertIn("and then this", self.agent.asked(second).prompt())
        self.assertEqual(finish(sender), "Delivered to shop.")

    def test_a_reply_after_an_interruption(self):
        self.agent.begin()
        self.agent.interrupt()
        self.agent.reaches(IDLE)
        self.delivers("try another way")


class Dialogs:
    def test_allow_runs_the_tool_once(self):
        folder = self.agent.wants_to_run()
        following = self.stage.project / "following"
        following.mkdir(exist_ok=True)
        again = self.agent.answer(tool=self.agent.guarded("rm -rf ./following"))
        message = self.phone.receive(f"rm -rf ./{folder.name}")
        self.agent.expect(NEEDS_YOU)
        self.phone.tap(message, "Allow")
        self.phone.receive("Allowed.")
        self.agent.asked(again)
        self.agent.expect(WORKING)
        self.assertFalse(folder.exists())

        again.release()
        self.phone.receive("rm -rf ./following")
        self.phone.tap(message, "Allow")
        self.phone.receive(TOO_LATE)
        self.agent.keeps(NEEDS_YOU)
        self.assertTrue(following.exists())

    def test_deny_does_not_run_it(self):
        folder, reply = self.agent.wants_to_run(), self.agent.answer()
        message = self.phone.receive(f"rm -rf ./{folder.name}")
        self.phone.tap(message, "Deny")
        self.phone.tap(message, "Allow")
        self.phone.receive(TOO_LATE)
        self.assertTrue(self.agent.finish(reply).heard("The user refused this"))
        self.agent.expect(DONE)
        self.assertTrue(folder.exists())

    def test_away_stop_releases_the_hook(self):
        folder = self.agent.wants_to_run()
        message = self.phone.receive(f"rm -rf ./{folder.name}")
        self.assertTrue(self.waiting_hooks())
        self.stage.cli("away", "stop")
        self.hooks_end()
        self.phone.tap(message, "Allow")
        self.agent.see(self.agent.DIALOG)
        self.agent.expect(NEEDS_YOU)
        self.assertTrue(folder.exists())


class WithClaude(Replies, Dialogs, Away):
    agents = [Claude]

    def test_an_option_answers_a_question(self):
        self.agent.begin(tool=Claude.question).release()
        reply = self.agent.answer()
        self.phone.tap(self.phone.receive(QUESTION), "Blue")
        self.assertTrue(self.agent.finish(reply).heard(f'"{QUESTION}"="Blue"'))
        self.agent.expect(DONE)

    def test_the_desk_wins(self):
        for key, runs in (("Enter", True), ("Escape", False)):
            folder = self.agent.wants_to_run()
            message = self.phone.receive(f"rm -rf ./{folder.name}")
            self.agent.see(Claude.DIALOG)
            self.agent.choose(key, Claude.DIALOG)
            self.hooks_end()
            self.phone.tap(message, "Deny" if runs else "Allow")
            self.phone.receive(TOO_LATE)
            self.agent.reaches(DONE if runs else IDLE)
            self.assertEqual(folder.exists(), not runs)

    def test_a_key_shows_a_subagents_dialog(self):
        terminal = self.agent.attach()
        task = {
            "description": "Tidy",
            "prompt": "Count the sheep",
            "subagent_type": "general-purpose",
            "run_in_background": True,
        }
        self.model.will(tool=Claude.guarded("rm -rf ./hidden"), to='"text": "Count the sheep"')
        self.agent.begin(tool=("Agent", task)).release()
        self.phone.receive("rm -rf ./hidden")
        self.key_shows_the_dialog(terminal)

    def test_nothing_is_typed_into_anything_but_an_empty_prompt(self):
        claude = self.agent
        claude.turn()
        self.refuses_a_draft_and_shell_mode()

        claude.enter("/model")
        claude.see("Select model")
        self.refuses("ordinary prompt is not on screen")
        claude.choose("Escape", "Select model")

        self.stage.tmux("copy-mode", "-t", claude.id)
        self.refuses("copy mode")
        claude.press("-X", "cancel")

        self.delivers("now it is empty")
        folder = claude.wants_to_run()
        claude.reaches(NEEDS_YOU)
        self.refuses("a dialog is open")
        self.assertTrue(folder.exists())

    def test_with_no_pane_the_stop_hook_hands_the_reply_over(self):
        self.agent.close()
        claude = Paneless(self.stage)
        first, second = claude.begin(), claude.answer()
        self.phone.receive(claude.finish(first).text)
        self.assertEqual([(entry["pane"], entry["state"]) for entry in self.stage.sessions()], [(None, DONE)])
        self.phone.send("carry on without a pane")
        self.assertTrue(claude.finish(second).heard("carry on without a pane"))
        self.phone.receive("Delivered to shop.")
        self.phone.receive(second.text)
        self.stage.cli("away", "stop")
        self.hooks_end()

    def test_a_stop_hook_takes_eight_replies_after_the_last_tool_call(self):
        self.agent.close()
        claude = Paneless(self.stage)
        self.phone.receive(claude.finish(claude.begin()).text)
        for number in range(11):
            if number == 2:
                self.model.will(tool=Claude.guarded("echo used"))
            answer = claude.answer()
            self.assertEqual(self.stage.cli("reply", "shop", f"reply {number}"), "Delivered to shop.")
            self.assertTrue(claude.finish(answer).heard(f"reply {number}"))
            self.phone.receive(answer.text)
        self.assertIn("takes only 8 replies in a row", self.stage.cli("reply", "shop", "one more", fails=True))


class WithClaudeInTheBackground(Away):
    agents = [Claude]

    def tearDown(self):
        """The worker outlives the pane, and ends with the stage."""

    def test_nothing_is_typed_into_the_agents_view(self):
        self.agent.turn()
        self.agent.press("Left")
        self.stage.until(lambda: self.agent.show("#{pane_title}").endswith("claude agents"), "the agents view")
        self.refuses("Not delivered")


class WithCodex(Replies, Dialogs, Away):
    agents = [Codex]

    def test_a_key_shows_the_dialog(self):
        terminal = self.agent.attach()
        self.phone.receive(f"rm -rf ./{self.agent.wants_to_run().name}")
        self.key_shows_the_dialog(terminal)

    def test_a_new_conversation_has_no_queue_and_is_typed_into(self):
        codex = self.agent
        codex.turn()
        codex.attach()
        codex.start_anew()
        codex.reaches(IDLE)
        self.refuses_a_draft_and_shell_mode()
        codex.enter("/permissions")
        codex.see("esc back")
        self.refuses("Not delivered")
        codex.choose("Escape", "esc back")
        self.delivers("!touch x " + " ".join(f"word{number}" for number in range(300)))


class WithHermes(Replies, Away):
    agents = [Hermes]

    def test_a_draft_is_left_alone(self):
        self.agent.turn()
        self.agent.type("half a thought")
        self.refuses("draft")
