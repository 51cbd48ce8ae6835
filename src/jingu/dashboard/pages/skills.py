"""The list of skills, and one skill: trying it, its versions, its improvement and its settings."""

from __future__ import annotations

import shlex
from typing import Any, get_args

from jingu.dashboard import charts, inputs, permission_fields
from jingu.dashboard.error_places import place_of_run
from jingu.dashboard.folder_diff import compare_folders
from jingu.dashboard.web import ACTOR, SURFACE, Done, Routes, View, Visit, version_number
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.values import clip, fingerprint, read_typed
from jingu.reports.checkup import full_runtime_warning
from jingu.skills.execution.scripts import scripts_of
from jingu.skills.publishing.catalog import SkillView
from jingu.skills.records import Folder, Kind, Policy, Skill, Status
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import as_text

routes = Routes()
_PAGE = 50
_FAILURES, _LATEST_RUNS = 3, 20


async def skill_of(visit: Visit) -> SkillView:
    return await visit.services.library.catalog.get(visit.part("name"))


@routes.page("/skills")
async def skills(visit: Visit) -> View:
    library, failing = visit.services.library, set(await visit.services.watch.health.failing())
    page = await library.catalog.search(
        visit.query("q"),
        status=visit.choice("status", get_args(Status)),
        kind=visit.choice("kind", get_args(Kind)),
        among=failing if visit.choice("status", ["failing"]) else None,
        cursor=visit.cursor,
        limit=_PAGE,
    )
    week = await library.stats.last_week([skill["name"] for skill in page.items])
    return View("skills.html", page=page, failing=failing, week=week)


@routes.page("/skills/{name}")
async def one_skill(visit: Visit) -> View:
    library, skill = visit.services.library, await skill_of(visit)
    run = await library.runs.poll(visit.query("run")) if visit.query("run") else None
    stored = await library.ledger.get(skill["name"])
    code = Code.of(await library.ledger.version(stored, skill["version"]))
    folder = code.folder
    given, warning = run["input"] if run else {}, ""
    if folder["runtime"] == "full":
        warning = full_runtime_warning(library.sandbox)
    return View(
        "skill.html",
        **await _opened_file(visit, folder),
        skill=skill,
        warning=warning,
        run=run,
        place=await place_of_run(library, visit.services.platform.blobs, run),
        **await _failures(visit, stored, code),
        fields=inputs.fields(skill.get("input_schema", {}), given),
        script=_script_form(folder, given) if skill["kind"] == "playbook" else None,
        success=charts.success(await library.stats.by_day(30, skill["name"])),
        by_version=await library.stats.by_version(skill["name"]),
    )


async def _failures(visit: Visit, skill: Skill, code: Code) -> dict[str, Any]:
    """Returns the cases and the latest runs that the live version fails."""
    library, blobs = visit.services.library, visit.services.platform.blobs
    cases = await library.cases.active(skill["name"])
    tally = await visit.checks.results(skill, code, cases)
    failed = [case for case in cases if tally.passed(case) is False]
    latest = await library.runs.page(skill=skill["name"], version=skill["version"], limit=_LATEST_RUNS)
    # One example is enough for an input.
    told = {fingerprint(case["input"]) for case in failed}
    bad = {fingerprint(run["input"]): run for run in latest.items if run["grade"] in ("bad", "environment")}
    runs = [run for key, run in bad.items() if key not in told]
    return {
        "tally": tally,
        "failed_cases": [await tally.row(blobs, case) for case in failed[:_FAILURES]],
        "failed_runs": [(run, await place_of_run(library, blobs, run)) for run in runs[:_FAILURES]],
    }


async def _opened_file(visit: Visit, folder: Folder) -> dict[str, Any]:
    """Returns the folder, the file of it that `?file=` names, and that file's text."""
    if not (path := visit.request.query_params.get("file", "")):
        return {"folder": folder, "file": None}
    for file in folder["files"]:
        if file["path"] == path:
            data = await visit.services.platform.blobs.read(file["sha256"])
            return {"folder": folder, "file": file, "text": as_text(data)}
    raise NotFound(f"This version has no file {clip(path, 200)!r}.")


def _script_form(folder: Folder, given: dict[str, Any]) -> dict[str, Any] | None:
    """Returns what fills the form for a playbook's scripts, or None if it has none."""
    paths = scripts_of(folder)
    if not paths:
        return None
    return {
        "options": [(path, path) for path in paths],
        "path": given.get("script", ""),
        "args": shlex.join(map(str, given.get("args", ()))),
        "stdin": stdin if len(stdin := given.get("stdin", "")) <= inputs.EDITABLE else "",
        "files": inputs.file_field("files", "Files", given.get("files"), several=True, required=False),
    }


