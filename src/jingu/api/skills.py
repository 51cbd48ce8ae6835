"""Routes for skills, their versions and their cases."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from jingu.api import bodies
from jingu.api.http import answer, services_of
from jingu.api.routing import Cursor, Limit, Listing, router
from jingu.platform.store import Page
from jingu.skills.catalog import SkillView
from jingu.skills.publisher import Preview
from jingu.skills.records import Case, Kind, Status, Version

routes = router("Skills")


@routes.get("/skills", response_model=Listing[SkillView])
async def list_skills(
    request: Request,
    status: Status | None = None,
    kind: Kind | None = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Response:
    """By name. Archived skills are listed only when asked for."""
    catalog = services_of(request).library.catalog
    return answer(await catalog.page(status=status or "", kind=kind or "", cursor=cursor, limit=limit))


@routes.put("/skills/{name}", response_model=SkillView, responses={201: {"description": "Created"}})
async def publish_skill(request: Request, name: str, body: bodies.Publish) -> Response:
    """Omitted members are kept, cases are added, and an unchanged folder makes no version."""
    skill, created = await services_of(request).library.publisher.publish(name, body.given(), actor="owner")
    return answer(skill, 201 if created else 200)


@routes.post("/skills/{name}/preview", response_model=Preview)
async def preview_skill(request: Request, name: str, body: bodies.Publish) -> Response:
    """Tries a source on the cases and on stored runs. Nothing is stored."""
    return answer(await services_of(request).library.publisher.preview(name, body.given(), actor="owner"))


@routes.get("/skills/{name}/progress")
async def publish_progress(request: Request, name: str) -> Response:
    """The `lines` of install progress, while this server is publishing or previewing the skill."""
    return answer({"lines": services_of(request).library.publisher.progress(name)})


@routes.get("/skills/{name}", response_model=SkillView)
async def get_skill(request: Request, name: str) -> Response:
    return answer(await services_of(request).library.catalog.get(name))


@routes.patch("/skills/{name}", response_model=SkillView)
async def configure_skill(request: Request, name: str, body: bodies.Configure) -> Response:
    """Changes settings, or disables, archives or revives the skill."""
    return answer(await services_of(request).library.catalog.configure(name, body.given(), actor="owner"))


@routes.delete("/skills/{name}", response_model=SkillView)
async def archive_skill(request: Request, name: str) -> Response:
    """Hides the skill and stops it. Nothing is erased."""
    return answer(
        await services_of(request).library.catalog.configure(name, {"status": "archived"}, actor="owner")
    )


@routes.get("/skills/{name}/versions", response_model=Listing[Version])
async def list_versions(request: Request, name: str, cursor: Cursor = None, limit: Limit = 50) -> Response:
    return answer(await services_of(request).library.catalog.versions(name, cursor=cursor, limit=limit))


@routes.get("/skills/{name}/versions/{number}", response_model=Version)
async def get_version(request: Request, name: str, number: int) -> Response:
    ledger = services_of(request).library.ledger
    return answer(await ledger.version(await ledger.get(name), number))


@routes.post("/skills/{name}/restore", response_model=SkillView)
async def restore_version(request: Request, name: str, body: bodies.Restore) -> Response:
    """Makes any version live again."""
    return answer(await services_of(request).library.catalog.restore(name, body.version, actor="owner"))


@routes.get("/skills/{name}/stats")
async def skill_stats(
    request: Request, name: str, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> Response:
    """Runs by grade, under `days` for each day and under `versions` for each version."""
    services = services_of(request)
    name, stats = (await services.library.ledger.get(name))["name"], services.library.stats
    await services.watch.sweep()
    return answer({"days": await stats.by_day(days, name), "versions": await stats.by_version(name, days)})


@routes.get("/skills/{name}/cases", response_model=Listing[Case])
async def list_cases(
    request: Request,
    name: str,
    state: Literal["active", "retired"] = "active",
    cursor: Cursor = None,
    limit: Limit = 200,
) -> Response:
    return answer(
        await services_of(request).library.cases.page(name, state=state, cursor=cursor, limit=limit)
    )


@routes.post("/skills/{name}/cases", response_model=Listing[Case])
async def add_cases(request: Request, name: str, body: bodies.AddCases) -> Response:
    """Stored as trusted, passing or not. Each replaces a case with the same input and recording."""
    return answer(Page(await services_of(request).library.cases.add(name, body.cases, actor="owner")))


@routes.patch("/skills/{name}/cases/{case_id}", response_model=Case)
async def edit_case(request: Request, name: str, case_id: str, body: bodies.EditCase) -> Response:
    """Changes the members given, and makes the case active and trusted."""
    return answer(await services_of(request).library.cases.edit(name, case_id, body.given(), actor="owner"))


@routes.delete("/skills/{name}/cases/{case_id}", response_model=Case)
async def retire_case(request: Request, name: str, case_id: str) -> Response:
    return answer(await services_of(request).library.cases.retire(name, case_id, actor="owner"))
