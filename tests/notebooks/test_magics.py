from pathlib import Path

import pytest

from jingu.client import ClientError
from tests.client.test_typed import MARKUP
from tests.notebooks.kernel import SHIPPING, fix

UsageError = pytest.importorskip("IPython.core.error").UsageError
EDITED = SHIPPING.replace("    return 4.9", "    return 4.9  # Flat.")


def test_a_cell_is_only_tried_until_it_is_published_and_then_makes_one_version(kernel, client, name):
    kernel.run(f"%%skill {name}\n{SHIPPING}")
    assert "3 of 3 cases passed" in kernel.text
    assert name not in [skill.name for skill in client.skills()]
    kernel.click("Publish", times=2)
    assert client.skill(name).source == SHIPPING.partition("\nassert")[0]
    kernel.run(f"%%skill {name} --publish\n\n{SHIPPING}\n# One more.\nassert run(0) == 4.9\n\n")
    assert "No new version" in kernel.text
    assert (len(client.versions(name)), len(client.cases(name))) == (1, 4)


def test_an_edit_shows_its_diff_and_the_runs_it_would_change(kernel, client, name):
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}")
    client.invoke(name, total=60)
    kernel.run(f"%%skill {name}\n{SHIPPING.replace('> 50', '> 70')}")
    assert "if total > 50:" in kernel.text
    assert "1 of 1 replayed run would answer differently" in kernel.text
    assert '{"total": 60}: 0.0 -> 4.9' in repr(kernel.shown[0])
    assert client.skill(name).version == 1


def test_a_cell_declares_hosts_secrets_settings_and_recorded_calls(kernel, client, name):
    kernel.run(f'''%%skill {name} --publish
allow(hosts=["api.example.com"], secrets=["KEY"])
settings(policy="off", private=True)

def price(ctx, item: str):
    """{{item}} costs $item.

    >>> price("tea")
    """
    if not item:
        raise ValueError("no item")
    return ctx.http.get("https://api.example.com/" + item, secret="KEY").json()

case(price(""), raises=ValueError)
case(price(ctx, "tea"), expected=3, calls=[
    {{"capability": "http", "args": {{"method": "GET", "url": "https://api.example.com/tea"}}, "value": {{"json": 3}}}},
])
''')
    skill = client.skill(name)
    assert "2 of 2 cases passed" in kernel.text
    assert skill.permissions == {"hosts": ["api.example.com"], "secrets": ["KEY"]}
    assert (skill.policy, skill.private) == ("off", True)
    assert skill.description == '{item} costs $item.\n\n>>> price("tea")'
    kernel.run(f"%skill load {name}")
    kernel.run(kernel.next_input[0].replace("--base 1", "--base 1 --publish"))
    assert (client.skill(name).version, client.skill(name).permissions) == (1, skill.permissions)


@pytest.mark.parametrize(
    ("cell", "line", "reason"),
    [
        ("def run(n):\n    return (n\n", 3, "SyntaxError"),
        ("allow(state=True)\n\nimport unheard_of\ndef run(n):\n    return n\n", 4, "unheard_of"),
        ("assert run(0) == 1\n\ndef run(n):\n    return 1 / n\n", 5, "ZeroDivisionError"),
        ("def run(n):\n    return n\nassert run(1) == 1\nassert run(2) == 3\n", 5, "gives 2, not 3"),
        ("def run(n: int):\n    return n\nassert run(1) == 1\nassert run('a') == 1\n", 5, "an integer"),
        ("def run(n):\n    return n\nassert run(1) > 0\n", 4, "Write a case as"),
        ("def run(n):\n    return n\nassert run(len('a')) == 1\n", 4, "not a plain value"),
        ("def run(n):\n    return n\nassert run(1, 2) == 1\n", 4, "Too many"),
        ("def run(n):\n    return n\nallow(host=['a.example'])\n", 4, "not a permission"),
        ("def run(n):\n    return n\nsettings(policy='never')\n", 4, "policy"),
        ("def run(n):\n    return n\nx = 1; assert run(1) == 1\n", 4, "line of its own"),
    ],
)
def test_errors_point_at_the_cells_line(kernel, name, cell, line, reason):
    text = f"%%skill {name} --publish\n{cell}"
    with pytest.raises(UsageError, match=reason) as caught:
        kernel.run(text)
    assert str(caught.value).startswith(f"Line {line} of the cell")
    assert str(caught.value).endswith(text.split("\n")[line - 1].strip())


