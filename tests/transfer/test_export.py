import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.transfer.conftest import fresh_name, report, run, skill_md, write

KEPT = ("kind", "description", "status", "policy", "private", "timeout_s", "permissions", "project")
KEPT_OF_CASE = (
    "id",
    "input",
    "expected",
    "raises",
    "criteria",
    "unwanted",
    "calls",
    "now",
    "seed",
    "trusted",
)


def state(server, name):
    skill, route = server.call("GET", f"/skills/{name}"), f"/skills/{name}"
    cases = server.call("GET", f"{route}/cases")["items"]
    return json.dumps(
        [
            {key: skill.get(key) for key in (*KEPT, "source", "entry", "markdown", "main", "runtime")},
            [{key: case[key] for key in KEPT_OF_CASE if key in case} for case in cases],
            server.call("GET", f"{route}/files")["items"],
        ],
        sort_keys=True,
    )


def checked_front_matter(folder):
    """The format's rules, read the way its reference validator does."""
    text = (folder / "SKILL.md").read_text()
    assert text.startswith("---\n")
    front = text.split("---", 2)[1]
    assert not any(getattr(event, "flow_style", False) for event in yaml.parse(front))
    fields = yaml.safe_load(front)
    assert fields.keys() <= {"name", "description", "license", "compatibility", "allowed-tools", "metadata"}
    assert fields["name"] == folder.name and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", folder.name)
    assert fields["description"].strip() and len(fields["description"]) <= 1024
    assert len(fields.get("compatibility", "")) <= 500
    texts = [value for key, value in fields.items() if key != "metadata"]
    assert all(isinstance(text, str) for text in [*texts, *fields.get("metadata", {}).values()])
    return fields


def travel(servers, root, name):
    """Moves a skill to the other installation, checks that nothing is lost, and returns its folder."""
    folder = Path(report(servers[0], "export", root, name)["skills"][0]["path"])
    checked_front_matter(folder)
    (arrived,) = report(servers[1], "import", folder, "--grant")["skills"]
    assert (arrived["result"], arrived["skipped"]) == ("created", [])
    assert state(servers[1], name) == state(servers[0], name)
    assert report(servers[0], "import", folder)["skills"][0]["result"] == "unchanged"
    return folder


words = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=12)
awkward = st.sampled_from(
    [
        "a: b",
        "[x] [y]",
        "{k: [v]}",
        "2026-01-02",
        ">\n  folded\n  text",
        "a --- b",
        "\n  - one",
        "no",
        "é" * 1100,
    ]
)
keys = st.sampled_from(
    ["name", "description", "license", "compatibility", "allowed-tools", "metadata", "x-y", "v"]
)
entries = st.lists(st.tuples(keys, awkward | words | words.map(json.dumps)), max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=3,
)
paths = st.sampled_from(["references/说明.md", "scripts/run it.sh", "assets/a%20b.bin", "LICENSE"])


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(
    entries=entries,
    lines=st.lists(words | st.just("---"), max_size=4),
    code=st.booleans(),
    suffix=st.sampled_from(["", "--x", "-"]),
    cases=st.lists(st.tuples(values, values), max_size=2),
    files=st.dictionaries(paths, st.tuples(st.binary(max_size=20), st.booleans()), max_size=2),
    extra=st.fixed_dictionaries(
        {}, optional={"description": words, "private": st.booleans(), "project": words}
    ),
)
def test_export_keeps_the_rules_and_import_loses_nothing(
    servers, tmp_path, entries, lines, code, suffix, cases, files, extra
):
    name, front = fresh_name() + suffix, "".join(f"{key}: {value}\n" for key, value in entries)
    text = (f"---\n{front}---\n" if front else "") + "\n".join(["Steps", *lines])
    body = {"source": f"def run(x):\n    {text!r}\n    return x\n"} if code else {"markdown": text}
    body["cases"] = [{"input": {"x": x}, "expected": y} for x, y in cases]
    servers[0].call("PUT", f"/skills/{name}", {**body, **extra, "policy": "off", "force": True})
    for path, (data, executable) in files.items():
        url = f"/v1/skills/{name}/files/{quote(path)}"
        servers[0].http.put(url, content=data, params={"executable": executable}).raise_for_status()
    travel(servers, tmp_path, name)


def test_a_conforming_playbook_is_written_as_it_is(servers, tmp_path, name):
    text = f'---\nname: {name}  # why\ndescription: >\n  Two\n  lines.\nmetadata:\n  v: "1.0"\n---\nBody\n'
    servers[0].call("PUT", f"/skills/{name}", {"markdown": text})
    assert {file.name: file.read_text() for file in travel(servers, tmp_path, name).iterdir()} == {
        "SKILL.md": text
    }


def test_unknown_keys_move_to_metadata_and_edits_after_export_count(servers, tmp_path, name):
    head = (
        "---\nname: My Skill\ndescription: Use: often\nallowed-tools: Read, Grep\ntags: [a]\nv: 1.10\n---\n"
    )
    servers[0].call("PUT", f"/skills/{name}", {"markdown": f"{head}Old\n"})
    folder = travel(servers, tmp_path, name)
    fields, file = checked_front_matter(folder), folder / "SKILL.md"
    assert (fields["allowed-tools"], fields["metadata"]) == ("Read Grep", {"tags": '["a"]', "v": "1.10"})

    file.write_text(file.read_text().replace("Old", "New"))
    report(servers[1], "import", folder, "--existing", "replace")
    assert servers[1].call("GET", f"/skills/{name}")["markdown"] == f"{head}New\n"
    file.write_text(file.read_text().replace("often", "seldom"))
    report(servers[1], "import", folder, "--existing", "replace")
    assert servers[1].call("GET", f"/skills/{name}")["description"] == "Use: seldom"


