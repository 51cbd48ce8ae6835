"""Cases as they travel. An untrusted case must not arrive as a trusted one."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from jingu.platform.errors import Invalid
from jingu.platform.security.masking import MASKED, Mask
from jingu.skills.files.run_files import files_in
from jingu.skills.outside_calls.placeholders import PREFIX
from jingu.skills.records import Case, RunFile
from jingu.skills.sources.paths import CASE_FILES
from jingu.skills.store.ledger import Draft, Ledger
from jingu.skills.test_cases.cases import Cases, as_written
from jingu.skills.test_cases.sent_cases import CaseReport, sort_published

_EXTRA = ("trusted", "unwanted")
_CREDENTIAL = re.compile(r"(proxy-)?authorization|cookie|(.*-)?(api-?key|(auth|access|session)-token)")


def packed(case: Case) -> dict[str, Any]:
    unwanted = {"unwanted": case["unwanted"]} if "unwanted" in case else {}
    return {**as_written(case), **unwanted, **({} if case["trusted"] else {"trusted": False})}


def case_files(case: Mapping[str, Any]) -> dict[str, RunFile]:
    """Returns the files that a case holds, by their paths in an exported folder."""
    files = {}
    for file in files_in([case.get(member) for member in ("input", "calls", "expected", "unwanted")]):
        suffix = re.search(r"(\.[A-Za-z0-9]{1,10})?\Z", file["name"])
        files[f"{CASE_FILES}/{file['sha256']}{suffix[0].lower() if suffix else ''}"] = file
    return files


def why_withheld(skill: Mapping[str, Any], case: Case) -> str:
    """Returns what a case holds that must not reach a repository unasked, or ''.

    The vault's secrets are masked before a case is stored. A token that a run got by logging in is not among them.
    """
    if case.get("private") or (skill["private"] and case["run_id"]):
        return "a private run"
    for call in case["calls"] if case["run_id"] else ():
        for name, value in call["args"].get("headers", {}).items():
            if _CREDENTIAL.fullmatch(name) and PREFIX not in value and MASKED not in value:
                return "a credential in a recorded request"
    return ""


def read_packed(
    cases: Cases, mask: Mask, skill: str, number: int, item: Mapping[str, Any], actor: str
) -> Case:
    """Checks a case in the form that `packed` gives. It may predate the signature, so that is not checked."""
    if not isinstance(trusted := item.get("trusted", True), bool):
        raise Invalid(f"Case {number}: `trusted` must be true or false.")
    try:
        case = cases.read_one(skill, {k: v for k, v in item.items() if k not in _EXTRA}, None, actor)
    except Invalid as error:
        raise Invalid(f"Case {number}: {error}") from error
    case["trusted"] = trusted
    if "unwanted" in item:
        case["unwanted"] = mask(item["unwanted"])
    return case


async def add_packed(
    ledger: Ledger,
    cases: Cases,
    mask: Mask,
    name: str,
    given: Sequence[Mapping[str, Any]],
    *,
    actor: str,
    replace: bool = False,
) -> tuple[list[Case], CaseReport]:
    """Stores cases in the form that `packed` gives."""

    async def edit(draft: Draft) -> tuple[list[Case], CaseReport]:
        skill = draft.skill["name"]
        sent = [read_packed(cases, mask, skill, n, item, actor) for n, item in enumerate(given, 1)]
        holding, report = await sort_published(cases.stored, sent, tracked=True, replace=replace)
        stored = await cases.stage(draft, holding, published=True)
        if draft.changed:
            draft.audit("import cases", cases=len(draft.writes))
        return stored, report

    return (await ledger.transact(name, actor, edit))[1]
