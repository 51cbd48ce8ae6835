"""Hands the SDK's requests to tools and playbooks. Importing this loads the SDK."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.exceptions import MCPError

from jingu import __version__
from jingu.api.mcp.offers import Offers, sendable
from jingu.api.mcp.playbooks import READ_TOOL, Playbooks
from jingu.api.mcp.results import FILE_SCHEME, failure, read_file_resource
from jingu.api.mcp.tools import FEEDBACK_TOOL, Tools
from jingu.platform.background.tasks import report
from jingu.platform.errors import JinguError
from jingu.services import Services
from jingu.skills.keys import Caller

R = TypeVar("R")

_INSTRUCTIONS = (
    f"These tools are skills that improve with use. If a result is wrong, call {FEEDBACK_TOOL} with its "
    f"run_id. Playbooks are instructions for kinds of task; read them with {READ_TOOL}."
)


def session_manager(services: Services, offers: Offers) -> StreamableHTTPSessionManager:
    return StreamableHTTPSessionManager(
        _server(services, offers),
        # With no sessions, any replica can answer, and a restart or a revoked key needs no clean-up.
        stateless=True,
        json_response=True,
        # A rebound DNS name gains nothing without the bearer token, and a reverse proxy may send any Host.
        security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        max_request_body_size=services.platform.limits.request_bytes,
    )


def _server(services: Services, offers: Offers) -> Server[Any]:
    playbooks, mask = Playbooks(services, offers), services.platform.mask
    tools = Tools(services, offers, playbooks)

    def handler(
        work: Callable[[Caller, Any], Awaitable[R]],
    ) -> Callable[[ServerRequestContext[Any, Any], Any], Awaitable[R]]:
        async def handle(ctx: ServerRequestContext[Any, Any], params: Any) -> R:
            request: Any = ctx.request
            try:
                return await work(request.scope["caller"], params)
            except JinguError as error:
                code = types.INVALID_PARAMS if error.status < 500 else types.INTERNAL_ERROR
                raise MCPError(code, sendable(mask(str(error)))) from error
            except Exception as error:
                report(f"MCP {ctx.method}", error)
                message = "Jingu hit a fault of its own. The server's log has the details."
                raise MCPError(types.INTERNAL_ERROR, message) from error

        return handle

    async def list_tools(caller: Caller, _: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await tools.list(caller))

    async def call_tool(caller: Caller, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            return await tools.call(caller, params.name, params.arguments or {})
        except JinguError as error:
            return failure(mask(str(error)))

    async def list_resources(caller: Caller, params: Any) -> types.ListResourcesResult:
        return await playbooks.resources(caller, params.cursor if params else None)

    async def list_templates(caller: Caller, _: Any) -> types.ListResourceTemplatesResult:
        template = types.ResourceTemplate(name="A playbook's file", uri_template="skill://{name}/{+path}")
        return types.ListResourceTemplatesResult(resource_templates=[template])

    async def read_resource(caller: Caller, params: Any) -> types.ReadResourceResult:
        uri = str(params.uri)
        if uri.startswith(FILE_SCHEME):
            return types.ReadResourceResult(contents=[await read_file_resource(services, caller, uri)])
        return types.ReadResourceResult(contents=[await playbooks.resource(caller, uri)])

    async def list_prompts(caller: Caller, _: Any) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=await playbooks.prompts(caller))

    async def get_prompt(caller: Caller, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        return await playbooks.prompt(caller, params.name, (params.arguments or {}).get("task", ""))

    return Server(
        "jingu",
        version=__version__,
        instructions=_INSTRUCTIONS,
        # No tool takes a parameter from a header. Without this the SDK lists every tool on each call to see.
        get_tool_input_schema=lambda _: None,
        on_list_tools=handler(list_tools),
        on_call_tool=handler(call_tool),
        on_list_resources=handler(list_resources),
        on_list_resource_templates=handler(list_templates),
        on_read_resource=handler(read_resource),
        on_list_prompts=handler(list_prompts),
        on_get_prompt=handler(get_prompt),
    )
