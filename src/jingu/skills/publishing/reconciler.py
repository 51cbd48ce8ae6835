"""Decides what a publish comes to when the copy that was sent may be older than the live version."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from jingu.platform.errors import Conflict
from jingu.platform.store.blobs import Blobs
from jingu.skills.execution.comparison import folder_diff
from jingu.skills.publishing.lineage import API, Copy, Lineage, as_sent
from jingu.skills.publishing.merging import Content, MergeConflict, merge
from jingu.skills.publishing.receipt import Outcome, as_fixes, name_edits, name_fixes
from jingu.skills.records import Change, SentCopy, Skill, Version

_MOST_BASES = 20
_FIRST_SURFACES = ("jingu push", "jingu import", "a notebook")
"""Programs that name no surface have always been able to publish over these, and still can."""


@dataclass
class Resolution:
    """What to publish, and what that does to the fixes. See `Receipt`."""

    outcome: Outcome
    content: Content
    fixes: frozenset[str] = frozenset()
    """The changes that `content` has in it."""
    base: Copy | None = None
    sent: SentCopy | None = None
    kept: list[Change] = field(default_factory=list)
    dropped: list[Change] = field(default_factory=list)
    left_out: list[Change] = field(default_factory=list)
    restored: list[Change] = field(default_factory=list)
    kept_edits: list[Version] = field(default_factory=list)
    overwritten: list[Version] = field(default_factory=list)
    """The edits from other surfaces that `content` no longer has."""
    repeats: int | None = None
    """The earlier version that `content` is the same as."""


class Reconciler:
    """Serves one request. `sent` is the live content with the members in `given` replaced.

    An edit that the owner made on another surface is kept as a fix is. Their own surface's are theirs to undo.
    """

    def __init__(
        self, blobs: Blobs, lineage: Lineage, skill: Skill, sent: Content, given: Mapping[str, Any]
    ) -> None:
        self._blobs, self._lineage, self._sent, self._given = blobs, lineage, sent, given
        self._live = lineage.copy_of(skill["version"])
        self._surface = given.get("surface") or API
        self._restored_elsewhere = skill.get("restored_from", "") not in ("", self._surface)
        self._foreign: frozenset[int] = frozenset()

    async def resolve(self) -> Resolution:
        """Raises `Conflict` if the copy cannot be published without losing something."""
        resolution, lineage = await self._resolve(), self._lineage
        missed = self._misses(resolution.base) if resolution.base and not resolution.sent else []
        # An inferred base can be wrong, so the text itself says which edits are gone.
        for number in sorted(self._foreign):
            at_stake = lineage.versions[number] in missed or await lineage.has_edit(
                self._live.content, number
            )
            if at_stake and not await lineage.has_edit(resolution.content, number):
                resolution.overwritten.append(lineage.versions[number])
        resolution.kept_edits = [v for v in resolution.kept_edits if v not in resolution.overwritten]
        return resolution

    async def _resolve(self) -> Resolution:
        lineage, live, sent = self._lineage, self._live, self._sent
        stated = self._given.get("base_version")
        if stated is not None and stated not in lineage.versions:
            raise await self.conflict(live, "This copy is based on none of its versions.")
        if sent.same_as(live.content):
            return Resolution("published", sent, live.fixes)
        self._foreign = await self._find_foreign()
        twin = next((copy for copy in lineage.copies() if self._sent_over(copy).same_as(copy.content)), None)
        behind = stated not in (None, live.version["number"])
        if stated and behind and not self._may_merge(stated, twin):
            why = f"This edit is based on version {stated}, and you have published or restored another since."
            raise await self.conflict(lineage.copy_of(stated), why)
        if twin and (self._lacks(twin) or self._revives(twin) or not behind):
            bases = [twin]
        else:
            bases = [lineage.copy_of(stated)] if stated else await self._nearest()
        overwrite = self._overwrites(bases[0], behind)
        left_behind = twin and not stated and self._restored_elsewhere and twin.edits - live.edits
        if overwrite or not (behind or left_behind or await self._is_out_of_date(bases[0])):
            taken = await self._take_as_sent(bases[0], overwrite=overwrite)
            same = twin and sent.same_as(Content.of(twin.version))
            return replace(taken, repeats=twin.version["number"] if twin and same else None)
        conflicts = []
        for base in bases:
            try:
                return await self._merge(base)
            except MergeConflict as error:
                conflicts.append(error)
        if self._may_publish_over(bases[0]):
            return await self._take_as_sent(bases[0], overwrite=False)
        raise await self.conflict(
            bases[0], f"Both changed the same part of {conflicts[0]}.", conflicts[0].paths
        )

    async def conflict(self, base: Copy, why: str, paths: list[str] | None = None) -> Conflict:
        """Returns the refusal, with the diffs from `base` to the live version and to the copy."""
        live, lacking = self._live, self._lacks(base)
        facts = f"Version {live.version['number']} of {live.version['skill']} is live"
        missed = self._misses(base)
        if names := [name_fixes(lacking)] * bool(lacking) + [name_edits(missed)] * bool(missed):
            facts += f", with {' and '.join(names)}, which this copy lacks"
        if revived := self._revives(base):
            facts += f". This copy has {name_fixes(revived)}, which was undone"
        return Conflict(
            f"{facts}. {why} Nothing was changed. Make your edit on the live version, or overwrite it.",
            confirm="overwrite",
            version=live.version["number"],
            base_version=base.version["number"],
            live_diff=await folder_diff(self._blobs, *base.content, *live.content),
            your_diff=await folder_diff(self._blobs, *base.content, *self._sent_over(base)),
            files=paths or [],
            fixes=as_fixes(lacking),
        )

    def _may_merge(self, stated: int, twin: Copy | None) -> bool:
        """A stated base guards against the owner's other edits, unless the request says to go on."""
        live, own_version = self._live.version, self._lineage.own_version
        repeated = twin is not None and twin.version is live
        asked = self._given.get("merge") or self._given.get("overwrite")
        return bool(asked or repeated or own_version(stated) == own_version(live["number"]))

    def _may_publish_over(self, base: Copy) -> bool:
        named = any(self._given.get(member) for member in ("surface", "base_version", "started_from"))
        missed = self._misses(base)
        only_edits = missed and not (self._lacks(base) or self._revives(base))
        return bool(only_edits) and not named and all(edit["surface"] in _FIRST_SURFACES for edit in missed)

    def _overwrites(self, base: Copy, behind: bool) -> bool:
        if self._given.get("overwrite") is not None:
            return bool(self._given["overwrite"])
        # A cell that needed `force` to be published with its failing cases still has it when it is run again.
        rerun = base.version.get("forced") and self._given.get("cases")
        return bool(self._given.get("force")) and not (behind or rerun)

    def _sent_over(self, copy: Copy) -> Content:
        return self._as_far_as_sent(self._sent, copy.content)

    def _as_far_as_sent(self, content: Content, rest: Content) -> Content:
        """Returns the parts of `content` that the request has, and the others from `rest`."""
        given, folder = {name for name, value in self._given.items() if value is not None}, rest.folder.copy()
        if "main" in given:
            folder["main"] = content.folder["main"]
        if "files" in given:
            folder["files"] = content.folder["files"]
        if "dependencies" in given:
            folder["declared"] = content.folder["declared"]
        return Content(content.text if given & {"source", "markdown", "prompt"} else rest.text, folder)

    def _reaches(self, change: Change | int) -> bool:
        """Returns whether a change or an edit touches a part that the request has."""
        before, after = self._lineage.sides(change)
        return not self._as_far_as_sent(after, before).same_as(before)

    def _in_reach(self, ids: frozenset[str]) -> list[Change]:
        return list(filter(self._reaches, self._lineage.listed(ids)))

    def _is_own(self, version: Version) -> bool:
        return not version["change"] and version.get("surface", self._surface) == self._surface

    async def _find_foreign(self) -> frozenset[int]:
        """Returns the live edits from other surfaces, but for those that the sender is known to have seen."""
        lineage, first = self._lineage, self._given.get("base_version") or self._given.get("started_from")
        seen = lineage.copy_of(first).edits if first in lineage.versions else frozenset()
        others = [n for n in self._live.edits - seen if not self._is_own(lineage.versions[n])]
        live = self._live.content
        return frozenset(
            [n for n in others if self._reaches(n) and await lineage.has_edit(live, n) is not False]
        )

    def _misses(self, copy: Copy) -> list[Version]:
        return [self._lineage.versions[number] for number in sorted(self._foreign - copy.edits)]

    def _lacks(self, copy: Copy) -> list[Change]:
        return self._in_reach(self._live.fixes - copy.fixes)

    def _revives(self, copy: Copy) -> list[Change]:
        return self._in_reach((copy.fixes - self._live.fixes) & self._lineage.undone())

    async def _is_out_of_date(self, base: Copy) -> bool:
        """An author who has typed or pasted the fixes and edits into an old copy is up to date."""
        has = [await self._lineage.has_fix(self._sent, change) for change in self._lacks(base)]
        has += [await self._lineage.has_edit(self._sent, edit["number"]) for edit in self._misses(base)]
        return bool(self._revives(base)) or not all(has)

    async def _nearest(self) -> list[Copy]:
        """Returns the copy most like what was sent, and the next best that have the same fixes and edits.

        Where it cannot be told whether what was sent has a fix, it has not. It has the edits that its surface had.
        """
        copies, first = self._lineage.copies(), self._given.get("started_from")
        if not (self._foreign or any(self._lacks(copy) or self._revives(copy) for copy in copies)):
            return [self._live]
        if first in self._lineage.versions:
            copies = [
                copy
                for copy in copies
                if copy.version["number"] == first
                or (copy.version["number"] > first and not copy.version["change"])
            ]
        own = (c for c in copies if self._is_own(c.version) and c.content == as_sent(c.version))
        had = next((copy.edits for copy in own), frozenset())
        ranks = [
            (
                await self._lineage.distance(self._sent_over(c), c.content),
                -len(self._lacks(c)),
                len(self._revives(c)),
                len((c.edits ^ had) & self._foreign),
            )
            for c in copies
        ]
        ranked = [copies[at] for at in sorted(range(len(copies)), key=ranks.__getitem__)]
        best = ranked[0].fixes, self._misses(ranked[0])
        return [copy for copy in ranked if (copy.fixes, self._misses(copy)) == best][:_MOST_BASES]

    async def _take_as_sent(self, base: Copy, *, overwrite: bool) -> Resolution:
        """Goes by the text itself as well, since a stated or inferred base can be wrong."""
        lineage, live, sent = self._lineage, self._live, self._sent
        lacking, dropped, restored = self._lacks(base), [], []
        for change in lineage.listed(live.fixes):
            has = await lineage.has_fix(sent, change)
            taken_out = has is False and await lineage.has_fix(live.content, change)
            if taken_out or (change in lacking and not has):
                dropped.append(change)
        if dropped and not overwrite:
            error = await self.conflict(base, f"This edit takes out {name_fixes(dropped)}.")
            error.extra["fixes"] = as_fixes(dropped)
            raise error
        for change in lineage.listed(lineage.undone() - live.fixes):
            has = await lineage.has_fix(sent, change)
            copied = has is None and change["id"] in base.fixes
            if copied or (has and not await lineage.has_fix(live.content, change)):
                restored.append(change)
        fixes = (live.fixes - {c["id"] for c in dropped}) | {c["id"] for c in restored}
        return Resolution("published", sent, fixes, base, dropped=dropped, restored=restored)

    def _goes_back(self, base: Copy) -> bool:
        """Returns whether the copy is an earlier edit of the author's, merged then with all that it lacks now."""
        then = self._lineage.copy_of(base.version["number"])
        left_behind = self._restored_elsewhere and then.edits - self._live.edits
        up_to_date = then.fixes == self._live.fixes and not (self._misses(then) or left_behind)
        return up_to_date and bool(base.fixes != then.fixes or self._misses(base))

    async def _merge(self, base: Copy) -> Resolution:
        live, mine = self._live, self._sent_over(base)
        if not mine.same_as(base.content):
            merged = await merge(self._blobs, base.content, mine, live.content)
        elif self._goes_back(base):
            merged = Content.of(base.version)
        else:
            merged = live.content
        if merged.same_as(self._sent):
            return Resolution("published", self._sent, live.fixes, base)
        return Resolution(
            "stale" if merged.same_as(live.content) else "merged",
            live.content if merged.same_as(live.content) else merged,
            live.fixes,
            base,
            SentCopy(
                text=mine.text,
                folder=mine.folder,
                fixes=sorted(base.fixes),
                lacks=sorted(live.edits - base.edits),
            ),
            kept=self._lacks(base),
            left_out=self._revives(base),
            kept_edits=self._misses(base),
        )
