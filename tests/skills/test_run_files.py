import base64
import gzip
import hashlib
import io
import tarfile
import zipfile

import pypdf
import pytest
from PIL import Image, PngImagePlugin

from jingu.platform.clock import DAY, HOUR
from jingu.platform.store.blobs import BLOBS, CHUNKS
from jingu.sandbox.compare import same

SHOUT = """
from pathlib import Path

def run(file: Path, more: list[bytes] | None = None) -> Path:
    out = Path("loud " + file.name)
    out.write_bytes(file.read_bytes().upper() + b"".join(more or []))
    return out
"""


def sent(name, data):
    return {"name": name, "base64": base64.b64encode(data).decode()}


async def key_for(jingu, name, *skills):
    token = (await jingu.post("/keys", {"name": name, "skills": list(skills)}))["token"]
    return {"Authorization": f"Bearer {token}"}


def workbook(cell, year, *, backwards=False):
    core = f'<cp><dcterms:modified xsi:type="W3CDTF">{year}-01-01T00:00:00Z</dcterms:modified></cp>'
    members = [("docProps/core.xml", core), ("xl/worksheets/sheet1.xml", f"<v>{cell}</v>")]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in reversed(members) if backwards else members:
            archive.writestr(zipfile.ZipInfo(name, (year, 1, 1, 0, 0, 0)), text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarball(cell, year):
    data = workbook(cell, year)
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("book.xlsx")
        member.size, member.mtime = len(data), year
        archive.addfile(member, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), mtime=year)


def pdf(cell, year):
    writer, stream = pypdf.PdfWriter(), pypdf.generic.DecodedStreamObject()
    stream.set_data(f"BT ({cell}) Tj ET".encode())
    page = writer.add_blank_page(100, 100)
    page.replace_contents(pypdf.generic.ContentStream(stream, writer))
    page.compress_content_streams()
    writer.add_metadata({"/CreationDate": f"D:{year}0101000000Z"})
    writer.generate_file_identifiers()
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def png(cell, year):
    info = PngImagePlugin.PngInfo()
    info.add(b"tIME", year.to_bytes(2) + b"\1\1\0\0\0")
    info.add_text("date:create", str(year))
    Image.new("L", (2, 2), cell).save(buffer := io.BytesIO(), "PNG", pnginfo=info)
    return buffer.getvalue()


async def test_files_compare_by_content_without_their_timestamps(jingu):
    put = jingu.services.library.run_files.put
    for make in (workbook, tarball, pdf, png):
        first, later, wrong = [await put(f"{n}", make(*n)) for n in ((7, 2020), (7, 2031), (8, 2020))]
        assert first["sha256"] != later["sha256"]
        assert same([first], [later]) and not same([first], [wrong]), make.__name__
        damaged = make(7, 2020)[:60]
        assert not same(await put("cut", damaged), first)
    assert same(await put("a", workbook(7, 2020)), await put("a", workbook(7, 2020, backwards=True)))
    assert "digest" not in await put("huge.gz", gzip.compress(bytes(65 << 20), 1))


async def test_a_file_goes_in_in_every_form_and_comes_out_as_a_download(make_jingu):
    jingu = await make_jingu(JINGU_MAX_ATTACHMENT_BYTES=1000)
    await jingu.publish("shout", SHOUT, policy="off")
    first = await jingu.invoke("shout", file=sent("表 1%.html", b"<b>hi"))
    assert first["input"]["file"]["sha256"] == hashlib.sha256(b"<b>hi").hexdigest()
    download = await jingu.http.get(first["output"]["url"])
    assert (first["output"]["name"], download.content) == ("loud 表 1%.html", b"<B>HI")
    assert download.headers["content-type"] == "application/octet-stream"
    assert download.headers["content-disposition"].startswith("attachment")

    upload = (await jingu.http.post("/v1/files", files={"file": ("é.bin", b"\0\xff")})).json()
    more = [{"id": upload["id"]}, upload, {"name": "t", "text": "t"}]
    second = await jingu.invoke("shout", file=first["output"], more=more)
    assert second["input"]["more"][0]["name"] == "é.bin"
    assert (await jingu.http.get(second["output"]["url"])).content == b"<B>HI\0\xff\0\xfft"

    for given, reason in [
        ({"name": "a", "base64": "no!"}, "input.file.base64 is not valid base64"),
        ({"id": "0" * 64 + "/a"}, "input.file: There is no file 000"),
        ({"id": "7"}, "is not an id from POST /v1/files"),
        (sent("../a", b""), "with no folder"),
        (sent("a\nb", b""), "control character"),
        ("/tmp/a.csv", "input.file must be a file"),
    ]:
        error = (await jingu.invoke("shout", file=given))["error"]
        assert error["cause"] == "caller" and reason in error["message"]
    for too_large in (
        await jingu.http.post("/v1/files", files={"file": ("a", bytes(1001))}),
        await jingu.http.post("/v1/files", files={"file": ("a", bytes(100_000))}),
        await jingu.http.post("/v1/skills/shout/invoke", json={"input": {"file": sent("a", bytes(1001))}}),
    ):
        assert too_large.status_code == 413 and "JINGU_MAX_ATTACHMENT_BYTES" in too_large.text
    assert "curl -F" in (await jingu.http.post("/v1/files", files={"other": ("a", b"")})).text
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    assert (await jingu.http.post("/v1/files", content=b"nonsense", headers=broken)).status_code == 400


