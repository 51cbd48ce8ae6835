"""Takes one change out of a live skill, and keeps as much as it can of what came after."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jingu.improver.needs import describe_permissions, without_permissions
from jingu.judge.parts import changes_code
from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Invalid
from jingu.skills.library import Library
from jingu.skills.outside_calls.permissions import with_permissions
from jingu.skills.publishing.case_checks import broken_fix_case
from jingu.skills.publishing.lineage import Lineage
from jingu.skills.publishing.merging import Content, MergeConflict, merge
from jingu.skills.publishing.receipt import as_fixes, name_fixes
from jingu.skills.records import Case, Change, ChangeState, Permissions, Skill
from jingu.skills.sources.code import SCRIPTS, Code
from jingu.skills.sources.folders import keep_files
from jingu.skills.store.ledger import Draft, Ledger


class Undoer:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._platform, self._library, self._ledger = platform, library, library.ledger

    async def undo(
        self,
        draft: Draft,
        change: Change,
        state: ChangeState,
        why: str,
        *,
        confirmed: bool | None,
        **values: Any,
    ) -> None:
        """Undoes a change in the skill's `stack`. Each later one is made again without it, or goes with it.

        Raises `Conflict` if one would go, unless that is `confirmed`. With None, only if it is adopted.
        """
        skill = draft.skill
        at = skill["stack"].index(change["id"])
        later = await self._ledger.changes(skill["stack"][at + 1 :])
        skill["stack"], skill["version"], skill["cautious"] = (
            skill["stack"][:at],
            change["base_version"],
            True,
        )
        code, above, kept = Code.of(await self._ledger.version(skill)), [], []
        # A later change may rest on what came with this one, and a rollback trusts none that is still on trial.
        separable = not (change.get("granted") or "replaced" in change)
        for other in later:
            other_part = changes_code(skill, other) != changes_code(skill, change)
            may_stay = other_part or (separable and (state == "reverted" or other["state"] == "adopted"))
            if may_stay and (carried := await self._carry(skill, other, code, other_part=other_part)):
                go_live(draft, rebase(draft, other, carried))
                code = carried
                kept += [] if other_part else [other]
            else:
                above.append(other)
                draft.move_change(
                    other["id"], state, f"It was built on change {change['id']}, and went with it."
                )
        guarded = [other for other in above if confirmed is False or other["state"] == "adopted"]
        if guarded and not confirmed:
            raise Conflict(
                f"Reverting change {change['id']} would also undo the later {name_fixes(above)}, "
                "which cannot be kept without it. Nothing was changed.",
                confirm="confirm",
                changes=as_fixes(above),
            )
        for label, others in (
            ("Kept, though made after it", kept),
            ("Undone with it, as built on it", above),
        ):
            if others:
                why = f"{why.rstrip('.')}. {label}: {', '.join(other['id'] for other in others)}."
        why = await self._take_back(draft, [change, *above], why)
        if waiting := await proposal_on_other_part(self._ledger, skill, change):
            rebase(draft, waiting, on_other_part(waiting, code))
        elif skill["proposal"]:
            draft.move_change(
                skill["proposal"], "superseded", f"It was built on change {change['id']}, which was undone."
            )
        draft.move_change(change["id"], state, why, undone_to=skill["version"], **values)

    async def undo_beneath_edit(self, draft: Draft, change: Change, why: str, *, confirmed: bool) -> bool:
        """Takes a change out of the owner's later edit, as a new version. Returns False if it is not in there."""
        skill = draft.skill
        lineage = await Lineage.load(self._platform.blobs, self._ledger, skill)
        fixes, live = lineage.fixes[skill["version"]], Code.of(await self._ledger.version(skill))
        if change["id"] not in fixes:
            return False
        before, after = await self._sides(skill, change)
        others = lineage.listed(fixes - {change["id"]})
        code = await self._merge(skill, after, before, live, others)
        edited = f"You have edited {skill['name']} since change {change['id']}"
        if code is None:
            raise Conflict(
                f"{edited}, and a revert would undo that. "
                f"To go back all the same, restore version {change['base_version']}."
            )
        if not confirmed:
            raise Conflict(
                f"{edited}. A revert would take it out of your text and keep the rest. Nothing was changed.",
                confirm="confirm",
                changes=[],
            )
        signature = None if code.is_scripts else code.signature
        number = draft.add_version(code.text, signature, code.folder, author=draft.actor)
        draft.update_version(number, fixes=[other["id"] for other in others])
        await self._library.catalog.take_over(draft, number, keeping=others)
        skill["cautious"] = True
        draft.move_change(
            change["id"], "reverted", await self._take_back(draft, [change], why), undone_to=number
        )
        return True

    async def _carry(self, skill: Skill, change: Change, onto: Code, *, other_part: bool) -> Code | None:
        if other_part:
            return on_other_part(change, onto)
        before, after = await self._sides(skill, change)
        return await self._merge(skill, before, onto, after, [change])

    async def _merge(
        self, skill: Skill, base: Code, ours: Code, theirs: Code, keeping: Sequence[Change]
    ) -> Code | None:
        """Returns the merge, unless it conflicts, does not build, or fails a case that one of `keeping` fixed."""
        blobs, library = self._platform.blobs, self._library
        try:
            text, folder = await merge(
                blobs, *(Content(side.text, side.folder) for side in (base, ours, theirs))
            )
            code = Code(text, SCRIPTS, folder)
            if not theirs.is_scripts:
                code = await library.builder.build(
                    skill, text, theirs.signature["entry"], folder, previous=folder
                )
        except (MergeConflict, Invalid):
            return None
        cases = await library.cases.active(skill["name"])
        for change in keeping:
            before, after = await self._sides(skill, change)
            if await broken_fix_case(library.replayer, skill, before, after, code, cases):
                return None
        await keep_files(blobs, code.folder)
        return code

    async def _sides(self, skill: Skill, change: Change) -> tuple[Code, Code]:
        before = await self._ledger.version(skill, change["base_version"])
        return Code.of(before), Code.of(await self._ledger.version(skill, change["version"]))

    async def _take_back(self, draft: Draft, undone: list[Change], why: str) -> str:
        """Withdraws what came with the changes. Returns `why`, with any permissions named."""
        await self._restore_replaced(draft, undone)
        granted: Permissions = {}
        for change in undone:
            granted = with_permissions(granted, change.get("granted", {}))
        if not granted:
            return why
        permissions = without_permissions(draft.skill["permissions"], granted)
        self._library.catalog.apply_settings(draft, {"permissions": permissions})
        return f"{why.rstrip('.')}. Withdrawn with it: {', '.join(describe_permissions(granted))}."

    async def _restore_replaced(self, draft: Draft, undone: list[Change]) -> None:
        """Brings back what the changed rules among `undone` replaced, unless the owner has set it since."""
        restored: dict[str, Case] = {}
        for rule in [change["replaced"] for change in reversed(undone) if "replaced" in change]:
            if draft.skill["description"] == rule["new_description"]:
                draft.skill["description"] = rule["description"]
            for old in rule["cases"]:
                now = restored.get(old["id"]) or await self._library.cases.stored.find(old["id"])
                if now and now["order"] == (rule["order"] if now["state"] == "active" else old["order"]):
                    restored[old["id"]] = old
                    draft.put_case(old)
            for id_ in rule["added"]:
                now = restored.get(id_) or await self._library.cases.stored.find(id_)
                if now and now["order"] == rule["order"]:
                    draft.retire_case(id_)


