"""The tool `edit_skill`: applies the owner's changed rule to a skill, its cases and its description.

As in `new_skills`, the edit is written and stored while the call is rated, so an approval shows what will be kept.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from jingu.agent.tools.base import Arguments, Result, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.skills import PREFIX, visible
from jingu.improver.changes import Changes
from jingu.learning.edit_writer import EditWriter
from jingu.learning.records import AUTHOR, Contradiction, LearningSettings, SkillEdit
from jingu.learning.tasks import EDIT_SKILL, load_task
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.errors import Conflict, Invalid, NotFound
from jingu.platform.language import tr, tr_count
from jingu.platform.models import Models
from jingu.platform.store import Collection, Range
from jingu.platform.values import clip, count, fingerprint, show
from jingu.skills.execution.replay import wanted
from jingu.skills.library import Library
from jingu.skills.outside_calls.permissions import irreversible
from jingu.skills.publishing.catalog import MAX_DESCRIPTION
from jingu.skills.records import Change, Replaced, Skill
from jingu.skills.sources.code import Code
from jingu.skills.store.ledger import Draft

SKILL_EDITS = Collection[SkillEdit]("skill_edits", ("at",), (("at",),))
_LONGEST_RULE = 2000
_CASES_SHOWN = 12
"""A trusted case takes its new value only if the owner saw it. Further ones are retired."""
_DESCRIPTION = (
    "Change a skill or playbook for good when the owner changes its rule, never for a one-off. "
    "`change`: the new rule in full, in the owner's words."
)


class SkillEdits:
    def __init__(
        self,
        platform: Platform,
        models: Models,
        library: Library,
        changes: Changes,
        settings: LearningSettings,
    ) -> None:
        self._platform, self._store, self._library, self._changes = platform, platform.store, library, changes
        self._writer = EditWriter(platform, models, library, settings.rounds)
        schema = parameters("name", "change", name="string", change="string")
        self._tool = Tool(
            EDIT_SKILL,
            _DESCRIPTION,
            schema,
            self._commit,
            "reversible",
            self._rate,
            owner_only=True,
            with_skills=True,
        )

    async def offer(self, scope: ToolScope) -> Sequence[Tool]:
        return [self._tool] if scope.from_owner else []

    async def prune(self, approval_s: float) -> None:
        """Drops the edits whose approval can no longer come."""
        await self._store.delete(SKILL_EDITS, {"at": Range(lt=self._platform.clock.now() - DAY - approval_s)})

    async def _skill(self, arguments: Arguments, scope: ToolScope) -> Skill:
        name = arguments["name"].strip().lower().removeprefix(PREFIX)
        skill = await self._library.ledger.find(name)
        if skill is None or not visible(skill, scope):
            raise NotFound(f"There is no skill {clip(name, 80)!r}. Look for it with find_tools.")
        return skill

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        skill, id_ = await self._skill(arguments, scope), fingerprint(scope.task, arguments)
        if (edit := await self._store.get(SKILL_EDITS, id_)) is None:
            rule = self._platform.mask(arguments["change"].strip())
            if not rule or len(rule) > _LONGEST_RULE:
                raise Invalid(f"Give the new rule in `change`, in at most {_LONGEST_RULE:,} characters.")
            edit = await self._writer.write(scope.context, skill, rule, id_)
            # A repair, such as one that `mark_run` has just started, may have gone live meanwhile.
            if (skill := await self._skill(arguments, scope))["version"] != edit["checked"]["base_version"]:
                edit = await self._writer.write(scope.context, skill, rule, id_)
            await self._store.put(SKILL_EDITS, edit)
        why = _needs_consent(skill, edit, scope)
        detail = [*_describe_cases(edit), f"Description: {edit['description']}", "", edit["checked"]["diff"]]
        summary = tr("Edit {name}. {why}", name=skill["name"], why=why).strip()
        return Risk("irreversible" if why else "reversible", summary, "\n".join(detail))

    async def _commit(self, arguments: Arguments, scope: ToolScope) -> Result:
        name, task = (await self._skill(arguments, scope))["name"], await load_task(self._store, scope.task)
        edit = await self._store.get(SKILL_EDITS, fingerprint(scope.task, arguments))
        if edit is None or task is None:
            raise Conflict("The edit that was written is no longer kept. Ask for it again.")

        async def apply(draft: Draft) -> Change:
            return await self._apply(draft, edit, scope.context.trace_id)

        skill, change = await self._library.ledger.transact(name, task["actor"], apply)
        evidence = change["evidence"]
        lines = [
            f"Edited {name}. Version {skill['version']} is live: {edit['summary']}",
            *_describe_cases(edit),
        ]
        if evidence["trusted_cases"]:
            lines.append(
                f"It passes {evidence['passed_after']} of {count(evidence['trusted_cases'], 'trusted case')}."
            )
        else:
            lines.append("No case of the owner's has tested it.")
        lines += [
            f"Description: {skill['description']}",
            f"To undo all of it, the owner types: revert {name}",
        ]
        return Result("\n".join(lines), unlocks=[PREFIX + name])

    async def _apply(self, draft: Draft, edit: SkillEdit, trace_id: str) -> Change:
        skill, checked, cases = draft.skill, edit["checked"], self._library.cases
        for change in await self._library.ledger.changes(skill["stack"][-1:]):
            if change["evidence_key"] == edit["id"]:
                return change
        moved = [c for c in checked["contradicted"] if await cases.stored.find(c["old"]["id"]) != c["old"]]
        if skill["version"] != checked["base_version"] or moved:
            await self._store.delete(SKILL_EDITS, {"id": edit["id"]})
            raise Conflict(
                f"{skill['name']} or its cases changed meanwhile, so it was not edited. Try again."
            )
        updated, retired = _split(edit)
        examples = [case for case in checked["examples"] if await cases.stored.find(case["id"]) is None]
        new = [*examples, *(each["new"] for each in updated)]
        replaced = Replaced(
            description=skill["description"],
            new_description=clip(edit["description"], MAX_DESCRIPTION),
            cases=[each["old"] for each in checked["contradicted"]],
            added=[case["id"] for case in examples],
            order=self._platform.clock.new_id(),
        )
        skill["description"] = replaced["new_description"]
        await cases.stage(draft, [{**case, "order": replaced["order"]} for case in new])
        for each in retired:
            draft.retire_case(each["old"]["id"])
        evidence = checked["evidence"].copy()
        evidence["passed_after"] += sum(each["old"]["trusted"] for each in updated)
        evidence["trusted_cases"] -= len(retired)
        evidence["passed_before"] -= sum(each["old"]["trusted"] for each in checked["contradicted"])
        live = Code.of(await self._library.ledger.version(skill))
        change = await self._changes.new(
            skill,
            live,
            replace(live, text=checked["text"], folder=checked["folder"]),
            evidence,
            state="trial",
            proposer=AUTHOR,
            summary=edit["summary"],
            reflection=f"You changed the rule: {edit['rule']}",
            digest=checked["digest"],
            evidence_key=edit["id"],
            trace_id=trace_id,
            scripts=live.is_scripts and checked["folder"] != live.folder,
            replaced=replaced,
        )
        await self._changes.land(draft, change, checked["signature"])
        # A trial would let the judge prefer the old rule's answers.
        draft.move_change(change["id"], "adopted", "The owner asked for it.")
        return change


def _split(edit: SkillEdit) -> tuple[list[Contradiction], list[Contradiction]]:
    """Returns the contradicted cases that take a new value, trusted ones first, and those that are retired."""
    trusted = [each for each in edit["checked"]["contradicted"] if each["old"]["trusted"]]
    others = [each for each in edit["checked"]["contradicted"] if not each["old"]["trusted"]]
    return trusted[:_CASES_SHOWN] + others, trusted[_CASES_SHOWN:]


def _describe_cases(edit: SkillEdit) -> list[str]:
    updated, retired = _split(edit)
    lines = [
        f"Case {show(each['old']['input'], 80)}: {wanted(each['old'], 60)} becomes {wanted(each['new'], 60)}"
        for each in updated
        if each["old"]["trusted"]
    ]
    lines += [f"Retired, as they contradict it too: {count(len(retired), 'more case')}."] * bool(retired)
    return [*lines, "The old values stay in the case history."] if lines else []


def _needs_consent(skill: Skill, edit: SkillEdit, scope: ToolScope) -> str:
    contradicted = sum(each["old"]["trusted"] for each in edit["checked"]["contradicted"])
    contradicts = tr_count(
        contradicted,
        "The new rule contradicts {n} case of yours.",
        "The new rule contradicts {n} cases of yours.",
    )
    reasons = {
        contradicts: contradicted > 0,
        tr("Its policy is {policy}.", policy=skill["policy"]): skill["policy"] != "auto",
        tr("It can do what cannot be undone."): bool(irreversible(skill["permissions"])),
        tr("It is not private, and this conversation is."): scope.private and not skill["private"],
        tr("This is a group chat."): scope.shared,
    }
    return " ".join(reason for reason, holds in reasons.items() if holds)