def test_an_old_cell_is_merged_with_a_fix_or_refused_and_only_replace_drops_it(kernel, client, name):
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}")
    fix(client, name)
    kernel.run(f"%%skill {name} --publish --force\n{SHIPPING}")
    assert "newer version 2 is live" in kernel.text
    kernel.run(f"%skill eval {name} --version 1 --against 2")
    for part in ("Version 1 passes 3 of 4", "wins 0 and loses 1", "could be chance", "Score by version"):
        assert part in kernel.text
    kernel.run(f"%%skill {name} --publish\n{EDITED}")
    assert "Kept fix" in kernel.text
    assert all(part in client.skill(name).source for part in (">= 50", "Flat"))
    clashing = f"%%skill {name} --force\n{EDITED.replace('> 50', '> 60')}"
    with pytest.raises(UsageError, match=f"which this copy lacks.*%skill load {name}.*--replace 3"):
        kernel.run(clashing.replace("--force", "--force --publish --replace 2"))
    kernel.run(clashing)
    assert all(part in kernel.text for part in ("+    if total >= 50:", "+    if total > 60:"))
    kernel.click("Replace version 3", times=2)
    assert "Dropped fix" in kernel.text
    assert (client.skill(name).version, client.changes(name)[-1].state) == (4, "reverted")


def test_base_says_that_a_cell_has_seen_the_fix_whose_line_it_rewrites(kernel, client, name):
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}")
    fix(client, name)
    kernel.run(f"%skill load {name}")
    loaded, replaces = kernel.next_input
    assert replaces
    rewritten = loaded.replace("total >= 50", "total > 49.995").replace("--base 2", "--publish --base 2")
    with pytest.raises(UsageError, match="which this copy lacks"):
        kernel.run(rewritten.replace("--base 2", "--base 1"))
    kernel.run(rewritten)
    kernel.run(rewritten.replace("49.995", "49.999"))
    assert "49.999" in client.skill(name).source
    kernel.run(f"{rewritten.replace('--publish', '')}\n# Here.")
    client.publish(name=name, source=client.skill(name).source + "# Elsewhere.\n")
    kernel.click("Publish")
    assert "version 5 went live after this trial" in kernel.text


def test_the_latest_definitions_come_along_from_other_cells(kernel, client, name):
    Path("units.py").write_text("ONE = 1\n")
    kernel.run("import re\nimport numpy as np\nfrom dataclasses import dataclass\nfrom jingu import Client")
    kernel.run(
        "STEP = np.int64(1)\nWORD = re.compile('[a-z]+')\nUNUSED = 1\nmax = 3\ndef tally(text): return 0"
    )
    kernel.run("@dataclass\nclass Found:\n    count: int")
    with pytest.raises(ZeroDivisionError):
        kernel.run("1 / 0\n@dataclass\nclass Found:\n    other: int")
    kernel.run("def tally(text):\n    from units import ONE\n    return len(WORD.findall(text)) * STEP * ONE")
    words = "def words(text: str) -> Found:\n    return Found(tally(text) if text else open(text))\n"
    kernel.run(f"{words}STEP += 9\nwith Client() as c:\n    c.publish(words, {name!r})")
    cell = f"%%skill {name}-2 --publish\nimport re\n{words.replace('tally(text)', 'max(tally(text), 1)')}"
    kernel.run(cell)
    assert "From other cells: Found, tally" in kernel.text
    assert "Sent along: units.py" in kernel.text
    for skill in (name, f"{name}-2"):
        assert client.invoke(skill, text="a b").output == {"count": 20}
        assert "UNUSED" not in client.skill(skill).source
    with pytest.raises(UsageError, match=r"Line 6 of the cell: .*ZeroDivision"):
        kernel.run(f"{cell}def fail():\n    return 1 / 0\nfail()")


def test_what_cannot_come_along_is_explained_and_not_published(kernel, client, name):
    Path("rates.txt").write_text("2")
    kernel.run(
        "import re\nfrom pathlib import Path\nAPI_KEY = 'c0ffee' * 5\nLOGIN = {'db': {'password': 'open sesame'}}\n"
        "def headers(): return {'a': 'Bearer abcdefghijklmnopqrstuvwx'}\ndef helper(): return nowhere\n"
        "with open('rates.txt') as handle: pass\nRATES = map(int, Path('rates.txt').read_text())\n"
        "FORM = 'a'\nPATTERN = re.compile(FORM)\nFORM = 'b'\nSORT_KEY = 'created_at'"
    )
    reasons = {
        "API_KEY": "API_KEY holds what looks like a secret",
        "LOGIN": "LOGIN holds what looks like a secret",
        "headers": "headers holds what looks like a secret",
        "helper": "helper uses 'nowhere', which is not defined",
        "handle": "'handle', of type TextIOWrapper",
        "RATES": r"RATES = map\(int",
        "PATTERN": "made from an earlier 'FORM'",
        "absent": "'absent'.* is not defined",
        "display": "'display'.* is not defined",
    }
    for used, reason in reasons.items():
        function = f"def run():\n    return {used}\n"
        with pytest.raises(UsageError, match=reason) as caught:
            kernel.run(f"%%skill {name} --publish\n{function}")
        assert "c0ffee" not in str(caught.value)
        kernel.run(function)
        with pytest.raises(ClientError, match=reason):
            client.publish(kernel.shell.user_ns["run"], name)
    assert name not in [skill.name for skill in client.skills()]
    kernel.run(f"%%skill {name} --publish --force\ndef run():\n    return SORT_KEY or absent")
    assert 'class="note warn">Published' in kernel.shown[-1]._repr_html_()


