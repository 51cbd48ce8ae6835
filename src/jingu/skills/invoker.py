"""Runs a skill for a caller. The run is stored before it is answered."""

from __future__ import annotations

import random
import time
from collections import OrderedDict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypedDict

from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.errors import Conflict, Invalid, Overloaded
from jingu.platform.logs import tracing
from jingu.platform.store import Collection
from jingu.platform.values import fingerprint
from jingu.sandbox.pool import Sandbox
from jingu.sandbox.signature import mismatch
from jingu.sandbox.types import Busy, Failure, Outcome, Program
from jingu.skills.calls import CallFailed, as_error, outside_trouble, scene_id
from jingu.skills.capabilities import Capabilities, Session
from jingu.skills.cases import MAX_CASES
from jingu.skills.code import Code
from jingu.skills.ledger import REVIEW, Ledger
from jingu.skills.records import CASES, RUNS, Run, Skill, Verdict
from jingu.skills.replay import as_recorded, result_of, wanted
from jingu.skills.runs import UNJUDGED, grade_of

CALL_DEPTH = 4
_CACHED_SKILLS = 64


class Claim(TypedDict):
    """An idempotency key in use."""

    id: str
    at: float
    request: str
    run_id: str


CLAIMS = Collection[Claim]("idempotency", ("at",), (("at",),))


@dataclass(frozen=True, slots=True)
class _Ready:
    """What invoking needs, good for one revision of a skill."""

    code: Code
    program: Program
    trusted_cases: frozenset[str]


