"""Ordinary Python runs unedited, in the runtime that it needs."""

import asyncio
import textwrap

import psutil

EVERYDAY = """
import argparse, asyncio, concurrent.futures, email, getpass, logging, mimetypes, multiprocessing, os
import pathlib, shutil, sqlite3, ssl, subprocess, sys, tempfile, time, zipfile, zoneinfo

def square(n):
    return n * n

async def run(n: int) -> dict:
    logging.getLogger("mine").info("logged")
    print("printed")
    start = time.time()
    await asyncio.gather(asyncio.sleep(0.05), asyncio.sleep(0.05))
    waited = round(time.time() - start, 3)
    with sqlite3.connect("kept.db") as db:
        db.execute("pragma journal_mode=wal")
        db.execute("create table t (x)")
        db.execute("insert into t values (?)", [n])
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy2(__file__, folder)
        with zipfile.ZipFile(shutil.make_archive("all", "zip", folder)) as archive:
            archive.extractall("out")
    with concurrent.futures.ThreadPoolExecutor(40) as threads:
        list(threads.map(time.sleep, [0.01] * 40))
    with multiprocessing.Pool() as pool, concurrent.futures.ProcessPoolExecutor(2) as more:
        squares = pool.map(square, range(n)) + list(more.map(square, [9]))
    try:
        subprocess.run(["sleep", "30"], timeout=0.05, start_new_session=True)
    except subprocess.TimeoutExpired:
        child = subprocess.check_output([sys.executable, "-c", "print(6 * 7)"], text=True)
    return {
        "waited": waited,
        "rows": db.execute("select * from t").fetchall(),
        "unpacked": os.listdir("out"),
        "squares": squares,
        "children": [child, subprocess.getoutput("echo a b | wc -w")],
        "subject": email.message_from_string("Subject: hi\\n\\n")["subject"],
        "others": [mimetypes.guess_type("a.pdf")[0], str(zoneinfo.ZoneInfo("Asia/Tokyo")), getpass.getuser()],
    }
"""


async def test_the_whole_standard_library_works(jingu):
    assert (await jingu.publish("everyday", EVERYDAY))["runtime"] == "full"
    run = await jingu.invoke("everyday", n=3)
    assert run.get("output") == {
        "waited": 0.05,
        "rows": [[3]],
        "unpacked": ["skill.py"],
        "squares": [0, 1, 4, 81],
        "children": ["42\n", "2"],
        "subject": "hi",
        "others": ["application/pdf", "Asia/Tokyo", "skill"],
    }, run
    assert run["printed"] == "logged\nprinted\n"


async def test_the_runtime_is_plain_exactly_when_the_source_fits_it(jingu):
    bodies = {
        "import email\n return email.message_from_string('A: b')['a']": ("full", "b"),
        "from email import policy\n return policy.SMTP.linesep": ("full", "\r\n"),
        "import sys\n return sys.stdin.read()": ("full", ""),
        "import uuid as u\n return u.RFC_4122[:3]": ("full", "spe"),
        "import fractions\n return fractions.Fraction(1, 2)._numerator": ("full", 1),
        "import csv\n csv.excel.delimiter = ';'\n return csv.excel.delimiter": ("full", ";"),
        "return eval('1 + 1')": ("full", 2),
        "import email.utils, sys\n return email.utils.parseaddr('a@b')[1] * (sys.maxsize > 0)": (
            "plain",
            "a@b",
        ),
        "class A:\n  _x = 1\n return A()._x": ("plain", 1),
    }
    for body, (runtime, answer) in bodies.items():
        skill = await jingu.publish("one", f"def run():\n {body}\nif __name__ == '__main__':\n import os")
        assert (skill["runtime"], (await jingu.invoke("one")).get("output")) == (runtime, answer), body


async def test_helpers_and_data_are_found_as_on_a_laptop(jingu):
    files = {
        "calendar.py": "def month():\n    return 'mine'\n",
        "shop/__init__.py": "",
        "shop/models.py": textwrap.dedent("""\
            from dataclasses import dataclass
            @dataclass
            class Line:
                count: int
                def share(self):
                    return 10 // self.count
            """),
        "data/rates.txt": "7",
    }
    source = """
        import calendar, pathlib
        from shop import models
        def run(line: models.Line):
            beside = (pathlib.Path(__file__).parent / "data" / "rates.txt").read_text()
            return [calendar.month(), beside, open("data/rates.txt").read(), line.share()]
    """
    skill = await jingu.publish("shop", source, files=files)
    assert skill["input_schema"]["properties"]["line"]["required"] == ["count"]
    assert (await jingu.invoke("shop", line={"count": 5}))["output"] == ["mine", "7", "7", 2]
    error = (await jingu.invoke("shop", line={"count": 0}))["error"]
    assert (error["cause"], error["file"], error["line"]) == ("skill", "shop/models.py", 6)
    assert error["traceback"].startswith('  File "shop/skill.py", line 5, in run')
    refused = await jingu.publish("shop", source, files={**files, "calendar.py": "x = (\n"}, status=422)
    assert "calendar.py, line 1: SyntaxError" in refused["detail"]


