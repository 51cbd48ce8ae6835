"""Words an approval or a question for the owner. An approval's id and detail bind it to the exact calls."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from jingu.agent.records import Step
from jingu.platform.language import tr
from jingu.platform.messaging.decisions import Choice, Decision, Decisions
from jingu.platform.messaging.messages import Block, Message
from jingu.platform.values import clip, fingerprint

APPROVAL, QUESTION = "approval", "question"
FOR_TASK, ALWAYS, EXCEPT = "task", "always", "except"
SHOWN_CHARS = 3000
_BATCH_CHARS = 12_000


def approval_key(steps: Sequence[Step]) -> str:
    keys = [fingerprint(step["id"], step["tool"], step["arguments"], step.get("shown", "")) for step in steps]
    return keys[0] if len(keys) == 1 else fingerprint(*keys)


def approval_id(steps: Sequence[Step]) -> str:
    """Derives the id from the calls, so that an approval is void for any other tool or arguments."""
    return Decisions.id_for(APPROVAL, approval_key(steps))


def approval_text(summaries: Sequence[str]) -> str:
    lines = [_escape_invisible(clip(summary, 300)) for summary in summaries]
    if len(lines) == 1:
        return f"{tr('Approve this?')} {lines[0]}"
    return "\n".join(
        [tr("Approve these {n}?", n=len(lines)), *(f"{n}. {line}" for n, line in enumerate(lines, 1))]
    )


def approval_detail(steps: Sequence[Step]) -> str:
    """Shows each call exactly, and what a grant would cover."""
    parts = []
    for number, step in enumerate(steps, 1):
        arguments = json.dumps(json.loads(step["arguments"].strip() or "{}"), ensure_ascii=False, indent=2)
        label = f"{number}. " if len(steps) > 1 else ""
        parts.append(f"{label}{step['tool']} {arguments}\n\n{step.get('shown', '')}".rstrip("\n"))
    if grants := grantable(steps):
        parts.append("\n".join(f"A grant would cover: {tool} {covers}" for tool, covers in grants))
    return "\n".join(map(_escape_invisible, "\n\n".join(parts).split("\n")))


def fits_one_card(steps: Sequence[Step]) -> bool:
    """Checks that a chat would show every call of a batch whole."""
    return len(approval_detail(steps)) <= _BATCH_CHARS


def grantable(steps: Sequence[Step]) -> list[tuple[str, str]]:
    """Returns the tool and coverage of each grant that the calls need, or none if one can have no grant."""
    wanted = dict.fromkeys((step["tool"], step.get("covers", "")) for step in steps)
    return list(wanted) if all(covers for _, covers in wanted) else []


def approval_choices(steps: Sequence[Step]) -> list[Choice]:
    choices: list[Choice] = [{"key": "approve", "label": tr("Approve")}, {"key": "deny", "label": tr("Deny")}]
    if len(steps) > 1:
        choices.append({"key": EXCEPT, "label": tr("Deny some"), "asks": tr("Which numbers should not run?")})
    if grantable(steps):
        choices += [
            {"key": FOR_TASK, "label": tr("Allow for this task")},
            {"key": ALWAYS, "label": tr("Always allow")},
        ]
    return choices


def question_choices(labels: Sequence[str]) -> list[Choice]:
    choices: list[Choice] = [{"key": str(n), "label": clip(text, 60)} for n, text in enumerate(labels, 1)]
    other = tr("Something else") if choices else tr("Answer")
    return [*choices, {"key": "other", "label": other, "asks": tr("Your answer?")}]


def card(decision: Decision) -> Message:
    blocks: list[Block] = [{"style": "text", "text": decision["question"]}]
    if aside := decision["payload"]["aside"]:
        blocks.append(
            {
                "style": "text",
                "text": tr("The agent says: {names}", names=" ".join(map(_escape_invisible, aside.split()))),
            }
        )
    shown = _BATCH_CHARS if len(decision["payload"].get("steps", ())) > 1 else SHOWN_CHARS
    if detail := decision["detail"]:
        blocks.append({"style": "code", "text": detail[:shown]})
    if len(detail) > shown:
        rest = tr(
            "{n:,} more characters are not shown. Read them in the dashboard first.", n=len(detail) - shown
        )
        blocks.append({"style": "title", "text": rest})
    keys = "|".join(choice["key"] for choice in decision["choices"])
    blocks.append({"style": "text", "text": tr("Or: jingu answer {id} {keys}", id=decision["id"], keys=keys)})
    buttons = [
        {"label": c["label"], "action": f"answer:{decision['id']}:{c['key']}"} for c in decision["choices"]
    ]
    made: Any = {"blocks": blocks, "buttons": buttons}
    return {
        "cards": [made],
        "about": f"decision:{decision['id']}",
        "subject": tr("Jingu waits for your answer"),
    }


def _escape_invisible(text: str) -> str:
    """Spells out the characters that could hide or reorder what the owner reads."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
