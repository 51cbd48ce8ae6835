"""The weekly report: a full form for email and a short one for chat."""

from jingu.reports.weekly.service import Weekly, WeeklySent
from jingu.reports.weekly.settings import WeeklySettings

__all__ = ["Weekly", "WeeklySent", "WeeklySettings"]
