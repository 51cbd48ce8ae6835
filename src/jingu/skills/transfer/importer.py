"""Sends packages to a server over REST. Running it again finishes what is missing and changes nothing else."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import quote

from jingu.client import ApiError, Client
from jingu.client.folders import TEXT_MEMBER
from jingu.client.values import dumps
from jingu.platform.errors import JinguError
from jingu.platform.values import batched_by_size, count, fingerprint
from jingu.skills.sources.folders import is_python
from jingu.skills.test_cases.cases import OUTCOMES
from jingu.skills.transfer.conform import slug, unused_names
from jingu.skills.transfer.packages import Package
from jingu.skills.transfer.report import Outcome
from jingu.skills.transfer.uploads import Uploads, is_fatal

Existing = Literal["skip", "replace", "rename"]
Consent = Callable[[str, dict[str, Any]], bool]
"""Whether the named skill may have these permissions."""

_BATCH_BYTES = 1 << 20
_BESIDES_VERSION = ("the setting ", "its permissions", "its cases")
_DIFFERENCES = {
    **dict.fromkeys((*TEXT_MEMBER.values(), "entry"), "its text"),
    "main": "the name of its source",
    "dependencies": "its dependencies",
}


@dataclass
class _Plan:
    """What it takes to make the server's skill match a package."""

    name: str
    live: dict[str, Any] | None
    files: list[str]
    """The paths that are new or differ."""
    cases: list[dict[str, Any]]
    version: dict[str, Any]
    """The members of a new version, besides its files, that differ."""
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
        """Imports the packages.

        Of different skills with one name, the one in a folder of that name keeps it.
        """
        reserved = {package.name for package in packages if not package.problem}
        earlier: dict[str, list[tuple[Package, Outcome]]] = {}
        for package in sorted(packages, key=lambda p: (p.name, slug(p.folder) != p.name)):
            outcome = Outcome(package.name, package.origin, notes=list(package.notes))
            outcome.skipped = [{"path": path, "reason": reason} for path, reason in package.skipped]
            if package.problem:
                yield outcome.stop("failed", package.problem)
                continue
            namesakes = earlier.setdefault(package.name, [])
            twin = next((its for other, its in namesakes if _alike(package, other)), None)
            if twin:
                outcome.name, outcome.result = twin.name, "duplicate"
                outcome.notes.append(f"The same as {twin.path}.")
                yield outcome
                continue
            if namesakes:
                outcome.name = next(unused_names(package.name, reserved, 2))
                outcome.notes.append(f"Named {outcome.name}, since {namesakes[0][1].path} has the same name.")
            namesakes.append((package, outcome))
            try:
                self._import(package, outcome, reserved)
            except (ApiError, JinguError) as error:
                if is_fatal(error):
                    raise
                outcome.stop("failed", str(error))
            reserved.add(outcome.name)
            yield outcome

    def _import(self, package: Package, outcome: Outcome, reserved: set[str]) -> None:
        plan = self._plan(package, outcome.name)
        if plan.conflicts and self._existing == "rename":
            plans = (self._plan(package, name) for name in unused_names(package.name, reserved, 2))
            plan = next(plan for plan in plans if not plan.conflicts)
            outcome.notes.append(f"Named {plan.name}, since another {outcome.name} is here.")
            outcome.name = plan.name
        if plan.conflicts and self._existing == "skip":
            differs = f"A skill of this name is here, and differs in: {', '.join(plan.conflicts)}."
            outcome.stop("skipped", f"{differs} Use --existing replace or --existing rename.")
            return
        if (members := self._members(package, plan, outcome)) is None:
            return
        files = self._publish(package, plan, members, outcome)
        cases = self._send_cases(package, plan, outcome)
        if not cases and "its cases" in plan.conflicts:
            plan.conflicts.remove("its cases")
        if plan.conflicts:
            outcome.notes.append(f"Replaced: {', '.join(plan.conflicts)}.")
        if plan.conflicts and plan.extra_files:
            outcome.notes.append(f"Kept, though not in this copy: {', '.join(plan.extra_files)}.")
        if plan.live and not (members or plan.version) and plan.live["status"] != "active":
            outcome.notes.append(f"It is {plan.live['status']} here.")
        if members or plan.version or files or cases:
            outcome.result = "updated" if plan.live else "created"
        arrived = [count(n, noun) for n, noun in ((files, "file"), (cases, "case")) if n]
        if arrived:
            outcome.notes.append(f"With {' and '.join(arrived)}.")

    def _plan(self, package: Package, name: str) -> _Plan:
        route = f"/skills/{quote(name, safe='')}"
        try:
            live = self._client.request("GET", route)
        except ApiError as error:
            if error.status != 404:
                raise
            return _Plan(name, None, list(package.files), package.cases, _new_version(package, {}))
        folder = self._client.request("GET", f"{route}/versions/{live['version']}")["folder"]
        plan = _Plan(name, live, [], [], _new_version(package, {**live, "dependencies": folder["declared"]}))
        plan.conflicts += dict.fromkeys(_DIFFERENCES[member] for member in plan.version)
        plan.conflicts += [
            f"the setting {key}" for key, value in package.settings.items() if value != live[key]
        ]
        if package.permissions is not None and live["permissions"] not in ({}, package.permissions):
            plan.conflicts.append("its permissions")
        there = {f["path"]: (f["sha256"], f["executable"]) for f in folder["files"]}
        plan.files = [
            path for path in package.files if path not in there or there[path] != _mark(package, path)
        ]
        # A module that is added can change what the source does.
        runs_modules = package.kind == "code"
        plan.conflicts += [path for path in plan.files if path in there or (runs_modules and is_python(path))]
        plan.extra_files = sorted(there.keys() - package.files.keys())
        if package.cases:
            active = list(self._client.items(f"{route}/cases", limit=1000))
            retired = list(self._client.items(f"{route}/cases", limit=1000, state="retired"))
            held, inputs = set(map(_demand, active)), {_input(case) for case in active + retired}
            plan.cases = [case for case in package.cases if _demand(case) not in held]
            plan.conflicts += ["its cases"] if any(_input(case) in inputs for case in plan.cases) else []
        return plan

    def _members(self, package: Package, plan: _Plan, outcome: Outcome) -> dict[str, Any] | None:
        """Returns the settings to change, which may be none; or None if the skill must be left alone."""
        live = plan.live or {}
        members = {key: value for key, value in package.settings.items() if live.get(key) != value}
        if live.get("private") and members.pop("private", True) is False:
            outcome.notes.append("It stays private: an import never lifts that.")
            plan.conflicts.remove("the setting private")
        held = live.get("permissions", {})
        wanted = held if package.permissions is None else package.permissions
        # A new version does not inherit what the old one was trusted with.
        if wanted == held and not (wanted and (plan.version or plan.files)):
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

    def _publish(self, package: Package, plan: _Plan, members: dict[str, Any], outcome: Outcome) -> int:
        """Sends the settings and, if anything else differs, one version. Returns how many files arrived."""
        route, live = f"/skills/{quote(plan.name, safe='')}", plan.live or {}
        upload = Uploads(self._client, outcome, dry_run=self._dry_run)
        files = upload.prepare({path: package.files[path] for path in plan.files})
        if self._dry_run:
            return len(files)
        if not (plan.version or files):
            if members:
                self._client.request("PATCH", route, members)
            return 0
        body = {key: value for key, value in members.items() if key != "status"} | plan.version
        # The server works out which version a copy of an existing skill descends from.
        body |= {
            "force": self._force,
            "surface": "jingu import",
            TEXT_MEMBER[package.kind]: package.text,
            **({} if live else {"base_version": 0}),
        }
        skill = upload.publish(route, body, files, kept=live.get("files", []))
        outcome.notes += skill["published"]["notes"]
        if skill["published"]["outcome"] in ("stale", "merged"):
            self._leave_out_earlier_values(route, plan, outcome)
        if skill["published"]["outcome"] == "stale":
            plan.conflicts = [
                conflict for conflict in plan.conflicts if conflict.startswith(_BESIDES_VERSION)
            ]
            plan.version, files = {}, {}
        # Publishing revives an archived skill, which new files alone should not.
        status = package.settings.get("status", skill["status"] if plan.version else live["status"])
        if status != skill["status"]:
            self._client.request("PATCH", route, {"status": status})
        return len(files)

    def _leave_out_earlier_values(self, route: str, plan: _Plan, outcome: Outcome) -> None:
        """An old copy must not undo cases that were published since. The server guards those corrected since."""
        if not plan.cases:
            return
        published = {c["id"] for c in self._client.items(f"{route}/cases", limit=1000) if c.get("published")}
        history = self._client.items(f"{route}/case-history", limit=1000)
        earlier = {_demand(entry["case"]) for entry in history if entry["case_id"] in published}
        current = [case for case in plan.cases if _demand(case) not in earlier]
        if left := len(plan.cases) - len(current):
            outcome.notes.append(f"Kept the newer value of {count(left, 'case')}.")
        plan.cases = current

    def _send_cases(self, package: Package, plan: _Plan, outcome: Outcome) -> int:
        upload, whole = Uploads(self._client, outcome, dry_run=self._dry_run), []
        for case in plan.cases:
            if problem := upload.send_case_files(case, package.case_files):
                _note_refusal(outcome, case, problem)
            else:
                whole.append(case)
        batches = batched_by_size(whole, _BATCH_BYTES, lambda case: len(dumps(case)))
        return sum(self._send_batch(plan.name, batch, outcome) for batch in batches)

    def _send_batch(self, name: str, batch: list[dict[str, Any]], outcome: Outcome) -> int:
        if self._dry_run:
            return len(batch)
        try:
            answer = self._client.request("POST", f"/skills/{name}/cases/import", {"cases": batch})
        except ApiError as error:
            if is_fatal(error):
                raise
            if half := len(batch) // 2:
                # One bad case must not take the others with it.
                return sum(self._send_batch(name, part, outcome) for part in (batch[:half], batch[half:]))
            _note_refusal(outcome, batch[0], error.detail.removeprefix("Case 1: "))
            return 0
        outcome.notes += answer["notes"]
        return len(batch) - len(answer["cases"]["kept"])


