import json
import os
import pty
import stat
import subprocess
import sys
import zipfile

import pytest

from tests.samples import SHIPPING, SHIPPING_CASES, SHIPPING_FIXED
from tests.transfer.conftest import report, run, skill_md, write


def files_of(server, name):
    return {file["path"]: file for file in server.call("GET", f"/skills/{name}/files")["items"]}


def results(answer):
    return [(skill["name"], skill["result"]) for skill in answer["skills"]]


def reasons(holder):
    return {item["path"]: item["reason"] for item in holder["skipped"]}


def code_skill(root, name, permissions, source="def run(ctx):\n    return 1\n", **more):
    manifest = {"format": 1, "source": "scripts/main.py", "permissions": permissions, **more}
    files = {"SKILL.md": skill_md(name), "scripts/main.py": source, "jingu-skill.json": json.dumps(manifest)}
    return write(root / name, files)


def test_a_tree_arrives_with_its_files_and_every_other_file_is_accounted_for(server, tmp_path, name):
    text = f"---\nname: {name.upper()} Tool\ndescription: Use when: asked\nodd: [a] [b]\n---\nOne\n---\nTwo\n"
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    inside = {"SKILL.MD": "\ufeff" + text.replace("\n", "\r\n"), "scripts/go.sh": script, ".env": "A=1"}
    inside |= {
        "assets/a #1?.png": b"\0\xff",
        "big.bin": bytes(100_001),
        "key.txt": server.token,
        "scripts/GO2.sh": "",
        "scripts/go2.sh": "",
        "inner/SKILL.md": skill_md(f"{name}-in"),
    }
    root = write(tmp_path / "tree", {"README.md": "Hi", **{f"a/other/{k}": v for k, v in inside.items()}})
    (root / "a/other/scripts/go.sh").chmod(0o755)
    os.mkfifo(root / "a/other/pipe")

    answer = report(server, "import", root, status=1)

    assert results(answer) == [(f"{name}-in", "created"), (f"{name}-tool", "created")]
    assert list(reasons(answer)) == [f"{root}/README.md"]
    left_out = reasons(answer["skills"][1])
    assert left_out.keys() == {".env", "pipe", "big.bin", "key.txt", "scripts/go2.sh"}
    assert "JINGU_MAX_ATTACHMENT_BYTES" in left_out["big.bin"] and "secrets" in left_out["key.txt"]
    skill = server.call("GET", f"/skills/{name}-tool")
    assert (skill["markdown"], skill["description"], skill["version"]) == (text, "Use when: asked", 1)
    files = files_of(server, f"{name}-tool")
    assert {p: f["executable"] for p, f in files.items()} == {
        "assets/a #1?.png": False,
        "scripts/GO2.sh": False,
        "scripts/go.sh": True,
    }
    assert not (tmp_path / "ran").exists()
    said = run(server, "import", root, status=1).stdout
    assert "2 unchanged" in said and "README.md: it is in no folder with a SKILL.md" in said


def test_the_scripts_of_an_imported_folder_run(server, tmp_path, name):
    script = "import sys\r\nfrom words import HELLO\r\nprint(HELLO, sys.argv[1])\r\n"
    files = {"SKILL.md": skill_md(name), "scripts/greet.py": script, "scripts/words.py": "HELLO = 'Hi'"}
    report(server, "import", write(tmp_path / name, files))
    made = server.call("POST", f"/skills/{name}/scripts/scripts/greet.py", {"args": ["Ada"]})
    assert (made["version"], made["output"]["stdout"]) == (1, "Hi Ada\n")


def test_an_existing_skill_is_overwritten_only_on_request(server, tmp_path, name):
    root = write(tmp_path / name, {"SKILL.md": skill_md(name, "Old"), "a.md": "old"})
    report(server, "import", root, "--dry-run")
    server.call("GET", f"/skills/{name}", status=404)
    report(server, "import", root)
    assert results(report(server, "import", write(root, {"b.md": "added"}))) == [(name, "updated")]
    write(root, {"SKILL.md": skill_md(name, "New"), "a.md": "new"})

    assert "its text, a.md" in report(server, "import", root, status=1)["skills"][0]["notes"][0]
    for result in ("created", "unchanged"):
        assert results(report(server, "import", root, "--existing", "rename")) == [(f"{name}-2", result)]
    assert server.call("GET", f"/skills/{name}")["version"] == 2
    assert results(report(server, "import", root, "--existing", "replace")) == [(name, "updated")]
    assert server.call("GET", f"/skills/{name}")["version"] == 3
    assert server.http.get(f"/v1/skills/{name}/files/a.md").text == "new"


