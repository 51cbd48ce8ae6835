"""Calls a tier's models in order, within one deadline and the spending cap."""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import urlsplit

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.models.adapter import Answer, Failure, Quirk
from jingu.platform.models.connections import Connections, OnText, adjust, explain, starved
from jingu.platform.models.lanes import Lanes
from jingu.platform.models.prices import Prices
from jingu.platform.models.replies import estimate_tokens
from jingu.platform.models.request import Request, prepare
from jingu.platform.models.settings import TIERS, Lineup, ModelSettings, Target
from jingu.platform.models.spend import ModelCall, Reservation, Spend
from jingu.platform.models.typed import typed_answer
from jingu.platform.models.types import CapReached, Completion, ModelError, NoModel, Tier, Tool, Turn, Usage
from jingu.platform.security.masking import Mask
from jingu.platform.settings import Environment
from jingu.platform.values import printable

if TYPE_CHECKING:
    from jingu.platform.models.embeddings import Embeddings

T = TypeVar("T")
RETRIES = 2
COOL_DOWN_S = 60
_LONGEST_PAUSE_S = 20
_CHECK_S = 60
_CHECK = CallContext("owner", "check", private=False)
_PING = Request("", [{"role": "user", "text": "Say OK."}], max_tokens=16)
_TOOL_PING = Request(
    "",
    [{"role": "user", "text": "Call the tool ping."}],
    max_tokens=64,
    tools=[
        {"name": "ping", "description": "Says hello.", "parameters": {"type": "object", "properties": {}}}
    ],
)


class Check(TypedDict):
    model: str
    tiers: list[str]
    local: bool
    ok: bool
    called_tool: bool
    error: str
    """The cause and the remedy, or ''."""
    seconds: float


@dataclass
class _Call:
    tier: Tier | Literal["embedding"]
    request: Request
    context: CallContext
    background: bool = False
    on_text: OnText | None = None
    deadline: float = 0
    """On the event loop's clock."""
    shown: bool = False
    """Text has reached the caller, so no other answer can take this one's place."""


