import json

import pytest

from jingu.agent.tools.base import ToolScope
from jingu.agent.tools.notes import note_tools
from jingu.platform.models import estimate_tokens
from tests.contexts import PRIVATE, PUBLIC
from tests.memory.conftest import recalled


@pytest.fixture
def notes(jingu):
    return jingu.services.memory.notes


def files(notes):
    return {
        path.relative_to(notes.folder).as_posix(): path.read_text()
        for path in notes.folder.rglob("*.[mM][dD]")
    }


async def test_a_note_is_stored_mirrored_found_and_deleted(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    notes, before = jingu.services.memory.notes, jingu.clock.now()
    note = await notes.save(
        "garden", "Roses", "Prune in March. Ring +44 20 7946 0958", ["花"], source="owner", private=False
    )
    assert files(notes) == {
        "garden/Roses.md": '---\ntags: ["花"]\n---\n# Roses\n\nPrune in March. Ring [removed]\n'
    }
    assert await notes.search(PUBLIC, "pruning") == await notes.changed_since(before) == [note]
    assert (
        await notes.search(PUBLIC, "pruning", project="house")
        == await notes.changed_since(note["updated"])
        == []
    )
    assert "March" in await recalled(jingu, "the roses", project="garden")
    assert await recalled(jingu, "the roses", project="house") == ""
    await notes.delete(note["id"])
    assert files(notes) == {} and await notes.search(PUBLIC, "pruning") == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
async def test_the_owners_edit_is_taken_in_and_the_file_left_alone(notes, encoding):
    note = await notes.save("", "Roses", "Prune.", source="agent", private=False)
    data = "---\r\nTags: a, b\r\n---\r\n# 玫瑰\r\n\r\n三月修剪玫瑰。\r\n".encode(encoding)
    (notes.folder / "Roses.md").write_bytes(data)
    note = await notes.get(note["id"])
    assert (note["title"], note["body"], note["tags"]) == ("玫瑰", "三月修剪玫瑰。", ["a", "b"])
    assert (notes.folder / "Roses.md").read_bytes() == data


async def test_saving_over_an_edit_keeps_the_edit(notes):
    first = await notes.save("", "Plan", "one", source="agent", private=False, key="plan")
    assert await notes.save("", "Plan", "one", source="agent", private=False, key="plan") == first
    (notes.folder / "Plan.md").write_text("# Plan\n\nmine")
    await notes.save("", "Plan", "two", source="agent", private=False, key="plan")
    assert files(notes) == {
        "Plan.md": "# Plan\n\ntwo\n",
        "Plan (your edit).md": "# Plan (your edit)\n\nmine\n",
    }


async def test_an_edit_survives_a_change_made_elsewhere_and_stays_private(notes):
    note = await notes.save("", "Plan", "one", source="agent", private=True)
    file = notes.folder / "Plan.md"
    file.write_text(file.read_text().replace("one", "mine"))
    await notes.indexed.modify(note["id"], lambda old: {**old, "body": "theirs"})
    assert {(n["body"], n["private"]) for n in (await notes.page()).items} == {
        ("mine", True),
        ("theirs", True),
    }
    assert len(files(notes)) == 2


async def test_new_moved_and_lost_files(jingu, notes):
    await notes.save("../..", "a/b: c?", "one", source="agent", private=False)
    assert list(files(notes)) == ["a b c.md"]
    (notes.folder / "a b c.md").rename(notes.folder / "moved.md")
    (notes.folder / "trip").mkdir()
    (notes.folder / "trip/Packing.MD").write_text("socks")
    listed = [(n["project"], n["title"]) for n in (await notes.page()).items]
    assert listed == [("trip", "Packing"), ("../..", "a/b: c?")]
    (notes.folder / "moved.md").unlink()
    (notes.folder / "trip/Packing.MD").unlink()
    await notes.sync()
    assert len(files(notes)) == 2
    (notes.folder / ".mirror.json").write_text("{broken")
    await jingu.restart()
    assert len(await jingu.items("/notes")) == len(files(notes)) == 2


async def test_the_agents_tools_are_small_and_keep_to_their_scene(jingu):
    source = note_tools(jingu.services.memory)
    search, save = await source(scope := ToolScope(PUBLIC, "one"))
    offered = [
        {"name": t.name, "description": t.description, "parameters": t.parameters} for t in (search, save)
    ]
    assert estimate_tokens(json.dumps(offered)) <= 110
    assert await source(ToolScope(PUBLIC, "group", shared=True)) == ()
    await save.run({"title": "Kettles", "body": "Buy the red one."}, ToolScope(PUBLIC, "one", tainted=True))
    await save.run({"title": "Kettles", "body": "A secret."}, ToolScope(PRIVATE, "one"))
    found = await search.run({"query": "kettle"}, scope)
    assert "red one" in found.text and "secret" not in found.text and found.outside
    assert await recalled(jingu, "kettles") == ""
