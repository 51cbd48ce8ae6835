"""The strong model as reviewer and proposer. It gets three calls at most, and sees only a few cases."""

from __future__ import annotations

import ast
import re

from jingu.improver import edit_proposer
from jingu.improver.candidate import Candidate, Report, Submit
from jingu.improver.graft import graft
from jingu.judge.prompts import DATA_RULE, quote, quote_reads
from jingu.judge.reflection import Findings
from jingu.platform.models import Completion, Models, estimate_tokens, read_code, read_json
from jingu.platform.values import backticks, clip
from jingu.sandbox.rules import CTX_RULES, RULES
from jingu.sandbox.source import parse
from jingu.skills.comparison import unified_diff
from jingu.skills.records import Case, Change
from jingu.skills.replay import Replay

NAME = "model"
CALLS = 3
_SHOWN_FAULTS, _SHOWN_PASSING = 2, 2

_REPAIR = (
    "You repair Python functions. Make the function do what its description says, for every input and not only "
    "the examples. Never special-case an example, and never hide an error. Keep its name and parameters. "
    "Reply with one sentence on the cause, then the corrected code in one ```python block."
)
_REVIEW = (
    "You review a small edit to a Python function. The edit passes the known examples. Say whether it makes the "
    "function do what its description says, or passes them by coincidence. "
    'Reply with JSON only: {"reason": "one sentence", "coincidence": false} or "coincidence": true.'
)
# A small model objects to good edits with a "reason" that only repeats the prompt. That is no verdict.
_ECHO = re.compile(r"\W*(one sentence|(by )?coincidence)?\W*", re.IGNORECASE)


class ModelProposer:
    def __init__(self, models: Models) -> None:
        self._models = models

    async def propose(
        self, found: Findings, history: list[Change], so_far: list[Report], submit: Submit
    ) -> str:
        good = [report for report in so_far if report.complete(found)]
        if not self._models.available(private=found.skill["private"]):
            if good:
                return ""
            if found.skill["private"] and self._models.available():
                return "The skill is private, so only a local model may rewrite it, and none is set up."
            return "With a model key (`jingu init`), a model would try larger rewrites and judge each run."
        if any(report.candidate.proposer != edit_proposer.NAME or report.candidate.change for report in good):
            return ""
        # An edit that no case vouches for is a guess. The model may do better, so it is asked outright.
        vouched = [
            report for report in good if any(fault.case for fault, _ in report.fixed) and not report.outdated
        ]
        if vouched and await self._approves(found, vouched):
            return ""
        return await self._rewrite(found, history, submit, CALLS - bool(vouched))

    async def _approves(self, found: Findings, edits: list[Report]) -> bool:
        best = edits[0].candidate
        prompt = f"{_description(found)}\n\nThe function:\n{_fenced(found.live.text)}\n\nThe edit:\n"
        prompt += _fenced(unified_diff(found.live.text, best.source, 1), "diff")
        reply = read_json((await self._ask(found, _REVIEW, prompt, "review", 200)).text) or {}
        reason = str(reply.get("reason") or "")
        if str(reply.get("coincidence")).lower() not in ("true", "yes", "1") or _ECHO.fullmatch(reason):
            return True
        for report in edits:
            report.candidate.doubt = f"The model thinks the edit passes by coincidence: {clip(reason, 300)}"
        return False

    async def _rewrite(self, found: Findings, history: list[Change], submit: Submit, calls: int) -> str:
        entry = found.live.signature["entry"]
        system = "\n".join([_REPAIR, DATA_RULE, RULES, *([CTX_RULES] if found.live.signature["ctx"] else [])])
        examples, seen = _examples(found)
        last: Report | None = None
        for call in range(calls):
            if call == calls - 1:
                task = f"Write this function afresh from its description:\n{_fenced(_outline(found.live.text, entry))}"
                prompt = [_description(found), *examples, *_lessons(history, with_diffs=False), task]
            elif last is None:
                task = "Find the cause and correct the code."
                prompt = [_description(found), f"This code has a bug:\n{_fenced(found.live.text)}", *examples]
                prompt += [*_lessons(history, with_diffs=True), task]
            else:
                prompt = [
                    _description(found),
                    f"This attempt is still wrong:\n{_fenced(last.candidate.source)}",
                ]
                prompt += [*examples, _objection(last), "Find the cause and correct the code."]
                seen |= {last.counter_example[0]["id"]} if last.counter_example else set()
            room = min(16_000, 500 + 2 * estimate_tokens(found.live.text))
            reply = (await self._ask(found, system, "\n\n".join(prompt), "repair", room)).text
            if code := read_code(reply, entry):
                source = graft(found.live.text, code, entry)
                last = await submit(Candidate(source, NAME, _summary(reply), seen=frozenset(seen)))
                if last.complete(found):
                    return ""
        return (
            f"The model's last rewrite fell short. {last.objection}".strip()
            if last
            else "The model replied with no code."
        )

    async def _ask(
        self, found: Findings, system: str, prompt: str, purpose: str, max_tokens: int
    ) -> Completion:
        return await self._models.ask(
            "strong",
            system,
            prompt,
            purpose=purpose,
            max_tokens=max_tokens,
            json=purpose == "review",
            private=found.skill["private"],
            trace_id=found.trace_id,
            skill=found.skill["name"],
        )


