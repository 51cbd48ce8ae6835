"""A skill's cases: listing, adding, editing and retiring."""

from __future__ import annotations

from typing import Any

from jingu.dashboard import inputs
from jingu.dashboard.pages.skills import skill_of
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.platform.errors import Invalid
from jingu.skills.publishing.catalog import SkillView
from jingu.skills.test_cases.cases import OUTCOMES, as_written

routes = Routes()


@routes.page("/skills/{name}/cases")
async def cases(visit: Visit) -> View:
    skill, state = await skill_of(visit), visit.choice("state", ["retired"], "active")
    page = await visit.services.library.cases.page(skill["name"], state=state, cursor=visit.cursor)
    blank = dict.fromkeys(skill.get("input_schema", {}).get("required", ()), "…")
    return View("cases.html", skill=skill, state=state, page=page, example=inputs.as_json(blank))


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
        "case.html", skill=skill, case=case, given=given, outcome=outcome, demand=demand, editable=editable
    )


@routes.action("add-case")
async def add_case(visit: Visit) -> Done:
    library = visit.services.library
    skill = await library.catalog.get(visit.target)
    await library.cases.add(skill["name"], [_read(visit, skill)], actor=ACTOR)
    return Done("Case added.", f"/skills/{skill['name']}/cases")


@routes.action("edit-case")
async def edit_case(visit: Visit) -> Done:
    library = visit.services.library
    skill = await library.catalog.get(visit.target)
    case = await library.cases.get(await library.ledger.get(skill["name"]), visit.field("case"))
    given = _read(visit, skill)
    if inputs.as_json(given["input"]) == inputs.as_json(case["input"]):
        del given["input"]
    await library.cases.edit(skill["name"], case["id"], given, actor=ACTOR)
    return Done("Case saved.", f"/skills/{skill['name']}/cases")


@routes.action("retire-case")
async def retire_case(visit: Visit) -> Done:
    await visit.services.library.cases.retire(visit.target, visit.field("case"), actor=ACTOR)
    return Done("Case retired. To bring it back, open it under Retired and save it.")


def _read(visit: Visit, skill: SkillView) -> dict[str, Any]:
    outcome, text = visit.field("outcome"), visit.field("demand").strip()
    given = inputs.read_object(visit.field("input"), "The input")
    if outcome not in OUTCOMES or not text:
        raise Invalid('Say what must come out: a value ("" for empty text), an error\'s name, or criteria.')
    demand = inputs.read_value(text, skill.get("output_schema", {})) if outcome == "expected" else text
    return {"input": given, outcome: demand}
