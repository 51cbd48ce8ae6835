"""Goes through the owner's checklist, and reports only what is wrong."""

from __future__ import annotations

from jingu.agent.service import Agent
from jingu.memory.sentences import same
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.language import tr
from jingu.platform.models import Models, NoModel
from jingu.platform.values import clip
from jingu.proactive.agent_tasks import run_read_only_task
from jingu.proactive.choices import load_choices
from jingu.proactive.text import text_blocks, titled_message
from jingu.routines.records import Run
from jingu.triggers.silence import STAY_SILENT, silence_of

_TASK = (
    f"Go through the owner's checklist. If nothing needs the owner, call {STAY_SILENT}. "
    "Otherwise say briefly what does, in the checklist's language."
)
_AGAIN = f" Your last report is attached: if the same things are wrong, call {STAY_SILENT} with unchanged."


class Heartbeat:
    def __init__(self, platform: Platform, models: Models, agent: Agent) -> None:
        self._platform, self._models, self._agent = platform, models, agent

    async def run(self, run: Run) -> str:
        if not (checklist := (await load_choices(self._platform.store))["checklist"]):
            return tr("The checklist is empty.")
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
            trouble = tr("The checklist was not gone through. {why}", why=answer)
            if run.asked or now - stored.get("trouble_at", 0) >= DAY:
                await run.send(titled_message(tr("Heartbeat"), *text_blocks(trouble)), task["tainted"])
                await run.progress.set(trouble_at=now)
            return trouble
        silence = silence_of(task)
        if told and (silence.get("unchanged") if silence is not None else same(clip(answer, 1000), told)):
            return tr("As before: {report}", report=told)
        if silence is not None:
            await run.progress.set(alert="")
            return tr("All is well.")
        await run.send(
            {
                **titled_message(tr("Heartbeat"), {"style": "markdown", "text": answer}),
                "about": f"task:{task['id']}",
            },
            task["tainted"],
        )
        await run.progress.set(alert=clip(answer, 1000), alert_at=now)
        return answer
