from datetime import UTC, datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

import pytest

from jingu.platform.clock import HOUR
from jingu.platform.errors import Misconfigured
from jingu.reports.weekly.settings import Timetable, WeeklySettings
from tests.standins.smtp import USER
from tests.weekly.conftest import DIVIDE, at

FRIDAY = "2030-03-01T12:00Z"


@pytest.fixture
def start(make_jingu, mailbox, clock):
    """Starts Jingu for the first time, on a Friday."""

    async def start(**settings):
        clock.set(at(FRIDAY))
        jingu = await make_jingu(**mailbox.settings(), **settings)
        await reach(jingu, FRIDAY)
        return jingu

    return start


async def reach(jingu, moment):
    jingu.clock.set(at(moment))
    await jingu.services.platform.schedule.tick()
    await jingu.settle()


def reports(mailbox):
    subjects = (mail["Subject"].removeprefix("Jingu weekly report, ") for mail in mailbox.messages)
    return [subject for subject in subjects if not subject.startswith("Jingu")]


async def test_it_goes_out_once_on_its_day_across_restarts_and_not_on_a_first_start(
    start, mailbox, each_store
):
    jingu = await start(**each_store)
    await jingu.publish("divide", DIVIDE)
    await jingu.invoke("divide", a=1, b=1)
    await reach(jingu, "2030-03-04T08:58Z")
    assert reports(mailbox) == []
    await jingu.invoke("divide", a=1, b=2)

    await reach(jingu, "2030-03-04T09:00Z")
    await jingu.restart()
    await reach(jingu, "2030-03-04T09:05Z")
    await reach(jingu, "2030-03-11T09:00Z")

    assert reports(mailbox) == [
        "25 Feb to 3 Mar 2030: 1 run, 100% success",
        "4 to 10 Mar 2030: 1 run, 100% success",
    ]
    assert set(mailbox.logins) == {USER}


async def test_after_a_long_outage_the_latest_week_goes_out_late(start, mailbox):
    jingu = await start()
    await jingu.restart()
    await reach(jingu, "2030-03-21T15:00Z")
    assert reports(mailbox) == ["11 to 17 Mar 2030: 0 runs"]


async def test_day_and_hour_are_in_the_owners_zone_and_a_new_day_repeats_no_week(start, mailbox):
    jingu = await start(JINGU_TIMEZONE="Asia/Shanghai", JINGU_WEEKLY_DAY="周二", JINGU_WEEKLY_HOUR=7)
    await reach(jingu, "2030-03-04T22:58Z")
    assert reports(mailbox) == []
    await reach(jingu, "2030-03-04T23:00Z")
    await jingu.restart(JINGU_WEEKLY_AT="Thursdays at 7am")
    await reach(jingu, "2030-03-05T12:00Z")
    await reach(jingu, "2030-03-07T12:00Z")
    assert reports(mailbox) == ["26 Feb to 4 Mar 2030: 0 runs"]


@pytest.mark.parametrize("hour", [0, 2, 23])
@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin", "America/Santiago"])
def test_a_year_with_clock_changes_has_one_slot_each_sunday(zone, hour):
    timetable, first = (
        Timetable(WeeklySettings(weekday="sunday", hour=hour), 0, ZoneInfo(zone)),
        datetime(2026, 1, 7, tzinfo=UTC),
    )
    moments = ((first + timedelta(hours=n)).astimezone(ZoneInfo(zone)) for n in range(53 * 7 * 24))
    moments = (moment for moment in moments if moment.weekday() == 6 or moment.hour == 12)
    starts = [(slot, next(group)) for slot, group in groupby(moments, timetable.slot_at)][1:]
    assert len(starts) == 53
    assert [slot for slot, _ in starts] == sorted({slot for slot, _ in starts})
    for slot, moment in starts:
        assert moment.date() == timetable.day_of(slot)
        assert moment.hour in (hour, hour + 1)


async def test_turned_off_it_sends_nothing_and_owes_nothing_when_turned_on(start, mailbox):
    jingu = await start(JINGU_WEEKLY_REPORT="off")
    await reach(jingu, "2030-03-04T09:00Z")
    await jingu.restart(JINGU_WEEKLY_REPORT="on")
    await reach(jingu, "2030-03-05T09:00Z")
    assert reports(mailbox) == []
    await reach(jingu, "2030-03-11T09:00Z")
    assert len(reports(mailbox)) == 1


async def test_it_waits_for_a_mail_server_that_is_down(start, mailbox):
    jingu = await start()
    mailbox.stop()
    await reach(jingu, "2030-03-04T09:00Z")
    sent = await jingu.post("/reports/weekly/send")
    assert (sent["sent"], sent["queued"], "tried again" in sent["reason"]) == (False, True, True)
    await jingu.post("/reports/weekly/send")

    await jingu.restart()
    mailbox.start()
    await reach(jingu, "2030-03-04T10:00Z")

    assert reports(mailbox) == ["25 Feb to 3 Mar 2030: 0 runs", "26 Feb to 4 Mar 2030: 0 runs"]


async def test_chat_gets_the_short_form_beside_the_mail(make_jingu, mailbox, bot):
    jingu = await make_jingu(**mailbox.settings(), **bot.settings())
    await jingu.publish("divide", DIVIDE, policy="off")
    await jingu.invoke("divide", a=1, b=0)

    assert (await jingu.post("/reports/weekly/send"))["sent"]

    [message] = bot.sent
    assert "Weakest: divide 0%." in message.text
    assert len(message.text.splitlines()) < 8
    assert len(reports(mailbox)) == 1


async def test_with_no_chat_channel_the_hourly_digest_goes_by_email(start, mailbox):
    jingu = await start()
    await jingu.publish("divide", DIVIDE, policy="off")
    for a in (1, 2):
        await jingu.invoke("divide", a=a, b=0)
    jingu.clock.advance(HOUR)
    await jingu.services.platform.schedule.tick()
    await jingu.settle()
    [mail] = mailbox.messages
    assert "divide has begun to fail" in mail.get_body(("plain",)).get_content()


@pytest.mark.parametrize(
    ("name", "value"),
    [("JINGU_WEEKLY_AT", "daily at 9"), ("JINGU_WEEKLY_DAY", "1"), ("JINGU_WEEKLY_HOUR", "24")],
)
async def test_a_bad_setting_is_named(make_jingu, name, value):
    with pytest.raises(Misconfigured, match=name):
        await make_jingu(**{name: value})
