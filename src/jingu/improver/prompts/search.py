"""Builds candidates and picks the best on the visible cases. It keeps enough of the budget for the held-back test."""

from __future__ import annotations

from jingu.evaluation.statistics import paired_p_value
from jingu.improver.prompts.candidate import Candidate, Report
from jingu.improver.prompts.findings import Findings
from jingu.improver.prompts.scoring import BATCH, Scorer, digest, pair_up, won_and_lost
from jingu.improver.repairer.layout import as_saved
from jingu.improver.spending import OverBudget, Price
from jingu.judge.split import Quotes
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, TooLarge
from jingu.skills.library import Library
from jingu.skills.prompts.template import Prompt
from jingu.skills.publishing.folder_reader import FolderReader, NewFile
from jingu.skills.records import Case, Change
from jingu.skills.sources.code import Code

PLANNED_CANDIDATES = 4
_HOPELESS = 0.1
"""A candidate is dropped early once it trails the best with this p-value."""


class Search:
    def __init__(
        self, platform: Platform, library: Library, scorer: Scorer, found: Findings, history: list[Change]
    ) -> None:
        self._platform, self._library, self._scorer = platform, library, scorer
        self._found, self._history = found, history
        texts = tuple(passage.text for passage in found.passages)
        self.best = Report(Candidate({}, "", "The live version.", texts), found.live, best=True)
        self.reports = [self.best]
        self._cases: list[Case] = []
        self._final_cases = 0

    async def start(self, price: Price, final_cases: int) -> None:
        """Scores the live version on as many visible cases as the budget lets several candidates be scored on."""
        found, self._final_cases, self.best.price = self._found, final_cases, price
        found.spending.reserved = price.times(final_cases)
        room = (found.spending.affords(price) - 2 * PLANNED_CANDIDATES) / (PLANNED_CANDIDATES + 1)
        self._cases = found.visible[: max(BATCH, int(min(room, len(found.visible))))]
        self.best.results = await self._scorer.score(found.live, self._cases)
        found.results |= self.best.results

    async def add(self, candidate: Candidate) -> Report:
        """Builds the candidate, and scores it if a search made it. Raises `OverBudget`."""
        try:
            report = Report(candidate, await self._build(candidate))
            report.objection = self._why_not_new(report)
        except (Invalid, TooLarge) as error:
            main = candidate.edits.get(self._found.live.folder["main"], self._found.live.text)
            report = Report(
                candidate, Code(main, self._found.live.signature, self._found.live.folder), str(error)
            )
        if self._cases and candidate.texts and not report.objection:
            await self._race(report)
        self.reports.append(report)
        return report

    def has_room(self) -> bool:
        return self._found.spending.affords(self.best.price) > len(self._cases)

    async def _build(self, candidate: Candidate) -> Code:
        skill, live, edits = self._found.skill, self._found.live, candidate.edits
        folder, text = live.folder, edits.get(live.folder["main"], live.text)
        for file in live.folder["files"]:
            if (path := file["path"]) in edits:
                self._library.builder.check_text(edits[path])
                data = as_saved(await self._platform.blobs.read(file["sha256"]), edits[path], path)
                folder = await FolderReader(self._platform).edit(
                    folder, path, NewFile(data, file["executable"])
                )
        code = await self._library.builder.build(
            skill, text, live.signature["entry"], folder, previous=folder
        )
        if skill["kind"] == "prompt":
            old, new = Prompt.parse(live.text), Prompt.parse(code.text)
            if old.signature["input"]["properties"] != new.signature["input"]["properties"]:
                raise Invalid(f"Its placeholders must stay: {', '.join(old.placeholders) or 'none'}.")
            if old.output != new.output:
                raise Invalid("It changes `output`, which only publishing may do.")
        return code

    def _why_not_new(self, report: Report) -> str:
        mine = digest(report.code)
        if mine == digest(self._found.live):
            return "It is the same as the live version."
        if any(mine == digest(other.code) and not other.objection for other in self.reports):
            return "It is the same as an earlier candidate."
        for change in self._history:
            barred = change["state"] != "rejected" or change["evidence_key"] == self._found.key
            if barred and change["digest"] == mine:
                return (
                    f"It is the same as change {change['id']}, which was {change['state'].replace('_', ' ')}."
                )
        return ""

    async def _race(self, report: Report) -> None:
        spending, best = self._found.spending, self.best
        report.price = await self._scorer.price(report.code, self._cases)
        extra = Price(*(max(0, new - old) for new, old in zip(report.price, best.price, strict=True)))
        needed = zip(report.price.times(len(self._cases)), extra.times(self._final_cases), strict=True)
        if spending.affords(Price(*map(sum, needed))) < 1:
            raise OverBudget(f"{spending.describe()} has no room to test a prompt that long.")
        # A case that stands in a prompt as an example says nothing about that prompt.
        quotes = Quotes(*report.candidate.texts, *best.candidate.texts)
        fair = [case for case in self._cases if case not in quotes]
        for start in range(0, len(self._cases), BATCH):
            report.results |= await self._scorer.score(report.code, self._cases[start : start + BATCH])
            report.won, report.lost = won_and_lost(pair_up(fair, best.results, report.results))
            if paired_p_value(report.lost, report.won) <= _HOPELESS:
                return
        won, lost = won_and_lost(pair_up(self._cases, best.results, report.results))
        if (report.won - report.lost, won - lost) > (0, 0):
            best.best, report.best, self.best = False, True, report
            spending.reserved = report.price.times(self._final_cases)
