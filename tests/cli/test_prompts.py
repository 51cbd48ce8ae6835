from pathlib import Path

from jingu import Client
from tests.skills.test_prompts import TRIAGE


def test_a_prompt_is_pushed_labelled_pulled_and_carried_to_another_name(cli, server, name):
    file, saved = Path(f"{name}.md"), b"\xef\xbb\xbf" + TRIAGE.replace("\n", "\r\n").encode()
    file.write_bytes(saved)
    assert f"It is a prompt skill. Try it: jingu run {name} text=..." in cli("push", file).stdout
    Path("cases.csv").write_text("Text;Expected\n007;Bug\nA refund, please;billing\n")
    cli("cases", "import", name, "cases.csv")
    assert "No model is set up" in cli("run", name, "text=x", status=1).output

    with Client() as client:
        client.publish(name=name, prompt=TRIAGE.replace("Sort this", "Label the"))
        assert "+Label the ticket" in cli("pull", name).stdout
        assert file.read_bytes() == saved.replace(b"Sort this", b"Label the")
        file.write_text("Say bug.\n")
        assert client.publish(file, force=True).prompt == "Say bug.\n"
        assert client.restore(name, 1).text == TRIAGE
    assert cli.json("push", file, "--name", f"{name}-b")["kind"] == "playbook"
    assert cli.json("push", file, "--name", f"{name}-c", "--kind", "prompt")["kind"] == "prompt"

    cli("export", "out", name)
    assert "unchanged" in cli("import", "out").stdout
    assert cli.json("push", f"out/{name}")["version"] == 1
    Path("out", name, "prompt.md").write_text(TRIAGE + "Think first.\n")
    cli("import", "out", "--existing", "rename")
    assert server.call("GET", f"/skills/{name}-2")["prompt"] == TRIAGE + "Think first.\n"
    copied = server.call("GET", f"/skills/{name}-2/cases")["items"]
    assert {case["input"]["text"]: case["expected"] for case in copied} == {
        "007": "bug",
        "A refund, please": "billing",
    }

    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": {}}}
    answer = server.http.post("/mcp", json=request, headers={"Accept": "application/json, text/event-stream"})
    assert "input is missing 'text'" in answer.text


def test_a_repeated_file_reaches_a_prompt_as_a_list(cli, make_server, model, monkeypatch, tmp_path):
    server = make_server(**model.settings())
    monkeypatch.setenv("JINGU_HOME", str(server.home))
    server.call("PUT", "/skills/compare", {"prompt": "Compare: {{ papers: file }}", "policy": "off"})
    for word in ("one", "two", "three"):
        (tmp_path / f"{word}.txt").write_text(word)
    model.reply = lambda request: "Alike."
    cli("run", "compare", *(f"papers={tmp_path / word}.txt" for word in ("one", "two", "three")))
    assert model.requests[0].text.split() == ["Compare:", "one", "two", "three"]
