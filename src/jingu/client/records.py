"""The server's answers for skills, runs and changes, and how a notebook shows them.

Each is the dictionary that its route returned, so a new member needs no change here.
The main members are also attributes.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

from jingu.client.errors import ApiError
from jingu.client.files import files_by_name, stored_files
from jingu.client.markup import Html, badge, dim, div, folded, join, mono, note, page, table, ticked
from jingu.client.values import clip, count, printable, show

T = TypeVar("T")
GRADE_WORDS = {"good": "right", "bad": "wrong", "unknown": "unjudged", "caller": "bad input"}
_MAX_ROWS = 100


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def _record(cls: type[T]) -> type[T]:
    return dataclass(frozen=True, repr=False)(cls)


@_record
class Record(dict[str, Any]):
    raw: dict[str, Any] = field(compare=False)
    HEADS: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        self.update(self.raw)

    @classmethod
    def of(cls, raw: dict[str, Any]) -> Self:
        """Wrap an answer. An attribute whose member the server left out is None."""
        values = {f.name: raw.get(f.name) for f in dataclasses.fields(cls)} | {"raw": raw}
        if moment := values.get("at"):
            values["at"] = datetime.fromtimestamp(moment).astimezone()  # type: ignore[arg-type]
        return cls(**values)  # type: ignore[arg-type]

    def row(self) -> tuple[object, ...]:
        """Returns its cells under `HEADS`."""
        return ()

    def html(self) -> Html:
        return table(self.HEADS, [self.row()])

    def _repr_html_(self) -> str:
        return str(page(self.html()))


R = TypeVar("R", bound=Record)


class Records(list[R]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        if not self:
            return str(page(dim("None.")))
        rest = dim(f"and {len(self) - _MAX_ROWS:,} more") if len(self) > _MAX_ROWS else ""
        return str(page(table(self[0].HEADS, (item.row() for item in self[:_MAX_ROWS])), rest))


def when(moment: datetime) -> str:
    return f"{moment:%b} {moment.day}, {moment:%H:%M}"


def arguments(values: Mapping[str, Any], limit: int = 80) -> str:
    return printable(
        clip(
            ", ".join(f"{name}={show(files_by_name(value), limit)}" for name, value in values.items()), limit
        )
    )


def error_place(error: Mapping[str, Any]) -> str:
    """Returns ` (helper.py, line 3)`, or as much of it as is known."""
    parts = [error.get("file"), error.get("line") and f"line {error['line']}"]
    return f" ({', '.join(filter(None, parts))})" if any(parts) else ""


def differences(items: Iterable[Mapping[str, Any]]) -> Html:
    rows = ([mono(item[part]) for part in ("input", "before", "after")] for item in items)
    return table(("Input", "Before", "After"), rows)


def blast_radius(blast: Mapping[str, Any]) -> Html:
    """Shows what replaying stored runs showed."""
    if not blast["replayed"]:
        return div("dim", "There were no stored runs to replay.")
    words = f"{blast['changed'] or 'None'} of {count(blast['replayed'], 'replayed run')} would answer differently."
    if blast["changed_writes"]:
        words += f" {blast['changed_writes']} would write something else."
    if blast["unproven"]:
        words += f" {blast['unproven']} could not be proven, for want of a recorded answer."
    return join(div("", words), differences(blast["examples"]) if blast["examples"] else "")


@_record
class Skill(Record):
    name: str
    kind: str
    description: str
    version: int
    version_author: str
    status: str
    policy: str
    private: bool
    timeout_s: float | None
    permissions: dict[str, Any]
    change: str | None
    proposal: str | None
    source: str | None
    entry: str | None
    input_schema: dict[str, Any] | None
    output_schema: dict[str, Any] | None
    markdown: str | None
    prompt: str | None
    runtime: str
    """`plain` or `full`."""
    dependencies: list[str]
    """With exact versions."""
    main: str
    files: list[dict[str, Any]]
    """Its other files, each `{path, size, sha256, executable}`."""
    published: dict[str, Any] | None = field(compare=False)
    """After `publish` or `restore`: its `outcome`, the fixes and cases that were kept, and `notes` that say so."""
    HEADS = ("Skill", "Version", "Status", "Description")

    @property
    def text(self) -> str:
        """Its source, its SKILL.md or its prompt."""
        return self.source or self.markdown or self.prompt or ""

    @property
    def notes(self) -> list[str]:
        """What the publish or restore that returned it kept, merged or dropped."""
        return list((self.published or {}).get("notes", ()))

    @property
    def signature(self) -> str:
        names = ", ".join((self.input_schema or {}).get("properties", ()))
        return f"{self.name}({names})" if self.kind != "playbook" else self.name

    def __repr__(self) -> str:
        return f"<Skill {self.signature} v{self.version} {self.status}: {show(self.description, 60)}>"

    def row(self) -> tuple[object, ...]:
        return mono(self.signature), self.version, badge(self.status), clip(self.description, 120)

    def html(self) -> Html:
        facts = (
            f"Version {self.version} by {self.version_author} · policy {self.policy} · runtime {self.runtime}"
        )
        return join(
            div("title", self.signature, " ", badge(self.status)),
            div("text", self.description),
            note("warn", "\n".join(self.notes)) if self.notes else "",
            div("dim", facts, f" · may use {arguments(self.permissions, 300)}" if self.permissions else ""),
            folded("Dependencies", mono(", ".join(self.dependencies))) if self.dependencies else "",
            folded("Files", mono(", ".join(file["path"] for file in self.files))) if self.files else "",
            folded("Source", div("source mono", self.text.rstrip())),
        )


@_record
class Version(Record):
    skill: str
    number: int
    parent: int | None
    author: str
    at: datetime
    text: str
    change: str
    """The change that made it, or ''."""
    HEADS = ("Version", "Author", "Made", "From")

    @property
    def files(self) -> list[dict[str, Any]]:
        """Its other files, each `{path, size, sha256, executable}`."""
        return list(self.raw["folder"]["files"])

    def __repr__(self) -> str:
        return f"<Version {self.number} of {self.skill} by {self.author}, {when(self.at)}>"

    def row(self) -> tuple[object, ...]:
        return self.number, self.author, when(self.at), self.parent or ""

    def html(self) -> Html:
        return join(table(self.HEADS, [self.row()]), div("source mono", self.text.rstrip()))


@_record
class Run(Record):
    id: str
    trace_id: str
    skill: str
    version: int
    at: datetime
    status: str
    input: dict[str, Any]
    output: Any
    error: dict[str, Any] | None
    printed: str | None
    seconds: float
    verdict: dict[str, Any] | None
    grade: str | None
    HEADS = ("When", "Skill", "Input", "Answer", "Verdict")

    @property
    def files(self) -> list[dict[str, Any]]:
        """The files in its output, each `{name, size, sha256, url}`. `Client.read` and `Client.save` fetch them."""
        return stored_files(self.output)

    @property
    def notes(self) -> list[str]:
        """What to know of the output, such as that a NaN became None."""
        return list(self.raw.get("notes", ()))

    @property
    def is_script(self) -> bool:
        """Whether a playbook's script ran to its end, so that `output` is `{exit_code, stdout, stderr, files}`."""
        streams = {"exit_code", "stdout", "stderr", "files"}
        return isinstance(self.output, dict) and self.output.keys() == streams and "script" in self.input

    def answer(self, limit: int = 80) -> str:
        """Returns the output, or the error and its line, in short."""
        if self.status == "running":
            return "still running"
        if not self.error:
            return show(files_by_name(self.output), limit)
        return printable(
            clip(f"{self.error['type']}: {self.error['message']}", limit) + error_place(self.error)
        )

    @property
    def mark(self) -> str:
        """The verdict in a word."""
        if self.status == "running":
            return "running"
        return GRADE_WORDS.get(self.grade or "unknown", self.grade or "")

    def __repr__(self) -> str:
        printed = f", printed {show(self.printed.rstrip(), 200)}" if self.printed else ""
        call = f"{self.skill}({arguments(self.input)})"
        return f"<Run {call} -> {self.answer()}, v{self.version}, {self.mark}{printed}>"

    def printout(self, limit: int) -> Html:
        """Shows what the run printed, if anything."""
        return join(
            div("source", div("dim", "Printed"), mono(clip(self.printed.rstrip(), limit)))
            if self.printed
            else ""
        )

    def row(self) -> tuple[object, ...]:
        skill = join(self.skill, dim(f" v{self.version}"))
        answer = join(mono(self.answer()), self.printout(200))
        return dim(when(self.at)), skill, mono(arguments(self.input)), answer, badge(self.mark)

    def html(self) -> Html:
        facts = f"{self.skill}({arguments(self.input, 200)}) · version {self.version} · {self.seconds * 1000:,.1f} ms "
        trace = (self.error or {}).get("traceback")
        return join(
            note("bad" if self.error else "plain", mono(self.answer(4000))),
            self.printout(4000),
            *(note("warn", text) for text in self.notes),
            folded("Traceback", div("source mono", trace)) if trace else "",
            div("dim", facts, badge(self.mark)),
        )


