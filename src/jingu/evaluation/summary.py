"""Turns the results of cases into a score, its confusions and a comparison, with the words for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from jingu.evaluation.answers import total_cost
from jingu.evaluation.evaluator import CaseResult, Estimate
from jingu.evaluation.records import CaseRow, ChangedCase, Comparison, Confusion, Score, TaskCase
from jingu.evaluation.statistics import interval, paired_p_value
from jingu.platform.values import clip, count, fingerprint, printable
from jingu.sandbox.compare import SCRIPT_OUTPUT, is_file, same
from jingu.skills.execution.replay import wanted
from jingu.skills.files.run_files import brief
from jingu.skills.records import Case

AnyCase = Case | TaskCase
_LEVEL = 0.05
_CHARS, _LISTED, _PROBLEMS = 100, 10, 3
_ABSENT = object()


def label_of(case: AnyCase) -> str:
    """Returns a hash of a case and what it wants. A case's id already covers its input and recording."""
    if isinstance(case, TaskCase):
        return fingerprint(case.id, case.wanted)
    names = ("id", "expected", "raises", "criteria", "unwanted")
    return fingerprint({name: value for name, value in case.items() if name in names})


def cases_key(cases: Sequence[AnyCase]) -> str:
    return fingerprint(sorted(map(label_of, cases)))


def row_of(case: AnyCase, result: CaseResult) -> CaseRow:
    return CaseRow(
        case=result.case,
        label=label_of(case),
        passed=result.passed,
        input=brief(case.asked if isinstance(case, TaskCase) else case["input"], _CHARS),
        expected=_wanted(case),
        got=clip(printable(result.error), _CHARS) or brief(result.output, _CHARS),
    )


def _wanted(case: AnyCase) -> str:
    if isinstance(case, TaskCase):
        return clip(printable(case.wanted), _CHARS)
    return brief(case["expected"], _CHARS) if "expected" in case else clip(wanted(case, _CHARS), _CHARS)


def score_of(
    skill: str, version: int, at: float, cases: Sequence[AnyCase], results: Sequence[CaseResult]
) -> Score:
    told = [result for result in results if result.passed is not None]
    passed, cost = sum(result.passed is True for result in told), total_cost(r.cost for r in told)
    problems = Counter(result.error for result in results if result.passed is None)
    return Score(
        skill=skill,
        version=version,
        at=at,
        passed=passed,
        total=len(results),
        untold=len(results) - len(told),
        score=passed / len(told) if told else None,
        interval=list(interval(passed, len(told))),
        cost_per_case=cost / len(told) if told and cost is not None else None,
        models={asked: model for result in results for asked, model in result.models.items()},
        confusions=confusions(cases, results),
        summary=_describe_score(version, passed, len(told), len(results) - len(told)),
        problems=[f"{count(n, 'case')}: {clip(why, 500)}" for why, n in problems.most_common(_PROBLEMS)],
        cases_key=cases_key(cases),
        stale="",
    )


def _describe_score(version: int, passed: int, told: int, untold: int) -> str:
    if not told:
        why = f"its {count(untold, 'case')} could not be told" if untold else "the skill has no cases"
        return f"Version {version} has no score: {why}."
    low, high = interval(passed, told)
    text = (
        f"Version {version} passes {passed:,} of {count(told, 'case')}: "
        f"{_percent(passed / told)} (95% interval {_percent(low)} to {_percent(high)})."
    )
    return f"{text} {untold:,} more could not be told." if untold else text


def _percent(share: float) -> str:
    """Rounding must not hide the last failure or the only pass."""
    return f"{min(max(round(share * 100), share > 0), 100 - (share < 1)):d}%"


def confusions(cases: Sequence[AnyCase], results: Sequence[CaseResult]) -> list[Confusion]:
    """Returns the commonest pairs of what was expected and what came."""
    found: dict[str, Confusion] = {}
    for case, result in zip(cases, results, strict=True):
        for field, expected, got in _mistakes(case, result) if result.passed is False else ():
            name, wants, gives = (clip(printable(text), _CHARS) for text in (field, expected, got))
            shown = Confusion(field=name, expected=wants, got=gives, count=0)
            found.setdefault(fingerprint(field, expected, got), shown)["count"] += 1
    return sorted(found.values(), key=lambda confusion: -confusion["count"])[:_LISTED]


