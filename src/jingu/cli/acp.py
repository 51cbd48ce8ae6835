"""`jingu acp`: the running server's agent, for an editor on stdio."""

from __future__ import annotations

import os
import stat
import sys

import click


@click.command(epilog="Example: give your editor `jingu acp` as an agent's command.")
def acp() -> None:
    """Let an editor talk to the agent, over the Agent Client Protocol.

    The editor starts this command. JINGU_URL and JINGU_TOKEN choose another server. In Zed's settings:

    \b
      {"agent_servers": {"Jingu": {"type": "custom", "command": "jingu", "args": ["acp"]}}}
    """
    import asyncio

    modes = [os.fstat(stream.fileno()).st_mode for stream in (sys.stdin, sys.stdout)]
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        raise click.ClickException(
            "An editor starts `jingu acp`, with pipes. In a terminal, use `jingu chat`."
        )
    # Editors start it in the project, whose `.env` could otherwise say where the owner's token is sent.
    if home := os.environ.get("JINGU_HOME", "").strip():
        os.environ["JINGU_HOME"] = os.path.abspath(os.path.expanduser(home))
    os.chdir("/")

    from jingu.cli.editor.agent import serve

    asyncio.run(serve())
