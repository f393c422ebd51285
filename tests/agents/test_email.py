"""The real Claude Code, answered through a real Exim and Dovecot."""

import email
import email.policy
import email.utils
import shutil
import smtplib
import socket
import subprocess
import tempfile
import time
from email.message import EmailMessage
from pathlib import Path

from agents import Claude
from stage import DONE, LATENCIES, Case, finish

ACCOUNT, PHONE = "me@example.test", "phone@example.test"
SMTPS, SMTP, IMAPS, IMAP = 4650, 2525, 9930, 1430  # The tests have a network of their own.
SERVER = Path(__file__).resolve().parents[1] / "support/mail-server"


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Email(Case):
    agents = [Claude]

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp(prefix="mail-", dir="/tmp"))
        cls.folder.chmod(0o755)
        cls.addClassCleanup(shutil.rmtree, cls.folder, ignore_errors=True)
        server = subprocess.Popen([SERVER, cls.folder, *map(str, [SMTPS, SMTP, IMAPS, IMAP])], stdin=subprocess.PIPE)
        cls.addClassCleanup(server.communicate)
        cls.variables = {"SSL_CERT_FILE": str(cls.folder / "ca.pem")}
        super().setUpClass()
        cls.stage.until(lambda: listens(SMTPS) and listens(IMAPS), "the mail servers")
        servers = ["--smtp", f"127.0.0.1:{SMTPS}", "--imap", f"127.0.0.1:{IMAPS}"]
        password = ["--password-command", "echo right pässword"]
        pair = cls.stage.spawn("claude-state", "pair", "email", ACCOUNT, "--to", PHONE, *servers, *password)
        cls.reply(cls.receive("the one word"), "ok")
        finish(pair)
        cls.stage.cli("away", "start")

    @classmethod
    def receive(cls, words: str) -> EmailMessage:
        def fitting():
            files = cls.folder.glob("phone/new/*")
            mails = (email.message_from_bytes(file.read_bytes(), policy=email.policy.default) for file in files)
            return [mail for mail in mails if words in mail.get_content()]

        return cls.stage.until(fitting, f"a mail with {words!r}")[0]

    @staticmethod
    def reply(to: EmailMessage, words: str, answers: str = "") -> None:
        mail = EmailMessage()
        mail["From"], mail["To"], mail["Subject"] = PHONE, ACCOUNT, f"Re: {to['Subject']}"
        mail["Message-ID"] = email.utils.make_msgid(domain="example.test")
        mail["In-Reply-To"] = answers or to["Message-ID"]
        mail.set_content(f"<div>{words}</div><blockquote type=cite>{to.get_content()}</blockquote>", subtype="html")
        with smtplib.SMTP("127.0.0.1", SMTP, local_hostname="phone") as server:
            server.send_message(mail)

    def test_a_reply_reaches_the_model_and_a_forged_one_does_not(self):
        agent = Claude(self.stage)
        mail = self.receive(agent.turn().text)
        reply = agent.answer()
        self.reply(mail, "forged", answers=mail["References"])
        self.stage.keeps(lambda: not reply.request, "the model not to be asked", 3)
        sent = time.monotonic()
        self.reply(mail, "now the tests, s'il te plaît")
        self.assertTrue(agent.asked(reply).prompt().strip().endswith("now the tests, s'il te plaît"))
        LATENCIES["Claude: mail to model"].append(reply.asked_at - sent)
        self.receive("Delivered to shop.")
        agent.finish(reply)
        self.assertFalse(agent.shows("forged"))

    def test_one_word_allows_a_tool(self):
        agent = Claude(self.stage)
        folder, reply = agent.wants_to_run(), agent.answer()
        self.reply(self.receive(folder.name), "Allow")
        agent.finish(reply)
        agent.reaches(DONE)
        self.assertFalse(folder.exists())
