"""Runs the repairer's conversation, within its caps on steps and cost. The conversation only grows at the end."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from jingu.improver.candidate import Report, Submit
from jingu.improver.clarifications import Clarifications
from jingu.improver.repairer.bench import Bench
from jingu.improver.repairer.briefing import Briefing
from jingu.improver.repairer.examples import Examples
from jingu.improver.repairer.instructions import TOOLS, system_prompt
from jingu.improver.repairer.patches import has_patch, summary_of
from jingu.judge.files import FileViewer
from jingu.judge.reflection import Findings
from jingu.judge.split import Quotes
from jingu.platform.base import Platform
from jingu.platform.models import Completion, ModelError, Models, Turn, estimate_tokens
from jingu.platform.models.replies import without_thinking
from jingu.platform.settings import setting
from jingu.platform.values import clip, count
from jingu.skills.library import Library
from jingu.skills.records import Change

MOST_PROPOSALS = 3
"""Each one tells the model a little about the held-back cases."""
_CALLS_PER_STEP = 8
_LAST_STEP = "Your next reply is the last. Propose your best patch, or say what would help."


@dataclass(frozen=True)
class RepairSettings:
    """The repairer"""

    steps: int = setting("JINGU_REPAIR_STEPS", 12, "The most replies of the model in one repair.", least=1)
    usd: float = setting("JINGU_REPAIR_USD", 1.0, "A repair stops once its replies have cost this much.")
    tokens: int = setting(
        "JINGU_REPAIR_TOKENS", 400_000, "The same in tokens, for a model whose price is unknown.", least=1
    )


class ModelProposer:
    def __init__(self, platform: Platform, library: Library, models: Models, viewer: FileViewer) -> None:
        self._platform, self._library, self._models, self._viewer = platform, library, models, viewer
        self._settings = platform.env.load(RepairSettings)

    async def propose(
        self, found: Findings, history: list[Change], so_far: list[Report], submit: Submit
    ) -> str:
        if not found.faults or any(_settles(found, report) for report in so_far):
            return ""
        if not self._models.available(private=found.skill["private"]):
            return ""
        examples = await Examples.choose(self._library.runs, found)
        if not examples.failures:
            return "It fails only on held-back cases, which no proposer may see."
        history = [c for c in history if not Quotes(c["diff"], c["reason"]).any_of(found.held_back)]
        briefing = Briefing(self._viewer, found, examples)
        bench = Bench(self._platform, self._library, found, examples, briefing, submit)
        waiting = await Clarifications(self._platform, self._library).open(found.skill)
        ending = await self._converse(found, await briefing.first_message(history, waiting), bench)
        if fix := bench.fix:
            # The model has replaced its earlier patches, so they are no rivals of its last.
            so_far[:] = [r for r in so_far if r is fix or not r.passed or r not in bench.reports]
            return ""
        if bench.reports:
            last = bench.reports[-1]
            tried = (
                f"The model tried {count(len(bench.reports), 'rewrite')}. The last: {last.candidate.summary}"
            )
            return f"{tried} {last.objection} {ending}".strip()
        return ending or "The model's edits did not fit the files."

    async def _converse(self, found: Findings, message: str, bench: Bench) -> str:
        """Lets the model work until it is done or a cap is reached. Returns a sentence on how it ended, or ''."""
        settings = self._settings
        system = system_prompt(found.live, self._platform.limits.extra_modules, settings.steps)
        turns: list[Turn] = [{"role": "user", "text": message}]
        room = min(16_000, 2000 + 2 * estimate_tokens("".join(found.sources.values())))
        chat = partial(
            self._models.chat, found.context, "strong", system, turns, background=True, max_tokens=room
        )
        tools, replies = TOOLS, list[Completion]()
        while not (cap := self._cap_reached(replies)):
            try:
                reply = await chat(tools=tools)
            except ModelError as error:
                # A server with no tool calls refuses the request, and names them.
                if replies or not tools or "tool" not in str(error).lower():
                    raise
                tools = []
                continue
            replies.append(reply)
            if not (
                reply.calls or reply.stop == "length" or has_patch(reply.text, found.live.signature["entry"])
            ):
                said = clip(" ".join(without_thinking(reply.text).split()), 300)
                return f"The model says: {said}" if said else "The model gave no answer."
            turns += await _answer(reply, bench, len(replies))
            if bench.finished or bench.proposals >= MOST_PROPOSALS:
                return ""
            # The next reply will cost at least as much as this one.
            if self._cap_reached([*replies, reply]):
                turns[-1]["text"] += f"\n\n{_LAST_STEP}"
        return f"The model reached its cap ({cap})."

    def _cap_reached(self, replies: list[Completion]) -> str:
        """Returns the name of the setting that allows no more replies, or ''."""
        if len(replies) >= self._settings.steps:
            return "JINGU_REPAIR_STEPS"
        if sum(reply.cost or 0 for reply in replies) > self._settings.usd:
            return "JINGU_REPAIR_USD"
        unpriced = sum(reply.input_tokens + reply.output_tokens for reply in replies if not reply.cost)
        return "JINGU_REPAIR_TOKENS" if unpriced > self._settings.tokens else ""


async def _answer(reply: Completion, bench: Bench, step: int) -> list[Turn]:
    """Returns the model's turn, and the turns that answer it."""
    turn = reply.turn()
    if reply.stop == "length":
        bench.proposals += 1
        return [turn, {"role": "user", "text": "Your reply was cut off. Give only the smallest edits."}]
    if not reply.calls:
        return [turn, {"role": "user", "text": await bench.propose(reply.text, summary_of(reply.text))}]
    if "opaque" not in turn:
        # Some servers repeat their ids from one reply to the next.
        turn["calls"] = [{**call, "id": f"step-{step}-{n}"} for n, call in enumerate(reply.calls)]
    turns = [turn]
    for position, call in enumerate(turn["calls"]):
        allowed = position < _CALLS_PER_STEP and bench.proposals < MOST_PROPOSALS
        result = await bench.use(call) if allowed else "Not run: too many calls in one reply."
        turns.append({"role": "tool", "call_id": call["id"], "text": result})
    return turns


def _settles(found: Findings, report: Report) -> bool:
    """Returns whether a candidate is good enough that the model need not be asked."""
    candidate = report.candidate
    if not report.complete(found):
        return False
    if candidate.change or not candidate.guess:
        return True
    # A small edit that no case vouches for is a guess.
    return any(fault.case for fault, _ in report.fixed) and not (report.outdated or candidate.doubt)
