"""Sorts cases that arrive for inputs which have one already: what may be replaced, and what must be kept."""

from __future__ import annotations

from collections.abc import Sequence

from typing_extensions import TypedDict

from jingu.platform.errors import Conflict
from jingu.platform.values import count, fingerprint
from jingu.skills.execution.replay import wanted
from jingu.skills.files.run_files import brief
from jingu.skills.records import OUTCOMES, Case
from jingu.skills.store.case_store import CaseStore, with_whole_numbers

_NAMED = 3


class CaseNote(TypedDict):
    """A stored case and another value that was sent for it, shortened for display."""

    id: str
    input: str
    stored: str
    sent: str
    retired: bool


class CaseReport(TypedDict):
    added: int
    kept: list[CaseNote]
    replaced: list[CaseNote]


def demand(case: Case) -> str:
    """Returns a hash of what a case asks for."""
    return fingerprint(with_whole_numbers({name: case.get(name) for name in OUTCOMES if name in case}))


def overrules(old: Case | None, new: Case) -> CaseNote | None:
    """Returns a note if storing `new` would change what an active, trusted case asks for."""
    stands = old and old["state"] == "active" and old["trusted"] and new["trusted"]
    return _note(old, new) if old and stands and demand(old) != demand(new) else None


def ask_to_replace(notes: Sequence[CaseNote]) -> Conflict:
    first, more = notes[0], f" The same goes for {count(len(notes) - 1, 'other case')}." * (len(notes) > 1)
    return Conflict(
        f"For {first['input']} a trusted case asks for {first['stored']}, and this would replace that with "
        f"{first['sent']}.{more} Nothing was changed. If you replace it, the old value stays in the case's history.",
        confirm="replace",
        cases=list(notes[:100]),
    )


async def sort_published(
    store: CaseStore, cases: Sequence[Case], *, tracked: bool, replace: bool, behind: bool = False
) -> tuple[list[Case], CaseReport]:
    """Returns those of an author's cases that should hold, and what that comes to.

    A copy is sent again and again, so a value that the owner has since corrected or retired is left out. A value
    that the case never had is the author's edit. Only a `tracked` copy, one known to come from this server,
    can have edited a case that was made by feedback and never published. A copy that is `behind` an edit from
    elsewhere brings back no earlier value, since that edit may have changed the cases with the text.
    """
    found = await store.matching(cases)
    holding, report = [], CaseReport(added=0, kept=[], replaced=[])
    for case in cases:
        old = found.get(case["id"])
        if old is None:
            report["added"] += 1
        elif old["state"] == "active" and demand(old) == demand(case):
            pass
        elif old["state"] == "retired" or old["trusted"]:
            if not replace and await _is_outdated(store, old, case, tracked, behind):
                report["kept"].append(_note(old, case))
                continue
            report["replaced"].append(_note(old, case))
        holding.append({**case, "id": (old or case)["id"]})
    return holding, report  # type: ignore[return-value]


async def _is_outdated(store: CaseStore, old: Case, case: Case, tracked: bool, behind: bool) -> bool:
    if old["trusted"] and not case["trusted"]:
        return True
    earlier = await store.history(old["skill"], old["id"], cursor=None, limit=1000)
    values = [
        (old, old["state"] == "retired"),
        *((e["case"], e["action"] == "retired") for e in earlier.items),
    ]
    corrected = behind
    for value, retired in values:
        corrected = corrected or retired
        if corrected and demand(value) == demand(case):
            return True
        corrected = corrected or not value.get("published")
    from_feedback = all(value["run_id"] for value, _ in values)
    return from_feedback and not tracked and old["state"] == "active"


def describe_cases(report: CaseReport) -> list[str]:
    """Returns a sentence for each of the first few cases that were kept or replaced."""
    lines = []
    for note in report["kept"][:_NAMED]:
        if note["retired"]:
            lines.append(f"The case for {note['input']} was retired, and stays so.")
        else:
            lines.append(f"Kept your correction for {note['input']}: {note['stored']}, not {note['sent']}.")
    if (more := len(report["kept"]) - _NAMED) > 0:
        lines.append(f"Left {count(more, 'more corrected or retired case')} alone.")
    for note in report["replaced"][:_NAMED]:
        was = "It was retired, with" if note["retired"] else "Its history keeps"
        lines.append(f"The case for {note['input']} now asks for {note['sent']}. {was} {note['stored']}.")
    if (more := len(report["replaced"]) - _NAMED) > 0:
        lines.append(f"Changed {count(more, 'more case')}.")
    return lines


def _note(old: Case, new: Case) -> CaseNote:
    return CaseNote(
        id=old["id"],
        input=brief(old["input"]),
        stored=wanted(old),
        sent=wanted(new),
        retired=old["state"] == "retired",
    )
