"""The typed client."""

from __future__ import annotations

import itertools
import json
import os
import re
import tokenize
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack
from urllib.parse import quote

from jingu.client.bundle import bundle
from jingu.client.connection import Connection
from jingu.client.errors import ApiError, ClientError
from jingu.client.records import (
    Case,
    Change,
    Decision,
    Improvement,
    Preview,
    R,
    Records,
    Run,
    RunFailed,
    Skill,
    Version,
)
from jingu.client.values import clip

Publishable = Callable[..., Any] | str | os.PathLike[str]
Cases = Sequence[Mapping[str, Any] | tuple[Mapping[str, Any], Any]]
"""Each is `(input, expected)`, or `{input, expected | raises | criteria, calls?, now?, seed?}`."""
_UNSET: Any = object()


class Settings(TypedDict, total=False):
    description: str
    permissions: Mapping[str, Any]
    policy: Literal["auto", "ask", "off"]
    private: bool
    timeout_s: float | None
    project: str


class Publishing(Settings, total=False):
    source: str
    markdown: str
    entry: str
    cases: Cases
    base_version: int
    """Refused unless this version is live. 0 means that the skill must be new."""
    force: bool
    """Publish even if it fails cases."""


class Client(Connection):
    """A Jingu server, found by itself unless `url` and `token` are given.

    A skill, run, change or decision may be named by its object or by its name or id.
    """

    def publish(
        self, what: Publishable | None = None, name: str = "", **options: Unpack[Publishing]
    ) -> Skill:
        """Publishes a function, a `.py` or `.md` file, or the text in `source=` or `markdown=`.

        The name defaults to the function's or the file's. Omitted settings are kept, and cases are added.
        """
        return Skill.of(self._send_skill("PUT", "", what, name, options))

    def preview(
        self, what: Publishable | None = None, name: str = "", **options: Unpack[Publishing]
    ) -> Preview:
        """Tries what `publish` would send against the cases and stored runs. Nothing is stored."""
        return Preview.of(self._send_skill("POST", "/preview", what, name, options))

    def skill(self, skill: Skill | str) -> Skill:
        return Skill.of(self.request("GET", _path("skills", skill)))

    def skills(self, *, status: str | None = None, kind: str | None = None) -> Records[Skill]:
        return self._list(Skill, "/skills", None, status=status, kind=kind)

    def configure(
        self, skill: Skill | str, *, status: str | None = None, **settings: Unpack[Settings]
    ) -> Skill:
        """Changes settings. `status` is `active`, `disabled` or `archived`."""
        body = {**settings, **({"status": status} if status else {})}
        return Skill.of(self.request("PATCH", _path("skills", skill), body))

    def versions(self, skill: Skill | str, *, limit: int | None = None) -> Records[Version]:
        """Newest first."""
        return self._list(Version, _path("skills", skill, "/versions"), limit)

    def version(self, skill: Skill | str, number: int) -> Version:
        return Version.of(self.request("GET", _path("skills", skill, f"/versions/{number:d}")))

    def restore(self, skill: Skill | str, version: int) -> Skill:
        """Makes any version live again."""
        return Skill.of(self.request("POST", _path("skills", skill, "/restore"), {"version": version}))

    def stats(self, skill: Skill | str, *, days: int = 30) -> dict[int, dict[str, Any]]:
        """For each version that ran: its runs by grade, and its `success` from 0 to 1."""
        answer = self.request("GET", _path("skills", skill, "/stats"), params={"days": days})
        return {int(number): counts for number, counts in answer["versions"].items()}

    def invoke(self, skill: Skill | str, input: Mapping[str, Any] | None = None, /, **arguments: Any) -> Run:
        """Runs the live version. The answer is the run's `output`. Raises `RunFailed` if it gives an error."""
        return self.invoke_with(skill, {**(input or {}), **arguments})

    def invoke_with(
        self,
        skill: Skill | str,
        input: Mapping[str, Any],
        *,
        version: int | None = None,
        idempotency_key: str = "",
    ) -> Run:
        """`invoke` with options, which as its keywords would clash with a skill's parameters."""
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        body = {"input": input, "version": version}
        try:
            return Run.of(self.request("POST", _path("skills", skill, "/invoke"), body, headers=headers))
        except ApiError as error:
            if "run" in error.problem:
                raise RunFailed(error.status, error.detail, error.problem) from None
            raise

    def run(self, run: Run | str) -> Run:
        """A stored run, with its verdict as it now stands."""
        return Run.of(self.request("GET", _path("runs", run)))

    def runs(
        self,
        skill: Skill | str | None = None,
        *,
        grade: Literal["good", "bad", "caller", "environment", "unknown"] | None = None,
        status: Literal["ok", "error"] | None = None,
        version: int | None = None,
        limit: int | None = 50,
    ) -> Records[Run]:
        """Newest first. A limit of None gives all."""
        return self._list(Run, "/runs", limit, skill=_key(skill), grade=grade, status=status, version=version)

    def feedback(self, run: Run | str, ok: bool, *, expected: Any = _UNSET, note: str | None = None) -> Run:
        """Marks a run right or wrong. `expected` (None counts) or else `note` becomes a case."""
        body = {"ok": ok, "note": note, **({} if expected is _UNSET else {"expected": expected})}
        return Run.of(self.request("POST", _path("runs", run, "/feedback"), body))

    def cases(self, skill: Skill | str, *, state: Literal["active", "retired"] = "active") -> Records[Case]:
        return self._list(Case, _path("skills", skill, "/cases"), None, state=state)

    def add_cases(self, skill: Skill | str, cases: Cases) -> Records[Case]:
        """Stores trusted cases, passing or not."""
        answer = self.request("POST", _path("skills", skill, "/cases"), {"cases": _cases(cases)})
        return Records(map(Case.of, answer["items"]))

    def retire_case(self, skill: Skill | str, case: Case | str) -> Case:
        return Case.of(self.request("DELETE", _path("skills", skill, _path("cases", case))))

    def improve(self, skill: Skill | str) -> Improvement:
        """Tries to improve the skill now, and waits."""
        answer = self.request("POST", _path("skills", skill, "/improve"))
        return Improvement(answer, answer["change"] and Change.of(answer["change"]), answer["reason"])

    def offer(self, skill: Skill | str, source: str) -> Change:
        """Puts a candidate of your own through the gate."""
        return Change.of(self.request("POST", _path("skills", skill, "/changes"), {"source": source}))

    def change(self, change: Change | str) -> Change:
        return Change.of(self.request("GET", _path("changes", change)))

    def changes(
        self, skill: Skill | str | None = None, *, state: str | None = None, limit: int | None = 50
    ) -> Records[Change]:
        """Newest first. The state `open` means proposed or on trial."""
        return self._list(Change, "/changes", limit, skill=_key(skill), state=state)

    def adopt(self, change: Change | str) -> Change:
        return Change.of(self.request("POST", _path("changes", change, "/adopt")))

    def revert(self, change: Change | str, reason: str = "") -> Change:
        """The reason is passed on to later proposers."""
        return Change.of(self.request("POST", _path("changes", change, "/revert"), {"reason": reason}))

    def decisions(
        self, skill: Skill | str | None = None, *, state: str = "open", limit: int | None = 50
    ) -> Records[Decision]:
        """Questions for the owner, newest first."""
        return self._list(Decision, "/decisions", limit, skill=_key(skill), state=state)

    def decide(self, decision: Decision | str, choice: str, value: Any = _UNSET) -> Decision:
        """`choice` is the key of one of its choices. One that `asks` takes a value."""
        body = {"choice": choice, **({} if value is _UNSET else {"value": value})}
        return Decision.of(self.request("POST", _path("decisions", decision, "/answer"), body))

    def _list(self, kind: type[R], path: str, limit: int | None, /, **params: Any) -> Records[R]:
        items = self.items(path, limit=min(limit or 200, 200), **params)
        return Records(map(kind.of, itertools.islice(items, limit)))

    def _send_skill(
        self, method: str, route: str, what: Publishable | None, name: str, options: Publishing
    ) -> Any:
        body: dict[str, Any] = {}
        if what is not None:
            if "source" in options or "markdown" in options:
                raise ClientError("Give a function or a file, or else text and `name=`, but not both.")
            own_name, body = _read(what)
            name = name or re.sub(r"[^a-z0-9]+", "-", own_name.lower()).strip("-")
        if not name:
            raise ClientError("Give the skill a `name=` of lowercase letters, digits and hyphens.")
        body |= options
        if "cases" in options:
            body["cases"] = _cases(options["cases"])
        try:
            return self.request(method, _path("skills", name, route), body)
        except ApiError as error:
            # The caller has never seen a function's bundled source, so a line number alone would say little.
            if (line := error.problem.get("line")) and callable(what):
                error.detail += f"\n    {''.join(body['source'].split(chr(10))[line - 1 : line]).strip()}"
            raise


