import asyncio
import random

import pytest

from jingu.platform.errors import Invalid
from jingu.platform.store.blobs import CHUNKS
from jingu.skills.transfer.files import SkillFiles


@pytest.fixture
async def guide(jingu):
    await jingu.call("PUT", "/skills/guide", {"markdown": "Do it."})
    return jingu


async def test_a_file_at_the_attachment_limit_is_kept_and_replaced(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    await jingu.call("PUT", "/skills/guide", {"markdown": "Do it."})
    url, data = "/v1/skills/guide/files/assets/big.bin", b"\0" + random.Random(1).randbytes((20 << 20) - 1)
    assert (await jingu.http.put(url, content=data + b"!")).status_code == 413
    assert (await jingu.http.put(url, content=data, params={"executable": True})).json()["executable"]
    await jingu.restart()
    assert (await jingu.http.get(url)).content == data
    await jingu.http.put(url, content=b"small")
    assert (await jingu.http.get(url)).content == b"small"
    assert (await jingu.http.delete(url)).status_code == 204
    assert await jingu.items("/skills/guide/files") == []
    assert (await jingu.get("/skills/guide"))["version"] == 4
    assert (await jingu.http.get(url, params={"version": 2})).content == data


async def test_files_put_at_once_all_arrive_and_leave_an_archived_skill_archived(guide):
    await guide.call("DELETE", "/skills/guide")
    puts = [guide.http.put(f"/v1/skills/guide/files/{name}", content=b"x") for name in "abcc"]
    assert [response.json()["skill"] for response in await asyncio.gather(*puts)] == ["guide"] * 4
    skill = await guide.get("/skills/guide")
    assert [file["path"] for file in skill["files"]] == ["a", "b", "c"]
    assert (skill["version"], skill["status"]) == (4, "archived")


async def test_content_that_a_backup_caught_being_pruned_is_stored_again(guide):
    blobs, store = guide.services.platform.blobs, guide.services.platform.store
    await store.delete(CHUNKS, {"blob": await blobs.put(b"data")})
    await guide.http.put("/v1/skills/guide/files/a", content=b"data")
    assert (await guide.http.get("/v1/skills/guide/files/a")).content == b"data"


async def test_text_is_decoded_and_binary_is_named(guide):
    files = SkillFiles(guide.services.platform)
    await guide.http.put("/v1/skills/guide/files/说明.md", content="你好".encode("utf-16"))
    await guide.http.put("/v1/skills/guide/files/logo.png", content=b"\x89PNG\0")
    assert await files.read_text("Guide", "./说明.md") == "你好"
    with pytest.raises(Invalid, match="binary"):
        await files.read_text("guide", "logo.png")
    assert "logo.png" in (await guide.get("/skills/guide/files/nope", status=404))["detail"]


async def test_files_are_inert_hold_no_secret_and_need_the_owner(guide):
    url = "/v1/skills/guide/files/page.html"
    await guide.http.put(url, content=b"<script>1</script>")
    assert (await guide.http.get(url)).headers["content-type"] == "application/octet-stream"
    assert (await guide.http.put(f"{url}/inner", content=b"x")).status_code == 409
    assert (await guide.http.put(url, content=guide.token)).status_code == 422
    key = await guide.post("/keys", {"name": "k", "skills": ["guide"]})
    assert (await guide.http.get(url, headers={"Authorization": f"Bearer {key['token']}"})).status_code == 403
