"""Turns what has happened to a skill since the last commit into commits: one for each fix, with its cases."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from pathlib import Path

from jingu.cli import views
from jingu.cli.checkouts import Snapshot
from jingu.cli.git import Commit, CommittedPlace, Repository
from jingu.cli.manifest_plan import compare_cases, plan_manifest
from jingu.cli.merge_plan import History, plan_files
from jingu.cli.places import Place
from jingu.cli.views import Record
from jingu.platform.errors import Conflict
from jingu.platform.values import count
from jingu.skills.execution.replay import wanted
from jingu.skills.files.run_files import brief
from jingu.skills.records import Case

_LISTED_CASES = 10


def on_trial(history: History) -> list[Snapshot]:
    """Returns the live version and those beneath it, down to the oldest fix that is still on trial."""
    line = history.line_of(history.live)
    trials = [at for at, version in enumerate(line) if _change(history, version).get("state") == "trial"]
    return line[: trials[-1] + 1] if trials else []


def plan_commits(
    history: History,
    place: Place,
    repository: Repository,
    head: str,
    start: Snapshot | None,
    *,
    private: bool,
) -> list[Commit]:
    """Plans on the committed files alone, so that no uncommitted edit is taken along.

    `start` is the version to begin with if the skill was never committed.
    """
    files: dict[Path, bytes | None] = {}
    base = history.base_of(CommittedPlace(place, repository, head, files), use_note=False)
    trials = on_trial(history)
    line = history.line_of(history.live)[len(trials) :]
    if base in trials:
        return []
    commits = []
    # The last round has no version of its own. It takes the cases and settings that came with none.
    rounds = [*_steps(history, line, base, start), line[0]]
    for at, target in enumerate(rounds):
        committed = CommittedPlace(place, repository, head, files)
        plan = plan_files(history, committed, base, target, seen=base.files if base else ())
        if plan.conflicts:
            raise Conflict(
                f"Version {target.number} of {history.name} changes the same lines as your commits do, in "
                f"{views.some([str(place.path(path)) for path in plan.conflicts])}. Nothing was written. "
                f"Merge it with `jingu pull {history.name} --markers`, and commit the result yourself."
            )
        cases: list[Case] = []
        if place.tracked:
            changes, later = compare_cases(history, committed, private=private), [*rounds[at + 1 :], *trials]
            cases = [*changes.corrected.values(), *changes.added]
            cases = [case for case in cases if _is_due(history, case, target, later)]
            plan_manifest(plan, history, committed, target, changes, wanted=cases.__contains__)
        changed = {place.path(path): data for path, data in plan.contents.items()}
        files |= changed
        if changed := {file: data for file, data in changed.items() if not repository.is_ignored(file)}:
            executable = {place.path(path) for path, file in target.files.items() if file["executable"]}
            commits.append(Commit(_message(history, base, target, cases), changed, executable))
        base = target
    return commits


def _steps(
    history: History, line: list[Snapshot], base: Snapshot | None, start: Snapshot | None
) -> list[Snapshot]:
    """Returns the versions that lead from `base` to the head of `line`: back to where they part, then forward."""
    if base is None:
        return line[line.index(start) :: -1] if start in line else line[:1]
    fork = next((version for version in history.line_of(base) if version in line), line[-1])
    return line[line.index(fork) :: -1][fork is base :]


def _change(history: History, version: Snapshot) -> Record:
    return history.changes.get(version.record["change"], {})


def _is_due(history: History, case: Case, target: Snapshot, later: Sequence[Snapshot]) -> bool:
    """A case comes with the fix that made it pass, or else with the first version made after it."""

    def fixes(version: Snapshot) -> bool:
        fixed = _change(history, version).get("evidence", {}).get("fixed", ())
        return any(difference["input"] == brief(case["input"]) for difference in fixed)

    if any(fixes(version) for version in later if version is not target):
        return False
    return fixes(target) or case["at"] <= target.record["at"] or not later


def _message(history: History, base: Snapshot | None, target: Snapshot, cases: list[Case]) -> str:
    change, private = _change(history, target), history.skill["private"]
    undone = [] if base is None else [v for v in history.line_of(base) if v not in history.line_of(target)]
    body, trailers = [], [target.trailer]
    if base is target:
        subject = "update the cases" if cases else "update the cases and settings"
    elif base is None:
        subject = f"add version {target.number}"
    elif undone:
        subject = f"go back to version {target.number}"
        body = [f"Undoes fix {c['id']}. {c['reason']}" for v in undone if (c := _change(history, v))]
    elif change:
        # What a model wrote about a private skill's runs may quote them.
        subject = f"adopt fix {change['id']}" if private else views.first_line(change["summary"], 200)
        body = [
            change["summary"] if change["summary"] != subject else "",
            change["reflection"],
            change["reason"],
        ]
        if total := (evidence := change["evidence"])["trusted_cases"]:
            passed = f"{evidence['passed_after']} of {count(total, 'trusted case')}"
            body.append(
                f"It passed {passed} at the gate, where the version before passed {evidence['passed_before']}."
            )
        trailers.append(f"Jingu-Change: {change['id']}")
    else:
        subject = f"take version {target.number}, published by {target.record['author']}"
    paragraphs = [textwrap.fill(text, 72) for text in body if text and not private]
    if cases and base is not None:
        listed = [f"- {brief(case['input'], 100)}: {wanted(case, 100)}" for case in cases[:_LISTED_CASES]]
        more = [f"- and {len(cases) - _LISTED_CASES:,} more"] if len(cases) > _LISTED_CASES else []
        paragraphs.append("\n".join(["New or corrected cases:", *listed, *more]))
    return "\n\n".join([f"{history.name}: {subject}", *paragraphs, "\n".join(trailers)]) + "\n"
