"""Routes for the owner's to-dos."""

from typing import Literal

from fastapi import Request, Response
from pydantic import Field

from jingu.api.bodies import Body
from jingu.api.http import answer, services_of
from jingu.api.routing import Cursor, Limit, Listing, router
from jingu.triggers.todos import USUAL_RANK, Todo

routes = router("To-dos")
_RANK = "1 is the most urgent, and 5 the least."
_DUE = "Seconds since 1970, or text such as `2027-03-01 09:00`, `friday` or `in 2h`."


class NewTodo(Body):
    text: str
    rank: int = Field(USUAL_RANK, description=_RANK)
    due: float | str | None = Field(None, description=_DUE)
    key: str = Field("", description="Requests with the same key make one to-do.")


class ChangeTodo(Body):
    text: str = ""
    rank: int = Field(USUAL_RANK, description=_RANK)
    due: float | str | None = Field(None, description=_DUE)
    state: Literal["open", "closed"] = "open"


@routes.get("/todos", response_model=Listing[Todo])
async def list_todos(
    request: Request, state: Literal["open", "closed"] = "open", cursor: Cursor = None, limit: Limit = 50
) -> Response:
    """Open ones by rank, then due time, then age. Closed ones, the latest first."""
    return answer(await services_of(request).todos.page(state, cursor=cursor, limit=limit))


@routes.post("/todos", status_code=201, response_model=Todo)
async def add_todo(request: Request, body: NewTodo) -> Response:
    key = body.key and f"rest:{body.key}"
    return answer(
        await services_of(request).todos.add(body.text, rank=body.rank, due=body.due, key=key, private=False),
        201,
    )


@routes.get("/todos/{id}", response_model=Todo)
async def get_todo(request: Request, id: str) -> Response:
    return answer(await services_of(request).todos.get(id))


@routes.patch("/todos/{id}", response_model=Todo)
async def edit_todo(request: Request, id: str, body: ChangeTodo) -> Response:
    """Members that are left out are kept. `state` closes it or opens it again."""
    return answer(await services_of(request).todos.edit(id, body.given()))


@routes.delete("/todos/{id}", status_code=204)
async def delete_todo(request: Request, id: str) -> Response:
    await services_of(request).todos.delete(id)
    return Response(status_code=204)
