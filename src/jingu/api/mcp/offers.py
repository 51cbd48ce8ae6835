"""Which skills an MCP caller is offered."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from jingu.platform.errors import NotFound
from jingu.platform.values import clip, fingerprint, printable
from jingu.services import Services
from jingu.skills.execution.scripts import scripts_of
from jingu.skills.keys import Caller
from jingu.skills.records import Kind, Permissions, Skill
from jingu.skills.sources.code import Code


@dataclass(frozen=True, slots=True)
class Offer:
    name: str
    kind: Kind
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]
    permissions: Permissions
    scripts: list[str]


def _open_to(caller: Caller, name: str) -> bool:
    return caller.skills is None or name in caller.skills


def _offered(skill: Skill) -> bool:
    # A host passes what it is given to its model, which is remote.
    return skill["status"] == "active" and not skill["private"]


def _offered_as(kind: Kind) -> Kind:
    """A prompt skill is a tool, as a code skill is."""
    return "code" if kind == "prompt" else kind


class Offers:
    def __init__(self, services: Services) -> None:
        self._catalog, self._ledger = services.library.catalog, services.library.ledger
        self._known: dict[str, tuple[int, Offer | None]] = {}

    async def all(self, caller: Caller, kind: Kind | None = None) -> list[Offer]:
        """Lists the caller's skills by name. Only those with a new revision are read again."""
        offers = []
        for row in await self._ledger.outline("active"):
            if _open_to(caller, row["id"]) and kind in (None, _offered_as(row["kind"])):
                revision, offer = self._known.get(row["id"], (-1, None))
                if revision != row["revision"]:
                    offer = await self._read(row["id"])
                offers += [offer] if offer else []
        return offers

    async def revision(self, caller: Caller) -> str:
        """Changes whenever the caller's lists do."""
        return fingerprint([repr(offer) for offer in await self.all(caller)])

    async def get(self, caller: Caller, name: str, kind: Kind) -> Skill:
        """Returns an offered skill. The error is the same for a skill that is missing and one that is withheld."""
        skill = await self._ledger.find(name) if _open_to(caller, name.lower()) else None
        if skill is None or not _offered(skill) or _offered_as(skill["kind"]) != _offered_as(kind):
            what = "tool" if kind == "code" else "playbook"
            raise NotFound(f"There is no {what} {clip(name, 80)!r}. List the {what}s again.")
        return skill

    async def _read(self, name: str) -> Offer | None:
        skill, offer = await self._ledger.get(name), None
        if _offered(skill):
            code = Code.of(await self._ledger.version(skill))
            offer = Offer(
                name,
                skill["kind"],
                printable(skill["description"]),
                sendable(code.signature["input"]),
                sendable(code.signature["output"]),
                skill["permissions"],
                scripts_of(code.folder) if code.is_scripts else [],
            )
        self._known[name] = skill["revision"], offer
        return offer


def sendable(value: Any) -> Any:
    """Returns a JSON value that the SDK can write and hosts can read: no lone surrogate, no endless integer."""
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, list):
        return [sendable(item) for item in value]
    if isinstance(value, dict):
        return {sendable(key): sendable(item) for key, item in value.items()}
    return str(value) if isinstance(value, int) and value.bit_length() > 1023 else value
