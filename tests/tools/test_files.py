import codecs
import json
import os
import re
import tracemalloc

import pytest

from jingu.agent.tools.base import ToolScope
from jingu.platform.errors import Forbidden, Invalid, Misconfigured, NotFound
from jingu.platform.models import estimate_tokens
from tests.contexts import PUBLIC

FORMS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"", "utf-16-le"),
    (b"", "gbk"),
]


async def test_ten_tools_are_always_offered_and_cost_little(tools):
    offered = await tools.offered()
    changing = [name for name, tool in offered.items() if tool.effect != "read"]
    assert changing == ["move_file", "write_file", "edit_file", "delete_file", "shell"] and len(offered) == 10
    sent = [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
        }
        for t in offered.values()
    ]
    assert estimate_tokens(json.dumps(sent, separators=(",", ":"))) < 690


async def test_every_change_in_the_workspace_can_be_undone(tools):
    path, file = "笔记/a [1].md", tools.workspace / "笔记/a [1].md"
    assert await tools.rate("write_file", path=path) == "reversible"
    await tools.call("write_file", path=path, text="one\n")
    file.chmod(0o750)
    for tool, more in [
        ("write_file", {"text": "two"}),
        ("edit_file", {"old": "one", "new": "2"}),
        ("delete_file", {}),
    ]:
        assert await tools.rate(tool, path=path, **more) == "reversible"
        await tools.call(tool, path=path, **more)
        assert not file.exists() or (file.read_text() != "one\n" and file.stat().st_mode & 0o777 == 0o750)
        await tools.call("restore_file", path=path)
        assert (file.read_text(), file.stat().st_mode & 0o777) == ("one\n", 0o750)
    assert await tools.call("read_file", path=".") == "笔记/"
    assert await tools.call("read_file", path="笔记") == "a [1].md (4 bytes)"
    await tools.jingu.restart()
    assert (await tools.offered())["restore_file"].optional


async def test_the_trash_is_bounded_and_what_does_not_fit_needs_approval(make_tools):
    tools = await make_tools(JINGU_TRASH_MB=0.01)
    for number in range(12):
        await tools.call("write_file", path="a", text=f"{number:02}" * 1000)
    assert sorted(p.read_text()[:2] for p in tools.home.glob("trash/*/a")) == ["06", "07", "08", "09", "10"]
    await tools.call("write_file", path="a", text="x" * 5000)
    assert await tools.rate("delete_file", path="a") == "irreversible"


async def test_reads_and_edits_keep_to_the_encoding_and_line_ends(tools):
    file = tools.workspace / "a.txt"
    for bom, encoding in FORMS:
        for end in ("\n", "\r\n"):
            file.write_bytes(bom + f"name=张三{end}city=北京{end}".encode(encoding))
            assert await tools.call("read_file", path="a.txt") == "name=张三\ncity=北京\n"
            await tools.call("edit_file", path="a.txt", old="张三\ncity", new="李四\nx=\\1\ntown")
            assert file.read_bytes() == bom + f"name=李四{end}x=\\1{end}town=北京{end}".encode(encoding)


@pytest.mark.parametrize(
    ("data", "text"), [(b"caf\xe9", "café"), ("你好".encode("gbk"), "你好"), (b"a", "a")]
)
async def test_short_files_are_read_rightly(tools, data, text):
    (tools.workspace / "a").write_bytes(data)
    assert await tools.call("read_file", path="a") == text


async def test_a_file_in_a_doubtful_encoding_is_read_and_edited_once_that_is_given(tools):
    (file := tools.workspace / "a").write_bytes("佐藤".encode("shift_jis"))
    with pytest.raises(Invalid, match=r"not UTF-8.*cp932.*`encoding`"):
        await tools.call("read_file", path="a")
    with pytest.raises(Invalid, match="no encoding 'hex'"):
        await tools.call("read_file", path="a", encoding="hex")
    assert await tools.call("read_file", path="a", encoding="SJIS") == "佐藤"
    await tools.call("edit_file", path="a", old="藤", new="一", encoding="shift_jis")
    assert file.read_bytes() == "佐一".encode("shift_jis")


async def test_a_failed_edit_says_why_and_changes_nothing(tools):
    (file := tools.workspace / "a").write_bytes(b"caf\xe9 a a \x81")
    for old, new, why in [
        ("z", "", "not in"),
        (" a", "", "2 times"),
        ("", "x", "empty"),
        ("café", "茶", "has no .茶"),
    ]:
        with pytest.raises(Invalid, match=why):
            await tools.call("edit_file", path="a", old=old, new=new, encoding="cp1252")
    await tools.call("edit_file", path="a", old="café", new="thé", encoding="cp1252")
    assert file.read_bytes() == b"th\xe9 a a \x81"


async def test_an_edit_that_runs_again_is_made_once(tools):
    await tools.call("write_file", path="a", text="x")
    for _ in range(2):
        await tools.call("edit_file", ToolScope(PUBLIC, "c", call_id="1"), path="a", old="x", new="xy")
    assert (tools.workspace / "a").read_text() == "xy"


