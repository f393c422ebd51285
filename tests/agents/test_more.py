"""OpenCode, pi, Copilot, Gemini and Qwen, through the same moments, and each through its own traps."""

import json
import re
from pathlib import Path

import more_agents
from recorder import Recorder
from stage import DONE, IDLE, NEEDS_YOU, NONE, PROGRAMS, WORKING, Case, Pane
from turns import Turns

RECORDED = {
    name: name.replace("_", "-") for name in ("plain_turn", "approve", "refuse", "question", "interrupt", "api_error")
}
RECORDED |= {"a_retry_is_work": "retry", "a_subagents_rest_is_not_the_end_and_its_dialog_counts": "subagent"}


class Moments(Turns):
    ANSWERS = True  # It takes Allow and Deny from a phone.
    TELLS_OF_RETRIES = True

    def setUp(self):
        name = self._testMethodName.removeprefix("test_")
        if (folder := PROGRAMS.get("record")) and name in RECORDED:
            kind = self.agents[0]
            self.recorder = Recorder(self.stage, PROGRAMS["claude-state"], reads_screen=kind.command == "copilot")
            self.timeline = Path(folder, kind.program().replace("@", "-"), f"{RECORDED[name]}.jsonl")

    def tearDown(self):
        if hasattr(self, "recorder"):
            self.recorder.save(self.timeline)
        super().tearDown()

    def test_launch(self):
        agent = self.open()
        self.stage.until(lambda: agent.state() == IDLE, "the state", 3)
        agent.expect(IDLE)
        self.assertIn("ok    ~/", self.stage.cli("doctor"))

    def test_refuse(self):
        agent = self.open()
        folder = agent.wants_to_run()
        agent.see(agent.DIALOG)
        agent.expect(NEEDS_YOU)
        agent.choose("Escape", agent.DIALOG)
        agent.expect(DONE if agent.GOES_ON else IDLE)
        self.assertTrue(folder.exists())

    def test_a_retry_is_work(self):
        agent = self.open()
        first, second = agent.begin(error=500), agent.answer()
        agent.expect(WORKING)
        first.release()
        if self.TELLS_OF_RETRIES:
            self.stage.until(lambda: agent.entry()["detail"].startswith("retrying: "), "word of the retry")
        self.stage.until(lambda: agent.keeps(WORKING, 0.1) or second.request, "the retry")
        agent.finish(second)
        agent.expect(DONE)

    def test_two_at_once(self):
        one, two = self.open(), self.open()
        two.reaches(IDLE)
        one.wants_to_run()
        one.see(one.DIALOG)
        one.expect(NEEDS_YOU)
        two.keeps(IDLE)
        two.turn()
        one.keeps(NEEDS_YOU)
        self.assertEqual(len({entry["name"] for entry in self.stage.sessions()}), 2)

    def test_a_reply_is_typed_unless_there_is_a_draft(self):
        agent = self.open()
        agent.reaches(IDLE)
        for text in ("!go on", "a long one\n" * 30 + "the end"):
            reply = agent.answer()
            self.assertEqual(self.stage.cli("reply", "shop", text), "Delivered to shop.")
            self.assertTrue(agent.asked(reply).heard(text[-6:]))
            agent.finish(reply)
            agent.reaches(DONE)
        for key, shown in (("!", agent.SHELL_MODE), ("x", r"^\W*x\b")):
            self.assertFalse(agent.shows(shown))
            agent.press(key)
            agent.see(shown)
            agent.keeps(DONE, 0.3)
            self.assertRegex(self.stage.cli("reply", "shop", "stray", fails=True), "draft|not on screen")
            self.assertFalse(agent.shows("stray"))

    def go_away(self):
        command = ["sh", "-c", 'cat >>"$HOME/pings"']
        self.stage.write("pings", "")
        self.stage.write(".config/claude-state/config.toml", f"[pings]\ncommand = {json.dumps(command)}\n")
        self.stage.cli("away", "start")
        self.addCleanup(self.stage.cli, "away", "stop")

    def ping_about(self, folder):
        about = re.compile(rf".*{folder.name}\b.*\n")
        return json.loads(self.stage.until(lambda: about.search(self.stage.read("pings")), "a ping")[0])

    def test_away(self):
        self.go_away()
        agent = self.open()
        for label in ("Allow", "Deny") if self.ANSWERS else ("",):
            folder = agent.wants_to_run()
            ping = self.ping_about(folder)
            self.assertEqual((ping["kind"], ping["name"], "choices" in ping), (NEEDS_YOU, "shop", self.ANSWERS))
            if label:
                self.stage.cli("answer", next(it["choice"] for it in ping["choices"] if it["label"] == label))
                self.stage.until(lambda: agent.state() in (DONE, IDLE), "the turn to end")
                self.assertEqual((folder.exists(), agent.shows(agent.DIALOG)), (label == "Deny", None))


