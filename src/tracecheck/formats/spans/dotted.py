"""Objects that were flattened to dotted keys, put together again."""

import re
from typing import Any

# OpenTelemetry's conventions for what is no agent. `process.command` is no call.
_is_infrastructure = re.compile(
    r"(http|url|net|network|server|client|db|rpc|messaging|code|process|thread|host|os|container|k8s|cloud|faas"
    r"|otel|telemetry|service|exception)\."
).match


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    """A key that clashes with another stays as it is."""
    tree: dict[str, Any] = {}
    made = {id(tree)}
    for key, value in flat.items():
        if _is_infrastructure(key) and "{" not in str(value):
            continue
        *path, last = key.split(".")
        node = tree
        for part in path:
            if part not in node:
                node[part] = {}
                made.add(id(node[part]))
            if id(node := node[part]) not in made:
                break
        if id(node) in made and last not in node:
            node[last] = value
        else:
            tree[f"{key} "] = value
    return tree
