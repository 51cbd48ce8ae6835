"""Publishes and previews the owner's versions of a skill."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, get_args

from typing_extensions import TypedDict

from jingu.client.bundle import carry_for
from jingu.client.folders import TEXT_MEMBER
from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Invalid
from jingu.platform.values import clip, count, show
from jingu.skills import playbook
from jingu.skills.execution.comparison import blast_radius, compare, folder_diff
from jingu.skills.execution.replay import Replayer
from jingu.skills.files.run_files import brief
from jingu.skills.outside_calls.permissions import with_permissions
from jingu.skills.publishing.builder import Builder
from jingu.skills.publishing.case_checks import CaseResult, broken_fix_case, refuse_failures, try_cases
from jingu.skills.publishing.catalog import MAX_DESCRIPTION, Catalog, SkillView
from jingu.skills.publishing.folder_reader import FolderReader, NewFile
from jingu.skills.publishing.lineage import API, Lineage, move_fixes
from jingu.skills.publishing.merging import Content
from jingu.skills.publishing.receipt import Receipt, make_receipt, name_edits
from jingu.skills.publishing.reconciler import Reconciler, Resolution
from jingu.skills.records import BlastRadius, Case, Folder, Kind, Skill, Version
from jingu.skills.sources.code import SCRIPTS, Code
from jingu.skills.sources.folders import empty_folder, keep_files, playbook_runtime
from jingu.skills.store.ledger import Draft, Ledger
from jingu.skills.store.runs import Runs
from jingu.skills.test_cases.cases import Cases
from jingu.skills.test_cases.sent_cases import CaseReport, sort_published

log = logging.getLogger(__name__)

_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,63}")
_PREVIEW_RUNS = 100
_MOST_NAMES = 5


class Preview(TypedDict):
    live_version: int | None
    unchanged: bool
    diff: str
    cases: list[CaseResult]
    blast_radius: BlastRadius
    published: Receipt


@dataclass
class _Plan:
    """A publish that is built and reconciled, and not yet stored."""

    draft: Draft
    live: Code | None
    code: Code
    resolution: Resolution
    sent: list[Case]
    results: list[CaseResult]
    remarks: list[str]


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        hint = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:64]
        raise Invalid(
            "A skill's name is lowercase letters, digits and hyphens, 64 at most, with no hyphen first."
            + (f" Try {hint!r}." if hint else "")
        )


class Publisher:
    """Takes the body of `PUT /v1/skills/{name}`, with the types of its members already checked."""

    def __init__(
        self,
        platform: Platform,
        ledger: Ledger,
        catalog: Catalog,
        cases: Cases,
        runs: Runs,
        builder: Builder,
        replayer: Replayer,
    ) -> None:
        self._platform, self._ledger, self._catalog, self._cases = platform, ledger, catalog, cases
        self._runs, self._builder, self._replayer = runs, builder, replayer
        self._folders = FolderReader(platform)
        self._installs: dict[object, tuple[str, list[str]]] = {}
        """The skill and the progress so far of each build under way."""

    async def publish(self, name: str, given: Mapping[str, Any], *, actor: str) -> tuple[SkillView, bool]:
        """Returns the skill, with what was done as `published`, and whether it is new."""
        while True:
            draft, live = await self._begin(name, given, actor)
            folder = await self._folders.read(draft.skill["kind"], given, live)
            if view := await self._commit(await self._plan(draft, given, folder, live), given):
                return view, live is None

    async def edit_file(
        self, name: str, path: str, content: NewFile | None, *, force: bool, actor: str
    ) -> SkillView:
        """Publishes the live version with one file set or, for None, removed."""
        while True:
            draft = self._ledger.draft(await self._ledger.get(name), actor)
            live = await self._ledger.version(draft.skill)
            folder = await self._folders.edit(live["folder"], path, content)
            given = {"force": force, "files": folder["files"], "base_version": live["number"]}
            if view := await self._commit(await self._plan(draft, given, folder, live), given):
                return view

    async def preview(self, name: str, given: Mapping[str, Any], *, actor: str) -> Preview:
        """Returns what publishing would do, and changes nothing."""
        draft, live = await self._begin(name, given, actor)
        folder = await self._folders.read(draft.skill["kind"], given, live)
        plan = await self._plan(draft, given, folder, live, every_case=True)
        skill, code = draft.skill, plan.code
        old = plan.live or Code("", code.signature, empty_folder(skill["kind"]))
        replayable = live and code != old and skill["kind"] == "code"
        runs = await self._runs.sample(skill, _PREVIEW_RUNS) if replayable else []
        number = skill["version"] if code == old else skill["last_version"] + 1
        return {
            "live_version": live["number"] if live else None,
            "unchanged": code == old,
            "diff": await folder_diff(self._platform.blobs, old.text, old.folder, code.text, code.folder),
            "cases": plan.results,
            "blast_radius": blast_radius(await compare(self._replayer, skill, old, code, runs)),
            "published": _receipt(
                plan, number, (await self._sort_cases(plan.sent, given, plan.resolution))[1]
            ),
        }

    async def build_draft(
        self, name: str, given: Mapping[str, Any], *, actor: str
    ) -> tuple[Skill, Code, list[Case]]:
        """Returns the skill and its code exactly as given, and the cases that it would have. Nothing is stored."""
        draft, live = await self._begin(name, given, actor)
        skill, folder = draft.skill, await self._folders.read(draft.skill["kind"], given, live)
        code = await self._build(
            skill, self._read_content(skill, given, folder, live), given.get("entry"), live
        )
        sent, _ = await self._sort_cases(
            await self._cases.receive(name, given.get("cases") or [], code, actor), given
        )
        stored = [case for case in await self._cases.active(name) if case["trusted"]]
        return skill, code, list({case["id"]: case for case in stored + sent}.values())

    def progress(self, name: str) -> list[str]:
        """Returns the install progress of the skill's builds that are under way on this server."""
        return [line for skill, lines in self._installs.values() if skill == name.lower() for line in lines]

    async def _plan(
        self,
        draft: Draft,
        given: Mapping[str, Any],
        folder: Folder,
        live: Version | None,
        *,
        every_case: bool = False,
    ) -> _Plan:
        """Reconciles the copy with the live version, builds the result and runs its cases."""
        skill, blobs = draft.skill, self._platform.blobs
        content = self._read_content(skill, given, folder, live)
        resolution, reconciler = Resolution("created", content), None
        if live:
            lineage = await Lineage.load(blobs, self._ledger, skill)
            reconciler = Reconciler(blobs, lineage, skill, content, given)
            resolution = await reconciler.resolve()
        elif given.get("base_version"):
            raise Conflict(f"There is no skill {skill['name']} yet, so this is an edit of none.", version=0)
        remarks = _keep_settings(draft, resolution, given)
        entry = None if resolution.outcome == "stale" else given.get("entry")
        merging = reconciler if resolution.outcome == "merged" else None
        try:
            code = await self._build(skill, resolution.content, entry, live)
        except Invalid as error:
            if not (merging and resolution.base):
                raise
            await self._build(skill, content, entry, live)  # A fault of the copy's own is reported as that.
            raise await merging.conflict(resolution.base, f"Merged, the two do not build: {error}") from error
        old = Code.of(live) if live else None
        sent = await self._cases.receive(skill["name"], given.get("cases") or [], code, draft.actor)
        if skill["kind"] == "code" and resolution.outcome != "stale":
            remarks += await asyncio.to_thread(_warn_of_undefined, code.text)
        plan = _Plan(draft, old, code, resolution, sent, [], remarks)
        if every_case or merging or not given.get("force"):
            holding, _ = await self._sort_cases(sent, given, resolution)
            stored = await self._cases.active(skill["name"]) if every_case or code != old else []
            plan.results = await try_cases(self._replayer, skill, code, old, holding, stored)
            if merging:
                await self._check_fixes(plan, merging, {case["id"]: case for case in stored + holding})
        if resolution.outcome == "stale" and (failed := [r for r in plan.results if r["blocks"]]):
            # They ran on the live text, which the sender did not write and cannot mend in this copy.
            remarks.append(f"The live version fails {count(len(failed), 'case')} of this copy's.")
            for result in failed:
                result["blocks"] = False
        return plan

    async def _check_fixes(self, plan: _Plan, reconciler: Reconciler, cases: Mapping[str, Case]) -> None:
        """Raises `Conflict` if a merge has kept the lines of a fix, and yet fails a case that it fixed."""
        skill, resolution = plan.draft.skill, plan.resolution
        failed = [cases[result["id"]] for result in plan.results if result["blocks"]]
        for change in resolution.kept if failed else ():
            before = Code.of(await self._ledger.version(skill, change["base_version"]))
            after = Code.of(await self._ledger.version(skill, change["version"]))
            case = await broken_fix_case(self._replayer, skill, before, after, plan.code, failed)
            if case and resolution.base:
                why = f"Merged, they fail the case for {brief(case['input'])}, which that fix made pass."
                raise await reconciler.conflict(resolution.base, why)

    async def _sort_cases(
        self, sent: list[Case], given: Mapping[str, Any], resolution: Resolution | None = None
    ) -> tuple[list[Case], CaseReport]:
        tracked, replace = given.get("base_version") or given.get("started_from"), given.get("replace_cases")
        behind = bool(resolution and resolution.kept_edits)
        return await sort_published(
            self._cases.stored, sent, tracked=bool(tracked), replace=bool(replace), behind=behind
        )

    async def _commit(self, plan: _Plan, given: Mapping[str, Any]) -> SkillView | None:
        """Stores the version and the cases. Returns None if the skill has changed since the plan was made."""
        draft, code, skill = plan.draft, plan.code, plan.draft.skill
        if not given.get("force"):
            refuse_failures(plan.results)
        if code != plan.live:
            await self._add_version(plan, given)
        if not skill["described"]:
            own = playbook.describe(code.text) if code.is_scripts else code.signature["doc"]
            skill["description"] = clip(own, MAX_DESCRIPTION) or skill["description"]
        report = None

        async def add_cases(latest: Draft) -> None:
            nonlocal report
            holding, report = await self._sort_cases(plan.sent, given, plan.resolution)
            await self._cases.stage(latest, holding, published=True)

        if stored := await self._ledger.commit_despite_cases(draft, add_cases):
            return {
                **await self._catalog.view(stored),
                "published": _receipt(plan, stored["version"], report),
            }
        return None

    async def _add_version(self, plan: _Plan, given: Mapping[str, Any]) -> None:
        draft, code, resolution, force = plan.draft, plan.code, plan.resolution, bool(given.get("force"))
        await keep_files(self._platform.blobs, code.folder)
        signature = None if code.is_scripts else code.signature
        number = draft.add_version(code.text, signature, code.folder, author=draft.actor)
        draft.update_version(number, fixes=sorted(resolution.fixes), forced=force and bool(plan.sent))
        draft.update_version(number, surface=given.get("surface") or API)
        if resolution.sent:
            await keep_files(self._platform.blobs, resolution.sent["folder"])
            draft.update_version(number, sent=resolution.sent)
        await self._catalog.take_over(draft, number, keeping=resolution.kept)
        move_fixes(draft, resolution.dropped, resolution.restored, f"published version {number}")
        dropped = [change["id"] for change in resolution.dropped]
        draft.audit("publish", version=number, forced=force, dropped=dropped)

    async def _begin(self, name: str, given: Mapping[str, Any], actor: str) -> tuple[Draft, Version | None]:
        check_name(name)
        kinds = [kind for kind in get_args(Kind) if given.get(TEXT_MEMBER[kind]) is not None]
        skill = await self._ledger.find(name)
        if len(kinds) > 1 or not (kinds or skill):
            raise Invalid(
                "Give `source` for a code skill, `markdown` for a playbook or `prompt` for a prompt."
            )
        kind: Kind = kinds[0] if kinds else "code"
        if skill and kinds and kind != skill["kind"]:
            raise Conflict(f"{name} is a {skill['kind']} skill. Publish the {kind} under another name.")
        draft = self._ledger.draft(skill or self._blank(name, kind, actor), actor)
        revived = {"status": "active"} if draft.skill["status"] == "archived" else {}
        self._catalog.apply_settings(draft, {**revived, **given})
        return draft, await self._ledger.version(skill) if skill else None

    def _read_content(
        self, skill: Skill, given: Mapping[str, Any], folder: Folder, live: Version | None
    ) -> Content:
        text = given.get(TEXT_MEMBER[skill["kind"]])
        if text is not None:
            text = self._builder.check_text(text)
        elif live:
            text = live["text"]
        if not text or not text.strip():
            raise Invalid("The skill's text is empty.")
        return Content(text, folder)

    async def _build(self, skill: Skill, content: Content, entry: str | None, live: Version | None) -> Code:
        """Returns the code to publish. It is the live code itself if the owner changed nothing."""
        text, folder = content
        old, entry = Code.of(live) if live else None, entry or None
        if skill["kind"] == "playbook":
            return Code(text, SCRIPTS, {**folder, "runtime": playbook_runtime(folder["files"])})
        if old and (text, folder) == (old.text, old.folder) and entry in (None, old.signature["entry"]):
            return old
        if old and not entry and _defines(text, old.signature["entry"]):
            entry = old.signature["entry"]
        with self._reporting(skill["name"]) as progress:
            previous = old.folder if old else None
            return await self._builder.build(skill, text, entry, folder, previous=previous, progress=progress)

    @contextmanager
    def _reporting(self, name: str) -> Iterator[Callable[[str], None]]:
        """Yields a function that sends a line of install progress to the log and to `progress`."""
        key = object()
        lines: list[str] = []
        self._installs[key] = (name, lines)

        def report(line: str) -> None:
            lines.append(self._platform.mask(line))
            log.info("Installing for %s: %s", name, lines[-1])

        try:
            yield report
        finally:
            del self._installs[key]

    def _blank(self, name: str, kind: Kind, actor: str) -> Skill:
        now = self._platform.clock.now()
        return {
            "id": name,
            "name": name,
            "kind": kind,
            "description": "",
            "described": False,
            "version": 0,
            "last_version": 0,
            "revision": 0,
            "status": "active",
            "policy": "auto",
            "private": False,
            "timeout_s": None,
            "permissions": {},
            "project": "",
            "author": actor,
            "created": now,
            "updated": now,
            "stack": [],
            "proposal": "",
            "cautious": False,
            "pending": [],
            "unfinished": False,
        }


