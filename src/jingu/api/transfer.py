"""Routes that import and export need: a skill's files, and cases that keep their standing."""

from fastapi import Request, Response
from typing_extensions import TypedDict

from jingu.api.http import read_bytes, services_of
from jingu.api.routing import router
from jingu.api.skills import AddCases
from jingu.platform.store import Page
from jingu.platform.values import fingerprint
from jingu.skills.publishing.folder_reader import NewFile
from jingu.skills.records import Case, SkillFile
from jingu.skills.test_cases.sent_cases import CaseReport, describe_cases
from jingu.skills.transfer.cases import add_packed
from jingu.skills.transfer.files import SkillFiles

routes = router("Skills")

_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
# A stranger's HTML or SVG must not run as a page of this site.
_INERT = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}


class ListedFile(SkillFile):
    id: str
    skill: str


class ImportedCases(TypedDict):
    items: list[Case]
    next: None
    cases: CaseReport
    notes: list[str]


def _listed(skill: str, file: SkillFile) -> ListedFile:
    return {"id": fingerprint(skill.lower(), file["path"]), "skill": skill.lower(), **file}


def _files(request: Request) -> SkillFiles:
    return SkillFiles(services_of(request).platform)


@routes.get("/skills/{name}/files")
async def list_skill_files(request: Request, name: str, version: int | None = None) -> Page[ListedFile]:
    """Lists the files beside the skill's text, in the live version or the one given, all on one page."""
    return Page([_listed(name, file) for file in await _files(request).list(name, version)])


@routes.get("/skills/{name}/files/{path:path}", response_class=Response, responses={200: _BYTES})
async def get_skill_file(request: Request, name: str, path: str, version: int | None = None) -> Response:
    return Response(await _files(request).read(name, path, version), 200, _INERT, "application/octet-stream")


@routes.put("/skills/{name}/files/{path:path}", openapi_extra={"requestBody": _BYTES})
async def put_skill_file(
    request: Request, name: str, path: str, executable: bool = False, force: bool = False
) -> ListedFile:
    """Publishes a version with this file. The body is the file's content."""
    services = services_of(request)
    data = await read_bytes(request, services.platform.limits.attachment_bytes, "JINGU_MAX_ATTACHMENT_BYTES")
    content = NewFile(data, executable)
    skill = await services.library.publisher.edit_file(name, path, content, force=force, actor="owner")
    return next(_listed(name, file) for file in skill["files"] if file["path"] == path)


@routes.delete("/skills/{name}/files/{path:path}", status_code=204)
async def delete_skill_file(request: Request, name: str, path: str, force: bool = False) -> None:
    """Publishes a version without this file."""
    path = (await _files(request).get(name, path))["path"]
    await services_of(request).library.publisher.edit_file(name, path, None, force=force, actor="owner")


@routes.post("/skills/{name}/cases/import")
async def import_cases(request: Request, name: str, body: AddCases) -> ImportedCases:
    """Takes exported cases, which may also have `trusted: false` and the `unwanted` output.

    As in a publish, cases that were corrected or retired since are left so, unless `replace` is set.
    """
    services = services_of(request)
    library, mask = services.library, services.platform.mask
    stored, report = await add_packed(
        library.ledger, library.cases, mask, name, body.cases, actor="owner", replace=body.replace
    )
    return {"items": stored, "next": None, "cases": report, "notes": describe_cases(report)}
