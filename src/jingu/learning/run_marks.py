"""The tool `mark_run`: stores what the owner says of a skill's run as its verdict, and often as a trusted case."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jingu.agent.history import DATA_WARNING
from jingu.agent.records import Step, Task
from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.learning.reviews import Reviews
from jingu.learning.tasks import EDIT_SKILL, MARK_RUN, answers_before, load_task, parsed, runs_of
from jingu.platform.base import Platform
from jingu.platform.errors import Forbidden, Invalid, NotFound
from jingu.platform.language import tr
from jingu.platform.values import clip, read_typed, show
from jingu.sandbox.compare import same
from jingu.sandbox.schema import Schema, mismatch
from jingu.skills.execution.replay import as_recorded, result_of, wanted
from jingu.skills.library import Library
from jingu.skills.records import Case, Run
from jingu.skills.test_cases.right_answers import output_schema

_RUNS_LISTED = 10
_VALUE_CHARS = 200
_DESCRIPTION = f"""\
Record that the owner says a skill's output below was wrong, or has checked that it is right. This becomes a test \
that the skill must always pass, and a wrong skill is then repaired. If wrong, add what the owner said and no guess \
of yours: `expected` (the whole value that this run should have returned, in the output's own type, shape and \
units), or `error` (the exception that it should have raised, such as ValueError), and `note` (why, or \
what a right output is like). Do not call it for thanks, a doubt, a what-if, a one-off exception, others' words \
that the owner only reports, or a complaint about something else. If the input was wrong (the owner's slip or yours), \
just run the skill again. If the rule itself changes from now on, use {EDIT_SKILL}. Runs, oldest first:"""


@dataclass(frozen=True)
class _Mark:
    task: Task
    """The task that made the run."""
    run: Run
    feedback: dict[str, Any]
    """As `Feedback.give` takes it."""
    earlier: Case | None
    """The trusted case for the same input that it contradicts."""


class RunMarks:
    def __init__(self, platform: Platform, library: Library, reviews: Reviews) -> None:
        self._store, self._library, self._reviews = platform.store, library, reviews

    async def offer(self, scope: ToolScope) -> Sequence[Tool]:
        """Offers the tool if earlier turns ran a skill. The task's own runs are left out, so the list holds still."""
        runs = await self._runs_before(scope)
        if not runs:
            return []
        lines = [_describe(label, step) for label, (_, step) in runs.items()]
        schema = parameters(
            "run", "right", run="string", right="boolean", expected={}, error="string", note="string"
        )
        description = "\n".join([_DESCRIPTION, *lines])
        return [
            Tool(MARK_RUN, description, schema, self._store_mark, "reversible", self._rate, owner_only=True)
        ]

    async def _runs_before(self, scope: ToolScope) -> dict[str, tuple[Task, Step]]:
        """Returns the latest runs of earlier turns, oldest first, by the end of their ids."""
        tasks = reversed(await answers_before(self._store, scope.task))
        runs = [(task, step) for task in tasks for step in runs_of(task)]
        return {step["ref"][-6:]: (task, step) for task, step in runs[-_RUNS_LISTED:]}

    async def _read(self, arguments: Arguments, scope: ToolScope) -> _Mark:
        runs = await self._runs_before(scope)
        if (label := arguments["run"].strip()) not in runs:
            raise NotFound(f"There is no run {clip(label, 40)!r} here. There are: {', '.join(runs)}.")
        task, step = runs[label]
        run = await self._library.runs.get(step["ref"])
        feedback = await self._feedback(run, arguments)
        if scope.private and not run["private"] and len(feedback) > 1:
            raise Forbidden(
                "That run is not private, so no value or note from this conversation can go with it."
            )
        case = await self._library.cases.stored.find(run["scene_id"])
        trusted = case is not None and case["trusted"] and case["state"] == "active"
        return _Mark(
            task, run, feedback, case if case and trusted and _contradicts(feedback, case, run) else None
        )

    async def _feedback(self, run: Run, arguments: Arguments) -> dict[str, Any]:
        feedback: dict[str, Any] = {"ok": arguments["right"]}
        if (expected := arguments.get("expected")) is not None:
            schema = await output_schema(self._library.ledger, run["skill"])
            feedback["expected"] = _in_output_type(expected, schema, run.get("output"))
        if error := arguments.get("error", "").strip():
            if "expected" in feedback or feedback["ok"] or not error.isidentifier():
                raise Invalid("`error` is an exception's name alone, for a wrong run with no `expected`.")
            if run.get("error", {}).get("type") == error:
                raise Invalid(f"The run did raise {error}, so nothing was stored.")
            feedback["raises"] = error
        if note := arguments.get("note", "").strip():
            feedback["note"] = note
        return feedback

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        mark = await self._read(arguments, scope)
        run, expected = mark.run, mark.feedback.get("expected")
        if mark.feedback["ok"]:
            summary = tr("Mark a run of {skill} right.", skill=run["skill"])
        else:
            summary = tr("Mark a run of {skill} wrong.", skill=run["skill"])
        detail = f"For {show(run['input'], 500)} it gave {as_recorded(run).shown(500)}."
        if mark.earlier:
            summary += tr(" That overrules your case that asks for {value}.", value=wanted(mark.earlier, 100))
            return Risk("irreversible", summary, f"{detail}\nThe case asks for {wanted(mark.earlier, 500)}.")
        output = run.get("output")
        if (
            isinstance(output, dict)
            and isinstance(expected, dict)
            and (lost := output.keys() - expected.keys())
        ):
            summary += tr(" It would have to leave out {fields}.", fields=show(sorted(lost)))
            return Risk("irreversible", summary, detail)
        return Risk("reversible", summary, detail)

    async def _store_mark(self, arguments: Arguments, scope: ToolScope) -> str:
        mark, message = await self._read(arguments, scope), await load_task(self._store, scope.task)
        assert message is not None
        run, case = await self._library.feedback.give(
            mark.run["id"],
            {**mark.feedback, "replace": bool(mark.earlier) or None},
            actor=message["actor"],
            trusted=True,
        )
        if run["grade"] == "bad":
            await self._reviews.record_owner_verdict(mark.task, message, right=False, blame="skill")
        lines = [f"Marked the run of {run['skill']} {'right' if mark.feedback['ok'] else 'wrong'}."]
        if case:
            lines.append(f"Stored a trusted case: for {show(case['input'])} it must give {wanted(case)}.")
        elif mark.feedback == {"ok": False}:
            lines.append("No case was stored. Ask the owner what it should have given.")
        else:
            lines.append("No case was stored, since this run cannot serve as a test.")
        if mark.earlier:
            lines.append(f"The case that asked for {wanted(mark.earlier)} is kept in the history.")
        if run["grade"] == "bad":
            then = f"a repair starts by itself, with no {EDIT_SKILL}, and the digest will report any"
            if (await self._library.ledger.get(run["skill"]))["policy"] == "off":
                then = f"its policy is off, so no repair is tried. If the owner wants one, use {EDIT_SKILL}"
            lines.append(f"The skill has not changed: {then}.")
        return " ".join(lines)


