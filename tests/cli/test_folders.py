"""Pushing and pulling a skill of several files, and calling one with files."""

import os
from pathlib import Path

import pytest

from jingu.client import Client

MAIN = """\
import json
from pathlib import Path

from lib import money

HERE = Path(__file__).parent


def run(total: float) -> str:
    rates = json.loads((HERE / "data" / "rates.json").read_text())
    return money.show(total * rates["eur"]) + (HERE / "signs" / f"{len('a')}.txt").read_text()
"""
MONEY = "# Prices in €.\nfrom digits import PLACES\n\n\ndef show(amount):\n    return f'{amount:.{PLACES}f}'"
FILES = """\
from pathlib import Path


def run(parts: list[Path], title: Path | None = None) -> dict:
    print("joining")
    text = "".join(part.read_text() for part in [*filter(None, [title]), *parts])
    Path("all.txt").write_text(text)
    return {"file": Path("all.txt"), "ratio": 1 / len(text), "mean": float("nan")}
"""
SCRIPT = """\
import sys

text = open(sys.argv[1]).read() + sys.stdin.read()
open("loud.txt", "w").write(text.upper())
print(sys.argv[1:], end="")
sys.exit("too loud")
"""


def write(files):
    for path, content in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())


def paths(skill):
    return [file["path"] for file in skill["files"]]


