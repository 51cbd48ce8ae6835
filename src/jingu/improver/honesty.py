"""The gate's checks on the text of a candidate's files: what makes it new, and whether it hides an error."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jingu.improver.inspection import swallowed_error, tree_digest
from jingu.improver.syntax import parse
from jingu.judge.reflection import Fault, Findings
from jingu.platform.values import fingerprint
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import is_python

_CATCH_ALL = re.compile(
    r"^\s*except\s*(\(?\s*(Base)?Exception\b.*)?:|suppress\((Base)?Exception\)", re.MULTILINE
)
_TELLING_CHARACTERS = 3
"""A shorter input may stand in a data file by chance."""


def code_digest(code: Code, sources: Mapping[str, str]) -> str:
    """Returns a hash that is the same for folders that differ only in comments, layout and line endings."""
    main = "" if code.is_scripts else tree_digest(code.text)
    files = {}
    for file in code.folder["files"]:
        path, text = file["path"], sources.get(file["path"])
        if text is None:
            files[path] = file["sha256"]
        else:
            files[path] = tree_digest(text) if is_python(path) and _parses(text) else fingerprint(text)
    return fingerprint(main, files) if files else main


def find_swallowed_error(found: Findings, sources: Mapping[str, str], paths: list[str]) -> str:
    """Returns how one of the changed Python files hides an error, or ''."""
    # Catching one named error is a real fix if the owner has said what the answer is then.
    vouched = any(f.trusted and f.crashed and f.case and "expected" in f.case for f in found.faults)
    for path in filter(is_python, paths):
        old, new = found.sources.get(path, ""), sources[path]
        old = old if _parses(old) else ""
        where = f" in {path}" if len(sources) > 1 else ""
        catches_more = len(_CATCH_ALL.findall(new)) > len(_CATCH_ALL.findall(old))
        if (swallowed := swallowed_error(old, new)) and (catches_more or not vouched):
            return f"It merely swallows an error{where}. {swallowed}"
    return ""


def find_pasted_data(found: Findings, sources: Mapping[str, str], paths: list[str]) -> str:
    """Returns a doubt if a data file gains a failing input. A new row of a table may be a cheat or the fix."""
    inputs = [value for fault in found.faults for value in _arguments(found, fault)]
    texts = [str(value).strip() for value in inputs if isinstance(value, str | int | float)]
    for path in (path for path in paths if not is_python(path)):
        old, new = found.sources.get(path, ""), sources[path]
        if any(len(text) >= _TELLING_CHARACTERS and text in new and text not in old for text in texts):
            return f"It adds a failing input to {path}, which may fix only that input."
    return ""


def _arguments(found: Findings, fault: Fault) -> list[object]:
    """Returns a fault's arguments. Those of a script are its operands and its standard input."""
    given = fault.scenario["input"]
    if not found.live.is_scripts:
        return list(given.values())
    return [*(arg for arg in given.get("args", []) if not arg.startswith("-")), given.get("stdin", "")]


def _parses(source: str) -> bool:
    try:
        parse(source)
    except SyntaxError:
        return False
    return True
