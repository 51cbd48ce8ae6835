"""What a candidate needs beyond the live version: permissions, dependencies, or the `full` runtime."""

from __future__ import annotations

from typing import Any, cast

from jingu.platform.network.hosts import Host
from jingu.platform.network.web import parse_url
from jingu.skills.outside_calls.calls import missing_grant
from jingu.skills.outside_calls.permissions import READ_METHODS, missing_http_grant, with_permissions
from jingu.skills.records import Call, Needs, Permissions

_NOUNS = {"hosts": "the host", "methods": "the method", "secrets": "the secret", "call": "calling the skill"}


def no_needs() -> Needs:
    return Needs(permissions={}, dependencies=[], uninstalled=[], full=False)


def missing_permissions(permissions: Permissions, calls: list[Call]) -> Permissions:
    """Returns the least permissions that would allow those of the calls that were refused."""
    missing: Permissions = {}
    for call in calls:
        refused = "error" in call and call["error"]["type"] == "PermissionError"
        if refused and missing_grant(permissions, call["capability"], call["args"]):
            missing = with_permissions(missing, _permissions_for(permissions, call))
    return without_permissions(missing, permissions)


def _permissions_for(permissions: Permissions, call: Call) -> Permissions:
    capability, args = call["capability"], call["args"]
    if capability == "call":
        return {"call": [args["skill"]]}
    if capability != "http":
        return cast(Permissions, {capability: True})
    url, needed = parse_url(args["url"]), Permissions()
    host, port = url.raw_host.decode().rstrip("."), url.port or (443 if url.scheme == "https" else 80)
    if missing_http_grant(permissions, "GET", host, port):
        needed["hosts"] = [str(Host(host, url.port))]
    if args["method"] not in READ_METHODS:
        needed["methods"] = [args["method"]]
    if secret := args.get("secret"):
        needed["secrets"] = [secret.upper()]
    return needed


def without_permissions(permissions: Permissions, removed: Permissions) -> Permissions:
    gone: dict[str, Any] = dict(removed)
    left = {
        key: [item for item in value if item not in gone.get(key, ())]
        if isinstance(value, list)
        else value and not gone.get(key)
        for key, value in permissions.items()
    }
    return cast(Permissions, {key: value for key, value in left.items() if value})


def describe_permissions(permissions: Permissions) -> list[str]:
    phrases = []
    for key, value in permissions.items():
        if isinstance(value, list):
            phrases += [f"{_NOUNS.get(key, key)} {item}" for item in value]
        else:
            phrases.append(f"`{key}`")
    return phrases


def describe_needs(needs: Needs) -> str:
    """Returns a phrase that names each need, or ''."""
    phrases = []
    if permissions := describe_permissions(needs["permissions"]):
        phrases.append(f"a new permission ({', '.join(permissions)})")
    if needs["dependencies"]:
        phrases.append(f"a new dependency ({', '.join(needs['dependencies'])})")
    if needs["full"]:
        phrases.append("the full runtime, which has no language wall")
    return " and ".join(phrases)
