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
COMMON = (
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "JINGU_LOCAL_BASE_URL",
    "JINGU_LOCAL_MODEL",
    "JINGU_DAILY_CAP_USD",
    "JINGU_TELEGRAM_TOKEN",
    "JINGU_TELEGRAM_ALLOWED_USER_IDS",
    "JINGU_SMTP_URL",
    "JINGU_OWNER_EMAIL",
    "JINGU_TIMEZONE",
    "JINGU_FOLDERS",
    "JINGU_TOKEN",
)
HEAD = """\
<!-- Made by scripts/settings-doc from the help text in the source. Edit that, not this file. -->
# Settings

Jingu starts with none set. Most people need only these, and [`jingu init`](setup.md#a-model-a-bot-and-a-mailbox) asks
for the model, the bot and the mailbox. All the others are in the [reference](#reference).

{common}

## Where to set them

A setting is taken from the first of these that has it. An empty value counts as unset.

1. The environment.
2. `.env` in the working folder.
3. `.env` in the data folder, which `jingu init` writes.
4. The vault, for credentials other than those under [Server](#server): `jingu secrets set NAME`.

The server reads them when it starts, and stops with the setting's name if it cannot use one. Write lists with
commas, and switches as `true` or `false`.

## Reference

### Finding the server

| Setting | Default | Meaning |
|---|---|---|
| `JINGU_HOME` | `~/.jingu` | The data folder. |
| `JINGU_URL` | | The server for the command line, client and notebooks. By default, the one in `JINGU_HOME`. |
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


def row(field):
    default = written(field.default)
    meaning = field.metadata["help"] + " A credential." * field.metadata["secret"]
    cells = (f"`{field.metadata['name']}`", default and f"`{default}`", meaning)
    return "|" + "".join(f" {cell} |".replace("  |", " |") for cell in map(escaped, cells))


def escaped(text):
    return " ".join(text.split()).replace("|", "\\|")


def table(rows):
    return "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *dict.fromkeys(rows)])


def render():
    """A group's docstring is its heading and, after the first line, its introduction."""
    sections = {title: ([], []) for title in FIRST}
    for group in sorted(groups(), key=lambda group: inspect.getdoc(group).casefold()):
        title, _, introduction = inspect.getdoc(group).partition("\n")
        if title.startswith(f"{group.__name__}("):
            sys.exit(f"Give {group.__module__}.{group.__name__} a docstring, to be its heading.")
        paragraphs, rows = sections.setdefault(title.rstrip("."), ([], []))
        paragraphs += filter(None, [introduction.strip()])
        rows += map(row, dataclasses.fields(group))
    by_name = {field.metadata["name"]: field for group in groups() for field in dataclasses.fields(group)}
    text = HEAD.format(common=table(row(by_name[name]) for name in COMMON))
    for title, (paragraphs, rows) in sections.items():
        text += "\n" + "\n\n".join([f"### {title}", *paragraphs, table(rows)]) + "\n"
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
