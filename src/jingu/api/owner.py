"""Routes for running the installation: keys, secrets, spend, audit, reports and the check-up."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Query, Request, Response

from jingu.api import bodies
from jingu.api.http import answer, services_of
from jingu.api.routing import Cursor, Limit, Listing, router
from jingu.platform.security.audit import Entry
from jingu.platform.store import Page
from jingu.reports.checkup import Finding
from jingu.reports.digest import Sent
from jingu.skills.keys import KEYS

routes = router("Installation")


def _public(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name not in ("id", "hash", "sealed")}


@routes.get("/keys")
async def list_keys(request: Request, cursor: Cursor = None, limit: Limit = 200) -> Response:
    page = await services_of(request).platform.store.page(KEYS, cursor=cursor, limit=limit)
    return answer(Page([_public(key) for key in page.items], page.next))


@routes.post("/keys", status_code=201)
async def create_key(request: Request, body: bodies.NewKey) -> Response:
    """A key that may invoke the named skills and report on its own runs. Its `token` is shown only now."""
    key, token = await services_of(request).library.keys.create(body.name, body.skills, actor="owner")
    return answer({**_public(key), "token": token}, 201)


@routes.delete("/keys/{name}", status_code=204)
async def revoke_key(request: Request, name: str) -> Response:
    await services_of(request).library.keys.revoke(name, actor="owner")
    return Response(status_code=204)


@routes.get("/secrets")
async def list_secrets(request: Request) -> Response:
    """Names and hosts. No route gives a secret's value."""
    return answer(Page([_public(secret) for secret in await services_of(request).platform.vault.all()]))


@routes.put("/secrets/{name}")
async def set_secret(request: Request, name: str, body: bodies.SetSecret) -> Response:
    vault = services_of(request).platform.vault
    return answer(_public(await vault.set(name, body.value, body.hosts, body.send_as, actor="owner")))


@routes.delete("/secrets/{name}", status_code=204)
async def delete_secret(request: Request, name: str) -> Response:
    await services_of(request).platform.vault.delete(name, actor="owner")
    return Response(status_code=204)


@routes.get("/spend")
async def get_spend(request: Request, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
    """`today` against the cap, and each of the last `days`."""
    spend = services_of(request).models.spend
    return answer({"today": await spend.today(), "days": await spend.days(days)})


@routes.get("/spend/calls")
async def list_model_calls(
    request: Request, skill: str = "", cursor: Cursor = None, limit: Limit = 50
) -> Response:
    """Each call to a model, with its tokens and cost. Newest first."""
    return answer(
        await services_of(request).models.spend.calls(skill=skill.lower(), cursor=cursor, limit=limit)
    )


@routes.get("/audit", response_model=Listing[Entry])
async def list_audit(
    request: Request, subject: str = "", action: str = "", cursor: Cursor = None, limit: Limit = 50
) -> Response:
    audit = services_of(request).platform.audit
    return answer(await audit.page(subject=subject, action=action, cursor=cursor, limit=limit))


@routes.post("/reports/digest/send", response_model=Sent)
async def send_digest(request: Request) -> Response:
    """Sends the digest now. With no channel set up, answers with its text and keeps it for later."""
    return answer(await services_of(request).digests.send())


@routes.post("/doctor", response_model=Listing[Finding])
async def check_up(request: Request) -> Response:
    """Checks every part, with one tiny call to each model."""
    return answer(Page(await services_of(request).checkup.thorough()))
