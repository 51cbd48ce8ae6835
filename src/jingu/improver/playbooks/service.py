"""Decides when a playbook is edited, lands the edit as a change, and watches its trial."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from jingu.improver import efforts
from jingu.improver.attempt import Outcome
from jingu.improver.changes import Changes
from jingu.improver.efforts import RETRY_S
from jingu.improver.playbooks.findings import Findings, examine, failed_live, recent_uses
from jingu.improver.playbooks.gate import Candidate, Gate, Report, compare, digest, scene_of
from jingu.improver.playbooks.proposer import propose
from jingu.improver.playbooks.records import USES, Runner, Use, use_id
from jingu.improver.service import Explanation
from jingu.judge.judge import Judge
from jingu.judge.parts import live_changes, other_part_waits, same_as_live
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR, short_id
from jingu.platform.errors import Conflict, Invalid
from jingu.platform.models import ModelError, Models
from jingu.platform.store import Collection, Range
from jingu.platform.values import fingerprint, show
from jingu.sandbox.source import tidy
from jingu.skills.code import Code
from jingu.skills.ledger import Draft
from jingu.skills.library import Library
from jingu.skills.records import Change, Skill

IMPROVE = "improve-playbook"
_CALLS = 2
_GUARDS = 2


class Effort(efforts.Effort):
    """What has been tried on a playbook."""

    owners_word: list[str]
    """The tasks that the owner had called wrong at the last attempt. For a new one there is no waiting."""


EFFORTS = Collection[Effort]("playbook_efforts")


class Playbooks:
    """The caller of `improve` and `offer` holds the lease `improve:NAME`."""

    def __init__(
        self,
        platform: Platform,
        library: Library,
        models: Models,
        judge: Judge,
        changes: Changes,
        runner: Runner,
    ) -> None:
        self._platform, self._store, self._ledger = platform, platform.store, library.ledger
        self._models, self._judge, self._changes, self._runner = models, judge, changes, runner

    async def note(self, skill: Skill, use: Use) -> None:
        """Keeps how a task went under the playbook. A later verdict replaces an earlier one."""

        def merge(old: Use | None) -> Use | None:
            same = old and (old["grade"], old["source"]) == (use["grade"], use["source"])
            return None if same else use

        await self._store.modify(USES, use["id"], merge)
        await self.consider(skill)

    async def last_used(self, skill: Skill) -> float:
        where = {"skill": skill["name"]}
        latest = await self._store.find(USES, where, order="order", descending=True, limit=1)
        return latest[0]["at"] if latest else 0.0

    async def prune(self, before: float) -> None:
        await self._store.delete(USES, {"at": Range(lt=before)})

    async def consider(self, skill: Skill) -> None:
        """Queues a look at the playbook if its live version has failed."""
        versions = await same_as_live(self._ledger, skill, code=False)
        if skill["status"] == "active" and failed_live(versions, await recent_uses(self._store, skill)):
            await self._platform.jobs.enqueue(IMPROVE, skill["name"])

    async def improve(self, skill: Skill) -> Outcome:
        """Tries now. If an attempt has just dealt with this evidence, gives its result."""
        if reason := await self._stands_aside(skill):
            return Outcome(None, reason)
        effort, found = await self._effort(skill), await self._examine(skill)
        outcome = await efforts.untold(
            effort, self._changes, skill, self._key(found), failing=bool(found.faults)
        )
        if not (outcome or found.faults):
            return Outcome(None, found.nothing_to_fix())
        outcome = outcome or await self._attempt(found, effort)
        await self._store.update(EFFORTS, skill["name"], {"told": True})
        return outcome

    async def offer(self, skill: Skill, markdown: str, *, actor: str) -> Change:
        """Puts an outside candidate through the same gate and policy. Raises `ModelError`."""
        found = await self._examine(skill)
        gate = await self._gate(found, await self._changes.history(skill, code=False))
        candidate = Candidate(tidy(self._platform.mask(markdown)), "outside", f"Offered by {actor}.")
        change = await self._land(found, await gate.test(candidate))
        if change["state"] == "proposed":
            effort = await self._effort(skill)
            efforts.mark_tried(effort, self._key(found))
            await self._store.put(EFFORTS, effort)
        return change

    async def why(self, skill: Skill) -> Explanation:
        effort, found = await self._effort(skill), await self._examine(skill)
        reasons = [found.reflection() or found.nothing_to_fix()]
        reasons += await efforts.describe_changes(self._ledger, skill)
        if aside := await self._stands_aside(skill):
            reasons.append(aside)
        elif found.faults and not found.weak:
            reasons.append(
                "One unconfirmed failure starts no edit. Say in chat that it is wrong, or run `jingu improve`."
            )
        elif found.weak and not skill["proposal"]:
            reasons += efforts.describe_progress(
                effort,
                self._key(found),
                waiting=bool(self._wait(found, effort)),
                advice="Run `jingu improve` to try again.",
            )
        if skill["cautious"]:
            reasons.append(efforts.CAUTIOUS)
        return {"skill": skill["name"], "weak": found.weak, "reasons": reasons}

    async def improve_in_background(self, name: str, _: dict[str, Any]) -> float | None:
        async with self._platform.leases.hold(f"improve:{name}"):
            skill = await self._ledger.get(name)
            if skill["status"] != "active" or not self._judge.available(skill):
                return None
            effort, found = await self._effort(skill), await self._examine(skill)
            try:
                if await self._watch_trial(found):
                    return 0.0
            except ModelError:
                return RETRY_S
            if await self._stands_aside(skill) or not found.weak or self._key(found) in effort["tried"]:
                return None
            if wait := self._wait(found, effort):
                return wait
            return RETRY_S if (await self._attempt(found, effort)).interrupted else None

    async def _watch_trial(self, found: Findings) -> bool:
        """Rolls back a trial that failed a task which the version before does better. True if it tried to."""
        skill = found.skill
        for change in (await live_changes(self._ledger, skill, code=False))[-1:]:
            for fault in found.faults if change["state"] == "trial" else ():
                if fault.use["checked"]:
                    continue
                before = await self._ledger.version(skill, change["base_version"])
                old = await self._runner.replay(found.context, skill, before["text"], fault)
                if await compare(found.context, self._judge, skill, fault, old, fault.performance) == "old":
                    why = (
                        f"Asked {show(fault.asked, 120)}, it gave {fault.performance.shown()} "
                        f"Version {before['number']} does better: {old.shown()}"
                    )
                    await self._changes.roll_back(skill, change, why, scene_of(fault.id))
                    return True
                await self._store.update(
                    USES, fault.use["id"], {"checked": True}, only_if={"source": fault.use["source"]}
                )
        return False

    async def _attempt(self, found: Findings, effort: Effort) -> Outcome:
        skill = found.skill
        try:
            outcome = await self._edit(found)
        except ModelError as error:
            outcome = Outcome(None, f"No model answered. {error}", interrupted=True)
        except Conflict as error:
            outcome = Outcome(None, str(error), interrupted=True)
        word, missed = found.owners_word, outcome.missed
        effort["misses"] = (effort["misses"] if word == effort["owners_word"] else 0) + 1 if missed else 0
        effort["owners_word"] = word
        # While a proposal waits, each further failure of the live version would buy another.
        pause = RETRY_S if outcome.interrupted else min(7 * DAY, HOUR * 2 ** min(effort["misses"], 10))
        efforts.record(effort, outcome, self._key(found), now=self._platform.clock.now(), pause=pause)
        await self._store.put(EFFORTS, effort)
        if missed and found.weak and not skill["proposal"]:
            await self._platform.notices.tell(
                f"{skill['name']}:resists:{skill['version']}",
                f"{skill['name']} resists repair",
                f"{found.reflection()}\n{outcome.reason}\nFurther tries are spaced out.",
                skill=skill["name"],
            )
        return outcome

    async def _edit(self, found: Findings) -> Outcome:
        history = await self._changes.history(found.skill, code=False)
        gate, outcome, hint = await self._gate(found, history), Outcome(None, ""), ""
        for _ in range(_CALLS):
            try:
                candidate = await propose(self._models, found, history, hint)
                self._check_text(candidate.text)
            except Invalid as error:
                hint = str(error)
                outcome = (
                    outcome if outcome.change else Outcome(None, f"The model's edits were refused. {hint}")
                )
                continue
            report = await gate.test(candidate)
            change, hint = await self._land(found, report), report.hint
            if (outcome := Outcome(change, change["reason"])).succeeded:
                break
        return outcome

    def _check_text(self, text: str) -> None:
        if self._platform.mask(text) != text:
            raise Invalid("They hold a secret.")
        if len(text.encode("utf-8", "replace")) > self._platform.limits.source_bytes:
            raise Invalid("They make the playbook too long (JINGU_MAX_SOURCE_BYTES).")

    async def _gate(self, found: Findings, history: list[Change]) -> Gate:
        guards = []
        for change in [change for change in history if "guard" in change][:_GUARDS]:
            use = await self._store.get(USES, use_id(found.skill["name"], change["guard"]["input"]["task"]))
            if use and (task := await self._runner.load(found.skill, use)):
                guards.append(task)
        return Gate(self._runner, self._judge, found, history, guards)

    async def _land(self, found: Findings, report: Report) -> Change:
        """Raises `Conflict` if the candidate was tested against a version that is no longer live."""
        candidate, agreement = report.candidate, await self._judge.agreement()

        async def edit(draft: Draft) -> Change:
            skill = draft.skill
            if skill["version"] != found.skill["version"]:
                raise Conflict(f"{skill['name']} was edited meanwhile, and that edit stands.")
            lacks = [] if report.objection else [*report.consent(skill), *report.gaps(agreement)]
            state = "rejected" if report.objection else "proposed" if lacks else "trial"
            live = Code.of(await self._ledger.version(skill))
            change = await self._changes.new(
                skill,
                live,
                replace(live, text=candidate.text),
                report.evidence(lacks),
                state=state,
                reason=report.objection or " ".join(lacks) or report.checks[-1]["detail"],
                proposer=candidate.proposer,
                summary=self._platform.mask(candidate.summary),
                digest=digest(candidate.text),
                reflection=found.reflection(),
                evidence_key=found.key,
                trace_id=found.trace_id,
            )
            waiting = await self._ledger.changes([skill["proposal"]]) if state == "proposed" else []
            if waiting and waiting[0]["digest"] == change["digest"]:
                return waiting[0]
            await self._changes.land(draft, change, None)
            return change

        return (await self._ledger.transact(found.skill["name"], "jingu", edit))[1]

    async def _examine(self, skill: Skill) -> Findings:
        live = await self._ledger.version(skill)
        versions = await same_as_live(self._ledger, skill, code=False)
        return await examine(self._store, self._runner, skill, live["text"], versions, short_id())

    async def _stands_aside(self, skill: Skill) -> str:
        if reason := efforts.left_alone(skill):
            return reason
        if not self._judge.available(skill):
            needed = "a local model" if skill["private"] else "a model key"
            return f"Editing a playbook and replaying its tasks needs {needed} (`jingu init`)."
        return await other_part_waits(self._ledger, skill, code=False)

    def _wait(self, found: Findings, effort: Effort) -> float:
        if not set(found.owners_word) <= set(effort["owners_word"]):
            return 0.0
        return max(0.0, effort["not_before"] - self._platform.clock.now())

    def _key(self, found: Findings) -> str:
        return fingerprint(found.key, self._models.describe(), found.skill["policy"])

    async def _effort(self, skill: Skill) -> Effort:
        stored = await self._store.get(EFFORTS, skill["name"])
        return stored or {**efforts.no_effort(skill), "owners_word": []}
