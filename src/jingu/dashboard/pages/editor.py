"""Writing a skill: a draft of its text, files, dependencies and permissions, to try and then publish."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast, get_args
from urllib.parse import parse_qsl

from starlette.responses import PlainTextResponse, Response

from jingu.dashboard.case_results import Row
from jingu.dashboard.drafts import Draft
from jingu.dashboard.web import ACTOR, SURFACE, Done, Routes, View, Visit
from jingu.platform.errors import Conflict, Invalid, JinguError, TooLarge
from jingu.platform.values import clip
from jingu.skills.files.run_files import brief
from jingu.skills.records import Kind
from jingu.skills.sources.folders import empty_folder

routes = Routes()
_ROWS = 50


@routes.page("/skills/_new")
@routes.page("/skills/{name}/edit")
async def editor(visit: Visit) -> View:
    return _view(visit, await _draft(visit))


@routes.page("/skills/{name}/installing")
async def installing(visit: Visit) -> Response:
    return PlainTextResponse("\n".join(visit.services.library.publisher.progress(visit.part("name"))[-8:]))


@routes.action("draft")
async def submit(visit: Visit) -> Done | View:
    """The button's `do` is a query string: the step, and what the owner has agreed to so far."""
    draft, do = await _draft(visit), dict(parse_qsl(visit.field("do"), keep_blank_values=True))
    try:
        await _add_files(visit, draft)
        if "keep" in do:
            return _view(visit, draft)
        if not draft.name:
            raise Invalid("Give the skill a name.")
        stored = await visit.services.library.ledger.find(draft.name)
        given = await draft.request(visit.services.platform.blobs, stored["permissions"] if stored else {})
        if "publish" in do:
            return await _publish(visit, draft, given | _agreed(do, stored["version"] if stored else 0))
        if stored and not draft.base:
            raise _name_taken(draft)
        return _view(visit, draft, **await _try(visit, draft, given))
    except JinguError as error:
        view = _view(visit, draft, **_refusal(visit, draft, error))
        view.status = error.status
        return view


async def _draft(visit: Visit) -> Draft:
    """Returns what was posted, or else the live version or a starter."""
    posted = visit.field("_action") == "draft"
    if "name" not in visit.request.path_params:
        kind = cast(Kind, visit.choice("kind", get_args(Kind), "code"))
        main = empty_folder(kind)["main"]
        return (
            Draft.of_form(visit.form, visit.field("name").strip(), kind, main)
            if posted
            else Draft.blank(kind)
        )
    ledger = visit.services.library.ledger
    skill = await ledger.get(visit.part("name"))
    live = await ledger.version(skill)
    if posted:
        return Draft.of_form(visit.form, skill["name"], skill["kind"], live["folder"]["main"])
    return await Draft.of_version(visit.services.platform.blobs, skill["kind"], live, skill["permissions"])


def _view(visit: Visit, draft: Draft, **outcome: Any) -> View:
    blank = {"score": None, "rows": (), "place": None, "conflict": None, "blocked": False}
    return View("editor.html", draft=draft, posted=visit.field("_action") == "draft", **(blank | outcome))


async def _add_files(visit: Visit, draft: Draft) -> None:
    """Adds the uploads, under the typed name or into the typed folder, or else an empty file of that name."""
    platform, path = visit.services.platform, visit.field("new_path").strip()
    for upload in visit.uploads:
        if len(upload.data) > (limit := platform.limits.attachment_bytes):
            raise TooLarge(f"{clip(upload.name, 200)} is over {limit:,} bytes (JINGU_MAX_ATTACHMENT_BYTES).")
        renamed = path and not path.endswith("/") and len(visit.uploads) == 1
        place = path if renamed else f"{path.rstrip('/')}/{upload.name}".lstrip("/")
        await draft.add_file(platform.blobs, place, upload.data)
    if path and not visit.uploads:
        await draft.add_file(platform.blobs, path, None)


def _agreed(do: Mapping[str, str], live: int) -> dict[str, Any]:
    """A choice in a conflict holds only for the version that the owner was shown."""
    agreed: dict[str, Any] = {"force": "anyway" in do, "overwrite": do.get("overwrite") == str(live)}
    return agreed | ({"base_version": live} if do.get("merged") == str(live) else {})


async def _publish(visit: Visit, draft: Draft, given: Mapping[str, Any]) -> Done:
    given = {**given, "surface": SURFACE}
    try:
        skill, _ = await visit.services.library.publisher.publish(draft.name, given, actor=ACTOR)
    except Conflict:
        if draft.base:
            raise
        raise _name_taken(draft) from None
    receipt, number = skill["published"], skill["version"]
    same = receipt["outcome"] in ("unchanged", "stale")
    said = (
        f"Saved. It needed no new version, so version {number} is live."
        if same
        else f"Published version {number}."
    )
    return Done(said, f"/skills/{skill['name']}", receipt["notes"])


def _name_taken(draft: Draft) -> Conflict:
    return Conflict(f"There is a skill named {draft.name} already. Choose another name, or edit that skill.")


async def _try(visit: Visit, draft: Draft, given: Mapping[str, Any]) -> dict[str, Any]:
    score = await visit.services.evaluations.try_draft(draft.name, given, actor=ACTOR)
    results = sorted(score["results"], key=lambda result: (False, None, True).index(result["passed"]))
    rows = [
        Row(
            r["case"],
            r["input"],
            r["expected"],
            r["passed"],
            r["error"] or brief(r["output"]),
            draft.place(r["file"], r["line"]),
        )
        for r in results[:_ROWS]
    ]
    return {"score": score, "rows": rows}


def _refusal(visit: Visit, draft: Draft, error: JinguError) -> dict[str, Any]:
    extra, mask = error.extra, visit.services.platform.mask
    failures = mask(extra.get("failures", []))
    return {
        "refusal": mask(str(error)),
        "conflict": mask(extra) if extra.get("confirm") else None,
        "blocked": bool(failures),
        "rows": [
            Row(f["id"], f["input"], f["expected"], False, f["got"], draft.place(f["file"], f["line"]))
            for f in failures
        ],
        "place": None if failures else draft.place(extra.get("file"), extra.get("line")),
    }
