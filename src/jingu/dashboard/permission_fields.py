"""A skill's permissions as form fields, and back."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

LISTS = {
    "hosts": ("Hosts", "That it may reach, such as api.example.com"),
    "private_hosts": ("Private hosts", "Names that may resolve inside your own network"),
    "methods": ("Methods", "Besides GET and HEAD, such as POST"),
    "secrets": ("Secrets", "By name. The skill never sees their values"),
    "call": ("Other skills", "That ctx.call may invoke"),
}
SWITCHES = {
    "state": "Keep state between runs",
    "files": "Keep files",
    "llm": "Ask a model",
    "notify": "Send you messages",
    "gate_gets": "Let the gate make new GETs to its hosts",
}


def fill(permissions: Mapping[str, Any]) -> dict[str, str]:
    lists = {name: ", ".join(permissions.get(name, ())) for name in LISTS}
    return lists | {name: "on" if permissions.get(name) else "" for name in SWITCHES}


def read(form: Mapping[str, str]) -> dict[str, Any]:
    lists: dict[str, Any] = {name: re.findall(r"[^\s,，;]+", form.get(name, "")) for name in LISTS}
    return lists | {name: bool(form.get(name)) for name in SWITCHES}
