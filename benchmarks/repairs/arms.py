"""The ways of repairing a skill. Each gets a workshop of its own, which holds no hidden case.

All use the same model, sandbox and reader of replies, and the same limits on calls and on the length of a reply.

    one-shot      One call, with the code and one failing case. Live if that case passes
    resampling    Repeats that until it has spent the tokens that Jingu did. Live if every visible case passes
    gepa          `optimize_anything`, stopped at a perfect score. A lesser gain is a proposal
    edit-search   `jingu improve` with no model. The gate decides, and nobody answers its questions
    jingu         `jingu improve`. Its reviews and judging count as calls
"""

from __future__ import annotations

import asyncio
import json
import math
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from benchmarks.repairs.workshop import SKILL, Trial, Workshop
from jingu.improver.repairer.graft import graft
from jingu.platform.context import CallContext
from jingu.platform.models import read_code
from jingu.platform.values import clip
from jingu.sandbox.rules import CTX_RULES, RULES
from jingu.skills.execution.replay import wanted

ONE_SHOT, RESAMPLING, GEPA, EDIT_SEARCH, JINGU = "one-shot", "resampling", "gepa", "edit-search", "jingu"
# Resampling comes after Jingu, whose tokens it is given.
ARMS = (ONE_SHOT, GEPA, EDIT_SEARCH, JINGU, RESAMPLING)
State = Literal["live", "proposed", "none"]
T = TypeVar("T")
_SHOWN_FAILING, _SHOWN_PASSING = 3, 2
_GOAL = "Make the function do what its description says, for every input. Keep its name and parameters."


@dataclass(frozen=True)
class Rewrite:
    state: State = "none"
    source: str = ""
    proposer: str = ""
    reason: str = ""


async def jingu(shop: Workshop) -> Rewrite:
    """What `jingu improve` does. In a workshop with no model, that is edit search alone."""
    outcome = await shop.services.improver.improve(SKILL)
    if outcome.change is None or not outcome.succeeded:
        return Rewrite(reason=outcome.reason)
    change = outcome.change
    state: State = "proposed" if change["state"] == "proposed" else "live"
    return Rewrite(state, change["source"], change["proposer"], outcome.reason)


async def one_shot(shop: Workshop) -> Rewrite:
    """One rewrite, which goes live if it passes the failing case that the model was shown."""
    if failing := await shop.first_failure(shop.problem.source, await shop.visible_cases()):
        source = await _sample(shop, failing)
        if not await shop.first_failure(source, [failing.case]):
            return Rewrite("live", source, "model")
    return Rewrite()


async def resampling(shop: Workshop, tokens: int) -> Rewrite:
    """Repeats the one shot until a rewrite passes every visible case. Its last call may overrun `tokens`."""
    shop.meter.most_calls = math.inf
    cases = await shop.visible_cases()
    failing = await shop.first_failure(shop.problem.source, cases)
    while failing and shop.meter.tokens < tokens:
        source = await _sample(shop, failing)
        if not await shop.first_failure(source, cases):
            return Rewrite("live", source, "model")
    return Rewrite()


async def gepa(shop: Workshop) -> Rewrite:
    """Its best candidate goes live if it passes every visible case. A lesser gain counts as a proposal."""
    from gepa import optimize_anything as oa
    from gepa.utils import ScoreThresholdStopper

    loop, cases, seed = asyncio.get_running_loop(), await shop.visible_cases(), shop.problem.source

    def wait(work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    async def evaluate(source: str) -> tuple[float, dict[str, Any]]:
        trials = [trial async for trial in shop.trials(source, cases)]
        passing = sorted((t for t in trials if t.passed), key=lambda trial: len(_describe(trial)))
        return len(passing) / len(cases), {
            "Result": f"{len(passing)} of {len(cases)} cases pass.",
            "Passing cases": "\n\n".join(map(_describe, passing[:_SHOWN_PASSING])) or "None.",
            "Failing cases": "\n\n".join([_describe(t) for t in trials if not t.passed][:_SHOWN_FAILING]),
        }

    def evaluator(candidate: str) -> tuple[float, dict[str, Any]]:
        return wait(evaluate(candidate))

    def reflect(prompt: Any) -> str:
        return f"```python\n{wait(_ask_for_code(shop, '', prompt))}\n```"

    config = oa.GEPAConfig(
        engine=oa.EngineConfig(
            max_candidate_proposals=int(shop.meter.most_calls), parallel=False, cache_evaluation=True
        ),
        reflection=oa.ReflectionConfig(reflection_lm=reflect),
        tracking=oa.TrackingConfig(logger=_Silence()),
        stop_callbacks=ScoreThresholdStopper(1.0),
    )
    result = await asyncio.to_thread(
        oa.optimize_anything,
        seed,
        evaluator=evaluator,
        objective=f"Repair a Python function. {_GOAL}\n\n{_description(shop)}",
        background=_rules(shop),
        config=config,
    )
    scores = result.val_aggregate_scores
    if max(scores) <= scores[0]:
        return Rewrite()
    return Rewrite("live" if max(scores) >= 1 else "proposed", str(result.best_candidate), "model")


class _Silence:
    def log(self, message: str) -> None:
        """gepa would print every candidate among the progress lines."""


async def _sample(shop: Workshop, failing: Trial) -> str:
    system = (
        f"You repair Python functions. {_GOAL} Reply with the corrected code in one ```python block.\n"
        + _rules(shop)
    )
    prompt = [
        _description(shop),
        f"This code has a bug:\n```python\n{shop.problem.source.strip()}\n```",
        _describe(failing),
        "Find the cause and correct the code.",
    ]
    return await _ask_for_code(shop, system, "\n\n".join(prompt))


async def _ask_for_code(shop: Workshop, system: str, prompt: str) -> str:
    """Reads the reply as tolerantly as Jingu does. One with no code leaves the source as it was."""
    # The meter lowers the limit to the one that every arm has.
    reply = await shop.services.models.ask(
        CallContext("benchmark", "repair", private=False), "strong", system, prompt, max_tokens=16_000
    )
    source, entry = shop.problem.source, shop.problem.entry
    code = read_code(reply.text, entry)
    return graft(source, code, entry) if code else source


def _rules(shop: Workshop) -> str:
    return f"{RULES}\n{CTX_RULES}" if shop.problem.permissions else RULES


def _description(shop: Workshop) -> str:
    return f"Description of `{shop.problem.entry}`:\n{shop.problem.description}"


def _describe(trial: Trial) -> str:
    def text(value: Any) -> str:
        return clip(json.dumps(value, ensure_ascii=False), 1500)

    case = trial.case
    lines = [f"Input: {text(case['input'])}"]
    lines += [f"Outside call: {text(call)}" for call in case["calls"]]
    lines += [f"Expected: {wanted(case, 1500)}"]
    return "\n".join(lines if trial.passed else [*lines, f"Got: {trial.got}"])
