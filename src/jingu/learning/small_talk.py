"""Tells greetings and thanks from other messages, so that no model call is spent on reviewing them."""

from __future__ import annotations

import re
import unicodedata

_PLEASANTRIES = re.compile(
    r"\b(?:say|hi+|hello|hey|yo|there|jingu|good|morning|afternoon|evening|night|day|how(?:'s)?|are|you|u|it|is|"
    r"going|doing|today|what'?s up|thanks?|thx|ty|cheers|so|very|much|a lot|ok(?:ay)?|cool|nice|great|fine|sure|"
    r"yes|yep|no|nope|got|bye|goodbye|see|later|lol|(?:ha)+|please|again|all|ping|test)\b|"
    r"[你您]好[吗嗎]?|[早晚]上好|下午好|[早晚午]安|[谢謝]+[你您]?|多[谢謝]|好的?|再[见見]|拜拜|在[吗嗎]|收到|"
    r"明白了?|知道了|辛苦了|[嗯哈嗨哦啊呀啦早]|[\W_]",
    re.IGNORECASE,
)


def is_small_talk(text: str) -> bool:
    plain = unicodedata.normalize("NFKC", text[:200]).replace("’", "'")
    return len(text) <= 80 and not _PLEASANTRIES.sub("", plain)
