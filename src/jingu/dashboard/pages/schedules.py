"""Triggers and to-dos."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from jingu.dashboard.inputs import read_object
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.platform.errors import Invalid
from jingu.platform.store import Page
from jingu.platform.values import dumps
from jingu.triggers.conditions import FORMS
from jingu.triggers.todos import DEFAULT_RANK, RANKS
from jingu.triggers.validation import ACTIONS

routes = Routes()


@routes.page("/schedules")
async def overview(visit: Visit) -> View:
    triggers, show = (
        visit.services.triggers,
        visit.choice("show", ("finished", "todos", "closed"), "triggers"),
    )
    listed: Page[Any]
    if show in ("todos", "closed"):
        listed = await visit.services.todos.page("open" if show == "todos" else show, cursor=visit.cursor)
    else:
        page = await triggers.page("" if show == "triggers" else show, cursor=visit.cursor)
        listed = Page([await triggers.show(rule) for rule in page.items], page.next)
    return View("schedules.html", showing=show, listed=listed, values=_values({}), forms=FORMS)


@routes.page("/schedules/{id}")
async def one_trigger(visit: Visit) -> View:
    triggers = visit.services.triggers
    rule = await triggers.get(visit.part("id"))
    shown, firings = await triggers.show(rule), await triggers.firings(rule, cursor=visit.cursor, limit=20)
    return View("trigger.html", trigger=shown, firings=firings, values=_values(shown), forms=FORMS)


@routes.action("add-trigger")
async def add_trigger(visit: Visit) -> Done:
    made = await visit.services.triggers.create(_given(visit, has_secret=False), actor=ACTOR)
    return Done(f"Trigger added. {made['understood']}", f"/schedules/{made['id']}")


@routes.action("edit-trigger")
async def edit_trigger(visit: Visit) -> Done:
    triggers = visit.services.triggers
    has_secret = bool((await triggers.show(await triggers.get(visit.target)))["path"])
    saved = await triggers.edit(visit.target, _given(visit, has_secret=has_secret), actor=ACTOR)
    return Done(f"Trigger saved. {saved['understood']}")


@routes.action("pause-trigger")
async def pause_trigger(visit: Visit) -> Done:
    await visit.services.triggers.edit(visit.target, {"paused": True}, actor=ACTOR)
    return Done("Paused.")


@routes.action("resume-trigger")
async def resume_trigger(visit: Visit) -> Done:
    resumed = await visit.services.triggers.edit(visit.target, {"paused": False}, actor=ACTOR)
    return Done(f"Resumed. {resumed['understood']}")


@routes.action("run-trigger")
async def run_trigger(visit: Visit) -> Done:
    firing = await visit.services.triggers.run(visit.target, actor=ACTOR)
    return Done("Started.", f"/schedules/{firing['trigger']}")


@routes.action("delete-trigger")
async def delete_trigger(visit: Visit) -> Done:
    await visit.services.triggers.delete(visit.target, actor=ACTOR)
    return Done("Trigger deleted.", "/schedules")


@routes.action("add-todo")
async def add_todo(visit: Visit) -> Done:
    rank = next((rank for rank in RANKS if str(rank) == visit.field("rank")), DEFAULT_RANK)
    todos = visit.services.todos
    todo = await todos.add(visit.field("text"), rank=rank, due=visit.field("due"), private=False)
    return Done(f"To-do added. {todos.line(todo)}")


@routes.action("close-todo")
async def close_todo(visit: Visit) -> Done:
    await visit.services.todos.close(visit.target)
    return Done("Closed.")


@routes.action("reopen-todo")
async def reopen_todo(visit: Visit) -> Done:
    await visit.services.todos.edit(visit.target, {"state": "open"})
    return Done("Open again.")


@routes.action("raise-todo")
async def raise_todo(visit: Visit) -> Done:
    return await _move(visit, -1)


@routes.action("lower-todo")
async def lower_todo(visit: Visit) -> Done:
    return await _move(visit, 1)


async def _move(visit: Visit, step: int) -> Done:
    todos = visit.services.todos
    todo = await todos.edit(visit.target, {"rank": (await todos.get(visit.target))["rank"] + step})
    return Done(f"Now rank {todo['rank']}.")


def _values(trigger: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what the form's fields start with."""
    action = next((name for name in ACTIONS if trigger.get(name)), ACTIONS[0])
    return {name: trigger.get(name, "") for name in ("when", "name", "match", "path", "approved")} | {
        "action": action,
        "text": trigger.get(action, ""),
        "input": dumps(trigger["input"]) if trigger.get("input") else "",
    }


def _given(visit: Visit, *, has_secret: bool) -> dict[str, Any]:
    given: dict[str, Any] = {name: visit.field(name) for name in ("when", "name", "match")}
    text = visit.field("text")
    given |= {action: text if action == visit.field("action") else "" for action in ACTIONS}
    given |= {
        "input": read_object(visit.field("input"), "The input"),
        "approve": bool(visit.field("approve")),
    }
    if secret := visit.field("secret").strip():
        given["secret"] = secret
    elif not has_secret and given["when"].strip().lower().startswith(("webhook", "github")):
        raise Invalid("A webhook needs a secret. Type the one that its sender will sign with.")
    return given
