"""Small helps for calling the server with what the user typed."""

from __future__ import annotations

from itertools import islice
from typing import Any
from urllib.parse import quote

import click

from jingu.client import ApiError, Client
from jingu.platform.errors import Invalid
from jingu.platform.values import printable

limit_option = click.option(
    "--limit", "-n", type=click.IntRange(1), default=20, show_default=True, help="How many to list."
)


def route(*parts: object) -> str:
    """A path under /v1 in which each part stays one segment."""
    for part in map(str, parts):
        if "/" in part or not part.strip("."):
            raise Invalid(f"{part!r} is not a name or an id.")
    return "".join("/" + quote(printable(str(part)), safe="") for part in parts)


def find(client: Client, *parts: object) -> Any:
    """The record, or None if there is none."""
    try:
        return client.request("GET", route(*parts))
    except ApiError as error:
        if error.status != 404:
            raise
        return None


def listed(client: Client, path: str, most: int | None = None, **filters: object) -> list[Any]:
    """Up to `most` items. Filters that are None are left out."""
    params: dict[str, Any] = {
        name: printable(str(value)) for name, value in filters.items() if value is not None
    }
    if most:
        params["limit"] = min(most, 200)
    return list(islice(client.items(path, **params), most))
