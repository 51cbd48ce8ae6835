"""Groups the requests that arrive while the database is busy into one round trip."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Request = TypeVar("Request")
Result = TypeVar("Result")


class Batcher(Generic[Request, Result]):
    """A request never joins a batch that has begun, so it sees all that was acknowledged before it."""

    def __init__(self, perform: Callable[[list[Request]], Awaitable[Sequence[Result]]]) -> None:
        """`perform` returns one result for each request. If it raises, every request of the batch does."""
        self._perform = perform
        self._waiting: list[tuple[Request, asyncio.Future[Result]]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, request: Request) -> asyncio.Future[Result]:
        done: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, done))
        self._task = self._task or asyncio.create_task(self._work())
        return done

    async def drain(self) -> None:
        if self._task:
            await self._task

    async def _work(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting, []
                try:
                    results = await self._perform([request for request, _ in batch])
                except Exception as error:  # noqa: BLE001 - everyone who waits must hear of it
                    for _, done in batch:
                        if not done.done():
                            done.set_exception(error)
                else:
                    for (_, done), result in zip(batch, results, strict=True):
                        if not done.done():
                            done.set_result(result)
        finally:
            self._task = None
