"""In code that asks a model, tells a wrong answer of the model's from a right one that the code then spoiled."""

from __future__ import annotations

import re
from typing import Any

from jingu.judge.split import leaves
from jingu.skills.execution.replay import Replay
from jingu.skills.records import Call, Case


def model_was_right(case: Case, calls: list[Call]) -> bool:
    """Returns whether the last reply of a model holds every value that the case expects."""
    wanted = _values(case.get("expected"))
    return bool(wanted) and all(value in _last_reply(calls) for value in wanted)


def code_spoiled(case: Case, replay: Replay) -> bool:
    """Returns whether the code made a wrong output from a recorded reply that had the right one.

    A reply that names the right answer and the one given is the model's doubt, and no fault of the code.
    """
    if replay.asked_model or not model_was_right(case, replay.calls):
        return False
    reply, given = _last_reply(replay.calls), _values(replay.outcome.output)
    wanted = _values(case["expected"])
    only_form = given == wanted or wanted == [reply]
    return only_form or not given or any(value not in reply for value in given)


def _last_reply(calls: list[Call]) -> str:
    reply = next((call.get("value") for call in reversed(calls) if call["capability"] == "llm"), None)
    said = [reply.get("text"), reply.get("calls")] if isinstance(reply, dict) else reply
    return _words(" ".join(leaves(said)))


def _values(output: Any) -> list[str]:
    return [words for leaf in leaves(output) if (words := _words(leaf)).strip()]


def _words(text: str) -> str:
    """Returns the words between spaces, so that `in` finds only whole ones. 12.50 and 12.5 are one word."""
    words = re.findall(r"\d+\.\d+|[^\W_]+", text.casefold())
    return f" {' '.join(word.rstrip('0').rstrip('.') if '.' in word else word for word in words)} "
