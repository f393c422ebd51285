"""The real agents where no hook reaches us, or where $TMUX_PANE misleads."""

import json
import shlex
import time
from pathlib import Path

from agents import Claude, Codex, Hermes
from stage import DONE, IDLE, NEEDS_YOU, NONE, WORKING, Case, Pane, Stage, kill

SANDBOX = "bwrap --dev-bind / / --unshare-pid --proc /proc"
HIDING_TMUX = f"{SANDBOX} --tmpfs $TMUX_TMPDIR/tmux-$UID"
NOTICING = 3  # Seconds within which an agent that sends no event is noticed.


def notices(pane: Pane, state: str, detail: str = "") -> None:
    pane.stage.until(lambda: pane.state() == state, f"the state {state!r}", NOTICING)
    assert not detail or detail in pane.entry()["detail"], pane.entry()


def whole_turn(agent: Claude) -> None:
    notices(agent, IDLE)
    agent.wants_to_run()
    reply = agent.answer()
    agent.see(agent.DIALOG)
    agent.expect(NEEDS_YOU)
    agent.choose("Enter", agent.DIALOG)
    agent.asked(reply)
    agent.expect(WORKING)
    agent.finish(reply)
    agent.expect(DONE)


class StartUp(Case):
    """Nothing is trusted yet."""

    @classmethod
    def setUpClass(cls) -> None:
        cls.stage = Stage(["claude", "codex", "hermes"])
        cls.model = cls.stage.model
        cls.addClassCleanup(cls.stage.close)
        for agent in (Claude, Codex, Hermes):
            agent.configure(cls.stage)
        cls.stage.start()

    def start(self, line: str, screen: str) -> Pane:
        Claude.onboard(self.stage)
        pane = Pane(self.stage)
        pane.shell(line)
        pane.see(screen)
        return pane

    def test_claude_asks_about_a_folder_a_server_and_a_key(self):
        notices(self.start("mkdir ../new; cd ../new; claude", "❯ No"), NEEDS_YOU, "Trust this folder?")
        servers = self.stage.project / ".mcp.json"
        servers.write_text(json.dumps({"mcpServers": {"db": {"command": "cat"}}}))
        notices(self.start("claude", "❯ Continue without"), NEEDS_YOU, "New MCP server")
        servers.unlink()
        key = """claude --settings '{"env": {"ANTHROPIC_API_KEY": "another-key-0123456789abcdefghijk"}}'"""
        notices(self.start(key, "❯ No"), NEEDS_YOU, "API key")

    def test_a_resume_picker_is_the_users_own_menu(self):
        Claude(self.stage).turn()
        self.start("claude --resume", "❯ request").keeps(NONE, NOTICING)

    def test_codex_asks_about_hooks_and_a_login_and_then_is_idle(self):
        notices(
            self.start("mkdir ../empty; CODEX_HOME=$PWD/../empty codex --no-daemon", "Sign in"), NEEDS_YOU, "Choose"
        )
        pane = self.start("codex --no-daemon", "1. Review hooks")
        notices(pane, NEEDS_YOU, "Hooks need review")
        pane.choose("3", "› 1. Review hooks")
        pane.choose("Enter", "Hooks need review")
        pane.see(Codex.READY)
        notices(pane, IDLE)

    def test_hermes_asks_about_hooks(self):
        notices(self.start("hermes", r"\[y/N\]"), NEEDS_YOU, "Allow this hook")


