"""Decides when a skill is improved, and explains why it is or is not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

from jingu.improver import efforts
from jingu.improver.attempt import Attempts, ImproverSettings, Outcome
from jingu.improver.building import CandidateBuilder
from jingu.improver.candidate import Candidate, Proposer
from jingu.improver.changes import Changes
from jingu.improver.clarifications import Clarifications
from jingu.improver.efforts import RETRY_S
from jingu.improver.placement import Placer
from jingu.improver.questions import Questions
from jingu.judge.drift.watch import DriftWatch
from jingu.judge.judge import Judge, describe_distrust
from jingu.judge.parts import other_part_waits
from jingu.judge.reflection import Findings, Reflection
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR, short_id
from jingu.platform.errors import Conflict, Invalid, TooLarge, Unavailable
from jingu.platform.models import ModelError, Models
from jingu.platform.store import Collection
from jingu.platform.values import count, fingerprint
from jingu.sandbox.source import tidy
from jingu.skills.folder_reader import FolderReader
from jingu.skills.library import Library
from jingu.skills.records import Change, Skill

if TYPE_CHECKING:
    from jingu.improver.playbooks.service import Playbooks

IMPROVE = "improve"


class Effort(efforts.Effort):
    """What has been tried on a code skill, or on a playbook's scripts."""

    looked: str
    """A cheap fingerprint of the evidence, as it was when last replayed."""
    owners_word: str
    """What the owner had said at the last attempt. When that changes, there is no waiting."""


class Explanation(TypedDict):
    skill: str
    weak: bool
    reasons: list[str]


EFFORTS = Collection[Effort]("efforts")


