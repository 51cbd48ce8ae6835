"""The tools: one for each code skill, and Jingu's own three.

A skill's name cannot hold an underscore, so it never collides with those.
"""

from __future__ import annotations

import json
from typing import Any

from mcp import types

from jingu.api.mcp.offers import Offer, Offers
from jingu.api.mcp.playbooks import READ_TOOL, Playbooks
from jingu.api.mcp.results import SCRIPT_RESULT, result_schema, tool_result
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.values import clip, loads
from jingu.sandbox.signature import mismatch
from jingu.services import Services
from jingu.skills.execution.scripts import listed
from jingu.skills.files.sent_files import with_file_schema
from jingu.skills.keys import Caller
from jingu.skills.outside_calls.permissions import irreversible
from jingu.skills.records import Permissions
from jingu.skills.sources.code import SCRIPTS, Code

FEEDBACK_TOOL = "jingu_feedback"
SCRIPT_TOOL = "jingu_run_script"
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
_SCRIPT_INPUT: dict[str, Any] = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The playbook."},
        **SCRIPTS["input"]["properties"],
    },
    "required": ["name", "script"],
    "additionalProperties": False,
}
_SENT_FILE: dict[str, Any] = {
    "type": "object",
    "description": "A file: its `name` with `text` or `base64`, or a file object from an earlier result.",
    "properties": {
        "name": {"type": "string", "description": "Such as report.csv, with no folder."},
        "text": {"type": "string", "description": "The content of a text file."},
        "base64": {"type": "string", "description": "The content of any file."},
        "id": {"type": "string", "description": "From POST /v1/files, in place of the others."},
    },
}


class Tools:
    def __init__(self, services: Services, offers: Offers, playbooks: Playbooks) -> None:
        self._platform, self._library = services.platform, services.library
        self._offers, self._playbooks = offers, playbooks

    async def list(self, caller: Caller) -> list[types.Tool]:
        """Lists the tools all at once, since many hosts never ask for a second page."""
        index = await self._playbooks.index(caller, 200)
        more = ["- and more"] if len(index) > _NAMED_PLAYBOOKS else []
        reading = "Read a playbook (instructions for a kind of task) before you do such a task, or one of its files."
        return [
            *map(_tool, await self._offers.all(caller, "code")),
            *_script_tools(await self._offers.all(caller, "playbook")),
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
        invoker = self._library.invoker
        if name == SCRIPT_TOOL:
            given = _checked(_SCRIPT_INPUT, given)
            skill = await self._offers.get(caller, given.pop("name"), "playbook")
            run = await invoker.run_script(
                CallContext(_actor(caller), "skill", private=False),
                skill["name"],
                given.pop("script"),
                given,
                for_program=True,
            )
            return tool_result(run, SCRIPT_RESULT)
        skill = await self._offers.get(caller, name, "code")
        run = await invoker.invoke(
            CallContext(_actor(caller), "skill", private=False), skill["name"], given, for_program=True
        )
        code = Code.of(await self._library.ledger.version(skill, run["version"]))
        return tool_result(run, code.signature["output"])

    async def _report(self, caller: Caller, given: dict[str, Any]) -> types.CallToolResult:
        run_id = given.pop("run_id").strip().lower()
        try:
            run = await self._library.runs.get(run_id)
        except NotFound:
            run = None
        if run is None or run["caller"] != _actor(caller):
            raise NotFound(f"You made no run {clip(run_id, 80)!r} through MCP, or it is no longer kept.")
        await self._offers.get(caller, run["skill"], (await self._library.ledger.get(run["skill"]))["kind"])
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
    return types.Tool(
        name=offer.name,
        description=offer.description or f"Runs the skill {offer.name}.",
        input_schema=with_file_schema(offer.input_schema, _SENT_FILE),
        output_schema=result_schema(offer.output_schema),
        annotations=_hints([offer.permissions]),
    )


def _script_tools(playbooks: list[Offer]) -> list[types.Tool]:
    """Returns the tool that runs scripts, if any playbook has one."""
    offers = [offer for offer in playbooks if offer.scripts]
    if not offers:
        return []
    lines = [f"- {offer.name}: {clip(listed(offer.scripts), 300)}" for offer in offers[:_NAMED_PLAYBOOKS]]
    purpose = "Run one of a playbook's Python scripts in a sandbox. `files` are put in its working directory."
    tool = types.Tool(
        name=SCRIPT_TOOL,
        description="\n".join([purpose, *lines]),
        input_schema=with_file_schema(_SCRIPT_INPUT, _SENT_FILE),
        output_schema=result_schema(SCRIPT_RESULT),
        annotations=_hints([offer.permissions for offer in offers]),
    )
    return [tool]


def _hints(granted: list[Permissions]) -> types.ToolAnnotations:
    # What another skill does when called is not known here.
    destructive = any(irreversible(each) or each.keys() & {"state", "files", "call"} for each in granted)
    return types.ToolAnnotations(
        read_only_hint=not destructive,
        destructive_hint=destructive,
        open_world_hint=any(each.keys() - {"state", "files"} for each in granted),
    )
