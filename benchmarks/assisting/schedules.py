"""When one of Jingu's triggers will fire. The API gives only the next firing, so the rest follow from its rule."""

import re
from datetime import datetime, timedelta
from itertools import count, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from benchmarks.measuring.bench import Unmeasured

_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}


def firings(trigger, zone, until):
    first = datetime.fromtimestamp(trigger["next"], zone)
    if trigger["kind"] == "interval":
        gap = sum(int(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+)([wdhms])", trigger["when"]))
        moments = (datetime.fromtimestamp(trigger["next"] + n * gap, zone) for n in count())
    elif trigger["kind"] == "cron":
        moments = _by_rule(trigger, first)
    else:
        moments = [first]
    return list(takewhile(lambda moment: moment <= until, moments))


def _by_rule(trigger, first):
    said = trigger["understood"].partition(" Next:")[0]
    zone = re.search(r"\((\w+/[\w/]+|UTC)\)", said)
    first = first.astimezone(ZoneInfo(zone[1])) if zone else first
    cron = re.match(r"[\d*]\S* [\d*]\S* \S+ \S+ \S+", trigger["when"])
    moments = CronSim(cron[0] if cron else _as_cron(said), first - timedelta(seconds=1))
    if next(moments) != first:
        raise Unmeasured(f"This rule was misread: {said}")
    yield first
    yield from moments


def _as_cron(said):
    rule = re.search(r"every (day|weekday|week on .+?|month on .+?|year on .+?) at (\d\d):(\d\d) \(", said)
    days = rule[1] if rule else ""
    if days in ("day", "weekday"):
        fields = "* * *" if days == "day" else "* * 1-5"
    elif days.startswith("week on"):
        named = re.findall(r"[A-Z]\w\w(?:-\w+)?", days.replace(" to ", "-"))
        fields = "* * " + ",".join(named).replace("-Sun", "-7")
    elif days.startswith(("month on the last day", "month on day 31 (or the last")):
        fields = "L * *"
    elif day := re.match(r"month on day (\d+)", days):
        fields = f"{day[1]} * *"
    else:
        raise Unmeasured(f"This rule cannot be read: {said}")
    return f"{int(rule[3])} {int(rule[2])} {fields}"
