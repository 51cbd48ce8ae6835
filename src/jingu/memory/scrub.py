"""Drops what must not be remembered: phone numbers, national ID and card numbers, and API tokens.

A number goes if its shape is unmistakable, if its check digit is right, or if the words before it say
what it is. Dates, prices, versions, addresses and order numbers have none of those.
"""

from __future__ import annotations

import re
from collections.abc import Callable

REMOVED = "[removed]"

# One character for one, so that places in the folded text are places in the original.
_FOLD = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    **dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" ")),
    **dict.fromkeys((*range(0x2010, 0x2015), 0x2212), ord("-")),
    **{zero + digit: ord("0") + digit for zero in (0x660, 0x6F0, 0x966) for digit in range(10)},
}
_START = r"(?<![\w$€£¥￥₹+])(?<!\d[.-])"
_END = r"(?!\w|[.-]\d| ?(?:[元円块€$%]|美元|(?:USD|EUR|CNY|RMB|GBP|JPY|ms|bytes)\b))"
_LINK = r"(?:\W{0,3}(?:number|num|no|nr|is|was|me|him|her|us|them|at|on|to|now|s)\b){0,4}[^\w+(]{0,6}?"
_DATE = re.compile(r"(?:19|20)\d\d([-./ ])\d\d?\1\d\d?(?: \d\d?)?|\d\d?([-./ ])\d\d?\2(?:19|20)\d\d")

_TOKENS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
    r"\b(?:sk|pk|rk|tvly|xai|gsk|pplx|glpat|pypi|xox[a-z]|xapp)[-_](?=[\w-]{0,200}[\dA-Z])[\w-]{16,}",
    r"\b(?:gh[pousr]|github_pat|hf|npm|whsec|ntn|secret|dop_v1|shpat|jingu)_(?=\w{0,200}[\dA-Z])\w{20,}",
    r"\b(?:AKIA|ASIA|LTAI|AKID)[A-Za-z0-9]{12,}",
    r"\b(?:AIza|ya29\.)[\w-]{20,}",
    r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"(?<!\d)\d{6,12}:[\w-]{30,}",
)
_SECRET_WORDS = (
    r"(?:(?<![a-z])(?:api[ _-]?key|(?:access|secret|private)[ _-]?key|token|secret|pass(?:word|wd|code|phrase)"
    r"|bearer)\b|密钥|秘钥|令牌|密码|口令)"
)
_PHONE_WORDS = (
    r"(?:\b(?:(?:tele|cell)?phone|mobile|cell|tel|fax|landline|whatsapp|call|text|ring|reach|dial|telefono?"
    r"|handy|(?:my|his|her|their|our)(?: new)? number)\b|电话|電話|手机|手機|座机|传真|联系方式|致电|拨打)"
)
_ID_WORDS = (
    r"(?:\b(?:passport|ssn|social security|national (?:id|insurance)|id(?:entity)? card|(?:my|tax) id|aadhaar"
    r"|driver'?s licen[cs]e|driving licen[cs]e|nric|hkid|dni|cpf|(?:credit|debit|bank|my) card|card number"
    r"|cv[vc])\b|身份证|身份證|身分證|护照|護照|社保|驾照|驾驶证|通行证|银行卡|信用卡|卡号)"
)


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(_digits(text))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _iban(text: str) -> bool:
    plain = text.replace(" ", "")
    return int("".join(str(int(sign, 36)) for sign in plain[4:] + plain[:4])) % 97 == 1


def _number(least: int, most: int) -> Callable[[str], bool]:
    return lambda text: least <= len(_digits(text)) <= most and not _DATE.fullmatch(text)


def _international(text: str) -> bool:
    return _number(8, 15)(text) and not re.fullmatch(r"\+\d{1,3}\.\d+|\+\d{4,}\.\d\d", text)


def _looks_like_secret(text: str) -> bool:
    """Checks whether the word after "password" or "token" is the secret, and not more of the sentence."""
    return any(map(str.isdigit, text)) or (len(text) >= 16 and not text.islower())


