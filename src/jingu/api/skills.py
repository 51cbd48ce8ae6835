"""Routes for skills, their versions and their cases."""

from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from pydantic import Field

from jingu.api.http import json_response, services_of
from jingu.api.routing import Body, Cursor, Limit, router
from jingu.platform.store import Page
from jingu.skills.publishing.catalog import SkillView
from jingu.skills.publishing.publisher import Preview
from jingu.skills.records import Case, EarlierCase, Kind, Policy, Status, Version

routes = router("Skills")
_CASES = "Each is `{input, expected | raises | criteria, calls?, now?, seed?}`."


class _Settings(Body):
    description: str | None = Field(None, description="By default, the docstring.")
    permissions: dict[str, Any] | None = Field(None, examples=[{"hosts": ["api.example.com"], "state": True}])
    policy: Policy | None = None
    private: bool | None = Field(None, description="Its data reaches no remote model and no message.")
    timeout_s: float | None = None
    project: str | None = Field(None, description="Empty for a global skill.")


class Configure(_Settings):
    status: Status | None = None


class Publish(_Settings):
    source: str | None = Field(None, examples=["def run(a: int, b: int) -> int:\n    return a + b\n"])
    markdown: str | None = Field(None, description="A playbook's SKILL.md, in place of `source`.")
    prompt: str | None = Field(
        None, description="Markdown with `{{ name }}` placeholders, in place of `source`."
    )
    entry: str | None = None
    main: str | None = Field(None, description="The file name of `source`. By default, `skill.py`.")
    files: dict[str, Any] | None = Field(
        None,
        description="The other files by path, replaced as a whole. Each is text, `{base64}`, the `{id}` of an "
        "upload or the `{sha256}` of stored content. An object may add `executable`.",
    )
    dependencies: list[str] | None = Field(None, examples=[["pandas>=2"]])
    cases: list[dict[str, Any]] | None = Field(None, description=_CASES)
    base_version: int | None = Field(
        None,
        description="The version that this is an edit of, or 0 for a new skill. By default it is inferred.",
    )
    merge: bool = Field(
        False, description="Merge with your own edits since `base_version` too, as with fixes."
    )
    started_from: int | None = Field(
        None, description="The version that the copy began as, if it may have been published since."
    )
    surface: str | None = Field(
        None,
        pattern=r"^[\w .-]{1,60}$",
        description="Where this is sent from, such as `a notebook`. Edits from other surfaces are kept, as fixes are.",
    )
    force: bool = Field(False, description="Publish even if it fails cases.")
    overwrite: bool | None = Field(
        None, description="Drop the fixes and edits that the copy lacks. By default, `force`."
    )
    replace_cases: bool = Field(
        False, description="The cases replace later corrections, and revive retired ones."
    )


class AddCases(Body):
    cases: list[dict[str, Any]] = Field(description=_CASES)
    replace: bool = Field(
        False, description="Confirms that trusted cases for these inputs are to be replaced."
    )


class EditCase(Body):
    input: dict[str, Any] | None = None
    expected: Any = None
    raises: str | None = None
    criteria: str | None = None
    calls: list[dict[str, Any]] | None = None
    now: float | str | None = None
    seed: int | None = None
    replace: bool = Field(False, description="Confirms that the case for the new input is to be replaced.")


class Restore(Body):
    version: int