class RunFailed(ApiError):
    """The skill was run and gave an error. `run.error` has its cause, type, message, line, file and traceback."""

    @property
    def run(self) -> Run:
        return Run.of(self.problem["run"])

    def __init__(self, status: int, detail: str, problem: dict[str, Any]) -> None:
        super().__init__(status, detail, problem)
        if printed := problem["run"].get("printed"):
            self.add_note(f"It printed:\n{printable(printed.rstrip()[-2000:])}")


@_record
class Case(Record):
    id: str
    skill: str
    input: dict[str, Any]
    expected: Any
    raises: str | None
    criteria: str | None
    trusted: bool
    state: str
    author: str
    HEADS = ("Case", "Input", "Must give", "Trusted")

    @property
    def demand(self) -> str:
        if self.raises:
            return f"the error {printable(self.raises)}"
        return (
            f"an answer that meets {show(self.criteria)}"
            if self.criteria
            else show(files_by_name(self.expected))
        )

    def __repr__(self) -> str:
        return f"<Case {self.skill}({arguments(self.input)}) -> {self.demand}{'' if self.trusted else ', untrusted'}>"

    def row(self) -> tuple[object, ...]:
        trusted = "yes" if self.trusted else "no"
        return dim(self.id[:8]), mono(arguments(self.input)), mono(self.demand), trusted


