"""Schedules as people write them. It is Monday 2027-01-04, 08:00 in New York."""

# ruff: noqa: E501

from datetime import datetime

import pytest

from jingu.platform.clock import DAY
from jingu.platform.errors import Invalid
from jingu.platform.language.catalogue import activate
from jingu.platform.schedules import Interval, Once, parse_schedule, read_hours
from tests.triggers.support import NEW_YORK, at

NOW = at("2027-01-04 08:00")
# Ways to write one schedule, then its first firings. A year that is left out is 2027.
SCHEDULES = """
weekdays at 9am | Mon-Fri 09:00 | every weekday at nine | 9 a.m. on weekdays | Monday through Friday at 9 = 01-04 09:00, 01-05 09:00
every day except weekends at 9 | 每个工作日早上9点 | 周一至周五上午九点 | 0 9 * * 1-5 = 01-04 09:00, 01-05 09:00
every monday 9am | EVERY MONDAY | mondays at 9 | weekly on Mon @ 9 | 每周一 | 每星期一 9:00 | 每週一早上９點 = 01-04 09:00, 01-11 09:00
daily | every day | every morning | 每天 | 每早9点 | at 9 each day | every day at 9 o'clock = 01-04 09:00, 01-05 09:00
every day at 9 Europe/Oslo | daily at 9am (europe/oslo) | daily 9:00 Oslo time | daily at 8 UTC | daily at 10 GMT+2 = 01-05 03:00
0 9 * * * Europe/Oslo | 北京时间每天下午4点 = 01-05 03:00
daily at 9:30pm | every day 21.30 | every evening at 9:30 | daily at half past nine at night | 每晚九点半 | 每天21点30分 = 01-04 21:30
every tues and Thursdays at noon | every tue, thu 12pm | tue/thu at 12:00 every week | 每周二、四中午12点 | 每周二和周四中午 = 01-05 12:00, 01-07 12:00
every sat-mon at 7am | 每周六到周一早上七点 = 01-09 07:00, 01-10 07:00, 01-11 07:00, 01-16 07:00
weekends at noon | 每周末中午 = 01-09 12:00, 01-10 12:00
every day at 9am and 5pm | daily at 9, 17 | 每天早上9点和下午5点 = 01-04 09:00, 01-04 17:00, 01-05 09:00
daily at 12am | every day at midnight | 每天晚上12点 | 每天凌晨0点 | @daily = 01-05 00:00, 01-06 00:00
every friday at midnight | 每周五晚上12点 = 01-09 00:00, 01-16 00:00
每周一三点 | 每周一凌晨3点 = 01-11 03:00, 01-18 03:00
每周一三五下午三点 | every mon, wed & fri at 3pm = 01-04 15:00, 01-06 15:00, 01-08 15:00
every month on the 1st at 9 | monthly on the first | 1st of every month 9am | every month on day 1 | 每月1号9点 | 每个月一号 = 02-01 09:00, 03-01 09:00
on the 1st and 15th of each month | 每月1号和15号 = 01-15 09:00, 02-01 09:00
last day of the month | every month on the 31st | end of every month | 每月最后一天 | 每月底 = 01-31 09:00, 02-28 09:00, 03-31 09:00, 04-30 09:00
the second tuesday of every month at 6pm | 每月第二个周二下午6点 = 01-12 18:00, 02-09 18:00
last weekday of the month | 每月最后一个工作日 = 01-29 09:00, 02-26 09:00
every 2 weeks on friday at 9 | every other friday | fortnightly on Fri | 每两周周五 | 每隔一周的周五 = 01-08 09:00, 01-22 09:00
every 2 weeks on monday at 7am | every two weeks on mon 7am starting 2027-01-05 = 01-11 07:00, 01-25 07:00
every 3 days at 7am | 每3天早上7点 | 从明天开始每三天早上7点 = 01-05 07:00, 01-08 07:00
quarterly on the 1st | 每3个月1号 = 02-01 09:00, 05-01 09:00
every year on March 5 at 9 | every 5 March | yearly on the 5th of march | 每年3月5日 = 03-05 09:00, 2028-03-05 09:00
every year on Feb 29 = 02-28 09:00, 2028-02-29 09:00
every 4 hours from 9 to 5 on weekdays | 工作日9点到17点每4小时 = 01-04 09:00, 01-04 13:00, 01-04 17:00, 01-05 09:00
every 2 weeks | every 14d | 每两周 = 01-18 08:00, 02-01 08:00
every 30 minutes | every half hour | 每半小时 | 每隔30分钟 = 01-04 08:30, 01-04 09:00
0 9 13 * FRI | ０ ９ ＊ ＊ ５ = 01-08 09:00
in 1h 30m | in an hour and a half | 90 minutes from now | 一个半小时后 | 9:30 | 今天上午9点半 = 01-04 09:30
tomorrow at 6pm | 6pm tomorrow | tue 18:00 | tomorrow evening at 6 | 明天下午6点 | 明晚六点 | 1月5日18点 = 01-05 18:00
tonight at 9 | 今晚9点 | at 9 in the evening = 01-04 21:00
monday 7:00 | next monday 7am | 下周一早上7点 | in a week at 7am = 01-11 07:00
2027/3/1 9:00 | 2027-03-01T09:00 | 2027-03-01T14:00:00Z | March 1st, 2027 | Monday 1 March 2027 at 9 | 2027年3月1日 = 03-01 09:00
2027-03-01 15:00 Europe/Oslo | 1 March | Monday, March 1 at 9am | 3月1号 = 03-01 09:00
"""
UNCLEAR = {
    "Say on which day": "monthly | every week at 9 | every 2 weeks at 9 | every month on monday",
    "Do you mean": "next friday | daily at 9 and 5",
    "different times": "every mon at 9 and fri at 5pm | 9am on mondays and 5pm on fridays | 每周一9点和周五17点",
    "two ways": "3/4 at 9",
    "Write that as": "biweekly | every second tuesday",
    "IANA": "daily at 9 CST | daily at 9 Europe/Olso",
    "not a time of day": "daily at 25 | daily at 13pm | 9:75",
    "no day": "2027-02-30 | every year on 30 feb",
    "several times": "monday and friday at 9",
    "another day of the week": "friday 2027-03-01",
}
UNREADABLE = "whenever | twice a day | daily at 9 until june | every day at 9 or so | every 9 | 每逢佳节 | daily 9-17 | "


