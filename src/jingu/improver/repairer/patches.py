"""Applies a model's reply to a folder's text files. It may hold exact edits, whole functions or whole files."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping, Sequence

from jingu.improver.repairer.graft import graft, top_level_names
from jingu.improver.repairer.layout import keep_comments
from jingu.platform.errors import Invalid
from jingu.platform.models import read_code
from jingu.platform.models.replies import without_thinking
from jingu.platform.values import show
from jingu.skills.sources.folders import is_python

EDIT_FORM = """\
A reply that holds a patch is a proposal: one plain sentence for the owner on the cause and the fix, then the \
smallest edits, each in this form:
path/of/the/file.py
<<<<<<< SEARCH
lines copied exactly from the file, enough to match in one place
=======
the lines to put there
>>>>>>> REPLACE
An empty SEARCH makes a new file. A whole corrected function in a ```python block also works. \
Every patch applies to the live files, and not on top of your earlier patches. \
Keep the author's comments, names and formatting."""

_EDIT = re.compile(
    r"^[ \t]*<{5,9} ?SEARCH[ \t]*\n(.*?)^[ \t]*={7}[ \t]*\n(.*?)^[ \t]*>{5,9} ?REPLACE[ \t]*$",
    re.DOTALL | re.MULTILINE,
)
_BLOCK = re.compile(r"^(`{3,})([^\n`]*)\n(.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
_PATH = re.compile(r"[\w./-]*\w\.[A-Za-z]\w*")


def apply_reply(reply: str, sources: Mapping[str, str], shown: Sequence[str], entry: str) -> dict[str, str]:
    """Returns the new text of each file that the reply changes or adds. Empty if the reply has no code.

    `shown` lists the files that the model saw whole, the one to run first. Raises `Invalid` with what to mend.
    """
    reply = without_thinking(reply).replace("\r\n", "\n")
    if _EDIT.search(reply):
        return _apply_edits(reply, sources)
    if re.search(r"^<{5,9} ?SEARCH", reply, re.MULTILINE):
        raise Invalid("An edit lacks its line of ======= or of >>>>>>> REPLACE.")
    edited = _apply_blocks(reply, sources, shown, entry) if len(sources) > 1 else {}
    if not edited and shown and (code := read_code(reply, entry)):
        edited = {shown[0]: graft(sources[shown[0]], code, entry)}
    return {
        path: keep_comments(sources[path], text) if is_python(path) and path in sources else text
        for path, text in edited.items()
    }


def has_patch(reply: str, entry: str) -> bool:
    """Returns whether a reply holds an edit or any code."""
    reply = without_thinking(reply)
    return bool(re.search(r"```|<{5,9} ?SEARCH", reply) or read_code(reply, entry))


def summary_of(reply: str) -> str:
    """Returns the prose before the first code or edit."""
    prose, *code = re.split(r"```|<{5,9} ?SEARCH", without_thinking(reply), maxsplit=1)
    lines = prose.strip().split("\n") if code else []
    if lines and _PATH.fullmatch(lines[-1].strip("#*`: ")):
        lines.pop()
    return " ".join(" ".join(lines).split())


def _apply_edits(reply: str, sources: Mapping[str, str]) -> dict[str, str]:
    edited: dict[str, str] = {}
    path, end = "", 0
    for match in _EDIT.finditer(reply):
        files = {**sources, **edited}
        search, replacement = match[1], match[2]
        path, end = _named_path(reply[end : match.start()], files) or path, match.end()
        if not search.strip():
            if not path:
                raise Invalid("Put the file's path on the line above <<<<<<< SEARCH.")
            old = files.get(path, "")
            edited[path] = old + ("\n" if old and not old.endswith("\n") else "") + replacement
            continue
        if path not in files:
            holders = [name for name, text in files.items() if search.strip() in text]
            if len(holders) != 1 and len(files) > 1:
                raise Invalid(f"Put one of these paths above <<<<<<< SEARCH: {show(sorted(files), 300)}.")
            path = (holders or list(files))[0]
        edited[path] = _replace(files[path], search, replacement, path)
    return edited


def _named_path(before: str, files: Mapping[str, str]) -> str:
    """Returns the path on the last line that is not a bare fence, or ''."""
    lines = [line for line in before.split("\n") if not re.fullmatch(r"\s*(`{3,}\w*)?\s*", line)]
    line = lines[-1].strip("#*`: \t") if lines else ""
    if line in files:
        return line
    named = [name.removeprefix("./") for name in _PATH.findall(line)]
    known = [path for name in named for path in files if f"/{path}".endswith(f"/{name}")]
    if named and named[-1] in files:
        return str(named[-1])
    if len(known) == 1:
        return known[0]
    return str(named[-1]) if named and len(line.split()) <= 3 else ""


def _replace(text: str, search: str, replacement: str, path: str) -> str:
    """Replaces the one place that matches: whole lines, then lines indented otherwise, then part of a line."""
    lines, wanted = text.split("\n"), search.removesuffix("\n").split("\n")
    for plain in (str, str.strip):
        have, want = list(map(plain, lines)), list(map(plain, wanted))
        places = [at for at, line in enumerate(have) if line == want[0] and have[at : at + len(want)] == want]
        if places:
            break
    if len(places) == 1:
        at = places[0]
        found = "\n".join(lines[at : at + len(wanted)])
        if (indent := _indentation(found)) != _indentation(search):
            bare = re.sub(f"(?m)^{_indentation(search)}", "", replacement)
            replacement = textwrap.indent(bare, indent)
        lines[at : at + len(wanted)] = replacement.split("\n")[:-1]
        return "\n".join(lines)
    if (times := len(places) or text.count(search.strip())) == 1:
        return text.replace(search.strip(), replacement.strip())
    problem = f"matches {times} places in {path}; copy more lines" if times else f"is not in {path}"
    raise Invalid(f"The SEARCH text {show(search.strip(), 200)} {problem}.")


def _indentation(text: str) -> str:
    first = next((line for line in text.split("\n") if line.strip()), "")
    return first[: len(first) - len(first.lstrip())]


def _apply_blocks(reply: str, sources: Mapping[str, str], shown: Sequence[str], entry: str) -> dict[str, str]:
    """Puts each fenced block into the file that is named above it, or else the one that has its definitions."""
    edited: dict[str, str] = {}
    end = 0
    for match in _BLOCK.finditer(reply):
        files, code = {**sources, **edited}, textwrap.dedent(match[3])
        heading, _, rest = code.partition("\n")
        path = _named_path(f"{reply[end : match.start()]}\n```{match[2]}", files)
        if heading.startswith("#") and heading.strip("# ") in files:
            path = heading.strip("# ")
            code = code if files[path].startswith(heading) else rest
        end = match.end()
        is_data = path in shown and not is_python(path) and match[2].strip() not in ("python", "py")
        if is_data or (path and path not in files):
            edited[path] = code
        elif names := top_level_names(code):
            if not (path and is_python(path)):
                modules = [name for name in shown if is_python(name)] or list(filter(is_python, files))
                path = max(modules, key=lambda name: len(names & top_level_names(files[name])))
            edited[path] = graft(files[path], code, entry)
    return edited