@routes.get("/skills")
async def list_skills(
    request: Request,
    status: Status | None = None,
    kind: Kind | None = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[SkillView]:
    """Lists skills by name. Archived skills are listed only when asked for."""
    catalog = services_of(request).library.catalog
    return await catalog.page(status=status or "", kind=kind or "", cursor=cursor, limit=limit)


@routes.put("/skills/{name}", response_model=SkillView, responses={201: {"description": "Created"}})
async def publish_skill(request: Request, name: str, body: Publish) -> Response:
    """Publishes a skill. Omitted members are kept, cases are added, and an unchanged folder makes no version.

    A copy that predates a fix is merged with it, as `published` says. 409, with both diffs, if it cannot be.
    """
    skill, created = await services_of(request).library.publisher.publish(name, body.given(), actor="owner")
    return json_response(skill, 201 if created else 200)


@routes.post("/skills/{name}/preview")
async def preview_skill(request: Request, name: str, body: Publish) -> Preview:
    """Tries a source on the cases and on stored runs. Nothing is stored."""
    return await services_of(request).library.publisher.preview(name, body.given(), actor="owner")


@routes.get("/skills/{name}/progress")
async def publish_progress(request: Request, name: str) -> dict[str, Any]:
    """Returns the `lines` of install progress, while this server is publishing or previewing the skill."""
    return {"lines": services_of(request).library.publisher.progress(name)}


@routes.get("/skills/{name}")
async def get_skill(request: Request, name: str) -> SkillView:
    return await services_of(request).library.catalog.get(name)


@routes.patch("/skills/{name}")
async def configure_skill(request: Request, name: str, body: Configure) -> SkillView:
    """Changes settings, or disables, archives or revives the skill."""
    return await services_of(request).library.catalog.configure(name, body.given(), actor="owner")


@routes.delete("/skills/{name}")
async def archive_skill(request: Request, name: str) -> SkillView:
    """Hides the skill and stops it. Nothing is erased."""
    return await services_of(request).library.catalog.configure(name, {"status": "archived"}, actor="owner")


@routes.get("/skills/{name}/versions")
async def list_versions(
    request: Request, name: str, cursor: Cursor = None, limit: Limit = 50
) -> Page[Version]:
    return await services_of(request).library.ledger.versions(name, cursor=cursor, limit=limit)


@routes.get("/skills/{name}/versions/{number}")
async def get_version(request: Request, name: str, number: int) -> Version:
    ledger = services_of(request).library.ledger
    return await ledger.version(await ledger.get(name), number)


@routes.post("/skills/{name}/restore")
async def restore_version(request: Request, name: str, body: Restore) -> SkillView:
    """Makes any version live again."""
    return await services_of(request).library.catalog.restore(name, body.version, actor="owner")


@routes.get("/skills/{name}/stats")
async def skill_stats(
    request: Request, name: str, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> dict[str, Any]:
    """Runs by grade, under `days` for each day and under `versions` for each version."""
    services = services_of(request)
    name, stats = (await services.library.ledger.get(name))["name"], services.library.stats
    await services.watch.sweep()
    return {"days": await stats.by_day(days, name), "versions": await stats.by_version(name, days)}


@routes.get("/skills/{name}/cases")
async def list_cases(
    request: Request,
    name: str,
    state: Literal["active", "retired"] = "active",
    cursor: Cursor = None,
    limit: Limit = 200,
) -> Page[Case]:
    return await services_of(request).library.cases.page(name, state=state, cursor=cursor, limit=limit)


@routes.post("/skills/{name}/cases")
async def add_cases(request: Request, name: str, body: AddCases) -> Page[Case]:
    """Stores cases as trusted, passing or not. 409 if one would replace a trusted case, unless `replace` is set."""
    return Page(
        await services_of(request).library.cases.add(name, body.cases, actor="owner", replace=body.replace)
    )


@routes.patch("/skills/{name}/cases/{case_id}")
async def edit_case(request: Request, name: str, case_id: str, body: EditCase) -> Case:
    """Changes the members given, and makes the case active and trusted."""
    given = {member: value for member, value in body.given().items() if member != "replace"}
    return await services_of(request).library.cases.edit(
        name, case_id, given, actor="owner", replace=body.replace
    )


@routes.delete("/skills/{name}/cases/{case_id}")
async def retire_case(request: Request, name: str, case_id: str) -> Case:
    return await services_of(request).library.cases.retire(name, case_id, actor="owner")


@routes.get("/skills/{name}/case-history")
async def case_history(
    request: Request, name: str, case: str = "", cursor: Cursor = None, limit: Limit = 200
) -> Page[EarlierCase]:
    """Lists what cases were before they were replaced, edited or retired, newest first. `case` picks one."""
    return await services_of(request).library.cases.history(name, case, cursor=cursor, limit=limit)


@routes.post("/skills/{name}/case-history/{entry_id}/restore")
async def restore_case(request: Request, name: str, entry_id: str) -> Case:
    """Makes an earlier value active and trusted. The value that it replaces joins the history."""
    return await services_of(request).library.cases.restore(name, entry_id, actor="owner")
