import json
import random

import pytest

from tracecheck.formats.messages.heard import Said
from tracecheck.formats.messages.parts import Answer
from tracecheck.formats.spans import history
from tracecheck.formats.spans.content import message_list, prompt_of
from tracecheck.formats.spans.history import Additions, Histories

MESSAGES = [
    {"role": "user", "content": "yes"},
    {"role": "user", "content": "no]"},
    {"role": "assistant", "content": "well"},
    {"role": "tool", "tool_call_id": "c", "content": "out"},
]


@pytest.mark.parametrize("kept", [0, history.KEPT_CHARACTERS])
def test_a_prompt_reads_the_same_whatever_came_before_it(monkeypatch, kept):
    monkeypatch.setattr(history, "KEPT_CHARACTERS", kept)
    rng, histories, said = random.Random(1), Histories(), {"a": [], "b": []}
    for _ in range(1000):
        trace = rng.choice("ab")
        said[trace] = said[trace][rng.choice((0, 0, 0, 3)) :] + rng.choices(MESSAGES, k=rng.randrange(3))
        text = json.dumps(said[trace])
        text = rng.choice([text] * 5 + [text[:-1] + ",]", text[:-4], text[:-4] + "]", text + " "])
        messages = message_list(text)
        assert histories.read(trace, text) == (prompt_of(messages) if messages else None)


def test_repeated_history_is_shared():
    histories = Histories()
    earlier, later = (histories.read("a", json.dumps(MESSAGES[:count])) for count in (1, 2))
    assert later == [Said("user", "yes"), Said("user", "no]")]
    assert later[0] is earlier[0]


def test_an_addition_is_what_occurs_more_often_than_before():
    yes, no, answer = Said("user", "yes"), Said("user", "no"), Answer("c", "out", None)
    prompts = [[yes], [yes, answer, yes], [no], [], [no, yes, yes, answer, yes]]
    assert list(map(Additions(Said).of, prompts)) == [[yes], [yes], [no], [], [yes]]
    assert list(map(Additions(Answer).of, prompts)) == [[], [answer], [], [], []]