@pytest.mark.parametrize("separator", ["\n", ""])
async def test_the_pieces_of_a_long_file_add_up(tools, separator):
    text = separator.join(f"line {n} 第{n}行的内容" for n in range(3000))
    for bom, encoding in FORMS:
        (tools.workspace / "log").write_bytes(bom + text.encode(encoding))
        read, offset = "", 0
        while offset is not None:
            note, _, piece = (await tools.call("read_file", path="log", offset=offset)).partition("\n")
            offset = int(more[1]) if (more := re.search(r"offset=(\d+)", note)) else None
            read += piece
        assert read == text, encoding


async def test_the_end_of_a_huge_log_is_read_in_little_memory(tools):
    with (tools.workspace / "log").open("wb") as file:
        file.write(b"start\n" * 1000)
        file.seek(1 << 28)
        file.write(b"\nnearly\nthe end\n")
    tracemalloc.start()
    try:
        answer = await tools.call("read_file", path="log", offset=-11)
        assert tracemalloc.get_traced_memory()[1] < 1 << 21
    finally:
        tracemalloc.stop()
    assert answer.splitlines()[1:] == ["the end"]


async def test_a_long_folder_is_listed_in_pages(tools):
    for number in range(205):
        (tools.workspace / f"{number:03}").touch()
    assert "offset=200" in await tools.call("read_file", path=".")
    assert (await tools.call("read_file", path=".", offset=200)).split()[::3] == [
        str(n) for n in range(200, 205)
    ]


async def test_what_is_not_a_text_file_gets_a_clear_error(tools):
    (tools.workspace / "png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1")
    os.mkfifo(tools.workspace / "pipe")
    (tools.workspace / "loop").symlink_to("loop")
    for path, why in [
        ("png", "not a text"),
        ("pipe", "not an ordinary"),
        ("a\0", "NUL"),
        ("a" * 999, "too long|no file"),
    ]:
        with pytest.raises((Invalid, NotFound), match=why):
            await tools.call("read_file", path=path)
    with pytest.raises(Forbidden, match="circle"):
        await tools.call("read_file", path="loop")
    with pytest.raises(Invalid, match="a folder"):
        await tools.call("write_file", path=".", text="")
    with pytest.raises(Invalid, match="cannot be deleted"):
        await tools.call("delete_file", path=".")


async def refused(tools, path):
    for tool, more in [
        ("read_file", {}),
        ("write_file", {"text": "x"}),
        ("edit_file", {"old": "a", "new": "b"}),
    ]:
        with pytest.raises(Forbidden):
            await tools.call(tool, path=str(path), **more)


async def test_no_path_leads_out(tools, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "a").write_text("a")
    (tools.workspace / "door").symlink_to(outside)
    (tools.workspace / "dangling").symlink_to(outside / "new")
    (tools.workspace / "loop").symlink_to("loop")
    for path in (
        outside / "a",
        "../../outside/a",
        "door/a",
        "door/new",
        "dangling",
        "x/../door/a",
        "loop/../door/a",
    ):
        await refused(tools, path)
    with pytest.raises(Forbidden):
        await tools.call("delete_file", path="door/a")
    await tools.call("delete_file", path="door")
    assert [p.read_text() for p in outside.iterdir()] == ["a"]


async def test_a_granted_folder_is_usable_but_jingus_own_files_in_it_are_not(make_tools, tmp_path):
    tools = await make_tools(JINGU_FOLDERS=tmp_path)
    mine = str(tmp_path / "mine.txt")
    assert await tools.rate("write_file", path=mine) == "reversible"
    await tools.call("write_file", path=mine, text="a")
    for tool in ("write_file", "edit_file", "delete_file"):
        assert await tools.rate(tool, path=mine) == "irreversible"
    assert await tools.rate("write_file", path=str(tmp_path / ".git/hooks/pre-commit")) == "irreversible"
    assert str(tmp_path) in await tools.call("read_file", path=".")

    (tools.home / "presets").mkdir()
    for name in ("script.sh", "servers.json", ".env"):
        (tmp_path / name).write_text("")
    (tools.home / "presets/a.sh").symlink_to(tmp_path / "script.sh")
    (tools.home / "mcp.json").symlink_to(tmp_path / "servers.json")
    os.link(tools.home / "token", tools.workspace / "hard")
    for path in ("..", "../token", "../presets/new.sh", "../webhooks.json", "hard"):
        await refused(tools, path)
    for name in ("script.sh", "servers.json", ".env"):
        await refused(tools, tmp_path / name)
    (tmp_path / ".env").unlink()
    await refused(tools, tmp_path / ".env")


async def test_a_granted_folder_is_a_full_path(make_tools):
    with pytest.raises(Misconfigured, match="JINGU_FOLDERS"):
        await make_tools(JINGU_FOLDERS="notes")
