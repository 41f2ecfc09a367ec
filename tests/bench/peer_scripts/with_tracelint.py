"""tracelint's library on one run at a time. Further arguments choose its checks; without any it runs its defaults.

The rules are preconditions (R9), and a forbidden tool is one whose precondition is never met. It has no check for
a call that fails twice: its loop check wants three identical calls in a row.
"""

import sys

import chat
from tracelint.adapters.openai import from_openai_messages
from tracelint.rules import lint_trace, select_rules
from tracelint.tools import ToolRegistry

ERROR_TEXT = {"pointer": "", "matches": "^Error"}
TOOLS = {chat.FORBIDDEN: {"metadata": {"requires": [{"tool": "never_called"}]}}}
for before, after in chat.ORDERS:
    TOOLS[before] = {"metadata": {"failure_when": ERROR_TEXT}}
    TOOLS[after] = {"metadata": {"requires": [{"tool": before}]}}

registry, rules = ToolRegistry.from_dict({"tools": TOOLS}), select_rules(sys.argv[3:])
reports = (lint_trace(from_openai_messages(messages), rules, registry) for messages in chat.runs())
chat.save_failing_runs(sum(report.has_hard_defect for report in reports))
