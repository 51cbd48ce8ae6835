"""Changes and their states: landing one, adopting, reverting and rolling back."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from typing_extensions import TypedDict

from jingu.improver.gate import is_outdated
from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.errors import Conflict, Invalid, NotFound
from jingu.platform.store import In, Page
from jingu.platform.values import clip
from jingu.sandbox.signature import Signature
from jingu.skills.code import Code
from jingu.skills.comparison import unified_diff
from jingu.skills.ledger import Draft
from jingu.skills.library import Library
from jingu.skills.records import CHANGES, RUNS, Change, Evidence, Folder, Scene, Skill
from jingu.skills.replay import as_recorded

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

    async def get(self, id_: str) -> Change:
        change = await self._store.get(CHANGES, id_.lower())
        if change is None:
            raise NotFound(f"There is no change {clip(id_, 40)!r}.")
        await self._ledger.get(change["skill"])  # Finishes a transition that a crash left half-written.
        return await self._store.get(CHANGES, change["id"]) or change

    async def page(
        self, *, skill: str = "", state: str = "", cursor: str | None = None, limit: int = 50
    ) -> Page[Change]:
        """Newest first. The state `open` means proposed or on trial."""
        where: dict[str, Any] = {"skill": (await self._ledger.get(skill))["name"]} if skill else {}
        if state:
            where["state"] = In(("proposed", "trial")) if state == "open" else state
        await self._ledger.finish_all()
        return await self._store.page(
            CHANGES, where, order="order", descending=True, cursor=cursor, limit=limit
        )

    async def history(self, name: str) -> list[Change]:
        """What was undone, and the latest of what was rejected. Newest first."""
        found = []
        for states, limit in ((("reverted", "rolled_back"), _HISTORY), (("rejected",), 30)):
            where: dict[str, Any] = {"skill": name, "state": In(states)}
            found += await self._store.find(CHANGES, where, order="order", descending=True, limit=limit)
        return found

    def new(
        self, skill: Skill, old: str, new: str, folder: Folder, evidence: Evidence, **values: Any
    ) -> Change:
        """A change for `land`. `values` sets any of its members."""
        clock = self._platform.clock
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
            "source": new,
            "folder": folder,
            "digest": "",
            "diff": unified_diff(old, new),
            "reflection": "",
            "evidence": evidence,
            "evidence_key": "",
            "doubt": "",
            "rivals": [],
        }
        return {**change, **values}  # type: ignore[typeddict-item]

    def land(
        self, draft: Draft, change: Change, signature: Signature | None, *, announce: bool = True
    ) -> None:
        """Adds a change, in the state `rejected`, `proposed` or `trial`, to a transition."""
        skill = draft.skill
        if change["state"] != "rejected":
            if change["version"] is None:
                change["version"] = draft.add_version(
                    change["source"],
                    signature,
                    change["folder"],
                    author=change["proposer"],
                    change=change["id"],
                )
            if skill["proposal"] not in ("", change["id"]):
                draft.move_change(skill["proposal"], "superseded", f"Change {change['id']} took its place.")
            if announce:
                draft.announce(change["id"])
        if change["state"] == "proposed":
            skill["proposal"] = change["id"]
        elif skill["proposal"] == change["id"]:
            skill["proposal"] = ""
        if change["state"] == "trial":
            _go_live(draft, change)
        draft.write(CHANGES, change["id"], change)
        if announce:
            draft.audit(
                change["state"], trace_id=change["trace_id"], change=change["id"], version=change["version"]
            )

    async def adopt(self, id_: str, *, actor: str) -> Change:
        async def edit(draft: Draft) -> None:
            change = await self.get(id_)
            if change["state"] == "adopted":
                return
            if change["state"] not in ("proposed", "trial"):
                raise _no_longer_applies(change)
            if change["state"] == "proposed":
                _go_live(draft, change)
            draft.skill["cautious"] = False
            draft.move_change(change["id"], "adopted", "Adopted by the owner.")
            draft.audit("adopt", trace_id=change["trace_id"], change=change["id"])

        await self._ledger.transact((await self.get(id_))["skill"], actor, edit)
        return await self.get(id_)

    async def revert(self, id_: str, reason: str = "", *, actor: str) -> Change:
        """Takes the automatic changes built on it along, and its `reason` says so."""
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
                self._undo(draft, change, "reverted", why)
            elif change["state"] == "adopted":
                raise Conflict(
                    f"You have edited {change['skill']} since change {change['id']}, and a revert would undo that. "
                    f"To go back all the same, restore version {change['base_version']}."
                )
            else:
                raise _no_longer_applies(change)
            draft.audit("revert", trace_id=change["trace_id"], change=change["id"], reason=said)

        await self._ledger.transact((await self.get(id_))["skill"], actor, edit)
        return await self.get(id_)

    async def roll_back(self, skill: Skill, change: Change, why: str, guard: Scene) -> bool:
        """False if the skill has moved on since it was read."""
        draft = self._ledger.draft(skill, "jingu")
        self._undo(draft, change, "rolled_back", why, guard=guard)
        draft.announce(change["id"])
        draft.audit("roll back", trace_id=change["trace_id"], change=change["id"])
        return await self._ledger.commit(draft) is not None

    def _undo(self, draft: Draft, change: Change, state: Any, why: str, **values: Any) -> None:
        skill = draft.skill
        at = skill["stack"].index(change["id"])
        if above := skill["stack"][at + 1 :]:
            why = f"{why.rstrip('.')}. Undone with it, as built on it: {', '.join(above)}."
        for id_ in above:
            draft.move_change(id_, state, f"It was built on change {change['id']}, and went with it.")
        if skill["proposal"]:
            draft.move_change(
                skill["proposal"], "superseded", f"It was built on change {change['id']}, which was undone."
            )
        draft.move_change(change["id"], state, why, **values)
        skill["stack"], skill["version"], skill["cautious"] = (
            skill["stack"][:at],
            change["base_version"],
            True,
        )

    async def affected(self, id_: str, *, cursor: str | None = None, limit: int = 200) -> Page[Affected]:
        """Of the next `limit` runs made before the change, newest first, those that it answers differently."""
        change = await self.get(id_)
        skill = await self._ledger.get(change["skill"])
        if change["version"] is None or skill["kind"] != "code":
            raise Conflict(
                f"Change {change['id']} has no code to replay: it was rejected, or is to a playbook."
            )
        code = Code.of(await self._ledger.version(skill, change["version"]))
        page = await self._store.page(
            RUNS, {"skill": skill["name"]}, cursor=cursor, descending=True, limit=limit
        )
        items: list[Affected] = []
        for run in page.items:
            if run["version"] >= change["version"] or run["grade"] == "environment":
                continue
            if is_outdated(run, change["evidence"].get("outdated_before", 0.0)):
                continue
            before, after = as_recorded(run), await self._library.replayer.run(skill, code, run)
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


def _go_live(draft: Draft, change: Change) -> None:
    assert change["version"] is not None
    draft.skill["version"] = change["version"]
    draft.skill["stack"].append(change["id"])


def _no_longer_applies(change: Change) -> Conflict:
    state = change["state"].replace("_", " ")
    return Conflict(
        f"Change {change['id']} no longer applies: it was {state}. {change['reason']}", state=change["state"]
    )
