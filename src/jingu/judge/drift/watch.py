"""Feeds stored runs to each skill's drift detector, marks drifted runs bad, and asks the owner."""

from __future__ import annotations

from asyncio import to_thread
from typing import Any, TypedDict

from jingu.judge.drift.detector import Drift, DriftDetector, Profile
from jingu.judge.drift.same_code import is_same_code
from jingu.platform.base import Platform
from jingu.platform.clock import time_of
from jingu.platform.messaging.decisions import Choice, Decision, Reply
from jingu.platform.store import Collection, Range
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.outside_calls.calls import outside_trouble
from jingu.skills.records import Run, Skill, Verdict
from jingu.skills.store.ledger import REVIEW
from jingu.skills.store.stats import BUCKET_S

DRIFT = "drift"
_BATCH = 60
"""Of a burst of runs, this many of the first and of the last are read."""
_MOST_MARKED = 5000
_FINE: Verdict = {"score": 1, "source": "owner", "cause": None, "reason": "Such answers are fine."}
_CHOICES: list[Choice] = [
    {"key": "broken", "label": "It is broken"},
    {"key": "fine", "label": "This is fine"},
]


class StoredProfile(TypedDict):
    id: str
    version: int
    cursor: str
    """The last run that was read."""
    profile: Profile


PROFILES = Collection[StoredProfile]("drift_profiles")


