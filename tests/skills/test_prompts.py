import base64
import json

import pytest

from jingu.client.folders import kind_of
from jingu.platform.errors import Invalid
from jingu.skills.prompts.output import read_reply
from jingu.skills.prompts.template import Prompt, escape
from tests.dashboard.visitor import Visitor
from tests.harness import cases
from tests.media.files import pdf
from tests.skills.test_run_files import png
from tests.standins.model_server import Reply

TRIAGE = """\
---
description: Sorts a support ticket into billing or bug.
output:
  enum: [billing, bug, no]
---
Sort this ticket: {{ text }}
"""


async def publish(jingu, name, prompt, status=None, **members):
    return await jingu.call("PUT", f"/skills/{name}", {"prompt": prompt, **members}, status=status)


def sent(name, data):
    return {"name": name, "base64": base64.b64encode(data).decode()}


def fault(run):
    return f"{run['error']['cause']}: {run['error']['message']}"


def test_a_prompt_is_read_as_people_save_it_and_edited_without_loss():
    prompt = Prompt.parse(
        "\ufeff" + TRIAGE.replace("output", "Model: strong # why\nOutput").replace("\n", "\r\n")
    )
    assert (prompt.model, prompt.output) == ("strong", {"enum": ["billing", "bug", "no"]})
    assert prompt.with_model("local:x").text == prompt.text.replace("strong", "local:x")
    assert prompt.with_body("{{ a }}").text == prompt.text.replace("Sort this ticket: {{ text }}", "{{ a }}")
    assert Prompt.parse(TRIAGE).with_model("cheap").output == prompt.output
    assert Prompt.parse("x").with_body("---\nmodel: strong\n---\ny").model == ""
    assert Prompt.parse("---\n{{ text }}\n---\nSum that up.").placeholders == ("text",)
    for text in ("{{ a }}", "\\{{ a }}", '{{{"a": 1}}}', "{{{{"):
        assert Prompt.parse(escape(text)).render({}) == text


def test_a_faulty_prompt_is_refused_with_its_cause():
    for text, cause in {
        "a\n{{ user.name }}": "Line 2: '{{ user.name }}' is not a placeholder",
        "{{ text }": "is not a placeholder",
        "---\nmodel: cheap\n{{ a }}": "never closed",
        "---\nmodel: cheap\n---\n": "no text",
        "---\n\ndescription: a: b\n---\nx": "Line 3: the front matter is not valid YAML",
        "---\nouput: {type: string}\n---\nx": "unknown key 'ouput'",
        "<!-- v2 -->\n---\nstray words\nmodel: cheap\n---\nx": "not valid YAML",
        "---\nmodel: gpt-5\n---\nx": "cheap, strong or provider:name",
        "---\nmodel: cheap\nmodel: strong\n---\nx": "repeated",
        "---\nmax_tokens: many\n---\nx": "whole number",
        "---\noutput: {label: string}\n---\nx": "must be a JSON Schema",
        "---\noutput: {type: text}\n---\nx": "`output.type` is not valid",
        "---\noutput: {type: string, enum: [1]}\n---\nx": "Quote text",
        "---\noutput: {$ref: 'other.json'}\n---\nx": "not in it",
        "---\noutput: &a {items: *a}\n---\nx": "aliases",
    }.items():
        with pytest.raises(Invalid) as refused:
            Prompt.parse(text)
        assert cause in str(refused.value)


def test_a_reply_is_read_in_the_forms_that_models_give():
    labels, rows = {"enum": ["bug", "7"]}, {"type": "array", "items": {"type": "object"}}
    for schema, reply, value in [
        (labels, 'Sure: {"answer": "bug"}', "bug"),
        (labels, '{"label": "Bug"}', "bug"),
        (labels, "**Bug**.", "bug"),
        (labels, "7", "7"),
        (rows, '```json\n[{"a": 1}, {"a": 2}]\n```', [{"a": 1}, {"a": 2}]),
        ({"type": ["boolean", "null"]}, '{"answer": null}', None),
        ({"properties": {"answer": {"type": "integer"}}}, '{"answer": 1}', {"answer": 1}),
    ]:
        assert read_reply(schema, reply) == value


