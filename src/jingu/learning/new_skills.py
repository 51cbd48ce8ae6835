"""The tool `learn_skill`: notes the gap, has a skill written, and puts it in the library.

The skill is written and stored while the call is rated. So the loop's own approval shows the owner the very
source and permissions that will be kept, and holds across a restart.
"""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.tools.base import Arguments, Result, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.skills import PREFIX, about, visible
from jingu.improver.needs import describe_needs, no_needs
from jingu.learning.learned_skills import LearnedSkills, tidy_name
from jingu.learning.records import AUTHOR, Gap, LearningSettings, Written
from jingu.learning.skill_checks import check_new_skill
from jingu.learning.skill_writer import SkillRequest, SkillWriter
from jingu.learning.tasks import EDIT_SKILL, LEARN_SKILL
from jingu.memory.scrub import scrub
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.errors import Conflict, Forbidden, Invalid, JinguError
from jingu.platform.language import tr
from jingu.platform.models import Models
from jingu.platform.store import Collection, Range
from jingu.platform.values import clip, count, fingerprint, show
from jingu.skills.library import Library
from jingu.skills.records import Skill
from jingu.skills.store.ledger import Draft

_LONGEST_REQUEST = 2000

GAPS = Collection[Gap]("gaps", ("at", "skill"), (("skill", "at"), ("at",)))
WRITTEN = Collection[Written]("written_skills", ("at",), (("at",),))