def test_a_code_skill_keeps_recordings_settings_and_the_standing_of_its_cases(servers, tmp_path, name):
    server = servers[0]
    source = (
        "import time\ndef other(): ...\ndef go(ctx, n):\n    return [ctx.state.get('k'), time.time() > n]\n"
    )
    options = {"entry": "go", "permissions": {"state": True}, "policy": "off", "timeout_s": 3}
    server.call("PUT", f"/skills/{name}", {"source": source, **options})
    server.http.put(f"/v1/skills/{name}/files/scripts/{name}.py", content=b"# not the source")
    key = server.call("POST", "/keys", {"name": name, "skills": [name]})["token"]
    for n, (token, verdict) in enumerate([(server.token, {"ok": True}), (key, {"ok": False, "note": "No."})]):
        headers = {"Authorization": f"Bearer {token}"}
        made = server.http.post(f"/v1/skills/{name}/invoke", json={"input": {"n": n}}, headers=headers).json()
        server.http.post(f"/v1/runs/{made['id']}/feedback", json=verdict, headers=headers).raise_for_status()
    server.call("PATCH", f"/skills/{name}", {"status": "disabled"})

    travel(servers, tmp_path, name)

    cases = servers[1].call("GET", f"/skills/{name}/cases")["items"]
    assert [(case["trusted"], len(case["calls"]), "unwanted" in case) for case in cases] == [
        (True, 1, False),
        (False, 1, True),
    ]


def test_a_code_skills_folder_travels_as_one_version_with_the_files_of_its_cases(servers, tmp_path, name):
    source = "import loud\n\ndef run(text: bytes) -> bytes:\n    return loud.shout(text)\n"
    helper = "\ufeffdef shout(data):\r\n    return data.upper()\r\n"
    # It names no package on this platform, so nothing is downloaded.
    declared = ['colorama; sys_platform == "win32"']
    body = {"source": source, "main": "shout.py", "files": {"loud.py": helper}, "dependencies": declared}
    servers[0].call("PUT", f"/skills/{name}", {**body, "policy": "off"})
    for number in range(7):  # Together they are over the request limit.
        servers[0].http.put(f"/v1/skills/{name}/files/data/{number}", content=bytes([number]) * 99_000)
    given = {"input": {"text": {"name": "in.txt", "text": name}}}
    made = servers[0].call("POST", f"/skills/{name}/invoke", given)
    servers[0].call("POST", f"/runs/{made['id']}/feedback", {"ok": True})

    folder = travel(servers, tmp_path, name)

    assert ((folder / "shout.py").read_text(), (folder / "loud.py").read_bytes()) == (source, helper.encode())
    (version,) = servers[1].call("GET", f"/skills/{name}/versions")["items"]
    assert version["folder"]["declared"] == declared
    (result,) = servers[1].call("POST", f"/skills/{name}/preview", {})["cases"]
    assert result["result"] == "passed"
    assert servers[1].http.get(made["output"]["url"]).text == name.upper()

    next((folder / "jingu-case-files").glob("*.txt")).write_text("edited")
    servers[1].call("DELETE", f"/skills/{name}/cases/{result['id']}")
    assert (
        "changed after export" in run(servers[1], "import", folder, "--existing", "replace", status=1).stdout
    )


def test_export_overwrites_only_on_request_deletes_nothing_and_writes_through_no_link(server, tmp_path, name):
    server.call("PUT", f"/skills/{name}", {"markdown": skill_md(name)})
    assert name in run(server, "export", tmp_path / "all").stdout
    assert "1 unchanged" in run(server, "export", tmp_path / "all", name).stdout
    folder = write(tmp_path / "all" / name, {"SKILL.md": "my edit", "notes.txt": "mine"})
    assert "--overwrite" in run(server, "export", folder.parent, name, status=1).stdout
    assert (folder / "SKILL.md").read_text() == "my edit"
    assert "notes.txt" in run(server, "export", folder.parent, name, "--overwrite").stdout
    assert ((folder / "SKILL.md").read_text(), (folder / "notes.txt").read_text()) == (skill_md(name), "mine")

    server.http.put(f"/v1/skills/{name}/files/refs/a.md", content=b"a")
    (folder / "refs").symlink_to(tmp_path)
    assert "is a link" in run(server, "export", folder.parent, name, "--overwrite", status=1).stdout
    assert not (tmp_path / "a.md").exists()


def test_names_in_another_script_are_exported_in_an_ascii_locale(server, tmp_path, name):
    server.call("PUT", f"/skills/{name}", {"markdown": skill_md(name)})
    server.http.put(f"/v1/skills/{name}/files/表/é.md", content=b"a")
    env = server.env | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-m", "jingu", "export", tmp_path, name], env=env, check=True)
    assert (tmp_path / name / "表/é.md").read_bytes() == b"a"
