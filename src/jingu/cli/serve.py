"""`jingu serve`. The server stays in memory for good, so nothing here may load rich."""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING

import click

from jingu.cli.common import json_option, program, say
from jingu.platform.network.hosts import is_loopback

if TYPE_CHECKING:
    from jingu.services import Services


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8640, show_default=True, help="0 picks a free one."
)
@json_option
def serve(host: str, port: int, as_json: bool) -> None:
    """Run the server, until Ctrl-C or SIGTERM.

    \b
    Example:
      jingu serve --port 9000
    """
    from jingu import server
    from jingu.platform.settings import Environment
    from jingu.platform.values import dumps

    def announce(url: str, services: Services) -> None:
        gc.enable()
        if warning := exposure(host):
            say(warning, err=True)
        if as_json:
            # One line, since whoever reads it cannot wait for the end of the output.
            say(
                dumps(
                    {
                        "url": url,
                        "home": str(services.platform.home),
                        "model": services.models.available(private=False),
                    }
                )
            )
        else:
            say(_welcome(url, services))

    # Nearly all that starting makes lives for good, so looking for garbage meanwhile is a waste.
    gc.disable()
    try:
        server.serve(Environment.discover(), host, port, announce)
    finally:
        gc.enable()


def exposure(host: str) -> str:
    """Returns a warning if other machines can reach this address, or ''."""
    if is_loopback(host):
        return ""
    return (
        f"Warning: listening on {host or 'every address'}, which other machines may reach. Jingu speaks plain "
        "HTTP, so put TLS or a private network in front of it, or tokens can be read on the way."
    )


def _welcome(url: str, services: Services) -> str:
    jingu, platform = program(), services.platform
    lines = [
        f"Jingu is serving at {url}",
        f"  Dashboard  {url}/",
        f"  API docs   {url}/docs",
        f"  Data       {platform.home}",
        f"  Token      {'JINGU_TOKEN' if platform.settings.token else platform.home / 'token'}",
        "",
    ]
    if not services.models.available(private=False):
        lines += [
            "There is no model, and small faults are still repaired. A key would add a judge for every run,",
            f"larger rewrites and the agent. To add one: {jingu} init",
            "",
        ]
    return "\n".join(
        [
            *lines,
            "Next, in another terminal:",
            f"  {jingu} demo          watch a skill fail, get fixed and be reverted",
            f"  {jingu} push FILE.py  publish a Python function of your own",
        ]
    )
