"""Measures a threshold's value, and fires once each time that it crosses the limit."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any

from jingu.agent.tools.presets import Presets
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Conflict, Invalid, Unavailable
from jingu.platform.language import tr
from jingu.platform.values import clip, read_typed, show
from jingu.skills.library import Library
from jingu.triggers.actions import irreversible_effects, value_at
from jingu.triggers.conditions import COMPARISONS, HOST, parse_number
from jingu.triggers.records import CheckResult, Occurrence, Rule

_CPU_SAMPLE_S = 0.5


class Thresholds:
    def __init__(self, platform: Platform, library: Library, presets: Presets) -> None:
        self._platform, self._library, self._presets = platform, library, presets

    async def check(self, rule: Rule) -> CheckResult:
        condition, memory, now = rule["condition"], rule["memory"], self._platform.clock.now()
        value, private = await self._measure(rule)
        name = f"{condition['watch']} {condition['subject']}".strip()
        shown = tr("a private value") if private else show(value, 200) + "%" * (condition["watch"] in HOST)
        limit, compare = condition["limit"], COMPARISONS[condition["sign"]]
        if not isinstance(limit, float):
            holds = compare(_casefolded(value), _casefolded(limit))
        elif (number := parse_number(value)) is None:
            raise Invalid(f"{name} gave {shown}, which is not a number.")
        else:
            holds = compare(number, limit)
        crossings = memory.get("crossings", 0)
        result = CheckResult(condition["every"], memory={"crossings": crossings})
        if not holds:
            return result
        result.memory |= {"since": memory.get("since", now), "fired": memory.get("fired", False)}
        if not result.memory["fired"] and now - result.memory["since"] >= condition["lasting"]:
            result.memory |= {"fired": True, "crossings": crossings + 1}
            bound = f"{limit:.15g}" if isinstance(limit, float) else show(limit)
            event = {
                "summary": tr(
                    "{name} is {shown} ({sign} {bound}).",
                    name=name,
                    shown=shown,
                    sign=condition["sign"],
                    bound=bound,
                )
            }
            slot = f"crossing:{rule['arming']}:{crossings}"
            result.occurrences.append(Occurrence(slot, event | ({} if private else {"value": value})))
        return result

    async def _measure(self, rule: Rule) -> tuple[Any, bool]:
        """Returns the watched value, and whether it is private."""
        watch, subject = rule["condition"]["watch"], rule["condition"]["subject"]
        if watch in HOST:
            return await asyncio.to_thread(_measure_host, watch, subject or str(self._platform.home)), False
        if watch == "preset":
            name, *args = subject.split()
            finished = await self._presets.run(name, args)
            if finished.exit_code != 0:
                raise Unavailable(f"The preset {name} failed. {clip(str(finished), 300)}")
            last = finished.output.strip().rpartition("\n")[2].strip()
            return read_typed(last) if "," not in last else last, False
        name, _, path = subject.partition(".")
        await check_watchable(self._library, name)
        run = await self._library.invoker.invoke(
            CallContext("trigger", "skill", private=rule["private"]), name, rule["condition"]["input"]
        )
        if error := run.get("error"):
            why = f"See: jingu runs {run['id']}" if run["private"] else f"{error['type']}: {error['message']}"
            raise Unavailable(f"{name} failed. {clip(why, 300)}")
        return value_at(run["output"], path, f"The output of {name}"), run["private"]


async def check_watchable(library: Library, name: str) -> None:
    if effects := await irreversible_effects(library.ledger, name):
        raise Conflict(
            f"{name} may use {', '.join(effects)}, which cannot be undone, so it cannot be polled."
        )


def _casefolded(value: Any) -> Any:
    return (value if isinstance(value, str) else show(value, 10_000)).strip().casefold()


def _measure_host(watch: str, path: str) -> float:
    import psutil

    if watch == "cpu":
        return float(psutil.cpu_percent(_CPU_SAMPLE_S))
    if watch == "memory":
        return float(psutil.virtual_memory().percent)
    try:
        return float(psutil.disk_usage(str(Path(path).expanduser())).percent)
    except (OSError, ValueError, RuntimeError) as error:
        raise Invalid(f"Cannot measure the disk at {path}: {getattr(error, 'strerror', error)}.") from error
