"""Reads the owner's verdict, or mere small talk, out of a message. It needs no model."""

from __future__ import annotations

import re
import unicodedata
from typing import Any, Literal, NamedTuple

from jingu.platform.values import read_typed

_THAT = r"(?:that|this|it|(?:that|this|the|your) (?:last )?(?:answer|result|reply))(?:'?s| is| was)"
_VERY = r"(?:(?:still|just|all|also|so|plain|simply|totally|completely|clearly|definitely|actually) )*"
_BAD = r"(?:wrong|incorrect|not (?:quite )?(?:right|correct|true|it|what i (?:asked|wanted|meant|said)(?: for)?))"
_WRONG = "|".join(
    (
        rf"(?:{_THAT} |you(?:'?re| are) )?{_VERY}{_BAD}(?: answer| result)?(?: again)?",
        r"(?:that|this|it) (?:still )?(?:isn'?t|wasn'?t|can'?t be|doesn'?t (?:look|seem)) "
        r"(?:right|correct|true|what i (?:asked|wanted|meant)(?: for)?)",
        rf"you(?:'?ve)? (?:got|did) (?:that|this|it) {_VERY}wrong(?: again)?",
        r"you(?:'?ve)? made a mistake",
        r"(?:你|这|那|这个|那个|这样|答案|结果|你的(?:答案|回答)|你?(?:说|算|答)[的得])?(?:还是|又|也|完全|根本|明显|都)*"
        r"(?:不[对對]|不正[确確]|是[错錯]的|有[误誤]|(?:说|說|搞|弄|算|答|写|做)?[错錯]了)[啊呀吧哦啦]?",
        r"[这那]?不是我(?:想要|要|问|說|说)的",
    )
)
_RIGHT = "|".join(
    (
        rf"{_THAT} (?:exactly |absolutely )?(?:right|correct|perfect|what i (?:wanted|needed|asked for))",
        r"correct|perfect|exactly right|spot on|that worked",
        r"(?:你|这次|這次)?(?:答|算|说|說|做)[对對]了|完全正[确確]|正[确確]|[没沒][错錯]",
    )
)
_OPENERS = "no+|nope|nah|hm+|um+|wait|sorry|actually|but|yes|yep|ok|great|thanks|i think"
_LEAD_IN = rf"(?:(?:{_OPENERS})\b[\s,.!:—–-]*|[不对嗯][,。!\s]+)*"
# The verdict is a whole clause: "wrong number of columns, how do I fix it?" is none.
_END = r"(?:\s*[,.!;:。、—–\n-]+\s*|\s+(?=[\u3400-\u9fff])|\s+(?=because\b|it should\b)|\s*$)"
_VERDICT = re.compile(rf"\s*{_LEAD_IN}(?:(?P<wrong>{_WRONG})|{_RIGHT}){_END}", re.IGNORECASE)
_SHOULD = (
    r"(?:(?:it|that|the (?:right |correct )?(?:answer|result))(?: should(?: have)? be(?:en)?|'s| is)"
    r"|should be|[应應][该該][是为為]|(?:正确)?答案是)"
)
_SHOULD_BE = re.compile(rf"{_SHOULD}\s*:?\s*(.+?)[.!。]*", re.IGNORECASE | re.DOTALL)
_RETRY = re.compile(
    r"\b(?:try|retry|redo|do|check|fix|that)\b|[请請]|(?:再|重新?)[试試算来來做查]+(?:一[次下遍])?", re.I
)
_BUT = re.compile(r"\b(?:but|except|however|although)\b|但|不过|可是", re.IGNORECASE)

_PLEASANTRIES = re.compile(
    r"\b(?:say|hi+|hello|hey|yo|there|jingu|good|morning|afternoon|evening|night|day|how(?:'s)?|are|you|u|it|is|"
    r"going|doing|today|what'?s up|thanks?|thx|ty|cheers|so|very|much|a lot|ok(?:ay)?|cool|nice|great|fine|sure|"
    r"yes|yep|no|nope|got|bye|goodbye|see|later|lol|(?:ha)+|please|again|all|ping|test)\b|"
    r"[你您]好[吗嗎]?|[早晚]上好|下午好|[早晚午]安|[谢謝]+[你您]?|多[谢謝]|好的?|再[见見]|拜拜|在[吗嗎]|收到|"
    r"明白了?|知道了|辛苦了|[嗯哈嗨哦啊呀啦早]|[\W_]",
    re.IGNORECASE,
)


class Remark(NamedTuple):
    score: Literal[0, 1]
    detail: str
    """What the owner went on to say."""


def read_verdict(text: str) -> Remark | None:
    """A verdict on the last answer, if the message opens with one."""
    text = _plain(text[:2000])
    if not (said := _VERDICT.match(text[:200])):
        return None
    detail = text[said.end() :].strip()
    if said["wrong"]:
        # The detail may become a case's criteria, and "try again" is none.
        return Remark(0, detail if _PLEASANTRIES.sub("", _RETRY.sub("", detail)) else "")
    return None if _BUT.search(detail) else Remark(1, detail)


def corrected_value(detail: str, output: Any) -> list[Any]:
    """The value in "it should be 42", alone in a list, if it is of the same kind as `output`."""
    if not (said := _SHOULD_BE.fullmatch(detail)):
        return []
    value = read_typed(said[1])
    if isinstance(value, str) and said[1][0] not in "\"'“":
        # "It should be shorter" is no answer.
        return []
    numbers = {type(value), type(output)} <= {int, float}
    return [value] if numbers or type(value) is type(output) else []


def is_small_talk(text: str) -> bool:
    remark = read_verdict(text)
    rest = remark.detail if remark and remark.score else text
    return len(rest) <= 80 and not _PLEASANTRIES.sub("", _plain(rest))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("’", "'")
