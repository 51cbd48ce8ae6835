"""A cell on its way to being published: its trial, and whether it would overwrite something newer."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from jingu.client import ApiError, Client, ClientError, Skill, Version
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
from jingu.client.values import count, printable, show
from jingu.notebooks.cell import FIRST_LINE, read_cell

T = TypeVar("T")
_MAX_FAILURES, _MAX_PASSES = 30, 200


@dataclass
class Memory:
    """The versions that this kernel has published or found to match a cell."""

    by_skill: dict[str, int] = field(default_factory=dict)
    by_cell: dict[tuple[str, str], int] = field(default_factory=dict)


class Draft:
    """Making one tries the cell in the server's sandbox. Nothing is stored until `publish`."""

    def __init__(
        self, client: Client, name: str, text: str, *, base: int = 0, cell_id: str = "", memory: Memory
    ) -> None:
        self.name, self._client, self._cell_id, self._memory = name, client, cell_id, memory
        self.live = _find(client, name)
        self.version = self.live.version if self.live else 0
        self._live_source = (self.live.source or "") if self.live else ""
        self.cell = read_cell(text, self.live.entry if self.live else None)
        self.unchanged = bool(self.live) and self.cell.holds(self._live_source)
        self.preview = self._send(client.preview)
        self.twin: Version | None = None
        """The version, no longer live, whose text the cell holds."""
        self.outdated = ""
        """Why publishing would overwrite something that the cell has not seen."""
        if self.unchanged:
            self._remember(self.version)
        elif self.live:
            self.outdated = self._check_lineage(max(base, memory.by_cell.get((cell_id, name), 0)))

    def publish(self, *, force: bool = False) -> str:
        """Publishes the cell and says what was done. Refuses if the live version has moved since the trial."""
        try:
            skill = self._send(self._client.publish, base_version=self.version, force=force)
        except ApiError as error:
            if error.status == 409 and "version" in error.problem:
                raise ClientError(
                    f"Nothing was published: version {error.problem['version']} went live after this trial. "
                    "Run the cell again to see how it differs."
                ) from None
            raise
        self._remember(skill.version)
        if skill.version == self.version:
            return f"No new version: {self.name} stays at version {skill.version}, with the cell's cases and settings."
        return f"Published: {self.name} version {skill.version} is live."

    def failure(self) -> ClientError:
        """Returns the error for a cell whose trial was not `ok`."""
        first = next(case for case in self.preview.cases if case["blocks"])
        return self.cell.error(
            self._line(first) or self._declared_at(first),
            f"Not published. For {first['input']} it gives {first['got']}, not {first['expected']}. "
            "Fix it, or add --force and let Jingu try.",
        )

    def _remember(self, version: int) -> None:
        self._memory.by_skill[self.name] = version
        if self._cell_id:
            self._memory.by_cell[self._cell_id, self.name] = version

    def _check_lineage(self, base: int) -> str:
        # A fresh kernel remembers nothing, so the answer has to come from the skill's own history.
        versions = {version.number: version for version in self._client.versions(self.name)}
        live = f"version {self.version} (by {versions[self.version].author}) is live"
        twins = [version for version in versions.values() if self.cell.holds(version.text)]
        if twins and (base != self.version or twins[0].number > base):
            self.twin = twins[0]
            return f"This cell holds version {self.twin.number}, but {live}."
        line = [versions[self.version]]
        while line[-1].parent:
            line.append(versions[line[-1].parent])
        if base and base not in [version.number for version in line]:
            return f"This cell is based on version {base}, but {live}, which does not build on it."
        for version in line:
            if version.number > base and version.change:
                return f"This cell may lack the fix that Jingu made in version {version.number}, and {live}."
        seen = self._memory.by_skill.get(self.name, self.version)
        if self.version not in (base, seen):
            return f"This notebook last saw version {seen}, but {live}."
        return ""

    @property
    def advice(self) -> str:
        return (
            f"Run `%skill load {self.name}` to start from the live source, "
            f"or add `--replace {self.version}` to overwrite it."
        )

    def _send(self, send: Callable[..., T], **more: Any) -> T:
        source = self._live_source if self.unchanged else self.cell.source
        try:
            return send(name=self.name, source=source, cases=self.cell.cases, **self.cell.settings, **more)
        except ApiError as error:
            if error.status != 422:
                raise
            raise self._in_cell(error) from None

    def _in_cell(self, error: ApiError) -> ClientError:
        detail, cell = error.detail, self.cell
        if case := re.match(r"Case (\d+): ", detail):
            return cell.error(cell.case_lines[int(case[1]) - 1], detail[case.end() :])
        if error.problem.get("line") and not error.problem.get("file"):
            return cell.error(self._line(error.problem), re.sub(r"^line \d+: | \(line \d+\)", "", detail))
        for module in error.problem.get("modules", ()):
            importing = re.compile(rf"\s*(import|from)\b.*\b{re.escape(module)}\b")
            found = next((n for n in cell.kept if importing.match(cell.lines[n - 1])), None)
            return cell.error(
                found, detail.replace("requirements.txt or in `dependencies`", "settings(dependencies=[...])")
            )
        for name, line in cell.setting_lines.items():
            words = "permission|host|method" if name == "permissions" else name
            if re.search(words, detail):
                return cell.error(line, detail)
        return error

    def _line(self, fault: dict[str, Any]) -> int | None:
        if not (line := fault["line"]) or fault.get("file"):
            return None
        # An unchanged cell is tried as the live text, which may start with blank lines.
        lead = self._live_source[: -len(self._live_source.lstrip())].count("\n") if self.unchanged else 0
        return self.cell.from_source(max(line - lead, 1))

    def _declared_at(self, case: dict[str, Any]) -> int | None:
        # The server lists the cell's cases first and in order, but folds repeated ones into one.
        lines: dict[str, int] = {}
        for given, line in zip(self.cell.cases, self.cell.case_lines, strict=True):
            scenario = [
                sorted(given["input"].items()),
                *(given.get(part) for part in ("calls", "now", "seed")),
            ]
            lines[repr(scenario)] = line
        return dict(enumerate(lines.values())).get(self.preview.cases.index(case))

    def _where(self, case: dict[str, Any]) -> str:
        declared, raised = self._declared_at(case), self._line(case)
        origin = f"line {declared + FIRST_LINE - 1}" if declared else "stored"
        return origin + (f", raised at line {raised + FIRST_LINE - 1}" if raised else "")

    def _new_settings(self) -> Iterator[tuple[str, str, str]]:
        old, new = dict(self.live.raw if self.live else {}), dict(self.cell.settings)
        if self.unchanged and self.preview.unchanged:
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
        return f"{'the same source as' if self.unchanged else 'compared with'} version {self.version}"

    def __repr__(self) -> str:
        lines = [f"{self.name}: {self.preview.tally}, {self._standing}"]
        lines += [f"{self.outdated} {self.advice}"] if self.outdated else []
        lines += [
            f"{case['result']} ({self._where(case)}): {case['input']} gave {case['got']}, not {case['expected']}"
            for case in [case for case in self.preview.cases if case["result"] != "passed"][:_MAX_FAILURES]
        ]
        lines += [f"{name}: {before} -> {after}" for name, before, after in self._new_settings()]
        if self.live and not self.unchanged:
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
        parts: list[object] = [div("title", self.name, dim(f" · {self.preview.tally} · {self._standing}"))]
        if self.outdated:
            parts.append(note("warn", self.outdated, "\n", ticked(self.advice)))
        if not self.preview.cases:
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
        if self.live and not self.unchanged:
            diff = side_by_side(
                self._live_source, self.cell.source, f"Version {self.version} (live)", "This cell"
            )
            parts += [div("head", "What would change"), diff]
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
