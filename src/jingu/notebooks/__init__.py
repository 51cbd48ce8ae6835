"""Jingu in Jupyter: the magics and their widgets. All of it goes through the client."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Registers the magics, for `%load_ext jingu`. Nothing connects until one is used."""
    from jingu.notebooks.magics import SkillMagics

    if earlier := shell.magics_manager.registry.get(SkillMagics.__name__):
        earlier.detach()
    shell.register_magics(SkillMagics(shell))
