"""Runs a skill for a caller. The run is stored before it is answered."""

from __future__ import annotations

import asyncio
import random
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.context import CallContext
from jingu.platform.errors import Conflict, Overloaded
from jingu.platform.memory_budget import Claim, json_weight
from jingu.platform.monitoring.logs import tracing
from jingu.platform.values import fingerprint
from jingu.sandbox.link import before_parsing
from jingu.sandbox.signature import mismatch
from jingu.sandbox.types import Busy, Failure, Outcome
from jingu.skills.execution.idempotency import Idempotency
from jingu.skills.execution.output_types import wrong_type
from jingu.skills.execution.replay import as_recorded, result_of, wanted
from jingu.skills.execution.runner import Runner
from jingu.skills.execution.scripts import check_script, script_input, script_input_problem
from jingu.skills.files.run_files import RunFiles
from jingu.skills.files.sent_files import BadFile, SentFiles
from jingu.skills.outside_calls.calls import CallFailed, as_error, outside_trouble, scenario_id
from jingu.skills.outside_calls.capabilities import Capabilities, Session
from jingu.skills.outside_calls.storage_lock import StorageLock, StorageTurns
from jingu.skills.records import Run, Skill, Verdict
from jingu.skills.sources.code import Code, input_schema
from jingu.skills.store.case_store import CaseStore
from jingu.skills.store.ledger import REVIEW, Ledger
from jingu.skills.store.runs import QUEUE_FULL, UNJUDGED, Runs, grade_of

CALL_DEPTH = 4
_CACHED_SKILLS = 256
_RECENT_RUNS = 50
_QUEUE_RETRY_S = 0.5
_MASKED_NOTE = "A secret is masked in the stored run, so it is not replayed and makes no case."


@dataclass(frozen=True, slots=True)
class _Ready:
    """What invoking needs, good for one revision of a skill."""

    code: Code
    trusted_cases: frozenset[str]


@dataclass(frozen=True, slots=True)
class _Request:
    input: dict[str, Any]
    version: int | None = None
    wait: bool = True
    for_program: bool = False


