"""The real Claude Code on another machine, behind a real sshd."""

import os
import socket

from agents import Claude
from phone import Phone
from stage import DONE, NEEDS_YOU, WORKING, Case, Pane, Stage, kill


class Hosts(Case):
    """The class's stage is the far machine. The near one has no agent."""

    agents = [Claude]

    def setUp(self):
        far, self.near = self.stage, Stage([])
        self.addCleanup(self.near.close)
        self.near.start()
        key, variables = far.root / "key", " ".join(f'"{name}={value}"' for name, value in far.env.items())
        key.unlink(missing_ok=True)
        far.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key))
        allowed = f"AuthorizedKeysFile {key}.pub\nStrictModes no\nPermitUserRC no"
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        listen = f"ListenAddress 127.0.0.1:{port}\nPidFile {far.home}/sshd.pid"
        far.write("sshd", f"HostKey {key}\n{allowed}\n{listen}\nSetEnv {variables}\n")
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        far.run("/usr/sbin/sshd", "-f", f"{far.home}/sshd")
        listener = far.until(lambda: far.read("sshd.pid").strip(), "sshd to listen")
        self.addCleanup(kill, [int(listener)])
        self.addCleanup((far.home / "sshd.pid").unlink)
        trusting = "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel error"
        self.near.write("ssh", f"HostName 127.0.0.1\nPort {port}\nIdentityFile {key}\n{trusting}\n")
        self.ssh = f"ssh -F {self.near.home}/ssh"
        self.near.cli("host", "add", "devbox", "--", *self.ssh.split(), "devbox")

    def shows(self, state: str) -> None:
        def rows():
            return [(entry["name"], entry["state"]) for entry in self.near.sessions()]

        self.near.until(lambda: rows() == [("devbox:shop", state)], f"one row that is {state}")

    def test_a_dialog_and_a_turn_are_answered_from_the_phone(self):
        phone, agent = Phone(self.near), Claude(self.stage)
        self.near.cli("away", "start")
        folder, reply = agent.wants_to_run(), agent.answer()
        phone.tap(phone.receive(folder.name), "Allow")
        phone.receive(agent.finish(reply).text)
        self.assertFalse(folder.exists())
        reply = agent.answer()
        phone.send("now the tests")
        self.assertIn("now the tests", agent.asked(reply).prompt())
        phone.receive("Delivered to devbox:shop.")
        self.near.cli("away", "stop")

    def test_a_dialog_is_answered_in_pick(self):
        agent, picker = Claude(self.stage), Pane(self.near)
        folder, reply = agent.wants_to_run(), agent.answer()
        picker.shell("claude-state pick")
        picker.see(agent.DIALOG)
        self.shows(NEEDS_YOU)
        picker.press("Tab", "1")
        self.shows(WORKING)
        agent.finish(reply)
        self.shows(DONE)
        self.assertFalse(folder.exists())

    def test_outside_its_tmux_and_under_run_it_is_one_row(self):
        Claude.onboard(self.stage)
        agent = Claude.__new__(Claude)
        Pane.__init__(agent, self.near)
        agent.model = self.model
        agent.shell(f"claude-state run {self.ssh} -t devbox 'cd {self.stage.project}; claude'")
        agent.wait_for_prompt()
        reply = agent.begin()
        self.shows(WORKING)
        agent.finish(reply)
        self.shows(DONE)
        agent.reaches(DONE)
        agent.enter("/exit")
        self.near.until(lambda: not self.near.sessions(), "no row")
