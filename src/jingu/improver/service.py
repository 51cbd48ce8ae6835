"""Decides when a skill of any kind is improved, and explains why it is or is not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from typing_extensions import TypedDict

from jingu.improver.attempt import run_attempt
from jingu.improver.attempt_log import RETRY_S, AttemptLog, Outcome
from jingu.improver.changes import Changes
from jingu.improver.clarifications import Clarifications
from jingu.improver.edit_summary import summarise_edit
from jingu.improver.kinds import Diagnosis, SkillKind
from jingu.improver.questions import Questions
from jingu.improver.significance import scores_of
from jingu.improver.spending import BudgetSettings, Spending
from jingu.judge.drift.watch import DriftWatch
from jingu.platform.base import Platform
from jingu.platform.clock import iso, short_id
from jingu.platform.errors import Conflict, Invalid, TooLarge, Unavailable
from jingu.platform.models import ModelError, Models
from jingu.platform.values import clip, fingerprint
from jingu.skills.library import Library
from jingu.skills.publishing.folder_reader import FolderReader
from jingu.skills.records import Change, Skill

IMPROVE = "improve"
IMPROVE_PLAYBOOK = "improve-playbook"
"""Earlier releases queued this for a playbook's text. It is handled as `IMPROVE` is."""
_LINE_CHARS = 300

AnyKind = SkillKind[Any, Any, Any]


class Explanation(TypedDict):
    skill: str
    weak: bool
    reasons: list[str]


