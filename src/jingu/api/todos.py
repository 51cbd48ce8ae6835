"""Routes for the owner's to-dos."""

from typing import Literal

from fastapi import Request
from pydantic import Field

from jingu.api.http import services_of
from jingu.api.routing import Body, Cursor, Limit, router
from jingu.platform.store import Page
from jingu.triggers.todos import DEFAULT_RANK, Todo

routes = router("To-dos")
_RANK = "1 is the most urgent, and 5 the least."
_DUE = "Seconds since 1970, or text such as `2027-03-01 09:00`, `friday` or `in 2h`."


class NewTodo(Body):
    text: str
    rank: int = Field(DEFAULT_RANK, description=_RANK)
    due: float | str | None = Field(None, description=_DUE)
    key: str = Field("", description="Requests with the same key make one to-do.")


class ChangeTodo(Body):
    text: str = ""
    rank: int = Field(DEFAULT_RANK, description=_RANK)
    due: float | str | None = Field(None, description=_DUE)
    state: Literal["open", "closed"] = "open"


@routes.get("/todos")
async def list_todos(
    request: Request, state: Literal["open", "closed"] = "open", cursor: Cursor = None, limit: Limit = 50
) -> Page[Todo]:
    """Lists to-dos. Open ones by rank, then due time, then age. Closed ones, the latest first."""
    return await services_of(request).todos.page(state, cursor=cursor, limit=limit)


@routes.post("/todos", status_code=201)
async def add_todo(request: Request, body: NewTodo) -> Todo:
    key = body.key and f"rest:{body.key}"
    return await services_of(request).todos.add(
        body.text, rank=body.rank, due=body.due, key=key, private=False
    )


@routes.get("/todos/{id}")
async def get_todo(request: Request, id: str) -> Todo:
    return await services_of(request).todos.get(id)


@routes.patch("/todos/{id}")
async def edit_todo(request: Request, id: str, body: ChangeTodo) -> Todo:
    """Members that are left out are kept. `state` closes it or opens it again."""
    return await services_of(request).todos.edit(id, body.given())


@routes.delete("/todos/{id}", status_code=204)
async def delete_todo(request: Request, id: str) -> None:
    await services_of(request).todos.delete(id)
