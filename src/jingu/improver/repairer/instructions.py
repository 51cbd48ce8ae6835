"""The repairer's system prompt and the descriptions of its tools."""

from __future__ import annotations

from typing import Any

from jingu.improver.repairer.documents import MOST_READ_CHARS, READ_CHARS
from jingu.improver.repairer.patches import EDIT_FORM
from jingu.judge.prompts import DATA_RULE
from jingu.platform.models import Tool
from jingu.sandbox.rules import CTX_RULES, FULL_RULES, RULES
from jingu.skills.sources.code import Code

_GOAL = """\
You repair Python code that its owner runs unattended. Either the code is at fault, or something that it reads has \
changed. Make it do what its description and its owner say, for every input and not only the examples. Never \
special-case an example, never hide an error, and never make up a value that the data lacks."""
_FUNCTION = "Keep the function's name and parameters."
_SCRIPT = """\
It is a script: keep its command line. Its input is its arguments, stdin and files, and its output is its exit \
code and what it prints and writes."""
_GATE = """\
A gate tests your patch on the examples, on held-back cases that you cannot see, and on past runs. Answers that \
were right must stay exactly as they were: a patch that changes earlier answers waits for the owner."""
_OUTSIDE = """\
Tests run offline, on recorded responses, so keep the requests as they are if you can. If a page or service has \
changed, handle the new form and keep handling the old one. A new host or package waits for the owner, so use \
one only if no fix can do without."""
_METHOD = """\
If the first message shows the cause, answer at once. If not, investigate with the tools; you may call several \
in one reply. You have {steps} replies in all. If an expected value contradicts the description or the other \
cases, do not bend the code to it: use `ask`, and fix whatever else is wrong. If no change to the code can help, \
say why in one sentence, with no patch."""


def system_prompt(live: Code, extra_modules: tuple[str, ...], steps: int) -> str:
    full, ctx = live.folder["runtime"] == "full", live.signature["ctx"]
    parts = [f"{_GOAL} {_SCRIPT if live.is_scripts else _FUNCTION}", _GATE]
    if full or ctx:
        parts.append(_OUTSIDE)
    parts += [_METHOD.format(steps=steps), EDIT_FORM, DATA_RULE, FULL_RULES if full else RULES]
    if extra_modules and not full:
        parts.append(f"You may also import: {', '.join(extra_modules)}.")
    if ctx:
        parts.append(CTX_RULES)
    return "\n\n".join(parts)


def _tool(name: str, description: str, required: list[str], /, **parameters: dict[str, Any]) -> Tool:
    schema = {"type": "object", "properties": parameters, "required": required}
    return Tool(name=name, description=description, parameters=schema)


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


_PATCH = "SEARCH/REPLACE edits to the live files, as the system prompt describes."

TOOLS = [
    _tool(
        "read",
        "Read any part of a text, however large. A name is a file of the skill (`main.py`) or a part of an example: "
        "`F1/input`, `F1/expected`, `F1/output`, `F1/error`, `F1/printed`, `F1/request/1` (with the response's "
        "headers), `F1/response/1` (the body), or `F1/input/FILENAME` (the text of a text, PDF or Word file). "
        "`F1` alone lists its parts. `try/output` and `try/printed` hold the last try's whole result.",
        ["name"],
        name=_text("What to read."),
        offset={"type": "integer", "description": "The first character. Negative counts from the end."},
        length={"type": "integer", "description": f"{READ_CHARS} by default, {MOST_READ_CHARS} at most."},
    ),
    _tool(
        "search",
        "Find literal text, in any letter case. Gives each match's offset for `read`, and what surrounds it.",
        ["text"],
        text=_text("Not a regular expression."),
        within=_text("A name as for `read`, such as `F1` or `F1/response/1`. By default, everything."),
    ),
    _tool(
        "try",
        "Run code in the sandbox against an example's recording, with no side effect. Gives the output, the error "
        "and what was printed. A patch with no example runs on all of them, and reports which pass or change.",
        [],
        patch=_text(_PATCH),
        snippet=_text(
            "Statements to explore with; print or return what you want to see. They run as the body of a function "
            "that has the entry function's parameters, in the main file after any patch, so its imports and "
            "functions are in scope. Each recorded response answers once. "
            "For a script, they run in its place, with the same arguments and files."
        ),
        example=_text("Such as F1, C1 or R1. A snippet runs on F1 by default."),
    ),
    _tool(
        "propose",
        "Hand a patch to the gate. If it passes, you are done. If not, you get the objection.",
        ["reason"],
        reason=_text("One plain line for the owner: what was wrong, and what the patch changes."),
        patch=_text(f"{_PATCH} Leave it out to hand in the patch that you last tried."),
    ),
    _tool(
        "ask",
        "Leave a question for the owner, who answers later; the repair then starts again. Ask only what the "
        "evidence cannot tell you, and still propose what you can fix meanwhile. A patch that needs a new host or "
        "package can simply be proposed: the owner is then asked for it.",
        ["kind", "question"],
        kind={
            "type": "string",
            "enum": ["label", "permission", "dependency", "fact"],
            "description": "`label`: a case's expected value looks wrong. Otherwise, what the fix needs.",
        },
        question=_text(
            "One or two short sentences with your reason, for someone who has not seen this work."
        ),
        example=_text("For `label`: the case, such as F2."),
        suggested=_text("For `label`: the value that you believe is right, as JSON."),
    ),
]
