"""A cell on its way to being published: its trial, and what publishing it would do."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from jingu.client import ApiError, Client, ClientError, Skill
from jingu.client.bundle import own_modules
from jingu.client.frames import Frame, frame_cases
from jingu.client.markup import (
    Html,
    badge,
    dim,
    div,
    folded,
    join,
    mono,
    note,
    page,
    side_by_side,
    table,
    ticked,
)
from jingu.client.records import blast_radius
from jingu.client.values import clip, count, dumps, printable, show
from jingu.notebooks.cell import FIRST_LINE, read_cell, read_prompt_cell

T = TypeVar("T")
_MAX_FAILURES, _MAX_PASSES = 30, 200


@dataclass(frozen=True)
class Options:
    """What the first line of a cell asks for."""

    name: str
    is_prompt: bool = False
    publish: bool = False
    force: bool = False
    trying: bool = False
    base: int = 0
    replace: int | None = None
    cases: Frame | None = None


class Draft:
    """Making one tries the cell on the server, which also says if it is out of date. Only `publish` stores."""

    def __init__(self, client: Client, text: str, options: Options, namespace: dict[str, Any]) -> None:
        self.name, self._client, self._options = options.name, client, options
        self.live = live = _find(client, self.name)
        self.version = live.version if live else 0
        self._live_source = live.text if live else ""
        self.cell = cell = (
            read_prompt_cell(text)
            if options.is_prompt
            else read_cell(text, namespace, live.entry if live else None)
        )
        if options.cases is not None:
            rows = frame_cases(options.cases, "" if options.is_prompt else cell.source, cell.entry)
            cell.cases += rows
            cell.case_lines += [0] * len(rows)
        self._modules = {} if options.is_prompt else own_modules(cell.source)
        self._holds_live = bool(live) and cell.holds(self._live_source)
        self._overwrite = options.replace == self.version
        self.conflict: dict[str, Any] | None = None
        """The server's refusal to merge. The preview is then of overwriting the live version."""
        try:
            self.preview = self._send(client.preview)
        except ApiError as error:
            if error.problem.get("confirm") != "overwrite":
                raise
            self.conflict, self._overwrite = error.problem, True
            self.preview = self._send(client.preview)
        self._as_written = self.preview.published["outcome"] not in ("stale", "merged")

    @property
    def ok(self) -> bool:
        """No failing case and no undefined name stands in the way of publishing."""
        return self.preview.ok and not (self.cell.undefined and self._as_written)

    def publish(self) -> tuple[str, str]:
        """Publishes what the trial showed, `ok` or not. Returns a tone, and what was done."""
        if (live := _find(self._client, self.name)) and live.version != self.version:
            raise ClientError(
                f"Nothing was published: version {live.version} went live after this trial. "
                "Run the cell again to see how it differs."
            )
        skill = self._send(self._client.publish, force=not self.preview.ok)
        done = f"Published: {self.name} version {skill.version} is live."
        if skill.version == self.version:
            done = f"No new version: {self.name} stays at version {skill.version}."
        warnings = list(skill.notes)
        warnings += [] if self.preview.ok else ["It fails cases."]
        warnings += (
            [] if self._as_written else [f"To go on from the live version, run `%skill load {self.name}`."]
        )
        return "warn" if warnings else "good", "\n".join([done, *warnings])

    def try_cases(self) -> dict[str, Any]:
        """Runs the cell on its cases with real model calls. See `Client.try_draft`."""
        return self._send(self._client.try_draft)

    def failure(self) -> ClientError:
        """Returns the error for a cell that is not `ok`."""
        if undefined := self._undefined():
            return self.cell.error(min(self.cell.undefined.values()), f"Not published. {undefined[0]}")
        first = next(case for case in self.preview.cases if case["blocks"])
        return self.cell.error(
            self._line(first) or self._declared_at(first),
            f"Not published. For {first['input']} it gives {first['got']}, not {first['expected']}. "
            "Fix it, or add --force and let Jingu try.",
        )

    @property
    def advice(self) -> str:
        return (
            f"Run `%skill load {self.name}` to start from the live version, "
            f"or add `--replace {self.version}` to overwrite it."
        )

    def _undefined(self) -> list[str]:
        return [
            f"{name!r} is not defined. Define it in this cell, or run the ordinary cell that does."
            for name in (self.cell.undefined if self._as_written else ())
        ]

    def _warnings(self) -> list[str]:
        if self.conflict:
            return [self.conflict["detail"], self.advice, *self._undefined()]
        notes = self.preview.published["notes"]
        if self._options.publish and (self.ok or self._options.force):
            # The publish that follows says them.
            return []
        lead = ["Publishing it would end like this:"] if notes else []
        return [*lead, *notes]

    def _send(self, send: Callable[..., T], **more: Any) -> T:
        cell, is_prompt = self.cell, self._options.is_prompt
        more["prompt" if is_prompt else "source"] = self._live_source if self._holds_live else cell.source
        more["surface"] = "a notebook"
        if self._options.base:
            more["started_from"] = self._options.base
        if cell.carried and cell.entry:
            more["entry"] = cell.entry
        if self._modules:
            held = self.live.files if self.live else []
            more["files"] = {
                f["path"]: {key: f[key] for key in ("sha256", "executable")} for f in held
            } | self._modules
        try:
            return send(name=self.name, cases=cell.cases, overwrite=self._overwrite, **more | cell.settings)
        except ApiError as error:
            if error.status != 422:
                raise
            raise self._in_cell(error) from None

    def _in_cell(self, error: ApiError) -> ClientError:
        detail, cell = error.detail, self.cell
        if case := re.match(r"Case (\d+): ", detail):
            line, given = cell.case_lines[int(case[1]) - 1], cell.cases[int(case[1]) - 1]["input"]
            return cell.error(line, ("" if line else f"The row {show(given)}: ") + detail[case.end() :])
        if error.problem.get("line") and not error.problem.get("file"):
            detail = re.sub(r"^[Ll]ine \d+: | \(line \d+\)", "", detail)
            if (at := self._in_source(error.problem)) and cell.from_source(at) == 0:
                text = clip(cell.source.split("\n")[at - 1].strip(), 200)
                detail += (
                    f"\nThat is in `{text}`, which came from another cell and runs again in the sandbox. "
                    "Make its value plain data such as a dict, or pass it as a parameter."
                )
            return cell.error(cell.from_source(at), detail)
        for module in error.problem.get("modules", ()):
            importing = re.compile(rf"\s*(import|from)\b.*\b{re.escape(module)}\b")
            found = next((n for n in cell.kept if n and importing.match(cell.lines[n - 1])), None)
            return cell.error(
                found, detail.replace("requirements.txt or in `dependencies`", "settings(dependencies=[...])")
            )
        for name, line in cell.setting_lines.items():
            words = "permission|host|method" if name == "permissions" else name
            if re.search(words, detail):
                return cell.error(line, detail)
        return error

    def _line(self, fault: dict[str, Any]) -> int | None:
        return self.cell.from_source(self._in_source(fault)) if self._as_written else None

    def _in_source(self, fault: dict[str, Any]) -> int | None:
        if not (line := fault["line"]) or fault.get("file"):
            return None
        # An unchanged cell is tried as the live text, which may start with blank lines.
        lead = self._live_source[: -len(self._live_source.lstrip())].count("\n") if self._holds_live else 0
        return int(max(line - lead, 1))

    def _declared_at(self, case: dict[str, Any]) -> int | None:
        # The server lists the cell's cases first and in order, but folds repeated ones into one,
        # and leaves out those that were corrected or retired since.
        left_out = tuple(kept["input"].rstrip("…") for kept in self.preview.published["cases"]["kept"])
        lines: dict[str, int] = {}
        for given, line in zip(self.cell.cases, self.cell.case_lines, strict=True):
            scenario = [
                sorted(given["input"].items()),
                *(given.get(part) for part in ("calls", "now", "seed")),
            ]
            if not dumps(given["input"], ascii=False).startswith(left_out):
                lines[repr(scenario)] = line
        return dict(enumerate(lines.values())).get(self.preview.cases.index(case))

    def _where(self, case: dict[str, Any]) -> str:
        declared, raised = self._declared_at(case), self._line(case)
        origin = (
            f"line {declared + FIRST_LINE - 1}"
            if declared
            else "stored"
            if declared is None
            else "data frame"
        )
        return origin + (f", raised at line {raised + FIRST_LINE - 1}" if raised else "")

    def _new_settings(self) -> Iterator[tuple[str, str, str]]:
        old, new = dict(self.live.raw if self.live else {}), dict(self.cell.settings)
        if self.preview.unchanged:
            new.pop("dependencies", None)
        if "permissions" in new:
            before, after = old.get("permissions", {}), new.pop("permissions")
            old, new = old | before, new | dict.fromkeys(before) | after
        for name, value in new.items():
            if (value or None) != (old.get(name) or None):
                yield name, show(old[name]) if old.get(name) else "none", show(value) if value else "none"

    @property
    def _standing(self) -> str:
        if not self.live:
            return "a new skill"
        if not self._as_written and self.preview.unchanged:
            return f"older than version {self.version}, which was tried in its place"
        return f"{'the same as' if self.preview.unchanged else 'compared with'} version {self.version}"

    @property
    def _tally(self) -> str:
        return "a prompt" if self._options.is_prompt else self.preview.tally

    def __repr__(self) -> str:
        lines = [f"{self.name}: {self._tally}, {self._standing}"]
        lines += self._warnings()
        lines += [
            f"{case['result']} ({self._where(case)}): {case['input']} gave {case['got']}, not {case['expected']}"
            for case in [case for case in self.preview.cases if case["result"] != "passed"][:_MAX_FAILURES]
        ]
        lines += [f"{name}: {before} -> {after}" for name, before, after in self._new_settings()]
        if self.live and not self.preview.unchanged:
            blast = self.preview.blast_radius
            lines += [
                self.preview.diff.rstrip(),
                f"{blast['changed']} of {count(blast['replayed'], 'run')} would change",
            ]
            lines += [f"  {item['input']}: {item['before']} -> {item['after']}" for item in blast["examples"]]
        return printable("\n".join(lines))

    def _repr_html_(self) -> str:
        passed = [case for case in self.preview.cases if case["result"] == "passed"]
        others = [case for case in self.preview.cases if case["result"] != "passed"]
        parts: list[object] = [div("title", self.name, dim(f" · {self._tally} · {self._standing}"))]
        if warnings := self._warnings():
            parts.append(note("warn", ticked("\n".join(warnings))))
        if self.conflict:
            for side, key in ((f"Version {self.version}", "live_diff"), ("This cell", "your_diff")):
                head = f"{side}, compared with version {self.conflict['base_version']}"
                parts += [div("head", head), div("source mono", self.conflict[key].rstrip())]
        if self.cell.carried:
            names = f"From other cells: {', '.join(self.cell.carried)}"
            parts.append(folded(names, div("source mono", self.cell.source.rstrip())))
        if self._modules:
            parts.append(div("dim", "Sent along: ", mono(", ".join(self._modules))))
        if self._options.is_prompt and not self.preview.cases:
            parts.append(div("dim", ticked("Its cases cost model calls. Add `--try` to run them.")))
        elif not self.preview.cases:
            parts.append(
                div("dim", "Jingu improves a skill against its cases. Add some: ", mono("assert run(2) == 4"))
            )
        elif len(self.preview.cases) <= 8:
            parts.append(self._case_table(others + passed))
        else:
            parts.append(self._case_table(others[:_MAX_FAILURES]) if others else "")
            parts.append(
                folded(f"{len(passed)} passed", self._case_table(passed[:_MAX_PASSES])) if passed else ""
            )
        settings = [(name, mono(before), mono(after)) for name, before, after in self._new_settings()]
        if settings:
            parts += [div("head", "Permissions and settings"), table(("", "Now", "This cell"), settings)]
        if self.live and not self.preview.unchanged:
            diff = div("source mono", self.preview.diff.rstrip())
            if self._as_written and not self._holds_live:
                diff = side_by_side(
                    self._live_source, self.cell.source, f"Version {self.version} (live)", "This cell"
                )
            parts += [
                div("head", "What replacing it would change" if self.conflict else "What would change"),
                diff,
            ]
            if not self._options.is_prompt:
                parts += [div("head", "Effect on past runs"), blast_radius(self.preview.blast_radius)]
        return str(page(*parts))

    def _case_table(self, cases: list[dict[str, Any]]) -> Html:
        def row(case: dict[str, Any]) -> list[Html]:
            known = case["result"] == "failed" and not case["blocks"]
            where = dim(self._where(case), "; fails on the live version too" if known else "")
            return [
                badge(case["result"]),
                *(mono(case[part]) for part in ("input", "expected", "got")),
                where,
            ]

        return join(table(("", "Input", "Must give", "Gave", "Case"), map(row, cases)))


def _find(client: Client, name: str) -> Skill | None:
    try:
        return client.skill(name)
    except ApiError as error:
        if error.status == 404:
            return None
        raise
