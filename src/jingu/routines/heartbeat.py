"""Goes through the owner's checklist, and reports only what is wrong."""

from __future__ import annotations

from jingu.agent.service import Agent
from jingu.memory.sentences import same
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.models import Models, NoModel
from jingu.platform.values import clip
from jingu.proactive.agent_tasks import ends_with_marker, run_read_only_task
from jingu.proactive.choices import load_choices
from jingu.proactive.text import text_blocks, titled_message
from jingu.routines.records import Run

_WELL, _UNCHANGED = "ALL_WELL", "NO_CHANGE"
_TASK = (
    f"Go through the owner's checklist. If nothing needs the owner, answer only {_WELL}. "
    "Otherwise say briefly what does."
)
_AGAIN = f" Your last report is attached: if the same things are wrong, answer only {_UNCHANGED}."


class Heartbeat:
    def __init__(self, platform: Platform, models: Models, agent: Agent) -> None:
        self._platform, self._models, self._agent = platform, models, agent

    async def run(self, run: Run) -> str:
        if not (checklist := (await load_choices(self._platform.store))["checklist"]):
            return "The checklist is empty."
        if not self._models.available(private=False):
            raise NoModel("The heartbeat needs a model. Run `jingu init` to set one up.")
        now, stored = self._platform.clock.now(), await run.progress.get()
        # What stays wrong is said again after a day.
        told = stored.get("alert", "") if not run.asked and now - stored.get("alert_at", 0) < DAY else ""
        text = "\n- ".join([_TASK + _AGAIN * bool(told) + "\n", *checklist])
        task = await run_read_only_task(
            self._agent, run.key, text, told, source="heartbeat", purpose="routine"
        )
        answer = task["answer"]
        if task["state"] == "cancelled":
            return answer
        if task["state"] == "failed":
            trouble = f"The checklist was not gone through. {answer}"
            if run.asked or now - stored.get("trouble_at", 0) >= DAY:
                await run.send(titled_message("Heartbeat", *text_blocks(trouble)))
                await run.progress.set(trouble_at=now)
            return trouble
        if ends_with_marker(answer, _WELL):
            await run.progress.set(alert="")
            return "All is well."
        if ends_with_marker(answer, _UNCHANGED) or (told and same(clip(answer, 1000), told)):
            return f"As before: {told}"
        await run.send(
            {
                **titled_message("Heartbeat", {"style": "markdown", "text": answer}),
                "about": f"task:{task['id']}",
            }
        )
        await run.progress.set(alert=clip(answer, 1000), alert_at=now)
        return answer
