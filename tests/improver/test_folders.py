"""Repairs that touch a folder's other files, or need something from the owner."""

import base64

import pytest

from tests.harness import cases
from tests.improver.scripts import Script, edit
from tests.samples import PRICE_FIXED, weak_price
from tests.skills.test_environments import configure, index  # noqa: F401 - fixtures

MAIN = 'from rates import rate\n\n\ndef run(code: str) -> int:\n    """The rate."""\n    return rate(code)\n'
RATES = "def rate(code):\n    return len(code)\n"
FIXED = RATES.replace("len(code)", "len(code.strip())")
CASES = cases(({"code": "a"}, 1), ({"code": "abc"}, 3), ({"code": " four "}, 4))


async def offer(jingu, name="rate", **body):
    return await jingu.post(f"/skills/{name}/changes", body)


async def test_the_gate_reads_every_changed_file(jingu):
    await jingu.publish("rate", MAIN, files={"rates.py": RATES, "t.json": "{}"}, cases=CASES, force=True)
    await jingu.post("/skills/rate/changes", {}, status=422)
    await jingu.post("/skills/rate/changes", {"files": {"../x.py": ""}}, status=422)
    for helper, reason in (
        ("def rate(:", "rates.py, line 1"),
        ("# Better.\r\n" + RATES, "same as the live"),
    ):
        assert reason in (await offer(jingu, files={"rates.py": helper, "t.json": "{}"}))["reason"]
    table = await offer(jingu, files={"rates.py": FIXED, "t.json": '{"four": 4}'})
    assert (table["state"], "failing input to t.json" in table["reason"]) == ("proposed", True)
    change = await offer(jingu, files={"rates.py": FIXED})
    assert (change["state"], "+++ b/rates.py" in change["diff"]) == ("trial", True)
    assert (await jingu.invoke("rate", code=" ab"))["output"] == 2
    await jingu.post(f"/changes/{change['id']}/revert")
    assert "was reverted" in (await offer(jingu, files={"rates.py": FIXED + "# Again.\n"}))["reason"]


async def test_a_new_host_is_granted_by_adopting_and_withdrawn_by_reverting(jingu, web):
    web.routes["/rate"] = "4"
    await jingu.publish(
        "rate", MAIN, files={"rates.py": RATES}, cases=CASES, force=True, permissions={"gate_gets": True}
    )
    remote = f"from urllib.request import urlopen\ndef rate(code):\n    return int(urlopen('{web.url}/rate').read())\n"
    change = await offer(jingu, files={"rates.py": remote})
    assert (change["state"], change["needs"]["permissions"], web.requests) == (
        "proposed",
        {"hosts": [web.host]},
        [],
    )
    assert f"Adopting it grants a new permission (the host {web.host})." in await jingu.digest()
    assert (await jingu.get("/skills/rate"))["permissions"] == {"gate_gets": True}
    await jingu.post(f"/changes/{change['id']}/adopt")
    assert (await jingu.invoke("rate", code="x"))["output"] == 4
    assert web.host in (await jingu.post(f"/changes/{change['id']}/revert"))["reason"]
    assert (await jingu.get("/skills/rate"))["permissions"] == {"gate_gets": True}


async def test_a_fix_that_leaves_plain_waits_and_the_model_is_asked_once_to_do_without(make_jingu, model):
    jingu, script = await make_jingu(**model.settings()), Script(model, ["import os\n" + PRICE_FIXED])
    await weak_price(jingu)
    await jingu.settle()
    (change,) = await jingu.changes("price")
    assert (change["state"], change["evidence"]["passed_after"], len(script.asked)) == ("proposed", 4, 2)
    assert "the full runtime" in change["reason"]
    assert "the full runtime" in script.asked[1]
    await jingu.post(f"/changes/{change['id']}/adopt")
    assert (await jingu.get("/skills/price"))["runtime"] == "full"


@pytest.mark.parametrize("package", ["homemade", "humanize"])
async def test_a_new_package_waits_and_only_a_well_known_one_is_installed_to_test(index, jingu, package):  # noqa: F811
    index.add(package, "1.0", files={f"{package}.py": "def trim(text):\n    return text.strip()\n"})
    await jingu.publish("rate", MAIN, files={"rates.py": RATES}, cases=CASES, force=True)
    change = await offer(
        jingu,
        files={"rates.py": f"import {package}\n" + RATES.replace("(code)\n", f"({package}.trim(code))\n")},
    )
    known = package == "humanize"
    assert (change["state"], change["needs"]["dependencies"]) == ("proposed", [package])
    assert (bool(index.requests), change["evidence"]["passed_after"]) == (known, 3 * known)
    await jingu.settle()
    await jingu.post(f"/changes/{change['id']}/adopt")
    assert (await jingu.get("/skills/rate"))["dependencies"] == [f"{package}==1.0"]
    assert (await jingu.invoke("rate", code=" ab"))["output"] == 2


async def test_a_failed_install_starts_no_rewrite_and_rolls_nothing_back(index, make_jingu, model, tmp_path):  # noqa: F811
    jingu, script = await make_jingu(**model.settings()), Script(model)
    await jingu.publish(
        "rate", MAIN, files={"rates.py": RATES}, dependencies=["base"], cases=CASES, force=True
    )
    assert (await offer(jingu, files={"rates.py": FIXED}))["state"] == "trial"
    await jingu.post("/skills/rate/cases", {"cases": cases(({"code": "ab"}, 2))})
    index.stop()
    await jingu.restart(JINGU_CACHE_DIR=tmp_path / "empty cache")
    await jingu.settle()
    assert "cannot be run just now" in (await jingu.post("/skills/rate/improve"))["reason"]
    await jingu.post("/skills/rate/changes", {"files": {"rates.py": RATES}}, status=503)
    assert ([change["state"] for change in await jingu.changes("rate")], script.asked) == (["trial"], [])


async def test_models_see_a_files_text_and_the_judge_leaves_alone_what_it_cannot_see(make_jingu, model):
    source = "def run(data: bytes) -> int:\n    '''The number of lines.'''\n    return data.count(b' ')\n"
    jingu, script = await make_jingu(**model.settings()), Script(model, [edit("", "b' '", "b'\\n'")])
    await jingu.publish("lines", source)
    text, picture = [
        await jingu.invoke("lines", data={"name": name, "base64": base64.b64encode(data).decode()})
        for name, data in (("a.txt", b"first\nsecond\n"), ("a.png", b"\x89PNG\0\0"))
    ]
    await jingu.settle()
    (judged,) = script.judged
    assert '{"file": "a.txt", "bytes": 13, "text": "first\\nsecond"}' in judged
    verdict = (await jingu.get(f"/runs/{picture['id']}"))["verdict"]
    assert (verdict["score"], verdict["reason"]) == (None, "The judge cannot see what is in a.png.")
    await jingu.feedback(text, ok=False, expected=2)
    await jingu.settle()
    assert "first\\nsecond" in script.asked[0]
    assert 'input:  {"data": "a.txt (13 bytes)"}' in await jingu.digest()
