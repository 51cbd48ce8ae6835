"""Routes that import and export need: a skill's files, and cases that keep their standing."""

from fastapi import Request, Response

from jingu.api import bodies
from jingu.api.http import answer, read_bytes, services_of
from jingu.api.routing import Listing, router
from jingu.platform.store import Page
from jingu.skills.records import Case
from jingu.skills.transfer.cases import add_packed
from jingu.skills.transfer.files import SkillFile, SkillFiles

routes = router("Skills")

_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
# A stranger's HTML or SVG must not run as a page of this site.
_INERT = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}


def _files(request: Request) -> SkillFiles:
    return SkillFiles(services_of(request).platform)


@routes.get("/skills/{name}/files", response_model=Listing[SkillFile])
async def list_skill_files(request: Request, name: str) -> Response:
    """The references, scripts and assets that come with the skill, all on one page."""
    return answer(Page(await _files(request).list(name)))


@routes.get("/skills/{name}/files/{path:path}", response_class=Response, responses={200: _BYTES})
async def get_skill_file(request: Request, name: str, path: str) -> Response:
    return Response(await _files(request).read(name, path), 200, _INERT, "application/octet-stream")


@routes.put(
    "/skills/{name}/files/{path:path}", response_model=SkillFile, openapi_extra={"requestBody": _BYTES}
)
async def put_skill_file(request: Request, name: str, path: str, executable: bool = False) -> Response:
    """The body is the file's content."""
    limit = services_of(request).platform.limits.attachment_bytes
    data = await read_bytes(request, limit, "JINGU_MAX_ATTACHMENT_BYTES")
    return answer(await _files(request).put(name, path, data, executable=executable, actor="owner"))


@routes.delete("/skills/{name}/files/{path:path}", status_code=204)
async def delete_skill_file(request: Request, name: str, path: str) -> Response:
    await _files(request).delete(name, path, actor="owner")
    return Response(status_code=204)


@routes.post("/skills/{name}/cases/import", response_model=Listing[Case])
async def import_cases(request: Request, name: str, body: bodies.AddCases) -> Response:
    """Takes exported cases, which may also have `trusted: false` and the `unwanted` output."""
    services = services_of(request)
    library, mask = services.library, services.platform.mask
    return answer(
        Page(await add_packed(library.ledger, library.cases, mask, name, body.cases, actor="owner"))
    )
