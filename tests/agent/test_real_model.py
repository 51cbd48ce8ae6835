"""One conversation with a real model. It makes at most eight calls; `pytest -s` prints what was said."""

import os

import pytest

from jingu.agent.records import steps_of

pytestmark = pytest.mark.skipif(
    not os.environ.get("REAL_MODEL_URL"),
    reason="opt in with REAL_MODEL_URL and REAL_MODEL_NAME, naming an OpenAI-compatible server",
)


@pytest.fixture
async def jingu(make_jingu):
    """Set up as "Small local models" in docs/agent.md says."""
    return await make_jingu(
        JINGU_LOCAL_BASE_URL=os.environ["REAL_MODEL_URL"],
        JINGU_LOCAL_API_KEY=os.environ.get("REAL_MODEL_KEY", "none"),
        JINGU_LOCAL_MODEL=os.environ["REAL_MODEL_NAME"],
        JINGU_MODEL_DEADLINE_S=900,
        JINGU_JUDGE_TASKS="false",
        JINGU_AGENT_STEPS=2,
        JINGU_CONTEXT_TOKENS=2000,
        JINGU_TOOL_OUTPUT_CHARS=4000,
        JINGU_REPLY_TOKENS=100,
    )


async def say(jingu, text, conversation):
    answer = await jingu.chat(text, conversation)
    print(f"\n> {text}\n{answer['text']}", flush=True)
    return answer


async def test_a_fact_is_recalled_in_a_new_conversation_after_a_restart(jingu):
    await say(jingu, "My cat is called Marzipan.", "first")
    await jingu.settle()
    print("memories:", [(fact["kind"], fact["text"]) for fact in await jingu.items("/memory")], flush=True)

    await jingu.restart()
    assert "marzipan" in (await say(jingu, "What is my cat called?", "second"))["text"].lower()


async def test_a_request_is_answered_with_a_tool(jingu):
    await jingu.restart(JINGU_FORCE_TOOL_CALLS="true")
    workspace = jingu.services.platform.home / "workspace"
    workspace.mkdir(exist_ok=True)
    (workspace / "locker.txt").write_text("The locker number is 4172.\n")

    answer = await say(jingu, "Read the file locker.txt and tell me the locker number.", "third")
    steps = steps_of(await jingu.services.agent.task(answer["task"]))
    print("calls:", [(step["tool"], step["arguments"], step.get("output")) for step in steps], flush=True)
    assert any(step["tool"] == "read_file" and step.get("ok") for step in steps)
    assert "4172" in answer["text"]
