"""What can be run: a stored version, or a candidate for one."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from jingu.sandbox.compare import is_file
from jingu.sandbox.schema import FILE, Schema
from jingu.sandbox.signature import Signature
from jingu.sandbox.types import Program
from jingu.skills.records import Folder, Version
from jingu.skills.sources.folders import empty_folder

PROMPT_ENTRY = "<prompt>"
"""The `entry` in a prompt's signature. No function can have this name."""
SCRIPTS = Signature(
    entry="",
    doc="",
    input={
        "type": "object",
        "properties": {
            "script": {"type": "string"},
            "args": {"type": "array", "items": {"type": "string"}},
            "stdin": {"type": "string"},
            "files": {"type": "array", "items": FILE},
        },
        "required": ["script"],
        "additionalProperties": False,
    },
    output={},
    ctx=False,
)
"""The signature of a playbook's scripts. The output is `{exit_code, stdout, stderr, files}`."""


@dataclass(frozen=True)
class Code:
    text: str
    signature: Signature
    folder: Folder = field(default_factory=empty_folder)

    @classmethod
    def of(cls, version: Version) -> Code:
        """Returns a version's code. A playbook's code is its scripts."""
        return cls(version["text"], version["signature"] or SCRIPTS, version["folder"])

    @property
    def is_scripts(self) -> bool:
        return not self.signature["entry"]

    @property
    def is_prompt(self) -> bool:
        return self.signature["entry"] == PROMPT_ENTRY

    def program(self, skill: str) -> Program:
        """Returns the code as the `plain` runtime takes it."""
        return Program(self.text, self.signature["entry"], skill)


def input_schema(signature: Signature, given: dict[str, Any]) -> Schema:
    """Returns the schema that this input must fit. Where a prompt lists text, files or any JSON but null will do."""
    schema = signature["input"]
    if signature["entry"] != PROMPT_ENTRY:
        return schema
    widened = {
        name: wider
        for name, value in given.items()
        if value is not None and name in schema["properties"]
        if (wider := _schema_for(value)) or schema["properties"][name] != FILE
    }
    return {**schema, "properties": schema["properties"] | widened}


def _schema_for(value: Any) -> Schema:
    if isinstance(value, list) and any(map(_is_sent_file, value)):
        return {"type": "array", "items": FILE}
    return FILE if _is_sent_file(value) else {}


def _is_sent_file(value: Any) -> bool:
    return isinstance(value, dict) and (
        "base64" in value or is_file(value) or bool(re.match("[0-9a-f]{64}/", str(value.get("id"))))
    )
