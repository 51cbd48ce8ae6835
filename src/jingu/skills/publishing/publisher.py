"""Publishes and previews the owner's versions of a skill."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, get_args

from typing_extensions import TypedDict

from jingu.client.folders import TEXT_MEMBER
from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Invalid
from jingu.platform.values import clip, count
from jingu.sandbox.schema import mismatch
from jingu.skills import playbook
from jingu.skills.execution.comparison import blast_radius, compare, folder_diff
from jingu.skills.execution.replay import Replayer, Result, brief_answer, result_of, wanted
from jingu.skills.files.run_files import brief
from jingu.skills.publishing.builder import Builder
from jingu.skills.publishing.catalog import MAX_DESCRIPTION, Catalog, SkillView
from jingu.skills.publishing.folder_reader import FolderReader, NewFile
from jingu.skills.records import BlastRadius, Case, Folder, Kind, Skill, Version
from jingu.skills.sources.code import SCRIPTS, Code, input_schema
from jingu.skills.sources.folders import empty_folder, keep_files, playbook_runtime
from jingu.skills.store.ledger import Draft, Ledger
from jingu.skills.store.runs import Runs
from jingu.skills.test_cases.cases import Cases

log = logging.getLogger(__name__)

_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,63}")
_PREVIEW_RUNS = 100


class CaseResult(TypedDict):
    id: str
    input: str
    expected: str
    got: str
    line: int | None
    result: Result
    blocks: bool
    """It stops the source from being published without `force`."""


class Preview(TypedDict):
    live_version: int | None
    unchanged: bool
    diff: str
    cases: list[CaseResult]
    blast_radius: BlastRadius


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
        """Returns the skill, and whether it is new."""
        while True:
            draft, live = await self._begin(name, given, actor)
            base = given.get("base_version")
            if base is not None and base != draft.skill["version"]:
                raise _stale(name, base, live)
            folder = await self._folders.read(draft.skill["kind"], given, live)
            if skill := await self._commit(draft, given, folder, live):
                return await self._catalog.view(skill), live is None

    async def edit_file(
        self, name: str, path: str, content: NewFile | None, *, force: bool, actor: str
    ) -> SkillView:
        """Publishes the live version with one file set or, for None, removed."""
        while True:
            draft = self._ledger.draft(await self._ledger.get(name), actor)
            live = await self._ledger.version(draft.skill)
            folder = await self._folders.edit(live["folder"], path, content)
            if skill := await self._commit(draft, {"force": force}, folder, live):
                return await self._catalog.view(skill)

    async def preview(self, name: str, given: Mapping[str, Any], *, actor: str) -> Preview:
        """Returns what publishing would do, and changes nothing."""
        draft, live = await self._begin(name, given, actor)
        skill = draft.skill
        code = await self._build(skill, given, await self._folders.read(skill["kind"], given, live), live)
        old = Code.of(live) if live else Code("", code.signature, empty_folder(skill["kind"]))
        sent = await self._cases.receive(name, given.get("cases") or [], code, actor)
        replayable = live and code != old and skill["kind"] == "code"
        runs = await self._runs.sample(skill, _PREVIEW_RUNS) if replayable else []
        return {
            "live_version": live["number"] if live else None,
            "unchanged": code == old,
            "diff": await folder_diff(self._platform.blobs, old.text, old.folder, code.text, code.folder),
            "cases": await self._try_cases(skill, code, live, sent, stored_too=True),
            "blast_radius": blast_radius(await compare(self._replayer, skill, old, code, runs)),
        }

    def progress(self, name: str) -> list[str]:
        """Returns the install progress of the skill's builds that are under way on this server."""
        return [line for skill, lines in self._installs.values() if skill == name.lower() for line in lines]

    async def _commit(
        self, draft: Draft, given: Mapping[str, Any], folder: Folder, live: Version | None
    ) -> Skill | None:
        """Builds, checks and stores a version. Returns None if another transition came first."""
        skill, force = draft.skill, bool(given.get("force"))
        code = await self._build(skill, given, folder, live)
        sent = await self._cases.receive(skill["name"], given.get("cases") or [], code, draft.actor)
        changed = live is None or code != Code.of(live)
        if not force:
            _refuse_failures(await self._try_cases(skill, code, live, sent, stored_too=changed))
        if changed:
            await keep_files(self._platform.blobs, code.folder)
            signature = None if code.is_scripts else code.signature
            number = draft.add_version(code.text, signature, code.folder, author=draft.actor)
            await self._catalog.take_over(draft, number)
            draft.audit("publish", version=number, forced=force)
        if not skill["described"]:
            own = playbook.describe(code.text) if code.is_scripts else code.signature["doc"]
            skill["description"] = clip(own, MAX_DESCRIPTION) or skill["description"]
        await self._cases.stage(draft, sent)
        return await self._ledger.commit(draft)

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

    async def _build(
        self, skill: Skill, given: Mapping[str, Any], folder: Folder, live: Version | None
    ) -> Code:
        """Returns the code to publish. It is the live code itself if the owner changed nothing."""
        text = given.get(TEXT_MEMBER[skill["kind"]])
        old = Code.of(live) if live else None
        if text is not None:
            text = self._builder.check_text(text)
        elif old:
            text = old.text
        if not text or not text.strip():
            raise Invalid("The skill's text is empty.")
        if skill["kind"] == "playbook":
            return Code(text, SCRIPTS, {**folder, "runtime": playbook_runtime(folder["files"])})
        entry = given.get("entry") or None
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

    async def _try_cases(
        self, skill: Skill, code: Code, live: Version | None, sent: list[Case], *, stored_too: bool
    ) -> list[CaseResult]:
        sent_ids, results = {case["id"] for case in sent}, []
        stored = await self._cases.active(skill["name"]) if stored_too else []
        for case in sent + [case for case in stored if case["trusted"] and case["id"] not in sent_ids]:
            if code.is_scripts and not _runs_script(case, code.folder):
                continue
            # A prompt's cases cost model calls, and no prompt passes them all. Only their inputs must still fit.
            if code.is_prompt and (_takes(code, case) or not (live and _takes(Code.of(live), case))):
                continue
            replay = await self._replayer.run(skill, code, case)
            result, failure = result_of(case, replay), replay.outcome.failure
            blocks = result == "failed"
            if blocks and live and not code.is_prompt and case["id"] not in sent_ids:
                blocks = result_of(case, await self._replayer.run(skill, Code.of(live), case)) == "passed"
            results.append(
                CaseResult(
                    id=case["id"],
                    input=brief(case["input"]),
                    expected=brief(case["expected"]) if "expected" in case else wanted(case),
                    got=brief_answer(replay),
                    line=failure.line if failure else None,
                    result=result,
                    blocks=blocks,
                )
            )
            if blocks and failure and failure.type == "Timeout":
                break
        return results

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


def _takes(code: Code, case: Case) -> bool:
    return not mismatch(input_schema(code.signature, case["input"]), case["input"])


def _runs_script(case: Case, folder: Folder) -> bool:
    """Returns whether a playbook's case is for one of its scripts, and not a task for the agent."""
    return any(file["path"] == case["input"].get("script") for file in folder["files"])


def _stale(name: str, base: int, live: Version | None) -> Conflict:
    if live is None:
        return Conflict(f"There is no skill {name} yet, so base_version must be 0 or left out.", version=0)
    return Conflict(
        f"This edit is based on version {base}, but version {live['number']} (by {live['author']}) is live. "
        "Start from the live source, or send its number as base_version to replace it.",
        version=live["number"],
    )


def _refuse_failures(results: list[CaseResult]) -> None:
    failed = [result for result in results if result["blocks"]]
    if failed:
        first = failed[0]
        where = f" (line {first['line']})" if first["line"] else ""
        raise Invalid(
            f"The source fails {count(len(failed), 'case')}. For {first['input']} it gives "
            f"{first['got']}{where}, not {first['expected']}. "
            "Fix it, or publish with `force` and let Jingu try.",
            failures=failed[:20],
            line=first["line"],
        )
