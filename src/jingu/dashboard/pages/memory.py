"""What the agent remembers: reading, correcting and forgetting it."""

from __future__ import annotations

from typing import Any

from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.memory.facts import Labels
from jingu.memory.profile import OVERFLOW_RULE
from jingu.memory.records import KINDS
from jingu.memory.sentences import withheld
from jingu.platform.context import CallContext
from jingu.platform.errors import Conflict, Invalid

routes = Routes()
_KINDS = [(kind, kind.capitalize()) for kind in KINDS]


@routes.page("/memory")
async def overview(visit: Visit) -> View:
    services, memory = visit.services, visit.services.memory
    show = (
        "found"
        if visit.query("q")
        else visit.choice("show", ("profile", "notes", "episodes", "skills"), "memories")
    )
    listed: Any
    if show == "found":
        listed = await memory.find(CallContext(ACTOR, "memory", private=True), visit.query("q"), limit=30)
    elif show == "profile":
        listed = await memory.facts.profile(private=False)
    elif show == "notes":
        listed = await memory.notes.page(cursor=visit.cursor)
    elif show == "episodes":
        listed = await memory.history.page_episodes(cursor=visit.cursor)
    elif show == "skills":
        stats = services.library.stats
        listed = sorted((await stats.by_skill(stats.day(29))).items(), key=lambda row: -row[1]["runs"])[:100]
    else:
        listed = await memory.facts.page(cursor=visit.cursor)
    return View(
        "memory.html",
        showing=show,
        listed=listed,
        kinds=_KINDS,
        rule=OVERFLOW_RULE,
        method=services.search.describe(),
    )


@routes.page("/memory/notes/{id}")
async def one_note(visit: Visit) -> View:
    return View("note.html", note=await visit.services.memory.notes.get(visit.part("id")))


@routes.page("/memory/{id}")
async def one_memory(visit: Visit) -> View:
    return View(
        "memory_edit.html", fact=await visit.services.memory.facts.get(visit.part("id")), kinds=_KINDS
    )


@routes.action("add-memory")
async def add_memory(visit: Visit) -> Done:
    fact = await visit.services.memory.remember(
        CallContext(ACTOR, "memory", private=bool(visit.field("private"))),
        visit.field("text"),
        Labels(visit.field("kind")),
    )
    return Done(f"Remembered as: {fact['kind']}. {withheld(fact['text'])}".strip(), "/memory")


@routes.action("edit-memory")
async def edit_memory(visit: Visit) -> Done:
    fact = await visit.services.memory.correct(
        visit.target,
        text=visit.field("text"),
        labels=Labels(visit.field("kind"), visit.field("topics")),
        pinned=bool(visit.field("pinned")),
        private=bool(visit.field("private")),
        actor=ACTOR,
    )
    return Done(f"Memory saved. {withheld(fact['text'])}".strip(), "/memory")


@routes.action("restore-memory")
async def restore_memory(visit: Visit) -> Done:
    id_, _, number = visit.target.partition(":")
    if not number.isdecimal():
        raise Invalid("Choose an earlier text to restore.")
    await visit.services.memory.restore(id_, int(number), actor=ACTOR)
    return Done("Restored.")


@routes.action("forget-memory")
async def forget_memory(visit: Visit) -> Done:
    await visit.services.memory.forgetting.forget(visit.target, actor=ACTOR)
    return Done("Forgotten.")


@routes.action("add-note")
async def add_note(visit: Visit) -> Done:
    await visit.services.memory.notes.save(visit.field("project"), source=ACTOR, **_note(visit))
    return Done("Note added.", "/memory?show=notes")


@routes.action("edit-note")
async def edit_note(visit: Visit) -> Done:
    notes = visit.services.memory.notes
    if (await notes.get(visit.target))["edition"] != visit.field("edition"):
        raise Conflict("The note changed after you opened it. Save again to replace it with your text.")
    await notes.edit(visit.target, _note(visit))
    return Done("Note saved.", "/memory?show=notes")


@routes.action("delete-note")
async def delete_note(visit: Visit) -> Done:
    await visit.services.memory.notes.delete(visit.target)
    return Done("Note deleted.", "/memory?show=notes")


def _note(visit: Visit) -> dict[str, Any]:
    return {
        "title": visit.field("title"),
        "body": visit.field("body"),
        "tags": visit.field("tags").replace("，", ",").split(","),
        "private": bool(visit.field("private")),
    }
