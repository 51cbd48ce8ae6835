"""Turns the files that a caller sends into stored ones.

A file comes as `{name, base64}`, `{name, text}`, `{id}` from an upload, or a file from an earlier output.
"""

from __future__ import annotations

import binascii
import copy
import hashlib
import re
import unicodedata
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, NotFound, TooLarge
from jingu.platform.memory_budget import SMALL_BYTES, Claim
from jingu.platform.values import replace_in
from jingu.sandbox.schema import Schema, holds_files, kind_of, shown, step
from jingu.skills.files.run_files import RunFiles, is_file, may_hold_files
from jingu.skills.sources.code import SCRIPTS

Originals = dict[tuple[str, str], bytes]
Location = tuple[str | int, ...]
"""The keys and indexes that lead into a JSON value."""

_ID = re.compile(r"([0-9a-f]{64})/(.+)")
_FORMS = "must be a file: {name, base64}, or {id} from POST /v1/files."
_NAME_BYTES = 255
_COPIES = 3
"""How many times over a file is in memory while it is read and masked."""
_MOST_FILES = 1000
_TOTAL_FACTOR = 10
_REFUSED = "[a file that was refused]"


class BadFile(Invalid):
    """A file was refused. `rest` is the value without its files, which is safe to store."""

    def __init__(self, message: str, rest: Any) -> None:
        super().__init__(message)
        self.rest = rest


def check_file_name(name: str) -> str:
    """Returns the name if it is one safe path component. Raises `Invalid`."""
    if name.strip() in ("", ".", "..") or "/" in name or "\\" in name:
        raise Invalid(
            f"The name {shown(name)} must be a file's name alone, with no folder, such as report.csv."
        )
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise Invalid(f"The name {shown(name)} holds a control character.")
    if len(name.encode()) > _NAME_BYTES:
        raise Invalid(f"The name {shown(name)} is over {_NAME_BYTES} bytes long.")
    return name


def takes_file(schema: Schema) -> bool:
    return schema.get("format") == "file"


def with_file_schema(schema: Any, file: Schema) -> Any:
    """Returns the schema with `file` wherever it has a file. A parameter's own description comes first."""

    def described(own: Schema) -> Schema:
        return {**file, "description": f"{own.get('description', '')} {file['description']}".strip()}

    return replace_in(schema, lambda part: isinstance(part, dict) and takes_file(part), described)


def locate_files(schema: Schema, value: Any, at: Location = ()) -> Iterator[tuple[Location, Any]]:
    """Yields what stands where the schema wants a file, and any stored file elsewhere."""
    if "anyOf" in schema:
        schema = _option_for(schema["anyOf"], value)
    if takes_file(schema) or is_file(value):
        yield at, value
    elif isinstance(value, dict):
        known, others = schema.get("properties", {}), schema.get("additionalProperties")
        for key, item in value.items():
            yield from locate_files(
                known.get(key, others if isinstance(others, dict) else {}), item, (*at, key)
            )
    elif isinstance(value, list):
        first, rest = schema.get("prefixItems", ()), schema.get("items", {})
        may_be_files = bool(first) or takes_file(rest) or "anyOf" in rest
        for index, item in enumerate(value):
            if may_be_files or isinstance(item, dict | list):
                yield from locate_files(first[index] if index < len(first) else rest, item, (*at, index))


def _option_for(options: list[Schema], value: Any) -> Schema:
    """Returns the member of a union that the value is meant for."""
    file = next(filter(takes_file, options), {})
    kind = kind_of(value)
    if kind not in ("object", "array", "string"):
        return {}
    if file and _looks_like_file(value):
        return file
    fitting = [option for option in options if option.get("type", kind) == kind and not takes_file(option)]
    return next((option for option in fitting if holds_files(option)), fitting[0]) if fitting else file


