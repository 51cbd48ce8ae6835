"""Two versions side by side: in their text, and in what they answer."""

from __future__ import annotations

import difflib
import time
from collections.abc import Sequence
from dataclasses import dataclass

from jingu.platform.values import show
from jingu.skills.code import Code
from jingu.skills.records import BlastRadius, Difference, Run, Skill
from jingu.skills.replay import Replay, Replayer

_EXAMPLES = 5
_BUDGET_S = 30.0


@dataclass(frozen=True)
class Pair:
    run: Run
    before: Replay
    after: Replay

    @property
    def proven(self) -> bool:
        return not (self.before.unproven or self.after.unproven)

    @property
    def changed(self) -> bool:
        return self.proven and not self.before.agrees_with(self.after)

    def difference(self) -> Difference:
        return {
            "input": show(self.run["input"]),
            "before": self.before.shown(),
            "after": self.after.shown(),
            "run_id": self.run["id"],
        }


async def compare(replayer: Replayer, skill: Skill, old: Code, new: Code, runs: Sequence[Run]) -> list[Pair]:
    """Replays the runs on both versions, for as many as fit in the time allowed."""
    pairs, deadline = [], time.monotonic() + _BUDGET_S
    for run in runs:
        pairs.append(Pair(run, await replayer.run(skill, old, run), await replayer.run(skill, new, run)))
        if time.monotonic() > deadline:
            break
    return pairs


def blast_radius(pairs: Sequence[Pair]) -> BlastRadius:
    changed = [pair for pair in pairs if pair.changed]
    return {
        "replayed": len(pairs),
        "changed": len(changed),
        "unproven": sum(not pair.proven for pair in pairs),
        "changed_writes": sum(pair.proven and pair.before.writes != pair.after.writes for pair in pairs),
        "examples": [pair.difference() for pair in changed[:_EXAMPLES]],
    }


def unified_diff(old: str, new: str, context: int = 3) -> str:
    lines = difflib.unified_diff(_lines(old), _lines(new), "before", "after", n=context, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
