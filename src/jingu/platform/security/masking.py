"""Takes known secrets out of text, in the forms that servers echo them."""

from __future__ import annotations

import base64
import html
import json
import re
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote, urlsplit

T = TypeVar("T")
MASKED = "[secret]"
_HOLDERS = (str, list, dict)


class Mask:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._forms: set[str] = set()
        self._shortest = 0

    def add(self, secret: str) -> None:
        """Learns a secret. Of a URL with a password, only the password is one."""
        if password := _password(secret):
            secret = password
        if len(secret) < 6 or secret in self._secrets:
            return
        self._secrets.add(secret)
        for part in (secret, *(p for p in secret.split(":", 1)[1:] if len(p) >= 6 and "//" not in p)):
            # A new set, since another thread may be reading the old one.
            self._forms = self._forms | _forms(part)
        self._shortest = min(map(len, self._forms))

    def __call__(self, value: T, *, keep: frozenset[str] = frozenset()) -> T:
        """`value`, any JSON value, with the secrets in its text replaced, except for the forms in `keep`.

        The parts that hold no secret are shared with `value`.
        """
        forms = self._forms - keep if keep else self._forms
        masked: T = self._walk(value, forms) if forms else value
        return masked

    def forms_in(self, value: Any) -> frozenset[str]:
        """Returns the forms of secrets that the text of a JSON value holds."""
        if isinstance(value, str):
            return frozenset(filter(value.lower().__contains__, self._forms))
        if isinstance(value, dict):
            value = [*value, *value.values()]
        return frozenset().union(*map(self.forms_in, value)) if isinstance(value, list) else frozenset()

    def _walk(self, value: Any, forms: set[str]) -> Any:
        if isinstance(value, str):
            # A plain search is many times faster than a pattern, and nearly always finds nothing.
            if len(value) < self._shortest or not any(map(value.lower().__contains__, forms)):
                return value
            longest_first = sorted(forms, key=len, reverse=True)
            return re.sub("|".join(map(re.escape, longest_first)), MASKED, value, flags=re.IGNORECASE)
        # What holds no secret is not copied: a large value would take twice the memory.
        if isinstance(value, list):
            copy = value
            for index, item in enumerate(value):
                if isinstance(item, _HOLDERS) and (masked := self._walk(item, forms)) is not item:
                    copy = list(value) if copy is value else copy
                    copy[index] = masked
            return copy
        if isinstance(value, dict):
            changed = {}
            for key, item in value.items():
                new_key, masked = self._walk(key, forms), self._walk(item, forms)
                if new_key is not key or masked is not item:
                    changed[key] = (new_key, masked)
            return dict(changed.get(pair[0], pair) for pair in value.items()) if changed else value
        return value


def _password(text: str) -> str:
    try:
        return unquote(urlsplit(text).password or "") if "://" in text else ""
    except ValueError:
        return ""


def _forms(secret: str) -> set[str]:
    data = secret.encode("utf-8", "surrogatepass")
    in_json = json.dumps(secret)[1:-1]
    forms = {secret, in_json, in_json.replace("/", "\\/"), html.escape(secret), data.hex()}
    forms |= {
        quote(data, safe=""),
        quote(data),
        quote_plus(data),
        "".join(f"\\u{ord(c):04x}" for c in secret),
    }
    for shift in range(3):
        # Inside longer base64 text the secret starts at one of three offsets. Its first and last
        # characters there depend on its neighbours, so they are left off.
        encoded = base64.b64encode(b"\0" * shift + data).decode()
        core = encoded[(0, 2, 3)[shift] : (shift + len(data)) * 8 // 6]
        forms |= {core, core.replace("+", "-").replace("/", "_")}
    return {form.lower() for form in forms}
