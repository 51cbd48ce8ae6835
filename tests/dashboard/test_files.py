"""Files, scripts and folders on the dashboard."""

import pytest

from tests.dashboard.visitor import Visitor

JOIN = """\
from pathlib import Path

from marks import MARK


def run(parts: list[Path], title: bytes | None = None) -> Path:
    text = MARK.join(part.read_text() for part in parts)
    Path("<all>.html").write_text((title or b"").decode() + text[0] + text[1:])
    return Path("<all>.html")
"""
PLAYBOOK = "---\nname: shout\ndescription: Shouts.\n---\nRun scripts/shout.py.\n"
SHOUT = "import sys\nprint(open(sys.argv[1]).read().upper(), sys.stdin.read())\nsys.exit(3)\n"


async def post(owner, path, action, files, typed=(), status=200, **having):
    address, fields = (await owner.open(path)).form(action, **having)
    page = await owner.request("POST", address, data={**fields, **dict(typed)}, files=files)
    assert page.status == status, page.text
    return page


def downloads(page):
    return [link for link in page.links if link.startswith("/files/")]


async def test_a_run_takes_files_offers_its_own_and_is_corrected_with_one(jingu, owner, stranger):
    await jingu.publish("join", JOIN, files={"marks.py": "MARK = '+'\n"}, policy="off")
    nothing = [("input.parts", ("", b""))]
    assert "Choose a file for parts" in (await post(owner, "/skills/join", "try", nothing, status=422)).text
    parts = [("input.parts", ("a.txt", b"a")), ("input.parts", ("ü.txt", b"b"))]
    page = await post(owner, "/skills/join", "try", parts)
    assert "no language wall" in page.text
    (link,) = downloads(page)
    response = (await owner.open(link)).response
    assert response.content == b"a+b" and response.headers["content-disposition"].startswith("attachment")
    assert (await stranger.open(link)).url.path == "/login"
    assert len(downloads(await owner.open(f"/traces/{page.url.params['run']}"))) == 3

    again = await post(owner, str(page.url), "try", [("input.title", ("t.txt", b"T"))])
    assert (await owner.open(downloads(again)[0])).response.content == b"Ta+b"
    right = [("expected_files", ("right.html", b"T a+b"))]
    assert "trusted case" in (await post(owner, str(again.url), "feedback", right, verdict="wrong")).text

    failed = await post(owner, "/skills/join", "try", [("input.parts", ("empty.txt", b""))])
    assert "IndexError" in failed.text and "Traceback" in failed.text

    await jingu.publish(
        "join", JOIN, files={"marks.py": "MARK = '-'\n", "logo.png": {"base64": "AAAA"}}, force=True
    )
    old = (await owner.open("/skills/join/versions/1")).text
    assert "MARK = '-'" in old and "MARK = '+'" in old and "logo.pngremoved" in old


async def test_a_run_under_way_is_listed_as_running(jingu, owner):
    await jingu.publish("slow", "import subprocess, time\n\ndef run():\n    time.sleep(60)\n", timeout_s=60)
    started = await jingu.http.post("/v1/skills/slow/invoke", json={}, headers={"Prefer": "respond-async"})
    assert "Running" in (await owner.open("/traces")).text
    assert "Check again" in (await owner.open(f"/traces/{started.json()['id']}")).text


async def test_a_playbooks_script_runs_from_its_page(jingu, owner):
    await jingu.http.put(
        "/v1/skills/shout", json={"markdown": PLAYBOOK, "files": {"scripts/shout.py": SHOUT}}
    )
    files, typed = [("input.files", ("my notes.txt", b"hush"))], {"args": "'my notes.txt'", "stdin": "now"}
    page = await post(owner, "/skills/shout", "run-script", files, typed)
    assert "Exit code3" in page.text and "HUSH now" in page.text


@pytest.mark.parametrize(("unwalled", "words"), [("false", "needs seccomp"), ("true", "run without walls")])
async def test_the_page_and_doctor_say_when_the_full_runtime_has_no_walls(
    make_jingu, monkeypatch, unwalled, words
):
    jingu = await make_jingu(JINGU_UNWALLED_RUNS=unwalled)
    await jingu.http.put(
        "/v1/skills/shout", json={"markdown": PLAYBOOK, "files": {"scripts/shout.py": SHOUT}}
    )
    owner, sandbox = await Visitor(jingu).logged_in(), jingu.services.library.sandbox
    assert words not in (await owner.open("/skills/shout")).text
    walls = dict.fromkeys(sandbox.known_walls(), "this kernel lacks it") | {"language": "on"}
    monkeypatch.setattr(sandbox, "known_walls", lambda: walls)
    assert words in (await owner.open("/skills/shout")).text
    found = {item["name"]: item["detail"] for item in (await jingu.http.post("/v1/doctor")).json()["items"]}
    assert words in found["full runtime"] and "plain runtime only" in found["sandbox: language"]