def windows(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def test_a_file_brings_what_it_needs_and_a_fix_comes_back_as_a_small_diff(cli, server, name):
    needed = {"data/rates.json": '{"eur": 2}', "digits.py": "PLACES = 1\n", "lib/money.py": windows(MONEY)}
    needed["signs/1.txt"] = "!"
    others = ("data/private.csv", "lib/unused.py", "notes.txt", ".env", "requirements.txt")
    write(
        {"app/price.py": MAIN}
        | {f"app/{path}": text for path, text in (needed | dict.fromkeys(others, "x")).items()}
    )
    helper = Path("app/lib/money.py")
    helper.chmod(0o640)
    assert (
        "Sending price.py, data/rates.json, digits.py" in cli("push", "app/price.py", "--name", name).stdout
    )
    skill = cli.json("skills", name)
    assert (paths(skill), skill["runtime"]) == (list(needed), "full")
    assert cli("run", name, "total=2").stdout == "4.0!\n"

    fixed = MONEY.replace("amount:.", "amount:,.")
    files = {file["path"]: file for file in skill["files"]} | {
        "lib/money.py": fixed + "\n",
        "lib/new.py": "A = 1\n",
    }
    server.call("PUT", f"/skills/{name}", {"source": MAIN, "files": files})
    assert "+++ lib/money.py" in cli("skills", "versions", name, 1).stderr
    assert cli.json("push", "app/price.py", "--name", name)["published"]["outcome"] == "stale"

    # An edit to the line that the fix touched stops everything. An edit to another is kept.
    helper.write_bytes(windows(MONEY + "  # mine"))
    assert "never pushed" in cli("pull", name, status=1).stderr
    assert not Path("app/lib/new.py").exists()
    write({helper: windows(MONEY), "app/digits.py": "PLACES = 2\n"})
    os.utime("app/price.py", (1, 1))
    assert cli.json("pull", name)["kept"] == ["app/digits.py"]
    assert (helper.read_bytes(), helper.stat().st_mode & 0o777) == (windows(fixed), 0o640)
    assert (Path("app/price.py").stat().st_mtime, Path("app/digits.py").read_text()) == (1, "PLACES = 2\n")
    write({"app/digits.py": "PLACES = 1\n"})
    assert "unchanged at version 2" in cli("push", "app/price.py", "--name", name).stdout

    cli("skills", "restore", name, 1)
    assert cli.json("pull", name)["removed"] == ["app/lib/new.py"]
    assert helper.read_bytes() == windows(MONEY)
    cli("pull", name, "copy/")
    assert {path: Path("copy", path).read_bytes() for path in needed} == {
        path: Path("app", path).read_bytes() for path in needed
    }


def test_a_folder_goes_whole_but_for_what_is_ignored(cli, server, name):
    large = os.urandom(5 << 20)
    kept = {
        "a.py": "def run():\n    return 1\n",
        "b.py": "def run():\n    return 2\n",
        "keep.log": "",
        "model.bin": large,
    }
    left = (".env", "env/pyvenv.cfg", "__pycache__/a.pyc", "x.log", "out/y", "sub/z.tmp", "key.json")
    rules = {".gitignore": windows("*.log\n!keep.log\nout/\nkey.json\n"), "sub/.gitignore": "*.tmp"}
    write({f"{name}/{path}": text for path, text in (kept | rules | dict.fromkeys(left, "x")).items()})
    assert "could be any of a.py, b.py" in cli("push", name, status=1).stderr
    said = cli("push", name, "--main", "b.py").stdout
    assert "Left out key.json, out/, sub/z.tmp, x.log: .gitignore ignores it." in said
    assert paths(cli.json("skills", name)) == ["a.py", "keep.log", "model.bin"]
    with Client() as client:
        assert client.skill_file(name, "model.bin") == large
        assert client.publish(Path(name), main="b.py").version == 1
    Path(name, "a.py").unlink()
    assert paths(cli.json("push", name, "--include", "key.json")) == ["keep.log", "key.json", "model.bin"]


def test_pushing_a_file_drops_only_the_files_that_were_deleted_here(cli, server, name):
    write({f"{name}.py": "def run():\n    return 1\n"})
    server.call(
        "PUT", f"/skills/{name}", {"source": "def run():\n    return 0\n", "files": {"notes.md": "x"}}
    )
    assert [paths(cli.json("push", f"{name}.py")) for _ in range(2)] == [["notes.md"]] * 2
    assert cli.json("pull", name)["written"] == ["notes.md"]
    Path("notes.md").unlink()
    assert cli.json("pull", name)["kept"] == ["notes.md"]
    assert "No longer in the skill: notes.md" in cli("push", f"{name}.py").stdout


def test_files_go_in_by_path_and_come_out_without_replacing_any(cli, server, name):
    write({f"{name}.py": FILES, "a.txt": "a", "in/b ü.txt": "b", "empty.txt": "", "all.txt": "mine"})
    assert paths(cli.json("push", f"{name}.py")) == []
    done = cli("run", name, "parts=a.txt", "parts=in/b ü.txt")
    assert done.stdout == '{"file": "all-2.txt", "ratio": 0.5, "mean": null}\n'
    assert "joining" in done.stderr and "Note: " in done.stderr
    assert (Path("all.txt").read_text(), Path("all-2.txt").read_text()) == ("mine", "ab")
    right = '{"file": "all-2.txt", "ratio": 0.5, "mean": null}'
    assert "Marked right" in cli("feedback", "last", "--skill", name, "--expected", right).stdout

    started = cli("run", name, 'parts=["a.txt"]', "title=a.txt", "--no-wait").stdout.strip()
    cli("wait", started, "--overwrite")
    assert Path("all.txt").read_text() == "aa"
    assert "Cannot read gone.txt" in cli("run", name, "parts=gone.txt", status=1).stderr
    assert "1 / len(text)" in cli("run", name, "parts=empty.txt", status=1).stderr
    with Client() as client:
        assert client.read(client.invoke(name, parts=[b"x", Path("a.txt")]).files[0]) == b"xa"


def test_a_script_passes_its_streams_and_exit_code_through(cli, server, name):
    text = f"---\nname: {name}\ndescription: Shouts.\n---\nRun scripts/shout.py.\n"
    write({f"{name}/SKILL.md": text, f"{name}/scripts/shout.py": SCRIPT, "in/a.txt": "a"})
    assert f"jingu script {name} scripts/shout.py" in cli("push", name).stdout
    done = cli("script", "-o", "out", name, "scripts/shout.py", "in/a.txt", "--json", stdin="b", status=1)
    assert (done.stdout, Path("out/loud.txt").read_text()) == ("['in/a.txt', '--json']", "AB")
    assert "too loud" in done.stderr
    assert paths(cli.json("push", f"{name}/SKILL.md")) == ["scripts/shout.py"]
    walk = "import pathlib, sys\nprint(*sorted(pathlib.Path(sys.argv[1]).rglob('*.txt')))"
    write({f"{name}/scripts/walk.py": walk, "in/deep/b.txt": "b"})
    cli("push", name)
    assert cli("script", name, "scripts/walk.py", "in").stdout == "in/a.txt in/deep/b.txt\n"


@pytest.mark.parametrize("given", ["../up.txt", "/up.txt", "link/up.txt", "..\\up.txt"])
def test_a_saved_file_stays_in_its_folder(server, given):
    Path("out").mkdir()
    Path("out/link").symlink_to("..")
    with Client() as client:
        assert client.save({**client.upload(b"x"), "name": given}, "out") == [Path("out/up.txt")]


def test_an_offered_fix_to_a_helper_is_pulled_and_reverted(cli, server, name):
    rule, faulty = Path("rule.py"), windows("def free(total):\n    return total > 50\n")
    write(
        {
            f"{name}.py": "from rule import free\n\n\ndef run(total: int):\n    return free(total)\n",
            rule: faulty,
        }
    )
    cli("push", f"{name}.py", "--policy", "off")
    cli("cases", "add", name, "total=50", "--expected", "true")
    rule.write_bytes(fixed := faulty.replace(b">", b">="))
    offered = cli("push", f"{name}.py", "--offer").stdout
    assert "+    return total >= 50" in offered and "full" in offered
    rule.write_bytes(faulty)
    for verb, content in (("adopt", fixed), ("revert", faulty)):
        cli(verb, name)
        assert cli.json("pull", name)["written"] == ["rule.py"]
        assert rule.read_bytes() == content
