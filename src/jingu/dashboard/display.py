"""The template environment, and how times, sums and users' values are written."""

from __future__ import annotations

import json
import re
from datetime import datetime
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jingu.client.files import files_by_name
from jingu.client.records import error_place
from jingu.dashboard import charts, listing, permission_fields
from jingu.dashboard.wording import reword
from jingu.platform.base import Platform
from jingu.platform.values import clip, count, dumps, show
from jingu.reports.weekly.wording import percent
from jingu.skills.files.run_files import files_in

_SHORT = 72
_LONG = 20_000


def make_templates(platform: Platform) -> Environment:
    def local(moment: float) -> datetime:
        return datetime.fromtimestamp(moment, platform.zone)

    def when(moment: float) -> str:
        then, now = local(moment), local(platform.clock.now())
        if then.date() == now.date():
            return f"Today, {then:%H:%M}"
        return f"{then.day} {then:%b}{'' if then.year == now.year else f' {then.year}'}, {then:%H:%M}"

    templates = Environment(
        loader=PackageLoader("jingu.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "when": when,
        "local": local,
        "show": show,
        "clip": clip,
        "counted": count,
        "pretty": pretty,
        "seconds": seconds,
        "files_in": lambda value: list(files_in(value)),
        "files_by_name": files_by_name,
        "error_place": error_place,
        "json": dumps,
        "ticked": ticked,
        "reword": reword,
        "money": charts.money,
        "percent": percent,
        "number": "{:,}".format,
        "coloured": listing.coloured,
        "url": lambda text: quote(str(text), safe="", errors="replace"),
    }
    templates.globals |= {
        "zone": platform.zone.key,
        "permission_lists": permission_fields.LISTS,
        "permission_switches": permission_fields.SWITCHES,
    }
    return templates


def pretty(value: Any) -> str:
    """Returns JSON on one line if it is short, and indented if not. A huge value is cut."""
    line = show(value, _LONG)
    if len(line) <= _SHORT or len(line) == _LONG:
        return line
    return clip(json.dumps(value, ensure_ascii=False, indent=2), _LONG)


def ticked(text: str) -> Markup:
    """Sets what stands between backticks as code. All of it is escaped."""
    parts = re.split(r"`([^`\n]+)`", text)
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else part for n, part in enumerate(parts))


def seconds(taken: float) -> str:
    if taken < 1:
        return f"{taken * 1000:.{1 if taken < 0.01 else 0}f} ms"
    if taken < 120:
        return f"{taken:.1f} s"
    return f"{taken / 60:.0f} min" if taken < 7200 else f"{taken / 3600:.0f} h"
