"""Prices a call, from the owner's settings or the table bundled with genai-prices."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping

from jingu.platform.models.settings import Target
from jingu.platform.models.types import Usage

log = logging.getLogger(__name__)


class Prices:
    def __init__(self, given: Mapping[str, tuple[float, float]]) -> None:
        self._given = given
        self._listed: dict[Target, bool] = {}

    async def load(self, target: Target) -> None:
        """Looks the model up, off the event loop because the table is slow to import."""
        if target not in self._listed and target.name not in self._given and not target.endpoint.local:
            self._listed[target] = await asyncio.to_thread(_look_up, target, Usage(1, 1)) is not None

    def cost(self, target: Target, usage: Usage) -> float | None:
        """Returns the cost in US dollars, or None if the price is unknown. Call `load` first."""
        if rates := self._given.get(target.name):
            return (usage.input * rates[0] + usage.output * rates[1]) / 1e6
        return _look_up(target, usage) if self._listed.get(target) else None


def _look_up(target: Target, usage: Usage) -> float | None:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read or None,
        cache_write_tokens=usage.cache_write or None,
    )
    try:
        # By address, since anyone's server can call a model by one of OpenAI's names.
        price = genai_prices.calc_price(counts, target.model, provider_api_url=target.endpoint.url)
    except LookupError:
        return None
    except ValueError as error:
        log.warning("Cannot price a call to %s: %s", target.name, error)
        return None
    return float(price.total_price)
