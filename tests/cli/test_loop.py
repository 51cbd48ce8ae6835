"""The commands that follow a skill from its first push to a revert."""

import csv
import json
from pathlib import Path

import pytest

from tests.harness import cases
from tests.support import wait_for

SHIPPING = "def run(total: float) -> float:\n    if total > 50:\n        return 0.0\n    return 4.9\n"
EXAMPLES = cases(({"total": 10}, 4.9), ({"total": 49.99}, 4.9), ({"total": 80}, 0))

FIXED = SHIPPING.replace("> 50", ">= 50")


@pytest.fixture
def file(cli, server, name):
    """The faulty skill's file, pushed with its cases."""
    Path("cases.jsonl").write_text("\r\n".join(map(json.dumps, EXAMPLES)), encoding="utf-8-sig")
    (path := Path(f"{name}.py")).write_text(SHIPPING)
    assert "version 1, with 3 cases" in cli("push", path, "--cases", "cases.jsonl").stdout
    return path


@pytest.fixture
def change(cli, server, name, file):
    """The id of the automatic fix, once it is live."""
    assert cli("run", name, "total=50").stdout == "4.9\n"
    assert "Marked wrong" in cli("feedback", "last", "--skill", name, "--expected", "0").stdout
    return wait_for(lambda: server.call("GET", f"/skills/{name}")["change"])


def test_a_fix_is_shown_explained_and_reverted_by_the_skills_name(cli, name, change):
    assert change in cli("changes", name).stdout
    shown = cli("changes", change).stdout
    assert "+    if total >= 50:" in shown
    assert "passes 4 of 4 (was 3)" in shown
    assert change in cli("why", name).stdout
    assert f"change {change}" in cli("inspect", change).stdout
    assert f"jingu revert {change}" in cli("digest").stdout

    assert "Version 2" in cli("adopt", name).stdout
    assert "Version 1" in cli("revert", name, "as", "it", "was").stdout
    assert cli.json("changes", change)["reason"].endswith("as it was")
    assert cli("run", name, "total=50").stdout == "4.9\n"


def test_diffs_are_coloured_where_colour_is_wanted(cli, change):
    shown = cli("changes", change, env={"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": None}).stdout
    assert "\x1b[32m+    if total >= 50:" in shown
    assert "\x1b[31m-    if total > 50:" in shown


