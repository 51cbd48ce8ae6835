"""Proposes the cheap model for a prompt skill that names a dearer one."""

from __future__ import annotations

from jingu.improver.prompts.candidate import Candidate, Report, Submit
from jingu.improver.prompts.findings import Findings
from jingu.platform.errors import Misconfigured
from jingu.platform.models import Models
from jingu.skills.prompts.template import Prompt
from jingu.skills.records import Change, Skill

_TYPICAL_TOKENS = 1000, 100


async def cheap_model_saves(models: Models, skill: Skill, text: str) -> bool:
    """Returns whether the cheap model's price is known to be below that of the model which the prompt names."""
    model, private = Prompt.parse(text).model, skill["private"]
    if model in ("", "cheap"):
        return False
    try:
        now, cheap = [await models.price(each, *_TYPICAL_TOKENS, private) for each in (model, "cheap")]
    except Misconfigured:  # Its provider is not set up.
        return False
    return now is not None and cheap is not None and cheap < now


class CheaperModel:
    """A better prompt comes first: the move is tested only if the search's best does not pass."""

    async def propose(
        self, found: Findings, history: list[Change], so_far: list[Report], submit: Submit
    ) -> str:
        if found.cheaper_look and not found.skill["proposal"]:
            text = Prompt.parse(found.live.text).with_model("cheap").text
            await submit(
                Candidate({found.live.folder["main"]: text}, "cheaper", found.cheap_move, cheaper=True)
            )
        return ""
