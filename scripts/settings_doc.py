"""Writes docs/settings.md from every dataclass of `setting` fields in the package."""

import argparse
import dataclasses
import difflib
import importlib
import inspect
import re
import sys
from pathlib import Path

import jingu

PAGE = Path(__file__).resolve().parent.parent / "docs/settings.md"
FIRST = ("Server", "Limits", "Models")
HEAD = """\
<!-- Made by scripts/settings-doc. -->
# Settings

None is required, and `jingu init` asks for the common ones. Each comes from the first of: the environment, `./.env`,
the data folder's `.env`, and the vault. Credentials are starred; `jingu secrets set NAME` stores those outside
[Server](#server).

Restart after a change. An empty value is unset, lists take commas, and switches `true` or `false`.
Defaults follow the `=`. A value that cannot be used stops the server, with the setting's name.

## Finding the server

- `JINGU_HOME=~/.jingu`: The data folder.
- `JINGU_URL`: The server for clients. By default, the one in `JINGU_HOME`.
"""


def groups():
    """Imports only the modules that declare settings, so that no optional extra is needed."""
    package = Path(jingu.__file__).parent
    found = []
    for path in sorted(package.rglob("*.py")):
        if re.search(r"= *\(?\s*setting\(", path.read_text("utf-8")):
            name = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
            members = vars(importlib.import_module(name)).values()
            found += [member for member in members if is_group(member) and member.__module__ == name]
    return found


def is_group(member):
    is_dataclass = isinstance(member, type) and dataclasses.is_dataclass(member)
    return is_dataclass and any("help" in field.metadata for field in dataclasses.fields(member))


def written(value):
    """A default as it would be written in `.env`."""
    if isinstance(value, tuple):
        return ",".join(map(written, value))
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def entry(field):
    default = written(field.default)
    line = f"{field.metadata['name']}={default}" if default else field.metadata["name"]
    star = "\\*" if field.metadata["secret"] else ""
    return f"- `{line}`{star}: {field.metadata['help']}"


def render():
    """A group's docstring is its heading and, after the first line, its introduction."""
    sections = {title: ([], []) for title in FIRST}
    for group in sorted(groups(), key=lambda group: inspect.getdoc(group).casefold()):
        title, _, introduction = inspect.getdoc(group).partition("\n")
        if title.startswith(f"{group.__name__}("):
            sys.exit(f"Give {group.__module__}.{group.__name__} a docstring, to be its heading.")
        paragraphs, entries = sections.setdefault(title.rstrip("."), ([], []))
        paragraphs += filter(None, [introduction.strip()])
        entries += map(entry, dataclasses.fields(group))
    text = HEAD
    for title, (paragraphs, entries) in sections.items():
        text += "\n" + "\n\n".join([f"## {title}", *paragraphs, "\n".join(dict.fromkeys(entries))]) + "\n"
    return text


def main():
    parser = argparse.ArgumentParser(prog="scripts/settings-doc", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the page is stale")
    parser.add_argument("--page", type=Path, default=PAGE, help="the file to write or check")
    given, wanted = parser.parse_args(), render()
    if not given.check:
        given.page.write_text(wanted, "utf-8")
    elif (had := given.page.read_text("utf-8") if given.page.exists() else "") != wanted:
        changes = difflib.unified_diff(had.splitlines(), wanted.splitlines(), lineterm="", n=0)
        sys.exit("\n".join([*list(changes)[2:], f"{given.page.name} is stale. Run scripts/settings-doc."]))


if __name__ == "__main__":
    main()
