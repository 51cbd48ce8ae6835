"""OpenAI's embeddings route, and the servers that imitate it. Imported with the first call."""

from __future__ import annotations

import math
from collections.abc import Sequence

from jingu.platform.models.adapter import NO_KEY, UNREADABLE, Failure, number
from jingu.platform.models.settings import Target
from jingu.platform.models.transport import TransportError, http_client, lost


class Embeddings:
    def __init__(self, target: Target) -> None:
        self._target, self._client = target, http_client(target.endpoint)

    async def close(self) -> None:
        await self._client.aclose()

    async def send(self, texts: Sequence[str]) -> tuple[list[list[float]], int]:
        """Returns a vector for each text, and the tokens used, or 0 if the server does not say.

        Raises `Failure`.
        """
        endpoint = self._target.endpoint
        try:
            response = await self._client.post(
                f"{endpoint.url}/embeddings",
                json={"model": self._target.model, "input": list(texts), "encoding_format": "float"},
                headers={"Authorization": f"Bearer {endpoint.key or NO_KEY}"},
            )
        except TransportError as error:
            raise lost(error) from error
        if not response.is_success:
            raise Failure.refusal(response.status_code, response.text, response.headers)
        try:
            body = response.json()
            rows = sorted(body["data"], key=lambda row: row.get("index", 0))
            vectors = [[float(value) for value in row["embedding"]] for row in rows]
            tokens = number(body.get("usage") or {}, "prompt_tokens")
        except UNREADABLE as error:
            raise Failure("unreadable", "it is not a list of embeddings") from error
        if len(vectors) != len(texts) or not all(any(v) and math.isfinite(sum(v)) for v in vectors):
            raise Failure("unreadable", "it lacks a usable vector for each text")
        return vectors, tokens