class Trust:
    def test_a_start_up_dialog(self):
        kind, folder = self.agents[0], self.stage.root / "new"
        (folder / ".pi/extensions").mkdir(parents=True)
        (folder / ".pi/extensions/own.js").write_text("export default () => {};")
        pane = Pane(self.stage)
        pane.shell(f"cd {folder}; {kind.command}")
        pane.see(re.escape(kind.TRUST))
        self.stage.until(lambda: pane.state() == NEEDS_YOU, "the state", 3)
        self.assertEqual(pane.entry()["detail"], kind.TRUST)
        pane.keeps(NEEDS_YOU)
        pane.press("Enter")
        pane.see(kind.READY)
        pane.reaches(IDLE)


class Subagents:
    def test_a_subagents_rest_is_not_the_end_and_its_dialog_counts(self):
        agent, folder = self.open(), self.stage.project / "theirs"
        folder.mkdir()
        agent.begin(tool=self.DELEGATE).release()
        self.model.will(tool=agent.guarded("rm -rf ./theirs"), to="look around")
        self.model.will("I looked.")
        last = agent.answer()
        agent.see(agent.DIALOG)
        agent.expect(NEEDS_YOU)
        agent.choose("Enter", agent.DIALOG)
        self.assertTrue(agent.asked(last).heard("I looked."))
        agent.expect(WORKING)
        agent.finish(last)
        agent.expect(DONE)
        self.assertEqual(agent.entry()["detail"], last.text)


class OpenCode(Moments, Subagents):
    def test_a_new_conversation_is_idle(self):
        agent = self.open()
        agent.turn()
        agent.enter("/new")
        agent.see(agent.READY)
        agent.expect(IDLE)


class OpenCode1(OpenCode, Case):
    agents = [more_agents.OpenCode1]
    DELEGATE = "task", {"description": "Look", "prompt": "look around", "subagent_type": "general"}

    def test_each_client_of_a_shared_server_has_its_own_state(self):
        server = Pane(self.stage)
        server.shell("opencode serve --port 4096")
        server.see("listening")
        one, two = (self.open("attach http://127.0.0.1:4096") for _ in range(2))
        reply = two.begin()
        two.expect(WORKING)
        self.assertEqual((server.state(), one.state()), (NONE, IDLE))
        two.finish(reply)
        two.expect(DONE)


class OpenCode2(OpenCode, Case):
    agents = [more_agents.OpenCode2]
    DELEGATE = "subagent", {"description": "Look", "prompt": "look around", "agent": "general"}


class Pi(Moments, Trust, Case):
    agents, ANSWERS = [more_agents.Pi], False

    def test_its_name_tells_it_from_a_sibling(self):
        named, other = self.open(), self.open()
        other.reaches(IDLE)
        named.enter("/name checkout")
        self.stage.until(lambda: (named.entry()["name"], other.entry()["name"]) == ("checkout", "shop"), "the names")


