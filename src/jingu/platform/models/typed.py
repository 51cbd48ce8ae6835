"""Asks a model for a value of a Python type, and checks the answer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from jingu.platform.models.replies import read_json
from jingu.platform.models.schemas import strict
from jingu.platform.models.types import BadAnswer, Completion, Turn
from jingu.platform.values import clip

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")
_PROBLEMS_SHOWN = 5


@cache
def type_adapter(kind: Any) -> TypeAdapter[Any]:
    """Returns pydantic's validator for a type. Pydantic is loaded by the first call."""
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


async def typed_answer(output: type[T], chat: Callable[..., Awaitable[Completion]], prompt: str) -> T:
    """Calls `chat(turns, schema=...)`, and once more with what was wrong. Raises `BadAnswer`.

    An optional member that is wrong is left out, and so is a wrong item of a list that has right ones.
    """
    adapter: TypeAdapter[T] = type_adapter(output)  # type: ignore[arg-type]
    schema = strict(adapter.json_schema())
    turns: list[Turn] = [{"role": "user", "text": prompt}]
    first = await chat(turns, schema=schema)
    try:
        return _read(adapter, first)
    except BadAnswer as bad:
        if first.stop == "refusal":
            raise
        turns += [first.turn(), {"role": "user", "text": f"{bad} Answer again, with the JSON alone."}]
    return _read(adapter, await chat(turns, schema=schema))


def _read(adapter: TypeAdapter[T], completion: Completion) -> T:
    from pydantic import ValidationError

    if completion.stop == "refusal":
        raise BadAnswer("The model declined to answer.", completion.text)
    if completion.stop == "length":
        raise BadAnswer("The answer was too long, and was cut off.", completion.text)
    if (found := read_json(completion.text)) is None:
        raise BadAnswer("The answer holds no JSON object.", completion.text)
    try:
        return adapter.validate_python(found)
    except ValidationError as error:
        with suppress(ValidationError):
            return adapter.validate_python(_without(found, [e["loc"] for e in error.errors()]))
        problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:_PROBLEMS_SHOWN]]
        message = f"The answer does not fit the schema: {clip('; '.join(problems), 600)}."
        raise BadAnswer(message, completion.text) from error


def _without(found: dict[str, Any], places: list[tuple[int | str, ...]]) -> dict[str, Any]:
    kept = {name: value for name, value in found.items() if all(place[:1] != (name,) for place in places)}
    for name in found.keys() - kept.keys():
        if isinstance(found[name], list) and (name,) not in places:
            items = [v for n, v in enumerate(found[name]) if all(place[:2] != (name, n) for place in places)]
            kept |= {name: items} if items else {}
    return kept
