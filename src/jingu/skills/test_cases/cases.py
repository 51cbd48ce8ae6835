"""Checks, adds, edits, retires and restores a skill's test cases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.store import Page
from jingu.platform.values import clip
from jingu.sandbox.compare import SCRIPT_OUTPUT
from jingu.sandbox.signature import Signature, mismatch
from jingu.skills.execution.scripts import check_script, script_input
from jingu.skills.files.run_files import files_in
from jingu.skills.files.sent_files import SentFiles
from jingu.skills.outside_calls.calls import read_call, scenario_id
from jingu.skills.records import OUTCOMES as OUTCOMES
from jingu.skills.records import Case, EarlierCase, Scenario, Skill
from jingu.skills.sources.code import SCRIPTS, Code, input_schema
from jingu.skills.sources.folders import is_python
from jingu.skills.store.case_store import MAX_CASES, CaseStore, plain_id
from jingu.skills.store.ledger import Draft, Ledger
from jingu.skills.test_cases.right_answers import refuse_text_for_number
from jingu.skills.test_cases.sent_cases import ask_to_replace, demand, overrules

_MEMBERS = ("input", *OUTCOMES, "calls", "now", "seed")
_YEAR_9000 = 221_845_392_000


class Cases:
    def __init__(self, platform: Platform, ledger: Ledger) -> None:
        self._platform, self._ledger = platform, ledger
        self.stored = CaseStore(platform.store)
        self._sent_files = SentFiles(platform)

    async def receive(self, skill: str, given: Sequence[Any], code: Code, author: str) -> list[Case]:
        """Checks cases as `read` does, and stores their files. They may be for a playbook's scripts."""
        cases = {}
        for number, item in enumerate(given, 1):
            try:
                case = await self._receive_one(skill, item, code, author)
            except (Invalid, NotFound) as error:
                raise Invalid(f"Case {number}: {error}") from error
            cases[plain_id(case)] = case
        return list(cases.values())

    async def _receive_one(self, skill: str, given: Any, code: Code, author: str) -> Case:
        if not isinstance(given, Mapping) or not isinstance(given.get("input"), dict):
            return self.read_one(skill, given, None, author)
        item = dict(given)
        if code.is_scripts:
            script = item["input"].get("script")
            if not (isinstance(script, str) and is_python(script)):
                # A task for the agent, which has no signature.
                return self.read_one(skill, item, None, author)
            item["input"] = script_input(script, item["input"])
            check_script(skill, code.folder, item["input"]["script"])
        schema = input_schema(code.signature, item["input"])
        item["input"] = await self._sent_files.store_input(schema, item["input"], author)
        if "expected" in item:
            item["expected"] = await self.store_expected(item["expected"], code, author)
        return self.read_one(skill, item, code.signature, author)

    async def store_expected(self, expected: Any, code: Code, caller: str) -> Any:
        """Returns an expected output with its files stored. For a script, text stands for its `stdout`."""
        if not code.is_scripts:
            refuse_text_for_number(code.signature["output"], expected)
            return await self._sent_files.store_expected(code.signature["output"], expected, caller)
        expected = {"stdout": expected} if isinstance(expected, str) else expected
        if not (isinstance(expected, dict) and expected and expected.keys() <= SCRIPT_OUTPUT):
            raise Invalid(
                "For a script, `expected` is the text that it should print, "
                "or an object with any of `exit_code`, `stdout`, `stderr` and `files`."
            )
        files = {"properties": {"files": SCRIPTS["input"]["properties"]["files"]}}
        return await self._sent_files.store_expected(files, expected, caller)

    def read(self, skill: str, given: Sequence[Any], signature: Signature | None, author: str) -> list[Case]:
        """Checks cases as an owner writes them. Of two with the same input and recording, the later wins."""
        cases = {}
        for number, item in enumerate(given, 1):
            try:
                case = self.read_one(skill, item, signature, author)
            except Invalid as error:
                raise Invalid(f"Case {number}: {error}") from error
            cases[plain_id(case)] = case
        return list(cases.values())

    def read_one(self, skill: str, given: Any, signature: Signature | None, author: str) -> Case:
        """Checks one case as an owner writes it. Any files in it must be stored already."""
        if not isinstance(given, Mapping) or not isinstance(given.get("input"), dict):
            raise Invalid("a case is an object whose `input` maps parameter names to values.")
        if unknown := given.keys() - set(_MEMBERS):
            raise Invalid(f"there is no member {min(unknown)!r}. There are: {', '.join(_MEMBERS)}.")
        given = self._platform.mask({k: v for k, v in given.items() if v is not None or k == "expected"})
        outcome = outcome_of(given)
        takes = input_schema(signature, given["input"]) if signature and outcome != "raises" else {}
        if problem := mismatch(takes, given["input"], formats=True):
            raise Invalid(problem)
        seed, calls = given.get("seed"), given.get("calls", [])
        if not isinstance(calls, list):
            raise Invalid("`calls` must be a list.")
        if seed is not None and not (type(seed) is int and abs(seed) < 2**64):
            raise Invalid("`seed` must be a whole number of at most 64 bits.")
        calls, now = [read_call(call) for call in calls], read_time(given.get("now"))
        scenario = Scenario(
            input=given["input"], calls=calls, now=now, seed=seed, at=self._platform.clock.now()
        )
        case = self.from_scenario(skill, scenario, author)
        case[outcome] = given[outcome]  # type: ignore[literal-required]
        return case

    def from_scenario(
        self, skill: str, scenario: Scenario, author: str, *, trusted: bool = True, run_id: str = ""
    ) -> Case:
        """Returns a case for a scenario, without its expected outcome."""
        case: Case = {
            "id": scenario_id(skill, scenario["input"], scenario["calls"], scenario["now"], scenario["seed"]),
            "skill": skill,
            "input": scenario["input"],
            "calls": scenario["calls"],
            "now": scenario["now"],
            "seed": scenario["seed"],
            "at": scenario["at"],
            "trusted": trusted,
            "state": "active",
            "author": author,
            "run_id": run_id,
            "order": self._platform.clock.new_id(),
        }
        if scenario.get("private"):
            case["private"] = True
        return case

    async def stage(self, draft: Draft, cases: Sequence[Case], *, published: bool = False) -> list[Case]:
        """Adds cases to a transition, and returns them as they will be stored.

        One that is already there is left alone, and an untrusted one never replaces a trusted one.
        A value that is not `published` is a correction, even if it was made from a case that was.
        """
        stored, added, found = [], 0, await self.stored.matching(cases)
        for case in cases:
            case = case.copy()
            case.pop("published", None)
            if published:
                case["published"] = True
            if old := found.get(case["id"]):
                case = {**case, "id": old["id"], "input": old["input"]}
            live = old if old and old["state"] == "active" else None
            if live and (_same_demand(live, case) or (live["trusted"] and not case["trusted"])):
                stored.append(live)
            else:
                added += live is None
                await self._keep_files(case)
                draft.put_case(case)
                stored.append(case)
        if added and added + await self.stored.count_active(draft.skill["name"]) > MAX_CASES:
            raise Invalid(f"A skill may have {MAX_CASES:,} active cases. Retire some first.")
        return stored

    async def _keep_files(self, case: Case) -> None:
        files = files_in([case["input"], case["calls"], case.get("expected"), case.get("unwanted")])
        await self._platform.blobs.keep({file["sha256"] for file in files})

    async def _ask_before_replacing(self, cases: Sequence[Case]) -> None:
        found = await self.stored.matching(cases)
        if notes := [note for case in cases if (note := overrules(found.get(case["id"]), case))]:
            raise ask_to_replace(notes)

    async def add(self, name: str, given: Sequence[Any], *, actor: str, replace: bool = False) -> list[Case]:
        """Stores trusted cases, passing or not. Without `replace`, raises `Conflict` if one would overrule another."""

        async def edit(draft: Draft) -> list[Case]:
            code = Code.of(await self._ledger.version(draft.skill))
            cases = await self.receive(draft.skill["name"], given, code, actor)
            if not replace:
                await self._ask_before_replacing(cases)
            stored = await self.stage(draft, cases)
            if draft.changed:
                draft.audit("add cases", cases=len(draft.writes))
            return stored

        return (await self._ledger.transact(name, actor, edit))[1]

    async def edit(
        self, name: str, id_: str, given: Mapping[str, Any], *, actor: str, replace: bool = False
    ) -> Case:
        """Changes members of a case, and makes it active and trusted.

        A new input gives it a new id, and needs `replace` if it overrules the case that has that input.
        """

        async def edit(draft: Draft) -> Case:
            old = await self.get(draft.skill, id_)
            dropped = OUTCOMES if given.keys() & set(OUTCOMES) else ()
            kept = {k: v for k, v in as_written(old).items() if k not in dropped}
            code = Code.of(await self._ledger.version(draft.skill))
            case = await self._receive_one(draft.skill["name"], {**kept, **given}, code, actor)
            await self._keep_files(case)
            if old.get("private") or (old["run_id"] and draft.skill["private"]):
                case["private"] = True
            if not given.keys() & {"input", "calls", "now", "seed"}:
                case["id"], case["at"] = old["id"], old["at"]
            elif twin := (await self.stored.matching([case])).get(case["id"]):
                case["id"], case["input"] = twin["id"], twin["input"]
            if case["id"] != old["id"]:
                if not replace:
                    await self._ask_before_replacing([case])
                draft.retire_case(old["id"])
            draft.put_case(case)
            draft.audit("edit case", case=case["id"])
            return case

        return (await self._ledger.transact(name, actor, edit))[1]

    async def retire(self, name: str, id_: str, *, actor: str) -> Case:
        async def edit(draft: Draft) -> Case:
            case = await self.get(draft.skill, id_)
            if case["state"] == "active":
                draft.retire_case(case["id"])
                draft.audit("retire case", case=case["id"])
            return {**case, "state": "retired"}

        return (await self._ledger.transact(name, actor, edit))[1]

    async def history(
        self, name: str, case_id: str = "", *, cursor: str | None = None, limit: int = 50
    ) -> Page[EarlierCase]:
        """Returns the earlier values of one case, or of all the skill's cases, newest first."""
        skill = await self._ledger.get(name)
        case_id = case_id and (await self.get(skill, case_id))["id"]
        return await self.stored.history(skill["name"], case_id, cursor=cursor, limit=limit)

    async def restore(self, name: str, earlier_id: str, *, actor: str) -> Case:
        """Makes an earlier value of a case active again. The value that it replaces joins the history."""

        async def edit(draft: Draft) -> Case:
            earlier = await self.stored.find_earlier(earlier_id.lower())
            if earlier is None or earlier["skill"] != draft.skill["name"]:
                raise NotFound(
                    f"The case history of {draft.skill['name']} has no entry {clip(earlier_id, 80)!r}."
                )
            case: Case = {**earlier["case"], "state": "active", "order": self._platform.clock.new_id()}
            # The owner chose this value, so it is trusted whoever first gave it.
            (stored,) = await self.stage(draft, [{**case, "trusted": True}])
            if draft.changed:
                draft.audit("restore case", case=case["id"], earlier=earlier["id"])
            return stored

        return (await self._ledger.transact(name, actor, edit))[1]

    async def get(self, skill: Skill, id_: str) -> Case:
        """Returns a case by its id, or by the start of it."""
        found = [full for full in await self.stored.ids(skill["name"]) if full.startswith(id_.lower())]
        if len(found) > 1:
            raise Invalid(f"{len(found)} cases start with {id_!r}. Give more of the id.")
        if found and (case := await self.stored.find(found[0])):
            return case
        raise NotFound(f"{skill['name']} has no case {clip(id_, 80)!r}.")

    async def page(
        self, name: str, *, state: str = "active", cursor: str | None = None, limit: int = 50
    ) -> Page[Case]:
        skill = await self._ledger.get(name)
        return await self.stored.page(skill["name"], state, cursor=cursor, limit=limit)

    async def active(self, name: str) -> list[Case]:
        return await self.stored.active(name)


