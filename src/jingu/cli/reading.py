"""Reading what the user gives: values on the command line, files, and answers to questions."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from jingu.cli.common import say
from jingu.client import Client
from jingu.client.files import map_leaves, takes_file, takes_file_list
from jingu.platform.errors import Invalid, JinguError
from jingu.platform.text import decode, decode_file
from jingu.platform.values import clip, loads, read_typed
from jingu.sandbox.schema import FILE as FILE_SCHEMA
from jingu.sandbox.schema import Schema, mismatch
from jingu.sandbox.source import tidy

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COOKIE = r"\A(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)")
_DEPTH = 128
"""Well past the server's default, so that the server's own limit is the one that speaks."""


def given_encoding() -> str | None:
    """Returns the value of `jingu --encoding`."""
    context = click.get_current_context(silent=True)
    return context.find_root().params.get("encoding") if context else None


def file_text(data: bytes, name: object = "The input") -> str:
    """Decodes a file or standard input. Raises `Invalid` if its encoding is in doubt."""
    remedy = "Save it as UTF-8, or name its encoding: jingu --encoding NAME COMMAND ..."
    return decode_file(data, str(name), given_encoding(), remedy=remedy)


def text_of(given: str) -> str:
    """Returns an argument's text: `@FILE` reads a file, `@-` standard input, and `@@` is a leading @."""
    if given.startswith("@@"):
        return given[1:]
    if given == "@-":
        return file_text(sys.stdin.buffer.read())
    if not given.startswith("@") or given == "@":
        return given
    try:
        return file_text(Path(given[1:]).expanduser().read_bytes(), given[1:])
    except (OSError, RuntimeError) as error:
        why = getattr(error, "strerror", error)
        raise Invalid(f"Cannot read {given[1:]}: {why}. For text that starts with @, write @@.") from error


def value_for(schema: Schema, text: str) -> Any:
    """Returns the value that `text` means under `schema`, or the text itself where only that fits."""
    value = read_typed(text)
    if not schema:
        return value
    if mismatch(schema, text) is None:
        return text if value is None or isinstance(value, str) or mismatch(schema, value) else value
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        with suppress(ValueError):
            return float(value) if "." in value else int(value)
    return value


def read_value(schema: Schema, given: str, client: Client) -> Any:
    """Returns the value of one argument. Where `schema` wants a file, it is a path, and the file is uploaded."""
    if takes_file(schema) and not given.startswith("{"):
        return None if given == "null" else _upload(given, client)
    if takes_file_list(schema) and not given.startswith("["):
        return None if given == "null" else [_upload(given, client)]
    return _with_uploads(schema, value_for(schema, text_of(given)), client)


def _upload(given: str, client: Client) -> dict[str, str]:
    if given == "@-":
        return {"id": client.upload(sys.stdin.buffer.read(), "stdin")["id"]}
    return {"id": client.upload(given if Path(given).exists() else given.removeprefix("@"))["id"]}


def _with_uploads(schema: Schema, value: Any, client: Client) -> Any:
    def convert(leaf: Any, wanted: Mapping[str, Any]) -> Any:
        return _upload(leaf, client) if isinstance(leaf, str) and takes_file(wanted) else leaf

    return map_leaves(value, schema, convert)


