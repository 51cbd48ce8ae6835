"""Downloads of the files of runs, versions and conversations, under the dashboard's own session."""

from __future__ import annotations

from urllib.parse import quote

from starlette.responses import Response

from jingu.dashboard.web import Routes, Visit
from jingu.platform.errors import NotFound
from jingu.platform.media import picture_format

routes = Routes()


@routes.page("/files/{sha256}/{name:path}")
async def download(visit: Visit) -> Response:
    data = await visit.services.platform.blobs.read(visit.part("sha256"))
    name = quote(visit.part("name").rpartition("/")[2], safe="", errors="replace")
    # Always an attachment: a skill's HTML or SVG must not run as a page of this site.
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(data, headers=headers, media_type="application/octet-stream")


@routes.page("/pictures/{sha256}")
async def picture(visit: Visit) -> Response:
    """Shows a file in place only if its bytes are a raster picture, whatever it is called."""
    data = await visit.services.platform.blobs.read(visit.part("sha256"))
    if not (kind := picture_format(data)):
        raise NotFound("That file is not a picture. Download it instead.")
    headers = {"Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'"}
    return Response(data, headers=headers, media_type=f"image/{kind}")