class DriftWatch:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._platform, self._store, self._library = platform, platform.store, library

    async def current(self, skill: Skill) -> Drift | None:
        """Return the drift that the live version is in, if any."""
        stored = await self._store.get(PROFILES, skill["name"])
        drift = stored["profile"]["drift"] if stored else None
        return drift if stored and drift and await self._describes(stored, skill) else None

    async def check(self, skill: Skill, *, suspicious: bool = False) -> Drift | None:
        """Read the skill's new runs, and act on a drift that begins, goes on or ends.

        With `suspicious`, a drift need not have lasted ten runs.
        """
        if skill["kind"] == "playbook":
            return None
        async with self._platform.leases.hold(f"drift:{skill['name']}"):
            stored = await self._load(skill)
            detector, cursor = DriftDetector(stored["profile"]), stored["cursor"]
            earlier = stored["profile"]["drift"]
            marked = set(earlier["bad"]) if earlier else set()
            for row in await self._new_rows(skill, cursor):
                stored["cursor"] = row["id"]
                if _counts(skill, row) and (run := await self._library.runs.find_ended(row["id"])):
                    await to_thread(detector.observe, run["input"], run.get("output"), run["id"])
                    del run  # It may be large, and the next one too.
            drift = detector.suspect() if suspicious else stored["profile"]["drift"]
            if earlier and drift is not earlier:
                await self._unmark(skill["name"], earlier["first_bad"])
                await self._close(earlier, "Its answers look as they did before.")
            if drift:
                await self._mark(skill, drift, [id_ for id_ in drift["bad"] if id_ not in marked])
                if drift is not earlier:
                    await self._ask(skill, drift)
            if stored["cursor"] != cursor or drift is not earlier:
                await self._store.put(PROFILES, stored)
            return drift

    async def describe_doubt(self, skill: Skill) -> str:
        """Return why a skill with no failure to repair may still be broken, or ''."""
        if drift := await self.current(skill):
            return f"It is drifting, but no run shows a fault that a rewrite could mend. {drift['reason']}"
        rows = await self._library.runs.outline(skill["name"], 1, version=skill["version"], status="ok")
        for run in await self._library.runs.load(skill, rows, 1):
            output = run.get("output")
            if output in ([], {}) and run["source"] in ("none", "judge"):
                return (
                    f"Its latest answer is {brief(output)}, and earlier runs do not show whether that is right. "
                    f"If it is not, say what is missing: jingu feedback {run['id']} wrong --note TEXT"
                )
        return ""

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        name, payload = decision["skill"], decision["payload"]
        if reply.choice == "broken":
            run = await self._library.runs.find_ended(payload["example"])
            if run and run["source"] == "drift":
                await self._library.runs.judge(run["id"], {**run["verdict"], "source": "owner"})
            await self._platform.jobs.enqueue(REVIEW, name)
            return f"Those runs count against {name}. `jingu why {name}` says how the repair stands."
        async with self._platform.leases.hold(f"drift:{name}"):
            stored = await self._store.get(PROFILES, name)
            drift = stored["profile"]["drift"] if stored else None
            if stored and drift and drift["first_bad"] == payload["first_bad"]:
                DriftDetector(stored["profile"]).accept()
                await self._store.put(PROFILES, stored)
            await self._unmark(name, payload["first_bad"], _FINE)
        await self._platform.jobs.enqueue(REVIEW, name)
        return f"Those runs no longer count against {name}, and such answers are now expected."

    async def _describes(self, stored: StoredProfile, skill: Skill) -> bool:
        """Return whether the profile is of the live version, or of another with the same code."""
        if stored["version"] == skill["version"]:
            return True
        if stored["version"] > skill["last_version"]:
            return False
        ledger = self._library.ledger
        profiled, live = await ledger.version(skill, stored["version"]), await ledger.version(skill)
        return await is_same_code(self._platform.blobs, profiled, live)

    async def _load(self, skill: Skill) -> StoredProfile:
        """Return the live version's profile. New code starts afresh, unless it is the fix for a drift."""
        stored = await self._store.get(PROFILES, skill["name"])
        if stored and await self._describes(stored, skill):
            if stored["version"] != skill["version"]:
                stored["version"] = skill["version"]
                await self._store.put(PROFILES, stored)
            return stored
        profile = DriftDetector().profile
        if stored and (drift := stored["profile"]["drift"]):
            await self._close(drift, f"Version {skill['version']} has gone live since.")
            if (await self._library.ledger.version(skill))["change"]:
                profile["runs"] = stored["profile"]["runs"]
        fresh = StoredProfile(
            id=skill["name"],
            version=skill["version"],
            cursor=stored["cursor"] if stored else "",
            profile=profile,
        )
        await self._store.put(PROFILES, fresh)
        return fresh

    async def _new_rows(self, skill: Skill, cursor: str) -> list[dict[str, Any]]:
        where = {"version": skill["version"], "id": Range(gt=cursor)}
        rows = (await self._library.runs.outline(skill["name"], 2000, **where))[::-1]
        return rows if len(rows) <= 2 * _BATCH else rows[:_BATCH] + rows[-_BATCH:]

    async def _mark(self, skill: Skill, drift: Drift, ids: list[str]) -> None:
        for id_ in ids:
            if run := await self._library.runs.find_ended(id_):
                await self._library.runs.judge(id_, _verdict(run, drift))
        await self._recount(skill["name"], ids)

    async def _unmark(self, name: str, first: str, verdict: Verdict | None = None) -> None:
        """Take the drift verdict off the runs from `first` on, and give them `verdict` if there is one."""
        where = {"source": "drift", "id": Range(gte=first)}
        ids = [row["id"] for row in await self._library.runs.outline(name, _MOST_MARKED, **where)]
        for id_ in ids:
            if verdict:
                await self._library.runs.judge(id_, verdict)
            else:
                await self._library.runs.withdraw_verdict(id_, "drift")
        await self._recount(name, ids)

    async def _recount(self, name: str, ids: list[str]) -> None:
        for bucket in {time_of(id_) // BUCKET_S for id_ in ids}:
            await self._library.stats.recount(name, bucket * BUCKET_S)

    async def _ask(self, skill: Skill, drift: Drift) -> None:
        good = await self._library.runs.find_ended(drift["last_good"])
        bad = await self._library.runs.find_ended(drift["first_bad"])
        lines = [drift["reason"]]
        lines += [
            f"{label} {brief(run.get('output'), 160)}"
            for label, run in (("was:", good), ("now:", bad))
            if run
        ]
        if bad and outside_trouble(bad["calls"]):
            lines.append("A service that it calls answered with an error, so it is not rewritten.")
        await self._platform.decisions.ask(
            DRIFT,
            drift["first_bad"],
            f"{skill['name']} is drifting. Is it broken?",
            _CHOICES,
            detail="\n".join(lines),
            skill=skill["name"],
            trace_id=bad["trace_id"] if bad else "",
            payload={
                "first_bad": drift["first_bad"],
                "example": drift["bad"][-1],
            },
        )

    async def _close(self, drift: Drift, why: str) -> None:
        decisions = self._platform.decisions
        await decisions.close(decisions.id_for(DRIFT, drift["first_bad"]), why)


def _counts(skill: Skill, row: dict[str, Any]) -> bool:
    """Return whether a run belongs in the profile: it gave an answer that is not known to be wrong."""
    known_wrong = row["grade"] == "bad" and row["source"] in ("execution", "case", "owner")
    return row["status"] == "ok" and not known_wrong and row["private"] <= skill["private"]


def _verdict(run: Run, drift: Drift) -> Verdict:
    return {
        "score": 0,
        "source": "drift",
        "cause": "environment" if outside_trouble(run["calls"]) else "skill",
        "reason": drift["reason"],
    }
