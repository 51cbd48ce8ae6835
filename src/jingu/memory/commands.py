"""Runs `/remember`, `/memory`, `/forget` and `/search`."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from jingu.memory import findings
from jingu.memory.erasure import Erasure, names_in
from jingu.memory.facts import Labels
from jingu.memory.findings import Finding
from jingu.memory.forgetting import Forgotten
from jingu.memory.profile import OVERFLOW_RULE
from jingu.memory.records import KINDS, Fact
from jingu.memory.replies import describe_kept, describe_remains
from jingu.memory.sentences import same
from jingu.memory.service import Memory
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.language import tr
from jingu.platform.search.words import terms

_LISTED = 20


async def run_command(memory: Memory, context: CallContext, name: str, text: str, *, shared: bool) -> str:
    """Runs a memory command and returns its answer. Only a private conversation is shown what is private."""
    if shared:
        return tr("Memory is not used in a group. Ask me in a chat of our own.")
    commands = {"remember": _remember, "memory": _list, "forget": _forget, "search": _search}
    try:
        return await commands[name](memory, context, text.strip())
    except (Invalid, NotFound) as error:
        return str(error)


async def _remember(memory: Memory, context: CallContext, text: str) -> str:
    if not text:
        return tr("Say what to remember, as in: /remember I take my coffee black")
    kind, colon, rest = text.replace("：", ":").partition(":")
    named = bool(colon) and kind.strip().lower() in KINDS
    text = memory.facts.validate(text[len(text) - len(rest) :] if named else text)
    reading = await memory.labeller.read(context, text)
    labels = replace(reading.labels, kind=kind) if named else reading.labels
    old = reading.replaces
    kept = await memory.remember(context, text, labels, replaces=old["id"] if old else "")
    return await describe_kept(memory, kept, old, private=context.private)


async def _list(memory: Memory, context: CallContext, text: str) -> str:
    match text.lower().split():
        case ["profile"]:
            return await _profile(memory, context)
        case ["history", id_]:
            return _history(await _visible(memory, context, id_))
        case ["restore", id_, *number] if not number or (len(number) == 1 and number[0].isdecimal()):
            fact = await _visible(memory, context, id_)
            fact = await memory.restore(fact["id"], int(number[0]) if number else 1, actor=context.caller)
            return tr("Restored: {text}", text=fact["text"])
        case ["pin" | "unpin" as verb, id_]:
            fact = await _visible(memory, context, id_)
            await memory.correct(fact["id"], labels=Labels(), pinned=verb == "pin", actor=context.caller)
            return await _profile(memory, context)
    kind = text.lower().removesuffix("s")
    if text and kind not in KINDS:
        return await _search(memory, context, text)
    page = await memory.facts.page(kind=kind, limit=200)
    facts = [fact for fact in page.items if context.private or not fact["private"]]
    if not facts:
        return tr("I remember nothing yet. Tell me something, or use /remember.")
    more = tr("\nThere are more. Add words to find one, as in: /memory coffee") * (len(facts) > _LISTED)
    return tr(
        "{memory}{more}\nAlso: /memory profile, /memory history ID",
        memory=_facts(memory, facts[:_LISTED]),
        more=more,
    )


async def _profile(memory: Memory, context: CallContext) -> str:
    profile = await memory.facts.profile(private=context.private)
    lines = [tr("In every prompt ({tokens} of {limit} tokens):", tokens=profile.tokens, limit=profile.limit)]
    lines.append(_facts(memory, profile.facts) or tr("Nothing yet."))
    if profile.overflow:
        left, rule = len(profile.overflow), tr(OVERFLOW_RULE)
        lines.append(tr("\n{n} did not fit. {rule} To pin one: /memory pin ID", n=left, rule=rule))
        lines.append(_facts(memory, profile.overflow[:_LISTED]))
    return "\n".join(lines)


def _history(fact: Fact) -> str:
    earlier = [f"{number}. {old['text']}" for number, old in enumerate(fact.get("history", []), 1)]
    end = (
        tr("To bring one back: /memory restore {id} NUMBER", id=fact["id"])
        if earlier
        else tr("It has no earlier text.")
    )
    return "\n".join([f"Now: {fact['text']}", *earlier, end])


async def _visible(memory: Memory, context: CallContext, id_: str) -> Fact:
    fact = await memory.facts.get(id_)
    if fact["private"] and not context.private:
        raise NotFound(tr("There is no memory {id!r}.", id=id_))
    return fact


async def _search(memory: Memory, context: CallContext, text: str) -> str:
    if not text:
        return tr("Say what to look for, as in: /search dentist")
    return _lines(memory, await memory.find(context, text)) or tr("I found nothing about that.")


async def _forget(memory: Memory, context: CallContext, text: str) -> str:
    if not text:
        return tr("Say what to forget, in words or by its id from /memory.")
    forget = partial(memory.forgetting.forget, actor=context.caller)
    with suppress(NotFound):
        return _forgotten(tr("Forgotten."), await forget(text), context)
    found, wanted = await memory.find(context, text), terms(text)
    exact = [f for f in found if same(f["text"], text)]
    fitting = exact or [f for f in found if wanted and wanted <= terms(f["text"])]
    # Forgetting cannot be undone, so words must pick out one memory, or else one value.
    facts = [f for f in fitting if f["type"] == "memory"]
    if facts and all(same(f["text"], facts[0]["text"]) for f in facts):
        return _forgotten(
            tr("Forgotten: {text}", text=facts[0]["text"]), await forget(facts[0]["id"]), context
        )
    names = {name for f in fitting for name in names_in(f["text"]) if terms(name) & wanted}
    if fitting and not facts and (names or len(fitting) == 1):
        erasure = Erasure(text, list(names), () if names else [text])
        return _forgotten(tr("Forgotten."), await memory.forgetting.erase(erasure), context)
    if not (choices := [f for f in facts or found if f["type"] != "note"]):
        return tr("I remember nothing like that.")
    return tr(
        "Nothing is forgotten yet. Send /forget and one of these ids:\n{memory}",
        memory=_lines(memory, choices),
    )


def _forgotten(heading: str, forgotten: Forgotten, context: CallContext) -> str:
    erased = (
        tr("Erased from past conversations: {names}", names=", ".join(forgotten.values))
        if forgotten.values
        else ""
    )
    return "\n".join(filter(None, [heading, erased, describe_remains(forgotten, private=context.private)]))


def _facts(memory: Memory, facts: Iterable[Fact]) -> str:
    return _lines(memory, [findings.of_fact(fact, 0) for fact in facts])


def _lines(memory: Memory, found: Iterable[Finding]) -> str:
    return "\n".join(f"{finding['id']} {memory.line(finding)}" for finding in found)
