"""Lists skills for the owner, changes their settings, and restores earlier versions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.errors import Invalid
from jingu.platform.store import Page
from jingu.skills.outside_calls.permissions import read_permissions
from jingu.skills.publishing.lineage import API, Lineage, move_fixes
from jingu.skills.publishing.receipt import Receipt, make_receipt
from jingu.skills.records import Change, Kind, Permissions, Policy, Runtime, Skill, SkillFile, Status
from jingu.skills.store.ledger import Draft, Ledger

MAX_DESCRIPTION = 8000


class SkillView(TypedDict):
    name: str
    kind: Kind
    description: str
    version: int
    last_version: int
    version_author: str
    status: Status
    policy: Policy
    private: bool
    timeout_s: float | None
    permissions: Permissions
    project: str
    author: str
    created: float
    updated: float
    change: str | None
    """The change that made the live version, if it can still be reverted."""
    proposal: str | None
    runtime: Runtime
    dependencies: list[str]
    """The exact versions that it runs with."""
    main: str
    """The file name of its text."""
    files: list[SkillFile]
    source: NotRequired[str]
    entry: NotRequired[str]
    input_schema: NotRequired[dict[str, Any]]
    output_schema: NotRequired[dict[str, Any]]
    markdown: NotRequired[str]
    prompt: NotRequired[str]
    published: NotRequired[Receipt]
    """In the answer to a publish or a restore: what it did."""


class Catalog:
    def __init__(self, platform: Platform, ledger: Ledger) -> None:
        self._platform, self._ledger = platform, ledger

    async def view(self, skill: Skill) -> SkillView:
        version = await self._ledger.version(skill)
        view: SkillView = {
            "name": skill["name"],
            "kind": skill["kind"],
            "description": skill["description"],
            "version": skill["version"],
            "last_version": skill["last_version"],
            "version_author": version["author"],
            "status": skill["status"],
            "policy": skill["policy"],
            "private": skill["private"],
            "timeout_s": skill["timeout_s"],
            "permissions": skill["permissions"],
            "project": skill["project"],
            "author": skill["author"],
            "created": skill["created"],
            "updated": skill["updated"],
            "change": skill["stack"][-1] if skill["stack"] else None,
            "proposal": skill["proposal"] or None,
            "runtime": version["folder"]["runtime"],
            "dependencies": version["folder"]["lock"],
            "main": version["folder"]["main"],
            "files": version["folder"]["files"],
        }
        if signature := version["signature"]:
            view["input_schema"], view["output_schema"] = signature["input"], signature["output"]
        if signature and skill["kind"] == "code":
            view["source"], view["entry"] = version["text"], signature["entry"]
        elif signature:
            view["prompt"] = version["text"]
        else:
            view["markdown"] = version["text"]
        return view

    async def search(
        self, query: str, *, status: str, kind: str, among: set[str] | None, cursor: str | None, limit: int
    ) -> Page[Skill]:
        """Lists the skills with every word in their name or description. `among` limits the names."""
        words = query.casefold().split()
        found: list[Skill] = []
        batch = 500 if words or among is not None else limit + 1
        async for skill in self._ledger.scan(status, kind, after=cursor or "", batch=batch):
            text = f"{skill['name']} {skill['description']}".casefold()
            if all(word in text for word in words) and (among is None or skill["name"] in among):
                if len(found) == limit:
                    return Page(found, found[-1]["id"])
                found.append(skill)
        return Page(found)

    async def get(self, name: str) -> SkillView:
        return await self.view(await self._ledger.get(name))

    async def page(
        self, *, status: str = "", kind: str = "", cursor: str | None = None, limit: int = 50
    ) -> Page[SkillView]:
        """Returns a page of skills by name. Archived skills are listed only when asked for."""
        page = await self._ledger.page(status, kind, cursor=cursor, limit=limit)
        return Page([await self.view(skill) for skill in page.items], page.next)

    async def configure(self, name: str, settings: Mapping[str, Any], *, actor: str) -> SkillView:
        async def edit(draft: Draft) -> None:
            self.apply_settings(draft, settings)

        return await self.view((await self._ledger.transact(name, actor, edit))[0])

    def apply_settings(self, draft: Draft, given: Mapping[str, Any]) -> None:
        """Takes `description`, `permissions`, `policy`, `private`, `timeout_s`, `status` and `project`."""
        names = ("description", "permissions", "policy", "private", "timeout_s", "status", "project")
        values = {n: given[n] for n in names if n in given and (given[n] is not None or n == "timeout_s")}
        if "permissions" in values:
            values["permissions"] = read_permissions(values["permissions"])
        longest = max(self._platform.limits.longest_s, self._platform.limits.wall_s)
        if values.get("timeout_s") is not None and not 0 < values["timeout_s"] <= longest:
            raise Invalid(f"timeout_s must be above 0 and at most {longest:g} (JINGU_MAX_TIMEOUT_S).")
        if "description" in values:
            if len(values["description"]) > MAX_DESCRIPTION:
                raise Invalid(f"A description has at most {MAX_DESCRIPTION:,} characters.")
            draft.skill["described"] = bool(values["description"])
        changed = {name: value for name, value in values.items() if draft.skill.get(name) != value}
        if changed:
            draft.skill.update(changed)  # type: ignore[typeddict-item]
            draft.audit("configure", **changed)

    async def restore(self, name: str, number: int, *, actor: str, surface: str = API) -> SkillView:
        """Makes any version live again. The fixes that it lacks count as reverted, and those that it has as adopted."""

        async def edit(draft: Draft) -> Receipt:
            skill, was = draft.skill, draft.skill["version"]
            version = await self._ledger.version(skill, number)
            if number == was:
                return make_receipt("unchanged", number)
            lineage = await Lineage.load(self._platform.blobs, self._ledger, skill)
            before, after = lineage.fixes[was], lineage.fixes[number]
            dropped, back = lineage.listed(before - after), lineage.listed(after - before)
            await self.take_over(draft, number, keeping=lineage.listed(before & after))
            move_fixes(draft, dropped, back, f"restored version {number}")
            # The changes that led straight to this version can be reverted in the usual way.
            while (change := lineage.changes.get(version["change"])) and change["version"] == version[
                "number"
            ]:
                skill["stack"].insert(0, change["id"])
                version = lineage.versions[change["base_version"]]
            # Going back is a sign that the owner does not want the next rewrite live unasked.
            skill["cautious"], skill["restored_from"] = True, surface
            draft.audit("restore", version=number, was=was)
            restored = [change for change in back if change["id"] in lineage.undone()]
            return make_receipt("published", number, dropped=dropped, restored=restored)

        skill, receipt = await self._ledger.transact(name, actor, edit)
        return {**await self.view(skill), "published": receipt}

    async def take_over(self, draft: Draft, number: int, *, keeping: Sequence[Change] = ()) -> None:
        """Makes a version live as the owner's own. Open changes give way to it, but for those that it is `keeping`."""
        skill = draft.skill
        for change in await self._ledger.changes([*skill["stack"], *filter(None, [skill["proposal"]])]):
            if change["state"] in ("trial", "proposed"):
                draft.move_change(change["id"], "superseded", f"The owner made version {number} live.")
        for change in keeping:
            if change["state"] != "adopted":
                draft.move_change(
                    change["id"], "adopted", f"It is kept in version {number}, which the owner made live."
                )
        skill["version"], skill["stack"], skill["cautious"] = number, [], False
        skill["restored_from"] = ""
