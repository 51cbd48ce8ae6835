"""Carries out the owner's buttons and exact commands. Any other reply is left to the agent."""

from __future__ import annotations

import re
import unicodedata

from jingu.improver.changes import Changes
from jingu.improver.clarifications import CLARIFY
from jingu.improver.needs import describe_needs
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, MINUTE
from jingu.platform.errors import Conflict, Invalid, JinguError, NotFound, Unavailable
from jingu.platform.language import tr
from jingu.platform.messaging.decisions import Choice, Decision, Reply, find_choice
from jingu.platform.messaging.messages import Incoming, Message, plain
from jingu.platform.models import Models
from jingu.platform.values import read_typed
from jingu.reports.cards import Reader, change_button, change_details, decision_card
from jingu.reports.commands import Command, read_command, read_commands
from jingu.reports.digest import Digest, Digests
from jingu.sandbox.schema import mismatch, wanted
from jingu.skills.dependencies.errors import InstallFailed
from jingu.skills.library import Library
from jingu.skills.records import Change
from jingu.skills.test_cases.right_answers import output_schema

_WAITS_FOR_A_VALUE_S = 10 * MINUTE
_REPLY_LASTS_S = 10 * MINUTE
_DETAILS = re.compile(r"\s*/?(?:details?|diff|详情)\s*#?(\d{1,4})?[\s.!。]*", re.IGNORECASE)
_CANCEL = ("cancel", "/cancel", "取消")
_ABOUT_OUTPUT = (("verdict", "wrong"), ("answer", "other"), (CLARIFY, "other"))
"""The kinds of decision, and their choices, whose value is what a skill should have answered."""


