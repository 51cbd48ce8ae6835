"""Routes for the owner's grants. Answering an approval with `task` or `always` makes one."""

from fastapi import Request

from jingu.agent.grants import Grant
from jingu.api.http import services_of
from jingu.api.routing import Cursor, Limit, router
from jingu.platform.store import Page

routes = router("Agent")


@routes.get("/grants")
async def list_grants(request: Request, cursor: Cursor = None, limit: Limit = 50) -> Page[Grant]:
    """Lists the calls that need no approval, latest first. Answer an approval with `task` or `always` to add one."""
    return await services_of(request).agent.grants.page(cursor=cursor, limit=limit)


@routes.delete("/grants/{id}", status_code=204)
async def revoke_grant(request: Request, id: str) -> None:
    """Takes a grant back, for tasks under way too."""
    await services_of(request).agent.grants.revoke(id, actor="owner")