class NewSkills:
    def __init__(
        self,
        platform: Platform,
        models: Models,
        library: Library,
        learned: LearnedSkills,
        settings: LearningSettings,
    ) -> None:
        self._platform, self._store, self._library, self._learned = platform, platform.store, library, learned
        self._settings, self._writer = settings, SkillWriter(platform, models, library, settings.rounds)
        self._tool = Tool(
            LEARN_SKILL,
            "If no skill or tool fits, have a reusable Python skill written.",
            parameters("name", "does", name="string", does="string", examples="string"),
            self._keep,
            "reversible",
            rate=self._prepare,
        )

    async def offer(self, scope: ToolScope) -> Sequence[Tool]:
        return [self._tool] if self._settings.learn else []

    async def gaps(self, *, private: bool) -> list[Gap]:
        """Lists what no skill does yet, latest first. Gaps of private conversations need `private`."""
        found = await self._store.find(GAPS, {"skill": ""}, order="at", descending=True)
        return [gap for gap in found if gap["private"] <= private]

    async def prune(self, before: float, approval_s: float) -> None:
        """Drops old gaps, and written skills whose approval can no longer come."""
        await self._store.delete(GAPS, {"at": Range(lt=before)})
        await self._store.delete(WRITTEN, {"at": Range(lt=self._platform.clock.now() - DAY - approval_s)})

    async def _prepare(self, arguments: Arguments, scope: ToolScope) -> Risk:
        written = await self._store.get(WRITTEN, _request_id(arguments, scope))
        written = written or await self._write(arguments, scope)
        if written["same_as"] or not (why := self._needs_consent(written, scope)):
            return Risk("reversible")
        granted = show(written["permissions"], 100_000) if written["permissions"] else "none"
        detail = f"Name: {written['name']}\nPermissions: {granted}\n\n{written['source']}"
        summary = tr("Keep the new skill {name}. {why}", name=written["name"], why=why)
        return Risk("irreversible", summary, detail)

    def _needs_consent(self, written: Written, scope: ToolScope) -> str:
        needs = written.get("needs", no_needs())
        unknown = ", ".join(needs["uninstalled"])
        untested = tr(
            "{names} is not a well-known package, so the skill is tested only once you agree.", names=unknown
        )
        reasons = {
            tr("It needs {needs}.", needs=describe_needs(needs)): needs["full"],
            untested: bool(unknown),
            tr("It asks for permissions."): bool(written["permissions"]),
            tr("The task has read text from outside, which may have steered it."): scope.tainted,
            tr("It comes from a group chat."): scope.shared,
            tr("It will not be private, or this chat could not use it."): scope.private
            and not _makes_private_skill(scope),
            tr("JINGU_LEARN_ASK is on."): self._settings.ask,
        }
        return " ".join(reason for reason, holds in reasons.items() if holds)

    async def _write(self, arguments: Arguments, scope: ToolScope) -> Written:
        name, does = tidy_name(self._platform.mask(arguments["name"])), self._does(arguments)
        if not does or len(does) > _LONGEST_REQUEST:
            raise Invalid(
                f"Say in `does` what the skill must do, in at most {_LONGEST_REQUEST:,} characters."
            )
        if (taken := await self._library.ledger.find(name)) and visible(taken, scope):
            raise Conflict(
                f"There is a skill {name} already: {about(taken)}\nUse it (find_tools offers it), change its rule "
                f"with {EDIT_SKILL}, or, for another job, learn one under a name that tells the two apart."
            )
        gap = await self._note_gap(arguments, scope)
        try:
            similar = await self._learned.similar(scope.context, "code", name, does, project=scope.project)
            request = SkillRequest(
                _request_id(arguments, scope),
                await self._learned.free_name(name),
                does,
                arguments.get("examples", ""),
                [skill for skill in similar if skill["private"] <= _makes_private_skill(scope)],
                not scope.from_owner,
            )
            written = await self._writer.write(scope.context, request)
        except JinguError as error:
            trouble = self._platform.mask(str(error))
            await self._store.update(GAPS, gap["id"], {"trouble": clip(trouble, 500)})
            await self._platform.notices.tell(
                f"gap:{gap['id']}",
                "A skill could not be learned" + ("" if scope.private else f": {name}"),
                "The conversation is private. Type /learned there."
                if scope.private
                else f"{gap['does']}\n{trouble}",
            )
            raise
        await self._store.put(WRITTEN, written)
        return written

    async def _note_gap(self, arguments: Arguments, scope: ToolScope) -> Gap:
        id_ = self._gap_id(arguments, scope)

        def count_in(old: Gap | None) -> Gap:
            return {
                "id": id_,
                "at": self._platform.clock.now(),
                "name": tidy_name(self._platform.mask(arguments["name"])),
                "does": clip(self._does(arguments), 300),
                "times": old["times"] + (old["task"] != scope.task) if old else 1,
                "task": scope.task,
                "private": scope.private,
                "skill": "",
                "trouble": "",
            }

        gap = await self._store.modify(GAPS, id_, count_in)
        assert gap is not None
        return gap

    async def _keep(self, arguments: Arguments, scope: ToolScope) -> Result:
        if (written := await self._store.get(WRITTEN, _request_id(arguments, scope))) is None:
            raise Conflict("The skill that was written is no longer kept. Ask for it again.")
        if written["same_as"]:
            skill, said = await self._reuse(written, scope), "No new skill is needed"
        else:
            skill, said = await self._add(written, self._does(arguments), scope), "Learned"
        await self._store.update(GAPS, self._gap_id(arguments, scope), {"skill": skill["name"]})
        tool = PREFIX + skill["name"]
        change = f"\nIf the owner wants it to work differently, call {EDIT_SKILL}." * bool(written["same_as"])
        return Result(
            f"{said}. {tool} is ready, and has not run on this request: {about(skill)}{change}",
            unlocks=[tool],
        )

    async def _reuse(self, written: Written, scope: ToolScope) -> Skill:
        skill = await self._library.ledger.get(written["same_as"])
        if not await self._learned.restore_if_retired(skill):
            raise Forbidden(f"{skill['name']} does that, but the owner has turned it off. Tell the owner so.")
        if not scope.private:
            await self._platform.notices.tell(
                f"twin:{skill['name']}",
                f"No second skill was learned beside {skill['name']}",
                "The agent asked for a skill that does the same job, and was given this one.",
                skill=skill["name"],
            )
        return skill

    async def _add(self, written: Written, does: str, scope: ToolScope) -> Skill:
        name, permissions = written["name"], written["permissions"]
        given = {"source": written["source"], "description": does, "permissions": permissions}
        needs = written.get("needs", no_needs())
        if needs["uninstalled"]:
            await check_new_skill(
                self._library, name, written["source"], permissions, written["cases"], needs["dependencies"]
            )
            given["dependencies"] = needs["dependencies"]
        skill = await self._learned.add(
            name, {**given, "private": _makes_private_skill(scope), "project": scope.project}
        )
        signature = (await self._library.ledger.version(skill, 1))["signature"]
        cases = self._library.cases.read(name, written["cases"], signature, AUTHOR)
        for case in cases:
            case["trusted"] = False

        async def edit(draft: Draft) -> None:
            await self._library.cases.stage(draft, cases)
            draft.audit("learn", trace_id=scope.context.trace_id, cases=len(cases))

        await self._library.ledger.transact(name, AUTHOR, edit)
        granted = f"You granted it {show(permissions, 600)}." if permissions else "It has no permissions."
        granted += f" You agreed to {describe_needs(needs)}." if needs["full"] else ""
        await self._platform.notices.tell(
            f"learned:{name}",
            f"Learned the skill {name}",
            f"{clip(does, 300)}\nIt passes {count(len(cases), 'case')} that the model wrote. {granted}\n"
            f"Read it with: jingu skills show {name}",
            skill=name,
        )
        return skill

    def _does(self, arguments: Arguments) -> str:
        return scrub(self._platform.mask(" ".join(arguments["does"].split())))

    def _gap_id(self, arguments: Arguments, scope: ToolScope) -> str:
        return fingerprint(tidy_name(arguments["name"]), scope.private)


def _request_id(arguments: Arguments, scope: ToolScope) -> str:
    return fingerprint(scope.task, arguments)


def _makes_private_skill(scope: ToolScope) -> bool:
    """Returns whether a skill learned here is private. Such a skill cannot be used through a channel."""
    return scope.private and not scope.route