class Copilot(Moments, Trust, Subagents, Case):
    agents = [more_agents.Copilot]
    DELEGATE = (
        "task",
        {"description": "Look", "prompt": "look around", "agent_type": "task", "name": "look", "mode": "sync"},
    )

    def test_a_projects_hooks_for_claude_code_add_no_session(self):
        hooks = {"Stop": [{"hooks": [{"type": "command", "command": "touch ran; claude-state hook"}]}]}
        (self.stage.project / ".claude").mkdir()
        (self.stage.project / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
        agent = self.open()
        agent.turn()
        self.stage.until((self.stage.project / "ran").exists, "that hook")
        self.stage.keeps(lambda: [entry["agent"] for entry in self.stage.sessions()] == ["copilot"], "one session")

    def test_clear_leaves_it_idle(self):
        agent = self.open()
        agent.turn()
        agent.enter("/clear")
        self.stage.until(lambda: agent.state() != DONE, "a new state")
        agent.keeps(IDLE, 2)
        agent.turn()

    def test_a_command_that_needs_no_approval_runs_while_away(self):
        self.stage.cli("away", "start")
        self.addCleanup(self.stage.cli, "away", "stop")
        agent = self.open()
        agent.begin(tool=agent.guarded("ls")).release()
        agent.reaches(DONE)

    def test_in_a_terminal_whose_colours_it_knows(self):
        self.stage.tmux("set", "-g", "window-style", "bg=#101018,fg=#dddddd")
        self.stage.tmux("set-environment", "-g", "COLORTERM", "truecolor")
        self.addCleanup(self.stage.tmux, "set", "-gu", "window-style", ";", "set-environment", "-gu", "COLORTERM")
        self.test_a_reply_is_typed_unless_there_is_a_draft()
        self.stage.panes[-1].see("╹")


class Gemini(Moments, Trust, Case):
    agents, ANSWERS, TELLS_OF_RETRIES = [more_agents.Gemini], False, False

    def test_a_silent_command_needs_you_only_if_it_asks(self):
        agents = {WORKING: self.open(), NEEDS_YOU: self.open()}
        for agent, rest in zip(agents.values(), ["sleep 100", "head -n 1 | sort"], strict=True):
            agent.begin(tool=agent.guarded(f"rm -f x; echo begun; {rest}")).release()
            agent.see(agent.DIALOG)
            agent.choose("Enter", agent.DIALOG)
        for state, agent in agents.items():
            self.stage.until(lambda it=agent: "Action Required" in it.show("#{pane_title}"), "that title")
            agent.expect(state)

    def test_in_an_untrusted_folder_its_title_stands_in_for_the_hooks(self):
        folder = self.stage.root / "untrusted"
        folder.mkdir()
        trusted = json.loads(self.stage.read(".gemini/trustedFolders.json"))
        self.stage.write(".gemini/trustedFolders.json", json.dumps(trusted | {str(folder): "DO_NOT_TRUST"}))
        agent = more_agents.Gemini(self.stage, before=f"cd {folder};")
        reply = agent.begin()
        agent.reaches(WORKING)
        agent.finish(reply)
        agent.reaches(IDLE)


class Qwen(Moments, Case):
    agents, TELLS_OF_RETRIES = [more_agents.Qwen], False

    def test_a_start_up_dialog(self):
        settings = self.stage.read(".qwen/settings.json")
        self.addCleanup(self.stage.write, ".qwen/settings.json", settings)
        self.stage.write(".qwen/settings.json", json.dumps(json.loads(settings) | {"security": {}}))
        pane = Pane(self.stage)
        pane.shell("env -u OPENAI_API_KEY -u OPENAI_BASE_URL -u OPENAI_MODEL qwen")
        pane.see("Connect a Provider")
        self.stage.until(lambda: pane.state() == NEEDS_YOU, "the state", 3)

    def test_an_answer_is_refused_before_it_would_be_ignored(self):
        self.go_away()
        agent = self.open()
        folder = agent.wants_to_run()
        allow = next(it["choice"] for it in self.ping_about(folder)["choices"] if it["label"] == "Allow")
        self.stage.until(lambda: agent.shows(agent.DIALOG), "the hook to give up", 90)
        self.assertIn("nothing was done", self.stage.cli("answer", allow, fails=True))
        agent.keeps(NEEDS_YOU)
        self.assertTrue(folder.exists())

    def test_a_suggestion_is_no_draft(self):
        agent = self.open()
        agent.turn()
        self.model.will("run the tests", to="SUGGESTION MODE", aside=True)
        agent.turn()
        agent.see("^> run the tests")
        agent.type("half a thought")
        agent.press("Home")
        self.assertIn("draft", self.stage.cli("reply", "shop", "stray", fails=True))
        agent.press("C-k")
        agent.see("^> run the tests")
        self.assertEqual(self.stage.cli("reply", "shop", "go on"), "Delivered to shop.")


class Kimi(Case):
    agents = [more_agents.Kimi]

    def test_under_run(self):
        agent = more_agents.Kimi(self.stage, before="claude-state run")
        agent.expect(NEEDS_YOU)
        agent.choose("Enter", agent.READY)
        agent.see("scripted")
        agent.expect(IDLE)
        agent.wants_to_run()
        reply = agent.answer()
        agent.see(agent.DIALOG)
        agent.expect(NEEDS_YOU)
        agent.choose("Enter", agent.DIALOG)
        agent.expect(WORKING)
        agent.finish(reply)
        agent.expect(DONE)
