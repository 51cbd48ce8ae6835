"""Finds the coming entries of an ICS calendar."""

from __future__ import annotations

import asyncio
import logging
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from jingu.platform.base import Platform
from jingu.platform.clock import DAY, iso
from jingu.platform.errors import Invalid, NotFound, TooLarge, Unavailable
from jingu.platform.language import tr
from jingu.platform.network.web import Hop, Web, WebError, parse_url
from jingu.platform.schedules import format_time
from jingu.platform.settings import MIB
from jingu.platform.text import decode
from jingu.platform.values import clip, fingerprint
from jingu.triggers.firings import Firings, matches
from jingu.triggers.records import CheckResult, Occurrence, Rule

log = logging.getLogger(__name__)

_MAX_BYTES = 16 * MIB
_AHEAD_S = 8 * DAY
_BEHIND_S = 30 * DAY
_MAX_LISTED = 50
_FOLD = re.compile(rb"\r*\n[ \t]")


class CalendarEntry(NamedTuple):
    start: float
    end: float
    slot: str
    event: dict[str, Any]


class Calendars:
    def __init__(self, platform: Platform, firings: Firings, web: Web, morning: int) -> None:
        self._platform, self._firings, self._web, self._morning = platform, firings, web, morning

    async def check(self, rule: Rule) -> CheckResult:
        condition, now = rule["condition"], self._platform.clock.now()
        lead, since = condition["lead"], max(min(rule["checked"], now), now - _BEHIND_S)
        text = await self._read(condition["source"])
        entries = await asyncio.to_thread(
            entries_between, text, since, now + lead + _AHEAD_S, self._platform.zone, self._morning
        )
        result, missed, coming = CheckResult(condition["every"]), [], []
        for entry in (entry for entry in entries if matches(rule, entry.event)):
            if entry.start - lead > now:
                coming.append({"at": entry.start - lead, "title": entry.event["title"]})
            elif entry.end > now or now - entry.start < condition["every"]:
                result.occurrences.append(Occurrence(entry.slot, entry.event, max(since, entry.start - lead)))
            elif not await self._firings.is_claimed(rule, entry.slot):
                missed.append(entry)
        if missed:
            lines = [tr("These entries passed while the calendar was not being watched:")]
            lines += [entry.event["summary"] for entry in missed[-_MAX_LISTED:]]
            event = {**missed[-1].event, "summary": "\n".join(lines), "missed": len(missed)}
            result.occurrences.insert(0, Occurrence(f"missed:{missed[0].slot}", event))
        if coming:
            result.next, result.memory = coming[0]["at"], {"coming": coming[:_MAX_LISTED]}
            result.wait = min(condition["every"], coming[0]["at"] - now)
        return result

    async def _read(self, source: str) -> str:
        if source.lower().startswith("secret:"):
            if (secret := await self._platform.vault.get(source[7:])) is None:
                raise NotFound(
                    f"There is no secret {source[7:]!r}. Store the calendar's address under that name."
                )
            source = self._platform.vault.reveal(secret)
        if "://" not in source:
            return await asyncio.to_thread(_read_file, self._platform.home, source)
        try:
            url = parse_url(re.sub(r"(?i)^webcals?://", "https://", source))
            login = b64encode(f"{url.username}:{url.password}".encode()).decode()
            headers = {"authorization": f"Basic {login}"} if url.userinfo else {}
            first = Hop("GET", url.copy_with(userinfo=b""), headers)

            def admit(hop: Hop) -> Hop:
                # The owner named this server. One that it redirects to must be public.
                return replace(hop, private_ok=(hop.host, hop.port) == (first.host, first.port))

            response = await self._web.fetch(first, admit, timeout_s=60, max_bytes=_MAX_BYTES)
        except WebError as error:
            raise Unavailable(f"The calendar could not be fetched. {error}") from error
        if response["status"] != 200:
            raise Unavailable(f"The calendar at {first.host} answered with status {response['status']}.")
        return str(response["text"])


def _read_file(home: Path, source: str) -> str:
    try:
        path = home / Path(source).expanduser()
        if not path.is_file():
            raise NotFound(f"There is no calendar file {path} on the server.")
        if path.stat().st_size > _MAX_BYTES:
            raise TooLarge(f"The calendar {path} is over {_MAX_BYTES // MIB} MiB.")
        data = path.read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        raise Invalid(f"Cannot read the calendar {source}: {getattr(error, 'strerror', error)}.") from error
    # Some programs fold a long line in the middle of a character.
    return decode(data if b"\0" in data[:200] else _FOLD.sub(b"", data))


