"""Makes a live run's outside calls, and records each for replay."""

from __future__ import annotations

import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import JinguError
from jingu.platform.messaging.messages import Message, Origin
from jingu.platform.models import Models
from jingu.platform.network.web import Web
from jingu.platform.values import clip, dumps
from jingu.sandbox.types import Answer, Failure
from jingu.skills.outside_calls import placeholders
from jingu.skills.outside_calls.calls import (
    CallFailed,
    as_answer,
    is_write,
    missing_grant,
    misuse,
    standard_args,
    without_cookies,
)
from jingu.skills.outside_calls.llm import SkillModels
from jingu.skills.outside_calls.requests import Requests, require
from jingu.skills.outside_calls.storage import Storage
from jingu.skills.outside_calls.storage_lock import StorageLock
from jingu.skills.records import Call, Run, Skill

MAX_NOTIFY_CHARS = 8000


@dataclass
class Session:
    """One run's use of the outside."""

    chain: tuple[Skill, ...]
    """The skill that is running, last, after those that called it. Each must permit every call."""
    context: CallContext
    """Names the running skill, and is private if the caller or any skill of the chain is."""
    nested: Callable[[Session, str, dict[str, Any]], Awaitable[Run]] | None = None
    calls: list[Call] = field(default_factory=list)
    budget: list[int] = field(default_factory=lambda: [0])
    """Calls made so far, shared with nested runs so that they cannot multiply the limit."""
    locks: dict[str, StorageLock] = field(default_factory=dict)
    """By skill, for this run and those that called it."""
    recorded_bytes: int = 0
    cost: float | None = 0.0
    mark: str = field(default_factory=lambda: secrets.token_hex(8))
    """Ends the placeholders of this run's secrets."""
    sent_secrets: frozenset[str] = frozenset()
    """The secrets in the caller's own input. They are masked in what is stored, but not for the skill."""
    sent_files: dict[tuple[str, str], bytes] = field(default_factory=dict)
    """The input files that were stored masked, as they were sent, by stored hash and name."""
    masked: bool = False
    """What is stored of the run differs from what the skill saw."""

    def spend(self, cost: float | None) -> None:
        self.cost = None if cost is None or self.cost is None else self.cost + cost


class Capabilities:
    def __init__(self, platform: Platform, models: Models, web: Web) -> None:
        self._platform, self._llm = platform, SkillModels(platform, models)
        self._requests, self._storage = Requests(platform, web), Storage(platform)

    async def serve(self, session: Session, capability: str, args: dict[str, Any]) -> Answer:
        limits = self._platform.limits
        session.budget[0] += 1
        if session.budget[0] > limits.calls:
            message = f"A run may make {limits.calls} outside calls (JINGU_MAX_CALLS)."
            return Answer(failure=Failure("skill", "TooManyCalls", message), fatal=True)
        too_large = Failure(
            "skill",
            "RecordingTooLarge",
            f"A run's outside calls may hold {limits.recording_bytes:,} bytes (JINGU_MAX_RECORDING_BYTES).",
        )
        try:
            args = standard_args(capability, args)
        except CallFailed as failed:
            return as_answer({"capability": capability, "args": {}, "error": failed.error})
        if session.recorded_bytes + len(dumps(args).encode()) > limits.recording_bytes:
            return Answer(failure=too_large, fatal=True)
        # Recorded before it starts, so that a run cut off in the middle of a call still shows it.
        cut_off = CallFailed(
            "environment", "TimeoutError", "The run ended during this call; its outcome is unknown."
        )
        index = len(session.calls)  # a `full` run may make several calls at once
        session.calls.append(
            self._stored(session, {"capability": capability, "args": args, "error": cut_off.error})
        )
        call = await self.perform(session, capability, args)
        session.recorded_bytes += len(dumps(call).encode())
        if session.recorded_bytes > limits.recording_bytes:
            session.calls[index]["error"] = CallFailed("skill", too_large.type, too_large.message).error
            return replace(as_answer(session.calls[index]), fatal=True)
        session.calls[index] = self._stored(session, call)
        return as_answer(call)

    def _stored(self, session: Session, seen: Call) -> Call:
        call = self._platform.mask(seen)
        session.masked |= call != seen
        if session.chain[-1]["permissions"].get("secrets"):
            call = placeholders.as_recorded(call, session.mark)
        return without_cookies(call) if call["capability"] == "http" else call

    async def perform(self, session: Session, capability: str, args: dict[str, Any]) -> Call:
        """Makes one call for real. No secret comes in from outside, unless the caller sent it too."""
        call: Call = {
            "capability": capability,
            "args": {"headers": {}, **args} if capability == "http" else args,
        }
        started = time.monotonic()
        if is_write(capability, args):
            call["write"] = True
        try:
            # A caller needs the right to call its callee, but not to call its callee's callees.
            chain = session.chain[-1:] if capability == "call" else session.chain
            # A prompt is its one model call, so whoever may run it needs no further grant.
            if session.chain[-1]["kind"] != "prompt":
                require(chain, lambda permissions: missing_grant(permissions, capability, args))
                if capability == "llm" and "model" in args:
                    raise misuse("Only a prompt skill names its `model`.")
            call["value"] = await self._dispatch(session, call)
        except CallFailed as failed:
            call["error"] = failed.error
        except JinguError as error:
            call["error"] = CallFailed("environment", type(error).__name__, str(error)).error
        call["seconds"] = round(time.monotonic() - started, 4)
        if capability in ("http", "llm"):
            return self._platform.mask(call, keep=session.sent_secrets)
        return call

    async def _dispatch(self, session: Session, call: Call) -> Any:
        capability, args = call["capability"], call["args"]
        if capability == "http":
            return await self._requests.send(session.chain, args, session.mark)
        if capability == "llm":
            value, cost = await self._llm.answer(session.context.for_purpose("skill"), args)
            session.spend(cost)
            return value
        if capability == "notify":
            return await self._notify(session, args["text"])
        if capability == "call":
            return await self._call(session, call)
        name = session.chain[-1]["name"]
        return await self._storage.serve(name, capability, args, session.locks[name])

    async def _notify(self, session: Session, text: str) -> None:
        if session.context.private:
            raise CallFailed("environment", "PermissionError", "A private skill's data goes into no message.")
        name, text = session.chain[-1]["name"], clip(self._platform.mask(text), MAX_NOTIFY_CHARS)
        message: Message = {
            "subject": f"Jingu: {name}",
            "cards": [
                {"blocks": [{"style": "title", "text": name}, {"style": "text", "text": text}], "buttons": []}
            ],
        }
        origin = Origin(source="skill", private=False, outside=True)
        await self._platform.outbox.post(self._platform.clock.new_id(), message, origin=origin)

    async def _call(self, session: Session, call: Call) -> Any:
        if session.nested is None:
            raise CallFailed("environment", "PermissionError", "Other skills cannot be called from here.")
        run = await session.nested(session, call["args"]["skill"], call["args"]["input"])
        session.spend(run["cost"])
        call["run_id"] = run["id"]
        if any(inner.get("write") for inner in run["calls"]):
            call["write"] = True
        if error := run.get("error"):
            # Bad input is this skill's fault. The callee's own faults are not, and get it rewritten instead.
            message = f"{run['skill']} failed: {error['message']}"
            if error["cause"] == "caller":
                raise CallFailed("skill", "ValueError", message)
            raise CallFailed("environment", error["type"], message)
        return run["output"]
