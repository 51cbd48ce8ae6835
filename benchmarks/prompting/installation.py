"""A throwaway Jingu whose models' answers come from a function. All else is the product's own."""

from __future__ import annotations

import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from benchmarks.prompting.gateway import Messages
from jingu.app import open_services
from jingu.platform.context import CallContext
from jingu.platform.models import Completion, Turn
from jingu.platform.settings import Environment
from jingu.services import Services


@asynccontextmanager
async def open_jingu(
    task_model: str, answer: Callable[[str], str], propose: Callable[[Messages], str]
) -> AsyncIterator[Services]:
    """The cheap tier is `answer`, and the strong tier is `propose`."""

    async def chat(_: CallContext, tier: str, system: str, turns: Sequence[Turn], **__: Any) -> Completion:
        if tier == "cheap":
            return Completion(answer(turns[-1]["text"]))
        messages = [{"role": turn["role"], "content": turn["text"]} for turn in turns]
        return Completion(propose([{"role": "system", "content": system}, *messages]))

    with tempfile.TemporaryDirectory(prefix="jingu-prompts-") as home:
        settings = {
            "JINGU_HOME": home,
            "JINGU_TIMEZONE": "UTC",
            "JINGU_LOCAL_BASE_URL": "http://127.0.0.1/never-called",
            "JINGU_MODEL_CHEAP": f"local:{task_model}",
            "JINGU_MODEL_STRONG": "local:proposer",
        }
        async with open_services(Environment(settings), background=False) as services:
            services.models.chat = chat  # type: ignore[method-assign, assignment]
            yield services
