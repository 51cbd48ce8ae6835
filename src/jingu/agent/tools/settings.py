"""The standard tools' settings."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.platform.settings import MIB, setting


@dataclass(frozen=True)
class ToolSettings:
    """The agent's tools"""

    folders: tuple[str, ...] = setting(
        "JINGU_FOLDERS", (), "Folders besides the workspace that the file tools may use, as full paths."
    )
    trash_mb: float = setting(
        "JINGU_TRASH_MB", 256.0, "MiB of earlier file contents kept for undoing. The oldest go first."
    )
    keep_days: int = setting(
        "JINGU_KEEP_FILES_DAYS",
        90,
        "Days that files stay in `uploads/`, `downloads/` and `outputs/`.",
        least=1,
    )
    keep_mb: float = setting(
        "JINGU_KEEP_FILES_MB",
        2048.0,
        "MiB that those folders may fill. Past it, the oldest files go once a day old.",
    )
    python_s: float = setting(
        "JINGU_PYTHON_TIMEOUT_S", 60.0, "Seconds that the agent's own Python code may take.", least=0.01
    )
    shell_s: float = setting(
        "JINGU_SHELL_TIMEOUT_S", 120.0, "Seconds that a shell command or preset may take.", least=0.01
    )
    shell_wall: bool = setting(
        "JINGU_SHELL_WALL", True, "Keeps shell commands out of Jingu's own files. It also stops `sudo`."
    )
    shell_variables: tuple[str, ...] = setting(
        "JINGU_SHELL_VARIABLES", (), "More environment variables that commands and presets get, by name."
    )
    private_hosts: tuple[str, ...] = setting(
        "JINGU_FETCH_PRIVATE_HOSTS",
        (),
        "Hosts on this machine or network that the agent may fetch, such as `nas.lan` or `localhost:3000`.",
    )
    page_bytes: int = setting("JINGU_FETCH_MAX_BYTES", 5 * MIB, "The largest page that is fetched.", least=1)
    web_s: float = setting(
        "JINGU_FETCH_TIMEOUT_S", 30.0, "Seconds that a page, search or webhook may take.", least=0.01
    )
    tavily_key: str = setting("TAVILY_API_KEY", "", "Lets the agent search the web with Tavily.", secret=True)
    tavily_url: str = setting("JINGU_TAVILY_API_URL", "https://api.tavily.com", "The root of Tavily's API.")
    mcp_start_s: float = setting(
        "JINGU_MCP_START_TIMEOUT_S",
        60.0,
        "Seconds for an MCP server to start and list its tools.",
        least=0.01,
    )
    mcp_call_s: float = setting(
        "JINGU_MCP_CALL_TIMEOUT_S", 120.0, "Seconds that a call to an MCP server may take.", least=0.01
    )
    mcp_idle_s: float = setting(
        "JINGU_MCP_IDLE_S",
        300.0,
        "Seconds until an unused MCP server is stopped or disconnected.",
        least=0.01,
    )
