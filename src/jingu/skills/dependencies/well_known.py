"""Looks imports up in the table of well-known packages, the only ones that are installed unasked."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Collection, Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("well_known.toml").read_text(encoding="utf-8"))


@cache
def _packages() -> dict[str, list[str]]:
    table = _table()
    packages = {module: [module] for module in table["same_name"].split()}
    for module, named in table["other_name"].items():
        packages[module] = [named] if isinstance(named, str) else named
    return packages


def packages_for(module: str) -> list[str]:
    """Returns the packages that provide a dotted name, the one to install first. Empty if it is unknown."""
    while module and module not in _packages():
        module = module.rpartition(".")[0]
    return _packages().get(module, [])


def is_well_known(package: str) -> bool:
    """Tells whether the table names a package."""
    groups = (*_packages().values(), *_table()["companions"].values())
    names = {canonicalize_name(Requirement(named).name) for group in groups for named in group}
    return canonicalize_name(package) in names


def is_large(module: str) -> bool:
    """Tells whether the module's package is too large to install for code that can do without it."""
    return module.partition(".")[0] in _table()["large"].split()


def companions(roots: Collection[str], code: str) -> Iterator[str]:
    """Yields the packages that these libraries load by themselves when the code uses them as it does."""
    for root, patterns in _table()["companions"].items():
        if root in roots:
            yield from (package for package, pattern in patterns.items() if re.search(pattern, code))
