"""Defines a tool. The tool runner checks the arguments, asks for approval, and masks and cuts the output."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jingu.agent.records import Effect, Mode
from jingu.platform.context import CallContext
from jingu.skills.records import RunFile

Arguments = dict[str, Any]


@dataclass(frozen=True)
class ToolScope:
    """The conversation, task and mode in which a tool is offered or called."""

    context: CallContext
    conversation: str
    task: str = ""
    mode: Mode = "build"
    shared: bool = False
    """A group chat, where others read the answer."""
    project: str = ""
    route: str = ""
    """The chat that asked, as `channel:chat`, or '' if the task did not come through a channel."""
    text: str = ""
    """What the task was asked to do."""
    from_owner: bool = True
    """False if an event or a routine started the task."""
    tainted: bool = False
    """The task has read text from outside, which may have steered the model."""
    call_id: str = ""
    """Unique to the call, and the same if it runs again after a crash."""
    folder: str = ""
    """The conversation's own folder, where relative paths and commands start. '' means the workspace."""
    mcp_servers: tuple[str, ...] = ()
    """The names of the conversation's own MCP servers."""

    @property
    def private(self) -> bool:
        return self.context.private

    @property
    def trusted(self) -> bool:
        """The owner started the task, and no text from outside can have steered the model."""
        return self.from_owner and not self.tainted


@dataclass(frozen=True)
class Risk:
    """The risk of one call, which decides whether it needs approval."""

    effect: Effect
    summary: str = ""
    """What the call would do, in a line for the owner, who is also shown the exact arguments."""
    detail: str = ""
    """What else the owner must see, such as a source. An approval holds only while this stays the same."""
    covers: str = ""
    """The narrow kind of call that the owner may grant, as in "in /srv/docs". It must leave outside text no
    way to choose where data goes."""
    owner_only: bool = False
    """As `Tool.owner_only`, for this call."""


@dataclass(frozen=True)
class Result:
    """A tool's output, where text alone does not say enough."""

    text: str
    ok: bool = True
    ref: str = ""
    """What the call made or used: a run's id, or a playbook as `name@version`."""
    unlocks: Sequence[str] = ()
    """Tools, or skills as `skill_NAME`, that the model is told how to call."""
    files: Sequence[RunFile] = ()
    """They are sent to the owner with the task's answer."""
    outside: bool = False
    """This output holds text from outside, though the tool's do not always."""


class Question(Exception):
    """Raised by a tool to have the task wait for the owner, whose answer becomes the tool's output."""

    def __init__(self, text: str, choices: Sequence[str] = ()) -> None:
        super().__init__(text)
        self.text, self.choices = text, list(choices)


@dataclass(frozen=True)
class Tool:
    """A tool for the model. If `rate` or `run` raises a `JinguError`, the model is told its message."""

    name: str
    description: str
    """It is sent with every model call, so it is short."""
    parameters: dict[str, Any]
    """A JSON Schema."""
    run: Callable[[Arguments, ToolScope], Awaitable[str | Result]]
    effect: Effect = "irreversible"
    """The least that a call does. Plan mode offers the tool if this is `read`."""
    rate: Callable[[Arguments, ToolScope], Awaitable[Risk]] | None = None
    """Rates one call, where the arguments matter. Without it, every call has `effect`."""
    outside: bool = False
    """Its output is text from outside: a page, a search result, another program's answer."""
    optional: bool = False
    """One of possibly many, so it is offered only when it suits the message or the model looks for it."""
    with_skills: bool = False
    """It is about skills, so it is offered only beside one."""
    server: str = ""
    """The MCP server that it comes from, if any."""
    owner_only: bool = False
    """A call changes what Jingu believes or may do. Unless `ToolScope.trusted`, it waits for the owner's
    approval, which no grant covers."""


ToolSource = Callable[[ToolScope], Awaitable[Sequence[Tool]]]
"""The tools that one part has in a scope. It is asked before each call, and answers at once."""
GuidanceSource = Callable[[ToolScope], Awaitable[Sequence[str]]]
"""Instructions for the system prompt, each under a heading that says whose they are."""


def parameters(*required: str, **fields: str | dict[str, Any]) -> dict[str, Any]:
    """Builds an object's JSON Schema. A field is given as its schema, or as the name of its type."""
    properties = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in fields.items()}
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}
