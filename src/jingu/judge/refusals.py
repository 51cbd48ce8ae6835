"""A skill's own `raise ValueError` is the caller's fault, until the owner says such input should work."""

from __future__ import annotations

from collections import defaultdict

from jingu.judge.shapes import shape
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.messaging.decisions import Choice, Decision, Reply
from jingu.platform.values import clip, count
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.records import Run, Skill, Verdict
from jingu.skills.store.ledger import REVIEW, Draft

REFUSALS = "refusals"
RECURRING = 3
_SHOWN = 3
_CHOICES: list[Choice] = [
    {"key": "yes", "label": "Yes, they should work"},
    {"key": "no", "label": "No, refuse them"},
]


class Refusals:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._platform, self._library = platform, library

    async def check(self, skill: Skill) -> None:
        """Asks, at most once a day, about recurring refusals of a shape not asked about before."""
        rows = await self._library.runs.outline(skill["name"], 100, grade="caller")
        rows = [row for row in rows if row["version"] == skill["version"] and row["source"] == "execution"]
        if len(rows) < RECURRING or skill["policy"] == "off":
            return
        earlier = await self._platform.decisions.latest(REFUSALS, skill["name"], 20)
        if earlier and earlier[0]["at"] > self._platform.clock.now() - DAY:
            return
        asked = {form for decision in earlier for form in decision["payload"]["shapes"]}
        by_line: dict[tuple[str, int | None], list[Run]] = defaultdict(list)
        for run in await self._library.runs.load(skill, rows, 30):
            if run["error"].get("refusal") and shape(run["input"]) not in asked:
                by_line[run["error"].get("file", ""), run["error"]["line"]].append(run)
        for runs in by_line.values():
            scenarios = {run["scene_id"] for run in runs}
            if (times := sum(row["scene_id"] in scenarios for row in rows)) >= RECURRING:
                await self._ask(skill, runs, times)
                return

    async def _ask(self, skill: Skill, runs: list[Run], times: int) -> None:
        shown = runs[:_SHOWN]
        shapes = sorted({shape(run["input"]) for run in shown})
        await self._platform.decisions.ask(
            REFUSALS,
            runs[0]["id"],
            f"{skill['name']} refused its input {count(times, 'time')}. Should these work?",
            _CHOICES,
            detail="\n".join(
                [*(brief(run["input"], 300) for run in shown), clip(runs[0]["verdict"]["reason"], 200)]
            ),
            skill=skill["name"],
            trace_id=runs[0]["trace_id"],
            # The answer covers what the owner saw, and input that looks like it.
            payload={"runs": [run["id"] for run in runs if shape(run["input"]) in shapes], "shapes": shapes},
        )

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        name = decision["skill"]
        runs = [
            run for id_ in decision["payload"]["runs"] if (run := await self._library.runs.find_ended(id_))
        ]
        if reply.choice == "yes":
            verdict: Verdict = {
                "score": 0,
                "source": "owner",
                "cause": "skill",
                "reason": "This input should work.",
            }
            for run in runs:
                await self._library.runs.judge(run["id"], verdict)
            await self._platform.jobs.enqueue(REVIEW, name)
            return f"Those refusals now count against {name}, and a fix will be tried."

        async def keep_refusing(draft: Draft) -> None:
            cases = [
                self._library.cases.from_scenario(name, run, reply.actor, run_id=run["id"])
                for run in runs[:_SHOWN]
            ]
            for case, run in zip(cases, runs, strict=False):
                case["raises"] = run["error"]["type"]
            await self._library.cases.stage(draft, cases)

        await self._library.ledger.transact(name, reply.actor, keep_refusing)
        return f"Kept as trusted cases: {name} must go on refusing them."
