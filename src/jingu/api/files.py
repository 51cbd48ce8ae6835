"""Routes for uploading the files that runs take, and downloading those that they give."""

from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from typing_extensions import TypedDict

from jingu.api.http import caller_of, services_of
from jingu.api.routing import KeyRoute, router
from jingu.platform.errors import Invalid, Malformed, TooLarge
from jingu.platform.network.bodies import admit_body
from jingu.skills.files.run_files import URL_PREFIX, file_id
from jingu.skills.files.sent_files import check_file_name

routes = router("Files", KeyRoute)

_ENVELOPE_BYTES = 16 << 10
_HOW = "Send multipart/form-data with one file in the field `file`: curl -F file=@report.pdf"
_FORM = {
    "type": "object",
    "properties": {"file": {"type": "string", "format": "binary"}},
    "required": ["file"],
}


class Upload(TypedDict):
    id: str
    name: str
    size: int
    sha256: str
    url: str


@routes.post(
    "/files",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}},
)
async def upload_file(request: Request) -> Upload:
    """Stores a file. Send `{id}` wherever a skill takes one."""
    platform = services_of(request).platform
    limit, budget = platform.limits.attachment_bytes, platform.storing_memory
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise Invalid(_HOW)
    async with admit_body(
        request, limit + _ENVELOPE_BYTES, platform.home, budget, lambda chunk: 3 * len(chunk)
    ) as ready:
        name, data = await _read_upload(ready, limit)
        sha256 = await services_of(request).library.run_files.upload(data, caller_of(request).name)
    id_ = file_id(sha256, name)
    return Upload(id=id_, name=name, size=len(data), sha256=sha256, url=URL_PREFIX + id_)


async def _read_upload(request: Request | None, limit: int) -> tuple[str, bytes]:
    """Returns the file's name and content. No more than the limit is ever held."""
    too_large = TooLarge(f"The file is over {limit:,} bytes (JINGU_MAX_ATTACHMENT_BYTES).")
    if request is None:
        raise too_large
    try:
        form = await MultiPartParser(request.headers, request.stream(), max_files=1).parse()
    except (MultiPartException, FormParserError) as error:
        raise Malformed(f"The form cannot be read: {str(error).rstrip('.')}. {_HOW}") from error
    try:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise Invalid(_HOW)
        name, data = check_file_name(file.filename or ""), await file.read()
    finally:
        await form.close()
    if len(data) > limit:
        raise too_large
    return name, data


@routes.get("/files/{sha256}/{name:path}", response_class=StreamingResponse)
async def download_file(request: Request, sha256: str, name: str) -> Response:
    """Returns a file's content. A key may read only the files of its own uploads and runs."""
    services = services_of(request)
    blob = await services.library.run_files.find(sha256, caller_of(request).name)
    headers = {
        "Content-Length": str(blob["size"]),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    content = services.platform.blobs.stream(sha256)
    return StreamingResponse(content, headers=headers, media_type="application/octet-stream")
