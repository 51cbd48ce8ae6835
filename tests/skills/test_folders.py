"""A version is a folder."""

import asyncio
import base64

from tests.samples import PRICE, PRICE_CASES, PRICE_FAILING, PRICE_FIXED
from tests.skills.test_environments import configure, index  # noqa: F401
from tests.support import eventually

ADD = "def run(a: int) -> int:\n    return a + 1\n"
WINDOWS = "\ufeffRATE = 2\r\nNAME = 'é'\r\n"


def encoded(data, **more):
    return {"base64": base64.b64encode(data).decode(), **more}


async def put(jingu, status=None, **body):
    return await jingu.call("PUT", "/skills/guide", body, status=status)


async def content(jingu, name, path):
    return (await jingu.http.get(f"/v1/skills/{name}/files/{path}")).content


async def test_files_are_kept_byte_for_byte_and_any_change_makes_one_version(jingu):
    files = {"scripts/rates.py": WINDOWS, "logo.png": encoded(b"\x89PNG\0")}
    skill = await put(jingu, markdown="Do it.", files=files, dependencies=["six"])
    assert (skill["main"], skill["runtime"], skill["dependencies"]) == ("SKILL.md", "full", [])
    assert await content(jingu, "guide", "scripts/rates.py") == WINDOWS.encode()

    stored = {file["path"]: file for file in skill["files"]}
    for same in ({"files": files}, {"files": stored}, {"markdown": "Do it."}, {"dependencies": ["six"]}):
        assert (await put(jingu, **same))["version"] == 1
    changes = [
        {"files": {**files, "scripts/rates.py": WINDOWS.replace("\r", "")}},
        {"files": {**files, "logo.png": encoded(b"\x89PNG\0", executable=True)}},
        {"dependencies": []},
        {"files": {}},
    ]
    assert [(await put(jingu, **change))["version"] for change in changes] == [2, 3, 4, 5]
    assert (await jingu.get("/skills/guide"))["runtime"] == "plain"

    assert (await jingu.get("/skills/guide/versions/1"))["folder"]["declared"] == ["six"]
    assert (await jingu.post("/skills/guide/restore", {"version": 1}))["files"] == skill["files"]
    assert await content(jingu, "guide", "scripts/rates.py") == WINDOWS.encode()


async def test_a_preview_shows_every_difference_and_changes_nothing(jingu):
    old = {
        "a.md": "one\ntwo\n",
        "crlf.md": "x\n",
        "gone.md": "bye\n",
        "logo.png": encoded(b"\0"),
        "run.sh": "ls",
    }
    await put(jingu, markdown="Do it.\n", files=old, dependencies=["six"])
    new = {
        "a.md": "one\n2\n",
        "crlf.md": "x\r\n",
        "logo.png": encoded(b"\0\0"),
        "new.md": "",
        "run.sh": encoded(b"ls", executable=True),
    }
    preview = await jingu.post("/skills/guide/preview", {"files": new, "dependencies": ["six>=1"]})
    assert preview["diff"].splitlines() == [
        *("--- a/a.md", "+++ b/a.md", "@@ -1,2 +1,2 @@", " one", "-two", "+2"),
        "File crlf.md changed only in its line endings or encoding",
        *("--- a/gone.md", "+++ /dev/null", "@@ -1 +0,0 @@", "-bye"),
        "Binary file logo.png changed (1 to 2 bytes)",
        "File new.md added (0 bytes)",
        "run.sh is now executable",
        *("Requirements:", "-six", "+six>=1"),
    ]
    assert not preview["unchanged"]
    assert (await jingu.post("/skills/guide/preview", {"files": old}))["unchanged"]
    assert (await jingu.get("/skills/guide"))["last_version"] == 1


async def test_a_folder_that_could_not_be_written_or_holds_a_secret_is_refused(jingu):
    unfit = ("../x", "/x", "a//b", "a\\b", "C:x", "", "skill.MD", "jingu-skill.json", ".git/config", ".env")
    refused = [
        *(({"files": {path: "x"}}, "cannot have the file") for path in unfit),
        ({"files": {"Util.py": "", "util.py": ""}}, "cannot tell it from Util.py"),
        ({"files": {"Skill.py": ""}}, "cannot tell it from skill.py"),
        ({"files": {"app.py": ""}, "main": "app.py"}, "name of its source"),
        ({"files": {"data/a.csv": "", "Data": ""}}, "cannot both be files"),
        ({"files": {"skill.py/a": ""}}, "cannot both be files"),
        ({"files": {"a": f"key = {jingu.token}"}}, "a holds one of this installation's secrets"),
        ({"files": {"a": encoded(jingu.token.encode("utf-16"))}}, "secrets"),
        ({"files": {"a": encoded(b"\0" + jingu.token.encode())}}, "secrets"),
        ({"files": {"a": "\ud800"}}, "surrogate"),
        ({"files": {"a": {"base64": "a!"}}}, "not valid base64"),
        ({"files": {"a": {"sha256": "0" * 64}}}, "not stored here"),
        *(({"files": {"a": odd}}, "must be text") for odd in (None, 1, {}, {"id": 1}, {"text": ""})),
        ({"main": "../app.py"}, "out of the folder"),
        ({"main": "app.txt"}, "end in .py"),
    ]
    for members, why in refused:
        assert why in (await jingu.publish("add", ADD, status=422, **members))["detail"], members
    await jingu.publish("add", ADD, status=413, files=dict.fromkeys(map(str, range(2001)), ""))
    await put(jingu, status=422, markdown="Do it.", dependencies=["-e ."])
    assert await jingu.items("/skills") == []


