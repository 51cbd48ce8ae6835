"""When the routines run, and what thinking may spend. The switches are stored, and are not settings."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.platform.settings import setting


@dataclass(frozen=True)
class RoutineSettings:
    """Routines and thinking"""

    heartbeat_minutes: int = setting(
        "JINGU_HEARTBEAT_MINUTES", 30, "How often the heartbeat goes through your checklist.", least=1
    )
    brief_at: str = setting(
        "JINGU_BRIEF_AT", "08:00", "When the brief is sent, such as `weekdays at 7:30am`."
    )
    nudges_at: str = setting("JINGU_NUDGES_AT", "16:00", "When things left open are brought up.")
    nightly_at: str = setting("JINGU_NIGHTLY_AT", "03:00", "When the day's fragments become notes.")
    review_at: str = setting(
        "JINGU_REVIEW_AT", "sunday 18:00", "The day and time of the weekly review and plan."
    )
    summary_at: str = setting("JINGU_THINKING_SUMMARY_AT", "20:00", "When thinking sends its daily summary.")
    cap_usd: float = setting(
        "JINGU_THINKING_CAP_USD",
        0.5,
        "US dollars that thinking may spend in a day. It never gets more than half of `JINGU_DAILY_CAP_USD`.",
    )
    cap_tokens: int = setting(
        "JINGU_THINKING_CAP_TOKENS",
        200_000,
        "The same for models whose price is unknown. At most half of `JINGU_DAILY_CAP_TOKENS`.",
    )
    thought_days: int = setting(
        "JINGU_KEEP_THOUGHTS_DAYS", 365, "Days that thoughts and their files are kept.", least=14
    )