def entries_between(
    text: str, after: float, until: float, zone: ZoneInfo, morning: int
) -> list[CalendarEntry]:
    """Returns the entries that begin in this span, in order. All-day ones begin at the hour `morning`."""
    import recurring_ical_events
    from icalendar import Calendar

    # Spaces at the end of a line count only where the next line goes on with it.
    unfolded = re.sub(r"\n[ \t]", "", re.sub(r"\r\n?", "\n", text))
    text = "\n".join(line.rstrip() for line in unfolded.split("\n"))
    begin, end = (re.search(f"(?is){pattern}:VCALENDAR", text) for pattern in ("BEGIN", "^.*END"))
    if not (begin and end):
        raise Invalid("This is not a whole ICS calendar: it must run from BEGIN:VCALENDAR to END:VCALENDAR.")
    # Wider than asked, since an entry without a zone is compared by its local time.
    span = [datetime.fromtimestamp(moment, zone) for moment in (after - 2 * DAY, until + 2 * DAY)]
    try:
        calendars = Calendar.from_ical(
            text[begin.start() : end.end()].encode("utf-8", "replace"), multiple=True
        )
    except Exception as error:
        raise Invalid(f"The calendar cannot be read: {clip(str(error), 200)}") from error
    entries = {}
    for series in (series for calendar in calendars for series in _split_by_series(calendar)):
        try:
            for part in recurring_ical_events.of(series).between(*span):
                entry = _entry(part, zone, morning)
                if after < entry.start <= until and _property(part, "STATUS", 20).upper() != "CANCELLED":
                    entries[entry.slot] = entry
        except Exception as error:  # noqa: BLE001 - a damaged entry must not hide the others
            # Only the type, since the message may quote the calendar.
            log.info("A damaged calendar entry was left out (%s).", type(error).__name__)
    return sorted(entries.values(), key=lambda entry: (entry.start, entry.slot))


def _split_by_series(calendar: Any) -> Iterator[Any]:
    """Yields one calendar for each entry, holding the entry and its exceptions."""
    by_uid: defaultdict[object, list[Any]] = defaultdict(list)
    for part in calendar.walk("VEVENT"):
        # One that repeats by the minute or the second is no appointment, and would take hours to expand.
        if not re.search("SECONDLY|MINUTELY", repr(part.get("RRULE")).upper()):
            by_uid[str(part.get("UID", "")) or id(part)].append(part)
    for parts in by_uid.values():
        series = type(calendar)(calendar)
        series.subcomponents = parts
        yield series


def _entry(part: Any, zone: ZoneInfo, morning: int) -> CalendarEntry:
    begins: date = part["DTSTART"].dt
    ends: date = part["DTEND"].dt if "DTEND" in part else begins
    if isinstance(begins, datetime):
        start = _timestamp(begins, zone)
        end, shown = _timestamp(ends, zone), format_time(start, zone)
    else:
        start = datetime.combine(begins, time(morning), zone).timestamp()
        shown = tr("{day}, all day", day=format_time(start, zone).rpartition(" ")[0])
        end = max(_timestamp(ends, zone), _timestamp(begins + timedelta(1), zone))
    title, place = _property(part, "SUMMARY", 300) or tr("(no title)"), _property(part, "LOCATION", 300)
    event = {
        "summary": f"{title}: {shown}, {place}" if place else f"{title}: {shown}",
        "title": title,
        "start": datetime.fromtimestamp(start, zone).isoformat(),
        "end": datetime.fromtimestamp(end, zone).isoformat(),
        "all_day": not isinstance(begins, datetime),
        "location": place,
        "description": _property(part, "DESCRIPTION", 5000),
    }
    return CalendarEntry(
        start, end, f"{iso(start)}:{fingerprint(_property(part, 'UID', 1000) or title)}", event
    )


def _timestamp(value: date, zone: ZoneInfo) -> float:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def _property(part: Any, name: str, limit: int) -> str:
    value = part.get(name, "")
    return clip(str(value[0] if isinstance(value, list) else value).strip(), limit)