def _note_refusal(outcome: Outcome, case: dict[str, Any], why: str) -> None:
    outcome.notes.append(f"The case for {dumps(case.get('input'))[:80]} was refused: {why}")
    outcome.incomplete = True


def _new_version(package: Package, live: dict[str, Any]) -> dict[str, Any]:
    """Returns the members of the package's version, besides its files, that the live skill does not have."""
    main = package.main
    if not (main or live) and package.files and is_python(package.source_path):
        main = package.source_path  # It stays beside the modules that it imports.
    stated = {
        TEXT_MEMBER[package.kind]: package.text,
        "entry": package.entry or None,
        "main": main or None,
        "dependencies": package.dependencies,
    }
    return {key: value for key, value in stated.items() if value is not None and value != live.get(key)}


def _mark(package: Package, path: str) -> tuple[str, bool] | None:
    try:
        return hashlib.sha256(package.files[path].read()).hexdigest(), package.files[path].executable
    except JinguError:
        return None


def _alike(one: Package, other: Package) -> bool:
    def stated(package: Package) -> str:
        return fingerprint(
            _new_version(package, {}), package.settings, package.permissions, package.cases, [*package.files]
        )

    return stated(one) == stated(other) and all(_mark(one, path) == _mark(other, path) for path in one.files)


def _input(case: dict[str, Any]) -> str:
    return fingerprint(case.get("input"))


def _demand(case: dict[str, Any]) -> str:
    """Leaves out the recording, which the server rewrites in a standard form."""
    outcome = {key: case[key] for key in OUTCOMES if key in case}
    return fingerprint(case.get("input"), outcome, case.get("trusted", True))
