"""Changes and their states: landing one, adopting, reverting and rolling back."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from typing_extensions import TypedDict

from jingu.improver.gate import is_outdated
from jingu.improver.needs import describe_needs, without_permissions
from jingu.improver.undoing import Undoer, go_live, on_other_part, proposal_on_other_part, rebase
from jingu.judge.parts import changes_code
from jingu.judge.reflection import could_not_start
from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.errors import Conflict, Invalid, NotFound, Unavailable
from jingu.platform.store import Page
from jingu.platform.values import clip
from jingu.sandbox.signature import Signature
from jingu.skills.execution.comparison import folder_diff
from jingu.skills.execution.replay import as_recorded
from jingu.skills.library import Library
from jingu.skills.outside_calls.permissions import with_permissions
from jingu.skills.records import Change, Evidence, Needs, Scenario, Skill
from jingu.skills.sources.code import SCRIPTS, Code
from jingu.skills.sources.folders import keep_files
from jingu.skills.store.ledger import Draft

MAX_REASON = 2000
_HISTORY = 200


class Affected(TypedDict):
    """A past run whose answer would now differ. An error is given as `{"error": text}`."""

    run_id: str
    at: float
    version: int
    input: dict[str, Any]
    before: Any
    after: Any


class Changes:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._platform, self._store, self._library, self._ledger = (
            platform,
            platform.store,
            library,
            library.ledger,
        )
        self._undoer = Undoer(platform, library)

    async def get(self, id_: str) -> Change:
        change = await self._library.changes.find(id_.lower())
        if change is None:
            raise NotFound(f"There is no change {clip(id_, 40)!r}.")
        await self._ledger.get(change["skill"])  # Finishes a transition that a crash left half-written.
        return await self._library.changes.find(change["id"]) or change

    async def page(
        self, *, skill: str = "", state: str = "", cursor: str | None = None, limit: int = 50
    ) -> Page[Change]:
        """Newest first. The state `open` means proposed or on trial."""
        name = (await self._ledger.get(skill))["name"] if skill else ""
        states = {"open": ("proposed", "trial"), "": ()}.get(state, (state,))
        await self._ledger.finish_all()
        return await self._library.changes.page(name, *states, cursor=cursor, limit=limit)

    async def count_open(self) -> dict[str, int]:
        """Return how many changes are proposed, and how many are on trial."""
        return {state: await self._library.changes.count(state) for state in ("proposed", "trial")}

    async def history(self, skill: Skill, *, code: bool) -> list[Change]:
        """Returns what was undone, and the latest of what was rejected, in the code or in a playbook's text."""
        found = []
        for states, limit in ((("reverted", "rolled_back"), _HISTORY), (("rejected",), 30)):
            found += await self._library.changes.latest(skill["name"], *states, limit=limit)
        return [change for change in found if changes_code(skill, change) == code]

    async def new(self, skill: Skill, old: Code, new: Code, evidence: Evidence, **values: Any) -> Change:
        """Returns a change for `land`, and keeps its files. `values` sets any of its members."""
        clock, blobs = self._platform.clock, self._platform.blobs
        for folder in (new.folder, *values.get("rival_folders", ())):
            await keep_files(blobs, folder)
        change: Change = {
            "id": short_id(),
            "order": clock.new_id(),
            "at": clock.now(),
            "updated": clock.now(),
            "skill": skill["name"],
            "trace_id": "",
            "state": "rejected",
            "reason": "",
            "proposer": "",
            "summary": "",
            "base_version": skill["version"],
            "version": None,
            "source": new.text,
            "folder": new.folder,
            "digest": "",
            "diff": await folder_diff(blobs, old.text, old.folder, new.text, new.folder),
            "reflection": "",
            "evidence": evidence,
            "evidence_key": "",
            "doubt": "",
            "rivals": [],
        }
        return {**change, **values}  # type: ignore[typeddict-item]

    async def land(
        self, draft: Draft, change: Change, signature: Signature | None, *, announce: bool = True
    ) -> None:
        """Adds a change, in the state `rejected`, `proposed` or `trial`, to a transition."""
        skill, waiting = draft.skill, None
        if change["state"] == "trial":
            waiting = await proposal_on_other_part(self._ledger, skill, change)
        if change["state"] != "rejected":
            if change["version"] is None:
                change["version"] = draft.add_version(
                    change["source"],
                    signature,
                    change["folder"],
                    author=change["proposer"],
                    change=change["id"],
                )
            if skill["proposal"] not in ("", change["id"]) and not waiting:
                draft.move_change(skill["proposal"], "superseded", f"Change {change['id']} took its place.")
            if announce:
                draft.announce(change["id"])
        if change["state"] == "proposed":
            skill["proposal"] = change["id"]
        elif skill["proposal"] == change["id"]:
            skill["proposal"] = ""
        if change["state"] == "trial":
            go_live(draft, change)
        if waiting:
            rebase(draft, waiting, on_other_part(waiting, Code(change["source"], SCRIPTS, change["folder"])))
        draft.put_change(change)
        if announce:
            draft.audit(
                change["state"], trace_id=change["trace_id"], change=change["id"], version=change["version"]
            )

    async def adopt(self, id_: str, *, actor: str) -> Change:
        """Makes a proposal live with what it needs, or ends a trial. If an install fails, nothing changes."""

        async def edit(draft: Draft) -> None:
            change = await self.get(id_)
            if change["state"] == "adopted":
                return
            if change["state"] not in ("proposed", "trial"):
                raise _no_longer_applies(change)
            reason, values = "Adopted by the owner.", {}
            if change["state"] == "proposed":
                if needs := change.get("needs"):
                    reason = f"Adopted by the owner, with {describe_needs(needs)}."
                    values = await self._grant(draft, change, needs)
                go_live(draft, {**change, "version": values.get("version", change["version"])})
            draft.skill["cautious"] = False
            draft.move_change(change["id"], "adopted", reason, **values)
            _audit(draft, "adopt", change)

        await self._ledger.transact((await self.get(id_))["skill"], actor, edit)
        return await self.get(id_)

    async def _grant(self, draft: Draft, change: Change, needs: Needs) -> dict[str, Any]:
        """Grants a proposal's permissions and installs its packages. Returns the change's new members."""
        skill = draft.skill
        values: dict[str, Any] = {"granted": without_permissions(needs["permissions"], skill["permissions"])}
        permissions = with_permissions(skill["permissions"], needs["permissions"])
        self._library.catalog.apply_settings(draft, {"permissions": permissions})
        if needs["uninstalled"] and skill["kind"] == "playbook":
            await self._library.environments.for_requirements(needs["dependencies"])
        elif needs["uninstalled"]:
            # A version never changes, so the lock goes into a new one.
            old = Code.of(await self._ledger.version(skill, change["version"]))
            entry = old.signature["entry"]
            code = await self._library.builder.build(skill, old.text, entry, old.folder, previous=old.folder)
            values["folder"] = code.folder
            values["version"] = draft.add_version(
                code.text, code.signature, code.folder, author=change["proposer"], change=change["id"]
            )
        return values

    async def revert(self, id_: str, reason: str = "", *, actor: str, confirm: bool | None = False) -> Change:
        """Keeps later changes where they merge, and its `reason` says what became of them.

        Without `confirm`, raises `Conflict` rather than undo a later change or touch the owner's later edit.
        None is for a program, which cannot be asked: a later change that is still on trial goes along.
        """
        if len(reason) > MAX_REASON:
            raise Invalid(f"A reason has at most {MAX_REASON:,} characters.")
        said = self._platform.mask(reason.strip())
        why = f"Reverted by the owner: {said}" if said else "Reverted by the owner."

        async def edit(draft: Draft) -> None:
            change = await self.get(id_)
            if change["state"] == "reverted":
                return
            if change["state"] == "proposed":
                draft.move_change(change["id"], "reverted", why)
                draft.skill["cautious"] = True
            elif change["id"] in draft.skill["stack"]:
                await self._undoer.undo(draft, change, "reverted", why, confirmed=confirm)
            elif not await self._undoer.undo_beneath_edit(draft, change, why, confirmed=bool(confirm)):
                raise _no_longer_applies(change)
            _audit(draft, "revert", change, reason=said)

        await self._ledger.transact((await self.get(id_))["skill"], actor, edit)
        return await self.get(id_)

    async def roll_back(self, skill: Skill, change: Change, why: str, guard: Scenario) -> bool:
        """False if the skill has moved on since it was read."""
        draft = self._ledger.draft(skill, "jingu")
        await self._undoer.undo(draft, change, "rolled_back", why, confirmed=True, guard=guard)
        draft.announce(change["id"])
        _audit(draft, "roll back", change)
        return await self._ledger.commit_despite_cases(draft) is not None

    async def affected(self, id_: str, *, cursor: str | None = None, limit: int = 200) -> Page[Affected]:
        """Of the next `limit` runs made before the change, newest first, those that it answers differently."""
        change = await self.get(id_)
        skill = await self._ledger.get(change["skill"])
        if change["version"] is None or not changes_code(skill, change):
            raise Conflict(
                f"Change {change['id']} has no code to replay: it was rejected, or is to a playbook's text."
            )
        if "needs" in change and change["needs"]["uninstalled"] and "granted" not in change:
            raise Conflict(f"Change {change['id']} cannot be replayed until its packages are installed.")
        code = Code.of(await self._ledger.version(skill, change["version"]))
        page = await self._library.runs.page(skill=skill["name"], cursor=cursor, limit=limit)
        items: list[Affected] = []
        for run in page.items:
            if run["version"] >= change["version"] or run["grade"] == "environment":
                continue
            if is_outdated(run, change["evidence"].get("outdated_before", 0.0)):
                continue
            before, after = as_recorded(run), await self._library.replayer.run(skill, code, run)
            if obstacle := could_not_start(after):
                raise Unavailable(obstacle)
            if not after.unproven and not before.agrees_with(after):
                old, new = (r.outcome.output if r.ok else {"error": r.shown(500)} for r in (before, after))
                items.append(
                    Affected(
                        run_id=run["id"],
                        at=run["at"],
                        version=run["version"],
                        input=run["input"],
                        before=old,
                        after=new,
                    )
                )
        return Page(items, page.next)

    async def all_affected(self, id_: str) -> AsyncIterator[Affected]:
        cursor = None
        while True:
            page = await self.affected(id_, cursor=cursor)
            for item in page.items:
                yield item
            if not (cursor := page.next):
                return


def identity_of(proposal: Change | None) -> dict[str, Any]:
    """Returns the members that a proposal keeps when it is tested again."""
    return {k: v for k, v in (proposal or {}).items() if k in ("id", "order", "at", "version")}


def _audit(draft: Draft, action: str, change: Change, **detail: Any) -> None:
    """Records the change's own version, and the one that is live afterwards."""
    versions = {"version": change["version"], "live": draft.skill["version"]}
    draft.audit(action, trace_id=change["trace_id"], change=change["id"], **versions, **detail)


def _no_longer_applies(change: Change) -> Conflict:
    state = change["state"].replace("_", " ")
    return Conflict(
        f"Change {change['id']} no longer applies: it was {state}. {change['reason']}", state=change["state"]
    )