def test_repeated_names_are_all_kept_and_a_bad_skill_stops_no_other(server, tmp_path, name):
    texts = {"a": skill_md(name, "Other"), name: skill_md(name), "z": skill_md(name), "empty": ""}
    texts |= {
        "flat": "../../skills/x/SKILL.md",
        "b": skill_md(f"{name}-2"),
        f"{name}-zh": skill_md("数据 AI"),
    }
    root = write(tmp_path / "tree", {f"{folder}/SKILL.md": text for folder, text in texts.items()})
    for result in ("created", "unchanged"):
        assert results(report(server, "import", root, status=1)) == [
            ("empty", "failed"),
            ("flat", "failed"),
            (name, result),
            (f"{name}-3", result),
            (name, "duplicate"),
            (f"{name}-2", result),
            (f"{name}-zh", result),
        ]


def test_one_file_does_not_sweep_up_its_neighbours(server, tmp_path, name):
    files = {
        "SKILL.md": skill_md(name),
        "taxes.pdf": "x",
        "references/a.md": "a",
        f"{name}-x.md": "Just prose.",
    }
    root = write(tmp_path / "Downloads", files)
    assert "taxes.pdf" in reasons(report(server, "import", root / "SKILL.md")["skills"][0])
    assert list(files_of(server, name)) == ["references/a.md"]
    assert results(report(server, "import", root / f"{name}-x.md")) == [(f"{name}-x", "created")]


def test_links_stay_inside_the_tree_unless_asked(server, tmp_path, name):
    write(tmp_path, {"outside.txt": "private", "tree/shared.md": "shared", "tree/s/SKILL.md": skill_md(name)})
    links = {
        "in.md": "../shared.md",
        "out.txt": "../../outside.txt",
        "up": "..",
        "self": "self",
        "gone": "no",
    }
    for link, target in links.items():
        (tmp_path / "tree/s" / link).symlink_to(target)

    left_out = reasons(report(server, "import", tmp_path / "tree")["skills"][0])
    assert left_out.keys() == {"out.txt", "up/", "self", "gone"} and "--follow-links" in left_out["out.txt"]
    assert list(files_of(server, name)) == ["in.md"]
    followed = report(server, "import", tmp_path / "tree", "--follow-links")["followed"]
    assert [link["to"] for link in followed] == [str(tmp_path / "outside.txt")]
    assert list(files_of(server, name)) == ["in.md", "out.txt"]


def test_a_messy_zip_is_read_without_writing_anything(server, tmp_path, name):
    path = tmp_path / "deep/pack.skill"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("./s/SKILL.md", skill_md(name))
        for member in (
            "../slip",
            f"{tmp_path}/absolute",
            "s/../../slip",
            "s\\refs\\win.md",
            "__MACOSX/s/._SKILL.md",
        ):
            archive.writestr(zipfile.ZipInfo(member), "x")
        for member in ("s/GGGG.md", "s/UUUUUU.md", "s/cafD.md"):
            archive.writestr(member, "x")
        archive.writestr("s/packed.md", "x", zipfile.ZIP_BZIP2)
        for link, target in {
            "s/in.md": "refs/win.md",
            "s/out": "../../outside",
            "s/loop": "loop",
            "s/d": "refs",
        }.items():
            info = zipfile.ZipInfo(link)
            info.external_attr = (stat.S_IFLNK | 0o777) << 16
            archive.writestr(info, target)
    data = path.read_bytes().replace(b"GGGG", "说明".encode("gbk")).replace(b"UUUUUU", "模板".encode())
    path.write_bytes(data.replace(b"cafD", "café".encode("cp437")))

    answer = report(server, "import", path)

    assert files_of(server, name).keys() == {
        "refs/win.md",
        "说明.md",
        "模板.md",
        "café.md",
        "in.md",
        "d/win.md",
    }
    assert reasons(answer["skills"][0]).keys() == {"out", "loop", "packed.md"}
    assert sum("leads out" in reason for reason in reasons(answer).values()) == 3
    assert f"{path}/__MACOSX/" in reasons(answer)
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


@pytest.mark.parametrize(("claimed", "said"), [(2 << 30, "unpacks to"), (10, "damaged")])
def test_a_zip_bomb_is_refused_whatever_size_it_claims(server, tmp_path, claimed, said):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("s/SKILL.md", "a" * (8 << 20))
        archive.getinfo("s/SKILL.md").file_size = claimed
    assert said in run(server, "import", tmp_path / "bomb.zip", status=1).output


