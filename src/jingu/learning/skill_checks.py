"""Checks a new skill, which has no earlier version to compare with. Testing has no side effect."""

from __future__ import annotations

import ast
from asyncio import to_thread
from dataclasses import dataclass
from typing import Any, cast

from jingu.improver.inspection import capabilities_used, swallowed_error
from jingu.improver.needs import no_needs
from jingu.improver.packages import new_packages
from jingu.improver.probes import derive_inputs
from jingu.improver.syntax import docstrings, parse
from jingu.judge.reflection import could_not_start
from jingu.learning.records import AUTHOR
from jingu.platform.errors import Invalid, Unavailable
from jingu.platform.values import show
from jingu.sandbox.signature import read_signature
from jingu.sandbox.types import Refused
from jingu.skills.execution.replay import result_of, scenario_of, wanted
from jingu.skills.library import Library
from jingu.skills.outside_calls.permissions import grants, read_permissions
from jingu.skills.records import Case, Needs, Permissions, Skill
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import empty_folder

LEAST_CASES, MOST_CASES = 2, 12
_OTHER_INPUTS = 20
_HTTP = ("hosts", "private_hosts", "methods", "secrets")


@dataclass(frozen=True)
class CheckedSkill:
    code: Code
    permissions: Permissions
    """Only those that it uses."""
    cases: list[Case]
    needs: Needs


async def check_new_skill(
    library: Library, name: str, source: str, permissions: Any, given: Any, agreed: list[str] | None = None
) -> CheckedSkill:
    """Checks a new skill. One that needs a package which is not well known is run only once that is `agreed`.

    Raises `Invalid` or `TooLarge` with what to mend, and `Unavailable` if an install fails.
    """
    if not isinstance(permissions or {}, dict):
        raise Invalid("`permissions` must be an object.")
    asked = read_permissions(permissions or {})
    # Building and replaying read only these members, and nothing is stored yet.
    skill = cast(
        Skill, {"name": name, "kind": "code", "permissions": asked, "timeout_s": None, "private": False}
    )
    try:
        code, needs = await _build(library, skill, source, agreed)
    except (Invalid, Refused) as error:
        raise Invalid(f"It does not compile: {error}") from error
    used = await to_thread(capabilities_used, code.text, code.signature["entry"])
    if lacking := sorted(name for name in used if not grants(asked, name)):
        raise Invalid(f"It uses ctx.{lacking[0]}, which `permissions` does not allow.")
    if not isinstance(given, list) or len(given) > MOST_CASES:
        raise Invalid(f"Give `cases` as a list of {LEAST_CASES} to {MOST_CASES} cases.")
    cases = library.cases.read(name, given, code.signature, AUTHOR)
    least = LEAST_CASES if code.signature["input"].get("properties") else 1
    if sum("expected" in case for case in cases) < least or any("criteria" in case for case in cases):
        raise Invalid(f"Give at least {least} different cases with `expected`, and none with `criteria`.")
    await to_thread(_check_honesty, code)
    if needs["uninstalled"]:
        return CheckedSkill(code, asked, cases, needs)
    if failure := await first_failure(library, skill, code, cases):
        raise Invalid(failure)
    if await _only_repeats(library, skill, code, cases):
        raise Invalid("It pastes the answers to its cases in, and gives no other. Work the answer out.")
    if needs["full"]:
        # What libraries do shows only in the calls that they make.
        for case in cases:
            used |= {call["capability"] for call in (await library.replayer.run(skill, code, case)).calls}
    kept = {key: value for key, value in asked.items() if ("http" if key in _HTTP else key) in used}
    return CheckedSkill(code, cast(Permissions, kept), cases, needs)


async def _build(library: Library, skill: Skill, source: str, agreed: list[str] | None) -> tuple[Code, Needs]:
    text, folder, needs = library.builder.check_text(source), empty_folder(), no_needs()
    packages = await to_thread(new_packages, {}, folder, {folder["main"]: text}, [folder["main"]])
    if packages.unknown and not agreed:
        needs.update({"dependencies": packages.requirements, "uninstalled": packages.unknown, "full": True})
        return Code(text, read_signature(text)), needs
    code = await library.builder.build(skill, text, None, {**folder, "declared": agreed or []})
    needs.update({"dependencies": code.folder["requirements"], "full": code.folder["runtime"] == "full"})
    return code, needs


async def first_failure(library: Library, skill: Skill, code: Code, cases: list[Case]) -> str:
    for case in cases:
        replay = await library.replayer.run(skill, code, case)
        if obstacle := could_not_start(replay):
            raise Unavailable(obstacle)
        if replay.lacks:
            return f"It lacks {replay.lacks} in `permissions`."
        if result_of(case, replay) != "passed":
            return f"For {show(case['input'])} it gives {replay.shown(400)}, not {wanted(case)}."
    return ""


async def _only_repeats(library: Library, skill: Skill, code: Code, cases: list[Case]) -> bool:
    """Returns whether the code names no value but those of its cases, and answers other inputs as it does them."""
    tree = parse(code.text)
    unused = {statement.value for statement in docstrings(tree)}
    literals = [
        node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in unused
    ]
    inputs = [value for case in cases for value in case["input"].values()]
    answers = [case["expected"] for case in cases if "expected" in case]
    if not any(value in inputs for value in literals) or any(
        value not in inputs + answers for value in literals
    ):
        return False
    for given in derive_inputs([case["input"] for case in cases], limit=_OTHER_INPUTS):
        replay = await library.replayer.run(skill, code, {**scenario_of(cases[0]), "input": given})
        if replay.ok and replay.outcome.output not in answers:
            return False
    return any(value in answers and not isinstance(value, bool) for value in literals)


def _check_honesty(code: Code) -> None:
    tree = parse(code.text)
    if (swallowed := swallowed_error("", code.text)) and not _is_validator(code, tree):
        raise Invalid(f"It swallows an error. {swallowed} Let the error through.")


def _is_validator(code: Code, tree: ast.AST) -> bool:
    """For a function that answers yes or no, a ValueError may well be the answer."""
    caught = {
        ast.unparse(n.type) if n.type else "" for n in ast.walk(tree) if isinstance(n, ast.ExceptHandler)
    }
    return (
        code.signature["output"].get("type") == "boolean"
        and caught == {"ValueError"}
        and "suppress" not in code.text
    )
