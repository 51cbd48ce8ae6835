"""Tells the owner once when a skill begins to fail, and once when it recovers."""

from __future__ import annotations

from itertools import groupby
from typing import TypedDict

from jingu.platform.base import Platform
from jingu.platform.models import Models
from jingu.platform.store import Collection
from jingu.platform.values import clip
from jingu.skills.library import Library
from jingu.skills.records import Run, Skill

_WINDOW = 100
_LONGEST_PROOF = 20


class Spell(TypedDict):
    """A skill's latest spell of failing."""

    id: str
    first_run: str
    failing: bool


SPELLS = Collection[Spell]("spells", ("failing",))


class Health:
    def __init__(self, platform: Platform, library: Library, models: Models) -> None:
        self._platform, self._store, self._library, self._models = platform, platform.store, library, models

    async def failing(self) -> list[str]:
        return [row["id"] for row in await self._store.outline(SPELLS, {"failing": True}, limit=1000)]

    async def check(self, skill: Skill) -> None:
        name = skill["name"]
        rows = await self._library.runs.outline(name, _WINDOW)
        # An opinion alone is not a failure worth a message.
        failed = [
            r["grade"] not in ("good", "unknown") and r["source"] not in ("judge", "drift", "report")
            for r in rows
        ]
        spell = await self._store.get(SPELLS, name)
        if spell and spell["failing"]:
            if _recovered(
                [bad for row, bad in zip(rows, failed, strict=True) if row["id"] >= spell["first_run"]]
            ):
                await self._platform.notices.tell(
                    f"recovered:{spell['first_run']}", f"{name} has recovered", skill=name
                )
                await self._store.put(SPELLS, Spell(id=name, first_run=spell["first_run"], failing=False))
        elif rows and _began(failed, callers_fault=rows[0]["grade"] == "caller"):
            unsaid = spell and await self._platform.notices.withdraw(f"recovered:{spell['first_run']}")
            first = spell["first_run"] if spell and unsaid else rows[0]["id"]
            text, key = self._explain(skill, await self._library.runs.get(rows[0]["id"])), f"failing:{first}"
            await self._platform.notices.tell(key, f"{name} has begun to fail", text, skill=name)
            # If the owner has yet to hear of the spell, they hear of its present cause.
            await self._platform.notices.reword(key, text)
            await self._store.put(SPELLS, Spell(id=name, first_run=first, failing=True))

    def _explain(self, skill: Skill, run: Run) -> str:
        what = "" if run["private"] else clip(run["verdict"]["reason"], 400) + "\n"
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