class Models:
    """Raises `Misconfigured` on bad settings. Nothing is imported or contacted until the first call."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self.settings = settings = platform.env.load(ModelSettings)
        self._lineup = Lineup(settings)
        _hide_keys(self._lineup, platform.mask)
        self.spend = Spend(platform, settings)
        self._prices, self._connections = Prices(self._lineup.prices), Connections()
        self._lanes = {
            endpoint.url: Lanes(settings.local_concurrency if endpoint.local else settings.concurrency)
            for endpoint in self._lineup.endpoints.values()
        }
        self._failed_at: dict[str, float] = {}
        self._embedders: dict[Target, Embeddings] = {}

    async def close(self) -> None:
        while self._embedders:
            await self._embedders.popitem()[1].close()
        await self._connections.close()

    def available(self, *, private: bool) -> bool:
        """Returns whether a model is set up. It may still be down, or the cap reached."""
        return bool(self._lineup.choose("cheap", private))

    def name_of(self, model: str) -> str:
        """Returns the tidy form of a `provider:model`. Raises `Misconfigured` if its provider is not set up."""
        return self._lineup.choose("strong", False, model)[0].name

    def configured(self, model: str) -> str:
        """Returns the `provider:model` that the owner has set up under this name, or ''."""
        return next((t.name for t in self._lineup.everything if model in (t.model, t.name)), "")

    def resolve(self, model: str, *, private: bool) -> str:
        """Returns the `provider:model` that is tried first for a tier or a model. Raises `NoModel`."""
        return self._first(model, private).name

    def is_local(self, model: str) -> bool:
        """Returns whether a `provider:model` may see private data."""
        return self._first(model, False).local

    def calls_at_once(self, model: str, *, private: bool) -> int:
        """Returns how many calls the provider behind a tier or a model is sent at once."""
        local = self.available(private=private) and self._first(model, private).endpoint.local
        return self.settings.local_concurrency if local else self.settings.concurrency

    async def price(self, model: str, sent: int, received: int, private: bool) -> float | None:
        """Returns what so many tokens cost on a tier or a model, or None if its price is unknown."""
        await self._prices.load(target := self._first(model, private))
        return self._prices.cost(target, Usage(sent, received))

    def _first(self, model: str, private: bool) -> Target:
        tier: Tier = "strong" if model == "strong" else "cheap"
        if not (targets := self._lineup.choose(tier, private, "" if model in TIERS else model)):
            raise NoModel(self._lineup.why_none(private))
        return targets[0]

    def describe(self) -> dict[str, list[str]]:
        return {tier: [target.name for target in self._lineup.tiers[tier]] for tier in TIERS}

    async def ask(
        self,
        context: CallContext,
        tier: Tier,
        system: str,
        prompt: str,
        *,
        max_tokens: int = 1024,
    ) -> Completion:
        """Calls `chat` with one question, as background work."""
        return await self.chat(
            context,
            tier,
            system,
            [{"role": "user", "text": prompt}],
            max_tokens=max_tokens,
            background=True,
        )

    async def ask_for(
        self,
        context: CallContext,
        output: type[T],
        tier: Tier,
        system: str,
        prompt: str,
        *,
        max_tokens: int = 1024,
        background: bool = True,
    ) -> T:
        """Asks for an `output`, which is a dataclass, a TypedDict or a pydantic model.

        An answer that does not fit is asked for once more. Raises `BadAnswer`, or another `ModelError`.
        """
        chat = partial(self.chat, context, tier, system, max_tokens=max_tokens, background=background)
        return await typed_answer(output, chat, prompt)

    async def chat(
        self,
        context: CallContext,
        tier: Tier,
        system: str,
        turns: Sequence[Turn],
        *,
        tools: Sequence[Tool] = (),
        force_tool: str | None = None,
        on_text: OnText | None = None,
        background: bool = False,
        max_tokens: int = 1024,
        json: bool = False,
        schema: dict[str, Any] | None = None,
        prefer: str = "",
        fall_back: bool = True,
    ) -> Completion:
        """Returns the first answer that one of the tier's models gives. Raises `ModelError`.

        With `on_text` the text is streamed; once some has been, a failure is final. `json` asks for an
        object, and `schema` for one of that shape. A private context keeps the call to local models.
        `prefer` names a `provider:model` to try before the tier's. Without `fall_back`, only the first is tried.
        """
        if not (targets := self._lineup.choose(tier, context.private, prefer)):
            raise NoModel(self._lineup.why_none(context.private))
        request = Request(
            system, list(turns), max_tokens, tools, force_tool, json, on_text is not None, schema
        )
        request = prepare(request, self._platform.mask)
        call = _Call(tier, request, context, background, on_text)
        targets = targets if fall_back else targets[:1]
        # A model that just failed goes last and is not left out, since it may be the only one.
        return await self._first_answer(call, sorted(targets, key=self._cooling), self.settings.deadline_s)

    def embedding_model(self, variable: str, name: str) -> Target:
        """Returns the `provider:model` that a setting names, for `embed`. Raises `Misconfigured`."""
        return self._lineup.embedder(variable, name)

    async def embed(
        self, context: CallContext, target: Target, texts: Sequence[str]
    ) -> tuple[list[list[float]], float | None]:
        """Returns a vector for each text, and the cost, which is recorded and capped. Raises `ModelError`."""
        if context.private and not target.local:
            raise NoModel(f"Private data goes only to a local model, which {target.name} is not.")
        if target not in self._embedders:
            opened = await asyncio.to_thread(_open_embeddings, target)
            if self._embedders.setdefault(target, opened) is not opened:
                await opened.close()
        await self._prices.load(target)
        texts = [printable(self._platform.mask(text)) for text in texts]
        usage, estimated = Usage(sum(map(estimate_tokens, texts))), True
        most = Usage(sum(len(text.encode()) for text in texts))
        reservation = await self.spend.reserve("embedding", most.total, self._prices.cost(target, most))
        started, error = time.monotonic(), f"The call to {target.name} ran out of time or was cancelled."
        try:
            async with asyncio.timeout(self.settings.deadline_s):
                vectors, tokens = await self._embedders[target].send(texts)
            usage, estimated, error = Usage(tokens or usage.input), not tokens, ""
        except TimeoutError:
            raise ModelError(error) from None
        except Failure as failure:
            error = explain(target, failure, self._platform.mask)
            error = error.replace("JINGU_MODEL_CHEAP, JINGU_MODEL_STRONG", "JINGU_EMBEDDINGS")
            if failure.free:
                usage, estimated = Usage(), False
            raise ModelError(error) from None
        finally:
            call = _Call("embedding", _PING, context.for_purpose("embedding"))
            record = await self._settle(reservation, call, target, usage, estimated, error, started)
        return vectors, record["cost"]

    async def check(self) -> list[Check]:
        """Asks each model for one tiny tool call. These count against the cap like any other."""

        async def ping(target: Target) -> bool:
            tier: Tier = "cheap" if target in self._lineup.tiers["cheap"] else "strong"
            seconds = min(_CHECK_S, self.settings.deadline_s)
            return bool((await self._first_answer(_Call(tier, _TOOL_PING, _CHECK), [target], seconds)).calls)

        return await _check_all(self._lineup, self._connections, ping)

    async def _first_answer(self, call: _Call, targets: list[Target], seconds: float) -> Completion:
        now = asyncio.get_running_loop().time
        problems: list[ModelError] = []
        for position, target in enumerate(targets):
            # An SDK's import is not the model's time, so the clock starts after it.
            await self._connections.open(target.endpoint)
            for priced in (target, self._lineup.tiers["strong"][0]):
                await self._prices.load(priced)
            call.deadline, left = now() + seconds, len(targets) - position
            try:
                completion = await self._try(call, target, seconds / left, retries=RETRIES * (left == 1))
            except CapReached as error:
                # The next model may be cheaper, or counted against the other cap.
                problems.append(error)
            except Failure as failure:
                problems.append(ModelError(explain(target, failure, self._platform.mask, call.request)))
                self._cool(target, failure)
            else:
                self._failed_at.pop(target.name, None)
                self._failed_at.pop(target.endpoint.provider, None)
                return completion
            if call.shown or (seconds := call.deadline - now()) <= 0:
                break
        kind = CapReached if all(isinstance(problem, CapReached) for problem in problems) else ModelError
        raise kind(" ".join(dict.fromkeys(map(str, problems))))

    async def _try(self, call: _Call, target: Target, seconds: float, retries: int) -> Completion:
        """Waits for a lane and gets one model's answer, within that model's share of the deadline."""
        timeout, started = asyncio.timeout(seconds), False

        async def show(piece: str) -> None:
            if not call.shown and not timeout.expired():
                # No fallback can follow now, so its time is this model's.
                timeout.reschedule(call.deadline)
            call.shown = True
            if call.on_text is not None:
                await call.on_text(piece)

        ask = partial(self._ask_with_retries, call, target, show, timeout, retries)
        try:
            async with timeout, self._lanes[target.endpoint.url].take(call.background):
                started, quirks = True, self._connections.known(target)
                answer, completion = await ask(quirks)
                if "thinks" in self._connections.known(target) or not starved(answer, call.request):
                    return completion
                if call.shown:
                    self._connections.learn(target, {"thinks"})
                    return completion
                try:
                    return (await ask(self._connections.known(target) | {"thinks"}))[1]
                except Failure as failure:
                    # A small context has no room for the larger cap.
                    if not failure.is_about_the_request:
                        raise
                    return completion
        except TimeoutError:
            if not timeout.expired():
                raise
            what = "gave no answer in" if started else "was busy with other calls for"
            detail = "did not finish in time" if call.shown else f"{what} {seconds:.3g} s"
            raise Failure("late", detail) from None

    async def _ask_with_retries(
        self,
        call: _Call,
        target: Target,
        show: OnText,
        timeout: asyncio.Timeout,
        retries: int,
        quirks: frozenset[Quirk],
    ) -> tuple[Answer, Completion]:
        """Asks again after a passing failure, or one that a quirk would explain."""
        failures = 0
        while True:
            try:
                return await self._send_metered(call, target, quirks, show)
            except Failure as failure:
                if call.shown:
                    raise
                if quirk := self._connections.suspect(target, call.request, failure, quirks):
                    quirks |= {quirk}
                    continue
                pause = max(failure.retry_after, random.uniform(0.2, 0.4) * 3**failures)
                left = (timeout.when() or 0) - asyncio.get_running_loop().time()
                if failures >= retries or not failure.passing or pause > min(left / 2, _LONGEST_PAUSE_S):
                    raise
            failures += 1
            await asyncio.sleep(pause)

    async def _send_metered(
        self, call: _Call, target: Target, quirks: frozenset[Quirk], show: OnText
    ) -> tuple[Answer, Completion]:
        """Sends one request. Its cost is reserved before, and recorded after, however it ends."""
        sent = adjust(call.request, quirks)
        # Input that is written to the provider's cache costs the most.
        most = Usage(sent.most_tokens, sent.max_tokens, 0, sent.most_tokens if sent.tools else 0)
        reservation = await self.spend.reserve(
            call.context.purpose, most.total, self._prices.cost(target, most)
        )
        started = time.monotonic()
        # A request that is given up on may still run to its end, and be charged for.
        usage, estimated = Usage(sent.likely_tokens, sent.max_tokens), True
        error = f"The call to {target.name} ran out of time or was cancelled."
        try:
            answer = await self._connections.send(target, call.request, quirks, show)
            written = answer.text + "".join(c["name"] + c["arguments"] for c in answer.calls)
            output = sent.max_tokens if answer.stop == "length" else estimate_tokens(written)
            usage, estimated, error = answer.usage or Usage(usage.input, output), not answer.usage, ""
        except Failure as failure:
            error = explain(target, failure, self._platform.mask)
            if failure.free:
                usage, estimated = Usage(), False
            raise
        finally:
            record = await self._settle(reservation, call, target, usage, estimated, error, started)
        return answer, Completion(
            text=answer.text,
            calls=answer.calls,
            stop=answer.stop,
            model=target.name,
            input_tokens=usage.input,
            output_tokens=usage.output,
            cost=record["cost"],
            opaque=answer.opaque,
        )

    async def _settle(
        self,
        reservation: Reservation,
        call: _Call,
        target: Target,
        usage: Usage,
        estimated: bool,
        error: str,
        started: float,
    ) -> ModelCall:
        """Records a call, and replaces its reservation with its real cost."""
        seconds, saves = time.monotonic() - started, call.tier == "cheap" and not error
        record: ModelCall = {
            "id": reservation.id,
            "at": self._platform.clock.now() - seconds,
            "tier": call.tier,
            "model": target.name,
            "purpose": call.context.purpose,
            "skill": call.context.skill,
            "trace_id": call.context.trace_id,
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "tokens": usage.total,
            "estimated": estimated,
            "cost": self._prices.cost(target, usage),
            "strong_cost": self._prices.cost(self._lineup.tiers["strong"][0], usage) if saves else None,
            "seconds": round(seconds, 3),
            "error": error,
        }
        # In a task of its own, so that neither a cancellation nor a store's failure loses anything.
        settling = self._platform.tasks.spawn("recording spend", self.spend.settle(reservation, record))
        await asyncio.wait([settling])
        return record

    def _cool(self, target: Target, failure: Failure) -> None:
        if failure.is_about_the_request:
            return
        whole_provider = failure.kind in ("unreachable", "late") or failure.status == 401
        self._failed_at[target.endpoint.provider if whole_provider else target.name] = (
            self._platform.clock.now()
        )

    def _cooling(self, target: Target) -> bool:
        failed_at = max(self._failed_at.get(name, 0) for name in (target.name, target.endpoint.provider))
        return self._platform.clock.now() - failed_at < COOL_DOWN_S


async def probe(env: Environment) -> list[Check]:
    """Makes one tiny call to each model of settings that are not yet in use. It needs no store, and records nothing."""
    settings = env.load(ModelSettings)
    lineup, connections, mask = Lineup(settings), Connections(), Mask()
    seconds = min(_CHECK_S, settings.deadline_s)
    _hide_keys(lineup, mask)

    async def ping(target: Target, quirks: frozenset[Quirk] = frozenset()) -> bool:
        try:
            return bool((await asyncio.wait_for(connections.send(target, _PING, quirks), seconds)).calls)
        except TimeoutError:
            raise ModelError(
                explain(target, Failure("late", f"gave no answer in {seconds:g} s"), mask)
            ) from None
        except Failure as failure:
            if not (quirk := connections.suspect(target, _PING, failure, quirks)):
                raise ModelError(explain(target, failure, mask)) from None
            return await ping(target, quirks | {quirk})

    try:
        return await _check_all(lineup, connections, ping)
    finally:
        await connections.close()


async def _check_all(
    lineup: Lineup, connections: Connections, ping: Callable[[Target], Awaitable[bool]]
) -> list[Check]:
    async def check(target: Target) -> Check:
        started, error, called_tool = time.monotonic(), "", False
        try:
            await connections.open(target.endpoint)
            started = time.monotonic()  # The SDK's import is not the model's time.
            called_tool = await ping(target)
        except ModelError as problem:
            error = str(problem)
        return {
            "model": target.name,
            "tiers": [tier for tier in TIERS if target in lineup.tiers[tier]],
            "local": target.local,
            "ok": not error,
            "called_tool": called_tool,
            "error": error,
            "seconds": round(time.monotonic() - started, 3),
        }

    return list(await asyncio.gather(*map(check, lineup.everything)))


def _open_embeddings(target: Target) -> Embeddings:
    from jingu.platform.models.embeddings import Embeddings

    return Embeddings(target)


def _hide_keys(lineup: Lineup, mask: Mask) -> None:
    for endpoint in lineup.endpoints.values():
        # Local servers are given a plain word such as "ollama" for a key, which prompts may well hold.
        if not (endpoint.local and endpoint.key.isalpha() and len(endpoint.key) < 12):
            mask.add(endpoint.key)
        if ":" in urlsplit(endpoint.url).netloc.rpartition("@")[0]:
            mask.add(endpoint.url)
