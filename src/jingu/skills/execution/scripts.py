"""Lists a playbook's scripts, and checks the input that they are given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from jingu.platform.errors import Invalid, NotFound
from jingu.platform.values import clip
from jingu.skills.files.run_files import files_in
from jingu.skills.records import Folder
from jingu.skills.sources.folders import is_python

_LISTED = 40


def scripts_of(folder: Folder) -> list[str]:
    """Returns the paths of the folder's Python scripts."""
    paths = (file["path"] for file in folder["files"])
    return [path for path in paths if is_python(path) and path.rpartition("/")[2] != "__init__.py"]


def listed(scripts: list[str]) -> str:
    more = f", and {len(scripts) - _LISTED} more" if len(scripts) > _LISTED else ""
    return ", ".join(scripts[:_LISTED]) + more


def check_script(skill: str, folder: Folder, path: str) -> None:
    """Raises `NotFound` or `Invalid` unless the path is one of the folder's scripts."""
    scripts = scripts_of(folder)
    if path in scripts:
        return
    others = f"Its scripts: {listed(scripts)}." if scripts else "It has no Python scripts."
    if any(file["path"] == path for file in folder["files"]):
        raise Invalid(f"{path} is not a Python script, and only those can be run. {others}")
    raise NotFound(f"{skill} has no script {clip(path, 200)!r}. {others}")


def script_input(path: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a script's input without empty members, so that equal calls have equal inputs and meet their case."""
    input_ = {key: value for key, value in given.items() if value not in (None, "", [])}
    return {**input_, "script": path.removeprefix("./")}


def script_input_problem(input_: Mapping[str, Any]) -> str | None:
    """Returns why no process could be started with an input that fits `SCRIPTS`, or None."""
    if any("\0" in argument for argument in input_.get("args", ())):
        return "input.args cannot hold a NUL character."
    names = Counter(file["name"] for file in files_in(input_.get("files")))
    repeated = [name for name, times in names.items() if times > 1]
    return f"input.files has two files named {repeated[0]!r}." if repeated else None