def test_affected_runs_are_listed_and_exported(cli, change):
    (run,) = cli.json("affected", change)
    assert run["run_id"] in cli("affected", change).stdout
    cli("affected", change, "-o", "runs.csv")
    (row,) = csv.DictReader(Path("runs.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (json.loads(row["input"]), row["before"], row["after"]) == ({"total": 50}, "4.9", "0.0")
    assert json.loads(cli("affected", change, "--format", "jsonl").stdout) == run
    assert "Cannot write" in cli("affected", change, "-o", "no/such.csv", status=1).stderr


def test_push_never_silently_replaces_an_automatic_fix(cli, name, file, change):
    # Neither a pull to another file, nor a copy under a new name, nor --force gets round it.
    cli("pull", name, "other.py")
    Path("copy.py").write_text(SHIPPING)
    for stale in (file, "copy.py"):
        assert f"Kept fix {change}" in cli("push", stale, "--name", name, "--force").stdout
    assert cli.json("push", file, "--dry-run")["published"]["outcome"] == "stale"
    Path("copy.py").write_text(SHIPPING.replace("> 50", "> 40"))
    refused = cli("push", "copy.py", "--name", name, status=1).stderr
    assert all(part in refused for part in ("+    if total >= 50:", "+    if total > 40:", "--overwrite"))

    assert "--force" in cli("push", file, "--overwrite", status=1).stderr
    assert cli.json("push", file, "--overwrite", "--force")["version"] == 3


def test_after_a_pull_the_file_can_be_edited_and_pushed(cli, name, file, change):
    cli("pull", name)
    assert file.read_text() == FIXED
    file.write_text(FIXED + "# Checked.\n")
    assert cli.json("push", file)["version"] == 3


def test_push_merges_with_an_edit_made_elsewhere_or_refuses(cli, server, name, file):
    server.call("PUT", f"/skills/{name}", {"source": FIXED})
    file.write_text(SHIPPING.replace("> 50", "> 60"))
    problem = cli.json("push", file, status=1)
    assert (problem["status"], problem["version"]) == (409, 2)
    file.write_text(SHIPPING + "# Mine.\n")
    assert "Pull first" in cli("push", file, "--offer", status=1).stderr
    assert cli.json("push", file)["source"] == FIXED + "# Mine.\n"
    assert cli.json("pull", name)["written"] == [str(file)]


def test_pull_keeps_edits_that_were_never_pushed(cli, name, file):
    file.write_text(FIXED)
    assert "never pushed" in cli("pull", name, status=1).stderr
    assert file.read_text() == FIXED
    assert cli("pull", name, "-").stdout == SHIPPING
    cli("pull", name, "--overwrite")
    assert file.read_text() == SHIPPING


def test_a_dry_run_reports_and_stores_nothing(cli, name, file):
    cli("run", name, "total=50")
    file.write_text(FIXED)
    shown = cli("push", file, "--dry-run").stdout
    assert "Passes 3 of 3" in shown
    assert "1 of 1 stored run" in shown
    file.write_text(SHIPPING.replace("4.9\n", "5\n"))
    assert "fails cases" in cli("push", file, "--dry-run", status=1).stdout
    assert len(cli.json("skills", "versions", name)) == 1


def test_a_proposal_is_settled_by_answering_its_questions(cli, server, name):
    Path("s.py").write_text(SHIPPING)
    cli("push", "s.py", "--name", name)
    cli("cases", "add", name, "total=50", "--expected", "0")
    assert "proposed" in cli("improve", name).stdout
    question = cli.json("decisions", "--skill", name)[0]
    assert question["id"] in cli("decisions").stdout
    key = next(choice["key"] for choice in question["choices"] if "asks" in choice)
    assert f"jingu answer {question['id']} {key} VALUE" in cli("decisions", question["id"]).stdout
    assert "needs a value" in cli("answer", question["id"], key, status=1).stderr
    cli("answer", question["id"], key, "-1.5")
    assert -1.5 in [case["expected"] for case in cli.json("cases", name)]


def test_skills_are_configured_stopped_and_restored(cli, name, file):
    cli("skills", "set", name, "--policy", "ASK", "--host", "a.example.com", "--allow", "state", "--private")
    file.write_text(FIXED)
    cli("push", file, "--host", "b.example.com", "--deny", "state", "--timeout", "3")
    skill = cli.json("skills", name)
    assert (skill["policy"], skill["private"], skill["timeout_s"]) == ("ask", True, 3)
    assert skill["permissions"] == {"hosts": ["a.example.com", "b.example.com"]}
    assert "total: a number" in cli("skills", name).stdout
    assert "2 (live)" in cli("skills", "versions", name).stdout
    assert cli("skills", "versions", name, 1).stdout == SHIPPING
    assert cli.json("skills", "restore", name, 1)["version"] == 1

    cli("skills", "disable", name)
    assert "disabled" in cli("run", name, "total=1", status=1).stderr
    cli("skills", "archive", name)
    assert name not in cli("skills").stdout
    cli("skills", "enable", name)
    assert name in cli("skills").stdout


def test_cases_are_added_edited_and_retired(cli, name, file):
    case = cli.json("cases", "add", name, "total=7", "--expected", "4.9")
    edited = cli.json("cases", "edit", name, case["id"][:8], "total=8")
    assert (edited["input"], edited["expected"]) == ({"total": 8}, 4.9)
    cli("cases", "retire", name, edited["id"][:8])
    assert len(cli.json("cases", name)) == 3
    assert edited["id"][:8] in cli("cases", name, "--retired").stdout
    assert "retired by owner" in cli("cases", "history", name).stdout
    (entry,) = cli.json("cases", "history", name, case["id"][:8])
    assert '{"total": 7} must give 4.9' in cli("cases", "restore", name, entry["id"]).stdout
    assert "exactly one" in cli("cases", "add", name, "total=7", status=2).stderr


def test_feedback_needs_a_verdict_and_runs_show_it(cli, name, file):
    run = cli.json("run", name, "total=10")
    assert "right" in cli("feedback", run["id"], status=2).stderr
    cli("feedback", run["id"], "Right")
    assert "good, by owner" in cli("runs", run["id"]).stdout
    assert run["id"] in cli("runs", name, "--grade", "good").stdout
    assert cli.json("runs", name, "--grade", "bad") == []


def test_a_key_works_until_it_is_revoked(cli, name, file):
    token = cli("keys", "create", name, name).stdout.strip()
    assert name in cli("keys").stdout
    assert cli("run", name, "total=10", env={"JINGU_TOKEN": token}).stdout == "4.9\n"
    cli("keys", "revoke", name)
    assert "refused" in cli("run", name, "total=10", env={"JINGU_TOKEN": token}, status=1).stderr


def test_spend_and_the_judges_agreement_follow_the_models_calls(cli, make_server, model):
    model.script('{"score": 1, "reason": "Fine."}')
    server = make_server(**model.settings())
    server.call("PUT", "/skills/shipping", {"source": SHIPPING})
    assert "not yet" in cli("judge").stdout
    cli("run", "shipping", "total=10")
    wait_for(lambda: cli.json("runs", "last")["verdict"]["source"] == "judge")
    cli("feedback", "last", "right")
    wait_for(lambda: "1 of 1 answer" in cli("judge").stdout)
    assert "openai:cheap-model" in cli("spend", "--by", "model").stdout
