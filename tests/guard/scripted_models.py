"""A stand-in for the model of Codex or of Gemini CLI, which gives the next scripted reply to each request.

    unshare -rn python scripted_models.py SCRIPT REQUESTS COMMAND...

It serves on loopback while the command runs, and writes each request's body to REQUESTS. SCRIPT is a JSON list, and
each reply in it is a list of the API's own items or parts.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# The network namespace is new, so any port is free.
PORT = 8471
PATIENCE_S = 240
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def responses_events(items, number):
    response = {"id": f"resp_{number}"}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    yield {"type": "response.created", "response": response}
    for index, item in enumerate(items):
        call_id = {} if item["type"] == "message" else {"call_id": f"call_{number}_{index}"}
        yield {"type": "response.output_item.done", "item": item | call_id}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def gemini_events(parts, _number):
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    for number, part in enumerate(parts, 1):
        end = {"finishReason": "STOP"} if number == len(parts) else {}
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}, **end}], "usageMetadata": usage}


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        replies, requests = self.server.replies, self.server.requests
        is_gemini = ":streamGenerateContent" in self.path
        if not (is_gemini or self.path.endswith("/responses")) or len(requests) == len(replies):
            self.send_error(400, "the script has no reply to this")
            return
        requests.append(json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in (gemini_events if is_gemini else responses_events)(replies[len(requests) - 1], len(requests)):
            name = "" if is_gemini else f"event: {event['type']}\n"
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_request(self, *_):
        pass


def bring_up_loopback():
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        sys.exit("run this in a network namespace of its own")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def main(script, requests, *command):
    bring_up_loopback()
    with ThreadingHTTPServer(("127.0.0.1", PORT), ScriptedModel) as server:
        server.replies, server.requests = json.loads(Path(script).read_text()), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            return subprocess.run(command, stdin=subprocess.DEVNULL, timeout=PATIENCE_S, check=False).returncode
        finally:
            Path(requests).write_text(json.dumps(server.requests))
            server.shutdown()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
