"""Tells the owner once when a skill begins to fail, and once when it recovers."""

from __future__ import annotations

from itertools import groupby, takewhile
from typing import Any, NotRequired, TypedDict

from jingu.platform.base import Platform
from jingu.platform.language import tr
from jingu.platform.messaging.notices import Notice
from jingu.platform.models import Models
from jingu.platform.store import Collection
from jingu.platform.values import clip, count
from jingu.skills.execution.replay import as_recorded, result_of
from jingu.skills.library import Library
from jingu.skills.outside_calls.calls import outside_trouble
from jingu.skills.records import Change, Run, Skill
from jingu.skills.sources.code import Code

_WINDOW = 100
_LONGEST_PROOF = 20


class Spell(TypedDict):
    """A skill's latest spell of failing."""

    id: str
    first_run: str
    failing: bool
    mended_by: NotRequired[int]
    """The live version, if it gets right on replay what failed. Only real runs end the spell."""


SPELLS = Collection[Spell]("spells", ("failing",))


class Health:
    def __init__(self, platform: Platform, library: Library, models: Models) -> None:
        self._platform, self._store, self._library, self._models = platform, platform.store, library, models

    async def failing(self) -> list[str]:
        spells = await self._store.find(SPELLS, {"failing": True}, limit=1000)
        return [spell["id"] for spell in spells if not spell.get("mended_by")]

    async def check_fix(self, skill: Skill) -> None:
        """Stops listing a skill as failing while its live version mends the failures on replay."""
        spell = await self._store.get(SPELLS, skill["name"])
        if not (spell and spell["failing"]):
            return
        rows = await self._library.runs.outline(skill["name"], _WINDOW)
        rows = [row for row in rows if _failed(row) and row["id"] >= spell["first_run"]]
        mended = bool(rows) and all(
            row["grade"] == "bad" and row["version"] != skill["version"] for row in rows
        )
        if mended and spell.get("mended_by") != skill["version"]:
            mended = await self._mends(skill, await self._library.runs.load(skill, rows, _LONGEST_PROOF))
        await self._store.update(SPELLS, skill["name"], {"mended_by": skill["version"] if mended else 0})

    async def _mends(self, skill: Skill, failed: list[Run]) -> bool:
        if skill["kind"] == "prompt":
            return False  # A replay would cost model calls.
        code = Code.of(await self._library.ledger.version(skill))
        for run in failed:
            replay = await self._library.replayer.run(skill, code, run)
            case = await self._library.cases.stored.find(run["scene_id"])
            if case and case["state"] == "active" and "criteria" not in case:
                if result_of(case, replay) != "passed":
                    return False
            elif not replay.ok or replay.unproven or replay.agrees_with(as_recorded(run)):
                return False
        return bool(failed)

    async def check(self, skill: Skill) -> None:
        name = skill["name"]
        rows = await self._library.runs.outline(name, _WINDOW)
        failed = [_failed(row) for row in rows]
        spell = await self._store.get(SPELLS, name)
        if spell and spell["failing"]:
            if _recovered(
                [bad for row, bad in zip(rows, failed, strict=True) if row["id"] >= spell["first_run"]]
            ):
                if proof := await self._proof_of_recovery(skill, spell):
                    key = f"recovered:{spell['first_run']}"
                    await self._platform.notices.tell(
                        key, tr("{name} has recovered", name=name), proof, skill=name
                    )
                await self._store.put(SPELLS, Spell(id=name, first_run=spell["first_run"], failing=False))
        elif rows and _began(failed, callers_fault=rows[0]["grade"] == "caller"):
            unsaid = spell and await self._platform.notices.withdraw(f"recovered:{spell['first_run']}")
            first = spell["first_run"] if spell and unsaid else rows[0]["id"]
            text, key = self._explain(skill, await self._library.runs.get(rows[0]["id"])), f"failing:{first}"
            await self._platform.notices.tell(
                key, tr("{name} has begun to fail", name=name), text, skill=name
            )
            # If the owner has yet to hear of the spell, they hear of its present cause.
            await self._platform.notices.reword(key, text)
            await self._store.put(SPELLS, Spell(id=name, first_run=first, failing=True))

    async def is_outdated(
        self, notice: Notice, skill: Skill, fixes: list[Change], *, resists_repair: bool
    ) -> bool:
        """Returns whether a notice of failing or recovery is untrue by now, or says less than the fixes beside it."""
        kind, _, first_run = notice["id"].partition(":")
        spell = await self._store.get(SPELLS, skill["name"])
        if kind not in ("failing", "recovered") or spell is None:
            return False
        if first_run != spell["first_run"]:
            return True
        recovered = not spell["failing"] and bool(await self._proof_of_recovery(skill, spell))
        if kind == "recovered":
            return bool(fixes) or not recovered
        failures = [row for row in await self._library.runs.outline(skill["name"], _WINDOW) if _failed(row)]
        if recovered or not failures:
            return True
        if failures[0]["grade"] != "bad":
            return False
        mended = failures[0]["version"] != skill["version"] or any(f["state"] == "proposed" for f in fixes)
        return mended or resists_repair

    async def _proof_of_recovery(self, skill: Skill, spell: Spell) -> str:
        """Returns what shows that the skill works again, or ''. Success on other inputs does not mend a bug."""
        runs = self._library.runs
        rows = await runs.outline(skill["name"], _WINDOW)
        since = list(takewhile(lambda row: not _failed(row), rows))
        failures = [row for row in rows if _failed(row) and row["id"] >= spell["first_run"]]
        if not since or not failures or any(row["grade"] not in ("good", "unknown") for row in since):
            return ""
        good = await runs.load(skill, since, _LONGEST_PROOF)
        # A skill that swallows the error and answers with nothing has not recovered.
        good = [
            run
            for run in good
            if run.get("output") not in (None, [], {}) and not outside_trouble(run["calls"])
        ]
        for failed in await runs.load(skill, failures, _LONGEST_PROOF):
            if failed["grade"] == "bad" and all(run["input"] != failed["input"] for run in good):
                return ""
            if failed["grade"] == "environment" and not _services(failed) <= set().union(
                *map(_services, good)
            ):
                return ""
        return f"Its last {count(len(since), 'run')} did not fail." if good else ""

    def _explain(self, skill: Skill, run: Run) -> str:
        what = "" if run["private"] else clip(run["verdict"]["reason"], 200) + "\n"
        return f"{what}{self._remedy(skill, run)} Details: jingu inspect {run['trace_id']}"

    def _remedy(self, skill: Skill, run: Run) -> str:
        if run["grade"] == "caller":
            return f"The input is at fault: check what {run['caller']} sends."
        if run["grade"] == "environment":
            kind = run["error"]["type"] if "error" in run else ""
            return "The cause is outside the skill, so it is not rewritten. " + {
                "MissingSecret": "Set the secret with `jingu secrets set`.",
                "PermissionError": "Grant the permission if you want it to do this.",
                "InstallFailed": "Check the package index with `jingu doctor`.",
                "NoModel": "Set up a model with `jingu init`.",
                "CapReached": "Wait for tomorrow, or raise the spending cap.",
            }.get(kind, "Check the service and its credentials.")
        if skill["policy"] == "off":
            return "Its policy is off, so it will not be rewritten. Publish a fix, or set the policy to auto."
        how = f"`jingu feedback {run['id']} wrong --expected VALUE`."
        if self._models.available(private=skill["private"]):
            return f"Jingu looks for a fix by itself. To help, say what it should answer: {how}"
        return f"Say what it should answer, and a fix will be tried: {how}"


def _failed(row: dict[str, Any]) -> bool:
    """An opinion alone is not a failure worth a message."""
    return row["grade"] not in ("good", "unknown") and row["source"] not in ("judge", "drift", "report")


def _services(run: Run) -> set[str]:
    """Returns the hosts and other capabilities that a run used."""
    return {
        call["args"].get("url", "").partition("//")[2].partition("/")[0] or call["capability"]
        for call in run["calls"]
    }


def _began(failed: list[bool], *, callers_fault: bool) -> bool:
    """`failed` is newest first. Callers get more slack: a few bad requests are normal."""
    if callers_fault:
        return failed[:3] == [True] * 3
    return failed[:2] == [True, True] or (failed[0] and sum(failed[:10]) >= 3)


def _recovered(failed: list[bool]) -> bool:
    """A skill that fails on and off must outlast its earlier good streaks."""
    streaks = [len(list(group)) for bad, group in groupby(failed) if not bad]
    return (
        bool(failed) and not failed[0] and streaks[0] > min(_LONGEST_PROOF, 3 * max(streaks[1:], default=0))
    )
