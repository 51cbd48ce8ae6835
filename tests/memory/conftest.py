import json
from itertools import count

import pytest

from jingu.memory.commands import run_command
from jingu.platform.context import CallContext
from tests.standins.model_server import Reply

_keys = count()


async def tell(jingu, text, *, key=None, conversation="one", private=False, shared=False):
    await jingu.services.memory.record_message(
        CallContext("telegram:42", "chat", private=private, trace_id="t1234567"),
        key or f"m{next(_keys)}",
        text,
        conversation=conversation,
        shared=shared,
    )


async def recalled(jingu, text, private=False, **how):
    return "\n".join(
        await jingu.services.memory.recall(
            CallContext("owner", "chat", private=private), text, **{"conversation": "two", **how}
        )
    )


async def profile(jingu, private=False, **how):
    return await jingu.services.memory.profile(CallContext("owner", "chat", private=private), **how)


async def command(jingu, name, argument="", *, private=False):
    return await run_command(
        jingu.services.memory, CallContext("rest", "chat", private=private), name, argument, shared=False
    )


async def texts(jingu):
    return [memory["text"] for memory in await jingu.items("/memory")]


def extracts(*memories):
    """The model's answer. Each memory is a dict, or the text of a fact."""
    items = [{"kind": "fact", "text": m} if isinstance(m, str) else m for m in memories]
    return Reply(json.dumps({"memories": items}))


async def playbook(jingu, name, description, **members):
    markdown = f"---\nname: {name}\ndescription: {description}\n---\nSteps.\n"
    await jingu.call("PUT", f"/skills/{name}", {"markdown": markdown, **members})


async def matched(jingu, text, private=False, **how):
    return [
        skill["name"]
        for skill in await jingu.services.matcher.match(
            CallContext("owner", "chat", private=private), text, **how
        )
    ]


@pytest.fixture
def make_jingu(make_jingu):
    return lambda **values: make_jingu(**{"JINGU_EMBEDDINGS": "off", **values})
