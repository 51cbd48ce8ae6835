"""`jingu-skill.json`: what a skill's folder must carry that `SKILL.md` has no place for."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from jingu.platform.errors import Invalid
from jingu.platform.values import loads
from jingu.skills.records import Policy, Status
from jingu.skills.sources.paths import MANIFEST

_DEPTH = 200


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Settings(_Strict):
    description: str = ""
    """Only if the owner gave one that differs from the text's own."""
    policy: Policy = "auto"
    private: bool = False
    timeout_s: float | None = None
    project: str = ""
    status: Status = "active"


class Manifest(_Strict):
    format: Literal[1, 2]
    """2 if cases refer to bodies beside the manifest, which a reader of format 1 would take for values."""
    name: str = Field("", pattern=r"^[a-z0-9-]{0,64}$")
    exported_as: str = ""
    """The name in the exported front matter. If that is edited, it outranks `name`."""
    written: str = ""
    """The fingerprint of what export made up: a playbook's front matter, or a code skill's whole SKILL.md."""
    original_head: str | None = None
    """The author's front matter, where export had to write another."""
    source: str = ""
    """The path of a code skill's source, or of a prompt, which ends in `.md`."""
    main: str = ""
    """The source's name within the version. Without it, a new skill with files takes `source`."""
    entry: str = ""
    dependencies: list[str] = []
    lock: list[str] = []
    """The exact versions that the server ran it with. Only `jingu test` reads them."""
    pulled: str = ""
    """The fingerprint of the settings and permissions as they were written, which tells whether they were edited."""
    settings: Settings = Settings()
    permissions: dict[str, Any] = {}
    cases: list[dict[str, Any]] = []


def read_manifest(data: bytes) -> Manifest:
    given = loads(data, max_depth=_DEPTH, what=MANIFEST)
    try:
        return Manifest.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the whole"
        if where == "format" and type(first["input"]) is int:
            raise Invalid(f"{MANIFEST} is in a format that this Jingu does not know. Upgrade it.") from error
        raise Invalid(f"{MANIFEST}, {where}: {first['msg']}.") from error
