"""A skill's cases: listing, adding, editing and retiring."""

from __future__ import annotations

from typing import Any

from jingu.dashboard import inputs
from jingu.dashboard.pages.skills import skill_of
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.platform.errors import Invalid
from jingu.skills.publishing.catalog import SkillView
from jingu.skills.sources.code import Code
from jingu.skills.test_cases.cases import OUTCOMES, as_written
from jingu.skills.test_cases.untyped_answers import answers_with_text, is_unclear, preview_answers

routes = Routes()
_FAILURES = 50


@routes.page("/skills/{name}/cases")
async def cases(visit: Visit) -> View:
    skill, state = await skill_of(visit), visit.choice("state", ["retired"], "active")
    library = visit.services.library
    page = await library.cases.page(skill["name"], state=state, cursor=visit.cursor)
    stored, active = await library.ledger.get(skill["name"]), await library.cases.active(skill["name"])
    tally = await visit.checks.results(stored, Code.of(await library.ledger.version(stored)), active)
    listed = page.items
    if state == "active":
        # Failing cases lead the first page.
        failed = [] if visit.cursor else [case for case in active if tally.passed(case) is False][:_FAILURES]
        leading = {case["id"] for case in failed}
        listed = failed + [case for case in listed if case["id"] not in leading]
    blank = dict.fromkeys(skill.get("input_schema", {}).get("required", ()), "…")
    return View(
        "cases.html",
        skill=skill,
        state=state,
        page=page,
        tally=tally,
        rows=[(case, await tally.row(visit.services.platform.blobs, case)) for case in listed],
        example=inputs.as_json(blank),
    )


@routes.page("/skills/{name}/cases/{id}")
async def one_case(visit: Visit) -> View:
    library, skill = visit.services.library, await skill_of(visit)
    case = await library.cases.get(await library.ledger.get(skill["name"]), visit.part("id"))
    written = as_written(case)
    outcome = next(name for name in OUTCOMES if name in written)
    given = inputs.as_json(case["input"])
    demand = inputs.as_json(written[outcome]) if outcome == "expected" else written[outcome]
    editable = max(len(given), len(demand)) <= inputs.EDITABLE
    return View(
        "case.html",
        skill=skill,
        case=case,
        given=given,
        outcome=outcome,
        demand=demand,
        editable=editable,
        history=(await library.cases.history(skill["name"], case["id"])).items,
    )


@routes.action("add-case")
async def add_case(visit: Visit) -> Done:
    library = visit.services.library
    skill = await library.catalog.get(visit.target)
    await library.cases.add(
        skill["name"], [await _read(visit, skill)], actor=ACTOR, replace=bool(visit.confirmed)
    )
    return Done("Case replaced." if visit.confirmed else "Case added.", f"/skills/{skill['name']}/cases")


@routes.action("edit-case")
async def edit_case(visit: Visit) -> Done:
    library = visit.services.library
    skill = await library.catalog.get(visit.target)
    case = await library.cases.get(await library.ledger.get(skill["name"]), visit.field("case"))
    given = await _read(visit, skill)
    if inputs.as_json(given["input"]) == inputs.as_json(case["input"]):
        del given["input"]
    await library.cases.edit(skill["name"], case["id"], given, actor=ACTOR, replace=bool(visit.confirmed))
    return Done("Case saved.", f"/skills/{skill['name']}/cases")


@routes.action("retire-case")
async def retire_case(visit: Visit) -> Done:
    await visit.services.library.cases.retire(visit.target, visit.field("case"), actor=ACTOR)
    return Done("Case retired. To bring it back, open it under Retired and save it.")


@routes.action("restore-case")
async def restore_case(visit: Visit) -> Done:
    await visit.services.library.cases.restore(visit.target, visit.field("earlier"), actor=ACTOR)
    return Done("The earlier value holds again.")


async def _read(visit: Visit, skill: SkillView) -> dict[str, Any]:
    outcome, text = visit.field("outcome"), visit.field("demand").strip()
    given = inputs.read_object(visit.field("input"), "The input")
    if outcome not in OUTCOMES or not text:
        raise Invalid('Say what must come out: a value ("" for empty text), an error\'s name, or criteria.')
    demand = inputs.read_value(text, skill.get("output_schema", {})) if outcome == "expected" else text
    case = {"input": given, outcome: demand}
    if is_unclear(skill, demand):
        publisher = visit.services.library.publisher
        tried = await publisher.preview(skill["name"], {"cases": [case], "replace_cases": True}, actor=ACTOR)
        if answers_with_text(preview_answers(tried["cases"])):
            case[outcome] = text
    return case