def test_markdown_is_a_prompt_only_by_the_rule():
    named = "\ufeff---\r\nname: x\r\n---\r\nUse {{ a }}"
    assert kind_of("a.md", "Use {{a}}") == kind_of("a.md", named.replace("x", "x\noutput: {}")) == "prompt"
    assert kind_of("a.md", named) == kind_of("SKILL.md", "{{ a }}") == kind_of("a.md", "Do it") == "playbook"
    assert kind_of("a.md", "{{ a }}", "playbook") == "playbook"


async def test_a_prompt_runs_with_typed_output_one_retry_and_its_cost(make_jingu, model):
    jingu = await make_jingu(**model.settings(), JINGU_MODEL_PRICES="openai:cheap-model=1/2")
    skill = await publish(jingu, "triage", TRIAGE, cases=cases(({"text": "crash"}, "bug")))
    assert (skill["kind"], skill["prompt"], skill["input_schema"]["required"]) == ("prompt", TRIAGE, ["text"])
    assert "+Now" in (await jingu.post("/skills/triage/preview", {"prompt": TRIAGE + "Now\n"}))["diff"]
    misspelt = await publish(jingu, "triage", TRIAGE.replace("text", "txet"), 422)
    assert "unknown name 'text'; did you mean 'txet'" in misspelt["detail"]
    assert model.requests == []

    model.script(
        Reply('{"answer": "refund"}', usage=(100, 10)), Reply('{"answer": "billing"}', usage=(100, 10))
    )
    run = await jingu.invoke("triage", text="{{ text }} \\1")
    assert (run["output"], run["cost"]) == ("billing", pytest.approx(2 * 120e-6))
    first, second = model.requests
    assert first.turns[0]["text"] == "Sort this ticket: {{ text }} \\1"
    assert first.raw["response_format"]["json_schema"]["strict"] and "'refund' is not one of" in second.text

    # A case is an input, whatever the model answered.
    assert (await jingu.invoke("triage", text="crash"))["verdict"]["source"] == "case"
    await jingu.feedback(await jingu.invoke("triage", text="crash"), ok=False, expected="no")
    assert [case["expected"] for case in await jingu.items("/skills/triage/cases")] == ["no"]

    model.refuses = {"response_format": 500}
    model.script("Bug.")
    assert (await jingu.invoke("triage", text="x"))["output"] == "bug"
    for reply, cause in [
        ("It depends", "skill: The answer does not fit the schema"),
        (Reply("b", stop="length"), "skill: The answer was cut off"),
        (Reply("No key", status=401), "environment: openai:cheap-model answered 401"),
    ]:
        model.script(reply)
        assert fault(await jingu.invoke("triage", text="x")).startswith(cause)
    assert fault(await jingu.invoke("triage")) == "caller: input is missing 'text' (text)"
    assert "did you mean 'text'" in fault(await jingu.invoke("triage", txt="x"))

    await publish(jingu, "say", '---\nmodel: strong\n---\n{"n": {{n}}, "m": {"a": {{ m }}}} \\{{ n }}')
    model.script("\n done \n")
    assert (await jingu.invoke("say", n=3, m=["é"]))["output"] == "done"
    assert (model.requests[-1].model, model.requests[-1].text) == (
        "strong-model",
        '{"n": 3, "m": {"a": ["é"]}} {{ n }}',
    )
    assert "text alone" in (await publish(jingu, "say", "x", 422, files={"a.txt": "a"}))["detail"]


async def test_only_the_named_model_answers_and_private_data_stays_local(make_jingu, model):
    jingu = await make_jingu()
    await publish(jingu, "ask", "{{ text }}")
    assert fault(await jingu.invoke("ask", text="x")).startswith("environment: No model is set up")
    await jingu.restart(**model.settings(), JINGU_LOCAL_PROVIDERS="none")
    model.reply = lambda request: Reply("No such model", status=404) if request.model == "gone" else "OK"
    for name, cause in {
        "openai:gone": "Check the prompt's `model`",
        "anthropic:x": "ANTHROPIC_API_KEY",
    }.items():
        await publish(jingu, "ask", f"---\nmodel: {name}\n---\n{{{{ text }}}}")
        said = fault(await jingu.invoke("ask", text="x"))
        assert said.startswith("environment") and cause in said
    await publish(jingu, "ask", "---\nmodel: openai:far\n---\n{{ text }}", private=True)
    assert "only to a local model" in fault(await jingu.invoke("ask", text="x"))
    assert [request.model for request in model.requests] == ["gone"]