class Invoker:
    def __init__(
        self, platform: Platform, ledger: Ledger, sandbox: Sandbox, capabilities: Capabilities
    ) -> None:
        self._platform, self._store, self._ledger = platform, platform.store, ledger
        self._sandbox, self._capabilities = sandbox, capabilities
        self._ready: OrderedDict[tuple[str, int, int], _Ready] = OrderedDict()

    async def invoke(
        self,
        name: str,
        input_: dict[str, Any],
        *,
        caller: str,
        version: int | None = None,
        idempotency_key: str = "",
        trace_id: str = "",
        private: bool = False,
    ) -> Run:
        """A run that fails is returned like any other. Raises only if there could be no run.

        With `private`, this one run is treated like a private skill's.
        """
        skill = await self._runnable(name)
        if private:
            skill = {**skill, "private": True}
        session = Session((skill,), trace_id or short_id(), self._nested)
        with tracing(session.trace_id):
            if idempotency_key:
                return await self._run_once(session, input_, caller, version, idempotency_key)
            return await self._run(session, input_, caller, version)

    async def _run_once(
        self, session: Session, input_: dict[str, Any], caller: str, version: int | None, idempotency_key: str
    ) -> Run:
        skill = session.chain[-1]
        id_, request = fingerprint(caller, skill["name"], idempotency_key), fingerprint(input_, version)
        async with self._platform.leases.hold(f"invoke:{id_}"):
            claim = await self._store.get(CLAIMS, id_)
            if claim and (earlier := await self._earlier(claim, request, skill)):
                return earlier

            async def keep(run_id: str) -> None:
                await self._store.put(
                    CLAIMS, Claim(id=id_, at=self._platform.clock.now(), request=request, run_id=run_id)
                )

            await keep("")
            try:
                run = await self._run(session, input_, caller, version)
            except Exception:
                if not session.calls:
                    await self._store.delete(CLAIMS, {"id": id_})
                raise
            await keep(run["id"])
            return run

    async def _earlier(self, claim: Claim, request: str, skill: Skill) -> Run | None:
        if claim["request"] != request:
            raise Invalid("This Idempotency-Key was used with a different request. Use a new key.")
        if claim["run_id"] and (run := await self._store.get(RUNS, claim["run_id"])):
            return run
        if skill["permissions"].keys() & {"methods", "notify", "state", "files", "call"}:
            raise Conflict(
                "The first request with this Idempotency-Key was interrupted, and its outcome is unknown. "
                "Check what it did, then use a new key."
            )
        return None

    async def _runnable(self, name: str) -> Skill:
        skill = await self._ledger.get(name)
        if skill["status"] != "active":
            raise Conflict(f"{skill['name']} is {skill['status']}. Set its status to active to call it.")
        if skill["kind"] != "code":
            raise Conflict(f"{skill['name']} is a playbook: it is followed by an agent, not invoked.")
        return skill

    async def _nested(self, outer: Session, name: str, input_: dict[str, Any]) -> Run:
        if len(outer.chain) > CALL_DEPTH:
            raise CallFailed("skill", "RecursionError", f"Skills may call each other {CALL_DEPTH} deep.")
        skill = await self._runnable(name)
        if skill["private"] and not outer.private:
            raise CallFailed(
                "environment", "PermissionError", f"{name} is private; only a private skill may call it."
            )
        session = Session((*outer.chain, skill), outer.trace_id, self._nested, budget=outer.budget)
        return await self._run(session, input_, f"skill:{outer.chain[-1]['name']}", None)

    async def _prepare(self, skill: Skill, number: int) -> _Ready:
        key = (skill["name"], skill["revision"], number)
        if ready := self._ready.get(key):
            self._ready.move_to_end(key)
            return ready
        code = Code.of(await self._ledger.version(skill, number))
        rows = await self._store.outline(CASES, {"skill": skill["name"], "state": "active"}, limit=MAX_CASES)
        trusted = frozenset(row["id"] for row in rows if row["trusted"])
        ready = self._ready[key] = _Ready(code, code.program(skill["name"]), trusted)
        if len(self._ready) > _CACHED_SKILLS:
            self._ready.popitem(last=False)
        return ready

    async def _run(self, session: Session, input_: dict[str, Any], caller: str, version: int | None) -> Run:
        skill, clock = session.chain[-1], self._platform.clock
        number = skill["version"] if version is None else version
        ready = await self._prepare(skill, number)
        input_, now, seed, started = (
            self._platform.mask(input_),
            clock.now(),
            random.getrandbits(48),
            time.monotonic(),
        )
        outcome = await self._execute(session, ready, input_, now, seed)
        run: Run = {
            "id": clock.new_id(),
            "trace_id": session.trace_id,
            "skill": skill["name"],
            "version": number,
            "status": "error" if outcome.failure else "ok",
            "input": input_,
            "caller": caller,
            "at": now,
            "seconds": round(time.monotonic() - started, 6),
            "cost": session.cost,
            "printed": self._platform.mask(outcome.printed),
            "calls": session.calls,
            "now": now if outcome.used_clock else None,
            "seed": seed if outcome.used_random else None,
            "private": session.private,
            "scene_id": "",
            "verdict": UNJUDGED,
            "grade": "unknown",
            "source": "none",
        }
        if outcome.failure:
            run["error"] = self._platform.mask(as_error(outcome.failure))
        else:
            run["output"] = self._platform.mask(outcome.output)
        run["scene_id"] = scene_id(skill["name"], input_, session.calls, run["now"], run["seed"])
        if verdict := await self._first_verdict(run, ready):
            run["verdict"], run["grade"], run["source"] = verdict, grade_of(verdict), verdict["source"]
        await self._store.insert(RUNS, run)
        if (
            run["grade"] == "bad"
            and skill["stack"]
            and not await self._platform.jobs.pending(REVIEW, skill["name"])
        ):
            # A change may be on trial; it should not wait for the next sweep to be rolled back.
            await self._platform.jobs.enqueue(REVIEW, skill["name"])
        return run

    async def _execute(
        self, session: Session, ready: _Ready, input_: dict[str, Any], now: float, seed: int
    ) -> Outcome:
        if problem := mismatch(ready.code.signature["input"], input_):
            return Outcome(failure=Failure("caller", "InvalidInput", problem))
        try:
            outcome = await self._sandbox.run(
                ready.program,
                input_,
                now=now,
                seed=seed,
                timeout_s=session.chain[-1]["timeout_s"],
                serve=partial(self._capabilities.serve, session),
                depth=len(session.chain) - 1,
            )
        except Busy as error:
            raise Overloaded(
                "Too many runs are waiting (JINGU_MAX_WAITING_RUNS). Try again shortly."
            ) from error
        failure = outcome.failure
        if failure and failure.cause != "environment" and (trouble := outside_trouble(session.calls)):
            # A skill that trips over an error page is not to be rewritten for it.
            message = f"{failure.message} (after: {trouble})"
            return replace(outcome, failure=Failure("environment", failure.type, message, failure.line))
        return outcome

    async def _first_verdict(self, run: Run, ready: _Ready) -> Verdict | None:
        """What a trusted case or the execution itself says of the run."""
        error = run.get("error")
        if run["scene_id"] in ready.trusted_cases and (case := await self._store.get(CASES, run["scene_id"])):
            result = result_of(case, as_recorded(run))
            if result == "passed":
                return {"score": 1, "source": "case", "cause": None, "reason": "It matches a trusted case."}
            if result == "failed" and not (error and error["cause"] == "environment"):
                reason = f"A trusted case expects {wanted(case)}."
                return {"score": 0, "source": "case", "cause": "skill", "reason": reason}
        if error:
            reason = f"{error['type']}: {error['message']}"
            return {"score": 0, "source": "execution", "cause": error["cause"], "reason": reason}
        if (schema := ready.code.signature["output"]) and (
            problem := mismatch(schema, run["output"], "output")
        ):
            cause: Any = "environment" if outside_trouble(run["calls"]) else "skill"
            return {
                "score": 0,
                "source": "execution",
                "cause": cause,
                "reason": f"Wrong return type. {problem}",
            }
        return None
