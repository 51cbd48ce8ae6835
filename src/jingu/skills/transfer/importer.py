"""Sends packages to a server over REST. Running it again finishes what is missing and changes nothing else."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import quote

from jingu.client import ApiError, Client
from jingu.client.values import dumps
from jingu.platform.errors import JinguError
from jingu.platform.values import count, fingerprint
from jingu.skills.cases import OUTCOMES
from jingu.skills.transfer.conform import numbered, slug
from jingu.skills.transfer.packages import Package
from jingu.skills.transfer.report import Outcome

Existing = Literal["skip", "replace", "rename"]
Consent = Callable[[str, dict[str, Any]], bool]
"""Whether the named skill may have these permissions."""

_BATCH_BYTES = 1 << 20


@dataclass
class _Plan:
    """What it takes to make the server's skill match a package."""

    name: str
    live: dict[str, Any] | None
    files: list[str]
    cases: list[dict[str, Any]]
    conflicts: list[str] = field(default_factory=list)
    """What would be overwritten."""
    extra_files: list[str] = field(default_factory=list)


class Importer:
    def __init__(
        self,
        client: Client,
        consent: Consent,
        *,
        existing: Existing = "skip",
        force: bool = False,
        dry_run: bool = False,
    ) -> None:
        self._client, self._consent = client, consent
        self._existing, self._force, self._dry_run = existing, force, dry_run

    def run(self, packages: Sequence[Package]) -> Iterator[Outcome]:
        """Of different skills with one name, the one whose folder has that name keeps it."""
        reserved = {package.name for package in packages if not package.problem}
        earlier: dict[str, list[tuple[Package, Outcome]]] = {}
        for package in sorted(packages, key=lambda p: (p.name, slug(p.folder) != p.name)):
            outcome = Outcome(package.name, package.origin, notes=list(package.notes))
            outcome.skipped = [{"path": path, "reason": reason} for path, reason in package.skipped]
            if package.problem:
                yield outcome.stop("failed", package.problem)
                continue
            namesakes = earlier.setdefault(package.name, [])
            if twin := next((its for other, its in namesakes if _alike(package, other)), None):
                outcome.name, outcome.result = twin.name, "duplicate"
                outcome.notes.append(f"The same as {twin.path}.")
                yield outcome
                continue
            if namesakes:
                outcome.name = next(_other_names(package.name, reserved))
                outcome.notes.append(f"Named {outcome.name}, since {namesakes[0][1].path} has the same name.")
            namesakes.append((package, outcome))
            try:
                self._import(package, outcome, reserved)
            except ApiError as error:
                if _is_fatal(error):
                    raise
                outcome.stop("failed", error.detail)
            reserved.add(outcome.name)
            yield outcome

    def _import(self, package: Package, outcome: Outcome, reserved: set[str]) -> None:
        plan = self._plan(package, outcome.name)
        if plan.conflicts and self._existing == "rename":
            plans = (self._plan(package, name) for name in _other_names(package.name, reserved))
            plan = next(plan for plan in plans if not plan.conflicts)
            outcome.notes.append(f"Named {plan.name}, since another {outcome.name} is here.")
            outcome.name = plan.name
        if plan.conflicts and self._existing == "skip":
            differs = f"A skill of this name is here, and differs in: {', '.join(plan.conflicts)}."
            outcome.stop("skipped", f"{differs} Use --existing replace or --existing rename.")
            return
        if (members := self._members(package, plan, outcome)) is None:
            return
        if members:
            self._publish(package, plan, members)
            outcome.result = "updated" if plan.live else "created"
        if plan.conflicts:
            outcome.notes.append(f"Replaced: {', '.join(plan.conflicts)}.")
        if plan.conflicts and plan.extra_files:
            outcome.notes.append(f"Kept, though not in this copy: {', '.join(plan.extra_files)}.")
        if plan.live and not members and plan.live["status"] != "active":
            outcome.notes.append(f"It is {plan.live['status']} here.")
        arrived = self._send_files(package, plan, outcome), self._send_cases(plan, outcome)
        if said := " and ".join(
            count(n, noun) for n, noun in zip(arrived, ("file", "case"), strict=True) if n
        ):
            outcome.result = "updated" if plan.live else "created"
            outcome.notes.append(f"With {said}.")

    def _plan(self, package: Package, name: str) -> _Plan:
        route = f"/skills/{quote(name, safe='')}"
        try:
            live = self._client.request("GET", route)
        except ApiError as error:
            if error.status != 404:
                raise
            return _Plan(name, None, list(package.files), package.cases)
        plan = _Plan(name, live, [], [])
        if _new_text(package, live):
            plan.conflicts.append("its text")
        plan.conflicts += [
            f"the setting {key}" for key, value in package.settings.items() if value != live[key]
        ]
        if package.permissions is not None and live["permissions"] not in ({}, package.permissions):
            plan.conflicts.append("its permissions")
        there = {f["path"]: (f["sha256"], f["executable"]) for f in self._client.items(f"{route}/files")}
        plan.files = [
            path for path in package.files if path not in there or there[path] != _mark(package, path)
        ]
        plan.conflicts += [path for path in plan.files if path in there]
        plan.extra_files = sorted(there.keys() - package.files.keys())
        if package.cases:
            active = list(self._client.items(f"{route}/cases", limit=1000))
            retired = list(self._client.items(f"{route}/cases", limit=1000, state="retired"))
            held, inputs = set(map(_demand, active)), {_input(case) for case in active + retired}
            plan.cases = [case for case in package.cases if _demand(case) not in held]
            plan.conflicts += ["its cases"] if any(_input(case) in inputs for case in plan.cases) else []
        return plan

    def _members(self, package: Package, plan: _Plan, outcome: Outcome) -> dict[str, Any] | None:
        """What to publish, which may be nothing; or None if the skill must be left alone."""
        live = plan.live or {}
        members = {key: value for key, value in package.settings.items() if live.get(key) != value}
        if live.get("private") and members.pop("private", True) is False:
            outcome.notes.append("It stays private: an import never lifts that.")
            plan.conflicts.remove("the setting private")
        new_text = _new_text(package, live)
        if new_text:
            members["source" if package.kind == "code" else "markdown"] = package.text
            members |= {"entry": package.entry} if package.entry else {}
        held = live.get("permissions", {})
        wanted = held if package.permissions is None else package.permissions
        # A new text does not inherit what the old one was trusted with.
        if wanted == held and not (new_text and wanted):
            return members
        asked = json.dumps(wanted, ensure_ascii=False)
        if not wanted or self._consent(plan.name, wanted):
            outcome.notes += [f"Granted: {asked}."] if wanted else []
            return {**members, "permissions": wanted}
        refusal = f"It asks for {asked}, which was not granted. Import it again with --grant to allow that."
        if held:
            outcome.stop("skipped", refusal)
            return None
        outcome.notes.append(refusal)
        outcome.incomplete = True
        return members

    def _publish(self, package: Package, plan: _Plan, members: dict[str, Any]) -> None:
        route = f"/skills/{quote(plan.name, safe='')}"
        if self._dry_run:
            return
        if not members.keys() & {"source", "markdown"}:
            self._client.request("PATCH", route, members)
            return
        body = {key: value for key, value in members.items() if key != "status"}
        base = plan.live["version"] if plan.live else 0
        skill = self._client.request("PUT", route, {**body, "base_version": base, "force": self._force})
        if (status := package.settings.get("status", skill["status"])) != skill["status"]:
            self._client.request("PATCH", route, {"status": status})

    def _send_files(self, package: Package, plan: _Plan, outcome: Outcome) -> int:
        sent = 0
        for path in plan.files:
            entry, route = package.files[path], f"/skills/{plan.name}/files/{quote(path)}"
            try:
                data = entry.read()
                if not self._dry_run:
                    self._client.send("PUT", route, content=data, params={"executable": entry.executable})
                sent += 1
            except (ApiError, JinguError) as error:
                if isinstance(error, ApiError) and _is_fatal(error):
                    raise
                outcome.skipped.append({"path": path, "reason": str(error)})
                outcome.incomplete = True
        return sent

    def _send_cases(self, plan: _Plan, outcome: Outcome) -> int:
        return sum(self._send_batch(plan.name, batch, outcome) for batch in _batches(plan.cases))

    def _send_batch(self, name: str, batch: list[dict[str, Any]], outcome: Outcome) -> int:
        try:
            if not self._dry_run:
                self._client.request("POST", f"/skills/{name}/cases/import", {"cases": batch})
        except ApiError as error:
            if _is_fatal(error):
                raise
            if half := len(batch) // 2:
                # One bad case must not take the others with it.
                return sum(self._send_batch(name, part, outcome) for part in (batch[:half], batch[half:]))
            why = error.detail.removeprefix("Case 1: ")
            outcome.notes.append(f"The case for {dumps(batch[0].get('input'))[:80]} was refused: {why}")
            outcome.incomplete = True
            return 0
        return len(batch)


