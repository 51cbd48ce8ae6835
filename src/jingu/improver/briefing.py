"""What the repairer is shown: the files that matter, a few failures and cases, and an earlier good run."""

from __future__ import annotations

import ast
import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jingu.improver.syntax import docstrings, parse
from jingu.judge.excerpts import Clues, excerpt, values_in
from jingu.judge.files import FileViewer
from jingu.judge.prompts import page_of, quote, quote_page, quote_read, quote_reads, reads_of
from jingu.judge.reflection import Fault, Findings
from jingu.platform.values import backticks, clip, show
from jingu.skills.dependencies.imports import imported_modules
from jingu.skills.folders import is_python
from jingu.skills.library import Library
from jingu.skills.records import Call, Case, Run, Scene
from jingu.skills.replay import Replay

_SHOWN_FAULTS, _SHOWN_PASSING = 2, 2
_GOOD_RUNS = 10
"""The latest runs among which an earlier good one is looked for."""

# Characters. All of it comes to about 100,000 at most.
_CODE, _DATA_FILE = 60_000, 3000
_FAILING_PAGE, _GOOD_PAGE, _OTHER_READS = 14_000, 6000, 2500
_VALUE, _TRACEBACK = 1500, 2500


def fenced(text: str, language: str = "python") -> str:
    fence = backticks(text)
    body = text.strip("\n").rstrip()
    return f"{fence}{language}\n{body}\n{fence}"


