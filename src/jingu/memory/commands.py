"""`/remember`, `/memory`, `/forget` and `/search`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from jingu.memory import findings
from jingu.memory.findings import Finding
from jingu.memory.records import KINDS
from jingu.memory.scrub import REMOVED
from jingu.memory.sifting import same
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.search.words import terms
from jingu.platform.values import clip

if TYPE_CHECKING:
    from jingu.memory.service import Memory

_LISTED = 20


class Commands:
    """One command's setting. A conversation that is not private is shown nothing that is."""

    def __init__(self, memory: Memory, context: CallContext) -> None:
        self._memory, self._context = memory, context

    async def run(self, name: str, argument: str) -> str:
        known = {
            "remember": self._remember,
            "memory": self._list,
            "forget": self._forget,
            "search": self._search,
        }
        if not (command := known.get(name.lower().lstrip("/"))):
            raise Invalid(f"/{clip(name, 40)} is not a memory command.")
        return await command(argument.strip())

    async def _remember(self, text: str) -> str:
        if not text:
            return "Say what to remember, as in: /remember I take my coffee black"
        kind, colon, rest = text.replace("：", ":").partition(":")
        named = bool(colon) and kind.strip().lower() in KINDS
        fact = await self._memory.remember(
            self._context, text[len(text) - len(rest) :] if named else text, kind=kind if named else ""
        )
        dropped = "\nPhone, ID and card numbers and tokens are never kept." if REMOVED in fact["text"] else ""
        return f"Remembered ({fact['kind']}, {fact['id']}): {fact['text']}{dropped}"

    async def _list(self, text: str) -> str:
        kind = text.lower().removesuffix("s")
        if text and kind not in KINDS:
            return await self._search(text)
        page = await self._memory.facts.page(kind=kind, limit=200)
        facts = [fact for fact in page.items if self._context.private or not fact["private"]]
        if not facts:
            return "I remember nothing yet. Tell me something, or use /remember."
        more = "\nThere are more. Add words to find one, as in: /memory coffee" * (len(facts) > _LISTED)
        return self._lines(findings.of_fact(fact, 0) for fact in facts[:_LISTED]) + more

    async def _search(self, text: str) -> str:
        if not text:
            return "Say what to look for, as in: /search dentist"
        return self._lines(await self._memory.find(self._context, text)) or "I found nothing about that."

    async def _forget(self, text: str) -> str:
        if not text:
            return "Say what to forget, in words or by its id from /memory."
        try:
            await self._memory.forget(text, actor=self._context.caller)
        except NotFound:
            pass
        else:
            return "Forgotten."
        found = [f for f in await self._memory.find(self._context, text) if f["type"] != "note"]
        wanted = terms(text)
        exact = [f for f in found if same(f["text"], text)]
        fitting = exact or [f for f in found if wanted and wanted <= terms(f["text"])]
        # Forgetting cannot be undone, so words must pick out one thing.
        chosen = [f for f in fitting if f["type"] == "memory"] or fitting
        if chosen and all(same(f["text"], chosen[0]["text"]) for f in chosen):
            await self._memory.forget(chosen[0]["id"], actor=self._context.caller)
            return f"Forgotten: {chosen[0]['text']}"
        if not found:
            return "I remember nothing like that."
        return f"Nothing is forgotten yet. Send /forget and one of these ids:\n{self._lines(chosen or found)}"

    def _lines(self, found: Iterable[Finding]) -> str:
        return "\n".join(f"{finding['id']} {self._memory.line(finding)}" for finding in found)
