"""Time and identifiers. Stored times are seconds since the epoch."""

from __future__ import annotations

import os
import time
from datetime import UTC, datetime

MINUTE = 60
HOUR = 3600
DAY = 86400
SKEW_S = 60
"""How far clocks may differ, or be set back, before what they dated counts as wrongly dated."""
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class Clock:
    """The wall clock. Services take one, so that a test can move time."""

    def __init__(self) -> None:
        self._last = 0

    def now(self) -> float:
        return time.time()

    def horizon(self) -> float:
        """Returns the latest date that a stored record can rightly have."""
        return self.now() + SKEW_S

    def new_id(self, after: str = "") -> str:
        """Returns a unique id that sorts after the id `after`, and after every earlier one from this clock.

        Ids also tell the time, so they follow a clock that is set back by more than `SKEW_S`.
        """
        now = int(self.now() * 1e6)
        self._last = now if self._last > now + SKEW_S * 1e6 else max(self._last + 1, now)
        return f"{max(self._last, int(after[:14] or '0', 16) + 1):014x}{os.urandom(3).hex()}"


def first_id_at(moment: float) -> str:
    """Sorts after the ids made before `moment` and before the others."""
    return f"{max(0, int(moment * 1e6)):014x}"


def time_of(id_: str) -> float:
    """Returns when an id from `Clock.new_id` was made."""
    return int(id_[:14], 16) / 1e6


def short_id() -> str:
    """Returns eight characters, for the ids that people type: traces, changes, decisions."""
    # 40 bits in letters that cannot be mistaken for each other, the first never a digit.
    bits = int.from_bytes(os.urandom(6))
    return _ALPHABET[10 + (bits >> 35) % 22] + "".join(_ALPHABET[bits >> s & 31] for s in range(0, 35, 5))


_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
