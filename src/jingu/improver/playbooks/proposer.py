"""Asks the strong model for a few edits. It sees two failures at most; the other tasks are held back."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.improver.playbooks.edits import MOST_CHARS, MOST_EDITS, Edit, apply_edits
from jingu.improver.playbooks.findings import Findings
from jingu.improver.playbooks.gate import Candidate
from jingu.judge.prompts import DATA_RULE, quote
from jingu.platform.errors import Invalid
from jingu.platform.models import BadAnswer, Models
from jingu.platform.values import clip
from jingu.skills import playbook
from jingu.skills.records import Change

_SHOWN_FAULTS = 2
_LONGEST_SHOWN = 40_000
_EDIT = (
    "You edit a playbook: instructions that an assistant follows with its tools. Make the smallest change that "
    "would have prevented the failures, for every task of that kind. Never write one task or its answer into it. "
    f"{DATA_RULE} Reply with JSON only: "
    '{"summary": "what you changed and why", "edits": [{"op": "replace", "find": "...", "text": "..."}]}. '
    "`op` is replace, delete, insert_after (a new line below the one with `find`) or append (no `find`). "
    f"`find` is copied exactly and stands once in the playbook. At most {MOST_EDITS} edits, and {MOST_CHARS} "
    "characters in each `find` and `text`."
)


@dataclass(kw_only=True)
class _Proposal:
    summary: str = ""
    edits: list[Edit]


async def propose(models: Models, found: Findings, history: list[Change], objection: str) -> Candidate:
    """Raises `Invalid` if the edits cannot be applied, and `ModelError`."""
    shown = found.faults[:_SHOWN_FAULTS]
    parts = [quote("The playbook", playbook.body(found.live), _LONGEST_SHOWN)]
    for fault in shown:
        lines = [
            quote("A task that failed", fault.asked, 1000),
            quote("What the assistant did", fault.performance.outline()),
            quote("Why it failed", f"{fault.reason} {fault.reflection}", 1200),
        ]
        parts.append("\n".join(lines))
    for change in history[:3]:
        state = change["state"].replace("_", " ")
        # The objection to a rejected edit may quote a task that is held back.
        why = "" if state == "rejected" else change["reason"]
        parts.append(quote(f"This edit was {state}; do not repeat it", [clip(change["diff"], 800), why]))
    if objection:
        parts.append(quote("Your last edits were refused", objection, 600))
    try:
        reply = await models.ask_for(
            found.context, _Proposal, "strong", _EDIT, "\n\n".join(parts), max_tokens=1500
        )
    except BadAnswer as error:
        raise Invalid(str(error)) from error
    summary = clip(" ".join(reply.summary.split()) or "Edited by the model.", 300)
    return Candidate(apply_edits(found.live, reply.edits), "model", summary, tuple(shown))