def read_input(schema: Schema, pairs: Sequence[str], whole: str | None, client: Client) -> dict[str, Any]:
    """Reads a skill's input from `name=value`, `name:=JSON` and `name@=PATH` pairs, laid over the
    JSON object `whole`.
    """
    given = {} if whole is None else read_json(text_of(whole), "--input")
    if not isinstance(given, dict):
        raise Invalid("--input must be a JSON object of parameter names and their values.")
    known, others, seen = schema.get("properties", {}), schema.get("additionalProperties"), set()
    if [whole, *(pair.partition("=")[2] for pair in pairs)].count("@-") > 1:
        raise Invalid("Only one value can come from standard input.")
    given = _with_uploads(schema, given, client)
    for pair in pairs:
        left, equals, text = pair.partition("=")
        if not equals or not (name := left.removesuffix(":").removesuffix("@")):
            takes = f" The parameters are: {', '.join(known)}." if known else ""
            raise Invalid(f"Write {clip(pair, 60)!r} as name=value.{takes}")
        wanted = known.get(name, others if isinstance(others, dict) else {})
        if left.endswith(":"):
            value = _with_uploads(wanted, read_json(text_of(text), name), client)
        elif left.endswith("@") and not (takes_file(wanted) or takes_file_list(wanted)):
            value = read_value(FILE_SCHEMA, text, client)
        else:
            value = read_value(wanted, text, client)
        if name not in seen:
            given[name] = value
        elif takes_file_list(wanted) and isinstance(value, list) and isinstance(given[name], list):
            given[name] += value
        elif takes_file(wanted) or left.endswith("@"):
            # A prompt's input takes several files. The server refuses them for code that wants one.
            given[name] = [*(given[name] if isinstance(given[name], list) else [given[name]]), value]
        else:
            raise Invalid(f"{name} is given twice. Write a list as {name}='[1, 2]'.")
        seen.add(name)
    return dict(given)


def read_json(text: str, what: str) -> Any:
    return loads(text, max_depth=_DEPTH, what=what)


def read_cases(path: Path) -> list[Any]:
    """Cases from a JSON list, from `{"cases": [...]}`, or from one JSON object on each line."""
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise Invalid(
            f"--cases takes JSON. For a table, push the skill, then: jingu cases import NAME {path}"
        )
    text = file_text(path.read_bytes(), path)
    try:
        found = read_json(text, str(path))
    except JinguError:
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        if not all(line.strip().startswith("{") for _, line in lines):
            raise
        return [read_json(line, f"Line {number} of {path}") for number, line in lines]
    if isinstance(found, Mapping):
        found = found.get("cases", [found])
    if not isinstance(found, list):
        raise Invalid(f'{path} must hold a list of cases, such as [{{"input": {{"n": 1}}, "expected": 2}}].')
    return found


def read_source(path: Path, *, python: bool) -> str:
    return decode_source(path.read_bytes(), str(path), python=python, strict=True)


def decode_source(data: bytes, path: str, *, python: bool, strict: bool = False) -> str:
    """Decodes a skill's text as the server would store it. Only Python has a coding line, and a BOM outranks it.

    With `strict`, an encoding that is in doubt is an error.
    """
    if python and (cookie := re.match(_COOKIE, data[:1000].decode("latin-1"), re.ASCII)):
        try:
            return tidy(data.decode(cookie[1]))
        except (LookupError, UnicodeError) as error:
            raise Invalid(f"{path} says that it is in {cookie[1]}, but cannot be read so: {error}") from error
    return tidy(file_text(data, path) if strict else decode(data, given_encoding()))


def declared_encoding(text: str) -> str | None:
    """Returns the encoding that a Python source's coding line names."""
    cookie = re.match(_COOKIE, text, re.ASCII)
    return cookie[1] if cookie else None


def encode_source(text: str, *, python: bool) -> bytes:
    """Bytes that Python and `read_source` read back as `text`, whatever its coding line says."""
    if python and (cookie := re.match(_COOKIE, text, re.ASCII)):
        with suppress(LookupError, UnicodeError):
            return text.encode(cookie[1])
        text = text[: cookie.start(1)] + "utf-8" + text[cookie.end(1) :]
    return text.encode("utf-8", "backslashreplace")


def ask(question: str, default: str = "", *, hidden: bool = False) -> str:
    """Reads one answer, from the terminal or from the next line of a pipe. An empty line or none gives `default`."""
    label = f"{question} [{default}]" if default and not hidden else question
    if sys.stdin.isatty():
        answer: str = click.prompt(label, "", hide_input=hidden, show_default=False, err=True)
    else:
        answer = decode(sys.stdin.buffer.readline())
        say(f"{label}: {'' if hidden else answer.strip()}", err=True)
    return answer.strip() or default
