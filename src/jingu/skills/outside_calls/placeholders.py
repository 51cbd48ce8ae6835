"""Stand-ins for secrets: what a `full` run finds in `os.environ`, and how the server swaps in the values.

A live run's placeholders end in a random mark. Text from a caller or a web page cannot know it, and so cannot
get a skill to post a secret. Recordings and replays have `RECORDED` in its place.
"""

from __future__ import annotations

import base64
import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus

from jingu.platform.network.web import Hop
from jingu.platform.values import replace_in

PREFIX = "jingu-secret-"
RECORDED = "placeholder"


def placeholder(name: str, mark: str) -> str:
    return f"{PREFIX}{name}-{mark}"


def names_in(hop: Hop, mark: str) -> set[str]:
    """Returns the secrets whose placeholders the request holds."""
    names: set[str] = set()
    swap(hop, mark, names.add)
    return names


def swap(hop: Hop, mark: str, value_of: Callable[[str], str | None]) -> Hop:
    """Puts in each secret for which `value_of` has a value, escaped as its place in the request needs."""
    pattern = re.compile(placeholder("([A-Z0-9_-]{1,64})", mark))

    def fill(text: str, escape: Callable[[str], str] = str) -> str:
        return pattern.sub(lambda found: escape(value) if (value := value_of(found[1])) else found[0], text)

    path, separator, query = hop.url.raw_path.decode().partition("?")
    target = fill(path, partial(quote, safe=":/")) + separator + fill(query, quote_plus)
    kind = hop.headers.get("content-type", "")
    escape = (
        quote_plus if "urlencoded" in kind else (lambda v: json.dumps(v)[1:-1]) if "json" in kind else str
    )
    body = fill(hop.body.decode("utf-8", "surrogateescape"), escape).encode("utf-8", "surrogateescape")
    headers = {name: _in_header(value, fill) for name, value in hop.headers.items()}
    return replace(hop, url=hop.url.copy_with(raw_path=target.encode()), headers=headers, body=body)


def as_recorded(value: Any, mark: str) -> Any:
    """Takes the run's mark out of any JSON value."""
    unmark = partial(_in_header, change=lambda text: text.replace(mark, RECORDED))
    return replace_in(value, lambda part: isinstance(part, str), unmark)


def _in_header(value: str, change: Callable[[str], str]) -> str:
    """Applies `change`, inside the base64 of basic authentication too."""
    if value.startswith("Basic "):
        with contextlib.suppress(ValueError):
            inside = base64.b64decode(value[6:], validate=True).decode()
            changed = change(inside)
            return value if changed == inside else f"Basic {base64.b64encode(changed.encode()).decode()}"
    return change(value)
