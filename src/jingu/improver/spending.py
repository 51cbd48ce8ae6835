"""The owner's budget for one attempt at improving a prompt or a playbook."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from jingu.evaluation.answers import Budget
from jingu.platform.context import CallContext
from jingu.platform.models import Completion, Models, Turn, estimate_tokens
from jingu.platform.models.spend import ModelCall, Spend
from jingu.platform.models.typed import typed_answer
from jingu.platform.settings import setting

T = TypeVar("T")


@dataclass(frozen=True)
class BudgetSettings:
    """Improving prompts"""

    calls: int = setting("JINGU_IMPROVE_CALLS", 1000, "The most model calls in one attempt.", least=1)
    usd: float = setting("JINGU_IMPROVE_USD", 1.0, "The most US dollars that one attempt may cost.")


class Price(NamedTuple):
    """What something takes of a budget."""

    calls: float = 0
    dollars: float = 0

    def times(self, number: float) -> Price:
        return Price(self.calls * number, self.dollars * number)


class OverBudget(Exception):
    """The message names the limit."""


@dataclass
class Spending(Budget):
    unpriced: bool = False
    """Some call's price is unknown."""
    reserved: Price = Price()  # noqa: RUF009 - a tuple
    """Kept for the test on the held-back cases."""
    _recorded: dict[str, float | None] = field(default_factory=dict)

    @property
    def cost(self) -> float | None:
        return None if self.unpriced else self.dollars_spent

    def affords(self, price: Price) -> float:
        """Returns how many times the price fits into what is neither spent nor reserved."""
        limits = (self.calls, self.dollars)
        taken = (self.calls_made + self.reserved.calls, self.dollars_spent + self.reserved.dollars)
        fits = zip(limits, taken, price, strict=True)
        return min(((a - b) / each for a, b, each in fits if a is not None and each), default=math.inf)

    async def catch_up(self, spend: Spend, trace_id: str) -> None:
        """Counts the attempt's calls that were made without this budget, as the judge's are."""
        cursor, new = None, list[ModelCall]()
        while True:
            page = await spend.calls(trace_id=trace_id, cursor=cursor)
            new += (unseen := [call for call in page.items if call["id"] not in self._recorded])
            if not (unseen and (cursor := page.next)):
                break
        self._recorded |= {call["id"]: call["cost"] for call in new if not call["error"]}
        self.calls_made = max(self.calls_made, len(self._recorded))
        self.dollars_spent = max(self.dollars_spent, sum(filter(None, self._recorded.values())))
        self.unpriced |= None in self._recorded.values()

    def describe(self) -> str:
        return (
            f"The budget of {self.calls:,} calls and ${self.dollars:g} "
            "(`jingu improve --calls N --usd N`, or JINGU_IMPROVE_CALLS and JINGU_IMPROVE_USD)"
        )

    async def ask_for(
        self, models: Models, context: CallContext, output: type[T], system: str, prompt: str, max_tokens: int
    ) -> T:
        """Asks the strong model as `Models.ask_for` does. Raises `OverBudget` unless the longest answer fits."""

        async def chat(turns: Sequence[Turn], **options: Any) -> Completion:
            sent = estimate_tokens(system + "".join(turn["text"] for turn in turns))
            most = await models.price("strong", 2 * sent, max_tokens, context.private)
            if self.affords(Price(1, most or 0)) < 1:
                raise OverBudget(f"{self.describe()} has no room for another proposal.")
            reply = await models.chat(
                context, "strong", system, turns, max_tokens=max_tokens, background=True, **options
            )
            self.calls_made += 1
            self.dollars_spent += reply.cost or 0
            self.unpriced |= reply.cost is None
            return reply

        return await typed_answer(output, chat, prompt)
