"""The tools: one for each code skill, and Jingu's own two.

A skill's name cannot hold an underscore, so it never collides with those two.
"""

from __future__ import annotations

import json
from typing import Any

from mcp import types

from jingu.api.mcp.offers import Offer, Offers, sendable
from jingu.api.mcp.playbooks import READ_TOOL, Playbooks
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.values import clip, dumps, loads
from jingu.sandbox.signature import mismatch
from jingu.services import Services
from jingu.skills.keys import Caller
from jingu.skills.permissions import irreversible
from jingu.skills.records import RUNS, Run

FEEDBACK_TOOL = "jingu_feedback"
_NAMED_PLAYBOOKS = 40

_FEEDBACK_INPUT: dict[str, Any] = {
    "type": "object",
    "properties": {
        "run_id": {"type": "string", "description": "The run_id in the result that was wrong."},
        "note": {"type": "string", "description": "What is wrong with it."},
        "expected": {"description": "The right output, if you know it for certain."},
    },
    "required": ["run_id"],
    "additionalProperties": False,
}
_READ_INPUT: dict[str, Any] = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The playbook. Leave it out to list them all."},
        "path": {"type": "string", "description": "One of its files, such as references/forms.md."},
        "offset": {"type": "integer", "description": "Where to go on in a long text."},
    },
    "required": [],
    "additionalProperties": False,
}
# `output` is left untyped: a faulty skill may break its own annotation, and the host must get to report that.
_RESULT = {
    "type": "object",
    "properties": {
        "output": {"description": "What the skill returned."},
        "run_id": {"type": "string"},
        "version": {"type": "integer"},
    },
    "required": ["output", "run_id", "version"],
}
_FAULTS = {
    "caller": "The input was refused",
    "skill": "The skill failed",
    "environment": "Something that the skill depends on failed",
}


def failure(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=sendable(text))], is_error=True)


class Tools:
    def __init__(self, services: Services, offers: Offers, playbooks: Playbooks) -> None:
        self._platform, self._library = services.platform, services.library
        self._offers, self._playbooks = offers, playbooks

    async def list(self, caller: Caller) -> list[types.Tool]:
        """All at once, since many hosts never ask for a second page."""
        index = await self._playbooks.index(caller, 200)
        more = ["- and more"] if len(index) > _NAMED_PLAYBOOKS else []
        reading = "Read a playbook (instructions for a kind of task) before you do such a task, or one of its files."
        return [
            *map(_tool, await self._offers.all(caller, "code")),
            types.Tool(
                name=FEEDBACK_TOOL,
                description="Report that a result from one of this server's tools was wrong, so it can be fixed.",
                input_schema=_FEEDBACK_INPUT,
                annotations=types.ToolAnnotations(destructive_hint=False, open_world_hint=False),
            ),
            types.Tool(
                name=READ_TOOL,
                description="\n".join([reading, *index[:_NAMED_PLAYBOOKS], *more]),
                input_schema=_READ_INPUT,
                annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
            ),
        ]

    async def call(self, caller: Caller, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        # The SDK lets NaN and any depth through.
        given = loads(json.dumps(arguments), max_depth=self._platform.limits.json_depth + 1, what="The input")
        if name == FEEDBACK_TOOL:
            return await self._report(caller, _checked(_FEEDBACK_INPUT, given))
        if name == READ_TOOL:
            given = _checked(_READ_INPUT, given)
            offset = max(0, int(given.get("offset", 0)))
            block = await self._playbooks.read(caller, given.get("name", ""), given.get("path", ""), offset)
            return types.CallToolResult(content=[block])
        skill = await self._offers.get(caller, name, "code")
        return _result(await self._library.invoker.invoke(skill["name"], given, caller=_actor(caller)))

    async def _report(self, caller: Caller, given: dict[str, Any]) -> types.CallToolResult:
        run_id = given.pop("run_id").strip().lower()
        run = await self._platform.store.get(RUNS, run_id)
        if run is None or run["caller"] != _actor(caller):
            raise NotFound(f"You made no run {clip(run_id, 80)!r} through MCP, or it is no longer kept.")
        await self._offers.get(caller, run["skill"], "code")
        # A model speaks here, whoever's token it holds.
        await self._library.feedback.give(
            run["id"], {**given, "ok": False}, actor=_actor(caller), trusted=False
        )
        text = f"Your report on {run['skill']} is recorded. It is unverified until the owner confirms it."
        return types.CallToolResult(content=[types.TextContent(text=text)])


def _actor(caller: Caller) -> str:
    return f"mcp:{caller.name}"


def _checked(schema: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    # Models often send null for what they mean to leave out.
    given = {name: value for name, value in given.items() if value is not None or name == "expected"}
    if problem := mismatch(schema, given):
        raise Invalid(problem)
    return given


def _tool(offer: Offer) -> types.Tool:
    permissions = offer.permissions
    # What another skill does when called is not known here.
    destructive = bool(irreversible(permissions) or permissions.keys() & {"state", "files", "call"})
    return types.Tool(
        name=offer.name,
        description=offer.description or f"Runs the skill {offer.name}.",
        input_schema=offer.input_schema,
        output_schema=_RESULT,
        annotations=types.ToolAnnotations(
            read_only_hint=not destructive,
            destructive_hint=destructive,
            open_world_hint=bool(permissions.keys() - {"state", "files"}),
        ),
    )


def _result(run: Run) -> types.CallToolResult:
    if error := run.get("error"):
        where = f" (line {error['line']})" if error["line"] else ""
        return failure(
            f"{_FAULTS[error['cause']]}: {error['type']}: {error['message']}{where}\n"
            f"cause: {error['cause']}\nrun_id: {run['id']}"
        )
    result = {"output": run["output"], "run_id": run["id"], "version": run["version"]}
    return types.CallToolResult(
        content=[types.TextContent(text=dumps(result))], structured_content=sendable(result)
    )
