"""Runs a task's own code in this process, with no sandbox. A model's code never comes here."""

from __future__ import annotations

import json
import math
import runpy
import sys
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from benchmarks.real_faults.kit import UNSET, File, Run
from benchmarks.real_faults.site import Site
from benchmarks.real_faults.tasks import MAIN, Files


@dataclass(frozen=True)
class Answer:
    output: Any = None
    error: str = ""
    refused: bool = False
    """The error is a ValueError that the skill raised itself."""

    def agrees_with(self, other: Answer) -> bool:
        if self.error or other.error:
            return self.refused and other.refused
        return same(self.output, other.output)

    def __str__(self) -> str:
        return (self.error or json.dumps(self.output, ensure_ascii=False))[:300]


def stated_answer(run: Run, site: Site) -> Answer | None:
    """Return the right answer, if the task states one."""
    if run.refuses:
        return Answer(error="ValueError", refused=True)
    return None if run.expect is UNSET else Answer(site.placed(run.expect))


def same(a: Any, b: Any) -> bool:
    """Compare JSON values. Numbers may differ by a rounding error of floats, and never by a cent."""
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if {type(a), type(b)} <= {int, float}:
        return math.isclose(a, b, rel_tol=1e-12, abs_tol=1e-6)
    return type(a) is type(b) and a == b


class Program:
    """A skill's files, loaded and pointed at a site."""

    def __init__(self, files: Files, site: Site) -> None:
        self._files, self._site = files, site

    def __enter__(self) -> Program:
        self._scratch = tempfile.TemporaryDirectory(prefix="real-faults-")
        self._folder = Path(self._scratch.name)
        for name, text in self._site.placed(self._files).items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_text(text, encoding="utf-8")
        sys.path.insert(0, self._scratch.name)
        try:
            self._entry = runpy.run_path(str(self._folder / MAIN))["run"]
        finally:
            # Another version of the skill has modules of the same names.
            sys.path.remove(self._scratch.name)
            for name in self._files:
                if name.endswith(".py"):
                    sys.modules.pop(name.removesuffix(".py"), None)
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def answer(self, run: Run) -> Answer:
        self._site.pages = run.site
        given = {name: self._argument(value) for name, value in self._site.placed(run.input).items()}
        try:
            return Answer(json.loads(json.dumps(self._entry(**given), allow_nan=False)))
        except Exception as error:  # noqa: BLE001
            if isinstance(error, HTTPError):
                error.close()
            last = traceback.extract_tb(error.__traceback__)[-1]
            own = last.filename.startswith(self._scratch.name) and "raise " in (last.line or "")
            return Answer(
                error=f"{type(error).__name__}: {error}", refused=own and isinstance(error, ValueError)
            )

    def _argument(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._argument(item) for item in value]
        if not isinstance(value, File):
            return value
        (self._folder / value.name).write_bytes(value.data)
        return self._folder / value.name
