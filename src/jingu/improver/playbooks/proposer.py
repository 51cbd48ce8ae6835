"""Asks the strong model for a few edits. Of the tasks, it sees only the visible failures."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from jingu.improver.playbooks.findings import Findings
from jingu.improver.playbooks.gate import Candidate, Report
from jingu.improver.playbooks.records import scenario_of
from jingu.improver.spending import OverBudget
from jingu.improver.text_edits import Bounds, Edit, check_mostly_kept
from jingu.judge.prompts import DATA_RULE, quote
from jingu.judge.split import Quotes
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid
from jingu.platform.models import BadAnswer, Models
from jingu.platform.values import clip
from jingu.skills import playbook
from jingu.skills.records import Change

BOUNDS = Bounds(edits=3, characters=400)
_CALLS = 2
_LONGEST_SHOWN = 40_000
_STEERED = "It was written from a task that had read text from outside."
_EDIT = (
    "You edit a playbook: instructions that an assistant follows with its tools. Make the smallest change that "
    "would have prevented the failures, for every task of that kind. Never write one task or its answer into it. "
    f"{DATA_RULE} Reply with JSON only: "
    '{"summary": "what you changed and why", "edits": [{"op": "replace", "find": "...", "text": "..."}]}. '
    f"{BOUNDS.explain()}"
)


@dataclass(kw_only=True)
class _Proposal:
    summary: str = ""
    edits: list[Edit]


def apply_edits(markdown: str, edits: list[Edit]) -> str:
    """Raises `Invalid` with what the model should mend. The front matter is out of reach."""
    BOUNDS.check_count(edits)
    head, _, old = playbook.split(markdown)
    new = old
    for number, edit in enumerate(edits, 1):
        new = BOUNDS.apply(new, edit, number)
    check_mostly_kept(old, new)
    return head + new


class PlaybookEditor:
    def __init__(self, platform: Platform, models: Models) -> None:
        self._platform, self._models = platform, models

    async def propose(
        self,
        found: Findings,
        history: list[Change],
        so_far: list[Report],
        submit: Callable[[Candidate], Awaitable[Report]],
    ) -> str:
        if not found.faults or any(not report.objection for report in so_far):
            return ""
        prompt, objection = _describe(found, history), ""
        for _ in range(_CALLS):
            try:
                report = await submit(await self._edit(found, prompt))
            except OverBudget as error:
                return str(error)
            except (Invalid, BadAnswer) as error:
                hint, objection = str(error), objection or f"The model's edits were refused. {error}"
            else:
                if not report.objection:
                    return ""
                hint = objection = report.objection
                prompt += f"\n\n{quote('You tried', report.candidate.summary)}"
            prompt += f"\n\n{quote('Your last edits were refused', hint, 600)}"
        return objection

    async def _edit(self, found: Findings, prompt: str) -> Candidate:
        """Asks for edits and applies them. Raises `Invalid` with what to mend, and `ModelError`."""
        reply = await found.spending.ask_for(self._models, found.context, _Proposal, _EDIT, prompt, 1500)
        text, mask = apply_edits(found.live, reply.edits), self._platform.mask
        if mask(text) != text:
            raise Invalid("They hold a secret.")
        if len(text.encode("utf-8", "replace")) > self._platform.limits.source_bytes:
            raise Invalid("They make the playbook too long (JINGU_MAX_SOURCE_BYTES).")
        summary = clip(" ".join(mask(reply.summary).split()) or "Edited by the model.", 300)
        steered = any(task.tainted for task in found.faults)
        return Candidate(text, "model", summary, _STEERED if steered else "")


def _describe(found: Findings, history: list[Change]) -> str:
    """Describes the playbook, its failures and earlier edits. Only the owner's words are given as instructions."""
    parts = [quote("The playbook", playbook.body(found.live), _LONGEST_SHOWN)]
    for fault in found.faults:
        lines = [
            quote("A task that failed", fault.asked, 1000),
            quote("What the assistant did", fault.performance.outline()),
            fault.reason if fault.from_owner else quote("Why it failed", fault.reason, 600),
            quote("Reflection", fault.reflection, 600),
        ]
        parts.append("\n".join(lines))
    held_back = [scenario_of(task.asked) for task in found.held_back]
    for change in history[:3]:
        state = change["state"].replace("_", " ")
        lines = [quote(f"This edit was {state}; do not repeat it", change["diff"], 800)]
        # Any other reason is the gate's or the trial's, and may quote a task that is held back.
        if state == "reverted":
            lines.append(change["reason"])
        if not Quotes(*lines).any_of(held_back):
            parts.append("\n".join(lines))
    return "\n\n".join(parts)