@routes.action("run-script")
async def run_script(visit: Visit) -> Done:
    try:
        args = shlex.split(visit.field("args"))
    except ValueError as error:
        raise Invalid(f"The arguments cannot be read: {error}.") from None
    given = {"args": args, "stdin": visit.field("stdin"), "files": await inputs.read_files(visit, "files")}
    invoker = visit.services.library.invoker
    run = await invoker.run_script(
        CallContext(ACTOR, "skill", private=False), visit.target, visit.field("script"), given
    )
    return Done(to=f"/skills/{run['skill']}?run={run['id']}#try")


@routes.action("try")
async def try_it(visit: Visit) -> Done:
    library = visit.services.library
    skill = await library.catalog.get(visit.target)
    given = await inputs.read_fields(skill.get("input_schema", {}), visit)
    run = await library.invoker.invoke(CallContext(ACTOR, "skill", private=False), skill["name"], given)
    return Done(to=f"/skills/{skill['name']}?run={run['id']}#try")


@routes.page("/skills/{name}/versions")
async def versions(visit: Visit) -> View:
    library, skill = visit.services.library, await skill_of(visit)
    return View(
        "versions.html",
        skill=skill,
        page=await library.ledger.versions(skill["name"], cursor=visit.cursor),
        by_version=await library.stats.by_version(skill["name"]),
    )


@routes.page("/skills/{name}/versions/{number}")
async def one_version(visit: Visit) -> View:
    ledger, skill = visit.services.library.ledger, await skill_of(visit)
    stored = await ledger.get(skill["name"])
    version = await ledger.version(stored, version_number(visit.part("number")))
    live = await ledger.version(stored, skill["version"])
    diffs = await compare_folders(
        visit.services.platform.blobs, live["text"], live["folder"], version["text"], version["folder"]
    )
    opened = await _opened_file(visit, version["folder"])
    return View("version.html", skill=skill, version=version, diffs=diffs, **opened)


@routes.action("restore")
async def restore(visit: Visit) -> Done:
    number = version_number(visit.field("version"))
    skill = await visit.services.library.catalog.restore(visit.target, number, actor=ACTOR, surface=SURFACE)
    return Done(f"{skill['name']} runs version {skill['version']}.", notes=skill["published"]["notes"])


@routes.page("/skills/{name}/improvement")
async def improvement(visit: Visit) -> View:
    improver, skill = visit.services.improver, await skill_of(visit)
    return View(
        "improvement.html",
        skill=skill,
        why=await improver.why(skill["name"]),
        page=await improver.changes.page(skill=skill["name"], cursor=visit.cursor, limit=20),
    )


@routes.action("improve")
async def improve(visit: Visit) -> Done:
    outcome = await visit.services.improver.improve(visit.target)
    return Done(outcome.reason, f"/changes/{outcome.change['id']}" if outcome.change else "")


@routes.page("/skills/{name}/settings")
async def settings(visit: Visit) -> View:
    skill = await skill_of(visit)
    return View(
        "settings.html",
        skill=skill,
        permissions=permission_fields.fill(skill["permissions"]),
        default_timeout=visit.services.platform.limits.timeout_s,
    )


@routes.action("configure")
async def configure(visit: Visit) -> Done:
    catalog, timeout = visit.services.library.catalog, visit.field("timeout_s").strip()
    given = {
        "policy": _one_of(visit, "policy", get_args(Policy)),
        "private": bool(visit.field("private")),
        "timeout_s": read_typed(timeout) if timeout else None,
    }
    if timeout and type(given["timeout_s"]) not in (int, float):
        raise Invalid(f"The time limit must be a number of seconds, not {clip(timeout, 40)!r}.")
    # Sent back unchanged, a description would stop following the docstring.
    if inputs.edited(visit.field("description"), (await catalog.get(visit.target))["description"]):
        given["description"] = visit.field("description").strip()
    await catalog.configure(visit.target, given, actor=ACTOR)
    return Done("Settings saved.")


@routes.action("permit")
async def permit(visit: Visit) -> Done:
    permissions = permission_fields.read(visit.form)
    await visit.services.library.catalog.configure(visit.target, {"permissions": permissions}, actor=ACTOR)
    return Done("Permissions saved.")


@routes.action("status")
async def set_status(visit: Visit) -> Done:
    given = {"status": _one_of(visit, "status", get_args(Status))}
    skill = await visit.services.library.catalog.configure(visit.target, given, actor=ACTOR)
    return Done(f"{skill['name']} is {skill['status']}.")


def _one_of(visit: Visit, name: str, options: tuple[str, ...]) -> str:
    if visit.field(name) not in options:
        raise Invalid(f"The {name} must be one of: {', '.join(options)}.")
    return visit.field(name)
