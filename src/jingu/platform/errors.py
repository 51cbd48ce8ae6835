"""The errors that services raise, sorted by who must act. Each message names its cause.

JinguError
    the caller:    Malformed, Unauthorized, Forbidden, NotFound, Conflict, TooLarge, Invalid
    nobody, wait:  Overloaded
    the operator:  Unavailable, Misconfigured
"""

from __future__ import annotations

from typing import Any


class JinguError(Exception):
    """`status` is the HTTP status; `extra` becomes members of the problem document."""

    status = 500

    def __init__(self, message: str, **extra: Any) -> None:
        super().__init__(message)
        self.extra = extra


class Malformed(JinguError):
    status = 400


class Unauthorized(JinguError):
    status = 401


class Forbidden(JinguError):
    status = 403


class NotFound(JinguError):
    status = 404


class Conflict(JinguError):
    status = 409


class TooLarge(JinguError):
    status = 413


class Invalid(JinguError):
    status = 422


class Overloaded(JinguError):
    status = 429


class Unavailable(JinguError):
    status = 503


class Misconfigured(JinguError):
    status = 503
