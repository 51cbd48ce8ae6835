"""The route that sends the weekly report."""

from fastapi import Request, Response

from jingu.api.http import answer, services_of
from jingu.api.routing import router
from jingu.reports.weekly import WeeklySent

routes = router("Installation")


@routes.post("/reports/weekly/send", response_model=WeeklySent)
async def send_weekly_report(request: Request) -> Response:
    """Sends the report of the last seven days now. With no channel set up, only answers with its text."""
    return answer(await services_of(request).weekly.send())
