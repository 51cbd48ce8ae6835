"""Four ways to a classifier's prompt, each given the same labelled messages and the same number of model calls."""

from __future__ import annotations

import asyncio
import csv
import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.prompting.gateway import Gateway
from benchmarks.prompting.installation import open_jingu
from jingu.evaluation.statistics import interval
from jingu.skills.prompts.template import Prompt, escape

_ASK = "Message: {{ text }}"
_SHOTS = (1, 2, 3, 3, 4)
"""The examples for each intent, in each draw of the few-shot arm."""
_GEPA_VALIDATION, _GEPA_BATCH = 60, 10


class Row(NamedTuple):
    text: str
    expected: str


@dataclass(frozen=True)
class Task:
    train: list[Row]
    test: list[Row]

    @classmethod
    def read(cls, path: Path) -> Task:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        return cls(
            *([Row(r["text"], r["expected"]) for r in rows if r["split"] == s] for s in ("train", "test"))
        )


def _intents(train: Sequence[Row]) -> list[str]:
    return sorted({row.expected for row in train})


def _instruction(train: Sequence[Row]) -> str:
    return (
        f"Classify the customer's message as one of {', '.join(_intents(train))}. Reply with the intent only."
    )


def start(train: list[Row], gateway: Gateway, calls: int) -> tuple[str, str]:
    return f"{_instruction(train)} {_ASK}", ""


def jingu(train: list[Row], gateway: Gateway, calls: int) -> tuple[str, str]:
    """One `jingu improve`. Its budget counts the proposer's calls too, and the result is whatever is then live."""

    async def improve() -> tuple[str, str]:
        async with open_jingu(gateway.task.model, gateway.classify, gateway.propose) as services:
            cases = [{"input": {"text": row.text}, "expected": row.expected} for row in train]
            body = {"prompt": start(train, gateway, calls)[0], "cases": cases, "force": True}
            await services.library.publisher.publish("intents", body, actor="owner")
            outcome = await services.improver.improve("intents", calls=calls)
            live = await services.library.ledger.version(await services.library.ledger.get("intents"))
            return live["text"], outcome.reason

    return asyncio.run(improve())


def few_shot(train: list[Row], gateway: Gateway, calls: int) -> tuple[str, str]:
    """The best of a few random draws of examples, chosen on other rows."""
    draws = random.Random(0)
    rows = draws.sample(train, len(train))
    size = min(len(rows) // 2, calls // len(_SHOTS))
    prompts = []
    for shots in _SHOTS:
        pool = draws.sample(rows[size:], len(rows) - size)
        chosen = [
            row for intent in _intents(train) for row in [r for r in pool if r.expected == intent][:shots]
        ]
        draws.shuffle(chosen)
        examples = [f"Message: {escape(row.text)}\nIntent: {row.expected}" for row in chosen]
        prompts.append("\n\n".join([_instruction(train), *examples, f"{_ASK}\nIntent:"]))
    scores = [sum(_reply(gateway, p, row) == row.expected for row in rows[:size]) for p in prompts]
    return prompts[scores.index(max(scores))], f"The draws got {scores} of {size}."


def gepa(train: list[Row], gateway: Gateway, calls: int) -> tuple[str, str]:
    """`gepa.optimize` with its default adapter and reflection prompt. It stops after the step that passes `calls`."""
    from gepa import optimize
    from gepa.adapters.default_adapter.default_adapter import EvaluationResult

    def as_prompt(instruction: str) -> str:
        gap = " " if instruction == _instruction(train) else "\n\n"
        return f"{escape(instruction)}{gap}{_ASK}"

    def ask(messages: Any) -> str:
        return _reply(gateway, as_prompt(messages[0]["content"]), Row(messages[1]["content"], ""))

    def grade(data: Any, response: str) -> EvaluationResult:
        right = response == data["answer"]
        return EvaluationResult(
            float(right), "Right." if right else f"Wrong. The reply must be exactly: {data['answer']}"
        )

    def reflect(prompt: Any) -> str:
        return gateway.propose([{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt)

    shuffled = random.Random(0).sample(train, len(train))
    data: list[Any] = [{"input": r.text, "additional_context": {}, "answer": r.expected} for r in shuffled]
    size = min(_GEPA_VALIDATION, len(data) // 2)
    result: Any = optimize(
        {"instruction": _instruction(train)},
        data[size:],
        data[:size],
        task_lm=ask,
        evaluator=grade,
        reflection_lm=reflect,
        reflection_minibatch_size=_GEPA_BATCH,
        # The second limit ends a search in which every answer is one that was given before.
        max_metric_calls=2 * calls,
        stop_callbacks=lambda gepa_state: len(gateway.task_calls) >= calls,
    )
    scores = [round(score, 2) for score in result.val_aggregate_scores]
    return as_prompt(result.best_candidate["instruction"]), f"Its candidates got {scores} on {size} rows."


ARMS: dict[str, Callable[[list[Row], Gateway, int], tuple[str, str]]] = {
    "start": start,
    "jingu": jingu,
    "few-shot": few_shot,
    "gepa": gepa,
}
"""Each returns its prompt, and a note."""


def _reply(gateway: Gateway, prompt: str, row: Row) -> str:
    return gateway.classify(Prompt.parse(prompt).render({"text": row.text}))


def _first_named(reply: str, intents: Sequence[str]) -> str:
    said = reply.casefold().replace(" ", "_")
    named = [intent for intent in intents if intent.casefold() in said]
    return min(named, key=lambda intent: (said.index(intent.casefold()), -len(intent)), default="")


def run_arm(arm: str, task: Task, gateway: Gateway, calls: int, out: Path) -> None:
    prompt, note = ARMS[arm](task.train, gateway, calls)
    result = {"arm": arm, "calls": len(gateway.task_calls), "proposals": gateway.proposer_calls, "note": note}
    print(json.dumps(result), flush=True)
    replies = [(_reply(gateway, prompt, row), row.expected) for row in task.test]
    result["rows"], result["prompt"] = len(replies), prompt
    result["exact"] = sum(reply == expected for reply, expected in replies)
    result["named"] = sum(
        _first_named(reply, _intents(task.train)) == expected for reply, expected in replies
    )
    (out / f"{arm}.json").write_text(json.dumps(result, indent=1))


def table(out: Path) -> str:
    """Shows every arm that has finished. "Named first" forgives words around the intent."""
    lines = [
        "| Arm | Exact (95% interval) | Named first | Task calls | Proposer calls | Characters |",
        "|---" * 6 + "|",
    ]
    for path in filter(Path.exists, (out / f"{arm}.json" for arm in ARMS)):
        r = json.loads(path.read_text())
        low, high = interval(r["exact"], r["rows"])
        exact = f"{r['exact'] / r['rows']:.1%} ({low:.0%} to {high:.0%})"
        cells = r["arm"], exact, f"{r['named'] / r['rows']:.1%}", r["calls"], r["proposals"], len(r["prompt"])
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)
