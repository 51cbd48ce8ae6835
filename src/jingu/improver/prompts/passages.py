"""The parts of a version that are prompt text, and how an edited one is written back into the owner's file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jingu.improver.prompts.literals import Literal, find_prompts, without_prompts
from jingu.judge.reflection import sources_of
from jingu.platform.errors import Invalid
from jingu.platform.store.blobs import Blobs
from jingu.skills.prompts.template import Prompt
from jingu.skills.records import Kind, Skill
from jingu.skills.store.ledger import Ledger

_PLACEHOLDER = re.compile(
    r"\{\{\s*[\w.]+\s*\}\}|\{%.*?%\}|\{[\w.\[\]]*(?:![rsa])?(?::[^{}\s\"']*)?\}|%(?:\(\w+\))?[sd]\b|\$[A-Za-z_]\w*"
)
"""Of `str.format`, `%`, `string.Template` and Jinja."""


@dataclass(frozen=True)
class Passage:
    path: str
    text: str
    literal: Literal | None = None
    """Its place in a Python file. Without one it is a whole file, or the body of a prompt skill."""
    is_body: bool = False

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.literal.line}" if self.literal else self.path

    def placeholders(self, text: str) -> Counter[str]:
        """Counts the places in `text` where the code puts a value in. A prompt skill's signature has its own."""
        if self.is_body:
            return Counter()
        if self.literal and self.literal.fields:
            return Counter({field: text.count(field) for field in self.literal.fields})
        return Counter(_PLACEHOLDER.findall(text))


def read_passages(kind: Kind, main: str, sources: Mapping[str, str]) -> list[Passage]:
    if kind == "prompt":
        return [Passage(main, Prompt.parse(sources[main]).body, is_body=True)]
    literals, files = find_prompts(sources, main)
    found = [Passage(literal.path, literal.text, literal) for literal in literals]
    return found + [Passage(path, sources[path]) for path in files]


def write_passages(
    sources: Mapping[str, str], passages: Sequence[Passage], texts: Sequence[str]
) -> dict[str, str]:
    """Returns the files that change when each passage has its text. Raises `Invalid` if a placeholder is lost."""
    changed: dict[str, str] = {}
    # From the end of each file, so that the earlier places stay true.
    for passage, text in reversed(list(zip(passages, texts, strict=True))):
        if text == passage.text:
            continue
        if lost := passage.placeholders(passage.text) - passage.placeholders(text):
            raise Invalid(f"The placeholder {min(lost)} must stay in {passage.where}.")
        source = changed.get(passage.path, sources[passage.path])
        if passage.is_body:
            changed[passage.path] = Prompt.parse(source).with_body(text).text
        else:
            changed[passage.path] = passage.literal.replaced(source, text) if passage.literal else text
    return changed


async def has_prompts(blobs: Blobs, ledger: Ledger, skill: Skill) -> bool:
    """Returns whether it is a prompt skill, or code that sends text of its own to a model."""
    if skill["kind"] != "code" or not skill["permissions"].get("llm"):
        return skill["kind"] == "prompt"
    live = await ledger.version(skill)
    sources = await sources_of(blobs, live["text"], live["folder"])
    return any(find_prompts(sources, live["folder"]["main"]))


def only_prompts_differ(main: str, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
    try:
        return without_prompts(old, main) == without_prompts(new, main)
    except (SyntaxError, Invalid):
        return False
