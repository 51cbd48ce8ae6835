"""How far a score, or a difference between two, can be trusted."""

from __future__ import annotations

import math

_Z = 1.959964  # 95% of a normal distribution lies within this many standard deviations


def interval(passed: int, total: int) -> tuple[float, float]:
    """Returns the 95% Wilson interval of a pass rate. With no cases it is 0 to 1."""
    if not total:
        return 0.0, 1.0
    centre = (passed + _Z**2 / 2) / (total + _Z**2)
    margin = _Z * math.sqrt(passed * (total - passed) / total + _Z**2 / 4) / (total + _Z**2)
    return 0.0 if passed == 0 else centre - margin, 1.0 if passed == total else centre + margin


def paired_p_value(won: int, lost: int) -> float:
    """Returns the chance of at least this many wins between two equally good versions.

    This is the exact one-sided sign (McNemar) test. Cases on which the versions agree do not count.
    """
    differing, ways, total = won + lost, 1, 0
    for losses in range(lost + 1):
        total += ways
        ways = ways * (differing - losses) // (losses + 1)
    return total / (1 << differing)