class Replies:
    def __init__(
        self, platform: Platform, library: Library, models: Models, changes: Changes, digests: Digests
    ) -> None:
        self._platform, self._library, self._models = platform, library, models
        self._changes, self._digests = changes, digests

    async def handle(self, incoming: Incoming) -> Message | None:
        """The answer, or None if what came in is not about a change or a decision."""
        try:
            if incoming.action:
                return await self._press(incoming)
            if incoming.about.startswith("ask:"):
                return await self._give_value(incoming, incoming.about)
            said = (
                await self._command(incoming)
                or await self._typed_details(incoming)
                or await self._numbered_answer(incoming)
                or await self._awaited(incoming)
            )
            if said is None and incoming.about.startswith("digest:"):
                mark = f"{self._platform.clock.now()} {incoming.about.removeprefix('digest:')}"
                await self._platform.marks.set(f"replied:{incoming.channel}:{incoming.chat}", mark)
            return said
        except Unavailable:
            raise
        except JinguError as error:
            return plain(str(error))

    async def changes_in_view(self, route: str, at: float) -> dict[str, Change]:
        """Returns, by number, the changes that a message may mean: those of the digest that the chat has just
        replied to, or else of one from the last three days."""
        digest = await self._digests.latest(with_changes=True)
        since, _, replied_to = (await self._platform.marks.get(f"replied:{route}") or "0").partition(" ")
        if digest and max(at - _REPLY_LASTS_S, digest["at"]) <= float(since):
            return await self._listed(await self._digests.get(replied_to))
        return await self._listed(digest) if digest and at - digest["at"] < 3 * DAY else {}

    async def _listed(self, digest: Digest | None) -> dict[str, Change]:
        items = [item for item in digest["items"] if item["kind"] == "change"] if digest else []
        return {str(item["number"]): await self._changes.get(item["ref"]) for item in items}

    async def _press(self, incoming: Incoming) -> Message:
        verb, _, rest = incoming.action.partition(":")
        if verb in ("adopt", "revert"):
            return plain(await self.apply(verb, await self._changes.get(rest), "", _actor(incoming)))
        if verb in ("details", "question"):
            return await self._details(rest, is_change=verb == "details")
        if verb != "answer":
            raise NotFound(tr("That button is no longer in use."))
        id_, _, said = rest.partition(":")
        return await self._answer(incoming, id_, said)

    async def _typed_details(self, incoming: Incoming) -> Message | None:
        """`details` or `diff`, perhaps with a number, shows what the digest left out."""
        if not (typed := _DETAILS.fullmatch(unicodedata.normalize("NFKC", incoming.text))):
            return None
        digest = await self._digest_for(incoming, with_changes=not typed[1])
        # A bare "details" days later is more likely meant for the agent.
        if not digest or not (incoming.about or typed[1] or digest["at"] > self._platform.clock.now() - DAY):
            return None
        items = [
            i
            for i in digest["items"]
            if (i["number"] == int(typed[1]) if typed[1] else i["kind"] == "change")
        ]
        if len(items) != 1:
            return plain(tr("Which one? Reply with details and one of the digest's numbers."))
        return await self._details(items[0]["ref"], is_change=items[0]["kind"] == "change")

    async def _details(self, id_: str, *, is_change: bool) -> Message:
        if is_change:
            change = await self._changes.get(id_)
            name, card = change["skill"], change_details(change)
        else:
            decision = await self._platform.decisions.get(id_)
            name, card = decision["skill"], decision_card(None, decision, Reader(in_chat=True), private=False)
        if name and (skill := await self._library.ledger.find(name)) and skill["private"]:
            return plain(f"The skill is private. See: jingu {'changes' if is_change else 'decisions'} {id_}")
        return {"cards": [card]}

    async def _answer(self, incoming: Incoming, id_: str, said: str) -> Message:
        decision = await self._platform.decisions.get(id_)
        choice = find_choice(decision, said)
        if "asks" in choice and decision["state"] == "open":
            return await self._ask_value(incoming, decision, choice)
        return plain(
            (await self._platform.decisions.answer(id_, Reply(choice["key"], _actor(incoming))))["result"]
        )

    async def _ask_value(
        self, incoming: Incoming, decision: Decision, choice: Choice, problem: str = ""
    ) -> Message:
        about = f"ask:{decision['id']}:{choice['key']}"
        await self._platform.marks.set(_asking(incoming), f"{self._platform.clock.now()} {about}")
        text = f"{problem} {choice.get('asks', '')} Reply with the value, or cancel.".strip()
        return {**plain(text), "about": about, "wants_reply": True}

    async def _give_value(self, incoming: Incoming, about: str) -> Message:
        _, id_, choice = about.split(":")
        text, decision = incoming.text.strip(), await self._platform.decisions.get(id_)
        if text.lower().rstrip(".!。") in _CANCEL:
            await self._platform.marks.delete(_asking(incoming))
            return plain(tr("Cancelled. Nothing was kept."))
        is_output = (decision["kind"], choice) in _ABOUT_OUTPUT
        schema = await output_schema(self._library.ledger, decision["skill"]) if is_output else {}
        value = read_typed(text)
        if decision["payload"].get("text") and not isinstance(value, str) and value is not None:
            value = text
        if mismatch(schema, value) and not mismatch(schema, text):
            value = text
        # The value becomes a trusted case, and no rewrite could pass one of the wrong type.
        if decision["state"] == "open" and (not text or mismatch(schema, value)):
            problem = f"That is not {wanted(schema) if text else 'text'}."
            return await self._ask_value(incoming, decision, find_choice(decision, choice), problem)
        answered = await self._platform.decisions.answer(
            id_, Reply(choice, _actor(incoming), value, has_value=True)
        )
        await self._platform.marks.delete(_asking(incoming))
        return plain(answered["result"])

    async def _awaited(self, incoming: Incoming) -> Message | None:
        """A value typed right after it was asked for, without the app's reply feature."""
        mark = await self._platform.marks.get(_asking(incoming))
        is_command = incoming.text.startswith("/") and incoming.text.strip().lower() not in _CANCEL
        if not mark or incoming.about or is_command or not incoming.text.strip():
            return None
        since, about = mark.split()
        still_open = (await self._platform.decisions.get(about.split(":")[1]))["state"] == "open"
        if still_open and self._platform.clock.now() - float(since) < _WAITS_FOR_A_VALUE_S:
            return await self._give_value(incoming, about)
        return None

    async def _numbered_answer(self, incoming: Incoming) -> Message | None:
        """`3 yes` answers question 3. A bare choice will do in reply to a digest with one question."""
        typed = re.fullmatch(r"\s*(?:(\d{1,4})[\s.:]*)?(\w+)[\s.!。]*", incoming.text)
        if not typed or not (typed[1] or incoming.about):
            return None
        digest = await self._digest_for(incoming, with_changes=False)
        asked = [i for i in digest["items"] if i["kind"] == "decision"] if digest else []
        asked = [item for item in asked if typed[1] is None or item["number"] == int(typed[1])]
        if len(asked) != 1:
            return None
        choices = (await self._platform.decisions.get(asked[0]["ref"]))["choices"]
        known = typed[2].lower() in {choice["key"] for choice in choices}
        return await self._answer(incoming, asked[0]["ref"], typed[2]) if known else None

    async def _digest_for(self, incoming: Incoming, *, with_changes: bool) -> Digest | None:
        if incoming.about.startswith("digest:"):
            return await self._digests.get(incoming.about.removeprefix("digest:"))
        return await self._digests.latest(with_changes=with_changes)

    async def _command(self, incoming: Incoming) -> Message | None:
        if read_command(incoming.text, ()) is None:
            return None
        words = set(re.findall(r"[a-z0-9][a-z0-9-]*", incoming.text.lower())[:20])
        names = {
            w for w in words if await self._library.ledger.find(w) or await self._library.changes.find(w)
        }
        commands = read_commands(incoming.text, names)
        digest = await self._digest_for(incoming, with_changes=True)
        listed = await self._listed(digest)
        if unclear := next((command for command in commands if not command.is_exact), None):
            # What "revert all but 2" or "Adopt a cat" means is for the agent to say, if there is a model.
            if self._models.available(private=False) or not listed:
                return None
            return _ask_which(unclear, listed, digest, tr("I have changed nothing yet."))
        steps: dict[str, tuple[Command, Change]] = {}
        for command in commands:
            try:
                if not command.targets and len(commands) > 1:
                    raise Invalid("")
                for change in await self._choose(command, listed):
                    if steps.setdefault(change["id"], (command, change))[0].verb != command.verb:
                        raise Invalid(f"That would both adopt and revert {change['skill']}.")
            except Invalid as error:
                return _ask_which(command, listed, digest, str(error))
        return plain(
            "\n".join(
                [
                    await self.apply(c.verb, change, c.rest, _actor(incoming), confirm=c.anyway)
                    for c, change in steps.values()
                ]
            )
        )

    async def _choose(self, command: Command, listed: dict[str, Change]) -> list[Change]:
        """Raises `Invalid` if the command could mean more than one thing, or nothing."""
        if not command.targets:
            if len(listed) != 1:
                raise Invalid("")
            return list(listed.values())
        chosen: dict[str, Change] = {}
        for target in command.targets:
            found = await self._find(target, listed)
            if not found or (len(found) > 1 and target != "all"):
                raise Invalid(
                    f"{target} has more than one change." if found else f"There is no change {target} there."
                )
            chosen |= {change["id"]: change for change in found}
        # Later changes may be built on earlier ones.
        return sorted(chosen.values(), key=lambda change: change["order"], reverse=command.verb == "revert")

    async def _find(self, target: str, listed: dict[str, Change]) -> list[Change]:
        if target == "all":
            return list(listed.values())
        if target.isdigit():
            return [listed[target.lstrip("0")]] if target.lstrip("0") in listed else []
        named = [change for change in listed.values() if change["skill"] == target]
        if named:
            return [change for change in named if _applies("revert", change)] or named[-1:]
        if skill := await self._library.ledger.find(target):
            return await self._library.ledger.changes([*skill["stack"][-1:], skill["proposal"]])
        return [await self._changes.get(target)]

    async def apply(
        self, verb: str, change: Change, reason: str, actor: str, *, confirm: bool = False
    ) -> str:
        """Adopts or reverts a change, and says what came of it."""
        name = change["skill"]
        try:
            if verb == "adopt":
                change = await self._changes.adopt(change["id"], actor=actor)
            else:
                change = await self._changes.revert(change["id"], reason, actor=actor, confirm=confirm)
        except (Conflict, Invalid, InstallFailed) as error:
            private = (await self._library.ledger.get(name))["private"]
            if "confirm" in error.extra:
                warning = "A revert would touch later changes too." if private else error
                return f"{name}: {warning} To go on, reply: revert {change['id']} anyway"
            if not private:
                return f"{name}: {error}"
            problem = "no longer applies" if isinstance(error, Conflict) else "could not be applied"
            return f"{name}: change {change['id']} {problem}."
        live = (await self._library.ledger.get(name))["version"]
        if verb == "adopt":
            granted = f", with {describe_needs(change['needs'])}" if "needs" in change else ""
            return tr("Adopted. {name} runs version {live}{granted}.", name=name, live=live, granted=granted)
        along = re.search(r"(Kept, though|Undone with it|Withdrawn with it).*", change["reason"])
        done = tr(
            "Reverted. {name} runs version {live}, and this change will not come back.", name=name, live=live
        )
        return f"{done} {along[0]}" if along else done


def _applies(verb: str, change: Change) -> bool:
    return change["state"] in ("proposed", "trial") or (verb == "revert" and change["state"] == "adopted")


def _ask_which(command: Command, listed: dict[str, Change], digest: Digest | None, problem: str) -> Message:
    open_ = {number: change for number, change in listed.items() if _applies(command.verb, change)}
    if not open_ or digest is None:
        return plain(
            f"{problem} The digest has no change to {command.verb}. Name the skill if you mean an older one.".strip()
        )
    lines = [f"{problem} Which do you want to {command.verb}?".strip()]
    lines += [
        f"{number}. {change['skill']} (version {change['version']})" for number, change in open_.items()
    ]
    lines.append(f"Reply with {command.verb} and a number, a name or all.")
    buttons = [change_button(command.verb, f"{n}: {change['skill']}", change) for n, change in open_.items()]
    card = plain("\n".join(lines))["cards"][0]
    return {"cards": [{**card, "buttons": buttons}], "about": f"digest:{digest['id']}"}


def _actor(incoming: Incoming) -> str:
    return f"{incoming.channel}:{incoming.user}"


def _asking(incoming: Incoming) -> str:
    return f"asking:{incoming.channel}:{incoming.chat}"
