"""Has the judge score stored runs, off the request path, and asks the owner about the doubtful ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jingu.judge.judge import UNKNOWN, Judge, Opinion
from jingu.judge.labels import Labels
from jingu.judge.shapes import shape
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR, MINUTE, time_of
from jingu.platform.context import CallContext
from jingu.platform.messaging.decisions import Choice, Decision, Reply
from jingu.platform.models import CapReached, ModelError
from jingu.platform.settings import setting
from jingu.platform.values import show
from jingu.skills.execution.replay import as_recorded, result_of, wanted
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.outside_calls.calls import outside_trouble
from jingu.skills.records import Case, Run, Skill, Verdict
from jingu.skills.store.ledger import REVIEW
from jingu.skills.store.stats import BUCKET_S
from jingu.skills.test_cases.right_answers import read_right_answer

JUDGE, VERDICT = "judge", "verdict"
DOUBTS_A_DAY = 3
_TURN = 3
"""Model calls for one skill before the next skill has its turn."""
_CHOICES: list[Choice] = [
    {"key": "right", "label": "Right"},
    {"key": "wrong", "label": "Wrong", "asks": "What should it have answered?"},
]


@dataclass(frozen=True)
class ScoringSettings:
    """The judge"""

    runs: int = setting("JINGU_JUDGE_RUNS", 100, "How many of a skill's latest runs it may score.", least=1)


class Scoring:
    def __init__(self, platform: Platform, library: Library, judge: Judge) -> None:
        self._platform, self._library, self._judge = platform, library, judge
        self._window = platform.env.load(ScoringSettings).runs

    async def request(self, skill: Skill) -> None:
        """Queues the skill's latest runs for the judge, and passes on what other callers complained of."""
        rows = await self._library.runs.outline(skill["name"], DOUBTS_A_DAY, grade="bad")
        for run in await self._library.runs.load(
            skill, [r for r in rows if r["source"] == "report"], DOUBTS_A_DAY
        ):
            await self._doubt(run, f"A caller reported: {run['verdict']['reason']}")
        # A playbook's description does not say what each script should print, so the judge could only guess.
        if skill["kind"] == "playbook":
            return
        if self._judge.available(skill) and not await self._platform.jobs.pending(JUDGE, skill["name"]):
            await self._platform.jobs.enqueue(JUDGE, skill["name"])

    async def score_runs(self, name: str, _: dict[str, Any]) -> float | None:
        skill = await self._library.ledger.get(name)
        if not self._judge.available(skill):
            return None
        rows = [row for row in await self._library.runs.outline(name, self._window) if row["status"] == "ok"]
        rows = [row for row in rows if row["source"] != "execution" and row["private"] <= skill["private"]]
        seen = await self._library.runs.load(skill, [row for row in rows if row["source"] == "judge"], 30)
        open_rows = [row for row in rows if row["source"] == "none"]
        # Runs that the owner has settled are scored too, blind, to learn how far the judge can be trusted.
        settled = [
            row for row in rows if row["source"] in ("owner", "case") and row["grade"] != "environment"
        ]
        runs = sorted(await self._library.runs.load(skill, open_rows, 40), key=_urgency(seen))
        asked, touched = 0, []
        labels = Labels(await self._library.cases.active(name) if runs else [])
        try:
            for run in runs + await self._library.runs.load(skill, settled, 10):
                opinion = await self._judge.scored(skill, run, run["output"])
                if opinion is None:
                    if (asked := asked + 1) > _TURN:
                        return 0.0
                    context = CallContext("jingu", "judge", private=run["private"], trace_id=run["trace_id"])
                    opinion = await self._judge.score(context, skill, run, run["output"])
                touched += await self._apply(run, opinion, labels.case_for(run), open_rows)
        except ModelError as error:
            return HOUR if isinstance(error, CapReached) else 5 * MINUTE
        finally:
            for bucket in {time_of(id_) // BUCKET_S for id_ in touched}:
                await self._library.stats.recount(name, bucket * BUCKET_S)
            if touched:
                await self._platform.jobs.enqueue(REVIEW, name)
        # Runs may have come in meanwhile.
        return 0.0 if touched else None

    async def _apply(
        self, run: Run, opinion: Opinion, label: Case | None, open_rows: list[dict[str, Any]]
    ) -> list[str]:
        """Gives the run the verdict of its label, or else the judge's. Returns the runs that took a verdict."""
        if run["source"] != "none":
            await self._judge.compare_with_truth(opinion, run["verdict"]["score"] or 0, run["skill"])
            return []
        verdict: Verdict = {"score": None, "source": "judge", "cause": None, "reason": opinion["reason"]}
        if label:
            verdict = _verdict_by_label(run, label)
            await self._judge.compare_with_truth(opinion, verdict["score"] or 0, run["skill"])
        elif opinion["score"] == 1:
            verdict["score"] = 1
        elif opinion["score"] != UNKNOWN:
            verdict["score"], verdict["cause"] = (
                0,
                "environment" if outside_trouble(run["calls"]) else "skill",
            )
        twins = [
            r["id"] for r in open_rows if (r["scene_id"], r["version"]) == (run["scene_id"], run["version"])
        ]
        for id_ in twins:
            await self._library.runs.judge(id_, verdict)
        doubtful = not label and (verdict["score"] is None or verdict["cause"] == "skill")
        if doubtful and not await self._judge.cannot_see(run, run["output"]):
            await self._doubt(run, f"The judge says: {opinion['reason']}")
        return twins

    async def _doubt(self, run: Run, why: str) -> None:
        since = self._platform.clock.now() - DAY
        async with self._platform.leases.hold("doubts"):
            if "output" in run and await self._platform.decisions.count_asked(VERDICT, since) < DOUBTS_A_DAY:
                await self._platform.decisions.ask(
                    VERDICT,
                    self._library.feedback.question_key(run),
                    f"Did {run['skill']} get this right?",
                    _CHOICES,
                    detail=f"Input: {brief(run['input'], 400)}\nOutput: {show(run['output'], 400)}\n{why}",
                    skill=run["skill"],
                    trace_id=run["trace_id"],
                    payload={"run_id": run["id"], "text": isinstance(run["output"], str)},
                )

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        given: dict[str, Any] = {"ok": reply.choice == "right"}
        if not given["ok"]:
            given["expected"] = await read_right_answer(self._library.ledger, decision["skill"], reply.value)
        await self._library.feedback.give(
            decision["payload"]["run_id"], given, actor=reply.actor, trusted=True
        )
        return "Kept as a trusted case." if given["ok"] else "Kept as a trusted case; a fix will be tried."


def _verdict_by_label(run: Run, label: Case) -> Verdict:
    if result_of(label, as_recorded(run)) == "passed":
        return {"score": 1, "source": "case", "cause": None, "reason": "It matches a trusted case."}
    return {"score": 0, "source": "case", "cause": "skill", "reason": f"It should give {wanted(label)}."}


def _urgency(seen: list[Run]) -> Callable[[Run], tuple[bool, bool]]:
    """Outputs that look like failures come first, then inputs of a shape not judged before."""
    shapes = {shape(run["input"]) for run in seen}

    def key(run: Run) -> tuple[bool, bool]:
        looks_failed = run["output"] in (None, "", [], {}) or "error" in show(run["output"], 80).lower()
        known = (form := shape(run["input"])) in shapes
        shapes.add(form)
        return not looks_failed, known

    return key
