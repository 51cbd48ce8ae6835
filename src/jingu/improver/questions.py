"""Inputs for the owner to settle with one tap each. The answers become trusted cases."""

from __future__ import annotations

from typing import Any

from jingu.improver.rivalry import Contest, Probe
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.messaging.decisions import Choice, Decision, Reply
from jingu.platform.values import dumps, fingerprint
from jingu.skills.ledger import Draft
from jingu.skills.library import Library
from jingu.skills.records import Skill
from jingu.skills.replay import Replay
from jingu.skills.run_files import brief

KIND = "answer"
MOST = 3
_LARGEST = 100_000


class Questions:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._platform, self._library = platform, library

    async def ask(self, skill: Skill, contest: Contest, trace_id: str) -> list[str]:
        """Opens up to three questions, the most telling first. Returns their ids."""
        proposal = contest.winner.candidate.change
        earlier = (
            [await self._platform.decisions.get(id_) for id_ in proposal["evidence"]["questions"]]
            if proposal
            else []
        )
        if still_open := [decision["id"] for decision in earlier if decision["state"] == "open"]:
            return still_open
        probes = [probe for probe in contest.probes if _options(probe) and len(dumps(probe.scene)) < _LARGEST]
        probes.sort(key=lambda p: (not p.disputed, not p.newly_fails, p.new.agrees_with(p.old), not p.real))
        asked: list[str] = []
        for probe in probes:
            decision = await self._ask(skill, probe, trace_id)
            if decision["state"] == "open" and len(asked := [*asked, decision["id"]]) == MOST:
                break
        return asked

    async def _ask(self, skill: Skill, probe: Probe, trace_id: str) -> Decision:
        scene, options = probe.scene, _options(probe)
        letters = "abcd"[: len(options)]
        choices: list[Choice] = [
            {"key": letter, "label": f"{letter.upper()}: {_shown(replay, 24)}"}
            for letter, replay in zip(letters, options, strict=True)
        ]
        choices.append({"key": "other", "label": "Something else", "asks": "What should it answer?"})
        lines = [f"Input: {brief(scene['input'], 600)}"]
        lines += [
            f"{letter.upper()}: {_shown(replay, 300)}"
            for letter, replay in zip(letters, options, strict=True)
        ]
        return await self._platform.decisions.ask(
            KIND,
            fingerprint(skill["name"], skill["version"], scene["input"], scene["calls"]),
            f"What should {skill['name']} answer?",
            choices,
            detail="\n".join(lines),
            skill=skill["name"],
            trace_id=trace_id,
            payload={
                "scene": scene,
                "options": dict(zip(letters, map(_demand, options), strict=True)),
                "text": isinstance(options[0].outcome.output, str),
            },
            in_digest=False,
        )

    async def tidy(self, skill: Skill) -> None:
        """Withdraws the questions of proposals that are settled, after a day's grace for late answers."""
        proposals = await self._library.ledger.changes([skill["proposal"]] if skill["proposal"] else [])
        wanted = {id_ for change in proposals for id_ in change["evidence"]["questions"]}
        why, before = "The proposal that it was about is settled.", self._platform.clock.now() - DAY
        await self._platform.decisions.close_stale((KIND,), before, why, skill=skill["name"], keep=wanted)

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        payload = decision["payload"]
        demand = payload["options"].get(reply.choice, {"expected": reply.value})

        async def keep(draft: Draft) -> None:
            case = self._library.cases.from_scene(decision["skill"], payload["scene"], reply.actor)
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