def _defines(source: str, function: str) -> bool:
    return bool(re.search(rf"^(async\s+)?def\s+{re.escape(function)}\b", source, re.MULTILINE))


def _keep_settings(draft: Draft, resolution: Resolution, given: Mapping[str, Any]) -> list[str]:
    """An old copy's settings predate what came with the fixes and edits that it lacks. Returns remarks."""
    skill, remarks = draft.skill, []
    for change in resolution.kept:
        skill["permissions"] = with_permissions(skill["permissions"], change.get("granted", {}))
        if "replaced" in change:
            skill["description"] = draft.before["description"]
    if resolution.kept_edits and not given.get("base_version"):
        sent = skill["permissions"]
        skill["permissions"] = with_permissions(sent, draft.before["permissions"])
        if skill["permissions"] != with_permissions(sent, {}):
            remarks.append(
                "Kept the permissions that this copy leaves out, since the live text may need them."
            )
    if resolution.outcome in ("stale", "merged"):
        for name in ("permissions", "policy", "private", "timeout_s", "project", "description"):
            if (new := skill.get(name)) != (old := draft.before.get(name)) and (new or old):
                remarks.append(f"This copy sets `{name}` to {show(new)}, from {show(old)}.")
    return remarks


def _warn_of_undefined(source: str) -> list[str]:
    """Python would say so only in a run that reaches the name."""
    try:
        names = carry_for(source, {}).undefined
    except (SyntaxError, RecursionError):  # The sandbox has built it, with limits of its own.
        return []
    return [f"{name!r} is not defined, so a run that reaches it will fail." for name in names[:_MOST_NAMES]]


def _receipt(plan: _Plan, live: int, cases: CaseReport | None) -> Receipt:
    done, remarks = plan.resolution, []
    if done.kept_edits:
        remarks.append(f"Kept {name_edits(done.kept_edits)}, which this copy lacks.")
    if done.overwritten:
        remarks.append(f"Overwrote {name_edits(done.overwritten)}.")
    if done.repeats and plan.live and plan.code != plan.live:
        was = plan.draft.before["version"]
        remarks.append(f"This is the same as version {done.repeats}, and takes the place of version {was}.")
    return make_receipt(
        "unchanged" if plan.code == plan.live and done.outcome != "stale" else done.outcome,
        live,
        done.base.version["number"] if done.base else None,
        kept=done.kept,
        dropped=done.dropped,
        left_out=done.left_out,
        restored=done.restored,
        cases=cases,
        remarks=remarks + plan.remarks,
    )
