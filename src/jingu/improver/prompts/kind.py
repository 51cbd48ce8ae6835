"""A prompt skill, or the prompts inside a code skill, as a kind that the improver can work on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jingu.evaluation.evaluator import Evaluator
from jingu.improver.attempt_log import AttemptLogs
from jingu.improver.prompts import traffic
from jingu.improver.prompts.candidate import Candidate, PromptProposer
from jingu.improver.prompts.cheaper import cheap_model_saves
from jingu.improver.prompts.findings import Findings, split_cases
from jingu.improver.prompts.passages import has_prompts, only_prompts_differ, read_passages
from jingu.improver.prompts.round import PromptRound
from jingu.improver.prompts.scoring import KnownResults, Scorer, digest
from jingu.improver.prompts.trial import PromptTrial
from jingu.improver.service import Improver
from jingu.improver.significance import Look, describe_costs, describe_scores, scores_of
from jingu.improver.spending import Spending
from jingu.judge.reflection import sources_of
from jingu.judge.split import Quotes
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, short_id
from jingu.platform.models import Models
from jingu.platform.values import fingerprint
from jingu.sandbox.source import tidy
from jingu.skills.library import Library
from jingu.skills.records import Folder, Skill, Version
from jingu.skills.sources.code import Code

_RECENT_CHANGES = 100


class PromptKind:
    """Implements `SkillKind`. A version is run on a case by the evaluator, with real model calls."""

    pause_s: float = DAY

    def __init__(
        self,
        platform: Platform,
        library: Library,
        models: Models,
        evaluator: Evaluator,
        improver: Improver,
        proposers: Sequence[PromptProposer],
    ) -> None:
        self.proposers, self.log = proposers, AttemptLogs(platform, text=True)
        self._platform, self._library, self._models, self._evaluator = platform, library, models, evaluator
        self._improver, self._ledger = improver, library.ledger
        self._known = KnownResults()
        self._trials_checked: dict[str, str] = {}

    def part(self, skill: Skill) -> str:
        return "Prompt"

    async def covers(self, skill: Skill) -> bool:
        return await has_prompts(self._platform.blobs, self._ledger, skill)

    async def why_paused(self, skill: Skill) -> str:
        if not self._models.available(private=skill["private"]):
            needed = "a local model" if skill["private"] else "a model key"
            return f"Improving a prompt needs {needed} (`jingu init`)."
        for change in await self._ledger.changes([skill["proposal"]]):
            if not scores_of(change):
                return f"Change {change['id']} to its code awaits your decision. Its prompt is improved after that."
        return ""

    async def failure_summary(self, skill: Skill) -> Any:
        """Only cases count, and they change the skill's revision. The first run makes a saving worth testing."""
        return bool(await self._library.runs.outline(skill["name"], 1))

    async def examine(self, skill: Skill, trace_id: str, *, asked: bool = False) -> Findings:
        live = Code.of(await self._ledger.version(skill))
        sources = await sources_of(self._platform.blobs, live.text, live.folder)
        passages = read_passages(skill["kind"], live.folder["main"], sources)
        cases = await self._library.cases.active(skill["name"])
        visible, held_back = split_cases(cases, Quotes(*(passage.text for passage in passages)))
        look = await Look.next(self._library.changes, skill["name"], digest(live))
        runs = traffic.most_telling(await traffic.unlabelled_runs(self._library, skill, visible + held_back))
        found = Findings(skill, live, trace_id, sources, passages, visible, held_back, {}, look, runs, asked)
        found.results = await self._scorer(found).stored(live, visible + held_back)
        found.cheaper_look = await self._cheaper_look(found)
        corrected = await self._library.runs.outline(skill["name"], 50, version=skill["version"], grade="bad")
        if (
            found.too_few
            and not skill["proposal"]
            and found.may_fail(visible + held_back)
            and any(row["source"] == "owner" for row in corrected)
        ):
            found.unfixable[_few_cases(skill)] = self.why_not_yet(found)
        return found

    async def _cheaper_look(self, found: Findings) -> Look | None:
        """A move that was turned down is tested again only on another model, or on twice the cases."""
        skill, cases = found.skill, len(found.held_back)
        if skill["kind"] != "prompt" or not await cheap_model_saves(self._models, skill, found.live.text):
            return None
        cheap = self._models.resolve("cheap", private=skill["private"])
        found.cheap_move = f"Moves to the cheap model, {cheap}."
        baseline = f"{found.look.baseline}:cheaper"
        look = await Look.next(self._library.changes, skill["name"], baseline)
        needed = look.ties_needed
        for change in await self._library.changes.latest(skill["name"], limit=_RECENT_CHANGES):
            scores = scores_of(change)
            if scores and scores["baseline"] == baseline and change["summary"] == found.cheap_move:
                if change["state"] != "rejected":
                    return None
                needed = max(needed, 2 * scores["cases"])
        if cases >= needed:
            return look
        found.notes.append(
            f"To tell whether the cheap model does as well, about {2 * (needed - cases)} more cases "
            "are needed at the least."
        )
        return None

    async def start_round(self, found: Findings, spending: Spending, *, offered: bool) -> PromptRound:
        changes, found.spending = self._improver.changes, spending
        if not found.too_few:
            await self._platform.notices.withdraw(f"{found.skill['name']}:{_few_cases(found.skill)}")
        history = await changes.history(found.skill, code=found.skill["kind"] == "code")
        history = [change for change in history if scores_of(change)]
        round_ = PromptRound(self._platform, self._library, self._scorer(found), changes, found, history)
        await round_.start(search=not offered)
        return round_

    def _scorer(self, found: Findings) -> Scorer:
        return Scorer(self._evaluator, self._models, self._known, found)

    async def read_offer(
        self, skill: Skill, live: Version, text: str, folder: Folder, summary: str
    ) -> Candidate | None:
        if not await self.covers(skill):
            return None
        main, blobs = live["folder"]["main"], self._platform.blobs
        old, new = (
            await sources_of(blobs, live["text"], live["folder"]),
            await sources_of(blobs, tidy(text), folder),
        )
        edits = {path: source for path, source in new.items() if old.get(path) != source}
        untouched = [
            [file for file in each["files"] if file["path"] not in edits] for each in (live["folder"], folder)
        ]
        if untouched[0] != untouched[1] or old.keys() != new.keys():
            return None
        fits = skill["kind"] == "prompt" or (edits and only_prompts_differ(main, old, new))
        return Candidate(edits, "outside", summary) if fits else None

    async def check_trial(self, skill: Skill) -> bool:
        change = next(filter(scores_of, reversed(await self._ledger.changes(skill["stack"]))), None)
        if not (change and change["state"] == "trial" and self._models.available(private=skill["private"])):
            return False
        crashes = await self._library.runs.outline(skill["name"], 1, version=skill["version"], status="error")
        stamp = fingerprint(skill["revision"], [row["id"] for row in crashes])
        if self._trials_checked.get(skill["name"]) == stamp:
            return False
        found = await self.examine(skill, short_id())
        found.spending = self._improver.budget()
        changed = await PromptTrial(
            self._library, self._scorer(found), self._improver.changes, found, change
        ).check()
        self._trials_checked[skill["name"]] = stamp
        return changed

    async def describe_health(self, found: Findings) -> str:
        if found.reflection():
            return f"There is nothing to fix. {found.reflection()}"
        return f"It has no cases. {self.why_not_yet(found)}"

    def why_not_yet(self, found: Findings) -> str:
        return f"{found.too_few}\n{self.what_would_help(found)}"

    async def describe_limits(self, found: Findings) -> list[str]:
        """Gives the figures of the latest change that was tested, unless its reason has given them."""
        for change in await self._library.changes.latest(found.skill["name"], limit=_RECENT_CHANGES):
            if (scores := scores_of(change)) and scores["cases"]:
                figures = (
                    f"Change {change['id']} ({change['state'].replace('_', ' ')}) {describe_scores(scores)}. "
                )
                said = change["state"] == "trial" and found.skill["stack"][-1:] == [change["id"]]
                return [f"{'' if said else figures}Cost: {describe_costs(scores)}.", *found.notes]
        return found.notes

    def what_would_help(self, found: Findings) -> str:
        return traffic.ask_for_labels(found.worth_labelling)


def _few_cases(skill: Skill) -> str:
    """Returns the key of the notice that asks for more cases."""
    return f"few cases:{skill['version']}"
