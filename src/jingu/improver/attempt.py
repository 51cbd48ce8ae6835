"""One attempt at improving a skill of any kind: ask the proposers, gate, place, and store the result."""

from __future__ import annotations

from jingu.improver.attempt_log import Outcome
from jingu.improver.kinds import AnyCandidate, AnyReport, Found, SkillKind
from jingu.improver.spending import Spending
from jingu.platform.errors import Conflict, Unavailable
from jingu.platform.models import ModelError
from jingu.skills.store.ledger import Ledger

_MOST_ROUNDS = 8
_STRICT_ROUNDS = 2
"""After these, new cases no longer start the gate again. The review that follows sees them."""


async def run_attempt(
    ledger: Ledger,
    kind: SkillKind[Found, AnyCandidate, AnyReport],
    found: Found,
    spending: Spending,
    offered: AnyCandidate | None = None,
) -> Outcome:
    """Asks the proposers, or gates only what is `offered`. If the skill changes meanwhile, gates again."""
    carried, proposers = ([offered], ()) if offered else ([], kind.proposers)
    notes: list[str] = []
    interrupted = False
    for number in range(_MOST_ROUNDS):
        try:
            round_ = await kind.start_round(found, spending, offered=offered is not None)
            for candidate in carried:
                await round_.submit(candidate)
        except Unavailable as error:
            if offered:
                raise
            return Outcome(None, f"The fix could not be tested: {error}", interrupted=True)
        try:
            for proposer in proposers:
                notes.append(await proposer.propose(found, round_.history, round_.reports, round_.submit))
        except Unavailable as error:
            what = (
                "The model could not be asked"
                if isinstance(error, ModelError)
                else "A fix could not be tested"
            )
            notes.append(f"{what}: {error}")
            interrupted = True
        draft = ledger.draft(found.skill, "jingu")
        try:
            change = await round_.conclude(draft)
        except ModelError as error:
            if offered:
                raise
            return Outcome(None, f"The fix could not be tested: {error}", interrupted=True)
        if await (ledger.commit if number < _STRICT_ROUNDS else ledger.commit_despite_cases)(draft):
            if change and change["state"] != "rejected":
                return Outcome(change, change["reason"])
            # Proposers never hear how a candidate did on the held-back cases.
            unheard = change and (not any(notes) or "scores" in change["evidence"])
            tried = (*filter(None, notes), *([change["reason"]] if change and unheard else []))
            return Outcome(change, " ".join(["No fix was found.", *tried]), interrupted, tried)
        skill = await ledger.get(found.skill["name"])
        if skill["version"] != found.skill["version"]:
            if offered:
                raise Conflict(f"Version {skill['version']} went live while the candidate was being tested.")
            return Outcome(None, "The owner changed the skill meanwhile, and that edit stands.")
        if not offered and (skill["policy"] == "off" or skill["status"] != "active"):
            return Outcome(None, "The owner switched rewriting off meanwhile.")
        carried, proposers = round_.candidates(), ()
        found = await kind.examine(skill, found.trace_id)
    raise Conflict(f"{found.skill['name']} kept changing while a fix was being tested. Try again.")
