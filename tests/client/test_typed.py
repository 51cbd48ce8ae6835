import dataclasses
from html.parser import HTMLParser

import pytest

from jingu.client import (
    ApiError,
    Case,
    Change,
    ClientError,
    Decision,
    Preview,
    Run,
    RunFailed,
    Skill,
    Version,
)

SHIPPING = "def run(total: float) -> float:\n    return 0.0 if total > 50 else 4.9\n"
EXAMPLES = [({"total": 10}, 4.9), ({"total": 49.99}, 4.9), ({"total": 80}, 0)]
MARKUP = '<img src=x> costs $5 or $6, \\(a\\) & "b"'


def shown_text(html):
    """What a reader sees. Fails if `MARKUP` made an element, or left MathJax a formula to find."""

    class Reader(HTMLParser):
        text = ""

        def handle_starttag(self, tag, attributes):
            assert tag != "img"

        def handle_data(self, data):
            assert len(data) == 1 or not {"$", "\\"} & set(data)
            self.text += "" if data.startswith(".jingu") else data

    reader = Reader()
    reader.feed(html)
    return reader.text


def test_a_wrong_answer_is_fixed_adopted_and_reverted(client, name):
    skill = client.publish(name=name, source=SHIPPING, cases=EXAMPLES)
    assert skill in client.skills(kind="code")
    run = client.invoke(skill, total=50)
    assert repr(run) == f"<Run {name}(total=50) -> 4.9, v1, unjudged>"
    assert client.feedback(run, False, expected=0).grade == "bad"
    assert client.runs(skill, grade="bad")[0].id == run.id
    client.improve(skill)
    (change,) = client.changes(skill, state="open")
    assert "total >= 50" in change.diff
    assert client.feedback(client.invoke(name, {"total": 50}), False, expected=0).grade == "good"
    assert client.adopt(change).state == "adopted"
    assert client.revert(change.id, "No.").state == "reverted"
    assert client.skill(name).version == 1
    assert client.invoke_with(name, {"total": 50}, version=2).output == 0
    assert client.stats(name)[1]["bad"] == 1
    assert [version.number for version in client.versions(name)] == [2, 1]
    assert client.restore(name, 2).version == 2


def test_none_counts_as_an_expected_value_and_cases_can_be_retired(client, name):
    client.publish(name=name, source="def run(input, skill=1):\n    return 1\n", policy="off")
    client.feedback(client.invoke(name, input=2, skill=3), False, expected=None)
    (case,) = client.cases(name)
    assert repr(case) == f"<Case {name}(input=2, skill=3) -> null>"
    client.retire_case(name, case)
    assert client.cases(name) == []


def test_a_failed_run_is_raised_with_its_line(client, name):
    client.publish(name=name, source="def run(n: int):\n    return 1 / n\n")
    with pytest.raises(RunFailed, match=r"ZeroDivisionError.*line 2") as caught:
        client.invoke(name, n=0)
    assert (caught.value.status, caught.value.run.error["cause"]) == (424, "skill")
    first, second = (client.invoke_with(name, {"n": 1}, idempotency_key="once") for _ in range(2))
    assert first.id == second.id


def test_files_are_published_under_their_own_names(client, name, tmp_path):
    code = tmp_path / f"My_{name}.PY"
    for encoding, head in (("utf-8-sig", ""), ("utf-16", ""), ("latin-1", "# coding: latin-1\r\n")):
        code.write_bytes(f"{head}def run():\r\n    return 'é'\r\n".encode(encoding))
        assert client.invoke(client.publish(code)).output == "é"
    assert client.skill(f"my-{name}").version == 2
    (tmp_path / name).mkdir()
    (tmp_path / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Greets.\n---\nSay hello.\n")
    assert client.publish(f"{name}/SKILL.md").kind == client.skill(name).kind == "playbook"
    for wrong, reason in (("absent.py", "Cannot read"), (SHIPPING, "source=")):
        with pytest.raises(ClientError, match=reason):
            client.publish(wrong)


def test_a_preview_stores_nothing_and_a_stale_base_is_refused(client, name):
    preview = client.preview(name=name, source=SHIPPING, cases=[*EXAMPLES, ({"total": 50}, 0)])
    assert not preview.ok
    assert "3 of 4 cases passed" in repr(preview)
    client.publish(name=name, source=SHIPPING, base_version=0)
    with pytest.raises(ApiError) as caught:
        client.publish(name=name, source=SHIPPING + "# more\n", base_version=0)
    assert caught.value.status == 409


def test_text_stays_text_in_every_repr(client, name):
    source = f"def run(text: str) -> str:\n    {MARKUP!r}\n    print(text)\n    return text\n"
    skill = client.publish(name=name, source=source, policy="ask")
    run = client.invoke(name, text=MARKUP)
    cases = client.add_cases(name, [({"text": f" {MARKUP}"}, MARKUP)])
    better = source.replace("return text", "return text.strip()")
    change, preview = client.offer(name, better), client.preview(name=name, source=better)
    lists = (client.skills(), client.runs(name), cases)
    for record in (skill, run, change, preview, client.version(name, 1), *lists):
        assert "<img src=x> costs $5 or $6" in shown_text(record._repr_html_())


def test_a_result_is_its_routes_dictionary_and_its_attributes_are_members_of_it(client, name):
    schemas = client.http.get("/openapi.json").json()["components"]["schemas"]
    for kind in (Skill, Version, Run, Case, Change, Decision, Preview):
        members = schemas["SkillView" if kind is Skill else kind.__name__]["properties"]
        assert {field.name for field in dataclasses.fields(kind)} - {"raw"} <= set(members)
    skill = client.publish(name=name, source=SHIPPING)
    assert (
        dict(skill) == skill.raw == {**client.request("GET", f"/skills/{name}"), "published": skill.published}
    )


def test_the_files_of_exported_cases_are_not_published(client, name, tmp_path):
    (tmp_path / "skill.py").write_text(SHIPPING)
    (tmp_path / "jingu-case-files").mkdir()
    (tmp_path / "jingu-case-files/input.txt").write_text("x")
    assert client.publish(tmp_path, name).files == []
