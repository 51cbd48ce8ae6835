"""Puts the services' messages, which name API members and flags, in the words of the dashboard's forms."""

from __future__ import annotations

import re

from jingu.dashboard.permission_fields import LISTS, SWITCHES

_LABELS = {**{name: label for name, (label, _) in LISTS.items()}, **SWITCHES}
_PERMISSION = re.compile(rf"(?:\bin |(?<=Add )|(?<=lacks ))`({'|'.join(_LABELS)})`")
_PHRASES = [
    (re.compile(pattern), words)
    for pattern, words in {
        r"^The source fails": "The draft fails",
        r"publish with `force` and let Jingu try": "press “Publish anyway” and let Jingu try",
        r"`dependencies`|^dependencies(?=: )": "“Dependencies”",
        r"`ok` and `expected`": "“Mark wrong” and “It should have answered”",
        r"^timeout_s\b": "The time limit",
        r"^Case 1: (?=The )": "",
        r"For a script, `expected`": "For a script, the value",
        r"Name another as `against`": "Choose another",
        r"Upload it with POST /v1/files": "Upload it again",
        r": \{name, base64\}, or \{id\} from POST /v1/files": ". Run the skill with one, and mark that run",
        r"Send it as `source`, or give another `main`": "Choose another name",
        r" to its permissions, with `jingu skills set [^`]*`": " to its Permissions, under Settings",
        r"pass --text expected for text": "put expected in “Columns to keep as text”,",
        r"--decimal \. for numbers": "choose a “Decimal mark” for numbers",
        r"Pass --decimal \. or --decimal ,": "Choose a “Decimal mark”",
        r"or else --text COLUMN": "or else fill in “Columns to keep as text”",
        r"\(--dates (\w+)\)": r"(“Date order” \1)",
        r"pass --blank-expected null or --blank-expected text": "choose what “A blank row expects”",
        r"in --ignore\b": "in “Columns to leave out”",
        r"with --encoding\b": "in “Encoding”",
    }.items()
]


def reword(message: str) -> str:
    for pattern, words in _PHRASES:
        message = pattern.sub(words, message)
    return _PERMISSION.sub(lambda found: found[0].replace(f"`{found[1]}`", f"“{_LABELS[found[1]]}”"), message)
