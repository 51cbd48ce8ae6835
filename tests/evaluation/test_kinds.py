"""Every kind of skill is evaluated through the same route."""

from tests.evaluation.tickets import CASES, right
from tests.harness import cases
from tests.learning.conftest import jingu, roles  # noqa: F401
from tests.learning.test_playbooks import EDITED, trip, used  # noqa: F401

VENDOR = """
import json, os, urllib.request

def run(text: str) -> str:
    body = {"model": "strong-model", "messages": [{"role": "user", "content": text}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(url, json.dumps(body).encode()) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""


async def test_a_call_to_a_vendors_api_goes_to_the_model_that_it_names(jingu, model):  # noqa: F811
    await jingu.publish("triage", VENDOR, permissions={"llm": True}, policy="off")
    await jingu.post("/skills/triage/cases", {"cases": [CASES[0], {**CASES[1], "expected": "sales"}]})
    model.reply = right
    result = await jingu.post("/skills/triage/evaluate")
    assert [(r["passed"], r["output"]) for r in result["results"]] == [(True, "billing"), (False, "billing")]
    assert [request.model for request in model.requests] == ["strong-model"] * 2


async def test_a_prompt_that_moves_to_a_model_already_tried_costs_nothing(jingu, model):  # noqa: F811
    prompt = "---\nmodel: strong\noutput: {enum: [billing]}\n---\nWhich team? {{ text }}"
    await jingu.call("PUT", "/skills/triage", {"prompt": prompt, "policy": "off"})
    await jingu.post("/skills/triage/cases", {"cases": CASES[:3]})
    model.reply = lambda request: "no idea" if "ticket 2" in request.text else '"billing"'
    tried = await jingu.post("/skills/triage/evaluate", {"model": "cheap"})
    assert (tried["passed"], tried["untold"], tried["model_calls"], tried["versions"]) == (2, 0, 4, [])
    await jingu.call("PUT", "/skills/triage", {"prompt": prompt.replace("strong", "cheap"), "force": True})
    moved = await jingu.post("/skills/triage/evaluate")
    assert (moved["passed"], moved["model_calls"], moved["models"]) == (2, 0, {"cheap": "openai:cheap-model"})


async def test_a_playbook_is_scored_on_its_scripts_and_its_tasks(jingu, roles, used):  # noqa: F811
    await jingu.call("PATCH", "/skills/trip", {"policy": "off"})
    await trip(jingu, roles, "Bern", wrong=True)
    await jingu.call("PUT", "/skills/trip", {"markdown": EDITED, "files": {"go.py": "print(1)\n"}})
    await jingu.post("/skills/trip/cases", {"cases": cases(({"script": "go.py"}, "1\n"))})
    tool_calls = sum(map(len, used))
    result = await jingu.post("/skills/trip/evaluate", {"against": 1})
    assert (result["passed"], result["total"], result["comparison"]["won"]) == (4, 4, 2)
    assert sum(map(len, used)) == tool_calls and result["model_calls"] > 0
    assert (await jingu.post("/skills/trip/evaluate/estimate"))["calls"] == 0
    assert (await jingu.post("/skills/trip/evaluate"))["model_calls"] == 0