def _mistakes(case: AnyCase, result: CaseResult) -> Iterator[tuple[str, str, str]]:
    if result.error:
        yield "", _wanted(case), f"the error {printable(result.error).partition(':')[0]}"
    elif isinstance(case, TaskCase) or "expected" not in case:
        yield "", _wanted(case), _whole(result.output)
    else:
        yield from _differences("", case["expected"], result.output)


def _differences(path: str, expected: Any, got: Any) -> Iterator[tuple[str, str, str]]:
    if all(isinstance(value, dict) and not is_file(value) for value in (expected, got)):
        # A script's case names only the parts of the output that matter.
        for name in expected if got.keys() == SCRIPT_OUTPUT else {**expected, **got}:
            inner = f"{path}.{name}" if path else name
            yield from _differences(inner, expected.get(name, _ABSENT), got.get(name, _ABSENT))
    elif expected is _ABSENT or got is _ABSENT or not same(expected, got):
        yield path, _whole(expected), _whole(got)


def _whole(value: Any) -> str:
    return "(absent)" if value is _ABSENT else brief(value, 1 << 20)


def paired(before: Sequence[CaseRow], after: Sequence[CaseRow]) -> list[tuple[CaseRow, CaseRow]]:
    """Pairs the cases that wanted the same, and were told, both times."""
    told = {row["label"]: row for row in before if row["passed"] is not None}
    return [(told[row["label"]], row) for row in after if row["passed"] is not None and row["label"] in told]


def sign_test(won: int, lost: int) -> tuple[bool, float]:
    """Returns whether a difference in either direction is beyond chance, and its p-value."""
    p_value = min(1.0, 2 * paired_p_value(max(won, lost), min(won, lost)))
    return p_value < _LEVEL, p_value


def describe_p_value(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def compare(score: Score, rows: Sequence[CaseRow], against: Score, theirs: Sequence[CaseRow]) -> Comparison:
    pairs = paired(theirs, rows)
    changed = [
        ChangedCase(
            case=new["case"],
            won=bool(new["passed"]),
            input=new["input"],
            expected=new["expected"],
            before=old["got"],
            after=new["got"],
        )
        for old, new in pairs
        if old["passed"] != new["passed"]
    ]
    won, lost = [case for case in changed if case["won"]], [case for case in changed if not case["won"]]
    beyond_chance, p_value = sign_test(len(won), len(lost))
    verdict = "The difference could be chance"
    if beyond_chance:
        verdict = f"It is {'better' if len(won) > len(lost) else 'worse'}, beyond chance"
    text = (
        f"Against version {against['version']}, version {score['version']} wins {len(won):,} "
        f"and loses {len(lost):,} of the {count(len(pairs), 'case')} told for both."
    )
    if changed:
        text += f" {verdict} ({describe_p_value(p_value)})."
    if score["models"] and against["models"] and model_names(score) != model_names(against):
        text += f" They ran on different models: {model_names(against)}, then {model_names(score)}."
    if max(len(won), len(lost)) > _LISTED:
        text += f" At most {_LISTED} of each are listed."
    return Comparison(
        against=against,
        compared=len(pairs),
        won=len(won),
        lost=len(lost),
        p_value=p_value,
        beyond_chance=beyond_chance,
        summary=text,
        cases=lost[:_LISTED] + won[:_LISTED],
    )


def model_names(score: Score) -> str:
    return ", ".join(sorted(set(score["models"].values())))


def describe_estimate(cases: int, versions: int, estimate: Estimate) -> str:
    work = count(cases, "case") + (f" on {versions} versions" if versions > 1 else "")
    stored = f" It reuses {count(estimate.cached, 'stored answer')}." if estimate.cached else ""
    if not estimate.calls:
        return f"Running {work} takes no model call.{stored}"
    price = "The price is unknown; JINGU_MODEL_PRICES sets it."
    if (dollars := estimate.dollars) is not None:
        price = "That costs under $0.01." if dollars < 0.01 else f"That costs about ${dollars:,.2f}."
    return f"Running {work} takes about {count(estimate.calls, 'model call')}. {price}{stored}"
