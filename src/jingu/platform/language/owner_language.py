"""Chooses the language of fixed messages: by `/language`, else by the setting, else by what the owner writes."""

from __future__ import annotations

import asyncio
import re

from jingu.platform.clock import MINUTE
from jingu.platform.errors import Invalid, Misconfigured
from jingu.platform.language.catalogue import LANGUAGES, activate, tr
from jingu.platform.store.marks import Marks

_CHOSEN, _WRITTEN = "language-chosen", "language-written"
_NAMES = {
    **dict.fromkeys(("en", "english", "英文", "英语"), "en"),
    **dict.fromkeys(("zh", "cn", "chinese", "中文", "汉语", "简体中文"), "zh"),
    **dict.fromkeys(("", "auto", "自动"), ""),
}
_NOT_PROSE = re.compile(r"```.*?```|`[^`]*`|https?://[!-~]+|\"[^\"]*\"|“[^”]*”", re.DOTALL)
_READ_CHARS = 500


class OwnerLanguage:
    def __init__(self, marks: Marks, setting: str) -> None:
        if (code := _code_of(setting)) is None:
            raise Misconfigured(f"JINGU_LANGUAGE must be one of {', '.join(LANGUAGES)}, not {setting!r}.")
        self._marks, self._setting = marks, code

    async def load(self) -> str:
        """Makes the stored language the active one, and returns it."""
        language = await self._fixed() or await self._marks.get(_WRITTEN) or "en"
        activate(language)
        return language

    async def keep_loading(self) -> None:
        """Follows a change that was made on another server."""
        while True:
            await asyncio.sleep(MINUTE)
            await self.load()

    async def observe(self, message: str) -> None:
        """Notes the language of a message from the owner."""
        if (written := _written_in(message)) and written != (await self._marks.get(_WRITTEN) or "en"):
            await self._marks.set(_WRITTEN, written)
        await self.load()

    async def command(self, argument: str, _: object) -> str:
        """Runs `/language`."""
        if (code := _code_of(argument)) is None:
            raise Invalid(tr("Say /language en, /language zh or /language auto."))
        if argument:
            await self._marks.set(_CHOSEN, code)
        name = LANGUAGES[await self.load()]
        if await self._fixed():
            return tr("My fixed messages are in {name}.", name=name)
        return tr("My fixed messages follow the language that you write in. Now: {name}.", name=name)

    async def _fixed(self) -> str:
        return await self._marks.get(_CHOSEN) or self._setting


def _code_of(name: str) -> str | None:
    """Reads `zh`, `zh_CN.UTF-8` or `Chinese`. Returns '' for `auto`, and None for a language with no catalogue."""
    return _NAMES.get(re.split(r"[-_.]", name.strip().lower())[0])


def _written_in(message: str) -> str:
    """Tells a message's language by its script. Returns '' if it is too short or too mixed to tell."""
    text = _NOT_PROSE.sub(" ", message[:_READ_CHARS])
    if text.lstrip().startswith(("/", "／")):
        return ""
    if len(re.findall(r"[\u3040-\u30ff\uac00-\ud7af]", text)) > 1:
        # Japanese and Korean have no catalogue.
        return "en"
    characters = len(re.findall(r"[\u3400-\u9fff]", text))
    words = len(re.findall(r"[^\W\d\u3400-\u9fff]+", text))
    if characters > max(1, words):
        return "zh"
    return "en" if words >= 3 and not characters else ""
