"""A scripted model. It speaks the API of each agent, so that all run without a network."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

IDS = count(1)


@dataclass
class Reply:
    """One answer of the model's: text, a tool call or an HTTP error."""

    text: str = ""
    tool: tuple[str, dict] | None = None
    error: int | None = None
    held: bool = False  # Not sent until `release`.
    to: str = ""  # Only for a request that has these words.
    aside: bool = False  # For a request outside the conversation, as for a title.
    request: dict | None = None
    asked_at: float = 0
    gate: threading.Event = field(default_factory=threading.Event)

    def release(self) -> None:
        self.gate.set()

    def prompt(self) -> str:
        """The last message that the model was given as the user's."""
        messages = self.request.get("messages") or self.request.get("contents") or self.request["input"]
        last = [message for message in messages if message.get("role") == "user"][-1]
        content = last.get("content") or last["parts"]
        return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)

    def heard(self, words: str) -> bool:
        return json.dumps(words)[1:-1] in json.dumps(self.request)


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: list[Reply] = []
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def will(self, text: str = "", **more) -> Reply:
        self.script.append(reply := Reply(text, **more))
        return reply

    def take(self, request: dict) -> Reply:
        aside = not request.get("tools") or "format" in (request.get("text") or {})
        aside = aside or "SUGGESTION MODE" in json.dumps(request.get("messages", [])[-1:])
        with self.lock:
            fitting = (r for r in self.script if not r.request and r.aside == aside and r.to in json.dumps(request))
            reply = next(fitting, Reply("Noted."))
            reply.asked_at, reply.request = time.monotonic(), request
        return reply


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        self.send(404, {})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        dialect = DIALECTS.get(self.path.partition("?")[0].rpartition(":")[2])
        if not dialect:
            return self.send(404, {})
        reply = self.server.take(request)
        if reply.held:
            reply.gate.wait()
        if reply.error:
            return self.send(reply.error, {"error": {"message": "scripted failure"}})
        self.send(200, dialect(reply, f"id_{next(IDS)}"))

    def send(self, status: int, body: dict | list[dict]) -> None:
        """A list is a stream of events."""
        kind, text = "application/json", json.dumps(body)
        if isinstance(body, list):
            names = (f"event: {event['type']}\n" if "type" in event else "" for event in body)
            kind = "text/event-stream"
            text = "".join(f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(names, body, strict=True))
        try:
            self.send_response(status)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(text.encode())
        except OSError:
            pass  # The agent was interrupted or killed.


def messages(reply: Reply, id: str) -> list[dict]:
    """For Claude Code."""
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
    if reply.tool:
        block = {"type": "tool_use", "id": id, "name": reply.tool[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.tool[1])}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": id, "type": "message", "role": "assistant", "model": reply.request["model"], "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if reply.tool else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(reply: Reply, id: str) -> list[dict]:
    """For Codex. A tool may be named `namespace.name`."""
    item = {"type": "message", "role": "assistant", "id": id, "content": [{"type": "output_text", "text": reply.text}]}
    if reply.tool:
        namespace, _, name = reply.tool[0].rpartition(".")
        item = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(reply.tool[1])}
        item |= {"namespace": namespace} if namespace else {}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id, "usage": usage}},
    ]


def completions(reply: Reply, id: str) -> dict | list[dict]:
    """For Hermes, and any other that takes OpenAI's API."""
    message = {"role": "assistant", "content": reply.text or None}
    if reply.tool:
        function = {"name": reply.tool[0], "arguments": json.dumps(reply.tool[1])}
        message["tool_calls"] = [{"index": 0, "id": id, "type": "function", "function": function}]
    choice = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
    head = {"id": id, "created": 0, "model": reply.request["model"]}
    if reply.request.get("stream"):
        return [{**head, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}]
    return {**head, "object": "chat.completion", "choices": [{**choice, "message": message}]}


def contents(reply: Reply, _: str) -> dict:
    """For Gemini."""
    part = {"functionCall": {"name": reply.tool[0], "args": reply.tool[1]}} if reply.tool else {"text": reply.text}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


DIALECTS = {
    "/v1/messages": messages,
    "/v1/responses": responses,
    "/v1/chat/completions": completions,
    "generateContent": contents,
    "streamGenerateContent": lambda reply, id: [contents(reply, id)],
}