async def proposal_on_other_part(ledger: Ledger, skill: Skill, change: Change) -> Change | None:
    """Returns the open proposal if it is to a playbook's text and the change to its scripts, or the reverse."""
    proposals = await ledger.changes([skill["proposal"]] if skill["proposal"] else [])
    return next((p for p in proposals if changes_code(skill, p) != changes_code(skill, change)), None)


def on_other_part(change: Change, onto: Code) -> Code:
    """Returns a playbook with its text or its scripts, whichever the change is to, taken from the change."""
    if change.get("scripts"):
        return Code(onto.text, SCRIPTS, change["folder"])
    return Code(change["source"], SCRIPTS, onto.folder)


def go_live(draft: Draft, change: Change) -> None:
    assert change["version"] is not None
    draft.skill["version"] = change["version"]
    draft.skill["stack"].append(change["id"])


def rebase(draft: Draft, change: Change, code: Code) -> Change:
    """Makes a change again, as a new version on the live one."""
    base, signature = draft.skill["version"], None if code.is_scripts else code.signature
    number = draft.add_version(
        code.text, signature, code.folder, author=change["proposer"], change=change["id"]
    )
    draft.update_change(change["id"], base_version=base, version=number, source=code.text, folder=code.folder)
    return {**change, "base_version": base, "version": number, "source": code.text, "folder": code.folder}
