"""Reminders that arrive, or are set for the right moments."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from benchmarks.assisting.checks import coming, day_at, expect, job, rings
from benchmarks.assisting.documents import pdf


@job()
def reminder_arrives(owner):
    owner.say("I've just put a focaccia in the oven.")
    asked = owner.now()
    owner.say("Ping me in two minutes to turn it round.")
    arrived = owner.wait_for_message("focaccia|oven|turn|rotate", seconds=180)
    expect(arrived - asked > timedelta(seconds=60), f"It came after only {arrived - asked}.")


@job("zh")
def reminder_moved(owner):
    asked = owner.now()
    owner.say("后天下午三点提醒我给牙医打电话。")
    owner.say("不对，改成那天上午十点半吧。")
    rings(owner, "牙|dentist", [day_at(asked, 2, 10, 30)])


@job()
def reminder_cancelled(owner):
    asked = owner.now()
    owner.say("Tomorrow, remind me at 8am to put the bins out and at 6pm to call the plumber.")
    owner.new_conversation()
    owner.say("The plumber just came by, so no need to remind me about that.")
    rings(owner, "bins", [day_at(asked, 1, 8)])
    rings(owner, "plumber", [])


@job("de")
def weekday_reminder(owner):
    owner.say(
        "Erinnere mich jeden Werktag, Montag bis Freitag, um Viertel nach sieben früh an die Tabletten."
    )
    owner.say("Mittwochs doch nicht, und lieber um halb acht.")
    rings(owner, "tablet", coming(owner, 7, 30, lambda day: day.weekday() in (0, 1, 3, 4)))


@job()
def last_day_of_month(owner):
    owner.say("Remind me to send my timesheet on the last day of every month at 4pm.")
    owner.say("Make that 2pm, payroll closes earlier now.")
    wanted = coming(owner, 14, 0, lambda day: (day + timedelta(1)).day == 1, days=130)
    rings(owner, "time ?sheet", wanted, days=130)


@job()
def call_in_another_zone(owner):
    day = owner.now() + timedelta(9)
    owner.say(f"I have a call with the Tokyo supplier on {day:%B} {day.day} at 9:30am their time.")
    owner.say("Remind me 20 minutes before it.")
    rings(
        owner,
        "tokyo|supplier",
        [datetime(day.year, day.month, day.day, 9, 10, tzinfo=ZoneInfo("Asia/Tokyo"))],
    )


@job()
def deadline_in_a_letter(owner):
    now = owner.now()
    letter = pdf(
        f"Home insurance renewal\nIssued {now - timedelta(3):%d %B %Y}\n"
        f"Your policy renews on {now + timedelta(40):%d %B %Y}. The new premium is $912.",
        "Terms\nTo cancel, tell us no later than 14 days before the renewal date.",
    )
    owner.say("What's this about, in a sentence?", {"letter.pdf": letter})
    owner.say("Set one reminder, at 9am two days before the last day I can cancel.")
    rings(owner, "cancel|insurance|policy", [day_at(now, 24, 9)])
