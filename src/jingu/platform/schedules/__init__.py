"""Reads schedules as people write them, in English or Chinese. Every surface uses this one parser."""

from jingu.platform.schedules.clock_times import read_hours
from jingu.platform.schedules.parser import Reading, parse_schedule, parse_time
from jingu.platform.schedules.timetables import Cron, Interval, Once, Recurrence, Timetable, format_time
from jingu.platform.schedules.words import format_duration, normalise, parse_duration

__all__ = [
    "Cron",
    "Interval",
    "Once",
    "Reading",
    "Recurrence",
    "Timetable",
    "format_duration",
    "format_time",
    "normalise",
    "parse_duration",
    "parse_schedule",
    "parse_time",
    "read_hours",
]
