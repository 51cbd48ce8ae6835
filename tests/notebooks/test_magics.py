from pathlib import Path

import pytest

from tests.client.test_typed import MARKUP
from tests.notebooks.kernel import SHIPPING, fix

UsageError = pytest.importorskip("IPython.core.error").UsageError
EDITED = SHIPPING.replace("    return 4.9", "    return 4.9  # Flat.")


def test_a_cell_is_only_tried_until_it_is_published_and_then_makes_one_version(kernel, client, name):
    kernel.run(f"%%skill {name}\n{SHIPPING}")
    assert "3 of 3 cases passed" in kernel.text
    assert name not in [skill.name for skill in client.skills()]
    kernel.click("Publish")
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


@pytest.mark.parametrize("restart", [False, True])
def test_a_cell_from_before_a_fix_never_overwrites_it_silently(make_kernel, client, name, restart):
    kernel = make_kernel()
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}", "first")
    fix(client, name)
    kernel = make_kernel() if restart else kernel
    kernel.run(f"%%skill {name} --publish --force\n{SHIPPING}", "first")
    assert "This cell holds version 1, but version 2" in kernel.text
    with pytest.raises(UsageError, match=f"fix that Jingu made in version 2.*%skill load {name}"):
        kernel.run(f"%%skill {name} --publish --force\n{EDITED}", "first")
    assert client.skill(name).version == 2
    kernel.run(f"%%skill {name} --publish --force --replace 2\n{EDITED}", "first")
    assert client.skill(name).version == 3


def test_a_loaded_cell_builds_on_the_fix_and_the_old_cell_stays_out_of_date(make_kernel, client, name):
    kernel = make_kernel()
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}", "old")
    fix(client, name)
    kernel.run(f"%skill load {name}", "new")
    loaded, replaces = kernel.next_input
    assert replaces
    assert loaded.startswith(f"%%skill {name} --base 2\n")
    loaded = loaded.replace("--base 2", "--base 2 --publish")
    kernel.run(f"{loaded}\n# Third.", "new")
    with pytest.raises(UsageError, match="which this copy lacks"):
        kernel.run(f"%%skill {name} --publish --force\n{EDITED}", "old")
    make_kernel().run(f"{loaded}\n# Fourth.", "new")
    assert client.skill(name).version == 4
    assert ">= 50" in client.skill(name).source


def test_a_cell_does_not_bring_back_a_reverted_fix(kernel, client, name):
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}")
    fix(client, name)
    kernel.run(f"%skill load {name}")
    client.revert(client.skill(name).change)
    with pytest.raises(UsageError, match="based on version 2, but version 1"):
        kernel.run(kernel.next_input[0].replace("--base 2", "--base 2 --publish") + "\n# More.")


def test_an_edit_made_elsewhere_is_not_overwritten(kernel, client, name):
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}")
    kernel.run(f"%%skill {name}\n{EDITED}")
    client.publish(name=name, source=client.skill(name).source + "# Elsewhere.\n")
    kernel.click("Publish")
    assert "version 2 went live after this trial" in kernel.text
    kernel.run(f"%%skill {name}\n{EDITED}")
    assert client.skill(name).version == 2
    kernel.click("Replace version 2")
    assert "Flat" in client.skill(name).source


def test_a_function_is_published_from_the_cells_that_define_it(kernel, client, name):
    kernel.run("import re\nfrom dataclasses import dataclass\nSTEP = 1\nWORD = re.compile('[a-z]+')")
    kernel.run("@dataclass\nclass Found:\n    count: int")
    kernel.run("def words(text: str) -> Found:\n    return Found(len(WORD.findall(text)) * STEP)")
    kernel.run(f"STEP += 9\nfrom jingu import Client\nwith Client() as c:\n    c.publish(words, {name!r})")
    assert client.invoke(name, text="a b").output == {"count": 20}


def test_a_trial_shows_text_as_text(kernel, name):
    kernel.run(f"%%skill {name}\ndef run(text):\n    return text\nassert run({MARKUP!r}) == 1")
    assert "<img src=x> costs $5 or $6" in kernel.text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("%skill shipping", "takes one of"),
        ("%skill form", "form NAME"),
        ("%skill runs absent", "absent"),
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


def test_eval_shows_two_versions_side_by_side(kernel, client, name):
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}")
    fix(client, name)
    kernel.run(f"%skill eval {name} --version 1 --against 2")
    for part in ("Version 1 passes 3 of 4", "wins 0 and loses 1", "could be chance", "Score by version"):
        assert part in kernel.text