class Improver:
    def __init__(
        self,
        platform: Platform,
        library: Library,
        models: Models,
        judge: Judge,
        proposers: Sequence[Proposer],
    ) -> None:
        self._platform, self._library, self._models, self._judge = platform, library, models, judge
        self.changes = Changes(platform, library)
        self.playbooks: Playbooks | None = None
        """Set by `app.py`: replaying a playbook takes the agent, which is built later."""
        self.clarifications = Clarifications(platform, library)
        self.questions = Questions(platform, library)
        self.drift = DriftWatch(platform, library)
        self._reflection = Reflection(platform.blobs, library, judge)
        self._attempts = Attempts(
            library,
            CandidateBuilder(platform, library),
            judge,
            self._reflection,
            self.changes,
            Placer(platform.blobs, library.replayer, judge, self.questions),
            proposers,
            platform.env.load(ImproverSettings),
        )

    async def has_code(self, skill: Skill) -> bool:
        """Returns whether it is a code skill, or a playbook with scripts."""
        if skill["kind"] == "code":
            return True
        return (await self._library.ledger.version(skill))["folder"]["runtime"] == "full"

    async def consider(self, skill: Skill) -> None:
        """Queues a look at the skill's code if there is anything new to see."""
        if await self._stands_aside(skill):
            return
        if await self._glance(skill) != (await self._effort(skill))["looked"]:
            await self._platform.jobs.enqueue(IMPROVE, skill["name"])

    async def improve(self, name: str) -> Outcome:
        """Tries now. If an attempt is under way, or has just dealt with this evidence, gives its result.

        Of a playbook, the scripts are tried first, and the text unless that gives a fix.
        """
        async with self._platform.leases.hold(f"improve:{name.lower()}"):
            skill = await self._library.ledger.get(name)
            if skill["kind"] == "code" or not self.playbooks:
                return await self._improve_code(skill)
            if not await self.has_code(skill):
                return await self.playbooks.improve(skill)
            scripts = await self._improve_code(skill)
            if scripts.succeeded:
                return scripts
            text = await self.playbooks.improve(await self._library.ledger.get(name))
            if text.change or text.reason == scripts.reason:
                return text
            return Outcome(scripts.change, f"Scripts: {scripts.reason} Text: {text.reason}")

    async def _improve_code(self, skill: Skill) -> Outcome:
        if reason := await self._stands_aside(skill):
            return Outcome(None, reason)
        await self.drift.check(skill)
        effort, found = await self._effort(skill), await self._reflection.reflect(skill, short_id())
        if not found.faults and await self.drift.check(skill, suspicious=True):
            found = await self._reflection.reflect(skill, found.trace_id)
        outcome = await efforts.untold(
            effort, self.changes, skill, self._key(found), failing=bool(found.faults)
        )
        if not (outcome or found.faults):
            doubt = " ".join(found.troubles.values()) or await self.drift.describe_doubt(skill)
            return Outcome(None, doubt or _nothing_to_fix(found))
        outcome = outcome or await self._attempt(found, effort)
        await self._platform.store.update(EFFORTS, skill["name"], {"told": True})
        return outcome

    async def offer(
        self, name: str, source: str | None, files: Mapping[str, Any] | None = None, *, actor: str
    ) -> Change:
        """Puts an outside candidate through the same gate and policy. What is left out stays as it is."""
        if source is None and files is None:
            raise Invalid("Give `source`, `files` or both.")
        if len((source or "").encode("utf-8", "replace")) > (limit := self._platform.limits.source_bytes):
            raise TooLarge(f"The source is over {limit:,} bytes (JINGU_MAX_SOURCE_BYTES).")
        async with self._platform.leases.hold(f"improve:{name.lower()}"):
            skill = await self._library.ledger.get(name)
            live = await self._library.ledger.version(skill)
            folder = await FolderReader(self._platform).read(skill["kind"], {"files": files}, live)
            text = live["text"] if source is None else self._platform.mask(source)
            if skill["kind"] == "playbook":
                if folder == live["folder"] and self.playbooks:
                    return await self.playbooks.offer(skill, text, actor=actor)
                if tidy(text) != live["text"]:
                    raise Invalid("A playbook's text and its files are tested apart. Offer one at a time.")
            found = await self._reflection.reflect(skill, short_id())
            if found.obstacle and not found.faults:
                raise Unavailable(_nothing_to_fix(found))
            candidate = Candidate(text, folder, "outside", f"Offered by {actor}.")
            change = (await self._attempts.run(found, candidate)).change
            if change is None:
                raise Conflict("That is the open proposal, and the failure that it fixed is gone.")
            if change["state"] == "proposed":
                effort = await self._effort(skill)
                efforts.mark_tried(effort, self._key(found))
                await self._platform.store.put(EFFORTS, effort)
            return change

    async def improve_in_background(self, name: str, _: dict[str, Any]) -> float | None:
        async with self._platform.leases.hold(f"improve:{name}"):
            skill = await self._library.ledger.get(name)
            effort, glance = await self._effort(skill), await self._glance(skill)
            if await self._stands_aside(skill) or glance == effort["looked"]:
                return None
            try:
                found = await self._reflection.reflect(skill, short_id())
            except ModelError:
                return RETRY_S
            if found.obstacle and not found.faults:
                return RETRY_S
            for key, text in found.troubles.items():
                await self._platform.notices.tell(f"{name}:{key}", f"{name} needs your eye", text, skill=name)
            wait = 0.0
            if (found.weak or skill["proposal"]) and self._key(found) not in effort["tried"]:
                wait = self._wait(found, effort)
                if not wait and (await self._attempt(found, effort)).interrupted:
                    wait = RETRY_S
            if not wait:
                effort["looked"] = glance
            await self._platform.store.put(EFFORTS, effort)
            return wait or None

    async def _attempt(self, found: Findings, effort: Effort) -> Outcome:
        skill, outcome = found.skill, await self._attempts.run(found)
        word, missed = self._owners_word(found), outcome.missed
        effort["misses"] = (effort["misses"] if word == effort["owners_word"] else 0) + 1 if missed else 0
        effort["owners_word"] = word
        if missed:
            pause = min(7 * DAY, HOUR * 2 ** min(effort["misses"] - 1, 10))
        else:
            pause = RETRY_S if outcome.interrupted else 30
        efforts.record(effort, outcome, self._key(found), now=self._platform.clock.now(), pause=pause)
        await self._platform.store.put(EFFORTS, effort)
        if (
            missed
            and found.weak
            and (await self._library.ledger.get(skill["name"]))["version"] == skill["version"]
        ):
            await self._platform.notices.tell(
                f"{skill['name']}:resists{'-scripts' * found.live.is_scripts}:{min(found.versions)}",
                f"{skill['name']} resists repair",
                f"{found.reflection()}\n{outcome.reason}\nFurther tries are spaced out, unless you add a case.",
                skill=skill["name"],
            )
        return outcome

    async def why(self, name: str) -> Explanation:
        skill = await self._library.ledger.get(name)
        if skill["kind"] == "code" or not self.playbooks:
            return await self._explain_code(skill)
        text = await self.playbooks.why(skill)
        if not await self.has_code(skill):
            return text
        scripts = await self._explain_code(skill)
        more = [f"Scripts: {reason}" for reason in scripts["reasons"] if reason not in text["reasons"]]
        return {**text, "weak": text["weak"] or scripts["weak"], "reasons": text["reasons"] + more}

    async def _explain_code(self, skill: Skill) -> Explanation:
        if reason := await self._stands_aside(skill):
            return {"skill": skill["name"], "weak": False, "reasons": [reason]}
        effort, found = await self._effort(skill), await self._reflection.reflect(skill, short_id())
        fault = found.reflection() or await self.drift.describe_doubt(skill)
        reasons = [fault or _nothing_to_fix(found), *found.troubles.values()]
        if found.faults and not found.weak:
            reasons.append(
                "One unconfirmed failure starts no rewrite. Give feedback on the run, or run `jingu improve`."
            )
        reasons += await efforts.describe_changes(self._library.ledger, skill)
        if found.weak and not skill["proposal"]:
            reasons += efforts.describe_progress(
                effort,
                self._key(found),
                waiting=bool(self._wait(found, effort)),
                advice="Add a case, or run `jingu improve` to try again.",
            )
        if skill["cautious"]:
            reasons.append(efforts.CAUTIOUS)
        reasons += await self._outside_faults(skill)
        if not self._judge.available(skill):
            needed = "a local model" if skill["private"] else "a model key"
            reasons.append(
                f"With {needed} (`jingu init`), each run would be judged and larger rewrites tried."
            )
        elif not (agreement := await self._judge.best_known_agreement(skill))["trusted"]:
            reasons.append(describe_distrust(agreement))
        return {"skill": skill["name"], "weak": found.weak, "reasons": reasons}

    async def _outside_faults(self, skill: Skill) -> list[str]:
        grades = [row["grade"] for row in await self._library.runs.outline(skill["name"], 50)]
        return [
            f"{count(grades.count(cause), 'recent run')} failed through the {cause}'s fault: no rewrite for that."
            for cause in ("caller", "environment")
            if cause in grades
        ]

    async def _stands_aside(self, skill: Skill) -> str:
        """Returns why the skill's code is not worked on, or ''."""
        if not await self.has_code(skill):
            return "It is a playbook with no scripts."
        return efforts.left_alone(skill) or await other_part_waits(self._library.ledger, skill, code=True)

    def _wait(self, found: Findings, effort: Effort) -> float:
        if self._owners_word(found) != effort["owners_word"]:
            return 0.0
        return max(0.0, effort["not_before"] - self._platform.clock.now())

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
        return fingerprint(
            min(found.versions),
            skill["description"],
            said,
            answered,
            self._means(skill),
            *skill.get("clarifications", []),
        )

    async def _effort(self, skill: Skill) -> Effort:
        stored = await self._platform.store.get(EFFORTS, skill["name"])
        return stored or {**efforts.no_effort(skill), "looked": "", "owners_word": ""}


def _nothing_to_fix(found: Findings) -> str:
    if found.obstacle:
        return f"Version {found.skill['version']} cannot be run just now, so nothing is rewritten. {found.obstacle}"
    passed = sum(found.baseline[case["id"]][1] == "passed" for case in found.trusted)
    return (
        f"There is nothing to fix: version {found.skill['version']} passes {passed} of "
        f"{count(len(found.trusted), 'trusted case')}, fails none, and has no recent failure of its own making."
    )
