"""Where the real Claude Code calls claude-state, and where claude-state calls it."""

import json

from agents import Claude
from stage import Case


class Calls(Case):
    agents = [Claude]

    def test_mcp(self):
        servers = {"mcpServers": {"state": {"command": "claude-state", "args": ["mcp"]}}}
        calls = [self.model.will(tool=(f"mcp__state__{name}", {})) for name in ("start_away", "status", "stop_away")]
        last = self.model.will("Welcome back.")
        self.assertEqual(
            self.stage.run("claude", "-p", "off to lunch", "--mcp-config", json.dumps(servers)), "Welcome back."
        )
        self.assertTrue(calls[1].heard("Away mode is on"))
        self.assertTrue(calls[2].heard("shop: working"))
        self.assertTrue(last.heard("Away mode is off."))

    def test_a_summary_is_one_ping_and_no_session(self):
        command = ["sh", "-c", """{ tr -d '\\n'; echo; } >>"$HOME/pings" """]
        self.stage.write(
            ".config/claude-state/config.toml", f"[pings]\nsummary = true\ncommand = {json.dumps(command)}\n"
        )
        self.addCleanup(self.stage.write, ".config/claude-state/config.toml", "")

        def pings():
            return [json.loads(line) for line in self.stage.read("pings").split("\n")[:-1]]

        claude = Claude(self.stage)
        summary = self.model.will("It all went well.", aside=True, held=True, to="at most twelve words")
        reply = claude.turn()
        self.assertIn(reply.text, claude.asked(summary).prompt())
        self.assertEqual([entry["pane"] for entry in self.stage.sessions()], [claude.id])
        summary.release()
        self.assertIn("It all went well", self.stage.until(pings, "a ping")[0]["body"])
        self.stage.keeps(lambda: len(pings()) == 1, "one ping", 2)