def _describe(label: str, step: Step) -> str:
    """Returns a run in one line. Text from outside stays out of the tool's description."""
    output = step.get("output", "")
    gave = "text from outside" if DATA_WARNING in output else clip(" ".join(output.split()), _VALUE_CHARS)
    return f"{label}: {step['tool']} {show(parsed(step['arguments']), _VALUE_CHARS)} gave {gave}"


def _in_output_type(value: Any, schema: Schema, output: Any) -> Any:
    """Returns the value in the skill's return type, or in its output's if it declares none. Raises `Invalid`."""
    kinds = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
    if not schema and type(output) in kinds:
        schema = {"type": [kinds[type(output)], "null"]}
    if isinstance(value, str) and (
        mismatch(schema, value) or (value == "null" and not mismatch(schema, None))
    ):
        value = read_typed(value)
    elif type(value) is int and mismatch(schema, value) and isinstance(output, str):
        value = str(value)
    if problem := mismatch(schema, value, "expected"):
        raise Invalid(f"The skill cannot return that, so nothing was stored: {problem}")
    return value


def _contradicts(feedback: dict[str, Any], case: Case, run: Run) -> bool:
    """Returns whether the feedback would replace the case with another demand, or retire it."""
    if "expected" in feedback:
        return "expected" not in case or not same(feedback["expected"], case["expected"])
    if "raises" in feedback:
        return bool(case.get("raises") != feedback["raises"])
    passed = result_of(case, as_recorded(run)) == "passed"
    if feedback["ok"]:
        return not passed
    return case.get("criteria") != feedback["note"] if "note" in feedback else passed
