from datetime import datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

import pytest

from jingu.proactive.timetable import At


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "America/Havana"])
@pytest.mark.parametrize("text", ["00:30", "01:30", "02:15"])
def test_each_day_of_a_year_has_one_slot_across_both_clock_changes(zone, text):
    start = datetime(2027, 1, 1, 12, tzinfo=ZoneInfo(zone))
    timetable = At("X", text, start.tzinfo)
    moments = [start.timestamp() + 1800 * step for step in range(48 * 364 + 1)]
    slots = [timetable.latest(moment) for moment in moments]
    assert all(slot.at <= moment < slot.next for slot, moment in zip(slots, moments, strict=True))
    names = [name for name, _ in groupby(slot.name for slot in slots)]
    assert names == [f"{start + timedelta(day):%Y-%m-%d}" for day in range(365)]