def _key(thing: Skill | Run | Case | Change | Decision | str | None) -> str | None:
    if thing is None or isinstance(thing, str):
        return thing
    return thing.name if isinstance(thing, Skill) else thing.id


def _path(kind: str, thing: Skill | Run | Case | Change | Decision | str, rest: str = "") -> str:
    key = _key(thing) or ""
    if not key.strip(".") or "/" in key:
        raise ClientError(f"{key!r} cannot name one of the {kind}.")
    return f"/{kind}/{quote(key, safe='', errors='replace')}{rest}"


def _cases(cases: Cases) -> list[Any]:
    pair = (tuple, list)
    return [{"input": c[0], "expected": c[1]} if isinstance(c, pair) and len(c) == 2 else c for c in cases]


def _read(what: Publishable) -> tuple[str, dict[str, Any]]:
    """The name that it suggests, and its members of the request."""
    if callable(what):
        source, entry = bundle(what)
        return entry, {"source": source, "entry": entry}
    if isinstance(what, str) and "\n" in what:
        raise ClientError("That is text and not a file's path. Write publish(name=..., source=...).")
    path = Path(what).expanduser().absolute()
    try:
        data = path.read_bytes()
        encoding: str = json.detect_encoding(data)
        playbook = path.suffix.lower() in (".md", ".markdown")
        if encoding == "utf-8" and not playbook:
            encoding = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)[0]
        text = data.decode(encoding)
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ClientError(f"Cannot read {clip(str(path), 300)}: {reason}") from None
    name = path.parent.name if path.stem.lower() == "skill" else path.stem
    return name, {"markdown" if playbook else "source": text}
