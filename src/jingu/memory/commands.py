"""Runs `/remember`, `/memory`, `/forget` and `/search`."""

from __future__ import annotations

from collections.abc import Iterable

from jingu.memory import findings
from jingu.memory.findings import Finding
from jingu.memory.records import KINDS
from jingu.memory.scrub import REMOVED
from jingu.memory.sentences import same
from jingu.memory.service import Memory
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.search.words import terms

_LISTED = 20


async def run_command(memory: Memory, context: CallContext, name: str, text: str, *, shared: bool) -> str:
    """Runs a memory command and returns its answer. Only a private conversation is shown what is private."""
    if shared:
        return "Memory is not used in a group. Ask me in a chat of our own."
    commands = {"remember": _remember, "memory": _list, "forget": _forget, "search": _search}
    try:
        return await commands[name](memory, context, text.strip())
    except (Invalid, NotFound) as error:
        return str(error)


async def _remember(memory: Memory, context: CallContext, text: str) -> str:
    if not text:
        return "Say what to remember, as in: /remember I take my coffee black"
    kind, colon, rest = text.replace("：", ":").partition(":")
    named = bool(colon) and kind.strip().lower() in KINDS
    fact = await memory.remember(
        context, text[len(text) - len(rest) :] if named else text, kind=kind if named else ""
    )
    dropped = "\nPhone, ID and card numbers and tokens are never kept." if REMOVED in fact["text"] else ""
    return f"Remembered ({fact['kind']}, {fact['id']}): {fact['text']}{dropped}"


async def _list(memory: Memory, context: CallContext, text: str) -> str:
    kind = text.lower().removesuffix("s")
    if text and kind not in KINDS:
        return await _search(memory, context, text)
    page = await memory.facts.page(kind=kind, limit=200)
    facts = [fact for fact in page.items if context.private or not fact["private"]]
    if not facts:
        return "I remember nothing yet. Tell me something, or use /remember."
    more = "\nThere are more. Add words to find one, as in: /memory coffee" * (len(facts) > _LISTED)
    return _lines(memory, [findings.of_fact(fact, 0) for fact in facts[:_LISTED]]) + more


async def _search(memory: Memory, context: CallContext, text: str) -> str:
    if not text:
        return "Say what to look for, as in: /search dentist"
    return _lines(memory, await memory.find(context, text)) or "I found nothing about that."


async def _forget(memory: Memory, context: CallContext, text: str) -> str:
    if not text:
        return "Say what to forget, in words or by its id from /memory."
    try:
        await memory.forget(text, actor=context.caller)
    except NotFound:
        pass
    else:
        return "Forgotten."
    found = [f for f in await memory.find(context, text) if f["type"] != "note"]
    wanted = terms(text)
    exact = [f for f in found if same(f["text"], text)]
    fitting = exact or [f for f in found if wanted and wanted <= terms(f["text"])]
    # Forgetting cannot be undone, so words must pick out one thing.
    chosen = [f for f in fitting if f["type"] == "memory"] or fitting
    if chosen and all(same(f["text"], chosen[0]["text"]) for f in chosen):
        await memory.forget(chosen[0]["id"], actor=context.caller)
        return f"Forgotten: {chosen[0]['text']}"
    if not found:
        return "I remember nothing like that."
    return f"Nothing is forgotten yet. Send /forget and one of these ids:\n{_lines(memory, chosen or found)}"


def _lines(memory: Memory, found: Iterable[Finding]) -> str:
    return "\n".join(f"{finding['id']} {memory.line(finding)}" for finding in found)
