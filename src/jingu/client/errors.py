"""What the client raises. Each message names its cause."""

from __future__ import annotations

from typing import Any


class ClientError(Exception):
    """The base of every error that the client raises."""


class Unreachable(ClientError):
    """No server answered."""


class ApiError(ClientError):
    """The server said no. `problem` is its whole RFC 9457 document."""

    def __init__(self, status: int, detail: str, problem: dict[str, Any]) -> None:
        super().__init__(status, detail, problem)
        self.status, self.detail, self.problem = status, detail, problem

    def __str__(self) -> str:
        return self.detail
