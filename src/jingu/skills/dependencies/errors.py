"""What can go wrong between a skill's imports and its environment."""

from __future__ import annotations

from jingu.platform.errors import Invalid, Unavailable


class UnknownImport(Invalid):
    """An import is not in the folder, the standard library or the table of well-known packages."""

    def __init__(self, message: str, modules: list[str]) -> None:
        super().__init__(message, modules=modules)
        self.modules = modules


class DependencyUnavailable(Invalid):
    """The index answered, and has no wheels that meet the requirements. The author must act."""


class InstallFailed(Unavailable):
    """The index, the disk or the deadline stopped an install. Trying again may work."""
