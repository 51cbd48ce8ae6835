"""The strong model as reviewer and proposer. It gets three calls at most, and sees only a few cases."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass

from jingu.improver import edit_proposer
from jingu.improver.briefing import Briefing, fenced
from jingu.improver.candidate import Candidate, Report, Submit
from jingu.improver.layout import as_saved
from jingu.improver.patches import EDIT_FORM, apply_reply, summary_of
from jingu.judge.files import FileViewer
from jingu.judge.prompts import DATA_RULE, quote
from jingu.judge.reflection import Findings
from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Invalid, TooLarge
from jingu.platform.models import BadAnswer, Models, estimate_tokens
from jingu.platform.values import clip
from jingu.sandbox.rules import CTX_RULES, FULL_RULES, RULES
from jingu.sandbox.source import parse
from jingu.skills.code import Code
from jingu.skills.comparison import unified_diff
from jingu.skills.folder_reader import FolderReader, NewFile
from jingu.skills.library import Library
from jingu.skills.records import Change, Folder

NAME = "model"
CALLS = 3

_REPAIR = (
    "You repair Python code. Make it do what its description says, for every input and not only the examples. "
    "Never special-case an example, and never hide an error."
)
_FUNCTION = "Keep the function's name and parameters."
_SCRIPT = (
    "It is a script: keep its command line. Its input is its arguments, stdin and files, and its output is its "
    "exit code and what it prints and writes."
)
_OUTSIDE = (
    "The fix is tested offline, on recorded answers, so keep its requests as they are if you can. If a page or "
    "service has changed, handle the new form and keep handling the old one. A new host or package must wait for "
    "the owner, so use one only if no fix can do without."
)
_CORRECT = "Find the cause and correct the code."
_REVIEW = (
    "You review a small edit to a Python function. The edit passes the known examples. Say whether it makes the "
    "function do what its description says, or passes them by coincidence. "
    'Reply with JSON only: {"reason": "one sentence", "coincidence": false} or "coincidence": true.'
)
# A small model objects to good edits with a "reason" that only repeats the prompt. That is no verdict.
_ECHO = re.compile(r"\W*(one sentence|(by )?coincidence)?\W*", re.IGNORECASE)


@dataclass
class _Review:
    reason: str
    coincidence: bool


class ModelProposer:
    def __init__(self, platform: Platform, library: Library, models: Models, viewer: FileViewer) -> None:
        self._blobs, self._folders = platform.blobs, FolderReader(platform)
        self._library, self._models, self._viewer = library, models, viewer

    async def propose(
        self, found: Findings, history: list[Change], so_far: list[Report], submit: Submit
    ) -> str:
        good = [report for report in so_far if report.complete(found)]
        if not self._models.available(private=found.skill["private"]):
            if good:
                return ""
            if found.skill["private"] and self._models.available(private=False):
                return "The skill is private, so only a local model may rewrite it, and none is set up."
            return "With a model key (`jingu init`), a model would try larger rewrites and judge each run."
        if any(report.candidate.proposer != edit_proposer.NAME or report.candidate.change for report in good):
            return ""
        # An edit that no case vouches for is a guess. The model may do better, so it is asked outright.
        vouched = [
            report for report in good if any(fault.case for fault, _ in report.fixed) and not report.outdated
        ]
        briefing = Briefing(self._library, self._viewer, found)
        if vouched and await self._approves(found, briefing, vouched):
            return ""
        return await self._rewrite(found, briefing, history, submit, CALLS - bool(vouched))

    async def _approves(self, found: Findings, briefing: Briefing, edits: list[Report]) -> bool:
        best = edits[0].candidate
        prompt = f"{briefing.description()}\n\nThe function:\n{fenced(found.live.text)}\n\nThe edit:\n"
        prompt += fenced(unified_diff(found.live.text, best.source, 1), "diff")
        context = found.context.for_purpose("review")
        try:
            review = await self._models.ask_for(context, _Review, "strong", _REVIEW, prompt, max_tokens=200)
        except BadAnswer:
            return True
        if not review.coincidence or _ECHO.fullmatch(review.reason):
            return True
        for report in edits:
            report.candidate.doubt = (
                f"The model thinks the edit passes by coincidence: {clip(review.reason, 300)}"
            )
        return False

    async def _rewrite(
        self, found: Findings, briefing: Briefing, history: list[Change], submit: Submit, calls: int
    ) -> str:
        """Asks for a fix, then for a better one. A fix with a drawback gets one call to do without it."""
        live, examples = found.live, await briefing.examples()
        last: Report | None = None
        problem, have_fix = "", False
        for call in range(calls):
            sources = last.sources if last and last.sources else found.sources
            folder = last.candidate.folder if last and last.sources else live.folder
            files, whole = briefing.files(sources)
            if call == calls - 1 and not have_fix and _is_one_function(live):
                sources, folder, whole = found.sources, live.folder, [live.folder["main"]]
                outline = fenced(_outline(live.text, live.signature["entry"]))
                task = f"Write this function afresh from its description, in one ```python block:\n{outline}"
                prompt = [*examples, *_lessons(history, with_diffs=False), task]
            elif last is None:
                lessons = _lessons(history, with_diffs=True)
                prompt = [f"This code has a bug:\n{files}", *examples, *lessons, problem, _CORRECT]
            else:
                objection = await _objection(found, briefing, last)
                prompt = [
                    f"This is the code after your last attempt:\n{files}",
                    *examples,
                    *objection,
                    problem,
                ]
            text = "\n\n".join(filter(None, [briefing.description(), *prompt]))
            room = min(16_000, 1000 + 2 * estimate_tokens(files))
            reply = (
                await self._models.ask(found.context, "strong", _system(live), text, max_tokens=room)
            ).text
            try:
                edited = apply_reply(reply, sources, whole, live.signature["entry"])
                if edited:
                    source, folder = await self._saved(live, sources, folder, edited)
                    seen = frozenset(briefing.seen)
                    last = await submit(Candidate(source, folder, NAME, _summary(reply), seen=seen))
                problem = ""
            except (Invalid, TooLarge, Conflict) as error:
                problem = quote("Your last reply could not be applied", str(error), 600)
            if have_fix or (last and last.complete(found) and not last.drawback):
                return ""
            have_fix = bool(last and last.complete(found))
        if have_fix:
            return ""
        if last:
            return f"The model's last rewrite fell short. {last.objection}".strip()
        return "The model's edits did not fit the files." if problem else "The model replied with no code."

    async def _saved(
        self, live: Code, sources: Mapping[str, str], folder: Folder, edited: Mapping[str, str]
    ) -> tuple[str, Folder]:
        """Returns the main text and the folder, with each edited file saved as its author saved it."""
        main, stored = folder["main"], {file["path"]: file for file in folder["files"]}
        if live.is_scripts and main in edited:
            raise Invalid(f"{main} is not yours to edit. Fix the script.")
        for path, text in edited.items():
            if old := stored.get(path):
                if path not in sources:
                    raise Invalid(f"{path} is binary or too large to edit.")
                data = as_saved(await self._blobs.read(old["sha256"]), text, path)
                folder = await self._folders.edit(folder, path, NewFile(data, old["executable"]))
            elif path != main:
                folder = await self._folders.edit(folder, path, NewFile(as_saved(b"", text, path)))
        return edited.get(main, sources[main]), folder


def _system(live: Code) -> str:
    full, ctx = live.folder["runtime"] == "full", live.signature["ctx"]
    lines = [f"{_REPAIR} {_SCRIPT if live.is_scripts else _FUNCTION}", EDIT_FORM, DATA_RULE]
    lines.append(FULL_RULES if full else RULES)
    lines += [CTX_RULES] if ctx else []
    lines += [_OUTSIDE] if full or ctx else []
    return "\n".join(lines)


def _is_one_function(live: Code) -> bool:
    """Returns whether the skill is small enough to be written afresh."""
    return live.folder["runtime"] == "plain" and not live.folder["files"]


async def _objection(found: Findings, briefing: Briefing, report: Report) -> list[str]:
    if report.complete(found):
        return [
            f"It passes, with a drawback. {report.drawback} Edit it to avoid that, or reply that you cannot."
        ]
    if report.counter_example:
        case, replay = report.counter_example
        lines = ["The attempt gets this wrong.", *await briefing.case(case), *await briefing.got(replay)]
        return ["\n".join(lines), _CORRECT]
    lines = [quote("The attempt was refused", report.objection, 600)]
    after = report.tried.get(found.faults[0].id) if found.faults and not report.fixed else None
    return ["\n".join([*lines, *(await briefing.got(after) if after else [])]), _CORRECT]


def _lessons(history: list[Change], *, with_diffs: bool) -> list[str]:
    undone = [change for change in history if change["state"] in ("reverted", "rolled_back")][:3]
    rejected = [change for change in history if change["state"] == "rejected"][:2]
    lessons = []
    for change in undone + (rejected if with_diffs else []):
        # The objection to a rejected attempt may quote a case that is held back.
        why = quote("Why", change["reason"], 500) if change in undone else ""
        diff = fenced(clip(change["diff"], 800), "diff") if with_diffs else ""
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
    prose = summary_of(reply)
    return clip(prose, 300) if prose and not prose.endswith(":") else "Rewritten by the model."
