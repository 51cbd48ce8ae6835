"""Routes for the routines, quiet hours and thinking."""

from fastapi import Request
from pydantic import Field
from typing_extensions import TypedDict

from jingu.api.http import services_of
from jingu.api.routing import Body, Cursor, Limit, router
from jingu.platform.context import CallContext
from jingu.platform.store import Page
from jingu.routines.service import Overview
from jingu.thinking.journal import Thought
from jingu.thinking.questions import Question

routes = router("Routines")


class ChangeRoutines(Body):
    switches: dict[str, bool] = Field(
        default_factory=dict, description="Any of heartbeat, nudges, brief, nightly, review and thinking."
    )
    times: dict[str, str] = Field(
        default_factory=dict,
        description="Schedules by routine, such as `weekdays at 7:30am`. An empty one goes back to the setting.",
    )
    quiet_hours: str = Field(
        "", description="Such as `22:00-07:00`, in the owner's time zone. Empty for none."
    )
    checklist: list[str] = Field(default_factory=list, description="What the heartbeat checks.")
    topics: list[str] = Field(default_factory=list, description="What thinking explores.")
    thrift: int = Field(0, description="0 to 3: how many times thinking's cap and pace are halved.")


class NewDraft(Body):
    request: str = Field(description="What to write, and from which notes.")


class NewQuestion(Body):
    text: str


class RoutineResult(TypedDict):
    text: str


class Draft(TypedDict):
    note: str
    title: str
    text: str


@routes.get("/routines")
async def show_routines(request: Request) -> Overview:
    """Returns the switches, quiet hours, the checklist, the topics, and what thinking has spent today."""
    return await services_of(request).routines.overview()


@routes.patch("/routines")
async def change_routines(request: Request, body: ChangeRoutines) -> Overview:
    """Changes the routines' settings. What is left out is kept."""
    return await services_of(request).routines.configure(body.given(), actor="owner")


@routes.post("/routines/{name}/run")
async def run_routine(request: Request, name: str) -> RoutineResult:
    """Runs one now, on or off, and returns what it has to say. It sends no message."""
    return {"text": await services_of(request).routines.run(name)}


@routes.post("/drafts", status_code=201)
async def write_draft(request: Request, body: NewDraft) -> Draft:
    """Writes a draft from the notes that suit the request, and saves it as a note."""
    services = services_of(request)
    context = CallContext("owner", "routine", private=False)
    note = await services.routines.draft(context, body.request, key=services.platform.clock.new_id())
    return {"note": note["id"], "title": note["title"], "text": note["body"]}


@routes.get("/thoughts")
async def list_thoughts(
    request: Request, state: str = "", cursor: Cursor = None, limit: Limit = 50
) -> Page[Thought]:
    """Lists thoughts, the latest first. `state` is watching, to_distil or distilled."""
    return await services_of(request).thinking.journal.page(state, cursor=cursor, limit=limit)


@routes.get("/thoughts/questions")
async def list_open_questions(request: Request) -> Page[Question]:
    """Lists the whole queue, in the order in which it will be taken."""
    return Page(await services_of(request).thinking.queue())


@routes.post("/thoughts/questions", status_code=201)
async def add_open_question(request: Request, body: NewQuestion) -> Question:
    """Queues a question to think about."""
    return await services_of(request).thinking.questions.add(body.text, "owner")


@routes.delete("/thoughts/questions/{id}", status_code=204)
async def drop_open_question(request: Request, id: str) -> None:
    """Takes a question out of the queue."""
    await services_of(request).thinking.questions.close(id)


@routes.get("/thoughts/{id}")
async def show_thought(request: Request, id: str) -> Thought:
    """Returns one thought, with the ids of the earlier ones that it links to."""
    return await services_of(request).thinking.journal.get(id)
