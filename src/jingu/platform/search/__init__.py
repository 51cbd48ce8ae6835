"""Finding texts by meaning or by keyword."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.models import Models


class Search:
    def __init__(self, platform: Platform, models: Models) -> None:
        self._platform = platform

    async def close(self) -> None:
        pass
