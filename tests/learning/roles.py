"""One scripted model that plays every part in learning."""

import json
import textwrap
from collections import defaultdict

_OPENINGS = {
    "writer": "You write a skill",
    "judge": "You are a judge. Check if an assistant",
    "reflection": "You review a task",
    "reviewer": "You review",
    "rule": "You apply the owner's change",
    "verdict": "You read a message",
    "compare": "You are a judge. Say which",
    "repairer": "You repair",
    "run_judge": "You are a judge. Check if a function",
    "editor": "You edit a playbook",
    "write_up": "You turn a task",
}


class Roles:
    """`asked` has each part's requests. A part with no script gives no opinion."""

    def __init__(self):
        self._scripts = {"reviewer": [{"reason": "Sound.", "coincidence": False}]}
        self.asked = defaultdict(list)

    def play(self, role, *replies):
        """In order, then the last for good. A function is given the request, and a dict is sent as JSON."""
        self._scripts[role] = list(replies)

    def __call__(self, request):
        role = next((name for name, words in _OPENINGS.items() if request.system.startswith(words)), "other")
        if request.tools and role != "repairer":
            role = "replay" if "is loaded. Follow it" in request.system else "agent"
        self.asked[role].append(request)
        left = self._scripts.get(role, [{"score": None} if role.endswith("judge") else {}])
        reply = left.pop(0) if len(left) > 1 else left[0]
        reply = reply(request) if callable(reply) else reply
        return json.dumps(reply) if isinstance(reply, dict) else reply


def written(source, cases, **permissions):
    """A writer's reply."""
    source = textwrap.dedent(source).strip() + "\n"
    return {"source": source, "permissions": json.dumps(permissions), "cases": json.dumps(cases)}


async def task_of(jingu, answer):
    return await jingu.services.agent.task(answer["task"])


async def episodes(jingu):
    return (await jingu.services.memory.history.page_episodes()).items


async def open_decision(jingu, kind):
    (decision,) = [d for d in await jingu.items("/decisions") if d["kind"] == kind]
    return decision
