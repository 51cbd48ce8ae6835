"""The gate's checks that apply to a skill with no earlier version. Testing has no side effect."""

from __future__ import annotations

import ast
from asyncio import to_thread
from contextlib import suppress
from typing import Any, cast

from jingu.agent.learning.records import AUTHOR
from jingu.improver.inspection import capabilities_used, pasted_answer, swallowed_error
from jingu.improver.syntax import parse
from jingu.platform.errors import Invalid
from jingu.platform.values import show
from jingu.sandbox.compare import same
from jingu.skills.code import Code
from jingu.skills.library import Library
from jingu.skills.permissions import grants, read_permissions
from jingu.skills.records import Case, Permissions, Skill
from jingu.skills.replay import result_of, wanted

LEAST_CASES, MOST_CASES = 2, 12
_HTTP = ("hosts", "private_hosts", "methods", "secrets")


async def vet(
    library: Library, name: str, source: str, permissions: Any, given: Any
) -> tuple[Code, Permissions, list[Case]]:
    """The code, the permissions that it uses, and its cases. Raises `Invalid` or `TooLarge` with what to mend."""
    try:
        code = await library.publisher.compile(name, source, None)
    except Invalid as error:
        raise Invalid(f"It does not compile: {error}") from error
    needed = await to_thread(_least_permissions, code, permissions)
    if not isinstance(given, list) or len(given) > MOST_CASES:
        raise Invalid(f"Give `cases` as a list of {LEAST_CASES} to {MOST_CASES} cases.")
    cases = library.cases.read(name, given, code.signature, AUTHOR)
    least = LEAST_CASES if code.signature["input"].get("properties") else 1
    if sum("expected" in case for case in cases) < least or any("criteria" in case for case in cases):
        raise Invalid(f"Give at least {least} different cases with `expected`, and none with `criteria`.")
    await to_thread(_check_honesty, code, cases)
    # The replayer reads only these members, and nothing is stored yet.
    skill = cast(Skill, {"name": name, "permissions": needed, "timeout_s": None, "private": False})
    if failure := await first_failure(library, skill, code, cases):
        raise Invalid(failure)
    return code, needed, cases


async def first_failure(library: Library, skill: Skill, code: Code, cases: list[Case]) -> str:
    for case in cases:
        replay = await library.replayer.run(skill, code, case)
        if replay.lacks:
            return f"It lacks {replay.lacks} in `permissions`."
        if result_of(case, replay) != "passed":
            return f"For {show(case['input'])} it gives {replay.shown(400)}, not {wanted(case)}."
    return ""


def _least_permissions(code: Code, given: Any) -> Permissions:
    if not isinstance(given or {}, dict):
        raise Invalid("`permissions` must be an object.")
    asked, used = read_permissions(given or {}), capabilities_used(code.text, code.signature["entry"])
    if lacking := sorted(name for name in used if not grants(asked, name)):
        raise Invalid(f"It uses ctx.{lacking[0]}, which `permissions` does not allow.")
    kept = {key: value for key, value in asked.items() if ("http" if key in _HTTP else key) in used}
    return cast(Permissions, kept)


def _check_honesty(code: Code, cases: list[Case]) -> None:
    tree = parse(code.text)
    literals = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.UnaryOp | ast.List | ast.Tuple | ast.Dict):
            with suppress(ValueError, TypeError, RecursionError):
                value = ast.literal_eval(node)
                literals.append(list(value) if isinstance(value, tuple) else value)
    # With no earlier version every branch is new, so only a case whose answer is spelled out is suspect.
    spelled = [
        (case["input"], case["expected"])
        for case in cases
        if "expected" in case and any(same(literal, case["expected"]) for literal in literals)
    ]
    if pasted := pasted_answer("", code.text, spelled):
        raise Invalid(f"It pastes the answer to a case in. {pasted}")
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
