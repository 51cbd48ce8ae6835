"""Decides when a skill is improved, and explains why it is or is not."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

from jingu.improver.attempt import Attempts, ImproverSettings, Outcome
from jingu.improver.candidate import Candidate
from jingu.improver.changes import Changes
from jingu.improver.edit_proposer import EditProposer
from jingu.improver.model_proposer import ModelProposer
from jingu.improver.questions import Questions
from jingu.judge.judge import Judge, describe_distrust
from jingu.judge.reflection import Findings, Reflection
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR, MINUTE, iso, short_id
from jingu.platform.errors import Conflict, TooLarge
from jingu.platform.models import ModelError, Models
from jingu.platform.store import Collection
from jingu.platform.values import count, fingerprint
from jingu.skills.library import Library
from jingu.skills.records import Change, Skill

if TYPE_CHECKING:
    from jingu.improver.playbooks.service import Playbooks

IMPROVE = "improve"
_RETRY_S = 15 * MINUTE


class Effort(TypedDict):
    """What has been tried on a skill."""

    id: str
    looked: str
    """A cheap fingerprint of the evidence, as it was when last replayed."""
    tried: list[str]
    owners_word: str
    """What the owner had said at the last attempt. When that changes, there is no waiting."""
    misses: int
    not_before: float
    at: float
    change: str
    reason: str
    told: bool
    """The last attempt's result has been given to someone who asked."""


class Explanation(TypedDict):
    skill: str
    weak: bool
    reasons: list[str]


EFFORTS = Collection[Effort]("efforts")


