"""Values and files going in, and text coming out."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import click
import pytest

from jingu.cli import main
from tests.support import ROOT

ECHO = """\
def run(text: str = "", n: int = 0, maybe: str | None = "", tags: list[str] = [], free=None):
    return [text, n, maybe, tags, free]
"""
GREETING = 'def run() -> str:\n    return "café"\n'
LOUD = "[bold]x[/bold] :smile: \x1b[2J\x9b\u202e\ud800 中"


@pytest.fixture
def echo(server, name):
    server.call("PUT", f"/skills/{name}", {"source": ECHO})
    return name


def test_values_are_read_as_their_parameters_types(cli, echo):
    def given(*pairs, **options):
        return cli.json("run", echo, *pairs, **options)["input"]

    assert given("text=007", "n=007", "maybe=null") == {"text": "007", "n": 7, "maybe": "null"}
    assert given("text=true", "free=true", "tags=['a']") == {"text": "true", "free": True, "tags": ["a"]}
    assert given("maybe:=null", "text=a=b", "free=007") == {"maybe": None, "text": "a=b", "free": "007"}
    assert given("text=@@me", "n=" + "9" * 5000) == {"text": "@me", "n": 10**5000 - 1}
    Path("note.txt").write_text("42 元\n", encoding="utf-16")
    assert given("text=@note.txt", "n=@-", stdin="12\n") == {"text": "42 元\n", "n": 12}
    Path("note.txt").write_text("佐藤", encoding="shift_jis")
    assert "--encoding" in cli("run", echo, "text=@note.txt", status=1).stderr
    assert cli.json("--encoding", "sjis", "run", echo, "text=@note.txt")["input"] == {"text": "佐藤"}
    assert given("--input", '{"n": 1, "text": "a"}', "n=2") == {"n": 2, "text": "a"}


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        (["n=many"], "integer"),
        (["many"], "name=value"),
        (["text=@absent"], "Cannot read absent"),
        (["n=1", "n=2"], "twice"),
        (["n:={"], "not valid JSON"),
        (["nn=1"], "nn"),
    ],
)
def test_bad_values_get_one_clear_error(cli, echo, pairs, cause):
    result = cli("run", echo, *pairs, status=1)
    assert cause in result.stderr.splitlines()[-1]
    assert result.stdout == ""
    assert cause in cli.json("run", echo, *pairs, status=1)["detail"]


@pytest.mark.parametrize("odd", ["..", "a/cases", "a?b#c", "\udcff", "nothing"])
def test_odd_names_reach_no_other_route(cli, server, odd):
    for command in (["skills", "archive"], ["runs"], ["changes"], ["why"], ["inspect"], ["pull"], ["adopt"]):
        assert cli.json(*command, odd, status=1)["status"] in (404, 422)


@pytest.mark.parametrize(
    "data",
    [
        GREETING.encode("utf-8-sig"),
        GREETING.replace("\n", "\r\n").encode("utf-16"),
        f"#!/usr/bin/env python\n# -*- coding: cp850 -*-\n{GREETING}".encode("cp850"),
    ],
)
def test_source_files_in_any_encoding_go_there_and_back(cli, server, name, data):
    Path(f"{name.upper()}_x.py").write_bytes(data)
    cli("push", f"{name.upper()}_x.py")
    assert cli("run", f"{name}-x").stdout == "café\n"
    cli("pull", f"{name}-x", "back.py")
    exec(Path("back.py").read_bytes(), scope := {})
    assert scope["run"]() == "café"
    assert "unchanged" in cli("push", "back.py", "--name", f"{name}-x").stdout


def test_a_markdown_file_is_a_playbook_named_for_its_folder(cli, server, name):
    Path(name).mkdir()
    Path(name, "SKILL.md").write_text(f"---\nname: {name}\ndescription: Greets.\n---\nSay hello.\n")
    skill = cli.json("push", f"{name}/SKILL.md")
    assert (skill["name"], skill["kind"]) == (name, "playbook")


@pytest.mark.parametrize("suffix", [".md", ".markdown"])
@pytest.mark.parametrize("topic", ["presets", "latin-1"])
def test_a_playbooks_heading_is_no_coding_line(cli, server, name, suffix, topic):
    text = f"# Text encoding: {topic}\n\nKeep the é in café.\n"
    Path(name + suffix).write_bytes(text.encode())
    assert cli.json("push", name + suffix, "--description", "Encodes.")["markdown"] == text
    cli("pull", name, "back.md")
    assert Path("back.md").read_bytes() == text.encode()


def test_deleting_a_conversation_answers_in_json(cli, server, name):
    server.call("PATCH", f"/conversations/{name}", {"project": "garden"})
    assert cli.json("conversations", name, "--delete") == {"id": name, "deleted": True}
    assert cli.json("conversations", name, "--export", status=1)["status"] == 404


def test_markup_and_escapes_stay_text(cli, server, name):
    source = f"def run():\n    print({LOUD!a})\n    return {LOUD!a}\n"
    server.call("PUT", f"/skills/{name}", {"source": source, "description": LOUD})
    for command in (
        ["run", name],
        ["runs", name],
        ["runs", "last", "--skill", name],
        ["skills"],
        ["skills", name],
    ):
        shown = cli(*command).output
        assert "[bold]x[/bold] :smile:" in shown
        assert not {"\x1b", "\x9b", "\u202e"} & set(shown)
    assert cli.json("run", name)["output"] == LOUD


def test_an_ascii_terminal_and_a_closed_pipe_cause_no_traceback(server, name):
    server.call("PUT", f"/skills/{name}", {"source": GREETING, "description": LOUD})
    command, env = [sys.executable, "-m", "jingu", "skills"], {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert b"\\u4e2d" in subprocess.run(command, env=env, capture_output=True, check=True).stdout
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as closed:
        assert subprocess.run(command, stdout=closed, stderr=subprocess.PIPE).stderr == b""


def test_an_absent_server_is_one_line(cli):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        env = {"JINGU_URL": f"http://127.0.0.1:{unheard.getsockname()[1]}", "JINGU_TOKEN": "any"}
        (line,) = cli("skills", env=env, status=1).stderr.splitlines()
        assert env["JINGU_URL"] in line
        assert cli.json("skills", env=env, status=1)["status"] == 503
        assert cli.json("doctor", env=env, status=1)[0]["state"] == "problem"


def every_command(group=main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name)
        if isinstance(command, click.Group):
            yield from every_command(command, (*path, name))


def test_every_command_has_an_example_and_a_place_in_the_manual(cli):
    manual = (ROOT / "docs" / "cli.md").read_text()
    for path in every_command():
        assert f"jingu {path[0]}" in cli(*path, "--help").stdout.partition("\n")[2], path
        assert any(f"`{path[0]}" in row and path[-1] in row for row in manual.splitlines()), path


def test_help_and_serve_load_neither_rich_nor_the_server():
    probe = (
        "import sys, jingu.cli, jingu.cli.serve\n"
        "jingu.cli.main(['--help'], standalone_mode=False)\n"
        "sys.exit(', '.join({'rich', 'httpx', 'fastapi'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