async def test_pictures_and_pdfs_are_attached_and_other_files_are_text(make_jingu, model):
    jingu = await make_jingu(**{**model.settings("anthropic"), **model.settings()})
    await publish(jingu, "look", "Compare {{ a: file }} with {{ b }}.")
    picture, document = sent("a.png", png(9, 2020)), sent("b.pdf", pdf("Total 7"))
    assert (await jingu.invoke("look", a=picture, b=document))["output"] == "OK"
    text, image, file = model.requests[-1].raw["messages"][0]["content"]
    assert text["text"] == "Compare [attachment 1] with [attachment 2]."
    assert (
        image["image_url"]["url"].startswith("data:image/png")
        and document["base64"] in file["file"]["file_data"]
    )
    assert fault(await jingu.invoke("look", a=sent("a.bin", bytes(99)), b="x")).startswith(
        "caller: I cannot read"
    )
    await jingu.invoke("look", a=[picture, picture], b=[sent("c.txt", b"notes"), document])
    text, *attached = model.requests[-1].raw["messages"][0]["content"]
    assert text["text"] == "Compare [attachment 1]\n\n[attachment 2] with notes\n\n[attachment 3]."
    assert len(attached) == 3
    assert fault(await jingu.invoke("look", a=picture, b=[picture, 7])).startswith("caller: input.b[1]")
    model.script(Reply("Unsupported content", status=400))
    assert "which this model may not take" in fault(await jingu.invoke("look", a=picture, b="x"))

    model.script("OK")
    await publish(jingu, "look", "---\nmodel: anthropic:big\n---\n{{ a }} {{ b }}")
    await jingu.invoke("look", a=document, b=sent("b.txt", b"notes"))
    attached, text = model.requests[-1].raw["messages"][0]["content"]
    assert (attached["type"], text["text"]) == ("document", "[attachment 1] notes")


async def test_a_draft_is_tried_and_live_runs_are_judged_against_the_prompt(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    model.reply = lambda r: (
        '{"reason": "It is about money.", "score": 0}'
        if "You are a judge" in r.system
        else ("billing" if "Money" in r.text else "bug")
    )
    await publish(jingu, "triage", TRIAGE, policy="off")
    run = await jingu.invoke("triage", text="charged twice")
    await jingu.settle()
    assert (await jingu.get(f"/runs/{run['id']}"))["verdict"]["source"] == "judge"
    assert "Sort this ticket: charged twice" in model.requests[-1].text
    assert [asked["skill"] for asked in await jingu.items("/decisions")] == ["triage"]

    typo = await jingu.post(f"/runs/{run['id']}/feedback", {"ok": False, "expected": "biling"}, status=422)
    assert '"billing"' in typo["detail"]
    await jingu.feedback(run, ok=False, expected="billing")
    for draft, passed in ((TRIAGE, 0), (f"{TRIAGE}Money is billing.", 1)):
        assert (await jingu.post("/skills/triage/try", {"prompt": draft}))["passed"] == passed
    assert (await jingu.get("/skills/triage"))["version"] == 1


async def test_skills_chat_triggers_and_the_dashboard_call_a_prompt(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    await publish(jingu, "triage", TRIAGE, policy="off")

    def reply(request):
        if any(tool["name"] == "skill_triage" for tool in request.tools):
            last = request.turns[-1]
            return (
                last["text"] if last["role"] == "tool" else Reply(calls=[("skill_triage", {"text": "chat"})])
            )
        return json.dumps({"answer": "bug"})

    model.reply = reply
    source = 'def run(ctx):\n    return ctx.call("triage", text="nested")'
    await jingu.publish("outer", source, permissions={"call": ["triage"]})
    assert (await jingu.invoke("outer"))["output"] == "bug"
    await jingu.chat("Sort a support ticket into billing or bug")
    trigger = await jingu.post(
        "/triggers", {"when": "every 1h", "skill": "triage", "input": {"text": "timer"}}
    )
    await jingu.post(f"/triggers/{trigger['id']}/run")
    await jingu.settle()
    page = await (await Visitor(jingu).logged_in()).submit("/skills/triage", "try", {"input.text": "007"})
    assert "Sort this ticket: {{ text }}" in page.text
    runs = await jingu.items("/runs?skill=triage")
    assert {run["input"]["text"]: run["output"] for run in runs} == dict.fromkeys(
        ("nested", "chat", "timer", "007"), "bug"
    )
