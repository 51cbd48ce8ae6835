import random

import pytest

from jingu.platform.errors import Invalid
from jingu.skills.transfer.files import CHUNKS, SkillFiles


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
    assert await jingu.services.platform.store.count(CHUNKS) == 1
    assert (await jingu.http.delete(url)).status_code == 204
    assert await jingu.items("/skills/guide/files") == []
    assert await jingu.services.platform.store.count(CHUNKS) == 0


@pytest.mark.parametrize(
    "path", ["../x", "/x", "a//b", "a\\b", "C:x", "skill.MD", "jingu-skill.json", ".git/config"]
)
async def test_paths_that_could_not_be_exported_are_refused(guide, path):
    with pytest.raises(Invalid, match="cannot have the file"):
        await SkillFiles(guide.services.platform).put("guide", path, b"x", executable=False, actor="owner")


async def test_text_is_decoded_and_binary_is_named(guide):
    files = SkillFiles(guide.services.platform)
    await files.put("guide", "说明.md", "你好".encode("utf-16"), executable=False, actor="owner")
    await files.put("guide", "logo.png", b"\x89PNG\0", executable=False, actor="owner")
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
