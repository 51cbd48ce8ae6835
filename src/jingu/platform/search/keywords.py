"""Keyword ranking."""

from __future__ import annotations

import re
from collections.abc import Mapping


def best(query: str, texts: Mapping[str, str], limit: int) -> list[str]:
    """The keys of the texts that suit the query, best first. For a few hundred texts held in memory."""
    words = set(re.findall(r"[^\W_]+", query.casefold()))
    scores = {key: len(words & set(re.findall(r"[^\W_]+", text.casefold()))) for key, text in texts.items()}
    return sorted((key for key in scores if scores[key]), key=lambda key: -scores[key])[:limit]
