"""What a module under `pages/` is written with.

A page answers a GET with a `View`. A form posts to the page that it is on and names an action, which
answers with `Done` or raises a `JinguError`; the same page then shows the error and keeps what was typed.
A `Conflict` with `confirm` is shown as a question, whose answer posts the form again with `Visit.confirmed` set.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import Response

from jingu.dashboard.case_results import CaseChecks
from jingu.dashboard.forms import Upload
from jingu.platform.errors import Invalid, TooLarge
from jingu.platform.values import clip
from jingu.services import Services
from jingu.skills.records import RunFile

ACTOR = "owner"
SURFACE = "the dashboard"


class View:
    """A template and its values."""

    status = 200

    def __init__(self, template: str, /, **values: Any) -> None:
        self.template, self.values = template, values


class Done(NamedTuple):
    message: str = ""
    to: str = ""
    """Where to go next. By default, the page that the form was on."""
    notes: Sequence[str] = ()
    """What else the owner must know, shown in full."""


@dataclass
class Visit:
    request: Request
    services: Services
    checks: CaseChecks
    session: str = ""
    form: Mapping[str, str] = field(default_factory=dict)
    uploads: Sequence[Upload] = ()
    unread: Mapping[str, int] = field(default_factory=dict)
    """How many unread messages each conversation has."""

    @property
    def target(self) -> str:
        """What the posted form is about, such as a skill's name or a change's id."""
        return self.field("_target")

    @property
    def confirmed(self) -> bool | None:
        """The owner's answer to the question that this form raised, or None if none was asked."""
        return {"yes": True, "no": False}.get(self.field("_confirmed"))

    @property
    def cursor(self) -> str | None:
        return self.query("cursor") or None

    @property
    def path(self) -> str:
        return quote(self.request.scope["path"])

    def part(self, name: str) -> str:
        """Returns a `{name}` in the page's path."""
        return str(self.request.path_params[name])

    def field(self, name: str) -> str:
        return self.form.get(name, "")

    async def store_files(self, name: str) -> list[RunFile]:
        """Stores the files that were chosen in a field."""
        limit, stored = self.services.platform.limits.attachment_bytes, []
        for upload in (upload for upload in self.uploads if upload.field == name):
            if len(upload.data) > limit:
                raise TooLarge(
                    f"{clip(upload.name, 200)} is over {limit:,} bytes (JINGU_MAX_ATTACHMENT_BYTES)."
                )
            stored.append(
                await self.services.library.run_files.put(upload.name, upload.data, from_caller=True)
            )
        return stored

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def choice(self, name: str, options: Sequence[str], default: str = "") -> str:
        given = self.query(name).lower()
        return given if given in options else default

    def days(self, default: int) -> int:
        return int(self.choice("days", ("7", "14", "30", "90"), str(default)))

    def url(self, **changed: Any) -> str:
        """Returns this page's address with some of its query changed. An empty value drops that name."""
        query = urlencode({k: v for k, v in {**self.request.query_params, **changed}.items() if v})
        return f"{self.path}?{query}" if query else self.path

    def posted(self, action: str, target: Any = "") -> bool:
        """Returns whether this is the form that was just refused."""
        return (self.field("_action"), self.target) == (action, str(target))

    def typed(self, action: str, target: Any = "") -> Callable[..., Any]:
        """Gives a form's fields what was typed in them if it was refused, and otherwise their defaults."""
        if self.posted(action, target):
            return lambda name, default="": self.field(name)
        return lambda name, default="": default


Show = Callable[[Visit], Awaitable[View | Response]]
Act = Callable[[Visit], Awaitable[Done | View]]


class Routes:
    """A module's pages and actions. All are behind the login. Any page may use any action."""

    def __init__(self) -> None:
        self.pages: dict[str, Show] = {}
        self.actions: dict[str, Act] = {}

    def page(self, path: str) -> Callable[[Show], Show]:
        return lambda show: self.pages.setdefault(path, show)

    def action(self, name: str) -> Callable[[Act], Act]:
        return lambda act: self.actions.setdefault(name, act)


def version_number(text: str) -> int:
    digits = text.lower().removeprefix("v")
    if not (digits.isdecimal() and len(digits) < 10):
        raise Invalid(f"A version is a number such as 2, not {clip(text, 40)!r}.")
    return int(digits)
