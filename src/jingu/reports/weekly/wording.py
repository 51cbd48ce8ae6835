"""A week's figures in words, shared by the HTML, the plain text and the short form."""

from __future__ import annotations

from datetime import date

from jingu.platform.values import count
from jingu.reports.weekly.figures import Spent, WeakSkill, Week
from jingu.skills.store.stats import Counts

OUTCOMES = {
    "adopted": "adopted",
    "trial": "live on trial",
    "proposed": "proposed",
    "reverted": "reverted",
    "rolled_back": "rolled back",
    "superseded": "replaced",
    "rejected": "rejected by the gate",
}


def percent(share: float | None) -> str:
    """Formats a share as a percentage. Only exactly 0 and 1 give 0% and 100%."""
    if share is None:
        return "–"
    return f"{share:.0%}" if share in (0, 1) else f"{round(100 * min(max(share, 0.001), 0.999), 1):g}%"


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def short_date(day: date) -> str:
    return f"{day.day} {day:%b}"


def period(week: Week) -> str:
    first, last = min(week.days), max(week.days)
    return (
        f"{first.day if first.month == last.month else short_date(first)} to {short_date(last)} {last.year}"
    )


def points(week: Week) -> float | None:
    """Returns the change in success since the week before, in percentage points."""
    now, before = week.total["success"], week.before["success"]
    return None if now is None or before is None else round(100 * (now - before), 1)


def trend(week: Week) -> str:
    if (change := points(week)) is None:
        return "no week to compare with" if week.before["success"] is None else "no runs to measure"
    if not change:
        return "the same as last week"
    return f"{'up' if change > 0 else 'down'} from {percent(week.before['success'])} last week"


def runs(week: Week) -> str:
    if not week.total["runs"]:
        return f"No runs (last week: {week.before['runs']:,})."
    return (
        f"{count(week.total['runs'], 'run')} of {count(week.skills_used, 'skill')} "
        f"(last week: {week.before['runs']:,}). Success {percent(week.total['success'])}, {trend(week)}."
    )


def success_means(total: Counts) -> str:
    meaning = (
        "Success is the share of runs not known to have failed, leaving out those refused for bad input."
    )
    if not total["unknown"]:
        return meaning
    return f"{meaning} It includes {count(total['unknown'], 'run')} whose answer nobody checked."


def outcomes(week: Week) -> str:
    parts = [
        f"{week.outcomes[state]:,} {words}" for state, words in OUTCOMES.items() if state in week.outcomes
    ]
    return f"{', '.join(parts)}." if parts else "No skill was rewritten."


def failures(weak: WeakSkill) -> str:
    outside, served = weak.counts["environment"], weak.counts["runs"] - weak.counts["caller"]
    causes = f", {outside:,} from outside causes" if outside else ""
    return f"{weak.counts['bad'] + outside:,} of {count(served, 'run')} failed{causes}."


def amount(spent: Spent) -> str:
    """Formats spending in dollars, or in tokens if no price is known."""
    return count(spent.tokens, "token") if spent.unpriced_tokens and not spent.cost else dollars(spent.cost)


def spend(week: Week) -> str:
    spent, before = week.spent, f"(last week: {amount(week.spent_before)})"
    if not spent.calls:
        return f"No model calls {before}."
    text = f"{amount(spent)} on {count(spent.calls, 'model call')} {before}."
    if spent.cost and spent.unpriced_tokens:
        text += f" That leaves out {count(spent.unpriced_tokens, 'token')} with no known price."
    return text


def subject(week: Week) -> str:
    parts = [count(week.total["runs"], "run")]
    if week.total["success"] is not None:
        parts.append(f"{percent(week.total['success'])} success")
    if week.waiting_total:
        parts.append(f"{week.waiting_total:,} to decide")
    return f"Jingu weekly report, {period(week)}: {', '.join(parts)}"
