"""Routes for running the installation: keys, secrets, spend, audit, reports and the check-up."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic import Field

from jingu.api.http import services_of
from jingu.api.routing import Body, Cursor, Limit, router
from jingu.platform.models.spend import ModelCall
from jingu.platform.security.audit import AuditEntry
from jingu.platform.store import Page
from jingu.reports.checkup import Finding
from jingu.reports.digest import Sent
from jingu.reports.weekly.service import WeeklySent

routes = router("Installation")


class NewKey(Body):
    name: str
    skills: list[str]


class SetSecret(Body):
    value: str
    hosts: list[str] = Field(
        default_factory=list, description="With none, it is one of Jingu's own settings."
    )
    send_as: str = Field("bearer", description="`bearer`, `basic`, `url`, `header:NAME` or `query:NAME`.")


def _public(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name not in ("id", "hash", "sealed")}


@routes.get("/keys")
async def list_keys(request: Request, cursor: Cursor = None, limit: Limit = 200) -> Page[dict[str, Any]]:
    page = await services_of(request).library.keys.page(cursor=cursor, limit=limit)
    return Page([_public(key) for key in page.items], page.next)


@routes.post("/keys", status_code=201)
async def create_key(request: Request, body: NewKey) -> dict[str, Any]:
    """Creates a key that may invoke the named skills and report on its own runs. Its `token` is shown only now."""
    key, token = await services_of(request).library.keys.create(body.name, body.skills, actor="owner")
    return {**_public(key), "token": token}


@routes.delete("/keys/{name}", status_code=204)
async def revoke_key(request: Request, name: str) -> None:
    await services_of(request).library.keys.revoke(name, actor="owner")


@routes.get("/secrets")
async def list_secrets(request: Request) -> Page[dict[str, Any]]:
    """Names and hosts. No route gives a secret's value."""
    return Page([_public(secret) for secret in await services_of(request).platform.vault.all()])


@routes.put("/secrets/{name}")
async def set_secret(request: Request, name: str, body: SetSecret) -> dict[str, Any]:
    vault = services_of(request).platform.vault
    return _public(await vault.set(name, body.value, body.hosts, body.send_as, actor="owner"))


@routes.delete("/secrets/{name}", status_code=204)
async def delete_secret(request: Request, name: str) -> None:
    await services_of(request).platform.vault.delete(name, actor="owner")


@routes.get("/spend")
async def get_spend(request: Request, days: Annotated[int, Query(ge=1, le=366)] = 30) -> dict[str, Any]:
    """Returns `today` against the cap, and each of the last `days`."""
    spend = services_of(request).models.spend
    return {"today": await spend.today(), "days": await spend.days(days)}


@routes.get("/spend/calls")
async def list_model_calls(
    request: Request, skill: str = "", cursor: Cursor = None, limit: Limit = 50
) -> Page[ModelCall]:
    """Lists each call to a model, with its tokens and cost. Newest first."""
    return await services_of(request).models.spend.calls(skill=skill.lower(), cursor=cursor, limit=limit)


@routes.get("/audit")
async def list_audit(
    request: Request, subject: str = "", action: str = "", cursor: Cursor = None, limit: Limit = 50
) -> Page[AuditEntry]:
    audit = services_of(request).platform.audit
    return await audit.page(subject=subject, action=action, cursor=cursor, limit=limit)


@routes.post("/reports/digest/send")
async def send_digest(request: Request) -> Sent:
    """Sends the digest now. With no channel set up, answers with its text and keeps it for later."""
    return await services_of(request).digests.send()


@routes.post("/reports/weekly/send")
async def send_weekly_report(request: Request) -> WeeklySent:
    """Sends the report of the last seven days now. With no channel set up, only answers with its text."""
    return await services_of(request).weekly.send()


@routes.post("/doctor")
async def check_up(request: Request) -> Page[Finding]:
    """Checks every part, with one tiny call to each model."""
    return Page(await services_of(request).checkup.thorough())
