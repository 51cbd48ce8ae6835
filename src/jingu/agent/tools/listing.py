"""Decides which of a task's tools are defined in full in its requests, to keep every request small.

The rest, whose name and arguments say enough, take a line each in the description of `use_tool`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from jingu.agent.tools.base import Tool, ToolScope

USE_TOOL = "use_tool"
_FOR_FILES = ("search_files", "edit_file", "move_file", "delete_file", "shell")
BRIEFLY_LISTED = (*_FOR_FILES, "ask_owner", "read_more", "search_memory", "save_note", "todo", "delegate")


def listed(tools: Sequence[Tool], scope: ToolScope) -> list[Tool]:
    """Returns the tools to define. A conversation with a folder of its own gets all the file tools."""
    brief = [t for t in tools if t.name in BRIEFLY_LISTED and not (scope.folder and t.name in _FOR_FILES)]
    about = f"Call a tool that find_tools described, or one of: {' '.join(map(_signature, brief))}"
    return [replace(t, description=about) if t.name == USE_TOOL else t for t in tools if t not in brief]


def _signature(tool: Tool) -> str:
    """Writes a tool as in `todo(do=add|list,text?)`."""
    required, arguments = tool.parameters.get("required", ()), []
    for name, schema in tool.parameters["properties"].items():
        choices = f"={'|'.join(schema['enum'])}" if "enum" in schema else ""
        arguments.append(f"{name}{'' if name in required else '?'}{choices}")
    return f"{tool.name}({','.join(arguments)})"
