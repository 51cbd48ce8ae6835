"""Reads a prompt's front matter. Unlike a playbook's, it changes what runs, so a mistake in it is refused."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from jingu.platform.errors import Invalid
from jingu.platform.values import clip

_SETTINGS = ("description", "model", "output", "max_tokens")
_NOTES = ("name", "title", "author", "version", "tags", "license", "metadata")
"""Keys that other tools write, and that say nothing of how to run the prompt."""
_MAX_CHARS = 64 << 10
_MAX_DEPTH = 32
_KEY_FIRST = r"""(?:\s*+#.*\n)*+\s*+(?:["']?\w[\w-]*["']?[ \t]*[:：]|-{3}|\{\s*")"""
_SETTING_INSIDE = rf"(?:(?!-{{3}}).*\n)*?(?:{'|'.join(_SETTINGS)}):"
_OPENING = re.compile(
    rf"\s*+(?:<!--(?:(?!-->)[\s\S])*+-->\s*+)?-{{3,}}[ \t]*\n(?={_KEY_FIRST}|{_SETTING_INSIDE})"
)
"""A fence with keys after it, perhaps under a comment. A prompt may also open with a horizontal rule."""
_CLOSING = re.compile(r"^(?:-{3,}|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_SCALARS = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "null": r"null|Null|NULL|~|",
    "int": r"-?(?:0|[1-9][0-9]{0,30})",
    "float": r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?",
}
"""As in JSON. PyYAML's own rules would not keep the labels `no`, `007` and `2030-01-31` as text."""


def opens_with_front_matter(text: str) -> bool:
    return bool(_OPENING.match(text))


def split(text: str) -> tuple[int, int, int]:
    """Returns where the YAML starts and ends, and where the body starts. All are 0 without front matter."""
    if not (opening := _OPENING.match(text)):
        return 0, 0, 0
    if not (closing := _CLOSING.search(text, opening.end())):
        raise Invalid("The front matter is never closed. End it with a line of ---.", line=1)
    return opening.end(), closing.start(), closing.end()


def read_fields(text: str) -> dict[str, Any]:
    """Returns the front matter of a prompt, with its keys in lower case. Raises `Invalid`."""
    start, end, _ = split(text)
    if not text[start:end].strip():
        return {}
    loaded = _load(text[start:end], first_line=text.count("\n", 0, start) + 1)
    if not isinstance(loaded, dict | None):
        raise Invalid("The front matter must be lines of `key: value`, with a space after the colon.")
    fields = {key.lower(): value for key, value in (loaded or {}).items()}
    if unknown := fields.keys() - {*_SETTINGS, *_NOTES}:
        raise Invalid(
            f"The front matter has the unknown key {clip(min(unknown), 60)!r}. It takes {', '.join(_SETTINGS)}."
        )
    return fields


def _load(front: str, first_line: int) -> Any:
    import yaml

    if len(front) > _MAX_CHARS:
        raise Invalid(f"The front matter is over {_MAX_CHARS:,} characters.")
    # Text pasted from a web page has no-break spaces, and YAML takes neither those nor tabs as indentation.
    front = front.replace("\xa0", " ").expandtabs(2)
    try:
        depth = 0
        for event in yaml.parse(front, _loader()):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise Invalid("The front matter is nested too deeply.")
            if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
                raise Invalid(
                    "The front matter cannot use YAML's aliases or tags. Quote a value that has * or !."
                )
        return yaml.load(front, _loader())
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = first_line + (mark.line if mark else 0)
        raise Invalid(
            f"Line {line}: the front matter is not valid YAML ({getattr(error, 'problem', 'a control character')}). "
            "Check its indentation and brackets, and quote a value that has a colon.",
            line=line,
        ) from error


@cache
def _loader() -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers = {  # noqa: RUF012
            None: [
                (f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{form})\Z")) for tag, form in _SCALARS.items()
            ]
        }

        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            mapping = {}
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                    raise yaml.MarkedYAMLError(
                        problem="a key is repeated, or is not text", problem_mark=key.start_mark
                    )
                mapping[key.value] = self.construct_object(value, deep=True)
            return mapping

    return Loader