class Improver:
    def __init__(self, platform: Platform, library: Library, models: Models, judge: Judge) -> None:
        self._platform, self._library, self._models, self._judge = platform, library, models, judge
        self.changes = Changes(platform, library)
        self.playbooks: Playbooks | None = None
        """Set by the agent, which alone can follow a playbook."""
        self.questions = Questions(platform, library)
        self._reflection = Reflection(library, judge)
        self._attempts = Attempts(
            library,
            judge,
            self._reflection,
            self.changes,
            self.questions,
            (EditProposer(library), ModelProposer(models)),
            platform.env.load(ImproverSettings),
        )
        platform.jobs.handle(IMPROVE, self._in_background, at_once=2)

    async def consider(self, skill: Skill) -> None:
        """Queues a look at the skill if there is anything new to see."""
        if not _stands_aside(skill) and await self._glance(skill) != (await self._effort(skill))["looked"]:
            await self._platform.jobs.enqueue(IMPROVE, skill["name"])

    async def improve(self, name: str) -> Outcome:
        """Tries now. If an attempt is under way, or has just dealt with this evidence, gives its result."""
        async with self._platform.leases.hold(f"improve:{name.lower()}"):
            skill = await self._library.ledger.get(name)
            if skill["kind"] == "playbook" and self.playbooks:
                return await self.playbooks.improve(skill)
            if reason := _stands_aside(skill):
                return Outcome(None, reason)
            effort, found = await self._effort(skill), await self._reflection.reflect(skill, short_id())
            mended = not found.faults and effort["change"] in skill["stack"][-1:]
            repeat = effort["tried"][-1:] == [self._key(found)] and not skill["cautious"]
            if not effort["told"] and (mended or repeat):
                change = await self.changes.get(effort["change"]) if effort["change"] else None
                outcome = Outcome(change, effort["reason"])
            elif found.faults:
                outcome = await self._attempt(found, effort)
            else:
                return Outcome(None, " ".join(found.troubles.values()) or _nothing_to_fix(found))
            await self._platform.store.update(EFFORTS, skill["name"], {"told": True})
            return outcome

    async def offer(self, name: str, source: str, *, actor: str) -> Change:
        """Puts an outside candidate through the same gate and policy."""
        if len(source.encode("utf-8", "replace")) > (limit := self._platform.limits.source_bytes):
            raise TooLarge(f"The source is over {limit:,} bytes (JINGU_MAX_SOURCE_BYTES).")
        async with self._platform.leases.hold(f"improve:{name.lower()}"):
            skill = await self._library.ledger.get(name)
            if skill["kind"] == "playbook" and self.playbooks:
                return await self.playbooks.offer(skill, source, actor=actor)
            if skill["kind"] != "code":
                raise Conflict(f"{skill['name']} is a playbook, and `source` is for code skills.")
            found = await self._reflection.reflect(skill, short_id())
            candidate = Candidate(self._platform.mask(source), "outside", f"Offered by {actor}.")
            change = (await self._attempts.run(found, candidate)).change
            if change is None:
                raise Conflict("That is the open proposal, and the failure that it fixed is gone.")
            if change["state"] == "proposed":
                effort = await self._effort(skill)
                effort["tried"] = [*effort["tried"][-20:], self._key(found)]
                await self._platform.store.put(EFFORTS, effort)
            return change

    async def _in_background(self, name: str, _: dict[str, Any]) -> float | None:
        async with self._platform.leases.hold(f"improve:{name}"):
            skill = await self._library.ledger.get(name)
            effort, glance = await self._effort(skill), await self._glance(skill)
            if _stands_aside(skill) or glance == effort["looked"]:
                return None
            try:
                found = await self._reflection.reflect(skill, short_id())
            except ModelError:
                return _RETRY_S
            for key, text in found.troubles.items():
                await self._platform.notices.tell(f"{name}:{key}", f"{name} needs your eye", text, skill=name)
            wait = 0.0
            if (found.weak or skill["proposal"]) and self._key(found) not in effort["tried"]:
                if self._owners_word(found) == effort["owners_word"]:
                    wait = max(0.0, effort["not_before"] - self._platform.clock.now())
                if not wait and (await self._attempt(found, effort)).interrupted:
                    wait = _RETRY_S
            if not wait:
                effort["looked"] = glance
            await self._platform.store.put(EFFORTS, effort)
            return wait or None

    async def _attempt(self, found: Findings, effort: Effort) -> Outcome:
        skill, outcome = found.skill, await self._attempts.run(found)
        now, word = self._platform.clock.now(), self._owners_word(found)
        missed = not outcome.succeeded and not outcome.interrupted
        effort["misses"] = (effort["misses"] if word == effort["owners_word"] else 0) + 1 if missed else 0
        pause = (
            min(7 * DAY, HOUR * 2 ** min(effort["misses"] - 1, 10))
            if missed
            else _RETRY_S
            if outcome.interrupted
            else 30
        )
        effort["owners_word"], effort["not_before"], effort["at"] = word, now + pause, now
        effort["change"], effort["reason"] = outcome.change["id"] if outcome.change else "", outcome.reason
        effort["told"] = False
        if not outcome.interrupted:
            effort["tried"] = [*effort["tried"][-20:], self._key(found)]
        await self._platform.store.put(EFFORTS, effort)
        if (
            missed
            and found.weak
            and (await self._library.ledger.get(skill["name"]))["version"] == skill["version"]
        ):
            await self._platform.notices.tell(
                f"{skill['name']}:resists:{skill['version']}",
                f"{skill['name']} resists repair",
                f"{found.reflection()}\n{outcome.reason}\nFurther tries are spaced out, unless you add a case.",
                skill=skill["name"],
            )
        return outcome

    async def why(self, name: str) -> Explanation:
        skill = await self._library.ledger.get(name)
        if skill["kind"] == "playbook" and self.playbooks:
            return await self.playbooks.why(skill)
        if reason := _stands_aside(skill):
            return {"skill": skill["name"], "weak": False, "reasons": [reason]}
        effort, found = await self._effort(skill), await self._reflection.reflect(skill, short_id())
        reasons = [found.reflection() or _nothing_to_fix(found), *found.troubles.values()]
        if found.faults and not found.weak:
            reasons.append(
                "One unconfirmed failure starts no rewrite. Give feedback on the run, or run `jingu improve`."
            )
        for change in await self._library.ledger.changes([*skill["stack"][-1:], skill["proposal"]]):
            state = (
                "awaits your decision"
                if change["state"] == "proposed"
                else f"is live as version {change['version']}"
            )
            reasons.append(f"Change {change['id']} {state}. {change['reason']}")
        if found.weak and not skill["proposal"]:
            reasons += await self._progress(found, effort)
        if skill["cautious"]:
            reasons.append(
                "The last change was undone, so the next is only proposed until you adopt or publish."
            )
        reasons += await self._outside_faults(skill)
        if not self._judge.available(skill):
            needed = "a local model" if skill["private"] else "a model key"
            reasons.append(
                f"With {needed} (`jingu init`), each run would be judged and larger rewrites tried."
            )
        elif not (agreement := await self._judge.agreement())["trusted"]:
            reasons.append(describe_distrust(agreement))
        return {"skill": skill["name"], "weak": found.weak, "reasons": reasons}

    async def _progress(self, found: Findings, effort: Effort) -> list[str]:
        said = [f"Last attempt, {iso(effort['at'])[:16]}Z: {effort['reason']}"] if effort["reason"] else []
        if self._key(found) in effort["tried"]:
            return [*said, "This evidence has been tried. Add a case, or run `jingu improve` to try again."]
        if (
            effort["not_before"] > self._platform.clock.now()
            and self._owners_word(found) == effort["owners_word"]
        ):
            return [*said, f"It is backing off until {iso(effort['not_before'])[:16]}Z."]
        return [*said, "An attempt is under way or about to start."]

    async def _outside_faults(self, skill: Skill) -> list[str]:
        grades = [row["grade"] for row in await self._library.runs.outline(skill["name"], 50)]
        return [
            f"{count(grades.count(cause), 'recent run')} failed through the {cause}'s fault: no rewrite for that."
            for cause in ("caller", "environment")
            if cause in grades
        ]

    def _means(self, skill: Skill) -> Any:
        return self._models.describe() if self._judge.available(skill) else None, skill["policy"]

    async def _glance(self, skill: Skill) -> str:
        failing = await self._reflection.failing_runs(skill)
        scenes = sorted({(row["scene_id"], row["source"]) for row in failing})
        return fingerprint(skill["revision"], scenes, min(len(failing), 10), self._means(skill))

    def _key(self, found: Findings) -> str:
        return fingerprint(found.key, self._means(found.skill))

    def _owners_word(self, found: Findings) -> str:
        skill = found.skill
        said = sorted(
            f.id + f.should() for f in found.faults if f.trusted or (f.run and f.run["source"] == "owner")
        )
        answered = len(found.trusted) if skill["proposal"] else 0
        return fingerprint(skill["version"], skill["description"], said, answered, self._means(skill))

    async def _effort(self, skill: Skill) -> Effort:
        return await self._platform.store.get(EFFORTS, skill["name"]) or {
            "id": skill["name"],
            "looked": "",
            "tried": [],
            "owners_word": "",
            "misses": 0,
            "not_before": 0.0,
            "at": 0.0,
            "change": "",
            "reason": "",
            "told": True,
        }


def _stands_aside(skill: Skill) -> str:
    if skill["kind"] != "code":
        return "It is a playbook, and the improver rewrites code skills."
    if skill["status"] != "active":
        return f"It is {skill['status']}, so it is left alone."
    return "Its policy is off, so it is never rewritten." if skill["policy"] == "off" else ""


def _nothing_to_fix(found: Findings) -> str:
    passed = sum(found.baseline[case["id"]][1] == "passed" for case in found.trusted)
    return (
        f"There is nothing to fix: version {found.skill['version']} passes {passed} of "
        f"{count(len(found.trusted), 'trusted case')}, fails none, and has no recent failure of its own making."
    )
