"""Files in a run's input and output: finding them in a value, and saving them."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from jingu.client.errors import ClientError
from jingu.client.values import clip

Schema = Mapping[str, Any]
StoredFile = Mapping[str, Any]
"""`{name, size, sha256, url}`, as the server describes a file."""
_URL = re.compile(r"/v1/files/[0-9a-f]{64}(/(?!\.\.?(/|$))[^/?#]+)+")
"""A skill may return any text as a `url`, and it must not lead the client to another route."""


def is_stored_file(value: Any) -> bool:
    return (
        isinstance(value, Mapping)
        and value.keys() >= {"name", "size", "sha256", "url"}
        and _URL.fullmatch(str(value["url"])) is not None
    )


def leaves(value: Any) -> Iterator[Any]:
    """Yields every stored file in a value, and everything else that is neither a list nor a mapping."""
    waiting, seen = [value], set()
    while waiting:
        item = waiting.pop()
        if is_stored_file(item) or not isinstance(item, Mapping | list | tuple):
            yield item
        elif id(item) not in seen:
            seen.add(id(item))
            waiting += reversed(list(item.values() if isinstance(item, Mapping) else item))


def stored_files(value: Any) -> list[dict[str, Any]]:
    """Returns the stored files in a value, each once."""
    return list({leaf["url"]: leaf for leaf in leaves(value) if is_stored_file(leaf)}.values())


def holds_local_files(value: Any) -> bool:
    return any(isinstance(leaf, os.PathLike | bytes | bytearray) for leaf in leaves(value))


def alternatives(schema: Schema) -> list[Schema]:
    """Returns the members of a union, or else the schema alone."""
    if "anyOf" not in schema:
        return [schema]
    return [inner for option in schema["anyOf"] for inner in alternatives(option)]


def takes_file(schema: Schema) -> bool:
    return any(option.get("format") == "file" for option in alternatives(schema))


def takes_file_list(schema: Schema) -> bool:
    return takes_file(_member(schema, 0))


def map_leaves(value: Any, schema: Schema, convert: Callable[[Any, Schema], Any]) -> Any:
    """Returns a copy of a value, with `convert(leaf, its schema)` in place of each of its `leaves`."""
    if is_stored_file(value) or not isinstance(value, Mapping | list | tuple):
        return convert(value, schema)
    if isinstance(value, Mapping):
        return {key: map_leaves(item, _member(schema, str(key)), convert) for key, item in value.items()}
    return [map_leaves(item, _member(schema, index), convert) for index, item in enumerate(value)]


def files_by_name(value: Any) -> Any:
    """Returns the value with each stored file's name in place of its record, for people to read."""
    if not stored_files(value):
        return value
    return map_leaves(value, {}, lambda leaf, _: leaf["name"] if is_stored_file(leaf) else leaf)


def _member(schema: Schema, key: str | int) -> Schema:
    found = []
    for option in alternatives(schema):
        if isinstance(key, str):
            found.append(option.get("properties", {}).get(key, option.get("additionalProperties")))
        else:
            found.append(dict(enumerate(option.get("prefixItems", ()))).get(key, option.get("items")))
    return {"anyOf": [inner for inner in found if isinstance(inner, Mapping)]}


def read_local(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ClientError(f"Cannot read {clip(str(path), 300)}: {reason}.") from None


def save_in(folder: Path, name: str, data: bytes, *, overwrite: bool) -> Path:
    """Writes a file inside `folder`, whatever name a skill gave it, and returns its path.

    If the name is taken by other content, it gets a number: `report-2.xlsx`.
    """
    parts = [re.sub(r"[\x00-\x1f:]", "_", part) for part in re.split(r"[/\\]", name) if part.strip(". ")]
    wanted = folder.joinpath(*parts or ["file"])
    try:
        if not wanted.parent.resolve().is_relative_to(folder.resolve()):
            wanted = folder / wanted.name
        wanted.parent.mkdir(parents=True, exist_ok=True)
        if overwrite and wanted.is_file() and not wanted.is_symlink():
            wanted.write_bytes(data)
            return wanted
        path, numbers = wanted, itertools.count(2)
        while os.path.lexists(path):
            if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
                return path
            path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
        with path.open("xb") as file:
            file.write(data)
        return path
    except OSError as error:
        raise ClientError(f"Cannot write {wanted}: {error.strerror}.") from None
