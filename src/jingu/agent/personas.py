"""Stores the agent's persona, and the specialists that it can delegate to."""

from __future__ import annotations

import re
from typing import NotRequired

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, Misconfigured, NotFound
from jingu.platform.models import Models, Tier
from jingu.platform.store import Collection
from jingu.platform.values import clip

DEFAULT_PERSONA = "You are Jingu, your owner's personal agent. Be brief, exact and plain."
_LONGEST = 8000
_MOST_SPECIALISTS = 20


class Specialist(TypedDict):
    id: str
    prompt: str
    tools: list[str]
    """Names of tools. `*` in one stands for any text, as in `skill_*`."""
    tier: Tier
    model: NotRequired[str]
    """A `provider:model` to try before the tier's."""


SPECIALISTS = Collection[Specialist]("specialists")
_BUILT_IN: tuple[Specialist, ...] = (
    {
        "id": "coding",
        "prompt": "You are a careful programmer. Read the code before you change it, make the smallest change "
        "that does the job, and check it. Report what you changed and what you could not check.",
        "tools": ["*_file", "shell", "run_preset", "fetch"],
        "tier": "strong",
    },
    {
        "id": "research",
        "prompt": "You are a researcher. Read several sources, prefer primary ones, and say where they disagree. "
        "Report the findings with their addresses, and mark what you could not confirm.",
        "tools": ["web_search", "fetch", "read_file", "search_memory", "save_note"],
        "tier": "cheap",
    },
    {
        "id": "writing",
        "prompt": "You are a writer and editor. Write plainly, for the reader that the brief names, and invent no "
        "facts. Answer with the finished text.",
        "tools": ["read_file", "write_file", "edit_file", "search_memory", "save_note"],
        "tier": "strong",
    },
)


class Personas:
    def __init__(self, platform: Platform, models: Models) -> None:
        self._store, self._audit, self._models = platform.store, platform.audit, models
        self._marks = platform.marks

    async def persona(self) -> str:
        return await self._marks.get("persona") or DEFAULT_PERSONA

    async def set_persona(self, text: str, *, actor: str) -> str:
        """Sets the persona. Empty text restores the default."""
        text, was = _tidy(text, "The persona"), await self.persona()
        await self._audit.record(actor, "persona", "agent", was=was)
        await self._marks.set("persona", text)
        return text or DEFAULT_PERSONA

    async def specialists(self) -> dict[str, Specialist]:
        """Returns the built-in specialists and the owner's, which override those of the same name."""
        stored = await self._store.find(SPECIALISTS, limit=_MOST_SPECIALISTS)
        return {specialist["id"]: specialist for specialist in (*_BUILT_IN, *stored)}

    async def set_specialist(
        self, name: str, prompt: str, tools: list[str], tier: Tier, model: str = "", *, actor: str
    ) -> Specialist:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,31}", name := name.lower()):
            raise Invalid("A specialist's name is up to 32 letters, digits and hyphens.")
        if not (prompt := _tidy(prompt, "A specialist's prompt")):
            raise Invalid("A specialist needs a prompt.")
        full = await self._store.count(SPECIALISTS) >= _MOST_SPECIALISTS
        if full and not await self._store.get(SPECIALISTS, name):
            raise Invalid(f"There can be {_MOST_SPECIALISTS} specialists of your own. Delete one first.")
        specialist: Specialist = {"id": name, "prompt": prompt, "tools": tools, "tier": tier}
        try:
            specialist["model"] = model and self._models.name_of(model)
        except Misconfigured as error:
            raise Invalid(str(error)) from None
        await self._store.put(SPECIALISTS, specialist)
        await self._audit.record(actor, "set-specialist", name, tools=tools, tier=tier)
        return specialist

    async def delete_specialist(self, name: str, *, actor: str) -> None:
        if not await self._store.delete(SPECIALISTS, {"id": name.lower()}):
            raise NotFound(f"You have made no specialist {clip(name, 40)!r}.")
        await self._audit.record(actor, "delete-specialist", name.lower())


def _tidy(text: str, what: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    if len(text) > _LONGEST:
        raise Invalid(f"{what} has at most {_LONGEST:,} characters, since it is sent with every model call.")
    return text