def test_cases_are_the_rows_of_a_data_frame(kernel, client, name):
    kernel.run("""
import numpy as np, pandas as pd
rows = pd.DataFrame({
    "day": pd.to_datetime(["2030-01-01", None, "2030-01-05"]),
    "add": [1, 2, np.nan],
    "share": np.array([0.1, 0.2, 0.3], dtype="float32"),
    "Expected": pd.to_datetime(["2030-01-02", None, "2030-01-12"]),
}, index=pd.Index(np.array([1, 2, 3]), name="n"))
""")
    kernel.run(f"""%%skill {name} --publish --cases rows
from datetime import date, timedelta
def run(n: int, day: date | None, share: float, add: int = 7) -> date | None:
    return day and day + timedelta(add)
""")
    assert "3 of 3 cases passed" in kernel.text
    stored = sorted(client.cases(name), key=lambda case: case.input["n"])
    assert [(case.input, case.expected) for case in stored] == [
        ({"n": 1, "day": "2030-01-01", "add": 1, "share": 0.1}, "2030-01-02"),
        ({"n": 2, "day": None, "add": 2, "share": 0.2}, None),
        ({"n": 3, "day": "2030-01-05", "share": 0.3}, "2030-01-12"),
    ]
    rows = kernel.shell.user_ns["rows"]
    assert {case.id for case in client.add_cases(name, rows)} == {case.id for case in stored}
    with pytest.raises(ClientError, match="no `expected` column"):
        client.add_cases(name, rows.drop(columns="Expected"))
    with pytest.raises(UsageError, match="Row 2 of the data frame has no expected value"):
        kernel.run(f"%%prompt {name}-2 --cases rows\nWhen is {{{{ day }}}}?")


def test_a_prompt_is_tried_published_and_loaded(kernel, make_server, model, monkeypatch):
    server = make_server(**model.settings())
    monkeypatch.setenv("JINGU_URL", server.url)
    monkeypatch.setenv("JINGU_TOKEN", server.token)
    model.reply = lambda request: "bug"
    kernel.run("import pandas as pd\nrows = pd.DataFrame({'text': ['It crashes'], 'expected': ['bug']})")
    kernel.run("%%prompt triage --cases rows --try\nWhich team, for $5?\n\n{{ text }}\n")
    assert "1 of 1 case passed" in kernel.text
    kernel.click("Publish")
    kernel.run("%skill load triage")
    assert kernel.next_input[0] == "%%prompt triage --base 1\nWhich team, for $5?\n\n{{ text }}"
    with pytest.raises(UsageError, match="Line 4 of the cell"):
        kernel.run("%%prompt triage\n\nWhich team?\n{{ a b }}")


def test_a_trial_shows_text_as_text(kernel, name):
    kernel.run(f"%%skill {name}\ndef run(text):\n    return text\nassert run({MARKUP!r}) == 1")
    assert "<img src=x> costs $5 or $6" in kernel.text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("%skill shipping", "takes one of"),
        ("%skill form", "form NAME"),
        ("%skill runs absent", "absent"),
        ("%%skill a --cases rows\ndef run(): pass", "rows is not defined"),
        ("%%skill\ndef run(): pass", "NAME"),
        ("%%skill My_Skill\ndef run(): pass", "my-skill"),
    ],
)
def test_misuse_is_explained(kernel, text, reason):
    with pytest.raises(UsageError, match=reason):
        kernel.run(text)


def test_a_cell_may_be_async_and_have_a_file_in_a_case(kernel, client, name):
    Path("words.txt").write_text("one two")
    kernel.run(f"""%%skill {name} --publish
from pathlib import Path

async def count(text: Path) -> int:
    return len(text.read_text().split())

assert await count(Path("words.txt")) == 2
""")
    assert "1 of 1 case passed" in kernel.text
    assert client.invoke(name, text=b"a b c").output == 3
