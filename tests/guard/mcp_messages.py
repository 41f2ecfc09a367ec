"""Short ways to write the messages of MCP, and to read the proxy's journals."""

import json

from helpers import ROOT, rule

TINY_SERVER = ROOT / "tests" / "guard" / "tiny_mcp_server.py"
NO_RM = rule("forbids", "id = 'no-rm'\ntool = 'rm'\nmessage = 'Move it to the bin.'")


def request(request_id, method, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


def tool_call(request_id, name, arguments=None, **params):
    return request(request_id, "tools/call", name=name, arguments=arguments or {}, **params)


def response(request_id, **result):
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def blocks(*texts):
    return [{"type": "text", "text": text} for text in texts]


def line_of(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"


def texts_of(reply):
    return [block["text"] for block in reply["result"]["content"]]


def journals(folder):
    return sorted((folder / ".tracecheck" / "sessions").glob("*.jsonl"))


def events(folder, kind):
    records = (json.loads(line) for path in journals(folder) for line in path.read_bytes().splitlines())
    return [record for record in records if record["type"] == kind]


def outcomes(folder):
    return [(result.get("ok"), result.get("output")) for result in events(folder, "tool_result")]
