from pathlib import Path

import pytest

from jingu.platform.clock import MINUTE
from jingu.triggers.calendars import entries_between
from tests.triggers.support import NEW_YORK, add, at, later

WORK = Path(__file__).with_name("work.ics").read_text("utf-8")


def summaries(text):
    return [
        entry.event["summary"]
        for entry in entries_between(text, at("2027-03-01"), at("2027-04-07"), NEW_YORK, 8)
    ]


@pytest.mark.parametrize(
    "text",
    [WORK, WORK.replace("\n", " \r\n"), f"\n{WORK}\n\n", WORK.replace("Dentist", "Den\n tist"), WORK * 2],
)
def test_recurrences_exceptions_zones_and_whole_days(text):
    assert summaries(text) == [
        "Stand-up: Mon 2027-03-01 09:00",
        "Stand-up, moved: Tue 2027-03-09 10:00",
        "妈妈的生日: Wed 2027-03-10, all day",
        "Dentist: Thu 2027-03-11 11:00, Main Street",
        "Call: Fri 2027-03-12 09:00",
        "Stand-up: Mon 2027-03-15 10:00",
        "Stand-up: Mon 2027-03-29 09:00",
    ]


@pytest.mark.parametrize(
    "lines",
    [
        "DTSTART:20200101T000000Z\nRRULE:FREQ=SECONDLY",
        "SUMMARY:No start",
        "DTSTART:soon",
        "DTSTART:20270302T000000Z\nDURATION:long",
        "DTSTART:20270302T000000Z\nDTEND:20270301",
        "DTSTART;TZID=Nowhere/Land:20270302T000000",
        "DTSTART:20270302T000000Z\nRRULE:FREQ=WEEKLY\nEXDATE:never",
        "DTSTART:20270302T000000Z\nSEQUENCE:x\nA line with no colon",
        "DTSTART:20270302T000000Z\nRRULE:FREQ=OFTEN",
    ],
)
def test_one_bad_entry_does_not_hide_the_others(lines):
    damaged = WORK.replace("END:VCALENDAR", f"BEGIN:VEVENT\nUID:bad\n{lines}\nEND:VEVENT\nEND:VCALENDAR")
    assert [line for line in summaries(damaged) if not line.startswith("(no title)")] == summaries(WORK)


def test_a_calendars_own_zone_holds_for_entries_without_one():
    in_tokyo = WORK.replace("VERSION:2.0", "VERSION:2.0\nX-WR-TIMEZONE:Asia/Tokyo")
    assert "Dentist: Wed 2027-03-10 21:00, Main Street" in summaries(in_tokyo)


async def test_an_entry_fires_once_ahead_of_its_start_and_again_if_it_moves(jingu, web, phone):
    jingu.clock.set("2027-03-11 10:30")
    web.routes["/private-1234/work.ics"] = WORK
    await jingu.call("PUT", "/secrets/work", {"value": f"{web.url}/private-1234/work.ics"})
    trigger = await add(jingu, "calendar secret:work 10 minutes before")
    assert trigger["next"] == at("2027-03-11 10:50")
    coming = await jingu.services.triggers.upcoming(at("2027-03-13"))
    assert [(c["title"], c["at"]) for c in coming] == [
        ("Dentist", at("2027-03-11 11:00")),
        ("Call", at("2027-03-12 09:00")),
    ]
    await later(jingu, 0, 15 * MINUTE, 4 * MINUTE)
    assert phone.sent == []
    await later(jingu, MINUTE)
    await jingu.restart()
    web.routes["/private-1234/work.ics"] = WORK.replace("20270311T11", "20270311T12").replace(
        "DTEND:20270311T12", "DTEND:20270311T13"
    )
    await later(jingu, 15 * MINUTE, "2027-03-11 11:50", 15 * MINUTE, 15 * MINUTE)
    assert phone.texts == [f"Dentist: Thu 2027-03-11 {hour}:00, Main Street" for hour in (11, 12)]


async def test_entries_that_passed_while_down_come_as_one_firing(jingu, phone, tmp_path):
    jingu.clock.set("2027-03-09 09:45")
    (tmp_path / "my work.ics").write_bytes(WORK.encode("utf-16"))
    await add(jingu, f"calendar {tmp_path / 'my work.ics'}")
    await later(jingu, 0, "2027-03-13 12:00", 15 * MINUTE)
    first, missed = phone.texts
    assert first == "Stand-up, moved: Tue 2027-03-09 10:00"
    assert [line.partition(":")[0] for line in missed.splitlines()[1:]] == ["妈妈的生日", "Dentist", "Call"]


async def test_what_is_no_calendar_is_refused(jingu, web):
    web.routes |= {"/login": "<html>Sign in</html>", "/cut": WORK[:300]}
    for source, status, cause in [
        (f"{web.url}/login", 422, "not a whole ICS calendar"),
        (f"{web.url}/cut", 422, "not a whole ICS calendar"),
        (f"{web.url}/gone", 422, "status 404"),
        (f"http://me:password@{web.host}/login", 422, "secret:NAME"),
        ("nothing.ics", 404, "no calendar file"),
    ]:
        assert cause in (await add(jingu, f"calendar {source}", status))["detail"]
