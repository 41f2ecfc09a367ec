"""A scripted model server on loopback, which speaks OpenAI's chat API and Anthropic's messages API.

with fake_models() as server:
    server.script("first reply", Status(429), Hang())  # in order of arrival; the last step repeats
    server.script(lambda request: request.text.upper())  # or a step made from the request
"""

import contextlib
import json
import os
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "made-up-key-0123456789"
MODELS = ["openai/fake", "anthropic/fake"]
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


@dataclass
class Say:
    """A reply. A plain string is short for this."""

    text: str
    truncated: bool = False


@dataclass
class Status:
    """An HTTP error. Like real servers, it echoes the key unless given a message."""

    code: int
    message: str = f"Incorrect API key provided: {KEY}"
    error_code: str | None = None


@dataclass
class Raw:
    """Status 200 with exactly this body."""

    body: str
    content_type: str = "application/json"


class Refusal:
    """The model declines, as each API says it."""


class Hang:
    """Nothing is sent until the server stops."""


class Trickle:
    """A body that never ends, and is never quiet for long enough to trip a read timeout."""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """The system prompt and every message."""
        parts = [self.body.get("system"), *(message["content"] for message in self.body["messages"])]
        return "\n".join(part for part in parts if part)


class FakeModels(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.asked = threading.Event()
        self.stopping = threading.Event()
        self._lock = threading.Lock()
        self._steps = ["ok"]

    def script(self, *steps):
        self._steps = list(steps)

    def step_for(self, request):
        with self._lock:
            self.requests.append(request)
            step = self._steps.pop(0) if len(self._steps) > 1 else self._steps[0]
        self.asked.set()
        step = step(request) if callable(step) else step
        return Say(step) if isinstance(step, str) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        step = self.server.step_for(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        with contextlib.suppress(ConnectionError):
            self._perform(step)

    def _perform(self, step):
        match step:
            case Hang():
                self.server.stopping.wait()
            case Trickle():
                self._start(200, 10**9)
                while not self.server.stopping.wait(0.01):
                    self.wfile.write(b" ")
            case Status():
                error = {"type": "api_error", "message": step.message, "code": step.error_code}
                self._send(step.code, json.dumps({"type": "error", "error": error}))
            case Raw():
                self._send(200, step.body, step.content_type)
            case _:
                self._send(200, json.dumps(_message(step) if self.path.endswith("/messages") else _completion(step)))

    def _send(self, status, text, content_type="application/json"):
        self._start(status, len(text.encode()), content_type)
        self.wfile.write(text.encode())

    def _start(self, status, length, content_type="application/json"):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(length))
        self.send_header("retry-after-ms", "1")
        self.end_headers()

    def log_message(self, *_):
        pass


def _completion(step):
    refused = isinstance(step, Refusal)
    message = {"content": None, "refusal": "I cannot help with that."} if refused else {"content": step.text}
    finish = "length" if not refused and step.truncated else "stop"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }


def _message(step):
    refused = isinstance(step, Refusal)
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "content": [] if refused or not step.text else [{"type": "text", "text": step.text}],
        "stop_reason": "refusal" if refused else "max_tokens" if step.truncated else "end_turn",
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


@contextlib.contextmanager
def fake_models():
    """Points both SDKs, in this process and its children, at a new server and away from any real key or proxy."""
    with FakeModels() as server, pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("OPENAI_", "ANTHROPIC_")) or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        patch.setenv("NO_PROXY", "*")
        patch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        patch.setenv("ANTHROPIC_BASE_URL", server.url)
        patch.setenv("OPENAI_API_KEY", KEY)
        patch.setenv("ANTHROPIC_API_KEY", KEY)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