def as_written(case: Case) -> dict[str, Any]:
    """Returns the case in the form that an owner writes."""
    return {
        k: v for k, v in case.items() if k in _MEMBERS and (k in ("input", "expected") or v not in (None, []))
    }


def outcome_of(given: Mapping[str, Any]) -> str:
    """Returns which of `OUTCOMES` a written case has. Raises `Invalid` unless it has exactly one."""
    outcomes = [name for name in OUTCOMES if name in given]
    if len(outcomes) != 1:
        raise Invalid("give exactly one of `expected`, `raises` and `criteria`.")
    (outcome,) = outcomes
    if outcome != "expected" and not (isinstance(given[outcome], str) and given[outcome].strip()):
        raise Invalid(f"`{outcome}` must be text.")
    return outcome


def _same_demand(old: Case, new: Case) -> bool:
    return demand(old) == demand(new) and old["trusted"] == new["trusted"]


def read_time(given: Any) -> float | None:
    """Reads the `now` of a case: an ISO time, or seconds since 1970."""
    if given is None:
        return None
    try:
        if isinstance(given, str):
            moment = datetime.fromisoformat(given)
            given = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if not isinstance(given, bool) and 0 <= given < _YEAR_9000:
            return float(given)
    except (ValueError, TypeError, OverflowError):
        pass
    raise Invalid("`now` must be an ISO time such as 2026-01-31T09:00:00Z, or seconds since 1970.")