async def test_a_folder_over_the_request_limit_runs_and_keeps_its_async_entry(make_jingu):
    jingu = await make_jingu(JINGU_MAX_REQUEST_BYTES=2000)
    upload = (await jingu.http.post("/v1/files", files={"file": ("words.txt", b"a " * 5000)})).json()
    source = """
        from pathlib import Path
        from rates import RATE

        def other(): ...

        async def count() -> int:
            return RATE * len((Path(__file__).parent / "words.txt").read_text().split())
    """
    files = {"src/rates.py": WINDOWS, "src/words.txt": {"id": upload["id"]}}
    skill = await jingu.publish("words", source, main="src/count.py", entry="count", files=files)
    assert (skill["runtime"], skill["main"]) == ("full", "src/count.py")
    assert (await jingu.invoke("words"))["output"] == 10_000
    await jingu.post("/skills/words/cases", {"cases": [{"input": {}, "expected": 10_000}]})

    url = "/v1/skills/words/files/src/rates.py"
    assert "fails 1 case" in (await jingu.http.put(url, content=b"RATE = 3")).json()["detail"]
    assert (await jingu.http.delete(url)).status_code == 422
    await jingu.http.put(url, content=b"RATE = 3", params={"force": True})
    assert (await jingu.invoke("words"))["output"] == 15_000
    await jingu.post("/skills/words/restore", {"version": 1})
    assert (await jingu.invoke("words"))["output"] == 10_000


async def test_the_live_version_serves_through_an_install_that_is_interrupted_or_fails(jingu, index):  # noqa: F811
    await jingu.publish("add", ADD)
    source = "import base\n\ndef run(a: int):\n    return base.VERSION\n"

    async def progress():
        return (await jingu.get("/skills/add/progress"))["lines"]

    index.flowing.clear()
    publishing = asyncio.create_task(jingu.publish("add", source, dependencies=["top"], policy="off"))
    await eventually(index.downloads)
    assert await progress()
    assert (await jingu.invoke("add", a=1))["output"] == 2
    publishing.cancel()
    await asyncio.wait([publishing])
    assert await progress() == []
    index.flowing.set()
    assert "absent" in (await jingu.publish("add", source, dependencies=["absent"], status=422))["detail"]
    skill = await jingu.get("/skills/add")
    assert (skill["last_version"], skill["policy"]) == (1, "auto")

    skill = await jingu.publish("add", source, dependencies=["top"])
    assert skill["dependencies"] == ["base==1.0", "top==1.0"]
    index.add("base", "2.0")
    skill = await jingu.publish("add", source + "# Edited.\n")
    assert (skill["version"], skill["dependencies"]) == (3, ["base==1.0", "top==1.0"])


async def test_a_revert_and_a_rollback_bring_back_the_files(jingu):
    source = "from prices import read\n\ndef run(text: str) -> float:\n    return read(text)\n"
    original = PRICE.replace("def run", "def read").replace("\n", "\r\n")
    fixed = PRICE_FIXED.replace("def run", "def read")
    fragile = fixed.replace("    return", "    assert len(text) < 30\n    return")
    cases = PRICE_CASES + PRICE_FAILING
    first = await jingu.publish("price", source, files={"prices.py": original}, cases=cases, force=True)

    await jingu.post("/skills/price/changes", {"files": {"prices.py": fragile}})
    assert await content(jingu, "price", "prices.py") == fragile.encode()
    assert (await jingu.invoke("price", text="5 " + "x" * 40))["status"] == "error"
    await jingu.settle()
    assert (await jingu.get("/skills/price"))["files"] == first["files"]

    change = await jingu.post("/skills/price/changes", {"files": {"prices.py": fixed}})
    await jingu.post(f"/changes/{change['id']}/adopt")
    assert await content(jingu, "price", "prices.py") == fixed.encode()
    await jingu.post(f"/changes/{change['id']}/revert")
    assert await content(jingu, "price", "prices.py") == original.encode()
