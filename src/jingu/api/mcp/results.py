"""A run as the result of an MCP tool: its schema, its content, and its files as resources."""

from __future__ import annotations

import base64
import mimetypes
from typing import Any
from urllib.parse import unquote

from mcp import types

from jingu.api.mcp.offers import sendable
from jingu.api.runs import describe_error
from jingu.platform.values import dumps
from jingu.sandbox.schema import FILE, Schema, mismatch
from jingu.services import Services
from jingu.skills.execution.output_types import allowing_null
from jingu.skills.files.run_files import file_id, files_in
from jingu.skills.files.sent_files import with_file_schema
from jingu.skills.keys import Caller
from jingu.skills.records import Run
from jingu.skills.sources.folders import as_text

FILE_SCHEME = "jingu://files/"
SCRIPT_RESULT: Schema = {
    "type": "object",
    "properties": {
        "exit_code": {"type": "integer"},
        "stdout": {"type": "string"},
        "stderr": {"type": "string"},
        "files": {"type": "array", "items": FILE},
    },
    "required": ["exit_code", "stdout", "stderr", "files"],
}
_STORED_FILE: Schema = {
    "type": "object",
    "description": "A file. Read it through its resource link, or pass this object to a tool that takes a file.",
    "properties": {
        "name": {"type": "string"},
        "size": {"type": "integer"},
        "sha256": {"type": "string"},
        "url": {"type": "string"},
    },
    "required": ["name", "size", "sha256", "url"],
}
_FAULTS = {
    "caller": "The input was refused",
    "skill": "The skill failed",
    "environment": "Something that the skill depends on failed",
}


def failure(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=sendable(text))], is_error=True)


def _declared(annotation: Schema) -> Schema:
    """Returns the schema with null allowed for every number, because NaN becomes null."""
    schema: Schema = with_file_schema(allowing_null(annotation, ["number"]), _STORED_FILE)
    return schema


def result_schema(annotation: Schema) -> Schema:
    """Returns a tool's `outputSchema`, given the skill's return annotation.

    A faulty skill may break its own annotation. The host must get that output, to report it, so the schema allows
    any output in a result that has `mismatch`.
    """
    schema: dict[str, Any] = {
        "type": "object",
        "properties": {
            "output": {"description": "What the skill returned."},
            "run_id": {"type": "string"},
            "version": {"type": "integer"},
            "notes": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["output", "run_id", "version"],
    }
    if annotation:
        properties = schema["properties"]
        properties["output"]["anyOf"] = [_declared(annotation), {"description": "Only with `mismatch`."}]
        properties["mismatch"] = {
            "type": "string",
            "description": "How `output` differs from its declared type.",
        }
        schema["if"] = {"required": ["mismatch"]}
        schema["else"] = {"properties": {"output": {"$ref": "#/properties/output/anyOf/0"}}}
    return schema


def tool_result(run: Run, annotation: Schema) -> types.CallToolResult:
    if "output" not in run:
        error = run["error"]
        cause = error["cause"]
        return failure(f"{_FAULTS[cause]}: {describe_error(error)}\ncause: {cause}\nrun_id: {run['id']}")
    result = {"output": run["output"], "run_id": run["id"], "version": run["version"]}
    if "notes" in run:
        result["notes"] = run["notes"]
    if problem := mismatch(_declared(annotation), sendable(run["output"]), "output"):
        result["mismatch"] = problem
    links = [
        types.ResourceLink(
            uri=FILE_SCHEME + file_id(file["sha256"], file["name"]),
            name=sendable(file["name"]),
            size=file["size"],
            mime_type=_media_type(file["name"]),
        )
        for file in files_in(run["output"])
    ]
    return types.CallToolResult(
        content=[types.TextContent(text=dumps(result)), *links],
        structured_content=sendable(result),
        is_error="error" in run,
    )


async def read_file_resource(
    services: Services, caller: Caller, uri: str
) -> types.TextResourceContents | types.BlobResourceContents:
    """Returns the content behind a resource link. Raises `NotFound`."""
    sha256, _, name = uri.removeprefix(FILE_SCHEME).partition("/")
    await services.library.run_files.find(sha256, caller.name)
    data, kind = await services.platform.blobs.read(sha256), _media_type(unquote(name))
    text = as_text(data)
    if text is not None and text.encode() == data:
        return types.TextResourceContents(uri=uri, mime_type=kind, text=text)
    return types.BlobResourceContents(uri=uri, mime_type=kind, blob=base64.b64encode(data).decode())


def _media_type(name: str) -> str:
    return mimetypes.guess_type(f"/{name}")[0] or "application/octet-stream"
