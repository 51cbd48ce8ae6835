"""Carries out the repairer's tool calls: read, search, try, propose and ask."""

from __future__ import annotations

import ast
import copy
import posixpath
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from jingu.improver.building import CandidateBuilder
from jingu.improver.candidate import Candidate, Report, Submit
from jingu.improver.clarifications import Clarifications
from jingu.improver.repairer.briefing import Briefing
from jingu.improver.repairer.documents import READ_CHARS, Documents
from jingu.improver.repairer.examples import Example, Examples
from jingu.improver.repairer.layout import as_saved
from jingu.improver.repairer.patches import apply_reply
from jingu.improver.syntax import parse
from jingu.judge.budget import Budget
from jingu.judge.prompts import quote
from jingu.judge.reflection import Findings
from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Invalid, Malformed, TooLarge
from jingu.platform.models import ToolCall
from jingu.platform.values import clip, count, loads, read_typed, show
from jingu.skills.execution.replay import Replay, result_of, scenario_of
from jingu.skills.library import Library
from jingu.skills.publishing.folder_reader import FolderReader, NewFile
from jingu.skills.sources.code import Code

PROPOSER = "model"
_SNIPPET = "try_snippet"
_TRY_ALL_S = 60.0
_SHOWN_PROBLEMS = 3
_MISTAKES = (Invalid, Malformed, TooLarge, Conflict)


@dataclass(frozen=True)
class _Arguments:
    given: Mapping[str, Any]

    def text(self, name: str) -> str:
        value = self.given.get(name)
        return "" if value is None else value if isinstance(value, str) else show(value, 100_000)

    def number(self, name: str, default: int) -> int:
        try:
            return int(self.text(name) or default)
        except ValueError:
            raise Invalid(f"`{name}` must be a whole number.") from None


