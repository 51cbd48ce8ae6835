"""Request bodies. Types are strict, and unknown members are refused."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from jingu.skills.records import Policy, Status


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    def given(self) -> dict[str, Any]:
        """Only the members that were sent."""
        return {name: getattr(self, name) for name in self.model_fields_set}


_CASES = "Each is `{input, expected | raises | criteria, calls?, now?, seed?}`."


class _Settings(Body):
    description: str | None = Field(None, description="By default, the docstring.")
    permissions: dict[str, Any] | None = Field(None, examples=[{"hosts": ["api.example.com"], "state": True}])
    policy: Policy | None = None
    private: bool | None = Field(None, description="Its data reaches no remote model and no message.")
    timeout_s: float | None = None
    project: str | None = Field(None, description="Empty for a global skill.")


class Configure(_Settings):
    status: Status | None = None


class Publish(_Settings):
    source: str | None = Field(None, examples=["def run(a: int, b: int) -> int:\n    return a + b\n"])
    markdown: str | None = Field(None, description="A playbook's SKILL.md, in place of `source`.")
    entry: str | None = None
    main: str | None = Field(None, description="The file name of `source`. By default, `skill.py`.")
    files: dict[str, Any] | None = Field(
        None,
        description="The other files by path, replaced as a whole. Each is text, `{base64}`, the `{id}` of an "
        "upload or the `{sha256}` of stored content. An object may add `executable`.",
    )
    dependencies: list[str] | None = Field(None, examples=[["pandas>=2"]])
    cases: list[dict[str, Any]] | None = Field(None, description=_CASES)
    base_version: int | None = Field(None, description="Refused unless this version is live. 0 means new.")
    force: bool = Field(False, description="Publish even if it fails cases.")


class AddCases(Body):
    cases: list[dict[str, Any]] = Field(description=_CASES)


class EditCase(Body):
    input: dict[str, Any] | None = None
    expected: Any = None
    raises: str | None = None
    criteria: str | None = None
    calls: list[dict[str, Any]] | None = None
    now: float | str | None = None
    seed: int | None = None


class Restore(Body):
    version: int


class Invoke(Body):
    input: dict[str, Any] = Field(default_factory=dict, description="Parameter names and their values.")
    version: int | None = Field(
        None, description="Run this version and not the live one. For the owner only."
    )


class RunScript(Body):
    args: list[str] | None = None
    stdin: str | None = None
    files: list[Any] | None = Field(
        None, description="Put in its working directory. Each is `{name, base64}` or `{id}`."
    )


class Feedback(Body):
    ok: bool
    expected: Any = Field(None, description="What it should have answered. `null` counts as an answer.")
    note: str | None = Field(None, description="With no `expected`, this becomes the case's criteria.")


class Offer(Body):
    source: str | None = Field(None, description="The new source or SKILL.md. By default, the live one.")
    files: dict[str, Any] | None = Field(
        None, description="The other files, replaced as a whole, as in `PUT`."
    )


class Revert(Body):
    reason: str | None = Field(None, description="Passed on to later proposers.")


class Answer(Body):
    choice: str
    value: Any = Field(None, description="For a choice that `asks` for one.")


class NewKey(Body):
    name: str
    skills: list[str]


class SetSecret(Body):
    value: str
    hosts: list[str] = Field(
        default_factory=list, description="With none, it is one of Jingu's own settings."
    )
    send_as: str = Field("bearer", description="`bearer`, `basic`, `url`, `header:NAME` or `query:NAME`.")