async def test_nothing_carries_over_and_a_replay_repeats_clock_and_chance(jingu):
    source = """
        import datetime, json, os, random, uuid
        def run():
            seen = [hasattr(json, "mark"), "MARK" in os.environ, os.listdir(), os.listdir(os.environ["HOME"])]
            json.mark = os.environ["MARK"] = "x"
            for path in ("left", os.path.expanduser("~/left")):
                open(path, "w").close()
            return [seen, random.random(), str(uuid.uuid4()), datetime.datetime.now()]
    """
    await jingu.publish("forgetful", source)
    first, second = await jingu.invoke("forgetful"), await jingu.invoke("forgetful")
    assert first["output"][0] == second["output"][0] == [False, False, [], []]
    assert first["output"][1] != second["output"][1]
    await jingu.feedback(first, ok=True)
    preview = await jingu.post("/skills/forgetful/preview", {"source": textwrap.dedent(source) + "# again"})
    assert [case["result"] for case in preview["cases"]] == ["passed"]


async def test_an_answer_that_differs_on_every_run_is_unproven_and_not_failed(jingu):
    source = "import os\ndef run():\n    return os.urandom(8)\n"
    await jingu.publish("noise", source)
    await jingu.feedback(await jingu.invoke("noise"), ok=True)
    (case,) = (await jingu.post("/skills/noise/preview", {"source": source + "# again"}))["cases"]
    assert (case["result"], case["got"]) == (
        "unproven",
        "no answer: its file differs on every run, so it cannot be compared",
    )


async def test_gaps_become_null_with_a_note_in_both_runtimes(jingu):
    for header in ("", "import os\n"):
        await jingu.publish(
            "gaps", header + "def run():\n return {'mean': float('nan'), 'n': 0, 'm': [1e999]}"
        )
        run = await jingu.invoke("gaps")
        assert run["output"] == {"mean": None, "n": 0, "m": [None]}
        assert run["notes"] == ["Missing or infinite values were returned as null: output.mean, output.m[0]."]


async def test_parents_are_shared_capped_and_go_when_idle(make_jingu, shared_cache):
    jingu = await make_jingu(**shared_cache, JINGU_WARM_PARENTS=1, JINGU_WORKER_IDLE_S=0.5)
    source = "import os\ndef run():\n    return os.getppid()\n"
    for name, dependencies in (("a", []), ("b", []), ("c", ["six"])):
        await jingu.publish(name, source, dependencies=dependencies)
    a, b, c = [run["output"] for run in await asyncio.gather(*map(jingu.invoke, "abc"))]
    assert a == b != c
    assert jingu.services.library.sandbox.stats()["parents"] <= 1
    async with asyncio.timeout(20):
        while psutil.pid_exists(a) or psutil.pid_exists(c):
            await asyncio.sleep(0.05)


async def test_without_the_kernels_walls_full_is_refused_unless_the_owner_allows_it(jingu, monkeypatch):
    monkeypatch.setattr(
        type(jingu.services.library.sandbox), "full_problem", lambda _: "landlock: needs Linux"
    )
    source = "import os\ndef run():\n    return os.sep\n"
    refused = (await jingu.publish("sep", source, status=422))["detail"]
    assert all(part in refused for part in ("module os", "landlock: needs Linux", "JINGU_UNWALLED_RUNS"))
    await jingu.restart(JINGU_UNWALLED_RUNS="true")
    await jingu.publish("sep", source)
    assert (await jingu.invoke("sep"))["output"] == "/"
    await jingu.restart()
    error = (await jingu.invoke("sep"))["error"]
    assert (error["cause"], error["type"]) == ("environment", "NoWalls")


async def test_a_module_of_a_package_may_import_relatively(jingu):
    source = "from . import NET\nfrom .types import VAT\ndef total():\n    return NET * VAT\n"
    for inside in ("", "src/invoice/"):
        files = {
            f"{inside}__init__.py": "NET = 10\nfrom .core import total",
            f"{inside}types.py": "VAT = 1.2",
        }
        await jingu.publish("my-invoice", source, main=f"{inside}core.py", files=files)
        assert (await jingu.invoke("my-invoice"))["output"] == 12
