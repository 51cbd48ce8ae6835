"""Goes through the owner's checklist, and speaks only of what is wrong."""

from __future__ import annotations

from jingu.agent.service import Agent
from jingu.memory.sifting import same
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.models import Models, NoModel
from jingu.platform.values import clip
from jingu.routines.errands import look_into, only_says
from jingu.routines.records import Run, choices_of, letter, texts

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
        if not (checklist := (await choices_of(self._platform.store))["checklist"]):
            return "The checklist is empty."
        if not self._models.available(private=False):
            raise NoModel("The heartbeat needs a model. Run `jingu init` to set one up.")
        now, kept = self._platform.clock.now(), await run.progress.get()
        # What stays wrong is said again after a day.
        told = kept.get("alert", "") if not run.asked and now - kept.get("alert_at", 0) < DAY else ""
        text = "\n- ".join([_TASK + _AGAIN * bool(told) + "\n", *checklist])
        task = await look_into(self._agent, run.key, text, told, source="heartbeat", purpose="routine")
        answer = task["answer"]
        if task["state"] == "cancelled":
            return answer
        if task["state"] == "failed":
            trouble = f"The checklist was not gone through. {answer}"
            if run.asked or now - kept.get("trouble_at", 0) >= DAY:
                await run.send(letter("Heartbeat", *texts(trouble)))
                await run.progress.set(trouble_at=now)
            return trouble
        if only_says(answer, _WELL):
            await run.progress.set(alert="")
            return "All is well."
        if only_says(answer, _UNCHANGED) or (told and same(clip(answer, 1000), told)):
            return f"As before: {told}"
        await run.send(
            {**letter("Heartbeat", {"style": "markdown", "text": answer}), "about": f"task:{task['id']}"}
        )
        await run.progress.set(alert=clip(answer, 1000), alert_at=now)
        return answer
