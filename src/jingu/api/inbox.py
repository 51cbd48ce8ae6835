"""Routes for what Jingu has said unasked."""

from fastapi import Request
from pydantic import Field

from jingu.agent.unasked import InboxMessage
from jingu.api.http import services_of
from jingu.api.routing import Body, Cursor, Limit, router
from jingu.platform.store import Page

routes = router("Agent")


class MarkRead(Body):
    ids: list[str] | None = Field(None, description="By default, all.", max_length=1000)


@routes.get("/inbox")
async def list_inbox(
    request: Request, unread: bool = False, cursor: Cursor = None, limit: Limit = 50
) -> Page[InboxMessage]:
    """Lists alerts, reminders, scheduled answers and briefs, latest first. Listing marks none as read."""
    return await services_of(request).agent.unasked.page(unread=unread, cursor=cursor, limit=limit)


@routes.post("/inbox/read", status_code=204)
async def mark_inbox_read(request: Request, body: MarkRead) -> None:
    """Marks messages as read."""
    await services_of(request).agent.tasks.mark_read(ids=body.ids)
