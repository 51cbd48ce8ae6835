"""An MCP server made with the official SDK. Run it for stdio, or serve `app()` for streamable HTTP."""

import os

import anyio
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations


def build():
    server = MCPServer("stand-in", instructions="Add before you echo.", log_level="CRITICAL")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def add(a: int, b: int) -> int:
        """Adds two numbers."""
        return a + b

    @server.tool(name="who.am.i")
    def pid() -> int:
        return os.getpid()

    @server.tool(annotations=ToolAnnotations(destructive_hint=False))
    def variable(name: str) -> str:
        return os.environ.get(name, "unset")

    @server.tool()
    def refuse() -> str:
        raise ToolError("没有库存")

    @server.tool()
    def picture() -> Image:
        return Image(data=b"png", format="png")

    @server.tool()
    async def hang() -> str:
        await anyio.sleep_forever()

    @server.tool()
    def crash() -> str:
        os._exit(1)

    return server


def app():
    return build().streamable_http_app()


if __name__ == "__main__":
    build().run()