@pytest.fixture(autouse=True)
def english():
    activate("en")


def firings(timetable, how_many):
    moments = [NOW]
    for _ in range(how_many):
        anchor = (NOW,) if isinstance(timetable, Interval) else ()
        moments.append(timetable.next_after(moments[-1], NEW_YORK, *anchor))
    return [
        f"{datetime.fromtimestamp(m, NEW_YORK):%Y-%m-%d %H:%M}".removeprefix("2027-") for m in moments[1:]
    ]


@pytest.mark.parametrize("line", SCHEDULES.strip().splitlines(), ids=lambda line: line[:24])
def test_a_schedule_is_read_as_people_write_it_and_keeps_its_meaning(line):
    texts, expected = (part.split(by) for part, by in zip(line.split(" = "), (" | ", ", "), strict=True))
    for text in texts:
        reading = parse_schedule(text, NOW, NEW_YORK)
        assert reading and firings(reading.timetable, len(expected)) == expected, text
        assert len(expected) == 1 or not isinstance(reading.timetable, Once), text
        assert parse_schedule(reading.text, NOW + 40 * DAY, NEW_YORK).timetable == reading.timetable, text


def test_what_is_unclear_gets_a_message_and_no_word_is_ignored():
    for message, texts in UNCLEAR.items():
        for text in texts.split(" | "):
            with pytest.raises(Invalid, match=message):
                pytest.fail(f"{text}: {parse_schedule(text, NOW, NEW_YORK)}")
    assert [text for text in UNREADABLE.split(" | ") if parse_schedule(text, NOW, NEW_YORK)] == []


def test_it_says_back_what_it_understood_and_assumed():
    for text, said in {
        "every monday": "every week on Mon at 09:00 (America/New_York) You gave no time, so I took 09:00.",
        "daily at 5 UTC": "every day at 05:00 (UTC) I read that as 05:00. For the afternoon, write 17:00.",
        "monthly on the 31st 9am UTC": "every month on day 31 (or the last day of a shorter month) at 09:00 (UTC) ",
        "every other fri 9am UTC": "every 2 weeks on Fri at 09:00 starting 2027-01-08 (UTC) ",
    }.items():
        reading = parse_schedule(text, NOW, NEW_YORK)
        assert f"{reading.timetable.describe(NEW_YORK)} {reading.note}" == said


def test_quiet_hours_are_read_as_people_mean_them():
    for hours, texts in {
        "23:00-07:00": "11 to 7am | 11pm to 7 | 11-7 | 23-7 | between 11 and 7 a.m. | 晚上11点到早上7点 | 11点到7点",
        "22:00-07:00": "22:00-07:00 | from 10PM until 7 am | ２２：００～０７：００ | 22点到7点 |  22.00 – 07.00",
        "22:30-06:30": "10:30 to 6:30 | 十点半到六点半",
        "00:00-07:00": "12 to 7am | midnight to 7 | 0-7",
        "13:00-15:00": "1 to 3pm | 1pm to 3 | 下午1点到3点",
        "09:00-17:00": "9 to 5pm | 9am to 5 | 9-17",
        "10:00-12:00": "10:00-12:00 | 10 to noon",
        "22:00-00:00": "22-24",
        "": "Off",
    }.items():
        assert {text: read_hours(text) for text in texts.split(" | ")} == dict.fromkeys(
            texts.split(" | "), hours
        )
    for text in ["22", "25-7", "22:60-7", "13pm-7", "7-7", "1-2-3", "night", "9 to 5", "6pm to 7"]:
        with pytest.raises(Invalid):
            pytest.fail(f"{text}: {read_hours(text)}")
