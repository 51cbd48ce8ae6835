"""Writes the repairer's first message, which holds what a fix in one reply needs, and describes results."""

from __future__ import annotations

import ast
import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jingu.improver.repairer.examples import Example, Examples
from jingu.improver.syntax import docstrings, parse
from jingu.judge.excerpts import Clues, excerpt, values_in
from jingu.judge.files import FileViewer
from jingu.judge.prompts import fenced, page_of, quote, quote_page, quote_read, quote_reads
from jingu.judge.reflection import Findings
from jingu.platform.messaging.decisions import Decision
from jingu.platform.values import clip, count, show
from jingu.skills.dependencies.imports import imported_modules
from jingu.skills.execution.replay import Replay
from jingu.skills.records import Call, Case, Change
from jingu.skills.sources.folders import is_python

_DETAILED_KINDS, _SHOWN_CASES, _SHOWN_RUNS = 4, 4, 5

# Characters. All of it comes to about 120,000 at most.
_CODE, _DATA_FILE = 60_000, 3000
_FAILING_PAGE, _GOOD_PAGE, _OTHER_READS = 12_000, 4000, 2000
_VALUE, _SHORT_VALUE, _TRACEBACK = 1500, 400, 4000


class Briefing:
    def __init__(self, viewer: FileViewer, found: Findings, examples: Examples) -> None:
        self._viewer, self._found, self._examples = viewer, found, examples
        self.whole_files: list[str] = []
        self._failures = examples.named("F")
        scripts = [example.scenario["input"]["script"] for example in self._failures if found.live.is_scripts]
        self._starts = [path for path in scripts or [found.live.folder["main"]] if path in found.sources]
        self._terms = " ".join(_literals(found.sources[path]) for path in self._modules())

    async def first_message(self, history: list[Change], unanswered: list[Decision]) -> str:
        failures, last_good = await self._failures_by_kind()
        sections = {
            "What it must do": self._description(),
            "The owner's instructions: follow them, and ask if one contradicts the description": "\n".join(
                self._owners_words(history)
            ),
            "The live code": self._files(),
            "The last good run before the first failure": last_good,
            "What goes wrong": failures,
            "What must keep working": await self._good_examples(),
            "Earlier attempts, not to be repeated": "\n\n".join(self._earlier_attempts(history)),
            "Questions that the owner has yet to answer": "\n".join(
                quote("Asked", q["detail"]) for q in unanswered
            ),
        }
        parts = [f"## {title}\n{text}" for title, text in sections.items() if text]
        return "\n\n".join([*parts, "Find the cause, and fix it."])

    def _description(self) -> str:
        skill, live = self._found.skill, self._found.live
        granted = f"\nIts permissions: {show(skill['permissions'], _VALUE)}" if skill["permissions"] else ""
        if not live.is_scripts:
            return f"Description of `{live.signature['entry']}`:\n{skill['description'] or skill['name']}{granted}"
        names = tuple(path.rpartition("/")[2] for path in self._starts)
        instructions = fenced(excerpt(live.text, Clues(names), 2 * _DATA_FILE), "markdown")
        return f"The script is used by this playbook, which you cannot edit:\n{instructions}{granted}"

    def _owners_words(self, history: list[Change]) -> list[str]:
        """Returns what the owner wrote. Only this text and the description are given as instructions."""
        words = []
        for example in self._examples.by_name.values():
            case, run = example.case, example.run
            if case and case["trusted"] and "criteria" in case:
                words.append(f"- On {example.name}: {case['criteria']}")
            elif run and run["source"] == "owner" and run["grade"] == "bad":
                words.append(f"- On {example.name}: {run['verdict']['reason']}")
        reverted = [change for change in history if change["state"] == "reverted"]
        words += [f"- On an earlier fix: {change['reason']}" for change in reverted[:3]]
        for item in self._found.skill.get("clarifications", []):
            words.append(f"- {quote('Asked', item['question'])}\n  The owner answered: {item['answer']}")
        return words

    def _earlier_attempts(self, history: list[Change]) -> list[str]:
        undone = [change for change in history if change["state"] != "rejected"][:3]
        rejected = [change for change in history if change["state"] == "rejected" and change["diff"]][:2]
        attempts = []
        for change in undone + rejected:
            lines = [
                f"This was {change['state'].replace('_', ' ')}:",
                fenced(clip(change["diff"], 800), "diff"),
            ]
            if change["state"] == "rolled_back" and not self._examples.quotes_held_back(change["reason"]):
                lines.append(quote("Why", change["reason"], 500))
            attempts.append("\n".join(lines))
        return attempts

    def _files(self) -> str:
        """Shows the files that matter, and notes in `whole_files` those that are not cut."""
        sources, modules, room = self._found.sources, self._modules(), _CODE
        code = "\n".join(sources[path] for path in modules)
        data = [path for path in sources if not is_python(path) and self._is_used(path, code)]
        parts, whole = [], self.whole_files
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
            parts.append(f"Installed, and free to import: {clip(', '.join(folder['lock']), _VALUE)}")
        return "\n\n".join(parts)

    def _modules(self) -> list[str]:
        """Returns the files that are run, then those that failed, then the rest of what they import."""
        sources = self._found.sources
        failures = [example.before.outcome.failure for example in self._failures]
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
        for failure in (example.before.outcome.failure for example in self._failures):
            if failure and failure.line and (failure.file or main) == path:
                offset = len("\n".join(text.split("\n")[: failure.line]))
                start = text.rfind("\n", 0, max(0, offset - limit // 2)) + 1
                return text[start : start + limit]
        return text[:limit]

    async def _failures_by_kind(self) -> tuple[str, str]:
        """Shows one failure of each kind in full and the others in brief. Also returns the last good run."""
        parts, last_good = [], ""
        for position, (first, *others) in enumerate(self._examples.failures):
            if position >= _DETAILED_KINDS:
                parts.append(await self._list([first, *others]))
                continue
            if position == 0:
                given, last_good = await self._beside_last_good(first)
            else:
                given = await self._given(first, self._clues(first), _OTHER_READS)
            result, demand = await self.result(first.before, _VALUE), await self._demand(first, _VALUE)
            parts.append("\n".join([f"### {first.name}", *given, *result, *demand]))
            if others:
                parts.append(f"Of the same kind as {first.name}:\n{await self._list(others, like=first)}")
        if unlisted := len(self._found.faults) - len(self._failures):
            parts.append(f"It has {count(unlisted, 'more failure')}, not shown.")
        return "\n\n".join(parts), last_good

    async def _beside_last_good(self, failure: Example) -> tuple[list[str], str]:
        """Returns what the failure was given, and the last good run with what that was given."""
        good, clues = self._examples.last_good, self._clues(failure)
        if good is None:
            return await self._given(failure, clues, _FAILING_PAGE), ""
        output = good.before.outcome.output
        answer = Clues(values_in(output), self._terms)
        then = await self._given(good, answer, _GOOD_PAGE, like=failure)
        if page := _main_text(good, like=failure):
            around = await asyncio.to_thread(excerpt, page, answer, _GOOD_PAGE // 2)
            clues = replace(clues, values=(*clues.values, *answer.values), earlier=page, surroundings=around)
        shown = [f"### {good.name}", *then, await self._quote("It returned", output, _VALUE)]
        return await self._given(failure, clues, _FAILING_PAGE), "\n".join(shown)

    async def _given(
        self, example: Example, clues: Clues, limit: int, like: Example | None = None
    ) -> list[str]:
        """Shows an example's input and reads. Its main page or long argument gets `limit` characters."""
        given, calls = example.scenario["input"], example.scenario["calls"]
        long = _long_arguments(example)
        lines = [await self._quote("Input", given | dict.fromkeys(long, "(below)"), _VALUE)]
        for name, text in long.items():
            passages = await asyncio.to_thread(excerpt, text, clues, limit // len(long))
            lines.append(quote_page(f"Its argument {show(name)}, of {len(text):,} characters", passages))
        main = _main_read(example, like)
        lines += await asyncio.to_thread(
            quote_reads, [c for c in calls if c is not main], clues, _OTHER_READS
        )
        return lines + (await asyncio.to_thread(quote_read, main, clues, limit) if main else [])

    def _clues(self, example: Example) -> Clues:
        failure, expected = example.before.outcome.failure, example.case and example.case.get("expected")
        # An error often quotes the text that the code could not handle.
        quoted = failure.message.replace('"', "'").split("'")[1::2] if failure else []
        return Clues(values_in(expected, example.before.outcome.output, quoted), self._terms)

    async def _good_examples(self) -> str:
        examples = self._examples
        cases = [example for example in examples.named("C") if example is not examples.last_good]
        runs = [example for example in examples.named("R") if example is not examples.last_good]
        shown = cases[:_SHOWN_CASES] + runs[:_SHOWN_RUNS]
        lines = [await self._list(shown)] if shown else []
        if runs:
            lines.append(
                "Nobody has checked the runs R1, R2 and so on, but their answers were probably right."
            )
        if more := cases[_SHOWN_CASES:] + runs[_SHOWN_RUNS:]:
            lines.append(f"The tools can also reach {', '.join(example.name for example in more)}.")
        if examples.held_back:
            lines.append(f"Held back from you: {count(len(examples.held_back), 'case')}.")
        return "\n".join(lines)

    async def _list(self, examples: list[Example], like: Example | None = None) -> str:
        """Shows examples in brief. Those that look the same share a line."""
        names: dict[str, list[str]] = {}
        for example in examples:
            names.setdefault(await self._in_brief(example, like), []).append(example.name)
        return "\n".join(f"{', '.join(same)}. {line}" for line, same in names.items())

    async def _in_brief(self, example: Example, like: Example | None = None) -> str:
        """Shows an example on one line, without what it shares with `like`."""
        parts = [await self._quote("Input", example.scenario["input"], _SHORT_VALUE)]
        if example.before.ok:
            parts.append(await self._quote("It returns", example.before.outcome.output, _SHORT_VALUE))
        elif not (like and like.before.shown() == example.before.shown()):
            parts.append(quote("It raises", example.before.shown()))
        demand = await self._demand(example, _SHORT_VALUE) if example.is_failure else []
        if like and not example.case and demand == await self._demand(like, _SHORT_VALUE):
            demand = []
        return " ".join([*parts, *demand])

    async def compare(self, example: Example, replay: Replay) -> list[str]:
        """Shows what a patch gives for an example, beside what is wanted."""
        lines = [f"{example.name}. {await self._quote('Input', example.scenario['input'], _SHORT_VALUE)}"]
        if example.case or example.is_failure:
            lines += await self._demand(example, _VALUE)
        else:
            lines.append(await self._quote("Before the patch", example.before.outcome.output, _VALUE))
        return [*lines, *await self.result(replay, _VALUE)]

    async def result(self, replay: Replay, limit: int) -> list[str]:
        """Shows what a replay returned or how it failed, and what it printed."""
        failure = replay.outcome.failure
        if failure is None:
            lines = [await self._quote("It returns", replay.outcome.output, limit)]
        else:
            where = f" at line {failure.line}" if failure.line else ""
            where += f" of {failure.file}" if failure.line and failure.file else ""
            lines = [quote(f"It fails{where}", replay.shown(500))]
            if trace := failure.traceback.replace(f"{failure.type}: {failure.message}\n", ""):
                lines.append(quote_page("Traceback", trace[-_TRACEBACK:]))
        if printed := replay.outcome.printed:
            lines.append(
                quote_page("It printed" if len(printed) <= limit else "It printed last", printed[-limit:])
            )
        return lines

    async def _demand(self, example: Example, limit: int) -> list[str]:
        """Shows what is asked of an example. Feedback from anyone but the owner is data."""
        case, run = example.case, example.run
        lines = [await self._label(case, limit)] if case else []
        if run and run["source"] != "owner" and example.before.ok and not (case and "criteria" in case):
            lines.append(quote("Why that is taken to be wrong", run["verdict"]["reason"], 500))
        return lines or (["The owner says that this is wrong."] if example.before.ok else [])

    async def _label(self, case: Case, limit: int) -> str:
        source = "" if case["trusted"] else " (not confirmed by the owner)"
        if "expected" in case:
            return await self._quote(f"Expected{source}", case["expected"], limit)
        if "raises" in case:
            return quote(f"It must raise{source}", case["raises"])
        return (
            "See the owner's instructions."
            if case["trusted"]
            else quote(f"Feedback{source}", case["criteria"])
        )

    async def _quote(self, label: str, value: Any, limit: int) -> str:
        """Quotes a value with the start of its files' text."""
        described = await self._viewer.describe(value, 2 * limit)
        return quote(label, described, limit if described == value else 4 * limit)


def _long_arguments(example: Example) -> dict[str, str]:
    given = example.scenario["input"]
    return {name: text for name, text in given.items() if isinstance(text, str) and len(text) > _VALUE // 2}


def _main_read(example: Example, like: Example | None = None) -> Call | None:
    """Returns the last page that an example read, or the one with the same address as the last of `like`."""
    pages = [call for call in reversed(example.scenario["calls"]) if page_of(call)]
    other = _main_read(like) if like else None
    same = [call for call in pages if other and call["args"]["url"] == other["args"]["url"]]
    return next(iter(same or pages), None)


def _main_text(example: Example, like: Example) -> str:
    call = _main_read(example, like)
    return (page_of(call) or "") if call else "\n".join(_long_arguments(example).values())


def _literals(source: str) -> str:
    """Returns the strings in a source, which name what it looks for."""
    with suppress(SyntaxError):
        tree = parse(source)
        prose = {node.value for node in docstrings(tree)}
        constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in prose)
        return " ".join(node.value for node in constants if isinstance(node.value, str))
    return ""
