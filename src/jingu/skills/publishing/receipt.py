"""What a publish or a restore did, as data and in words for the owner."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from typing_extensions import TypedDict

from jingu.platform.values import clip
from jingu.skills.records import Change, Version
from jingu.skills.test_cases.sent_cases import CaseReport, describe_cases

Outcome = Literal["created", "published", "unchanged", "stale", "merged"]


class Fix(TypedDict):
    id: str
    version: int | None
    summary: str


class Receipt(TypedDict):
    outcome: Outcome
    """`stale`: an old copy, which changed nothing. `merged`: the live text is not the one that was sent."""
    base_version: int | None
    kept: list[Fix]
    """The fixes that the copy lacked, and that stay live."""
    dropped: list[Fix]
    left_out: list[Fix]
    """The undone fixes that the copy had, and that stay undone."""
    restored: list[Fix]
    """The undone fixes that are live again."""
    cases: CaseReport
    notes: list[str]
    """All of this in sentences. Empty after an ordinary publish."""


def as_fixes(changes: Sequence[Change]) -> list[Fix]:
    return [Fix(id=c["id"], version=c["version"], summary=c["summary"]) for c in changes]


def name_fixes(changes: Sequence[Change]) -> str:
    """Returns `fix k3v9x2ma (Compare with >=)`, or the like for several."""
    names = [f"{c['id']} ({clip(c['summary'].partition(chr(10))[0].rstrip('.'), 80)})" for c in changes]
    return f"fix{'es' * (len(names) > 1)} {', '.join(names).replace(' ()', '')}"


def name_edits(versions: Sequence[Version]) -> str:
    """Returns `your edit from the dashboard (version 3)`, or the like for several."""
    surfaces = " and ".join(dict.fromkeys(version["surface"] for version in versions))
    numbers, s = ", ".join(str(version["number"]) for version in versions), "s" * (len(versions) > 1)
    return f"your edit{s} from {surfaces} (version{s} {numbers})"


def make_receipt(
    outcome: Outcome,
    live: int,
    base: int | None = None,
    *,
    kept: Sequence[Change] = (),
    dropped: Sequence[Change] = (),
    left_out: Sequence[Change] = (),
    restored: Sequence[Change] = (),
    cases: CaseReport | None = None,
    remarks: Sequence[str] = (),
) -> Receipt:
    """`live` is the version that is live afterwards."""
    cases = cases or CaseReport(added=0, kept=[], replaced=[])
    notes = []
    if outcome == "stale":
        newer = "the newer " * (live > (base or 0))
        notes.append(f"This copy is out of date, so it changes no text: {newer}version {live} is live.")
    if outcome == "merged":
        notes.append(
            f"This copy is out of date, so your edit was merged into the live text as version {live}."
        )
    for changes, words in (
        (kept, "Kept {}, which this copy lacks."),
        (left_out, "Left out {}, which this copy has but which was undone."),
        (dropped, "Dropped {}."),
        (restored, "Brought back {}, which had been undone."),
    ):
        notes += [words.format(name_fixes(changes))] if changes else []
    return Receipt(
        outcome=outcome,
        base_version=base,
        kept=as_fixes(kept),
        dropped=as_fixes(dropped),
        left_out=as_fixes(left_out),
        restored=as_fixes(restored),
        cases=cases,
        notes=[*notes, *remarks, *describe_cases(cases)],
    )
