"""Ready-made skills. In `skills/`, each is a source that is only ever read as text, and a YAML file of cases."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from jingu.platform.errors import NotFound

SAMPLE_HOST = "example.com"
"""The host in the recordings of starters that take any URL. Their cases pass only while it is permitted."""
_WORDS = {"state": "its own state", "llm": "a model"}


@dataclass(frozen=True)
class Starter:
    name: str
    source: str
    cases: list[dict[str, Any]]
    permissions: dict[str, Any]
    private: bool
    any_url: bool
    """It takes a URL, so the owner chooses its hosts."""
    example: str
    """Arguments for `jingu run`."""

    @property
    def summary(self) -> str:
        entry = next(
            n for n in ast.parse(self.source).body if isinstance(n, ast.FunctionDef) and n.name == "run"
        )
        return (ast.get_docstring(entry) or "").partition("\n")[0]

    @property
    def needs(self) -> str:
        hosts = ["hosts you choose"] if self.any_url else self.permissions.get("hosts", [])
        others = [words for key, words in _WORDS.items() if key in self.permissions]
        return ", ".join(hosts + others) or "nothing"

    def command(self, name: str | None = None) -> str:
        return f"jingu run {name or self.name} {self.example}"


def starter_names() -> list[str]:
    found = (file.name for file in (files(__name__) / "skills").iterdir())
    return sorted(name.removesuffix(".yaml").replace("_", "-") for name in found if name.endswith(".yaml"))


def every_starter() -> list[Starter]:
    return [find_starter(name) for name in starter_names()]


def find_starter(name: str) -> Starter:
    import yaml

    canonical = name.strip().lower().replace("_", "-")
    if canonical not in starter_names():
        raise NotFound(f"There is no starter {name!r}. There are: {', '.join(starter_names())}.")
    folder, stem = files(__name__) / "skills", canonical.replace("-", "_")
    details = yaml.safe_load((folder / f"{stem}.yaml").read_text("utf-8"))
    any_url, permissions = details.get("any_url", False), details.get("permissions", {})
    return Starter(
        name=canonical,
        source=(folder / f"{stem}.py").read_text("utf-8"),
        cases=details["cases"],
        permissions={"hosts": [SAMPLE_HOST], **permissions} if any_url else permissions,
        private=details.get("private", False),
        any_url=any_url,
        example=details["example"],
    )
