from datetime import date

from tests.client.test_typed import MARKUP
from tests.notebooks.kernel import SHIPPING, fix, w

FORM = """\
from datetime import date
from typing import Literal

def run(n: int, code: str, day: date, tags: list[str], unit: Literal["kg", "lb"] = "lb", loud: bool = True,
        note: str | None = None, rate: float = 0.5):
    return [n, code, day, tags, unit, loud, note, rate]
"""


def test_the_form_sends_each_type_as_the_signature_wants_it(kernel, client, name):
    client.publish(name=name, source=FORM)
    kernel.run(f"%skill form {name}")
    kernel.click("Run")
    assert "Fill in n." in kernel.text
    n, code, tags, _, _ = kernel.widgets((w.Text, w.Textarea))
    n.value, code.value, tags.value = str(2**70 + 1), "007", "['a', 'b']"
    kernel.widgets(w.DatePicker)[0].value = date(2030, 1, 31)
    kernel.click("Run", times=2)
    (run,) = client.runs(name)
    assert run.output == [2**70 + 1, "007", "2030-01-31", ["a", "b"], "lb", True, None, 0.5]
    n.value = "many"
    kernel.click("Run")
    assert "must be an integer" in kernel.text


def test_clicks_mark_runs_and_take_the_expected_value(kernel, client, name):
    client.publish(
        name=name,
        source="def run(text: str):\n    print(len(text), 'long')\n    return text\n",
        policy="off",
    )
    first, second = client.invoke(name, text=MARKUP), client.invoke(name, text="41")
    kernel.run(f"%skill runs {name}")
    assert "<img src=x> costs $5 or $6" in kernel.text
    assert all("2 long" in text for text in (kernel.text, repr(second), second._repr_html_()))
    kernel.click("Right", 1, times=2)
    kernel.click("Wrong", 0, times=2)
    assert (client.run(first).grade, client.run(second).grade) == ("good", "bad")
    kernel.type("should it have answered", "41")
    kernel.click("Save")
    assert "contradict" in kernel.text
    kernel.type("should it have answered", "42")
    kernel.click("Save", times=2)
    assert [case.expected for case in client.cases(name)] == [MARKUP, "42"]
    for choice, criteria in (("Cancel", None), ("Keep the case", None), ("Replace the case", "Too low")):
        kernel.click("Wrong", 0)
        kernel.type("in words", "Too low")
        kernel.click("Save")
        kernel.click(choice, times=2)
        assert [case.criteria for case in client.cases(name) if case.input["text"] == "41"] == [criteria]
    assert 'It replaces "42"' in kernel.text
    assert "No fix was made" in client.improve(name)._repr_html_()


def test_runs_are_paged_and_replaced_widgets_are_closed(kernel, client, name):
    client.publish(name=name, source="def run(n: int):\n    return n\n")
    for n in range(100, 110):
        client.invoke(name, n=n)
    registry = w.widgets.widget._instances
    before = len(registry)
    kernel.run(f"%skill runs {name}", "cell")
    shown = len(registry)
    kernel.click("Older")
    assert "n=100" in kernel.text
    assert "n=109" not in kernel.text
    kernel.click("Newer")
    kernel.run(f"%skill runs {name}", "cell")
    assert len(registry) == shown > before
    kernel.run("pass", "cell")
    assert len(registry) == before


def test_a_change_is_shown_with_its_evidence_adopted_once_and_reverted_after_a_warning(kernel, client, name):
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}")
    fix(client, name)
    kernel.run(f"%skill changes {name}")
    for words in ("if total > 50:", "if total >= 50:", "3 of 4 before, 4 after"):
        assert words in kernel.text
    labels = [button.description for button in kernel.widgets(w.Button)]
    kernel.click("Adopt", times=2)
    assert [button.description for button in kernel.widgets(w.Button)] == labels
    assert f"Adopted. Version 2 of {name} is live" in kernel.text
    client.publish(name=name, source=client.skill(name).source + "# Mine.\n")
    kernel.click("Revert", times=2)
    assert client.changes(name)[-1].state == "adopted"
    kernel.click("Revert anyway", times=2)
    assert (client.changes(name)[-1].state, client.invoke(name, total=50).output) == ("reverted", 4.9)


def test_a_proposals_question_is_answered_with_a_click(kernel, client, name):
    client.publish(name=name, source="def run(a: int, b: int) -> int:\n    return a - b\n")
    client.invoke(name, a=5, b=3)
    client.feedback(client.invoke(name, a=2, b=2), False, expected=4)
    client.improve(name)
    decision = client.decisions(name)[0]
    kernel.run(f"%skill changes {name}")
    assert decision.question in kernel.text
    kernel.run(f"%skill decisions {name}")
    buttons = kernel.widgets(w.Button)
    kernel.click(decision.choices[0]["label"], times=2)
    assert kernel.widgets(w.Button) == buttons
    kernel.click(decision.choices[1]["label"])
    assert [answered.id for answered in client.decisions(name, state="answered")] == [decision.id]


def test_the_chart_gives_success_by_version(kernel, client, name):
    kernel.run(f"%%skill {name} --publish\n{SHIPPING}")
    kernel.run(f"%skill chart {name}")
    assert "No runs" in kernel.text
    client.invoke(name, total=1)
    fix(client, name)
    client.invoke(name, total=50)
    kernel.click("Refresh")
    assert "Version 1 50% of 2 runsVersion 2 live100% of 1 run" in kernel.text