@pytest.mark.parametrize(
    ("files", "given", "said"),
    [
        ({"a.zip": "no"}, "a.zip", "cannot be read as a zip"),
        ({"a.py": "x"}, "a.py", "jingu push"),
        ({"d/a.md": "x"}, "d", "no SKILL.md to import"),
        ({"d/SKILL.md": "x", "d/jingu-skill.json": "{"}, "d", "not valid JSON"),
        ({"d/SKILL.md": "x", "d/jingu-skill.json": '{"format": 3}'}, "d", "Upgrade"),
        (
            {"d/SKILL.md": "x", "d/jingu-skill.json": '{"format": 1, "source": "../a.py"}', "a.py": ""},
            "d",
            "not there",
        ),
    ],
)
def test_bad_input_is_named(server, tmp_path, files, given, said):
    assert said in run(server, "import", write(tmp_path, files) / given, status=1).output


def test_permissions_need_consent_and_new_code_does_not_inherit_them(server, tmp_path, name):
    wanted = {"hosts": ["api.example.com"], "secrets": ["KEY"]}
    root = code_skill(tmp_path, name, wanted)
    assert "api.example.com" in run(server, "import", root, status=1).stdout
    assert server.call("GET", f"/skills/{name}")["permissions"] == {}
    report(server, "import", root, "--grant")
    assert server.call("GET", f"/skills/{name}")["permissions"] == wanted
    assert results(report(server, "import", root)) == [(name, "unchanged")]

    write(root, {"scripts/json.py": ""})
    assert results(report(server, "import", root, "--existing", "replace", status=1)) == [(name, "skipped")]
    (root / "scripts/json.py").unlink()
    code_skill(tmp_path, name, wanted, "def run(ctx):\n    return 2\n")
    assert results(report(server, "import", root, "--existing", "replace", status=1)) == [(name, "skipped")]
    assert server.call("GET", f"/skills/{name}")["version"] == 1


def test_a_terminal_is_asked_for_consent(server, tmp_path, name):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    command = [sys.executable, "-m", "jingu", "import", str(code_skill(tmp_path, name, {"notify": True}))]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, env=server.env, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert "notify: true" in done.stderr
    assert server.call("GET", f"/skills/{name}")["permissions"] == {"notify": True}


def test_one_bad_case_does_not_lose_the_others_and_privacy_is_never_lifted(server, tmp_path, name):
    cases = [{"input": {"n": 1}, "expected": 1}, {"input": {"n": 2}}, {"input": {"n": 3}, "expected": 3}]
    root = code_skill(
        tmp_path, name, {}, "def run(n):\n    return n\n", cases=cases, settings={"private": False}
    )
    assert 'case for {"n": 2} was refused' in run(server, "import", root, status=1).stdout
    assert len(server.call("GET", f"/skills/{name}/cases")["items"]) == 2
    server.call("PATCH", f"/skills/{name}", {"private": True})
    assert "stays private" in run(server, "import", root, "--existing", "replace", status=1).stdout
    assert server.call("GET", f"/skills/{name}")["private"]


def test_replacing_from_an_old_export_keeps_the_fix_and_the_correction(server, name, tmp_path):
    route = f"/skills/{name}"
    old = [*SHIPPING_CASES, {"input": {"total": 50}, "expected": 4.9}]
    server.call("PUT", route, {"source": SHIPPING, "cases": old, "policy": "ask"})
    run(server, "export", tmp_path / "old", name)
    server.call(
        "POST", f"{route}/cases", {"cases": [{"input": {"total": 50}, "expected": 0}], "replace": True}
    )
    fix = server.call("POST", f"{route}/changes", {"source": SHIPPING_FIXED})
    server.call("POST", f"/changes/{fix['id']}/adopt")

    said = run(server, "import", tmp_path / "old", "--existing", "replace").output

    assert (fix["id"] in said, "Kept your correction" in said, "Replaced" in said) == (True, True, False)
    assert server.call("GET", route)["source"] == SHIPPING_FIXED


def test_an_old_export_undoes_neither_an_edit_nor_the_case_that_came_with_it(server, name, tmp_path):
    def publish(fee):
        body = {"source": f"def run() -> int:\n    return {fee}\n", "cases": [{"input": {}, "expected": fee}]}
        server.call("PUT", f"/skills/{name}", body)

    publish(1)
    run(server, "export", tmp_path / "old", name)
    publish(2)
    assert (
        "Kept the newer value of 1 case"
        in run(server, "import", tmp_path / "old", "--existing", "replace").output
    )
    assert [case["expected"] for case in server.call("GET", f"/skills/{name}/cases")["items"]] == [2]