def _fenced(text: str, language: str = "python") -> str:
    fence = backticks(text)
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def _description(found: Findings) -> str:
    return f"Description of `{found.live.signature['entry']}`:\n{found.skill['description'] or found.skill['name']}"


def _example(case: Case) -> list[str]:
    if "expected" in case:
        demand = quote("Expected", case["expected"], 1500)
    else:
        demand = (
            quote("It must raise", case["raises"])
            if "raises" in case
            else quote("Criteria", case["criteria"])
        )
    return [quote("Input", case["input"], 1500), *quote_reads(case["calls"]), demand]


def _got(replay: Replay) -> str:
    if failure := replay.outcome.failure:
        return quote(f"But it fails{f' at line {failure.line}' if failure.line else ''}", replay.shown(500))
    return quote("But it returns", replay.outcome.output, 1500)


def _examples(found: Findings) -> tuple[list[str], set[str]]:
    """A few failures and passing cases, and their ids. The rest are held back."""
    passing = [case for case in found.trusted if found.baseline[case["id"]][1] == "passed"]
    passing = sorted(passing, key=lambda case: len(str(case["input"])))[
        : min(_SHOWN_PASSING, (len(passing) + 1) // 2)
    ]
    shown = ["\n".join(["This must keep working.", *_example(case)]) for case in passing]
    for fault in found.faults[:_SHOWN_FAULTS]:
        if fault.case:
            lines = _example(fault.case)
        else:
            lines = [quote("Input", fault.scene["input"], 1500), *quote_reads(fault.scene["calls"])]
            lines += [quote("Verdict", fault.run["verdict"]["reason"], 500)] if fault.run else []
        shown.append("\n".join(["This must be fixed.", *lines, _got(fault.before)]))
    return shown, {case["id"] for case in passing} | {fault.id for fault in found.faults[:_SHOWN_FAULTS]}


def _objection(report: Report) -> str:
    if report.counter_example:
        case, replay = report.counter_example
        return "\n".join(["The attempt gets this wrong.", *_example(case), _got(replay)])
    return quote("The attempt was refused", report.objection, 600)


def _lessons(history: list[Change], *, with_diffs: bool) -> list[str]:
    undone = [change for change in history if change["state"] in ("reverted", "rolled_back")][:3]
    rejected = [change for change in history if change["state"] == "rejected"][:2]
    lessons = []
    for change in undone + (rejected if with_diffs else []):
        # The objection to a rejected attempt may quote a case that is held back.
        why = quote("Why", change["reason"], 500) if change in undone else ""
        diff = _fenced(clip(change["diff"], 800), "diff") if with_diffs else ""
        lessons.append(
            f"An earlier attempt was {change['state'].replace('_', ' ')}; do not repeat it. {why}\n{diff}".strip()
        )
    return lessons


def _outline(source: str, entry: str) -> str:
    """The imports and the entry's signature."""
    nodes = []
    for node in parse(source).body:
        if isinstance(node, ast.FunctionDef) and node.name == entry:
            node.body = [ast.Expr(ast.Constant(...))]
        elif not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        nodes.append(ast.unparse(node))
    return "\n".join(nodes)


def _summary(reply: str) -> str:
    prose = " ".join(reply.partition("```")[0].split()) if "```" in reply else ""
    return clip(prose, 300) if prose and not prose.endswith(":") else "Rewritten by the model."