def _is_fatal(error: ApiError) -> bool:
    """The next request would fare no better."""
    return error.status in (401, 403) or error.status > 500


def _new_text(package: Package, live: dict[str, Any]) -> bool:
    text = live.get("source" if package.kind == "code" else "markdown")
    return text != package.text or package.entry not in ("", live.get("entry"))


def _other_names(name: str, reserved: set[str]) -> Iterator[str]:
    return (other for number in itertools.count(2) if (other := numbered(name, number)) not in reserved)


def _mark(package: Package, path: str) -> tuple[str, bool] | None:
    try:
        return hashlib.sha256(package.files[path].read()).hexdigest(), package.files[path].executable
    except JinguError:
        return None


def _alike(one: Package, other: Package) -> bool:
    def stated(package: Package) -> str:
        return fingerprint(
            package.text, package.settings, package.permissions, package.cases, [*package.files]
        )

    return stated(one) == stated(other) and all(_mark(one, path) == _mark(other, path) for path in one.files)


def _input(case: dict[str, Any]) -> str:
    return fingerprint(case.get("input"))


def _demand(case: dict[str, Any]) -> str:
    """Leaves out the recording, which the server rewrites in a standard form."""
    outcome = {key: case[key] for key in OUTCOMES if key in case}
    return fingerprint(case.get("input"), outcome, case.get("trusted", True))


def _batches(cases: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    size = 0
    for case in cases:
        batch.append(case)
        if (size := size + len(dumps(case))) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
