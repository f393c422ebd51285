"""A real ntfy server that refuses strangers, and what its app would do there."""

import contextlib
import json
import re
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

from stage import PATIENCE, Stage


class Phone:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        config = stage.home / "ntfy.yml"
        config.write_text(f"""\
listen-http: "{address}"
cache-file: {stage.home}/ntfy-cache.db
auth-file: {stage.home}/ntfy-users.db
auth-default-access: deny-all
visitor-request-limit-exempt-hosts: 127.0.0.1,127.0.0.2
""")
        stage.tmux("new-window", "-d", f"ntfy serve --config {config}")
        stage.until(lambda: self.is_up(f"http://{address}"), "ntfy to start")
        settings = {"NTFY_CONFIG_FILE": str(config), "NTFY_PASSWORD": "not-a-real-password"}
        stage.run("ntfy", "user", "add", "me", **settings)
        stage.run("ntfy", "access", "me", "claude-state-*", "read-write", **settings)
        token = re.search(r"tk_\w+", stage.run("ntfy", "token", "add", "me", **settings))[0]
        self.headers = {"Authorization": f"Bearer {token}"}
        said = stage.cli("pair", "ntfy", "--server", f"http://{address}", "--with-token", stdin=token)
        assert "you can answer" in said, said
        self.topic, self.read = re.search(r"http://\S+", said)[0], set()

    @staticmethod
    def is_up(server: str) -> bool:
        with contextlib.suppress(OSError):
            return bool(call(f"{server}/v1/health", {}))
        return False

    def unread(self) -> list[dict]:
        events = map(json.loads, call(f"{self.topic}/json?poll=1&since=all", self.headers).splitlines())
        return [event for event in events if event["event"] == "message" and event["id"] not in self.read]

    def read_all(self) -> None:
        self.read |= {message["id"] for message in self.unread()}

    def receive(self, words: str) -> dict:
        """The oldest unread message with these words."""

        def fitting():
            return [message for message in self.unread() if words in message["message"]]

        try:
            message = self.stage.until(fitting, f"{words!r} on the phone")[0]
        except AssertionError as error:
            error.add_note(f"--- phone\n{[message['message'] for message in self.unread()]}")
            raise
        self.read.add(message["id"])
        return message

    def send(self, text: str) -> None:
        call(self.topic, self.headers, text)

    def tap(self, message: dict, label: str) -> None:
        (button,) = (button for button in message["actions"] if button["label"] == label)
        call(button["url"], button["headers"], button["body"])


def call(url: str, headers: dict, body: str | None = None) -> str:
    """From an address of its own, as a phone has."""
    parts = urlsplit(url)
    with contextlib.closing(HTTPConnection(parts.netloc, timeout=PATIENCE, source_address=("127.0.0.2", 0))) as server:
        server.request("POST" if body else "GET", f"{parts.path}?{parts.query}", body and body.encode(), headers)
        response = server.getresponse()
        assert response.status == 200, f"ntfy answered {response.status}"
        return response.read().decode()