def _rule(
    pattern: str, holds: Callable[[str], bool] = bool, *, after: str = ""
) -> tuple[re.Pattern[str], Callable[[str], bool]]:
    return re.compile(f"{after}(?P<it>{pattern})", re.ASCII | (re.IGNORECASE if after else 0)), holds


_RULES = (
    _rule("|".join(_TOKENS)),
    _rule(r"[^\s/@]{1,200}(?=@)", after=r"://[^\s/:@]{0,100}:"),
    _rule(
        r"[!#-&(-+\--~]{5,}[\w=!#$%*+/@]",
        _looks_like_secret,
        after=_SECRET_WORDS + r"(?: for [\w.-]{1,40})?(?: is\b)?[\s:=\"'`是为]{1,6}",
    ),
    # China's resident ID holds a date of birth, in 18 characters or the older 15.
    _rule(
        _START + r"[1-8]\d{5}[ -]?(?:(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[ -]?\d{3}[\dXx]"
        r"|[3-9]\d(?:0[1-9]|1[0-2])[0-3]\d{4})" + _END
    ),
    # The IDs of the United States, Brazil, Korea, Britain, Hong Kong, Taiwan and Singapore.
    _rule(
        _START + r"(?:\d{3}-\d\d-\d{4}|\d{3}\.\d{3}\.\d{3}-\d\d|\d\d[01]\d[0-3]\d-[1-4]\d{6}"
        r"|[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]|[A-Z]{1,2}\d{6}\([\dA]\)|[A-Z][12]\d{8}|[STFG]\d{7}[A-Z])" + _END
    ),
    _rule(_START + r"(?:[2-6]\d{14,18}|3\d{13}|3\d{3}[ -]\d{6}[ -]\d{4,5})" + _END, _luhn),
    _rule(_START + r"[2-6]\d{3}(?:[ -]\d{4}){3}[ -]\d{3}" + _END, _luhn),
    # In groups of four it is a card even if mistyped, unless it is a row of years.
    _rule(
        _START + r"[2-6]\d{3}(?:[ -]\d{4}){3}" + _END,
        lambda text: not re.fullmatch(r"(?:(?:19|20)\d\d[ -]?)+", text),
    ),
    _rule(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b", _iban),
    _rule(
        r"(?<![\w+])\+[1-9]\d{0,14}(?:[ .-]?\(\d{1,4}\) ?\d{0,10}|[ .-]\d{1,11}){0,6}" + _END, _international
    ),
    _rule(_START + r"(?:(?:\+|00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}" + _END),
    _rule(_START + r"(?:1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]?|[2-9]\d\d(?:-\d{3}-|\.\d{3}\.))\d{4}" + _END),
    # National numbers that begin with a trunk zero.
    _rule(
        _START + r"(?:(?:\(0\d{1,4}\) ?|0[1-9]\d{0,3}[ -])\d{3,8}(?:[ -]\d{3,4})?|0[1-9](?:[ .]\d\d){4}"
        r"|0[1-9]\d{8,9})" + _END,
        _number(10, 12),
    ),
    _rule(
        r"\(?\d{1,15}(?:\)?[ -]\d{2,8}){0,4}" + _END,
        _number(7, 15),
        after=_PHONE_WORDS + r"(?:号码|號碼|号|號)?(?:是|为|改成|换成)?" + _LINK + _START,
    ),
    _rule(
        r"[A-Z]{0,3}\d[\dA-Z]{0,20}(?:[ .-]\d{2,8}){0,4}" + _END,
        _number(6, 19),
        after=_ID_WORDS + r"(?:号码|號碼|号|號)?(?:是|为)?" + _LINK + _START,
    ),
)


def scrub(text: str) -> str:
    """Returns the text without its phone numbers, national ID and card numbers and API tokens."""
    folded = text if text.isascii() else text.translate(_FOLD)
    spans = sorted(
        found.span("it")
        for pattern, holds in _RULES
        for found in pattern.finditer(folded)
        if holds(found["it"])
    )
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], REMOVED]
        done = max(done, end)
    return "".join(pieces) + text[done:]
