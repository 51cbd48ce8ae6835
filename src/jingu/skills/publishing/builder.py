"""Makes runnable code of a text and its folder: chooses the runtime, and installs the dependencies."""

from __future__ import annotations

import asyncio
from typing import Any

from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, Overloaded, TooLarge, Unavailable
from jingu.sandbox.pool import Sandbox
from jingu.sandbox.schema import holds_files
from jingu.sandbox.signature import read_signature
from jingu.sandbox.source import tidy
from jingu.sandbox.types import Answer, Busy, Failure, Refused
from jingu.skills.dependencies.environments import Environments, Progress
from jingu.skills.dependencies.imports import imported_modules
from jingu.skills.dependencies.requirements import requirements_of
from jingu.skills.execution.runner import UNRUNNABLE, Runner
from jingu.skills.prompts.template import Prompt
from jingu.skills.records import Folder, Skill
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import named_entries, read_sources

_CALLS_OUT = Failure("environment", "CallsOut", "The top level makes an outside call.")


class Builder:
    def __init__(
        self, platform: Platform, sandbox: Sandbox, environments: Environments, runner: Runner
    ) -> None:
        self._platform, self._sandbox = platform, sandbox
        self._environments, self._runner = environments, runner

    async def build(
        self,
        skill: Skill,
        text: str,
        entry: str | None,
        folder: Folder,
        *,
        previous: Folder | None = None,
        progress: Progress | None = None,
    ) -> Code:
        """Returns the code, once its top level has run. The pins of `previous` are kept where they fit.

        Raises `Invalid`, with the `line`, if the code is at fault, and `Unavailable` if the machine is.
        """
        text, main = self.check_text(text), folder["main"]
        if skill["kind"] == "prompt":
            if folder["files"] or folder["declared"]:
                raise Invalid("A prompt skill is its text alone. It has no other files and no dependencies.")
            return Code(text, Prompt.parse(text).signature, folder)
        sources = {**await read_sources(self._platform.blobs, folder), main: text}
        helpers = (await asyncio.to_thread(imported_modules, sources, main)).local
        try:
            signature = read_signature(text, entry, [sources[path] for path in helpers])
        except Refused as error:
            raise Invalid(str(error), line=error.line) from error
        plain = Code(text, signature, {**folder, "runtime": "plain", "requirements": [], "lock": []})
        if not (reason := await self._why_not_plain(skill, plain, helpers)):
            return plain
        if refusal := self._sandbox.full_refusal():
            raise Invalid(f"The skill does not fit the plain runtime ({reason}). {refusal}", line=reason.line)
        requirements = await asyncio.to_thread(requirements_of, sources, main, folder["declared"])
        pins = previous["lock"] if previous else []
        lock = await self._environments.resolve(requirements, previous=pins, progress=progress)
        await self._environments.ensure(lock, progress=progress)
        code = Code(
            text, signature, {**folder, "runtime": "full", "requirements": requirements, "lock": lock}
        )
        await self._run_top_level(skill, code)
        return code

    def check_text(self, text: str) -> str:
        """Returns a skill's text with LF endings and no byte-order mark, unless it is too large or holds a secret."""
        limit = self._platform.limits.source_bytes
        if (size := len(text.encode("utf-8", "replace"))) > limit:
            raise TooLarge(
                f"The text is {size:,} bytes, and the limit is {limit:,} (JINGU_MAX_SOURCE_BYTES)."
            )
        if self._platform.mask(text) != text:
            raise Invalid(
                "The text holds a secret. Name it instead: os.environ['NAME'], or ctx.http.get(url, secret='NAME')."
            )
        return tidy(text)

    async def _why_not_plain(self, skill: Skill, code: Code, helpers: list[str]) -> Refused | None:
        if code.folder["declared"]:
            return Refused("it declares dependencies")
        if used := helpers or named_entries(code.folder, code_texts=[code.text]):
            return Refused(f"it uses {used[0]}")
        if holds_files([code.signature["input"], code.signature["output"]]):
            return Refused("it takes or returns a file")
        try:
            await self._sandbox.check(code.program(skill["name"]))
        except Refused as refused:
            return refused
        return None

    async def _run_top_level(self, skill: Skill, code: Code) -> None:
        try:
            now = self._platform.clock.now()
            failure = (await self._runner.run([skill], code, None, serve=_stop, now=now, seed=0)).failure
        except Busy as error:
            raise Overloaded(f"The skill could not be tried: {error}.") from error
        if failure is None or failure.type == _CALLS_OUT.type:
            return
        if failure.type in UNRUNNABLE:
            raise Unavailable(f"The skill could not be tried: {failure.message}")
        place = ", ".join(filter(None, [failure.file, f"line {failure.line}" if failure.line else ""]))
        raise Invalid(
            f"{place and f'{place}: '}{failure.type}: {failure.message}",
            line=failure.line,
            **({"file": failure.file} if failure.file else {}),
        )


async def _stop(capability: str, args: dict[str, Any]) -> Answer:
    """Ends the check at the first outside call, since checking must have no side effect."""
    return Answer(failure=_CALLS_OUT, fatal=True)
