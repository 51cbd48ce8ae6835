"""The one door through which a skill's text comes in."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Invalid, TooLarge
from jingu.platform.values import clip, count, show
from jingu.sandbox.pool import Sandbox
from jingu.sandbox.signature import read_signature
from jingu.sandbox.source import tidy
from jingu.sandbox.types import Refused
from jingu.skills import playbook
from jingu.skills.cases import Cases
from jingu.skills.catalog import MAX_DESCRIPTION, Catalog, SkillView
from jingu.skills.code import Code
from jingu.skills.comparison import blast_radius, compare, unified_diff
from jingu.skills.folders import empty_folder
from jingu.skills.ledger import Draft, Ledger
from jingu.skills.records import BlastRadius, Case, Kind, Skill, Version
from jingu.skills.replay import Replayer, Result, result_of, wanted
from jingu.skills.runs import Runs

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
        sandbox: Sandbox,
        replayer: Replayer,
    ) -> None:
        self._platform, self._ledger, self._catalog, self._cases = platform, ledger, catalog, cases
        self._runs, self._sandbox, self._replayer = runs, sandbox, replayer

    async def publish(self, name: str, given: Mapping[str, Any], *, actor: str) -> tuple[SkillView, bool]:
        """Returns the skill, and whether it is new."""
        while True:
            draft, live = await self._begin(name, given, actor)
            base = given.get("base_version")
            if base is not None and base != draft.skill["version"]:
                raise _stale(name, base, live)
            text, code = await self._read_text(draft.skill, given, live)
            signature = code.signature if code else None
            sent = self._cases.read(name, given.get("cases") or [], signature, actor)
            changed = live is None or (text, signature) != (live["text"], live["signature"])
            if code and not given.get("force"):
                _refuse_failures(await self._try_cases(draft.skill, code, live, sent, stored_too=changed))
            if changed:
                number = draft.add_version(text, signature, empty_folder(draft.skill["kind"]), author=actor)
                await self._catalog.take_over(draft, number)
                draft.audit("publish", version=number, forced=bool(given.get("force")))
            if not draft.skill["described"]:
                own = signature["doc"] if signature else playbook.describe(text)
                draft.skill["description"] = clip(own, MAX_DESCRIPTION) or draft.skill["description"]
            await self._cases.stage(draft, sent)
            if skill := await self._ledger.commit(draft):
                return await self._catalog.view(skill), live is None

    async def preview(self, name: str, given: Mapping[str, Any], *, actor: str) -> Preview:
        """What publishing would do. Nothing is stored."""
        draft, live = await self._begin(name, given, actor)
        skill = draft.skill
        text, code = await self._read_text(skill, given, live)
        sent = self._cases.read(name, given.get("cases") or [], code.signature if code else None, actor)
        unchanged = live is not None and text == live["text"]
        runs = await self._runs.sample(skill, _PREVIEW_RUNS) if code and live and not unchanged else []
        pairs = await compare(self._replayer, skill, Code.of(live), code, runs) if code and live else []
        return {
            "live_version": live["number"] if live else None,
            "unchanged": unchanged,
            "diff": unified_diff(live["text"] if live else "", text),
            "cases": await self._try_cases(skill, code, live, sent, stored_too=True) if code else [],
            "blast_radius": blast_radius(pairs),
        }

    async def compile(self, skill: str, source: str, entry: str | None) -> Code:
        """Raises `Invalid`, with the `line`, unless the sandbox accepts the source."""
        source = self._tidy(source)
        try:
            code = Code(source, read_signature(source, entry))
            await self._sandbox.check(code.program(skill))
        except Refused as error:
            raise Invalid(str(error), line=error.line) from error
        return code

    def _tidy(self, text: str) -> str:
        limit = self._platform.limits.source_bytes
        if (size := len(text.encode("utf-8", "replace"))) > limit:
            raise TooLarge(
                f"The text is {size:,} bytes, and the limit is {limit:,} (JINGU_MAX_SOURCE_BYTES)."
            )
        if self._platform.mask(text) != text:
            raise Invalid("The text holds a secret. Name it instead: ctx.http.get(url, secret='NAME').")
        return tidy(text)

    async def _begin(self, name: str, given: Mapping[str, Any], actor: str) -> tuple[Draft, Version | None]:
        check_name(name)
        texts = [member for member in ("source", "markdown") if given.get(member) is not None]
        skill = await self._ledger.find(name)
        if len(texts) > 1 or not (texts or skill):
            raise Invalid("Give `source` for a code skill or `markdown` for a playbook.")
        kind: Kind = "playbook" if texts == ["markdown"] else "code"
        if skill and texts and kind != skill["kind"]:
            raise Conflict(f"{name} is a {skill['kind']} skill. Publish the {kind} under another name.")
        draft = self._ledger.draft(skill or self._blank(name, kind, actor), actor)
        revived = {"status": "active"} if draft.skill["status"] == "archived" else {}
        self._catalog.apply_settings(draft, {**revived, **given})
        return draft, await self._ledger.version(skill) if skill else None

    async def _read_text(
        self, skill: Skill, given: Mapping[str, Any], live: Version | None
    ) -> tuple[str, Code | None]:
        text = given.get("source" if skill["kind"] == "code" else "markdown")
        if text is None and live:
            text = live["text"]
        if not text or not text.strip():
            raise Invalid("The skill's text is empty.")
        if skill["kind"] == "playbook":
            return self._tidy(text), None
        entry = given.get("entry")
        if (
            not entry
            and live
            and re.search(rf"^def {re.escape(old := Code.of(live).signature['entry'])}\b", tidy(text), re.M)
        ):
            entry = old
        code = await self.compile(skill["name"], text, entry or None)
        return code.text, code

    async def _try_cases(
        self, skill: Skill, code: Code, live: Version | None, sent: list[Case], *, stored_too: bool
    ) -> list[CaseResult]:
        sent_ids, results = {case["id"] for case in sent}, []
        stored = await self._cases.active(skill["name"]) if stored_too else []
        for case in sent + [case for case in stored if case["trusted"] and case["id"] not in sent_ids]:
            replay = await self._replayer.run(skill, code, case)
            result, failure = result_of(case, replay), replay.outcome.failure
            blocks = result == "failed"
            if blocks and live and case["id"] not in sent_ids:
                blocks = result_of(case, await self._replayer.run(skill, Code.of(live), case)) == "passed"
            results.append(
                CaseResult(
                    id=case["id"],
                    input=show(case["input"]),
                    expected=wanted(case),
                    got=replay.shown(),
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


def _stale(name: str, base: int, live: Version | None) -> Conflict:
    if live is None:
        return Conflict(f"There is no skill {name} yet, so base_version must be 0 or left out.", version=0)
    return Conflict(
        f"This edit is based on version {base}, but version {live['number']} (by {live['author']}) is live. "
        "Start from the live source, or send its number as base_version to replace it.",
        version=live["number"],
    )


def _refuse_failures(results: list[CaseResult]) -> None:
    if failed := [result for result in results if result["blocks"]]:
        first = failed[0]
        where = f" (line {first['line']})" if first["line"] else ""
        raise Invalid(
            f"The source fails {count(len(failed), 'case')}. For {first['input']} it gives "
            f"{first['got']}{where}, not {first['expected']}. "
            "Fix it, or publish with `force` and let Jingu try.",
            failures=failed[:20],
            line=first["line"],
        )
