"""Routes for the routines, quiet hours and thinking."""

from fastapi import Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from jingu.api.bodies import Body
from jingu.api.http import answer, services_of
from jingu.api.routing import Cursor, Limit, Listing, router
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


@routes.get("/routines", response_model=Overview)
async def show_routines(request: Request) -> Response:
    """The switches, quiet hours, the checklist, the topics, and what thinking has spent today."""
    return answer(await services_of(request).routines.overview())


@routes.patch("/routines", response_model=Overview)
async def change_routines(request: Request, body: ChangeRoutines) -> Response:
    """What is left out is kept."""
    return answer(await services_of(request).routines.configure(body.given(), actor="owner"))


@routes.post("/routines/{name}/run", response_model=RoutineResult)
async def run_routine(request: Request, name: str) -> Response:
    """Runs one now, on or off, and returns what it has to say. It sends no message."""
    return answer({"text": await services_of(request).routines.run(name)})


@routes.post("/drafts", status_code=201, response_model=Draft)
async def write_draft(request: Request, body: NewDraft) -> Response:
    """Writes a draft from the notes that suit the request, and saves it as a note."""
    services = services_of(request)
    note = await services.routines.draft(
        CallContext("owner", "routine", private=False), body.request, key=services.platform.clock.new_id()
    )
    return answer({"note": note["id"], "title": note["title"], "text": note["body"]}, 201)


@routes.get("/thoughts", response_model=Listing[Thought])
async def list_thoughts(
    request: Request, state: str = "", cursor: Cursor = None, limit: Limit = 50
) -> Response:
    """The latest first. `state` is watching, to_distil or distilled."""
    return answer(await services_of(request).thinking.journal.page(state, cursor=cursor, limit=limit))


@routes.get("/thoughts/questions", response_model=Listing[Question])
async def list_open_questions(request: Request) -> Response:
    """The whole queue, in the order in which it will be taken."""
    return answer(Page(await services_of(request).thinking.queue()))


@routes.post("/thoughts/questions", status_code=201, response_model=Question)
async def add_open_question(request: Request, body: NewQuestion) -> Response:
    """Queues a question to think about."""
    return answer(await services_of(request).thinking.questions.add(body.text, "owner"), 201)


@routes.delete("/thoughts/questions/{id}", status_code=204)
async def drop_open_question(request: Request, id: str) -> Response:
    """Takes a question out of the queue."""
    await services_of(request).thinking.questions.close(id)
    return Response(status_code=204)


@routes.get("/thoughts/{id}", response_model=Thought)
async def show_thought(request: Request, id: str) -> Response:
    """One thought, with the ids of the earlier ones that it links to."""
    return answer(await services_of(request).thinking.journal.get(id))