class Bench:
    """The tools for one repair, and what has come of them."""

    def __init__(
        self,
        platform: Platform,
        library: Library,
        found: Findings,
        examples: Examples,
        briefing: Briefing,
        submit: Submit,
    ) -> None:
        self._blobs, self._library, self._folders = platform.blobs, library, FolderReader(platform)
        self._builder, self._owner = CandidateBuilder(platform, library), Clarifications(platform, library)
        self._found, self._examples, self._briefing, self._submit = found, examples, briefing, submit
        self._documents = Documents(platform.blobs, found.sources, found.live.folder, examples)
        # The gate has its own allowance of real calls, which tries must not use up.
        self._live_reads = library.replayer.live_reads(found.context, found.skill)
        self._last_edits: dict[str, str] = {}
        self.reports: list[Report] = []
        """The gate's report on each proposal."""
        self.proposals = 0
        """Those that did not fit the files count too."""
        self.finished = False

    @property
    def fix(self) -> Report | None:
        """The latest proposal that passed every case."""
        return next((report for report in reversed(self.reports) if report.complete(self._found)), None)

    async def use(self, call: ToolCall) -> str:
        """Returns a tool's result, or what was wrong with the call."""
        try:
            given = loads(call["arguments"].strip() or "{}", what="The arguments")
            if not isinstance(given, dict):
                raise Invalid("The arguments must be a JSON object.")
            return await self._use(call["name"], _Arguments(given))
        except _MISTAKES as error:
            return quote("The call failed", str(error), 2500)

    async def _use(self, tool: str, given: _Arguments) -> str:
        match tool:
            case "read":
                offset, length = given.number("offset", 0), given.number("length", READ_CHARS)
                return await self._documents.read(given.text("name"), offset, length)
            case "search":
                return await self._documents.search(given.text("text"), given.text("within"))
            case "try":
                return await self._try(given.text("patch"), given.text("snippet"), given.text("example"))
            case "propose":
                return await self.propose(given.text("patch"), given.text("reason"))
            case "ask":
                return await self._ask(given)
        raise Invalid("There is no such tool. There are: read, search, try, propose, ask.")

    async def propose(self, patch: str, reason: str) -> str:
        """Puts a patch through the gate, and returns what the repairer may hear of the result."""
        self.proposals += 1
        had_fix = self.fix is not None
        try:
            edits = self._apply(patch) if patch.strip() else self._last_edits
            if not edits:
                raise Invalid("Give a `patch`.")
            candidate = await self._candidate(edits, clip(" ".join(reason.split()), 300))
        except _MISTAKES as error:
            return quote("The patch could not be applied", str(error), 600)
        report = await self._submit(candidate)
        self.reports.append(report)
        if not report.complete(self._found):
            return await self._objection(report)
        drawbacks = [*filter(None, [report.drawback]), *await self._changed_answers(report)]
        # The reviewer has seen the failures that were fixed, and may quote them.
        if report.candidate.doubt and all(self._examples.find(fault.id) for fault, _ in report.fixed):
            drawbacks.append(quote("Doubt", report.candidate.doubt, 600))
        self.finished = had_fix or not drawbacks
        advice = (
            "Propose a patch that avoids this. If it is right as it is, say so, and the owner will decide."
        )
        return "\n".join(["It passes, with a drawback.", *drawbacks, advice]) if drawbacks else "It passes."

    async def _objection(self, report: Report) -> str:
        """Says why a proposal fell short. Of the held-back cases, it gives only a count."""
        failed = {id_: replay for id_, (replay, result) in report.results.items() if result == "failed"}
        failed = {id_: replay for id_, replay in failed.items() if id_ not in report.by_chance}
        lines = ["It is not a full fix." if report.passed else "The gate refused it."]
        if hidden := sum(case["id"] in failed and case["trusted"] for case in self._examples.held_back):
            lines.append(
                f"It fails {count(hidden, 'held-back case')}. Check it against the whole description."
            )
        elif report.objection and not self._examples.quotes_held_back(report.objection):
            lines.append(quote("Objection", report.objection, 600))
        if not report.fixed:
            failed |= report.tried
        wrong = [
            (example, failed[example.id])
            for example in self._examples.by_name.values()
            if example.id in failed
        ]
        for example, replay in wrong[:_SHOWN_PROBLEMS]:
            lines += await self._briefing.compare(example, replay)
        return "\n".join([*lines, *await self._changed_answers(report)])

    async def _changed_answers(self, report: Report) -> list[str]:
        """Shows the past runs that nobody called wrong, and that the proposal answers differently."""
        known = {case["id"] for case in self._found.cases} | {fault.id for fault in self._found.faults}
        pairs = [pair for pair in report.pairs if pair.changed and pair.before.ok]
        pairs = [pair for pair in pairs if pair.run["grade"] != "bad" and pair.run["scene_id"] not in known]
        lines = [f"It changes the answer of {count(len(pairs), 'past run')} that nobody called wrong."]
        for pair in pairs[:_SHOWN_PROBLEMS]:
            if example := self._examples.add_run(pair.run):
                lines += await self._briefing.compare(replace(example, before=pair.before), pair.after)
        return lines if pairs else []

    async def _try(self, patch: str, snippet: str, name: str) -> str:
        edits = self._apply(patch) if patch.strip() else {}
        if not (name or snippet):
            return await self._try_all(await self._build(self._found, edits))
        example = self._example(name or "F1")
        if snippet:
            replay = await self._run_snippet(edits, snippet, example)
        else:
            replay = await self._replay(await self._build(self._found, edits), example)
        self._documents.keep_try(replay)
        verdict = [] if snippet else [f"{example.name} {_verdict(example, replay)}."]
        return "\n".join([*verdict, *await self._briefing.result(replay, READ_CHARS)])

    async def _try_all(self, code: Code) -> str:
        budget, names, details = Budget(_TRY_ALL_S), dict[str, list[str]](), []
        for example in list(self._examples.by_name.values()):
            replay = await budget.replay(partial(self._replay, code, example))
            verdict = _verdict(example, replay)
            names.setdefault(verdict, []).append(example.name)
            if verdict not in ("passes", "is unchanged") and len(names[verdict]) <= _SHOWN_PROBLEMS:
                details += await self._briefing.compare(example, replay)
        return "\n".join([*(f"{', '.join(same)}: {verdict}." for verdict, same in names.items()), *details])

    async def _replay(self, code: Code, example: Example) -> Replay:
        return await self._library.replayer.run(
            self._found.skill, code, example.scenario, live_reads=self._live_reads
        )

    async def _run_snippet(self, edits: dict[str, str], snippet: str, example: Example) -> Replay:
        found, live, scenario = self._found, self._found.live, scenario_of(example.scenario)
        if live.is_scripts:
            path = posixpath.join(posixpath.dirname(scenario["input"]["script"]), f"{_SNIPPET}.py")
            text, scenario["input"] = textwrap.dedent(snippet), {**scenario["input"], "script": path}
        else:
            path = live.folder["main"]
            text = _with_snippet(edits.get(path, live.text), live.signature["entry"], snippet)
            found = replace(found, live=replace(live, signature={**live.signature, "entry": _SNIPPET}))
        code = await self._build(found, {**edits, path: text})
        return await self._library.replayer.run(found.skill, code, scenario)

    async def _build(self, found: Findings, edits: Mapping[str, str]) -> Code:
        if not edits:
            return found.live
        report = Report(await self._candidate(edits, ""))
        code = await self._builder.build(found, report)
        if report.untested:
            raise Invalid(report.untested)
        return code

    async def _ask(self, given: _Arguments) -> str:
        skill, trace_id, kind = self._found.skill, self._found.trace_id, given.text("kind")
        question = clip(" ".join(given.text("question").split()), 400)
        if not question or kind not in ("label", "permission", "dependency", "fact"):
            raise Invalid("Give a `question`, and a `kind`: label, permission, dependency or fact.")
        if kind != "label":
            decision = await self._owner.ask_for(skill, trace_id, kind, question)
        elif case := self._example(given.text("example")).case:
            value = given.text("suggested")
            suggested = {"expected": read_typed(value)} if value else {}
            decision = await self._owner.ask_about_label(skill, trace_id, question, case, suggested)
        else:
            raise Invalid("That example is a run with no label. Ask for a `fact`.")
        if decision["state"] != "open":
            return "The owner has settled that already. Go by their word."
        return (
            "The owner will be asked. Propose what you can fix without the answer, or end with one sentence."
        )

    def _example(self, name: str) -> Example:
        if example := self._examples.by_name.get(name.strip().upper()):
            return example
        raise Invalid(f"`example` must be one of: {', '.join(self._examples.by_name)}.")

    def _apply(self, patch: str) -> dict[str, str]:
        """Returns the edited files. A patch that does not fit the live files may build on the last one."""
        sources, entry = self._found.sources, self._found.live.signature["entry"]
        whole = self._briefing.whole_files
        try:
            edits = apply_reply(patch, sources, whole, entry)
        except Invalid:
            if not self._last_edits:
                raise
            edits = self._last_edits | apply_reply(patch, sources | self._last_edits, whole, entry)
        if not edits:
            raise Invalid("It holds no SEARCH/REPLACE edit and no function.")
        self._last_edits = edits
        return edits

    async def _candidate(self, edits: Mapping[str, str], reason: str) -> Candidate:
        """Returns the live version with the edits, each file saved as its author saved it."""
        live, folder = self._found.live, self._found.live.folder
        main, stored = folder["main"], {file["path"]: file for file in folder["files"]}
        if live.is_scripts and main in edits:
            self._last_edits = {}
            raise Invalid(f"{main} is not yours to edit. Fix the script.")
        for path, text in edits.items():
            if old := stored.get(path):
                if path not in self._found.sources:
                    raise Invalid(f"{path} is binary or too large to edit.")
                data = as_saved(await self._blobs.read(old["sha256"]), text, path)
                folder = await self._folders.edit(folder, path, NewFile(data, old["executable"]))
            elif path != main:
                folder = await self._folders.edit(folder, path, NewFile(as_saved(b"", text, path)))
        seen = frozenset(example.id for example in self._examples.by_name.values())
        summary = reason if reason and not reason.endswith(":") else "Rewritten by the model."
        return Candidate(edits.get(main, self._found.sources[main]), folder, PROPOSER, summary, seen=seen)


def _verdict(example: Example, replay: Replay) -> str:
    if replay.unproven:
        return "cannot be tested"
    if example.case and (result := result_of(example.case, replay)) != "unproven":
        return "passes" if result == "passed" else "fails"
    if replay.agrees_with(example.before):
        return "still fails" if example.is_failure else "is unchanged"
    return "has a new answer" if replay.ok else "fails"


def _with_snippet(source: str, entry: str, snippet: str) -> str:
    """Returns the source with one more function, which has the entry's parameters and the snippet as its body."""
    try:
        nodes, body = parse(source).body, parse(textwrap.dedent(snippet)).body
    except SyntaxError as error:
        raise Invalid(f"Line {error.lineno}: SyntaxError: {error.msg}") from error
    for node in reversed(nodes):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == entry:
            function = copy.copy(node)
            function.name, function.body = _SNIPPET, body or [ast.Pass()]
            function.returns, function.decorator_list = None, []
            return f"{source}\n\n{ast.unparse(function)}\n"
    raise Invalid(f"The patch must keep the function {entry}.")
