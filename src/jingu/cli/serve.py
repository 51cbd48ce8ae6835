"""`jingu serve`. The server stays in memory for good, so nothing here may load rich."""

from __future__ import annotations

import click


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8640, show_default=True)
def serve(host: str, port: int) -> None:
    """Run the server."""
    from jingu import server
    from jingu.platform.settings import Environment

    server.serve(Environment.discover(), host, port, lambda url, _: click.echo(f"Jingu is serving at {url}"))
