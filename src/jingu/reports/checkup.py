"""Checks that each part works: cheaply for `/health`, thoroughly for `jingu doctor`."""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Callable, Mapping
from typing import Any, Literal

from typing_extensions import TypedDict

from jingu import __version__
from jingu.platform.base import Platform
from jingu.platform.errors import Unavailable
from jingu.platform.models import Models
from jingu.sandbox.pool import Sandbox

_NO_TOOL_CALL = ", but did not call the tool it was asked to. Chat may need JINGU_FORCE_TOOL_CALLS=true."
_LOW_DISK_BYTES = 200 << 20


class Finding(TypedDict):
    name: str
    state: Literal["ok", "off", "problem"]
    detail: str


def _finding(name: str, problem: str, fine: str) -> Finding:
    return {"name": name, "state": "problem" if problem else "ok", "detail": problem or fine}


def full_runtime_warning(sandbox: Sandbox) -> str:
    """Returns what the owner must know if the `full` runtime lacks its walls here, or ''."""
    if not (problem := sandbox.full_problem()):
        return ""
    return sandbox.full_refusal() or (
        f"Skills in the full runtime run without walls here ({problem}), since JINGU_UNWALLED_RUNS is set. "
        "Their code can do whatever the server's user can."
    )


class Checkup:
    def __init__(self, platform: Platform, sandbox: Sandbox, models: Models) -> None:
        self._platform, self._sandbox, self._models = platform, sandbox, models
        self.parts: list[Callable[[], Mapping[str, str]]] = []
        """Each gives the state of further parts by name: `ok`, `starting`, or what is wrong."""
        self.findings: list[Finding] = []
        """Further findings, which hold for as long as the server runs."""

    async def health(self) -> dict[str, Any]:
        """Returns a summary that is safe to show to anyone. Only the store decides `status`."""
        channels = self._platform.outbox.channels
        return {
            "status": "unavailable" if await self._store_problem() else "ok",
            "version": __version__,
            "store": self._platform.store.kind,
            "walls": self._sandbox.known_walls(),
            "model": self._models.available(private=False),
            "channels": {
                name: "ok" if c.status() == "ok" else "see jingu doctor" for name, c in channels.items()
            },
        }

    async def thorough(self) -> list[Finding]:
        """Checks every part. This starts a worker, and makes one tiny call to each model."""
        platform = self._platform
        findings = [_finding("store", await self._store_problem(), platform.store.kind)]
        if findings[0]["state"] == "problem":
            return findings
        free = shutil.disk_usage(platform.home).free
        room = f"{free >> 20:,} MiB free in {platform.home}"
        findings.append(_finding("disk", f"Only {room}." if free < _LOW_DISK_BYTES else "", room))
        for wall, state in (await self._sandbox.walls()).items():
            detail = "on, for the plain runtime only" if (wall, state) == ("language", "on") else state
            findings.append(
                {"name": f"sandbox: {wall}", "state": "ok" if state == "on" else "off", "detail": detail}
            )
        warning = full_runtime_warning(self._sandbox)
        detail = warning or "Runs inside seccomp and Landlock, with no language wall."
        findings.append({"name": "full runtime", "state": "off" if warning else "ok", "detail": detail})
        findings += self.findings
        _, locked = await platform.vault.unlock()
        findings.append(_finding("vault", " ".join(locked), "Every secret opens."))
        for check in await self._models.check():
            fine = f"Answered in {check['seconds']:.1f} s" + ("." if check["called_tool"] else _NO_TOOL_CALL)
            findings.append(_finding(f"model: {check['model']}", check["error"], fine))
        if not self._models.available(private=False):
            lacking = "A key would add the judge and larger rewrites. Run `jingu init`."
            findings.append({"name": "model", "state": "off", "detail": lacking})
        for name, channel in platform.outbox.channels.items():
            status = channel.status()
            findings.append(_finding(name, "" if status == "ok" else status, "No fault seen."))
        if not platform.outbox.channels:
            findings.append(
                Finding(name="channel", state="off", detail="No digest is sent. Run `jingu init`.")
            )
        for name, state in (item for part in self.parts for item in part().items()):
            findings.append(_finding(name, "" if state in ("ok", "starting") else state, "No fault seen."))
        findings.append(_finding("outbox", await platform.outbox.trouble(), "No message is stuck."))
        return findings

    async def _store_problem(self) -> str:
        try:
            async with asyncio.timeout(3):
                await self._platform.store.ping()
        except (Unavailable, TimeoutError) as error:
            return str(error) or "The store does not answer."
        return ""