@_record
class Change(Record):
    id: str
    skill: str
    at: datetime
    state: str
    reason: str
    proposer: str
    summary: str
    base_version: int
    version: int | None
    source: str
    diff: str
    reflection: str
    evidence: dict[str, Any]
    HEADS = ("When", "Skill", "State", "Summary")

    def __repr__(self) -> str:
        return f"<Change {self.id} to {self.skill}, {self.state}: {show(self.summary or self.reason)}>"

    def row(self) -> tuple[object, ...]:
        return (
            dim(when(self.at)),
            self.skill,
            badge(self.state),
            ticked(clip(self.summary or self.reason, 200)),
        )

    def html(self, diff: Html | None = None) -> Html:
        proof = self.evidence
        made = f" → {self.version}" if self.version else ""
        facts = f"Version {self.base_version}{made} · proposer: {self.proposer} · {when(self.at)}"
        passed = f"Trusted cases passed: {proof['passed_before']} of {proof['trusted_cases']} before"
        checks = [
            (badge("passed" if c["passed"] else "failed"), c["name"], c["detail"]) for c in proof["checks"]
        ]
        good = sum(check["passed"] for check in proof["checks"])
        return join(
            div("title", self.skill, " ", badge(self.state)),
            div("text", ticked(self.summary)),
            div("dim text", facts, f" · {self.reason}" if self.reason else ""),
            *(note("warn", lack) for lack in proof["lacks"] if lack not in self.reason),
            div("head", "What changes"),
            diff or div("source mono", self.diff.rstrip()),
            div("head", "Evidence"),
            div("", f"{passed}, {proof['passed_after']} after."),
            differences(proof["fixed"]) if proof["fixed"] else "",
            div("head", "Effect on past runs"),
            blast_radius(proof["blast_radius"]),
            folded(f"The gate: {good} of {count(len(checks), 'check')} passed", table((), checks)),
            folded("What went wrong", div("text", self.reflection)) if self.reflection else "",
        )


@_record
class Improvement(Record):
    """The end of an attempt: a change, or the reason that there is none."""

    change: Change | None
    reason: str

    def __repr__(self) -> str:
        return f"<{printable(self._no_fix)}>" if self._no_fix else repr(self.change)

    @property
    def _no_fix(self) -> str:
        if not self.change:
            return f"No fix was made. {self.reason.removeprefix('No fix was found. ')}"
        return f"No fix was found: the candidate was rejected. {self.change.reason}" * (
            self.change.state == "rejected"
        )

    def html(self) -> Html:
        change = table(Change.HEADS, [self.change.row()]) if self.change else ""
        return join(note("warn", ticked(self._no_fix)) if self._no_fix else "", change)


@_record
class Decision(Record):
    id: str
    skill: str
    at: datetime
    kind: str
    question: str
    detail: str
    choices: list[dict[str, str]]
    """Each has a `key` and a `label`, and `asks` if it takes a value."""
    state: str
    result: str
    HEADS = ("Skill", "Question", "Choices", "State")

    def __repr__(self) -> str:
        keys = "/".join(choice["key"] for choice in self.choices)
        return f"<Decision {self.id}, {self.state}: {show(self.question, 120)} [{keys}]>"

    def row(self) -> tuple[object, ...]:
        choices = join(*(div("", mono(choice["key"]), " ", dim(choice["label"])) for choice in self.choices))
        return self.skill, join(self.question, div("mono", self.detail)), choices, badge(self.state)


@_record
class Preview(Record):
    """What publishing would do."""

    live_version: int | None
    unchanged: bool
    diff: str
    cases: list[dict[str, Any]]
    blast_radius: dict[str, Any]
    published: dict[str, Any]

    @property
    def ok(self) -> bool:
        """No case stands in the way of publishing."""
        return not any(case["blocks"] for case in self.cases)

    @property
    def tally(self) -> str:
        passed = sum(case["result"] == "passed" for case in self.cases)
        return f"{passed} of {count(len(self.cases), 'case')} passed" if self.cases else "no cases"

    def __repr__(self) -> str:
        blast = self.blast_radius
        return (
            f"<Preview: {self.tally}, {blast['changed']} of {count(blast['replayed'], 'run')} would change>"
        )

    def html(self) -> Html:
        rows = [
            (badge(case["result"]), *(mono(case[part]) for part in ("input", "expected", "got")))
            for case in sorted(self.cases, key=lambda case: case["result"] == "passed")[:_MAX_ROWS]
        ]
        return join(
            div("title", f"Preview: {self.tally}"),
            table(("", "Input", "Must give", "Gave"), rows) if rows else "",
            div("source mono", self.diff.rstrip() or "The source is unchanged."),
            "" if self.unchanged else blast_radius(self.blast_radius),
        )