def _looks_like_file(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if value.keys() == {"name", "base64"}:
        return isinstance(value["name"], str) and _decode(value["base64"]) is not None
    is_upload = value.keys() <= {"id", "name", "size", "sha256", "url"} and _ID.fullmatch(
        str(value.get("id"))
    )
    return bool(is_upload) or is_file(value)


def _find_by_shape(value: Any, at: Location = ()) -> Iterator[tuple[Location, Any]]:
    if _looks_like_file(value):
        yield at, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find_by_shape(item, (*at, key))


def replaced(value: Any, replacements: dict[Location, Any]) -> Any:
    """Returns a copy of a JSON value with other values at these locations."""
    if not replacements:
        return value
    root = [copy.deepcopy(value)]
    for location, replacement in replacements.items():
        *way, last = (0, *location)
        holder: Any = root
        for key in way:
            holder = holder[key]
        holder[last] = replacement
    return root[0]


def _decode(text: Any) -> bytes | None:
    """Reads base64 with or without line breaks and padding, in either alphabet."""
    if not isinstance(text, str):
        return None
    bare = "".join(text.split()).rstrip("=").replace("-", "+").replace("_", "/")
    try:
        return binascii.a2b_base64(bare + "=" * (-len(bare) % 4), strict_mode=True)
    except ValueError:
        return None


class SentFiles:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._files = platform, RunFiles(platform)

    async def store_input(
        self, schema: Schema, input_: dict[str, Any], caller: str, originals: Originals | None = None
    ) -> dict[str, Any]:
        """Returns the input with its files stored. Raises `BadFile` or `TooLarge`.

        A file that is stored with a secret masked is put in `originals` as it was sent.
        """
        if not holds_files(schema) and not may_hold_files(input_):
            return input_
        stored: dict[str, Any] = await self._store_all(
            input_,
            dict(locate_files(schema, input_)),
            "input",
            caller,
            originals,
            in_folders=schema is SCRIPTS["input"],
        )
        return stored

    async def store_expected(self, schema: Schema, expected: Any, caller: str) -> Any:
        """Returns an expected output with its files stored. Outputs are often untyped, so their shape counts too."""
        typed = {at: given for at, given in locate_files(schema, expected) if given is not None}
        return await self._store_all(expected, typed | dict(_find_by_shape(expected)), "expected", caller)

    async def _store_all(
        self,
        value: Any,
        found: dict[Location, Any],
        root: str,
        caller: str,
        originals: Originals | None = None,
        *,
        in_folders: bool = False,
    ) -> Any:
        if len(found) > _MOST_FILES:
            raise TooLarge(f"{root} has {len(found):,} files, and the limit is {_MOST_FILES:,}.")
        limit, total, files = self._platform.limits.attachment_bytes, 0, {}
        for location, given in found.items():
            where = root + "".join(map(step, location))
            with Claim(self._platform.storing_memory, caller) as claim:
                try:
                    name, data = await self._read(given, where, caller, claim)
                    # Only an input's files are written to disk, and only a script's may lie in folders.
                    if in_folders:
                        name = "/".join(map(check_file_name, name.split("/")))
                    elif root == "input":
                        name = check_file_name(name.rpartition("/")[2] if is_file(given) else name)
                except (Invalid, NotFound) as error:
                    message = str(error) if str(error).startswith(where) else f"{where}: {error}"
                    raise BadFile(message, replaced(value, dict.fromkeys(found, _REFUSED))) from error
                total += len(data)
                if len(data) > limit and not is_file(given):
                    raise TooLarge(f"{where} is over {limit:,} bytes (JINGU_MAX_ATTACHMENT_BYTES).")
                if total > _TOTAL_FACTOR * limit:
                    raise TooLarge(
                        f"The files of {root} are over {_TOTAL_FACTOR} times JINGU_MAX_ATTACHMENT_BYTES in all."
                    )
                file = files[location] = await self._files.put(name, data, from_caller=True)
                if originals is not None and file["sha256"] != hashlib.sha256(data).hexdigest():
                    originals[file["sha256"], file["name"]] = data
        return replaced(value, files)

    async def _read(self, given: Any, where: str, caller: str, claim: Claim) -> tuple[str, bytes]:
        """Returns the name and content of a file in any of its forms. A stored one waits for room in memory."""
        # Models send null for the members that they do not use.
        sent = {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else {}
        if not all(isinstance(sent.get(member, ""), str) for member in ("name", "text", "id")):
            raise Invalid(f"{where} {_FORMS}")
        if sent.keys() == {"name", "text"}:
            return sent["name"], sent["text"].encode("utf-8", "replace")
        if sent.keys() == {"name", "base64"}:
            if (data := _decode(sent["base64"])) is None:
                raise Invalid(f"{where}.base64 is not valid base64.")
            return sent["name"], data
        if is_file(sent):
            sha256, name = sent["sha256"], sent["name"]
        elif "id" not in sent or sent.keys() & {"base64", "text"}:
            raise Invalid(f"{where} {_FORMS}")
        elif parts := _ID.fullmatch(sent["id"]):
            sha256, name = parts[1], sent.get("name", unquote(parts[2]))
        else:
            raise Invalid(f"{where}.id {shown(sent['id'])} is not an id from POST /v1/files.")
        if (size := (await self._files.find(sha256, caller))["size"]) > SMALL_BYTES:
            await claim.take(_COPIES * size)
        return name, await self._platform.blobs.read(sha256)
