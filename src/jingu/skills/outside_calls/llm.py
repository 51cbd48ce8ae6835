"""The `llm` call: its arguments, and how the owner's models answer it.

`ctx.llm` makes the simple form, `{prompt, system?, max_tokens?}`, whose value is text. The vendors' SDKs
(see `model_api`) may add the other members of `LlmArgs`, and the value is then an `LlmReply`.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any, Required

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, JinguError
from jingu.platform.models import Completion, Image, Models, NoModel, Stop, Tool, ToolCall, Turn, read_json
from jingu.platform.models.settings import TIERS
from jingu.platform.models.typed import type_adapter
from jingu.platform.search.settings import SearchSettings
from jingu.platform.values import dumps, loads

MAX_TOKENS = 8192
_CTX_TOKENS, _SDK_TOKENS = 1024, 4096
_SIMPLE = {"prompt", "system", "max_tokens"}
_THOUGHTS_KEPT = 256

sdk_model: ContextVar[str | None] = ContextVar("sdk_model", default=None)
"""The model that an SDK names, while its call is served. It is no argument, so that one recording fits
`ctx.llm` and every model name alike."""


class LlmArgs(TypedDict, total=False):
    prompt: Required[str]
    """The user's last message, or '' if the conversation does not end with one."""
    system: str
    max_tokens: int
    model: str
    """Of a prompt skill: a tier, or the one `provider:model` that may answer."""
    images: list[Image]
    history: list[Turn]
    """The turns before `prompt`."""
    tools: list[Tool]
    force_tool: str
    json: bool
    schema: dict[str, Any]
    embed: list[str]
    """Texts to embed, in place of a prompt. The value is a vector for each."""


class LlmReply(TypedDict, total=False):
    text: str
    calls: list[ToolCall]
    stop: Stop
    input_tokens: int
    output_tokens: int


def standard_llm_args(args: dict[str, Any]) -> dict[str, Any]:
    """Checks the arguments of an `llm` call, and leaves out the unknown and the null. Raises `Invalid`."""
    checked: dict[str, Any] = validated(
        LlmArgs, {name: value for name, value in args.items() if value is not None}, "the llm call"
    )
    for turn in checked.get("history", ()):
        # It would be sent to the provider unread.
        turn.pop("opaque", None)
    return checked


def validated(kind: Any, value: Any, what: str) -> Any:
    """Returns `value` if it is of the type `kind`. Raises `Invalid`, naming the first member that is not."""
    from pydantic import ValidationError

    try:
        return type_adapter(kind).validate_python(value, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        place = f"`{'.'.join(map(str, first['loc']))}` of {what}" if first["loc"] else what.capitalize()
        raise Invalid(f"{place}: {first['msg']}.") from error


class SkillModels:
    """Answers live `llm` calls."""

    def __init__(self, platform: Platform, models: Models) -> None:
        self._platform, self._models = platform, models
        self._thoughts: dict[tuple[str, str], dict[str, Any]] = {}
        """The thinking behind recent tool calls, by trace and call id. Some models need it back."""

    def asked_for(self, args: dict[str, Any]) -> str:
        """Returns the tier or the `provider:model` that the call being served goes to."""
        return args.get("model") or self._models.configured(sdk_model.get() or "") or "cheap"

    async def answer(
        self, context: CallContext, args: dict[str, Any], *, only: str = ""
    ) -> tuple[Any, float | None]:
        """Returns the call's value and its cost. `only` names the one model to ask, as background work."""
        args, model = standard_llm_args(args), sdk_model.get()
        if "embed" in args:
            return await self._embed(context, args["embed"])
        turns: list[Turn] = [self._with_thinking(turn, context.trace_id) for turn in args.get("history", ())]
        turns.append({"role": "user", "text": args["prompt"], "images": args.get("images", [])})
        max_tokens = args.get("max_tokens", _CTX_TOKENS if model is None else _SDK_TOKENS)
        asked = only or self.asked_for(args)
        completion = await self._models.chat(
            context,
            "strong" if args.get("model") == "strong" else "cheap",
            args.get("system", ""),
            turns,
            tools=args.get("tools", ()),
            force_tool=args.get("force_tool"),
            max_tokens=max(1, min(max_tokens, MAX_TOKENS)),
            json=args.get("json", False),
            schema=args.get("schema"),
            prefer="" if asked in TIERS else asked,
            fall_back=not only and args.get("model", "cheap") in TIERS,
            background=bool(only),
        )
        # An SDK must learn that an answer was cut short, which text alone cannot say.
        if args.keys() <= _SIMPLE and (model is None or completion.stop == "end"):
            return completion.text, completion.cost
        self._keep_thinking(completion, context.trace_id)
        wants_json = (args.get("json") or "schema" in args) and completion.stop == "end"
        reply: LlmReply = {
            # A prompt skill reads the reply itself, since its output need not be an object.
            "text": _bare_json(completion.text) if wants_json and "model" not in args else completion.text,
            "calls": completion.calls,
            "stop": completion.stop,
            "input_tokens": completion.input_tokens,
            "output_tokens": completion.output_tokens,
        }
        return reply, completion.cost

    async def _embed(self, context: CallContext, texts: list[str]) -> tuple[list[list[float]], float | None]:
        if ":" not in (name := self._platform.env.load(SearchSettings).embeddings):
            raise NoModel("No embedding model is set up for skills. Set JINGU_EMBEDDINGS=provider:model.")
        target = self._models.embedding_model("JINGU_EMBEDDINGS", name)
        return await self._models.embed(context, target, texts)

    def _keep_thinking(self, completion: Completion, trace_id: str) -> None:
        if completion.calls and (opaque := completion.turn().get("opaque")):
            self._thoughts[trace_id, completion.calls[0]["id"]] = opaque
            if len(self._thoughts) > _THOUGHTS_KEPT:
                del self._thoughts[next(iter(self._thoughts))]

    def _with_thinking(self, turn: Turn, trace_id: str) -> Turn:
        opaque = (calls := turn.get("calls")) and self._thoughts.get((trace_id, calls[0]["id"]))
        return {**turn, "opaque": opaque} if opaque else turn


def _bare_json(text: str) -> str:
    """Takes off the fence or prose that a model without a JSON mode puts round its object."""
    try:
        loads(text)
    except JinguError:
        return text if (found := read_json(text)) is None else dumps(found)
    return text
