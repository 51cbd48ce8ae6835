"""Has a candidate reviewed against the skill's description, by a model call that did not write it."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.improver.building import changed_paths
from jingu.improver.candidate import Report
from jingu.judge.judge import UNKNOWN, Judge
from jingu.judge.prompts import quote, quote_page
from jingu.judge.reflection import Findings
from jingu.platform.models import ModelError
from jingu.platform.values import clip, count
from jingu.skills.execution.comparison import unified_diff
from jingu.skills.execution.replay import brief_answer

_DIFF_CHARACTERS = 24_000
_CONTEXT_LINES = 60
_FIXES_SHOWN = 5


@dataclass(frozen=True)
class Review:
    problem: str = ""
    """Why the candidate is not approved, or ''."""
    objects: bool = False
    """The reviewer found fault with it, as opposed to giving no usable answer."""


async def review_candidate(judge: Judge, found: Findings, report: Report) -> Review:
    """Asks once for each candidate and state of its cases. With no model, there is nothing to approve."""
    if not judge.available(found.skill):
        return Review()
    try:
        opinion = await judge.review(found.context, found.skill, await _describe(judge, found, report))
    except ModelError as error:
        return Review(f"It could not be reviewed: {error}")
    if opinion["score"] == UNKNOWN:
        return Review("Its review was unreadable, which is no approval.")
    if opinion["score"] == 0:
        return Review(f"The reviewer objects: {clip(opinion['reason'], 300)}", objects=True)
    return Review()


async def _describe(judge: Judge, found: Findings, report: Report) -> str:
    lines = [f"Skill: {found.skill['name']}", f"Description: {found.skill['description'] or '(none)'}"]
    for fault, after in report.fixed[:_FIXES_SHOWN]:
        fix = {"before": brief_answer(fault.before), "problem": fault.should(), "now": brief_answer(after)}
        lines += [
            quote("Input", await judge.files.describe(fault.scenario["input"]), 3000),
            quote("Result", fix),
        ]
    passed = sum(report.results[case["id"]][1] == "passed" for case in found.trusted)
    lines.append(f"The new code passes {count(passed, 'case')} that the owner gave.")
    diffs = [
        unified_diff(found.sources.get(path, ""), report.sources[path], _CONTEXT_LINES, names=(path, path))
        for path in changed_paths(found.sources, report.sources)
    ]
    return "\n".join([*lines, quote_page("The change", clip("".join(diffs), _DIFF_CHARACTERS))])
