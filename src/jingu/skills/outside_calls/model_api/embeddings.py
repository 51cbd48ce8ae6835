"""OpenAI's embeddings route, as a skill calls it."""

from __future__ import annotations

import base64
from array import array
from collections.abc import Iterator
from typing import Any

from jingu.platform.errors import Invalid
from jingu.platform.models import estimate_tokens
from jingu.skills.outside_calls.llm import validated
from jingu.skills.outside_calls.model_api.conversation import Body, check_parameters, unsupported


def read(body: Body) -> dict[str, Any]:
    check_parameters(body, ("input", "encoding_format", "dimensions"))
    texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
    if not texts or not all(text and isinstance(text, str) for text in texts):
        raise Invalid(
            "`input` must be text or a list of texts, none of them empty. Tokens are not supported."
        )
    return {"prompt": "", "embed": texts}


def write(body: Body, call: dict[str, Any], value: Any) -> Body:
    vectors = validated(list[list[float]], value, "the answer")
    if "dimensions" in body and any(len(vector) != body["dimensions"] for vector in vectors):
        raise Invalid(
            f"The owner's embedding model has {len(vectors[0])} dimensions. Leave `dimensions` out."
        )
    if body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(array("f", vector)).decode() for vector in vectors]
    tokens = sum(map(estimate_tokens, call["embed"]))
    return {
        "object": "list",
        "model": body["model"],
        "data": [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def stream(body: Body, call: dict[str, Any], value: Any) -> Iterator[str]:
    raise unsupported("for embeddings the parameter", "stream")