class Improver:
    def __init__(self, platform: Platform, library: Library, models: Models) -> None:
        self._platform, self._ledger, self._models = platform, library.ledger, models
        self.changes, self.questions = Changes(platform, library), Questions(platform, library)
        self.clarifications, self.drift = Clarifications(platform, library), DriftWatch(platform, library)
        self._budget = platform.env.load(BudgetSettings)
        self.kinds: list[AnyKind] = []
        """Filled by `app.py`. A skill's parts are tried in this order."""

    def budget(self, calls: int | None = None, usd: float | None = None) -> Spending:
        """Returns a new budget for one attempt. What is not given comes from the settings."""
        return Spending(calls or self._budget.calls, self._budget.usd if usd is None else usd)

    async def review(self, skill: Skill) -> float | None:
        """Checks the skill's trials, and queues an attempt if there is new evidence.

        Returns the seconds after which to review it again: 0 if a trial was rolled back.
        """
        again = None
        for kind in await self._kinds_of(skill):
            try:
                if await kind.check_trial(skill):
                    return 0.0
            except ModelError:
                again = RETRY_S
            if await self._has_news(kind, skill):
                await self._platform.jobs.enqueue(IMPROVE, skill["name"])
        return again

    async def improve_in_background(self, name: str, _: dict[str, Any]) -> float | None:
        waits = []
        async with self._platform.leases.hold(f"improve:{name}"):
            for kind in await self._kinds_of(await self._ledger.get(name)):
                skill = await self._ledger.get(name)
                if await self._has_news(kind, skill):
                    waits.append(await self._act_on_news(kind, skill))
        return min(filter(None, waits), default=None)

    async def _act_on_news(self, kind: AnyKind, skill: Skill) -> float:
        """Examines the skill, and makes an attempt if one is due. Returns the seconds to wait, or 0."""
        name, log, stamp = skill["name"], await kind.log.get(skill), await self._evidence_stamp(kind, skill)
        try:
            found = await kind.examine(skill, short_id())
        except ModelError:
            return RETRY_S
        if found.obstacle and not found.faults:
            return RETRY_S
        for key, text in found.unfixable.items():
            await self._platform.notices.tell(f"{name}:{key}", f"{name} needs your eye", text, skill=name)
            await self._platform.notices.reword(f"{name}:{key}", text)
        if (found.weak or skill["proposal"]) and self._evidence_key(found) not in log["tried"]:
            if wait := kind.log.seconds_to_wait(log, self._owner_key(found)):
                return wait
            if (await self._attempt(kind, found, log, self.budget())).interrupted:
                return RETRY_S
        await kind.log.put({**log, "looked": stamp})
        return 0.0

    async def improve(self, name: str, *, calls: int | None = None, usd: float | None = None) -> Outcome:
        """Tries each part of a skill now, until one gives a fix."""
        outcomes: dict[str, Outcome] = {}
        spending, again = self.budget(calls, usd), (calls, usd) != (None, None)
        async with self._platform.leases.hold(f"improve:{name.lower()}"):
            for kind in await self._kinds_of(await self._ledger.get(name)):
                skill = await self._ledger.get(name)
                outcome = outcomes[kind.part(skill)] = await self._improve_now(
                    kind, skill, spending, again=again
                )
                if outcome.succeeded:
                    return outcome
        if len({each.reason for each in outcomes.values()}) == 1:
            return outcome
        change = next((each.change for each in outcomes.values() if each.change), None)
        return Outcome(change, " ".join(f"{part}: {each.reason}" for part, each in outcomes.items()))

    async def _improve_now(self, kind: AnyKind, skill: Skill, spending: Spending, *, again: bool) -> Outcome:
        """Makes an attempt, unless one has just dealt with this evidence and nobody has heard its result."""
        if reason := await self._why_left_alone(kind, skill):
            return Outcome(None, reason)
        log, found = await kind.log.get(skill), await kind.examine(skill, short_id(), asked=True)
        last = await self.changes.get(log["change"]) if log["change"] else None
        # No prompt passes every case, so what a scored change leaves is no news until it can be worked on.
        settled = not found.faults or (last and scores_of(last) and not found.weak)
        just_fixed = settled and log["change"] in skill["stack"][-1:] and last and last["state"] != "adopted"
        just_tried = log["tried"][-1:] == [self._evidence_key(found)] and not (skill["cautious"] or again)
        if not log["told"] and (just_fixed or just_tried):
            outcome = Outcome(last, log["reason"])
        elif found.faults:
            outcome = await self._attempt(kind, found, log, spending)
        else:
            return Outcome(None, " ".join(found.unfixable.values()) or await kind.describe_health(found))
        await kind.log.put({**log, "told": True})
        return outcome

    async def offer(
        self, name: str, source: str | None, files: Mapping[str, Any] | None = None, *, actor: str
    ) -> Change:
        """Puts an outside candidate through the same gate and policy. What is left out stays as it is."""
        if source is None and files is None:
            raise Invalid("Give `source` or `prompt`, `files`, or both.")
        if len((source or "").encode("utf-8", "replace")) > (limit := self._platform.limits.source_bytes):
            raise TooLarge(f"The source is over {limit:,} bytes (JINGU_MAX_SOURCE_BYTES).")
        async with self._platform.leases.hold(f"improve:{name.lower()}"):
            skill = await self._ledger.get(name)
            live = await self._ledger.version(skill)
            folder = await FolderReader(self._platform).read(skill["kind"], {"files": files}, live)
            text = live["text"] if source is None else self._platform.mask(source)
            summary = f"{await summarise_edit(self._platform.blobs, live, text, folder)} Offered by {actor}."
            # The narrowest kind first: an edit to a prompt in code is an edit to the code as well.
            for kind in reversed(self.kinds):
                if candidate := await kind.read_offer(skill, live, text, folder, summary):
                    return await self._gate_offer(kind, skill, candidate)
        raise Invalid("A playbook's text and its files are tested apart. Offer one at a time.")

    async def _gate_offer(self, kind: AnyKind, skill: Skill, candidate: object) -> Change:
        found = await kind.examine(skill, short_id())
        if found.obstacle and not found.faults:
            raise Unavailable(await kind.describe_health(found))
        change = (await run_attempt(self._ledger, kind, found, self.budget(), candidate)).change
        if change is None:
            raise Conflict("That is the open proposal, and the failure that it fixed is gone.")
        if change["state"] == "proposed":
            await kind.log.mark_tried(await kind.log.get(skill), self._evidence_key(found))
        return change

    async def _attempt(self, kind: AnyKind, found: Diagnosis, log: AttemptLog, spending: Spending) -> Outcome:
        outcome = await run_attempt(self._ledger, kind, found, spending)
        if outcome.missed and outcome.tried is not None and found.faults:
            would_help = await self._what_would_help(kind, found)
            outcome = replace(outcome, reason=f"{outcome.reason} {would_help}")
            if found.weak:
                await self._report_miss(kind, found, outcome, would_help)
        await kind.log.record(log, outcome, self._evidence_key(found), self._owner_key(found), kind.pause_s)
        return outcome

    async def _what_would_help(self, kind: AnyKind, found: Diagnosis) -> str:
        skill = found.skill
        if asked := await self.clarifications.open(skill):
            return f"Answer its question: jingu decisions {asked[0]['id']}"
        if not self._models.available(private=skill["private"]):
            needed = "a local model" if skill["private"] else "a model key"
            return f"With {needed} (`jingu init`), a model would try larger rewrites and judge each run."
        return kind.what_would_help(found)

    async def _report_miss(self, kind: AnyKind, found: Diagnosis, outcome: Outcome, would_help: str) -> None:
        """Tells the owner, once for each version, what is wrong, what was tried and what would help."""
        name = found.skill["name"]
        lines = {
            "Wrong": found.reflection().partition("\n")[0],
            "Tried": " ".join(outcome.tried or ["Nothing could be tried."]),
            "Would help": would_help,
        }
        text = "\n".join(f"{label}: {clip(line, _LINE_CHARS)}" for label, line in lines.items())
        key = f"{name}:resists:{kind.part(found.skill)}:{min(found.versions)}"
        await self._platform.notices.tell(key, f"{name} resists repair", text, skill=name)

    async def why(self, name: str) -> Explanation:
        skill = await self._ledger.get(name)
        reasons: list[str] = []
        weak = False
        for position, kind in enumerate(reversed(await self._kinds_of(skill))):
            part_is_weak, lines = await self._explain(kind, skill)
            label = f"{kind.part(skill)}: " if position else ""
            reasons += [label + line for line in dict.fromkeys(lines) if line not in reasons]
            weak = weak or part_is_weak
        return {"skill": skill["name"], "weak": weak, "reasons": reasons}

    async def _explain(self, kind: AnyKind, skill: Skill) -> tuple[bool, list[str]]:
        if reason := await self._why_left_alone(kind, skill):
            return False, [reason]
        found = await kind.examine(skill, short_id())
        reasons = [found.reflection() or await kind.describe_health(found), *found.unfixable.values()]
        if found.faults and not found.weak:
            reasons.append(kind.why_not_yet(found))
        for change in await self._ledger.changes([*skill["stack"][-1:], skill["proposal"]]):
            waits = change["state"] == "proposed"
            state = "awaits your decision" if waits else f"is live as version {change['version']}"
            reasons.append(f"Change {change['id']} {state}. {change['reason']}")
        if found.weak and not skill["proposal"]:
            reasons += await self._describe_progress(kind, found)
        if skill["cautious"]:
            reasons.append(
                "The last change was undone, so the next is only proposed until you adopt or publish."
            )
        return found.weak, reasons + await kind.describe_limits(found)

    async def _describe_progress(self, kind: AnyKind, found: Diagnosis) -> list[str]:
        """Says how the last attempt ended, and what comes next."""
        log = await kind.log.get(found.skill)
        last = [f"Last attempt, {iso(log['at'])[:16]}Z: {log['reason']}"] if log["reason"] else []
        if self._evidence_key(found) in log["tried"]:
            return [*last, "This evidence has been tried. Run `jingu improve` to try again."]
        if kind.log.seconds_to_wait(log, self._owner_key(found)):
            return [*last, f"It is backing off until {iso(log['not_before'])[:16]}Z."]
        return [*last, "An attempt is under way or about to start."]

    async def _kinds_of(self, skill: Skill) -> list[AnyKind]:
        return [kind for kind in self.kinds if await kind.covers(skill)]

    async def _why_left_alone(self, kind: AnyKind, skill: Skill) -> str:
        if skill["status"] != "active":
            return f"It is {skill['status']}, so it is left alone."
        if skill["policy"] == "off":
            return "Its policy is off, so it is never rewritten."
        return await kind.why_paused(skill)

    async def _has_news(self, kind: AnyKind, skill: Skill) -> bool:
        if await self._why_left_alone(kind, skill):
            return False
        return await self._evidence_stamp(kind, skill) != (await kind.log.get(skill))["looked"]

    async def _evidence_stamp(self, kind: AnyKind, skill: Skill) -> str:
        return fingerprint(skill["revision"], await kind.failure_summary(skill), self._repair_setup(skill))

    def _evidence_key(self, found: Diagnosis) -> str:
        return fingerprint(found.key, self._repair_setup(found.skill))

    def _owner_key(self, found: Diagnosis) -> str:
        return fingerprint(found.owner_key, self._repair_setup(found.skill))

    def _repair_setup(self, skill: Skill) -> Any:
        """Returns the models and the policy. When either changes, old evidence is worth another try."""
        has_model = self._models.available(private=skill["private"])
        return self._models.describe() if has_model else None, skill["policy"]
