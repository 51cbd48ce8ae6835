"""Downloads of the files of runs and versions, under the dashboard's own session."""

from __future__ import annotations

from urllib.parse import quote

from starlette.responses import Response

from jingu.dashboard.web import Routes, Visit

routes = Routes()


@routes.page("/files/{sha256}/{name:path}")
async def download(visit: Visit) -> Response:
    data = await visit.services.platform.blobs.read(visit.part("sha256"))
    name = quote(visit.part("name").rpartition("/")[2], safe="", errors="replace")
    # Always an attachment: a skill's HTML or SVG must not run as a page of this site.
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(data, headers=headers, media_type="application/octet-stream")
