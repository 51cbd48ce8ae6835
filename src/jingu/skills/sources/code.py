"""What can be run: a stored version, or a candidate for one."""

from __future__ import annotations

from dataclasses import dataclass, field

from jingu.sandbox.schema import FILE
from jingu.sandbox.signature import Signature
from jingu.sandbox.types import Program
from jingu.skills.records import Folder, Version
from jingu.skills.sources.folders import empty_folder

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

    def program(self, skill: str) -> Program:
        """Returns the code as the `plain` runtime takes it."""
        return Program(self.text, self.signature["entry"], skill)
