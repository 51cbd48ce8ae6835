"""Runs the improver on a model whose true accuracy is known, with a proposer that never stops trying."""

from __future__ import annotations

import itertools
import json
import random
from dataclasses import dataclass

from benchmarks.prompting.gateway import Messages
from benchmarks.prompting.installation import open_jingu
from jingu.judge.split import is_held_back
from jingu.skills.records import Scenario

_PROMPT = "Answer the question.\nQuestion: {{ text }}"
_EDITED = "Rule"


@dataclass(frozen=True)
class World:
    before: float
    after: float
    """The accuracy of every edited prompt."""
    noisy: bool
    """Each call is a new draw. Otherwise one prompt always gives one answer to one input."""
    attempts: int = 1
    held_back: int = 100
    visible: int = 20


SCENARIOS = {
    "no-better": World(0.8, 0.8, noisy=False),
    "no-better-noisy-three-attempts": World(0.8, 0.8, noisy=True, attempts=3),
    "better-80-to-95": World(0.8, 0.95, noisy=True),
    "better-65-to-80": World(0.65, 0.8, noisy=True),
}


@dataclass
class Tally:
    live: int = 0
    tested: int = 0


async def simulate(world: World, runs: int) -> Tally:
    """Each run is a new skill with new cases. The versions' errors are independent, which is the hardest case."""
    draws, rules, tally = random.Random(0), itertools.count(), Tally()

    def answer(prompt: str) -> str:
        draw = (draws if world.noisy else random.Random(prompt)).random()
        return "right" if draw < (world.after if _EDITED in prompt else world.before) else "wrong"

    def propose(_: Messages) -> str:
        edit = {"op": "insert_before", "find": "Question:", "text": f"{_EDITED} {next(rules)}."}
        return json.dumps({"summary": "Adds a rule.", "edits": [edit]})

    async with open_jingu("simulated", answer, propose) as services:
        for run in range(runs):
            name, body = f"skill{run}", {"prompt": _PROMPT, "cases": _cases(world, run), "force": True}
            await services.library.publisher.publish(name, body, actor="owner")
            for _ in range(world.attempts):
                change = (await services.improver.improve(name)).change
                tally.tested += change is not None
                if change and change["state"] == "trial":
                    tally.live += 1
                    break
    return tally


def _cases(world: World, run: int) -> list[dict[str, object]]:
    cases: list[dict[str, object]] = []
    for side, size in ((True, world.held_back), (False, world.visible)):
        inputs = ({"text": f"number {n} of set {run}"} for n in itertools.count())
        chosen = (
            i for i in inputs if is_held_back(Scenario(input=i, calls=[], now=None, seed=None, at=0)) == side
        )
        cases += [{"input": given, "expected": "right"} for given in itertools.islice(chosen, size)]
    return cases
