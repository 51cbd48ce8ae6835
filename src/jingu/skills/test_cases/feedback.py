"""Turns feedback on a run into its verdict, and often into a case."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from jingu.platform.base import Platform
from jingu.platform.clock import time_of
from jingu.platform.errors import Invalid
from jingu.platform.values import clip, fingerprint, show
from jingu.sandbox.compare import same
from jingu.sandbox.types import Cause
from jingu.skills.execution.replay import as_recorded, result_of
from jingu.skills.files.run_files import RunFiles
from jingu.skills.outside_calls.calls import outside_trouble
from jingu.skills.records import Case, Run, Verdict
from jingu.skills.sources.code import Code
from jingu.skills.store.ledger import REVIEW, Draft, Ledger
from jingu.skills.store.runs import Runs
from jingu.skills.store.stats import Stats
from jingu.skills.test_cases.cases import Cases
from jingu.skills.test_cases.right_answers import output_schema, refuse_unlisted_label
from jingu.skills.test_cases.sent_cases import CaseNote, ask_to_replace, overrules

MAX_NOTE = 2000


class Feedback:
    def __init__(self, platform: Platform, ledger: Ledger, cases: Cases, runs: Runs, stats: Stats) -> None:
        self._platform, self._ledger, self._cases = platform, ledger, cases
        self._runs, self._stats, self._files = runs, stats, RunFiles(platform)

    async def give(
        self, run_id: str, given: Mapping[str, Any], *, actor: str, trusted: bool
    ) -> tuple[Run, Case | None]:
        """Takes `{ok, expected?, raises?, note?, replace?}`. Returns the run with its verdict, and its case.

        Right on a crashed run, and Wrong with only a note, say little of what the answer should be. They raise
        `Conflict` rather than replace a trusted case, unless `replace` says whether to.
        """
        run, case, _ = await self.give_and_report(run_id, given, actor=actor, trusted=trusted)
        return run, case

    async def give_and_report(
        self, run_id: str, given: Mapping[str, Any], *, actor: str, trusted: bool
    ) -> tuple[Run, Case | None, CaseNote | None]:
        """Does what `give` does, and also returns the trusted value that was replaced."""
        run, given = await self._runs.get(run_id), dict(given)
        skill = await self._ledger.get(run["skill"])
        if "expected" in given:
            version = await self._ledger.version(skill, run["version"])
            given["expected"] = await self._cases.store_expected(given["expected"], Code.of(version), actor)
            if skill["kind"] == "prompt":
                refuse_unlisted_label(await output_schema(self._ledger, skill["name"]), given["expected"])
        given = self._platform.mask(given)
        note = (given.get("note") or "").strip()
        if len(note) > MAX_NOTE:
            raise Invalid(f"A note has at most {MAX_NOTE:,} characters.")
        if "expected" in given and given["ok"] != (
            "output" in run and same(run["output"], given["expected"])
        ):
            raise Invalid(
                f"The run gave {as_recorded(run).shown()}, so `ok` and `expected` contradict each other.",
                was_right=not given["ok"],
            )
        # A prompt's case is its input alone, so a later word on the same input replaces it.
        case = self._case(
            {**run, "calls": []} if skill["kind"] == "prompt" else run, given, note, actor, trusted
        )
        if case and await self._files.missing(dict(case)):
            # The verdict still counts, and the run's notes say which file is gone.
            case = None

        async def edit(draft: Draft) -> tuple[Case | None, CaseNote | None]:
            if trusted:
                draft.audit(
                    "feedback",
                    trace_id=run["trace_id"],
                    run=run["id"],
                    ok=given["ok"],
                    version=run["version"],
                )
            scene = case or self._cases.from_scenario(run["skill"], run, actor)
            earlier = (await self._cases.stored.matching([scene])).get(scene["id"])
            if case and run["private"] <= draft.skill["private"]:
                replaced = overrules(earlier, case)
                if replaced and given.get("replace") is False:
                    return None, None
                if replaced and not (given.get("replace") or "expected" in case or "raises" in given):
                    raise ask_to_replace([replaced])
                return (await self._cases.stage(draft, [case]))[0], replaced
            if trusted and earlier and not given["ok"] and result_of(earlier, as_recorded(run)) == "passed":
                # The owner takes back what vouched for this answer.
                draft.retire_case(earlier["id"])
            return None, None

        _, (stored, replaced) = await self._ledger.transact(run["skill"], actor, edit)
        await self._runs.judge(run["id"], _verdict(run, given, note, trusted))
        run = await self._runs.get(run["id"])
        await self._stats.recount(run["skill"], time_of(run["id"]))
        await self._platform.jobs.enqueue(REVIEW, run["skill"])
        if trusted:
            decisions = self._platform.decisions
            await decisions.close(
                decisions.id_for("verdict", self.question_key(run)), "The run has its verdict."
            )
        return run, stored, replaced

    @staticmethod
    def question_key(run: Run) -> str:
        """Returns the key of the decision, of kind `verdict`, that asks whether this answer is right."""
        return fingerprint(run["scene_id"], run.get("output"))

    def _case(self, run: Run, given: Mapping[str, Any], note: str, actor: str, trusted: bool) -> Case | None:
        error = run.get("error")
        if run.get("masked"):
            return None
        if error and (error["type"] == "InvalidInput" or error["cause"] == "environment"):
            # No rewrite can take input that breaks the signature, or answer from a service that was down.
            return None
        case = self._cases.from_scenario(run["skill"], run, actor, trusted=trusted, run_id=run["id"])
        if "expected" in given:
            case["expected"] = given["expected"]
        elif "raises" in given:
            case["raises"] = given["raises"]
        elif given["ok"] and error:
            case["raises"] = error["type"]
        elif given["ok"]:
            case["expected"] = run["output"]
        elif note:
            case["criteria"] = note
            if "output" in run:
                case["unwanted"] = run["output"]
        else:
            return None
        return case


def _verdict(run: Run, given: Mapping[str, Any], note: str, trusted: bool) -> Verdict:
    source: Any = "owner" if trusted else "report"
    if given["ok"]:
        return {"score": 1, "source": source, "cause": None, "reason": note or "Marked right."}
    error = run.get("error")
    cause: Cause = "skill"
    if error and (error["type"] == "InvalidInput" or error["cause"] == "environment"):
        cause = error["cause"]
    elif not (given.keys() & {"expected", "raises"} or note) and outside_trouble(run["calls"]):
        cause = "environment"
    should = f"It should have answered {show(given['expected'])}." if "expected" in given else ""
    if "raises" in given:
        should = f"It should have raised {given['raises']}."
    reason = clip(f"{should} {note}".strip(), MAX_NOTE) or "Marked wrong."
    return {"score": 0, "source": source, "cause": cause, "reason": reason}
