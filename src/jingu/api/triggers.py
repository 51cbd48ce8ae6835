"""Routes for triggers, and the address that webhooks are posted to."""

from typing import Annotated, Any, Literal

from fastapi import Header, Query, Request
from pydantic import Field

from jingu.api.http import Problem, read_bytes, services_of
from jingu.api.routing import Body, Cursor, Limit, PublicRoute, router
from jingu.platform.store import Page
from jingu.triggers.conditions import FORMS
from jingu.triggers.records import Firing
from jingu.triggers.service import Receipt, TriggerView

routes = router("Triggers")
public = router("Triggers", PublicRoute, prefix="")
_OWNER = "owner"


class ChangeTrigger(Body):
    when: str = Field("", description=FORMS, examples=["every weekday at 9:30"])
    name: str = ""
    prompt: str = Field("", description="What the agent is asked. Give one of `prompt`, `skill` and `say`.")
    skill: str = ""
    input: dict[str, Any] = Field(
        default_factory=dict, description="The skill's input. A value `{event.NAME}` is taken from the event."
    )
    say: str = Field("", description="A text to send as it is.")
    match: str = Field("", description="Only events that contain this text, in any letter case.")
    paused: bool = False
    secret: str = Field("", description="A webhook's secret. If empty, one is made and returned once.")
    approve: bool = Field(False, description="Lets the skill do what cannot be undone, unattended.")


class NewTrigger(ChangeTrigger):
    when: str = Field(description=FORMS, examples=["every weekday at 9:30"])


class RunTrigger(Body):
    event: dict[str, Any] | None = Field(None, description="An event to try it with.")


@routes.get("/triggers")
async def list_triggers(
    request: Request,
    state: Annotated[
        Literal["active", "paused", "finished", "all"] | None,
        Query(description="By default, all but finished."),
    ] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[TriggerView]:
    """Lists triggers, newest first."""
    triggers = services_of(request).triggers
    page = await triggers.page(state or "", cursor=cursor, limit=limit)
    return Page([await triggers.show(rule) for rule in page.items], page.next)


@routes.post("/triggers", status_code=201)
async def add_trigger(request: Request, body: NewTrigger) -> TriggerView:
    """Adds a trigger. Answers 409 if its skill can do what cannot be undone and `approve` is not given."""
    return await services_of(request).triggers.create(body.given(), actor=_OWNER)


@routes.get("/triggers/{id}")
async def get_trigger(request: Request, id: str) -> TriggerView:
    """Returns a trigger. In every route, its name may stand for its id."""
    triggers = services_of(request).triggers
    return await triggers.show(await triggers.get(id))


@routes.patch("/triggers/{id}")
async def edit_trigger(request: Request, id: str, body: ChangeTrigger) -> TriggerView:
    """Members that are left out are kept. `paused` pauses and resumes it."""
    return await services_of(request).triggers.edit(id, body.given(), actor=_OWNER)


@routes.delete("/triggers/{id}", status_code=204)
async def delete_trigger(request: Request, id: str) -> None:
    """Deletes a trigger, with its firings and its secret."""
    await services_of(request).triggers.delete(id, actor=_OWNER)


@routes.post("/triggers/{id}/run", status_code=202)
async def run_trigger(
    request: Request, id: str, body: RunTrigger, idempotency_key: Annotated[str, Header(max_length=200)] = ""
) -> Firing:
    """Fires it now, even if paused, and returns while that is worked on."""
    triggers = services_of(request).triggers
    return await triggers.run(id, actor=_OWNER, key=idempotency_key, event=body.event)


@routes.get("/triggers/{id}/firings")
async def list_firings(request: Request, id: str, cursor: Cursor = None, limit: Limit = 50) -> Page[Firing]:
    """Lists a trigger's firings, newest first."""
    triggers = services_of(request).triggers
    return await triggers.firings(await triggers.get(id), cursor=cursor, limit=limit)


@public.post(
    "/hooks/{id}",
    status_code=202,
    responses={
        "4XX": {
            "description": "A problem, with its cause",
            "model": Problem,
            "content": {"application/problem+json": {}},
        }
    },
)
async def receive_webhook(request: Request, id: str) -> Receipt:
    """Needs no token, only the signature of GitHub or of Standard Webhooks. The delivery is stored first."""
    services = services_of(request)
    rule = await services.triggers.hook(id)
    body = await read_bytes(request, services.platform.limits.request_bytes, "JINGU_MAX_REQUEST_BYTES")
    return await services.triggers.receive(rule, request.headers, body)
