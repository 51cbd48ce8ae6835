"""Replays cases on code that is about to go live by the owner's act."""

from __future__ import annotations

from collections.abc import Iterable

from typing_extensions import TypedDict

from jingu.platform.errors import Invalid
from jingu.platform.values import count
from jingu.sandbox.schema import mismatch
from jingu.skills.execution.replay import Replayer, Result, brief_answer, result_of, wanted
from jingu.skills.files.run_files import brief
from jingu.skills.records import Case, Folder, Skill
from jingu.skills.sources.code import Code, input_schema


class CaseResult(TypedDict):
    id: str
    input: str
    expected: str
    got: str
    line: int | None
    file: str
    """The file that `line` is in, unless it is the main one."""
    result: Result
    blocks: bool
    """It stops the source from being published without `force`."""


async def try_cases(
    replayer: Replayer, skill: Skill, code: Code, live: Code | None, sent: list[Case], stored: list[Case]
) -> list[CaseResult]:
    """A failure blocks if the case was sent with the code, or if it is trusted and the live version passes it."""
    sent_ids, results = {case["id"] for case in sent}, []
    for case in sent + [case for case in stored if case["trusted"] and case["id"] not in sent_ids]:
        if code.is_scripts and not runs_script(case, code.folder):
            continue
        # A prompt's cases cost model calls, and no prompt passes them all. Only their inputs must still fit.
        if code.is_prompt and (_takes(code, case) or not (live and _takes(live, case))):
            continue
        replay = await replayer.run(skill, code, case)
        result, failure = result_of(case, replay), replay.outcome.failure
        blocks = result == "failed"
        if blocks and live and not code.is_prompt and case["id"] not in sent_ids:
            blocks = result_of(case, await replayer.run(skill, live, case)) == "passed"
        results.append(
            CaseResult(
                id=case["id"],
                input=brief(case["input"]),
                expected=expectation(case),
                got=brief_answer(replay),
                line=failure.line if failure else None,
                file=failure.file if failure else "",
                result=result,
                blocks=blocks,
            )
        )
        if blocks and failure and failure.type == "Timeout":
            break
    return results


async def broken_fix_case(
    replayer: Replayer, skill: Skill, before: Code, after: Code, merged: Code, cases: Iterable[Case]
) -> Case | None:
    """Returns a trusted case that the change from `before` to `after` fixed, and that `merged` fails."""
    for case in [] if merged.is_prompt else cases:
        if not case["trusted"] or (merged.is_scripts and not runs_script(case, merged.folder)):
            continue
        for code, result in ((merged, "failed"), (after, "passed"), (before, "failed")):
            if result_of(case, await replayer.run(skill, code, case)) != result:
                break
        else:
            return case
    return None


def refuse_failures(results: list[CaseResult]) -> None:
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


def expectation(case: Case) -> str:
    return brief(case["expected"]) if "expected" in case else wanted(case)


def runs_script(case: Case, folder: Folder) -> bool:
    """Returns whether a playbook's case is for one of its scripts, and not a task for the agent."""
    return any(file["path"] == case["input"].get("script") for file in folder["files"])


def _takes(code: Code, case: Case) -> bool:
    return not mismatch(input_schema(code.signature, case["input"]), case["input"])