class Places(Case):
    agents = [Claude]

    def test_two_sandboxes_that_share_a_registry_entry(self):
        first = Claude(self.stage, before=HIDING_TMUX)
        whole_turn(first)
        second = Claude(self.stage, before=HIDING_TMUX)
        reply = first.begin()
        first.expect(WORKING)
        whole_turn(second)
        first.keeps(WORKING)
        first.finish(reply)
        first.expect(DONE)

    def test_in_neovims_terminal(self):
        agent = Claude(self.stage, "' -c startinsert", before="nvim --clean -c 'terminal")
        notices(agent, IDLE)
        self.assertEqual(len(self.stage.sessions()), 1)

    def test_under_run_on_this_machine_it_is_one_session(self):
        agent = Claude(self.stage, before="claude-state run")
        whole_turn(agent)
        self.assertIn("Answer number", agent.entry()["detail"])

    def test_with_hooks_turned_off(self):
        agent = Claude(self.stage, """--settings '{"disableAllHooks": true}'""")
        whole_turn(agent)
        agent.begin()
        agent.expect(WORKING)
        agent.interrupt()
        agent.expect(IDLE)

    def test_over_ssh_with_nothing_installed_there(self):
        far = self.stage.root / "far"
        (far / ".claude").mkdir(parents=True)
        Claude.onboard(self.stage)
        (far / ".claude.json").write_text(self.stage.read(".claude.json"))
        settings = json.loads(self.stage.read(".claude/settings.json"))
        (far / ".claude/settings.json").write_text(json.dumps(settings | {"hooks": {}}))
        path = shlex.quote(self.stage.env["PATH"])
        (far / ".bash_profile").write_text(f"PATH={path}; PS1='far> '; cd {self.stage.project}")
        (far / "sshd").write_text(
            f"HostKey {far}/key\nAuthorizedKeysFile {far}/key.pub\nStrictModes no\nPermitUserRC no\n"
            f"SetEnv HOME={far} LANG=C.UTF-8\nForceCommand bash -l\n"
        )
        self.stage.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", f"{far}/key")
        sshd = f"{SANDBOX} --tmpfs /run --dir /run/sshd /usr/sbin/sshd -if {far}/sshd"
        (far / "ssh").write_text(
            f"ProxyCommand {sshd}\nIdentityFile {far}/key\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n"
        )
        self.addCleanup(lambda: kill(self.stage.processes(f"HOME={far}")))
        agent = Claude.__new__(Claude)
        Pane.__init__(agent, self.stage)
        agent.model = self.model
        agent.shell(f"claude-state run ssh -F {far}/ssh devbox")
        agent.see("far>")
        agent.shell("claude")
        agent.wait_for_prompt()
        whole_turn(agent)
        self.assertEqual((agent.entry()["agent"], agent.entry()["project"]), ("claude", "devbox"))

        agent.wants_to_run()
        agent.see(agent.DIALOG)
        agent.expect(NEEDS_YOU)
        # It sets its terminal's modes again on these, as a shell does at its prompt.
        self.stage.tmux("resize-window", "-t", agent.id, "-x", "120")
        time.sleep(1)
        agent.press("-l", "\x1b[O\x1b[I")
        agent.keeps(NEEDS_YOU, 2)
        agent.choose("Escape", agent.DIALOG)

        agent.begin()
        agent.expect(WORKING)
        agent.press("C-z")
        agent.see("Stopped")
        agent.expect(NONE)
        agent.shell("kill -9 %1; wait; reset; claude")
        agent.see_no("Stopped")
        notices(agent, IDLE)
        agent.wait_for_prompt()
        agent.begin()
        agent.expect(WORKING)
        kill(
            [pid for pid in self.stage.processes(f"HOME={far}") if Path(f"/proc/{pid}/comm").read_text() == "claude\n"]
        )
        agent.see("Killed")
        agent.expect(NONE)


class CodexLaunch(Case):
    agents = [Codex]

    def test_it_is_idle_before_its_first_prompt(self):
        agent = self.agents[0](self.stage)
        notices(agent, IDLE)
        agent.turn()
        self.assertEqual(len(self.stage.sessions()), 1)


class HermesLaunch(CodexLaunch):
    agents = [Hermes]

    def test_a_hermes_turn_that_ends_with_no_hook(self):
        hermes = Hermes(self.stage)
        hermes.begin(error=500).release()
        time.sleep(0.7)  # Into the pause before its next try, which nothing shows.
        hermes.press("C-c")
        hermes.wait_for_prompt()
        notices(hermes, IDLE)
