"""What a skill's real runs add to its cases: answers presumed right, runs worth labelling, and a month's calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from jingu.judge.split import input_key, is_held_back
from jingu.platform.clock import DAY, time_of
from jingu.platform.values import fingerprint
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.records import Case, Run, Skill

_RECENT = 200
_MONTH = 30 * DAY
_RUNS_COUNTED = 10_000
_OFFERED = 3


async def unlabelled_runs(library: Library, skill: Skill, cases: Sequence[Case]) -> list[Run]:
    """Returns the live version's recent runs whose input has no case, one for each input, newest first."""
    rows = await library.runs.outline(skill["name"], _RECENT, version=skill["version"])
    rows = [row for row in rows if row["grade"] not in ("caller", "environment")]
    labelled = {input_key(case) for case in cases}
    runs = {input_key(run): run for run in await library.runs.load(skill, rows, _RECENT)}
    return [run for key, run in runs.items() if key not in labelled]


def as_case(library: Library, run: Run) -> Case:
    """Returns a case, never stored, that asks for the run's own answer."""
    case = library.cases.from_scenario(run["skill"], run, "jingu", trusted=False, run_id=run["id"])
    return {**case, "expected": run.get("output")}


def presumed_right(library: Library, runs: Sequence[Run]) -> list[Case]:
    """Returns the answers that nobody called wrong, as cases. The judge's word does not count here."""
    kept = [run for run in runs if run["grade"] != "bad" or run["source"] == "judge"]
    return [as_case(library, run) for run in kept if run["status"] == "ok"]


def most_telling(runs: Sequence[Run]) -> list[Run]:
    """Returns the runs most worth labelling: the doubted first, then those to be held back, then rare answers."""
    answers = Counter(fingerprint(run.get("output")) for run in runs)

    def rank(run: Run) -> tuple[bool, bool, bool, int]:
        rarity = answers[fingerprint(run.get("output"))]
        return run["grade"] != "bad", not is_held_back(run), run["grade"] == "good", rarity

    return sorted(runs, key=rank)[:_OFFERED]


def ask_for_labels(runs: Sequence[Run]) -> str:
    if not runs:
        return "Correct its runs with `jingu feedback`, or add cases with `jingu cases`."
    listed = ", ".join(f"{run['id']} ({brief(run['input'], 50)})" for run in runs)
    return f"Label these runs first, with `jingu feedback RUN right` or `wrong --expected VALUE`: {listed}."


async def calls_a_month(library: Library, skill: Skill, now: float) -> float:
    """Returns the last 30 days' runs. A shorter record, of a day at least, is scaled up."""
    rows = await library.runs.outline(skill["name"], _RUNS_COUNTED)
    times = [time_of(row["id"]) for row in rows if row["grade"] != "caller"]
    recent = [moment for moment in times if moment > now - _MONTH]
    if not recent:
        return 0.0
    span = min(_MONTH, now - times[-1])
    return len(recent) * _MONTH / (span if len(rows) == _RUNS_COUNTED else max(span, DAY))
