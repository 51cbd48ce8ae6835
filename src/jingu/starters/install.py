"""Installs a starter over REST, as anyone publishes a skill."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from jingu.client import ApiError, Client
from jingu.platform.network.hosts import parse_host
from jingu.starters import SAMPLE_HOST, Starter


@dataclass(frozen=True)
class Installed:
    name: str
    state: Literal["installed", "already installed", "kept"]
    detail: str


def read_hosts(given: Iterable[str]) -> list[str]:
    """Parses hosts or pasted URLs, given singly or separated by commas."""
    parts = (part for text in given for part in ([text] if "://" in text else text.split(",")))
    return [str(parse_host(part)) for part in parts if part.strip()]


def install_starter(
    client: Client, starter: Starter, hosts: Sequence[str] = (), name: str | None = None
) -> Installed:
    """Publishes a starter. If a skill has that name already, it is kept, and may only gain `hosts`."""
    name, hosts = name or starter.name, hosts if starter.any_url else ()
    permissions = dict(starter.permissions)
    if hosts:
        permissions["hosts"] = [*permissions["hosts"], *hosts]
    try:
        client.publish(
            name=name,
            source=starter.source,
            cases=starter.cases,
            permissions=permissions,
            private=starter.private,
            base_version=0,
        )
    except ApiError as error:
        if error.status != 409:
            raise
        return _keep_existing(client, starter, hosts, name)
    if starter.any_url and not hosts:
        alias = "" if name == starter.name else f" --as {name}"
        return Installed(
            name, "installed", f"Allow a host: jingu starters install {starter.name}{alias} --host HOST"
        )
    return Installed(name, "installed", f"Try: {starter.command(name)}")


def _keep_existing(client: Client, starter: Starter, hosts: Sequence[str], name: str) -> Installed:
    skill = client.request("GET", f"/skills/{name}")
    same, notes = skill.get("source") == starter.source, []
    if not same:
        notes.append(
            f"Version {skill['version']}, by {skill['version_author']}, differs from the starter. "
            "To have both, install with --as NAME."
        )
    if skill["status"] != "active":
        notes.append(f"It is {skill['status']}.")
    allowed = skill["permissions"].get("hosts", [])
    added = [host for host in dict.fromkeys(hosts) if host not in allowed]
    if added:
        # An unrelated skill that happens to have this name must not gain permissions.
        if same or SAMPLE_HOST in allowed:
            client.configure(name, permissions={**skill["permissions"], "hosts": allowed + added})
            notes.append(f"It may now reach {', '.join(added)}.")
        else:
            notes.append("Its hosts are left as they were.")
    return Installed(name, "already installed" if same else "kept", " ".join(notes))
