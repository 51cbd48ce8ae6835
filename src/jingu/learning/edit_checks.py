"""The gate for an edit that the owner asked for. Testing has no side effect.

A repair must keep every trusted case. A changed rule is meant to contradict some, so those are collected for the
owner to see. A crash where there was an answer is refused here too.
"""

from __future__ import annotations

from asyncio import to_thread
from dataclasses import replace
from functools import partial
from typing import Any

from jingu.improver.honesty import code_digest
from jingu.improver.inspection import capabilities_used, swallowed_error
from jingu.judge.parts import is_script_run
from jingu.judge.reflection import could_not_start
from jingu.learning.records import AUTHOR, CheckedEdit, Contradiction
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, Unavailable
from jingu.platform.values import count, show
from jingu.sandbox.signature import narrows
from jingu.skills.execution.comparison import Pair, blast_radius, compare, folder_diff
from jingu.skills.execution.replay import Replay, result_of, wanted
from jingu.skills.library import Library
from jingu.skills.outside_calls.permissions import grants
from jingu.skills.publishing.folder_reader import FolderReader, NewFile
from jingu.skills.records import Case, Evidence, GateCheck, Skill
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import is_python

_RUNS = 50
_MOST_EXAMPLES = 6


class EditChecks:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._blobs, self._library, self._folders = platform.blobs, library, FolderReader(platform)

    async def check(
        self,
        context: CallContext,
        skill: Skill,
        live: Code,
        sources: dict[str, str],
        edited: dict[str, str],
        examples: Any,
    ) -> CheckedEdit:
        """Raises `Invalid` or `TooLarge` with what to mend, and `Unavailable` if the machine cannot run the skill."""
        code = await self._build(skill, live, sources, edited)
        runs_nothing = code.is_scripts and code.folder == live.folder
        replayer = self._library.replayer
        run = partial(replayer.run, skill, live_reads=replayer.live_reads(context, skill))
        added = self._read_examples(skill, code, examples)
        for case in added:
            if result_of(case, replay := await run(code, case)) == "failed":
                raise Invalid(f"For {show(case['input'])} it gives {replay.shown(400)}, not {wanted(case)}.")
        cases = [] if runs_nothing else await self._library.cases.active(skill["name"])
        cases = [case for case in cases if not code.is_scripts or is_script_run(skill, case)]
        contradicted: list[Contradiction] = []
        results = []
        for case in cases:
            before, after = await run(live, case), await run(code, case)
            _refuse_breakage(case["input"], before, after)
            was, now = result_of(case, before), result_of(case, after)
            if was == "passed" and now == "failed":
                contradicted.append({"old": case, "new": _as_answered(case, after)})
            results += [(was, now)] if case["trusted"] else []
        runs = [] if runs_nothing else await self._library.runs.sample(skill, _RUNS)
        pairs = await compare(replayer, skill, live, code, runs)
        for pair in pairs:
            _refuse_breakage(pair.run["input"], pair.before, pair.after)
        changed = {change["old"]["id"] for change in contradicted}
        return {
            "base_version": skill["version"],
            "text": code.text,
            "signature": None if code.is_scripts else code.signature,
            "folder": code.folder,
            "digest": await to_thread(code_digest, code, {**sources, **edited})
            if skill["kind"] == "code"
            else "",
            "diff": await folder_diff(self._blobs, live.text, live.folder, code.text, code.folder),
            "examples": [case for case in added if case["id"] not in changed],
            "contradicted": contradicted,
            "evidence": _evidence(results, pairs),
        }

    async def _build(self, skill: Skill, live: Code, sources: dict[str, str], edited: dict[str, str]) -> Code:
        if not edited:
            raise Invalid("The edits change nothing.")
        main, folder, builder = live.folder["main"], live.folder, self._library.builder
        for path in edited.keys() - {main}:
            executable = any(file["executable"] for file in folder["files"] if file["path"] == path)
            folder = await self._folders.edit(folder, path, NewFile(edited[path].encode(), executable))
        text = builder.check_text(edited.get(main, live.text))
        if live.is_scripts and main in edited and len(edited) > 1:
            raise Invalid(f"Edit either {main} or the other files.")
        for path in filter(is_python, edited):
            try:
                swallowed = await to_thread(swallowed_error, sources[path], edited[path])
            except SyntaxError as error:
                raise Invalid(f"{path} does not compile: {error}") from error
            if swallowed:
                raise Invalid(f"It swallows an error. {swallowed}")
        if live.is_scripts:
            return replace(live, text=text, folder=folder)
        entry = live.signature["entry"]
        code = await builder.build(skill, text, entry, folder, previous=live.folder)
        if problem := narrows(live.signature, code.signature):
            raise Invalid(f"It does not accept every call that the live version does: {problem}")
        gains_runtime = (live.folder["runtime"], code.folder["runtime"]) == ("plain", "full")
        if gains_runtime or set(code.folder["requirements"]) - set(live.folder["requirements"]):
            raise Invalid("It needs a new library or the full runtime, which only publishing can give it.")
        if skill["kind"] == "code":
            used = capabilities_used(code.text, entry) - capabilities_used(live.text, entry)
            if lacking := sorted(name for name in used if not grants(skill["permissions"], name)):
                raise Invalid(f"It uses ctx.{lacking[0]}, for which the skill has no permission.")
        return code

    def _read_examples(self, skill: Skill, code: Code, given: Any) -> list[Case]:
        """Returns the model's examples of the new rule, as untrusted cases."""
        if skill["kind"] != "code":
            return []
        if not isinstance(given, list) or len(given) > _MOST_EXAMPLES:
            raise Invalid(f"Give `cases` as a list of at most {_MOST_EXAMPLES} cases.")
        cases = self._library.cases.read(skill["name"], given, code.signature, AUTHOR)
        return [{**case, "trusted": False} for case in cases]


def _refuse_breakage(given: dict[str, Any], before: Replay, after: Replay) -> None:
    """Raises `Invalid` if an input that worked now crashes. A rule may well make the skill refuse one."""
    if obstacle := could_not_start(after):
        raise Unavailable(obstacle)
    if after.lacks and not before.lacks:
        raise Invalid(f"It needs {after.lacks}, for which the skill has no permission.")
    failure = after.outcome.failure
    if failure and before.ok and not (after.unproven or failure.refusal):
        raise Invalid(f"For {show(given)}, which worked, it fails: {after.shown()}")


def _as_answered(case: Case, replay: Replay) -> Case:
    """Returns the case asking for what the replay gave."""
    new = case.copy()
    new.pop("expected", None)
    new.pop("raises", None)
    if failure := replay.outcome.failure:
        new["raises"] = failure.type
    else:
        new["expected"] = replay.outcome.output
    return new


def _evidence(results: list[tuple[Any, Any]], pairs: list[Pair]) -> Evidence:
    """`results` has each trusted case's result before and after, as the cases stood before the edit."""
    checks: list[GateCheck] = []
    if results or pairs:
        tried = f"Tried on {count(len(results), 'trusted case')} and {count(len(pairs), 'stored run')}."
        checks.append({"name": "cases", "passed": True, "detail": tried})
    return {
        "checks": checks,
        "trusted_cases": len(results),
        "passed_before": sum(was == "passed" for was, _ in results),
        "passed_after": sum(now == "passed" for _, now in results),
        "held_back": 0,
        "fixed": [],
        "blast_radius": blast_radius(pairs),
        "probes": 0,
        "lacks": [],
        "outdated_cases": [],
        "questions": [],
    }
