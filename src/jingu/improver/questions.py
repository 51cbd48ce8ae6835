"""Inputs for the owner to settle with one tap each. The answers become trusted cases."""

from __future__ import annotations

from typing import Any

from jingu.improver.clarifications import CLARIFY
from jingu.improver.rivals import Probe
from jingu.judge.scoring import VERDICT
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.errors import NotFound
from jingu.platform.messaging.decisions import Choice, Decision, Reply
from jingu.platform.values import dumps, fingerprint
from jingu.skills.execution.replay import Replay, as_recorded
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.outside_calls.calls import scenario_id
from jingu.skills.records import Change, Skill
from jingu.skills.sources.code import Code
from jingu.skills.store.ledger import Draft
from jingu.skills.test_cases.right_answers import read_right_answer

KIND = "answer"
MOST = 3
"""Questions for one proposal, in all."""
_LARGEST = 100_000
"""Of a scenario or an answer that is stored with its question."""


class Questions:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._platform, self._library = platform, library

    async def ask(
        self, skill: Skill, proposal: Change | None, probes: list[Probe], trace_id: str
    ) -> list[str]:
        """Asks about the first of the probes. Returns the ids of all the proposal's questions, old and new."""
        asked = list(proposal["evidence"]["questions"]) if proposal else []
        if (await self._library.ledger.get(skill["name"]))["version"] != skill["version"]:
            return asked  # The owner has published meanwhile, so this fix will be dropped.
        for id_ in asked:
            if (await self._platform.decisions.get(id_))["state"] == "open":
                return asked
        for probe in probes:
            if len(asked) >= MOST:
                break
            if _options(probe) and (probe.run_id or len(dumps(probe.scenario)) < _LARGEST):
                decision = await self._ask(skill, probe, trace_id)
                if decision["state"] == "open" and decision["id"] not in asked:
                    asked.append(decision["id"])
        return asked

    async def answered_cases(self, skill: Skill) -> set[str]:
        """Returns the ids of the cases that the owner's latest answers have made."""
        answered = await self._platform.decisions.page(state="answered", skill=skill["name"])
        return {
            decision["payload"].get("case", "") for decision in answered.items if decision["kind"] == KIND
        }

    async def _ask(self, skill: Skill, probe: Probe, trace_id: str) -> Decision:
        scenario, options = probe.scenario, _options(probe)
        letters = "abcd"[: len(options)]
        choices: list[Choice] = [
            {"key": letter, "label": f"{letter.upper()}: {_shown(replay, 24)}"}
            for letter, replay in zip(letters, options, strict=True)
        ]
        choices.append({"key": "other", "label": "Something else", "asks": "What should it answer?"})
        lines = [f"Input: {brief(scenario['input'], 600)}"]
        lines += [
            f"{letter.upper()}: {_shown(replay, 300)}"
            for letter, replay in zip(letters, options, strict=True)
        ]
        return await self._platform.decisions.ask(
            KIND,
            fingerprint(skill["name"], skill["version"], scenario["input"], scenario["calls"]),
            f"What should {skill['name']} answer?",
            choices,
            detail="\n".join(lines),
            skill=skill["name"],
            trace_id=trace_id,
            payload={
                "scene": scenario if len(dumps(scenario)) < _LARGEST else None,
                "run_id": probe.run_id,
                "case": scenario_id(
                    skill["name"], scenario["input"], scenario["calls"], scenario["now"], scenario["seed"]
                ),
                "options": dict(zip(letters, map(_demand, options), strict=True)),
                "text": isinstance(options[0].outcome.output, str),
            },
            in_digest=False,
        )

    async def tidy(self, skill: Skill) -> None:
        """Withdraws the questions of proposals that are settled, and the doubts that the live version has overtaken."""
        library, decisions, name = self._library, self._platform.decisions, skill["name"]
        proposals = await library.ledger.changes([skill["proposal"]] if skill["proposal"] else [])
        wanted = {id_ for change in proposals for id_ in change["evidence"]["questions"]}
        live = await library.ledger.version(skill)
        settled = await library.changes.latest(name, "trial", "adopted", "reverted", limit=1)
        # A later question may belong to a proposal that is about to be stored.
        before = max(self._platform.clock.now() - DAY, live["at"], *(change["updated"] for change in settled))
        why = "The proposal that it was about is settled."
        await decisions.close_stale((KIND,), before, why, skill=name, keep=wanted)
        for asked in (await decisions.page(skill=name)).items:
            if asked["at"] < before and await self._is_overtaken(skill, Code.of(live), asked):
                await decisions.close(asked["id"], f"Version {skill['version']} has gone live since.")

    async def _is_overtaken(self, skill: Skill, live: Code, asked: Decision) -> bool:
        """Returns whether a question is about an answer that is no longer given, or a repair that is done."""
        if asked["kind"] == CLARIFY and "case" not in asked["payload"]:
            fixes = await self._library.ledger.changes(skill["stack"][-1:])
            return any(fix["at"] > asked["at"] for fix in fixes)
        if asked["kind"] != VERDICT or live.is_prompt:
            return False
        try:
            run = await self._library.runs.get(asked["payload"]["run_id"])
        except NotFound:
            return False
        if run["version"] == skill["version"]:
            return False
        replay = await self._library.replayer.run(skill, live, run)
        return replay.ok and not replay.unproven and not replay.agrees_with(as_recorded(run))

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        payload = decision["payload"]
        demand = payload["options"].get(reply.choice) or {
            "expected": await read_right_answer(self._library.ledger, decision["skill"], reply.value)
        }
        run_id = payload.get("run_id", "")
        scenario = payload["scene"] or await self._library.runs.get(run_id)

        async def keep(draft: Draft) -> None:
            case = self._library.cases.from_scenario(decision["skill"], scenario, reply.actor, run_id=run_id)
            await self._library.cases.stage(draft, [{**case, **demand}])

        await self._library.ledger.transact(decision["skill"], reply.actor, keep)
        return "Kept as a trusted case. The fix is being tested again."


def _options(probe: Probe) -> list[Replay]:
    """The distinct answers that an owner could want: values and deliberate refusals."""
    options: list[Replay] = []
    for replay in (probe.new, *probe.rivals, probe.old):
        failure = replay.outcome.failure
        usable = failure.refusal if failure else len(dumps(replay.outcome.output)) < _LARGEST
        if usable and not any(replay.agrees_with(option) for option in options):
            options.append(replay)
    return options[:4]


def _shown(replay: Replay, limit: int) -> str:
    return replay.shown(limit) if replay.ok else "refuse it"


def _demand(replay: Replay) -> dict[str, Any]:
    failure = replay.outcome.failure
    return {"raises": failure.type} if failure else {"expected": replay.outcome.output}
