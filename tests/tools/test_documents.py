"""Reading documents in pieces, searching in files, and moving them."""

import io
import re
import zipfile
from datetime import date, datetime

import pytest

from jingu.agent.tools.base import ToolScope
from jingu.platform.errors import Forbidden, Invalid
from tests.contexts import PUBLIC
from tests.media.files import pdf, workbook, zipped


def as_excel_saves(data):
    """Gives the first formula a value, and each sheet a wrong size."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = re.sub(
        r"(B2\*2</f>)<v ?/?>(</v>)?", r"\1<v>0.30000000000000004</v>", parts["xl/worksheets/sheet1.xml"]
    )
    parts["xl/worksheets/sheet1.xml"] = re.sub(r'dimension ref="[^"]*"', 'dimension ref="A1"', sheet)
    return zipped(parts)


async def test_a_workbook_gives_every_sheet_with_dates_and_values(tools):
    first = [
        ["Day", "Sum"],
        [date(2026, 3, 1), 0.15, "=B2*2"],
        [],
        [datetime(2026, 3, 2, 9, 5), "a,b", "=1+1"],
    ]
    (tools.workspace / "b.xlsx").write_bytes(
        as_excel_saves(workbook(Q1=first, 明细=[[n] for n in range(3000)]))
    )
    text = await tools.call("read_file", path="b.xlsx")
    assert (
        '2: 2026-03-01,0.15,0.3\n4: 2026-03-02 09:05:00,"a,b",=1+1 [not calculated]\n\n[Sheet 明细]' in text
    )
    rest = await tools.call("read_file", path="b.xlsx", offset=int(re.search(r"offset=(\d+)", text)[1]))
    assert re.findall(r"(?m)^\d+: (\d+)$", text + rest) == [str(n) for n in range(3000)]
    with pytest.raises(Invalid, match="sheets are Q1, 明细"):
        await tools.call("read_file", path="b.xlsx", start="Q2")


async def test_a_fetched_pdf_is_read_and_saved_and_can_be_read_from_a_page(make_tools, web):
    tools = await make_tools(JINGU_FETCH_PRIVATE_HOSTS=web.host)
    web.routes["/get"] = (200, pdf("one", "two"), {"Content-Disposition": 'attachment; filename="../r.pdf"'})
    text = await tools.call("fetch", url=f"{web.url}/get")
    assert text.startswith("Saved as downloads/r.pdf") and "[Page 1 of 2]\none" in text
    assert await tools.call("read_file", path="downloads/r.pdf", start="2") == "[Page 2 of 2]\ntwo"


async def test_search_finds_names_and_lines_in_any_format_and_never_jingus_own(make_tools, tmp_path):
    tools = await make_tools(JINGU_FOLDERS=str(tmp_path))
    files = {
        "a.txt": "x\r\nThe LEASE ends".encode("utf-16"),
        "b.pdf": pdf("no", "a lease"),
        "lease.bin": b"\0",
    }
    for name, data in {**files, "c.pdf": b"broken", "../own.txt": b"lease"}.items():
        (tools.workspace / name).write_bytes(data)
    assert (await tools.call("search_files", query="lease")).splitlines() == [
        "[Unreadable, or too long to search whole: c.pdf]",
        "a.txt:2: The LEASE ends",
        "b.pdf [Page 2 of 2]: a lease",
        "lease.bin (the name matches)",
    ]
    assert "own.txt" not in await tools.call("search_files", query="lease", path=str(tmp_path))
    assert await tools.rate("search_files", ToolScope(PUBLIC, "c", shared=True), query="x") == "irreversible"


async def test_a_move_replaces_nothing_unasked_and_can_be_undone(make_tools, tmp_path):
    (granted := tmp_path / "granted").mkdir()
    tools = await make_tools(JINGU_FOLDERS=str(granted))
    for name in "ab":
        (tools.workspace / name).write_text(name)
    for path, to in (("a", "b"), ("a", "a"), ("a", "../a"), (".", "x")):
        with pytest.raises((Invalid, Forbidden)):
            await tools.call("move_file", path=path, to=to)
    assert await tools.rate("move_file", path="a", to="b", overwrite=True) == "reversible"
    await tools.call("move_file", path="a", to="b", overwrite=True)
    assert await tools.call("move_file", path="b", to="new/") == "Moved b to new/b."
    await tools.call("restore_file", path="b")
    assert [(tools.workspace / name).read_text() for name in ("new/b", "b")] == ["a", "b"]
    assert await tools.rate("move_file", path="b", to=f"{granted}/.profile") == "irreversible"
    await tools.call("move_file", path="b", to=str(granted))
    assert await tools.rate("move_file", path=f"{granted}/b", to="c") == "irreversible"
