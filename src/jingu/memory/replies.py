"""Says what was remembered or forgotten, and what was not."""

from __future__ import annotations

from jingu.memory.forgetting import Forgotten
from jingu.memory.profile import PROFILE_KINDS
from jingu.memory.records import Fact
from jingu.memory.sentences import withheld
from jingu.memory.service import Memory
from jingu.platform.language import tr

_LISTED = 5


async def describe_kept(memory: Memory, kept: Fact, old: Fact | None, *, private: bool) -> str:
    """Describes a memory as it was stored, to a conversation that is private or not."""
    lines = [
        tr("Remembered ({kind}, {id}): {text}", kind=kept["kind"], id=kept["id"], text=kept["text"]),
        withheld(kept["text"]),
    ]
    if old and old["text"] != kept["text"]:
        lines.append(tr("It replaces this, which stays in its history: {text}", text=old["text"]))
    if kept["private"]:
        lines.append(tr("It is private, so only private conversations recall it."))
    if kept["kind"] in PROFILE_KINDS and (private or not kept["private"]):
        profile = await memory.facts.profile(private=private)
        if not profile.holds(kept):
            lines.append(tr("The profile is full, so it is recalled only where a search finds it."))
        elif profile.overflow:
            lines.append(tr("The profile is full. /memory profile shows what is left to search."))
    return "\n".join(filter(None, lines))


def describe_remains(forgotten: Forgotten, *, private: bool) -> str:
    """Lists the other memories that still hold a forgotten value, or returns ''."""
    facts = [fact for fact in forgotten.still_in if private or not fact["private"]]
    lines = [f"- {fact['text']}" for fact in facts[:_LISTED]]
    heading = tr("Other memories that mention it are kept until they are forgotten too ({n}):", n=len(facts))
    return "\n".join([heading, *lines]) if facts else ""
