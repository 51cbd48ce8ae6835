"""Jingu: self-hosted skills that improve themselves, on evidence."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jingu.client import Client
    from jingu.notebooks import load_ipython_extension

__all__ = ["Client", "load_ipython_extension"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    # Sandbox workers import this package, so nothing heavy is loaded until it is asked for.
    if name not in __all__:
        raise AttributeError(f"module 'jingu' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("jingu.client" if name == "Client" else "jingu.notebooks"), name)
