"""The statistical gate for prompts and playbooks: whether a difference on paired cases is more than chance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from jingu.evaluation.statistics import paired_p_value
from jingu.platform.values import count
from jingu.skills.records import Change, Difference, Evidence, Scores
from jingu.skills.store.change_store import ChangeStore

RISK = 0.05
"""The chance that any of the candidates tested against one live version passes, if none is better."""
MARGIN = 0.05
"""A cheaper model must be shown to score less than this much below the live one."""
_CHANGES_READ = 100


@dataclass(frozen=True)
class Look:
    """One use of the held-back cases. Each takes a smaller share of `RISK`, so the shares never exceed it."""

    baseline: str
    """Names what the candidates are compared with."""
    number: int

    @classmethod
    async def next(cls, changes: ChangeStore, skill: str, baseline: str) -> Look:
        """Counts the earlier looks from the stored changes, so that the count outlasts attempts and restarts."""
        earlier = filter(None, map(scores_of, await changes.latest(skill, limit=_CHANGES_READ)))
        return cls(baseline, 1 + max((s["looks"] for s in earlier if s["baseline"] == baseline), default=0))

    @property
    def level(self) -> float:
        return RISK / (self.number * (self.number + 1))

    @property
    def wins_needed(self) -> int:
        """The fewest wins that pass, with no loss."""
        return math.ceil(-math.log2(self.level))

    @property
    def ties_needed(self) -> int:
        """The fewest cases that show a model to be within `MARGIN`, if it ties on all."""
        return math.ceil(NormalDist().inv_cdf(self.level) ** 2 * (1 - MARGIN) / MARGIN)

    def test(
        self, pairs: Sequence[tuple[bool, bool]], *, margin: float = 0.0, judged: bool = False
    ) -> Scores:
        """Tests pairs of (the live version passed, the candidate passed). With a `margin`, a tie is enough.

        `judged` pairs say only which of the two a judge preferred.
        """
        won, lost = pairs.count((False, True)), pairs.count((True, False))
        before = 0 if judged else sum(old for old, _ in pairs)
        p_value = non_inferiority(won, lost, len(pairs), margin) if margin else paired_p_value(won, lost)
        # A test that no candidate could have passed risked nothing.
        counts = bool(margin) or len(pairs) - before >= self.wins_needed
        return {
            "cases": len(pairs),
            "before": before,
            "after": 0 if judged else before + won - lost,
            "judged": judged,
            "won": won,
            "lost": lost,
            "p_value": p_value,
            "level": self.level,
            "margin": margin,
            "baseline": self.baseline,
            "looks": self.number if counts else self.number - 1,
        }

    def too_few(self, failing: int, cases: int, noun: str = "case") -> str:
        """Says how many more corrections are needed before any candidate could pass, or ''."""
        if failing >= self.wins_needed:
            return ""
        held = count(cases, f"held-back {noun}")
        state = f"fails at most {failing} of {held}" if failing else f"fails none of {held}"
        return (
            f"There are too few {noun}s to tell: {f'the live version {state}' if cases else 'none is held back'}, "
            f"and a better version must win at least {self.wins_needed}. "
            f"About {2 * (self.wins_needed - failing)} more {noun}s that it gets wrong are needed, "
            "as half are held back."
        )

    def objection(self, scores: Scores, noun: str = "case") -> str:
        """Says why the scores do not pass and how many more cases would settle it, or ''."""
        if passes(scores):
            return ""
        won, lost, cases = scores["won"], scores["lost"], scores["cases"]
        if not cases:
            return f"It could not be compared. {self.too_few(0, 0, noun)}"
        tally = f"It won {won} and lost {lost} of {count(cases, f'held-back {noun}')}"
        if scores["margin"]:
            return f"{tally}, so it may be over {scores['margin']:.0%} worse."
        if won <= lost:
            return f"{tally}, so it is no better."
        more = max(2, math.ceil(2 * cases * (_growth_needed(scores) - 1)))
        return f"{tally}, which chance could explain. At that rate, about {more:,} more {noun}s would tell."


def _growth_needed(scores: Scores) -> float:
    """Returns how many times the cases a candidate that leads needs, to pass the next look at its present rate."""
    won, lost = scores["won"], scores["lost"]
    # The normal approximation, with a continuity correction.
    z = -NormalDist().inv_cdf(Look(scores["baseline"], scores["looks"] + 1).level)
    return (z * z * (won + lost) + 2 * (won - lost)) / (won - lost) ** 2


def could_have_passed(scores: Scores) -> bool:
    """Returns whether a candidate that won every case which the live version failed would have passed."""
    return paired_p_value(scores["cases"] - scores["before"], 0) <= scores["level"]


def worth_retesting(scores: Scores, cases: int, failing: int) -> bool:
    """Returns whether to test a proposal again, now that the live version fails so many held-back cases.

    Each test raises the bar, so one that chance could explain waits until it may pass, or the evidence has doubled.
    """
    if passes(scores) or scores["won"] <= scores["lost"] or not could_have_passed(scores):
        return True
    grown = max(cases / scores["cases"], failing / (scores["cases"] - scores["before"]))
    return grown >= min(2, _growth_needed(scores))


def scores_of(change: Change) -> Scores | None:
    return change["evidence"].get("scores")


def passes(scores: Scores) -> bool:
    return scores["p_value"] <= scores["level"]


def non_inferiority(won: int, lost: int, cases: int, margin: float) -> float:
    """Returns the one-sided p-value for "the candidate is worse by `margin` or more" (Tango's score test, 1998)."""
    if not cases:
        return 1.0
    b = -won - lost - (2 * cases - won + lost) * margin
    # The likeliest rate of losses, if the candidate is worse by exactly the margin.
    rate = (math.sqrt(max(0.0, b * b - 8 * cases * lost * margin * (1 + margin))) - b) / (4 * cases)
    spread = math.sqrt(cases * (2 * rate - margin * (1 + margin)))
    return NormalDist().cdf((lost - won - cases * margin) / spread)


def trial_is_lost(won: int, lost: int) -> bool:
    """Returns whether a version on trial does worse than the one before. Seven losses with no win are enough.

    It is a sequential test of losing four in five against one in two, so asking after every label adds no risk.
    """
    return lost * math.log(1.6) + won * math.log(0.4) >= -math.log(RISK)


def describe_scores(scores: Scores) -> str:
    """Returns both scores, and the cases won and lost."""
    if not scores["cases"]:
        return f"was compared on no held-back {'task' if scores['judged'] else 'case'}"
    tally = f"won {scores['won']}, lost {scores['lost']}"
    test = f"p = {scores['p_value']:.2g}, needs {scores['level']:.2g}"
    if scores["judged"]:
        return f"{tally} of {count(scores['cases'], 'held-back task')} ({test})"
    within = f"within {scores['margin']:.0%}: " if scores["margin"] else ""
    return (
        f"passes {scores['after']} of {count(scores['cases'], 'held-back case')} (was {scores['before']}); "
        f"{tally} ({within}{test})"
    )


def describe_costs(scores: Scores) -> str:
    """Returns what the search cost, and what a call costs before and after, as far as prices are known."""
    spent, old, new = scores.get("search_cost"), scores.get("cost_before"), scores.get("cost_after")
    parts = [f"the search took {count(scores.get('search_calls', 0), 'model call')}"]
    parts[0] += ", price unknown" if spent is None else f", {dollars(spent)}"
    if old is not None and new is not None:
        parts.append(f"a call costs {dollars(new)} (was {dollars(old)})")
    if (saving := scores.get("monthly_saving")) is not None:
        parts.append(f"it would save about {dollars(saving)} a month")
    return "; ".join(parts)


def dollars(amount: float) -> str:
    """Returns cents, or two significant digits of less."""
    places = 2 if amount >= 0.1 or amount <= 0 else min(9, 1 - math.floor(math.log10(amount)))
    return f"${amount:,.{places}f}"


def scored_evidence(
    scores: Scores | None, objection: str, lacks: list[str], won: list[Difference], lost: list[Difference]
) -> Evidence:
    """Returns a change's evidence. It has no `scores` if the change was refused before it was run."""
    evidence: Evidence = {
        "checks": [
            {
                "name": "form",
                "passed": bool(scores),
                "detail": "New, and well formed." if scores else objection,
            }
        ],
        "trusted_cases": scores["cases"] if scores and not scores["judged"] else 0,
        "passed_before": scores["before"] if scores else 0,
        "passed_after": scores["after"] if scores else 0,
        "held_back": scores["cases"] if scores else 0,
        "fixed": won,
        "blast_radius": {"replayed": 0, "changed": 0, "unproven": 0, "changed_writes": 0, "examples": []},
        "probes": 0,
        "lacks": lacks,
        "outdated_cases": [],
        "questions": [],
    }
    if scores:
        evidence["scores"], evidence["lost"] = scores, lost
        detail = f"{describe_scores(scores).capitalize()}."
        evidence["checks"].append({"name": "held back", "passed": passes(scores), "detail": detail})
        costs = describe_costs(scores)
        evidence["checks"].append(
            {"name": "budget", "passed": True, "detail": f"{costs[0].upper()}{costs[1:]}."}
        )
    return evidence
