"""The text of a prompt skill: optional front matter, and a body with `{{ name }}` placeholders."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jingu.platform.errors import Invalid, Misconfigured
from jingu.platform.models.settings import TIERS, split_model
from jingu.platform.values import clip
from jingu.sandbox.schema import FILE, Schema
from jingu.sandbox.signature import Signature
from jingu.sandbox.source import tidy
from jingu.skills import playbook
from jingu.skills.outside_calls.llm import MAX_TOKENS
from jingu.skills.prompts import front_matter
from jingu.skills.prompts.output import for_signature, read_schema
from jingu.skills.sources.code import PROMPT_ENTRY

_DEFAULT_TOKENS = 4096
_FIRST_LINE_CHARS = 300
_BRACES = re.compile(
    r"(?P<literal>\\\{\{)|\{\{(?!\{)(?:[^\S\n]*+(?P<name>[^\W\d]\w*+)(?P<file> *+: *+file)?[^\S\n]*+\}\})?"
)
"""An escaped `{{`, a placeholder, or else a `{{` that is neither."""
_MODEL_ENTRY = re.compile(r"""^(["']?model["']?[ \t]*:).*?([ \t]+#.*)?$(?:\n[ \t]+[^\s#].*)*""", re.I | re.M)


@dataclass(frozen=True)
class Prompt:
    text: str
    """All of it, with LF endings and no byte-order mark."""
    body: str
    """What follows the front matter, without the blank space around it."""
    description: str
    model: str
    """`cheap`, `strong`, `provider:name`, or '' if it names none."""
    output: Schema | None
    """None if the output is text."""
    max_tokens: int
    placeholders: tuple[str, ...]
    """The names of its inputs, in the order of their first use."""

    @staticmethod
    @lru_cache(maxsize=64)
    def parse(text: str) -> Prompt:
        """Raises `Invalid`, with the `line` where there is one."""
        text = tidy(text)
        fields, start = front_matter.read_fields(text), front_matter.split(text)[2]
        if not text[start:].strip():
            raise Invalid("The prompt has no text for the model.")
        if isinstance(description := fields.get("description") or "", dict | list):
            raise Invalid("`description` must be text. Put it in quotes.")
        max_tokens = fields.get("max_tokens", _DEFAULT_TOKENS)
        if type(max_tokens) is not int or not 1 <= max_tokens <= MAX_TOKENS:
            raise Invalid(f"`max_tokens` must be a whole number from 1 to {MAX_TOKENS}.")
        return Prompt(
            text=text,
            body=text[start:].strip(),
            description=str(description).strip(),
            model=_read_model(fields.get("model")),
            output=read_schema(fields["output"]) if "output" in fields else None,
            max_tokens=max_tokens,
            placeholders=_placeholders(text, start),
        )

    @property
    def signature(self) -> Signature:
        """Every input is required. It is listed as text, unless it is written `{{ name: file }}`."""
        files = {found["name"] for found in _BRACES.finditer(self.body) if found["file"]}
        inputs = {name: FILE if name in files else {"type": "string"} for name in self.placeholders}
        return Signature(
            entry=PROMPT_ENTRY,
            doc=self.description or clip(playbook.describe(self.body), _FIRST_LINE_CHARS),
            input={
                "type": "object",
                "properties": inputs,
                "required": [*inputs],
                "additionalProperties": False,
            },
            output={"type": "string"} if self.output is None else for_signature(self.output),
            ctx=False,
        )

    def render(self, values: Mapping[str, str]) -> str:
        """Returns the body with the values put in. It is read once, so no value is taken for a template."""
        return _BRACES.sub(lambda found: "{{" if found["literal"] else values[found["name"]], self.body)

    def with_body(self, body: str) -> Prompt:
        """Returns the prompt with another body, under the front matter as it was written. Raises `Invalid`."""
        body = tidy(body).strip()
        head = self.text[: self.text.rindex(self.body)]
        if not head.strip() and front_matter.opens_with_front_matter(body):
            head = "---\n---\n"
        return Prompt.parse(f"{head}{body}\n")

    def with_model(self, model: str) -> Prompt:
        """Returns the prompt with another `model`, and the rest as it was written. Raises `Invalid`."""
        model = _read_model(model)
        start, end, _ = front_matter.split(self.text)
        if not start:
            return Prompt.parse(f"---\nmodel: {model}\n---\n{self.text}")
        front, found = _MODEL_ENTRY.subn(lambda old: f"{old[1]} {model}{old[2] or ''}", self.text[start:end])
        return Prompt.parse(
            self.text[:start] + (front if found else f"{front}model: {model}\n") + self.text[end:]
        )


def escape(text: str) -> str:
    """Returns text, such as an example, in the form that a prompt's body sends unchanged."""
    return text.replace("{{", "\\{{")


def _read_model(given: Any) -> str:
    name = "" if given is None else str(given).strip()
    if name.lower() in ("", *TIERS):
        return name.lower()
    try:
        return ":".join(split_model("`model`", name))
    except Misconfigured:
        raise Invalid(
            "`model` must be cheap, strong or provider:name with the provider openai, anthropic or local, "
            f"not {clip(name, 80)!r}."
        ) from None


def _placeholders(text: str, start: int) -> tuple[str, ...]:
    names = []
    for found in _BRACES.finditer(text, start):
        if found["name"]:
            names.append(found["name"])
        elif not found["literal"]:
            line = text.count("\n", 0, found.start()) + 1
            written = re.split(r"(?<=\}\})|\n", text[found.start() : found.start() + 60])[0]
            raise Invalid(
                f"Line {line}: {written!r} is not a placeholder. Write {{{{ name }}}} or {{{{ name: file }}}}, "
                "with a name of letters, digits and underscores, or \\{{ for the braces themselves.",
                line=line,
            )
    return tuple(dict.fromkeys(names))