async def test_a_key_reads_only_its_own_files_and_no_file_gives_a_secret_away(jingu):
    await jingu.publish("shout", SHOUT, policy="off", files={"notes.txt": "mine"})
    await jingu.publish("parse", "import json\ndef run(x):\n    return json.loads(x)\n", policy="off")
    app, other = await key_for(jingu, "app", "shout", "parse"), await key_for(jingu, "other", "shout")
    upload = (await jingu.http.post("/v1/files", files={"file": ("a", b"a")}, headers=app)).json()
    run = await jingu.post("/skills/shout/invoke", {"input": {"file": {"id": upload["id"]}}}, headers=app)
    for url in (upload["url"], run["output"]["url"]):
        assert [(await jingu.http.get(url, headers=who)).status_code for who in (app, other)] == [200, 404]
    await jingu.post("/skills/shout/invoke", {"input": {"file": run["output"]}}, headers=other, status=422)

    sha256 = hashlib.sha256(b"mine").hexdigest()
    named = f'{{"name": "n", "size": 4, "sha256": "{sha256}", "url": "/v1/files/{sha256}/n"}}'
    echoed = await jingu.post("/skills/parse/invoke", {"input": {"x": named}}, headers=app)
    assert (await jingu.http.get(echoed["output"]["url"], headers=app)).status_code == 404

    files = jingu.services.library.run_files
    for encoding in ("utf-8", "utf-16"):
        text = await files.read(await files.put("a.txt", f"é {jingu.token}".encode(encoding)))
        assert text.decode(encoding) == "é [secret]"
    for binary in (workbook(jingu.token, 2020), pdf(jingu.token, 2020), b"\0" + jingu.token.encode()):
        assert b"was withheld" in await files.read(await files.put("a", binary))
    across_pieces = b" " * ((1 << 20) - 10) + jingu.token.encode()
    assert (await files.read(await files.put("a.txt", across_pieces))).strip() == b"[secret]"


async def test_cases_keep_their_files_and_other_files_go_with_their_runs(make_jingu, each_store, clock):
    jingu = await make_jingu(JINGU_KEEP_RUNS_MB=0.3, **each_store)
    library, store = jingu.services.library, jingu.services.platform.store

    def case(cell):
        return {"input": {"file": sent("a", workbook(7, 2020))}, "expected": sent("b", workbook(cell, 2031))}

    copy = "def run(file: bytes) -> bytes:\n    return file\n"
    await jingu.publish("copy", copy, cases=[case(8)], status=422)
    await jingu.publish("copy", copy, cases=[case(7)], policy="off")
    runs = [await jingu.invoke("copy", file=sent("a", bytes([n]) * 100_000)) for n in range(4)]
    await jingu.feedback(runs[0], ok=False, expected=sent("b", b"right"))
    upload = (await jingu.http.post("/v1/files", files={"file": ("a", b"unused")})).json()
    await store.put(CHUNKS, {"id": "ab:0", "blob": "ab", "at": clock.now(), "base64": ""})

    clock.advance(2 * HOUR)
    assert await library.runs.prune() == 1
    urls = [*(run["output"]["url"] for run in runs), upload["url"]]
    assert [(await jingu.http.get(url)).status_code for url in urls] == [200, 404, 200, 200, 404]

    await jingu.services.platform.blobs.drop(runs[2]["output"]["sha256"], clock.now())
    answer = await jingu.feedback(runs[2], ok=True)
    assert (answer["grade"], answer["case"], answer["notes"][0]) == (
        "good",
        None,
        "The file a is no longer stored.",
    )

    clock.advance(31 * DAY)
    await library.runs.prune()
    assert [blob["kept"] for blob in await store.find(BLOBS)] == [True] * 4
    assert await store.count(CHUNKS) == 4
    preview = await jingu.post("/skills/copy/preview", {"source": copy + "# again\n"})
    assert [result["result"] for result in preview["cases"]] == ["passed", "failed"]


@pytest.mark.parametrize(("value", "grade"), [("float('nan')", "unknown"), ("None", "bad")])
async def test_a_nan_that_became_null_is_not_a_wrong_type(jingu, value, grade):
    await jingu.publish("mean", f"def run() -> dict[str, float]:\n    return {{'mean': {value}}}\n")
    run = await jingu.post("/skills/mean/invoke", headers=await key_for(jingu, "app", "mean"))
    assert (run["output"], "notes" in run) == ({"mean": None}, grade == "unknown")
    assert (await jingu.get(f"/runs/{run['id']}"))["grade"] == grade


async def test_previews_and_traces_name_a_file_and_leave_out_its_record(jingu):
    await jingu.publish("shout", SHOUT)
    run = await jingu.invoke("shout", file=sent("a.txt", b"hi"))
    preview = await jingu.post("/skills/shout/preview", {"source": SHOUT.replace(".upper()", " * 2")})
    (example,) = preview["blast_radius"]["examples"]
    assert (example["before"], example["after"]) == ('"loud a.txt (2 bytes)"', '"loud a.txt (4 bytes)"')
    (event,) = (await jingu.get(f"/traces/{run['id']}"))["events"]
    assert event["detail"] == '{"file": "a.txt (2 bytes)"} → "loud a.txt (2 bytes)"'