class Briefing:
    """One briefing serves one state of the evidence."""

    def __init__(self, library: Library, viewer: FileViewer, found: Findings) -> None:
        self._library, self._viewer, self._found = library, viewer, found
        self.seen: set[str] = set()
        """The cases that have been shown. The rest are held back."""
        self._faults = found.faults[:_SHOWN_FAULTS]
        scripts = [fault.scene["input"]["script"] for fault in self._faults if found.live.is_scripts]
        self._starts = [path for path in scripts or [found.live.folder["main"]] if path in found.sources]
        self._terms = " ".join(_literals(found.sources[path]) for path in self._modules(found.sources))

    def description(self) -> str:
        skill, live = self._found.skill, self._found.live
        if not live.is_scripts:
            return f"Description of `{live.signature['entry']}`:\n{skill['description'] or skill['name']}"
        names = tuple(path.rpartition("/")[2] for path in self._starts)
        instructions = excerpt(live.text, Clues(names), 2 * _DATA_FILE)
        return (
            f"The script is used by this playbook, which you cannot edit:\n{fenced(instructions, 'markdown')}"
        )

    def files(self, sources: Mapping[str, str]) -> tuple[str, list[str]]:
        """Returns the files that matter as text for a prompt, and the paths of those that are shown whole."""
        modules, room = self._modules(sources), _CODE
        code = "\n".join(sources[path] for path in modules)
        data = [path for path in sources if not is_python(path) and self._is_used(path, code)]
        parts, whole = [], []
        for path in modules + data:
            text = sources[path]
            if (limit := min(room, _CODE if is_python(path) else _DATA_FILE)) < min(len(text), 1000):
                continue
            if len(text) <= limit:
                whole.append(path)
            else:
                text = self._part_of(path, text, limit)
            room -= len(text)
            label = path if path in whole else f"{path} (only a part is shown)"
            parts.append(f"{label}\n{fenced(text, 'python' if is_python(path) else '')}")
        folder = self._found.live.folder
        if others := [file["path"] for file in folder["files"] if file["path"] not in whole]:
            parts.append(f"Other files in its folder: {show(others, _VALUE)}")
        if folder["lock"]:
            parts.append(f"Installed: {clip(', '.join(folder['lock']), _VALUE)}")
        return "\n\n".join(parts), whole

    def _modules(self, sources: Mapping[str, str]) -> list[str]:
        """Returns the files that are run, then those that failed, then the rest of what they import."""
        failures = [fault.before.outcome.failure for fault in self._faults]
        failed = [failure.file for failure in failures if failure and failure.file in sources]
        imported = [path for start in self._starts for path in imported_modules(sources, start).local]
        return list(dict.fromkeys([*self._starts, *failed, *imported]))

    def _is_used(self, path: str, code: str) -> bool:
        name = path.rpartition("/")[2]
        declares = name.lower() in ("requirements.txt", "pyproject.toml")
        return path != self._found.live.folder["main"] and (declares or name in code)

    def _part_of(self, path: str, text: str, limit: int) -> str:
        """Returns the lines around a failure in the file, or else its start."""
        main = self._found.live.folder["main"]
        for failure in (fault.before.outcome.failure for fault in self._faults):
            if failure and failure.line and (failure.file or main) == path:
                offset = len("\n".join(text.split("\n")[: failure.line]))
                start = text.rfind("\n", 0, max(0, offset - limit // 2)) + 1
                return text[start : start + limit]
        return text[:limit]

    async def examples(self) -> list[str]:
        """Returns a few passing cases and failures."""
        found = self._found
        passing = [case for case in found.trusted if found.baseline[case["id"]][1] == "passed"]
        passing = [case for case in passing if self._runs_same_code(case)]
        passing.sort(key=lambda case: len(str(case["input"])))
        shown = []
        for case in passing[: min(_SHOWN_PASSING, (len(passing) + 1) // 2)]:
            shown.append("\n".join(["This must keep working.", *await self.case(case)]))
        for fault in self._faults:
            shown += await self._fault(fault, first=fault is self._faults[0])
        return shown

    def _runs_same_code(self, scene: Scene) -> bool:
        return not self._found.live.is_scripts or scene["input"].get("script") in self._starts

    async def case(self, case: Case) -> list[str]:
        self.seen.add(case["id"])
        clues = Clues(values_in(case.get("expected")), self._terms)
        reads = await asyncio.to_thread(quote_reads, case["calls"], clues, _OTHER_READS)
        return [await self._quote("Input", case["input"]), *reads, await self._demand(case)]

    async def got(self, replay: Replay) -> list[str]:
        """Returns what a replay gave or how it failed."""
        failure = replay.outcome.failure
        if failure is None:
            return [await self._quote("But it returns", replay.outcome.output)]
        where = f" at line {failure.line}" if failure.line else ""
        where += f" of {failure.file}" if failure.line and failure.file else ""
        lines = [quote(f"But it fails{where}", replay.shown(500))]
        if failure.traceback:
            lines.append(quote_page("Traceback", failure.traceback[-_TRACEBACK:]))
        if replay.outcome.printed:
            lines.append(quote("The last that it printed", replay.outcome.printed[-500:]))
        return lines

    async def _demand(self, case: Case) -> str:
        if "expected" in case:
            return await self._quote("Expected", case["expected"])
        if "raises" in case:
            return quote("It must raise", case["raises"])
        return quote("Criteria", case["criteria"])

    async def _quote(self, label: str, value: Any) -> str:
        described = await self._viewer.describe(value)
        return quote(label, described, _VALUE if described == value else 3 * _VALUE)

    async def _fault(self, fault: Fault, *, first: bool) -> list[str]:
        """Returns a failure. The first comes with most of its page, and after an earlier good run."""
        self.seen.add(fault.id)
        good = await self._good_run(fault) if first else None
        failure, case = fault.before.outcome.failure, fault.case
        # An error often quotes the text that the code could not handle.
        quoted = failure.message.replace('"', "'").split("'")[1::2] if failure else []
        answers = (case.get("expected") if case else None, fault.before.outcome.output, quoted)
        clues = Clues(values_in(*answers), self._terms)
        calls = fault.scene["calls"]
        if first:
            then, now = await asyncio.to_thread(_reads_side_by_side, calls, good, clues)
        else:
            then, now = [], await asyncio.to_thread(quote_reads, calls, clues, _OTHER_READS)
        lines = ["This must be fixed.", await self._quote("Input", fault.scene["input"]), *now]
        if case:
            lines.append(await self._demand(case))
        elif fault.run:
            lines.append(quote("Verdict", fault.run["verdict"]["reason"], 500))
        shown = ["\n".join([*lines, *await self.got(fault.before)])]
        if good:
            self.seen.add(good["scene_id"])
            lines = ["This earlier run did not fail.", await self._quote("Input", good["input"]), *then]
            shown.insert(0, "\n".join([*lines, await self._quote("It returned", good["output"])]))
        return shown

    async def _good_run(self, fault: Fault) -> Run | None:
        """Returns a run from before the failure that nobody called wrong, with the same input if there is one."""
        skill, runs = self._found.skill, self._library.runs
        if not reads_of(fault.scene["calls"]) and self._found.live.folder["runtime"] == "plain":
            return None
        failing = {other.id for other in self._found.faults}
        rows = await runs.outline(skill["name"], 200, status="ok")
        rows = [row for row in rows if row["grade"] in ("good", "unknown") and row["scene_id"] not in failing]
        good = [run for run in await runs.load(skill, rows, _GOOD_RUNS) if self._runs_same_code(run)]

        def likeness(run: Run) -> tuple[bool, ...]:
            same_input = run["input"] == fault.scene["input"]
            return run["at"] <= fault.scene["at"], bool(run["output"]), same_input, run["grade"] == "good"

        return max(good, key=likeness, default=None)


def _reads_side_by_side(calls: list[Call], good: Run | None, clues: Clues) -> tuple[list[str], list[str]]:
    """Quotes the reads of the good run and of the failing one. The last page that was read gets most room."""
    pages = [call for call in calls if page_of(call)]
    if not pages:
        then = quote_reads(good["calls"], clues, _OTHER_READS) if good else []
        return then, quote_reads(calls, clues, _OTHER_READS)
    last, then = pages[-1], []
    earlier = [call for call in reversed(good["calls"]) if page_of(call)] if good else []
    if good and earlier:
        twin = next((call for call in earlier if call["args"]["url"] == last["args"]["url"]), earlier[0])
        page, answer = page_of(twin) or "", values_in(good["output"])
        then = quote_read(twin, Clues(answer, clues.terms), _GOOD_PAGE)
        around = excerpt(page, Clues(answer, clues.terms), _GOOD_PAGE // 2)
        clues = replace(clues, values=(*clues.values, *answer), earlier=page, surroundings=around)
    others = quote_reads([call for call in calls if call is not last], clues, _OTHER_READS)
    return then, [*others, *quote_read(last, clues, _FAILING_PAGE)]


def _literals(source: str) -> str:
    """Returns the strings in a source, which name what it looks for."""
    with suppress(SyntaxError):
        tree = parse(source)
        prose = {node.value for node in docstrings(tree)}
        constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in prose)
        return " ".join(node.value for node in constants if isinstance(node.value, str))
    return ""
