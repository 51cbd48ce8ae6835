"""Changes: the list, one change with its evidence, and the past runs that it affects."""

from __future__ import annotations

from typing import get_args

from jingu.dashboard.folder_diff import compare_folders
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.improver.significance import dollars
from jingu.platform.store import Page
from jingu.skills.records import Change, ChangeState

routes = Routes()
_REPLAYED = 50


@routes.page("/changes")
async def changes(visit: Visit) -> View:
    services, name = visit.services, visit.query("skill").lower()
    state = visit.choice("state", ("open", *get_args(ChangeState)))
    page: Page[Change] = Page()
    if not name or await services.library.ledger.find(name):
        page = await services.improver.changes.page(skill=name, state=state, cursor=visit.cursor)
    return View("changes.html", page=page)


@routes.page("/changes/{id}")
async def one_change(visit: Visit) -> View:
    services = visit.services
    change = await services.improver.changes.get(visit.part("id"))
    skill = await services.library.ledger.get(change["skill"])
    before = await services.library.ledger.version(skill, change["base_version"])
    asked = await services.platform.decisions.page(skill=skill["name"])
    return View(
        "change.html",
        change=change,
        skill=skill,
        diffs=await compare_folders(
            services.platform.blobs, before["text"], before["folder"], change["source"], change["folder"]
        ),
        dollars=dollars,
        questions=[d for d in reversed(asked.items) if d["id"] in change["evidence"]["questions"]],
    )


@routes.page("/changes/{id}/affected")
async def affected(visit: Visit) -> View:
    changes = visit.services.improver.changes
    change = await changes.get(visit.part("id"))
    page = await changes.affected(change["id"], cursor=visit.cursor, limit=_REPLAYED)
    return View("affected.html", change=change, page=page, replayed=_REPLAYED)


@routes.action("adopt")
async def adopt(visit: Visit) -> Done:
    change = await visit.services.improver.changes.adopt(visit.target, actor=ACTOR)
    return Done(f"Adopted. {await _live(visit, change)}")


@routes.action("revert")
async def revert(visit: Visit) -> Done:
    changes, reason = visit.services.improver.changes, visit.field("reason")
    change = await changes.revert(visit.target, reason, actor=ACTOR, confirm=bool(visit.confirmed))
    return Done(f"Reverted. {await _live(visit, change)}")


async def _live(visit: Visit, change: Change) -> str:
    skill = await visit.services.library.ledger.get(change["skill"])
    return f"{skill['name']} runs version {skill['version']}."