class Invoker:
    def __init__(
        self, platform: Platform, ledger: Ledger, runs: Runs, runner: Runner, capabilities: Capabilities
    ) -> None:
        self._platform, self._ledger, self._cases = platform, ledger, CaseStore(platform.store)
        self._runner, self._capabilities = runner, capabilities
        self._ready: OrderedDict[tuple[str, int, int], _Ready] = OrderedDict()
        self._files, self._sent_files = RunFiles(platform), SentFiles(platform)
        self._runs, self.idempotency = runs, Idempotency(platform, runs)
        self._turns = StorageTurns(platform.leases)

    async def invoke(
        self,
        context: CallContext,
        name: str,
        input_: dict[str, Any],
        *,
        version: int | None = None,
        idempotency_key: str = "",
        wait: bool = True,
        for_program: bool = False,
    ) -> Run:
        """Runs a skill and returns the run, even if it failed. Raises only if there could be no run.

        In a private context, this one run is treated like a private skill's.
        Without `wait`, the run is returned as `running`, unless its input is refused.
        With `for_program`, the output is as the skill gave it, and not masked as it is stored and shown.
        """
        skill = await self._runnable(name)
        return await self._call(context, skill, _Request(input_, version, wait, for_program), idempotency_key)

    async def run_script(
        self,
        context: CallContext,
        name: str,
        path: str,
        given: dict[str, Any],
        *,
        idempotency_key: str = "",
        wait: bool = True,
        for_program: bool = False,
    ) -> Run:
        """Runs one of a playbook's scripts, as `invoke` runs a skill. `given` is `{args?, stdin?, files?}`."""
        skill, input_ = await self._runnable(name, scripts=True), script_input(path, given)
        ready = await self._prepare(skill, skill["version"])
        check_script(skill["name"], ready.code.folder, input_["script"])
        return await self._call(context, skill, _Request(input_, None, wait, for_program), idempotency_key)

    async def _call(self, context: CallContext, skill: Skill, request: _Request, key: str) -> Run:
        if context.private:
            skill = {**skill, "private": True}
        trace_id = context.trace_id or short_id()
        context = replace(context, trace_id=trace_id, skill=skill["name"], private=skill["private"])
        session = Session((skill,), context, self._nested)
        with tracing(trace_id):
            if not key:
                return await self._run(session, request)
            asked, start = fingerprint(request.input, request.version), partial(self._run, session, request)
            run = await self.idempotency.run_once(session, context.caller, key, asked, start)
            if request.wait and run["status"] == "running":
                return await self._runs.wait(run["id"]) or run
            return run

    async def _runnable(self, name: str, *, scripts: bool = False) -> Skill:
        skill = await self._ledger.get(name)
        if skill["status"] != "active":
            raise Conflict(f"{skill['name']} is {skill['status']}. Set its status to active to call it.")
        if (skill["kind"] == "playbook") == scripts:
            return skill
        if not scripts:
            raise Conflict(f"{skill['name']} is a playbook: it is followed by an agent, not invoked.")
        raise Conflict(
            f"{skill['name']} is a {skill['kind']} skill, so it has no scripts. Invoke it instead."
        )

    async def _nested(self, outer: Session, name: str, input_: dict[str, Any]) -> Run:
        if len(outer.chain) > CALL_DEPTH:
            raise CallFailed("skill", "RecursionError", f"Skills may call each other {CALL_DEPTH} deep.")
        skill = await self._runnable(name)
        if skill["private"] and not outer.context.private:
            raise CallFailed(
                "environment", "PermissionError", f"{name} is private; only a private skill may call it."
            )
        context = replace(outer.context, caller=f"skill:{outer.context.skill}", skill=skill["name"])
        session = Session(
            (*outer.chain, skill), context, self._nested, budget=outer.budget, locks=outer.locks
        )
        return await self._run(session, _Request(input_, for_program=True))

    async def _prepare(self, skill: Skill, number: int) -> _Ready:
        key = (skill["name"], skill["revision"], number)
        if ready := self._ready.get(key):
            self._ready.move_to_end(key)
            return ready
        code = Code.of(await self._ledger.version(skill, number))
        trusted = await self._cases.trusted_ids(skill["name"])
        ready = self._ready[key] = _Ready(code, trusted)
        if len(self._ready) > _CACHED_SKILLS:
            self._ready.popitem(last=False)
        return ready

    async def _run(self, session: Session, request: _Request) -> Run:
        skill, clock = session.chain[-1], self._platform.clock
        number = skill["version"] if request.version is None else request.version
        ready = await self._prepare(skill, number)
        await self._platform.vault.refresh()
        input_, problem = await self._accept(session, ready.code, request.input)
        request, stored_input = replace(request, input=input_), self._platform.mask(input_)
        if session.sent_files or (stored_input is not input_ and stored_input != input_):
            texts = [data.decode(errors="replace") for data in session.sent_files.values()]
            session.masked, session.sent_secrets = True, self._platform.mask.forms_in([input_, texts])
        run: Run = {
            "id": "",
            "trace_id": session.context.trace_id,
            "skill": skill["name"],
            "version": number,
            "status": "running",
            "input": stored_input,
            "caller": session.context.caller,
            "at": clock.now(),
            "seconds": 0.0,
            "cost": 0.0,
            "printed": "",
            "calls": [],
            "now": None,
            "seed": None,
            "private": session.context.private,
            "scene_id": "",
            "verdict": UNJUDGED,
            "grade": "unknown",
            "source": "none",
        }
        if request.wait or problem:
            return await self._finish(session, ready, request, run, problem)
        run["id"] = clock.new_id()
        await self._files.attach(run)
        await self._runs.start(run, partial(self._finish, session, ready, request, run.copy(), None))
        return run

    async def _accept(
        self, session: Session, code: Code, given: dict[str, Any]
    ) -> tuple[dict[str, Any], str | None]:
        """Returns the input with its files stored, and why it is refused, if it is."""
        schema, caller = input_schema(code.signature, given), session.context.caller
        try:
            input_ = await self._sent_files.store_input(schema, given, caller, session.sent_files)
        except BadFile as error:
            return error.rest, str(error)
        problem = mismatch(schema, input_)
        return input_, problem or (script_input_problem(input_) if code.is_scripts else None)

    async def _finish(
        self, session: Session, ready: _Ready, request: _Request, run: Run, problem: str | None
    ) -> Run:
        """Executes a run, fills in its result and stores it. Only so many large results are held at once."""
        with Claim(self._platform.storing_memory, run["skill"]) as claim:
            token = before_parsing.set(lambda text: claim.take(json_weight(text)))
            try:
                return await self._complete(session, ready, request, run, problem)
            finally:
                before_parsing.reset(token)

    async def _complete(
        self, session: Session, ready: _Ready, request: _Request, run: Run, problem: str | None
    ) -> Run:
        skill, mask = session.chain[-1], self._platform.mask
        seed, started = random.getrandbits(48), time.monotonic()
        if problem:
            outcome = Outcome(failure=Failure("caller", "InvalidInput", problem))
        else:
            outcome = await self._execute(session, ready, request, run["at"], seed)
        run["status"] = "error" if outcome.failure else "ok"
        run["seconds"], run["cost"] = round(time.monotonic() - started, 6), session.cost
        run["printed"], run["calls"] = mask(outcome.printed), session.calls
        run["now"] = run["at"] if outcome.used_clock else None
        run["seed"] = seed if outcome.used_random else None
        if outcome.failure:
            run["error"] = mask(as_error(outcome.failure))
        # A script that dies of an exception has an output too.
        if not outcome.failure or outcome.output is not None:
            run["output"] = mask(outcome.output)
        if outcome.notes:
            run["notes"] = mask(list(outcome.notes))
        if session.masked or run.get("output") != outcome.output:
            run["masked"], run["notes"] = True, [*run.get("notes", []), _MASKED_NOTE]
        # A prompt's case is its input alone: the model's answer is what is tested, and no recording.
        heard = [] if ready.code.is_prompt else session.calls
        run["scene_id"] = scenario_id(skill["name"], run["input"], heard, run["now"], run["seed"])
        if verdict := await self._first_verdict(run, ready):
            run["verdict"], run["grade"], run["source"] = verdict, grade_of(verdict), verdict["source"]
        # As late as can be, since the watch follows the runs in the order of their ids.
        run["id"] = run["id"] or self._platform.clock.new_id()
        await self._files.attach(run)
        await self._runs.insert(run)
        if (
            run["grade"] == "bad"
            and skill["stack"]
            and not await self._platform.jobs.pending(REVIEW, skill["name"])
        ):
            # A change may be on trial; it should not wait for the next sweep to be rolled back.
            await self._platform.jobs.enqueue(REVIEW, skill["name"])
        if request.for_program and run.get("masked") and "output" in run:
            # Only a skill that is granted secrets could have learned one that the caller did not send.
            granted = skill["permissions"].get("secrets")
            return {
                **run,
                "output": mask(outcome.output, keep=session.sent_secrets) if granted else outcome.output,
            }
        return run

    async def _execute(
        self, session: Session, ready: _Ready, request: _Request, now: float, seed: int
    ) -> Outcome:
        name, input_ = session.chain[-1]["name"], request.input
        lock = StorageLock(self._turns, name)
        # A skill that calls itself goes on under its caller's lock.
        session.locks = {name: lock, **session.locks}
        attempt = partial(
            self._runner.run,
            session.chain,
            ready.code,
            input_,
            now=now,
            seed=seed,
            serve=partial(self._capabilities.serve, session),
            mark=session.mark,
            sent_files=session.sent_files,
        )
        try:
            outcome = await _queued(attempt, accepted=not request.wait)
        finally:
            await lock.release()
        failure = outcome.failure
        if failure and (trouble := outside_trouble(session.calls)):
            # A skill that trips over an error page is not to be rewritten for it.
            told = trouble in failure.message or (failure.cause == "environment" and not failure.traceback)
            message = failure.message if told else f"{failure.message} (after: {trouble})"
            return replace(
                outcome, failure=replace(failure, cause="environment", message=message, refusal=False)
            )
        if failure and failure.refusal and await self._only_the_page_changed(session, input_):
            return replace(outcome, failure=replace(failure, cause="skill", refusal=False))
        return outcome

    async def _only_the_page_changed(self, session: Session, input_: dict[str, Any]) -> bool:
        """Returns whether a run that raised ValueError after fetching something has lately answered the same input."""
        if not any(call["capability"] == "http" for call in session.calls):
            return False
        answered = await self._runs.page(skill=session.chain[-1]["name"], status="ok", limit=_RECENT_RUNS)
        return any(run["input"] == input_ for run in answered.items)

    async def _first_verdict(self, run: Run, ready: _Ready) -> Verdict | None:
        """Returns the verdict that a trusted case or the execution itself gives the run."""
        error = run.get("error")
        has_case = run["scene_id"] in ready.trusted_cases and not run.get("masked")
        if has_case and (case := await self._cases.find(run["scene_id"])):
            result = result_of(case, as_recorded(run))
            if result == "passed":
                return {"score": 1, "source": "case", "cause": None, "reason": "It matches a trusted case."}
            if result == "failed" and not (error and error["cause"] == "environment"):
                reason = f"A trusted case expects {wanted(case)}."
                return {"score": 0, "source": "case", "cause": "skill", "reason": reason}
        if error:
            reason = f"{error['type']}: {error['message']}"
            return {"score": 0, "source": "execution", "cause": error["cause"], "reason": reason}
        if ready.code.is_prompt:
            return None
        if problem := wrong_type(ready.code.signature["output"], run["output"], run.get("notes", ())):
            cause: Any = "environment" if outside_trouble(run["calls"]) else "skill"
            return {
                "score": 0,
                "source": "execution",
                "cause": cause,
                "reason": f"Wrong return type. {problem}",
            }
        return None


async def _queued(attempt: Callable[[], Awaitable[Outcome]], *, accepted: bool) -> Outcome:
    """A full queue turns away a caller who waits. A run that was accepted with a 202 queues again instead."""
    while True:
        try:
            return await attempt()
        except Busy as error:
            if not accepted:
                raise Overloaded(QUEUE_FULL) from error
        await asyncio.sleep(_QUEUE_RETRY_S)
