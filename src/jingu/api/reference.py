"""The OpenAPI document as a page. It has no script, since it shares an origin with the dashboard's login."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse

_POLICY = "default-src 'none'; style-src 'self'; frame-ancestors 'none'"


async def reference(request: Request) -> HTMLResponse:
    from jinja2 import Environment, PackageLoader

    document, tags = request.app.openapi(), defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            tags[operation.get("tags", ["Other"])[0]].append(
                {**operation, "method": method.upper(), "path": path}
            )
    template = Environment(loader=PackageLoader("jingu.api", "."), autoescape=True).get_template(
        "reference.html"
    )
    page = template.render(document=document, tags=tags, parts=_parts)
    return HTMLResponse(page, headers={"Content-Security-Policy": _POLICY})


def _parts(schema: dict[str, Any]) -> list[tuple[str, bool]]:
    """Describes a type in words. Each part says whether it names a schema."""
    if "$ref" in schema:
        return [(schema["$ref"].rpartition("/")[2], True)]
    if "anyOf" in schema:
        return [part for option in schema["anyOf"] for part in [(" or ", False), *_parts(option)]][1:]
    if "items" in schema:
        return [("list of ", False), *_parts(schema["items"])]
    return [(" | ".join(map(str, schema.get("enum", ()))) or schema.get("type", "any value"), False)]
