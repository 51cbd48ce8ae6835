"""Makes every button safe to press twice, with or without JavaScript."""

from __future__ import annotations

import asyncio
import hashlib

from jingu.dashboard.web import Act, Done, View, Visit
from jingu.platform.values import fingerprint

_REMEMBERED_S = 30


class Presses:
    """Remembers this server's latest actions. Each page that is drawn has a `_press` of its own."""

    def __init__(self) -> None:
        self._actions: dict[str, asyncio.Future[Done | View]] = {}

    async def once(self, visit: Visit, act: Act) -> Done | View:
        """Runs the action, unless the same form from the same page is under way or done. Both get one answer."""
        uploads = [(upload.name, hashlib.sha256(upload.data).hexdigest()) for upload in visit.uploads]
        key = fingerprint(visit.session, dict(visit.form), uploads)
        if key not in self._actions:
            self._actions[key] = asyncio.ensure_future(self._run(key, visit, act))
        return await self._actions[key]

    async def _run(self, key: str, visit: Visit, act: Act) -> Done | View:
        answer = None
        try:
            answer = await act(visit)
        finally:
            # What was refused, or only shown, may be asked for again at once.
            if isinstance(answer, Done):
                asyncio.get_running_loop().call_later(_REMEMBERED_S, self._actions.pop, key)
            else:
                del self._actions[key]
        return answer
