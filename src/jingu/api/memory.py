"""Routes for what the agent remembers, and for project notes."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic import Field

from jingu.api.http import services_of
from jingu.api.routing import Body, Cursor, Limit, router
from jingu.memory.facts import Labels
from jingu.memory.findings import Finding
from jingu.memory.notes import OWNER
from jingu.memory.profile import OVERFLOW_RULE
from jingu.memory.sentences import withheld
from jingu.platform.context import CallContext
from jingu.platform.store import Page

routes = router("Memory")
_KIND = "preference, fact, identity, instruction, constraint or lesson."
_TOPICS = "Search words for the requests in which it matters. By default a model gives them."


class NewMemory(Body):
    text: str
    kind: str = Field("", description=f"{_KIND} By default it is a fact until a model has labelled it.")
    private: bool = False
    topics: str = Field("", description=_TOPICS)
    value: str = Field("", description="The words that forgetting it takes out of conversations.")
    replaces: str = Field(
        "", description="The id of a memory that it outdates, whose text is kept as history."
    )


class ChangeMemory(Body):
    text: str | None = None
    kind: str | None = Field(None, description=_KIND)
    topics: str = Field("", description=_TOPICS)
    pinned: bool | None = Field(None, description="It goes first in the profile.")
    private: bool | None = None


class Restore(Body):
    number: int = Field(1, description="A place in the memory's `history`, where 1 is the latest.")


class NewNote(Body):
    title: str
    body: str = ""
    project: str = ""
    tags: list[str] = Field(default_factory=list)
    private: bool = False


class ChangeNote(Body):
    title: str = ""
    body: str = ""
    tags: list[str] = Field(default_factory=list)
    private: bool = False


def _public(record: Mapping[str, Any]) -> dict[str, Any]:
    internal = ("edition", "messages", "edited", "kind_chosen")
    return {name: value for name, value in record.items() if name not in internal}


def _saved(fact: Mapping[str, Any]) -> dict[str, Any]:
    return {**_public(fact), "withheld": withheld(fact["text"])}


def _listing(page: Page[Any]) -> Page[dict[str, Any]]:
    return Page([_public(item) for item in page.items], page.next)


@routes.get("/memory")
async def list_memories(
    request: Request, kind: str = "", cursor: Cursor = None, limit: Limit = 50
) -> Page[dict[str, Any]]:
    """Lists long-term memories, the most recently changed first."""
    return _listing(await services_of(request).memory.facts.page(kind=kind, cursor=cursor, limit=limit))


@routes.post("/memory", status_code=201)
async def add_memory(request: Request, body: NewMemory) -> dict[str, Any]:
    """Adds a memory, and returns it as it is kept. `withheld` says if something was taken out."""
    memory = services_of(request).memory
    context = CallContext(OWNER, "memory", private=body.private)
    labels = Labels(body.kind, body.topics, body.value)
    return _saved(await memory.remember(context, body.text, labels, replaces=body.replaces))


@routes.get("/memory/profile")
async def get_profile(request: Request, private: bool = False) -> dict[str, Any]:
    """Shows the memories in every prompt (`items`) and those that did not fit, for an open or a private chat."""
    profile = await services_of(request).memory.facts.profile(private=private)
    return {
        "items": [_public(fact) for fact in profile.facts],
        "overflow": [_public(fact) for fact in profile.overflow],
        "tokens": profile.tokens,
        "limit": profile.limit,
        "rule": OVERFLOW_RULE,
    }


@routes.get("/memory/search")
async def search_memory(request: Request, q: str, limit: Limit = 10) -> Page[Finding]:
    """Searches memories, messages, episodes and notes, private ones too. `q` reaches no remote embedder."""
    context = CallContext(OWNER, "memory", private=True)
    return Page(await services_of(request).memory.find(context, q, limit=limit))


@routes.get("/memory/episodes")
async def list_episodes(request: Request, cursor: Cursor = None, limit: Limit = 50) -> Page[dict[str, Any]]:
    """Lists how past tasks went, with their lessons. Newest first."""
    return _listing(await services_of(request).memory.history.page_episodes(cursor=cursor, limit=limit))


@routes.get("/memory/skills")
async def list_skill_statistics(
    request: Request, days: Annotated[int, Query(ge=1, le=3660)] = 30
) -> Page[dict[str, Any]]:
    """Lists how each skill's runs have fared in the last `days`, the most used first."""
    stats = services_of(request).library.stats
    rows = sorted((await stats.by_skill(stats.day(days - 1))).items(), key=lambda row: -row[1]["runs"])
    return Page([{"skill": name, **counts} for name, counts in rows])


@routes.get("/memory/{id}")
async def get_memory(request: Request, id: str) -> dict[str, Any]:
    return _public(await services_of(request).memory.facts.get(id))


@routes.patch("/memory/{id}")
async def correct_memory(request: Request, id: str, body: ChangeMemory) -> dict[str, Any]:
    """Changes a memory. Its old text goes to its `history`."""
    labels = Labels(body.kind or "", body.topics)
    fact = await services_of(request).memory.correct(
        id, text=body.text, labels=labels, pinned=body.pinned, private=body.private, actor=OWNER
    )
    return _saved(fact)


@routes.post("/memory/{id}/restore")
async def restore_memory(request: Request, id: str, body: Restore) -> dict[str, Any]:
    """Brings back an earlier text. The present one goes to the history."""
    return _public(await services_of(request).memory.restore(id, body.number, actor=OWNER))


@routes.delete("/memory/{id}", status_code=204)
async def forget_memory(request: Request, id: str) -> None:
    """Erases a memory, or a message or an episode that a search found, and takes its value out of conversations."""
    await services_of(request).memory.forgetting.forget(id, actor=OWNER)


@routes.get("/notes")
async def list_notes(
    request: Request, project: str = "", cursor: Cursor = None, limit: Limit = 50
) -> Page[dict[str, Any]]:
    """Lists notes, the most recently changed first."""
    return _listing(await services_of(request).memory.notes.page(project, cursor=cursor, limit=limit))


@routes.post("/notes", status_code=201)
async def add_note(request: Request, body: NewNote) -> dict[str, Any]:
    notes = services_of(request).memory.notes
    note = await notes.save(
        body.project, body.title, body.body, body.tags, source=OWNER, private=body.private
    )
    return _public(note)


@routes.get("/notes/{id}")
async def get_note(request: Request, id: str) -> dict[str, Any]:
    return _public(await services_of(request).memory.notes.get(id))


@routes.patch("/notes/{id}")
async def edit_note(request: Request, id: str, body: ChangeNote) -> dict[str, Any]:
    """Members that are left out are kept."""
    return _public(await services_of(request).memory.notes.edit(id, body.given()))


@routes.delete("/notes/{id}", status_code=204)
async def delete_note(request: Request, id: str) -> None:
    await services_of(request).memory.notes.delete(id)
