"""The options that set a skill's settings, shared by `push` and `skills set`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import click

from jingu.cli.common import stacked
from jingu.cli.reading import read_json, text_of
from jingu.platform.errors import Invalid

_SWITCHES = click.Choice(["state", "files", "llm", "notify", "gate_gets"], case_sensitive=False)
_LISTS = ("hosts", "private_hosts", "methods", "secrets", "call")

settings_options = stacked(
    click.option("--description", help="What the skill does. By default, its docstring."),
    click.option(
        "--policy",
        type=click.Choice(["auto", "ask", "off"], case_sensitive=False),
        help="Whether a fix goes live unasked, waits for you, or is never tried.",
    ),
    click.option(
        "--private/--no-private", default=None, help="Keep its data from remote models and messages."
    ),
    click.option(
        "--timeout",
        "timeout_s",
        type=click.FloatRange(0, 1e6, min_open=True),
        metavar="SECONDS",
        help="For a run.",
    ),
    click.option("--project", help="The project it belongs to. Empty for none."),
    click.option("--allow", type=_SWITCHES, multiple=True, help="Grant this permission."),
    click.option("--deny", type=_SWITCHES, multiple=True, help="Take this permission away."),
    click.option("--host", "hosts", multiple=True, metavar="HOST", help="Let it reach this host."),
    click.option(
        "--private-host",
        "private_hosts",
        multiple=True,
        metavar="HOST",
        help="The same, on your own network.",
    ),
    click.option(
        "--method", "methods", multiple=True, metavar="METHOD", help="Allow more than GET and HEAD."
    ),
    click.option("--secret", "secrets", multiple=True, metavar="NAME", help="Let it send this secret."),
    click.option("--call", multiple=True, metavar="SKILL", help="Let it call this skill."),
    click.option(
        "--permissions", metavar="JSON|@FILE", help="Replace all its permissions. {} takes all away."
    ),
)


def settings_from(options: Mapping[str, Any], skill: Mapping[str, Any] | None) -> dict[str, Any]:
    """Returns the members to send. Grants are added to what `skill` has."""
    names = ("description", "policy", "private", "timeout_s", "project")
    body = {name: options[name] for name in names if options[name] is not None}
    if "timeout_s" in body and not body["timeout_s"] > 0:
        raise Invalid("--timeout must be a number of seconds.")
    if options["permissions"] is not None:
        granted = read_json(text_of(options["permissions"]), "--permissions")
        if not isinstance(granted, dict):
            raise Invalid('--permissions must be a JSON object, such as {"hosts": ["api.example.com"]}.')
    elif any(options[name] for name in (*_LISTS, "allow", "deny")):
        granted = dict(skill["permissions"]) if skill else {}
    else:
        return body
    for name in _LISTS:
        if options[name]:
            had = granted.get(name, [])
            granted[name] = [*(had if isinstance(had, list) else [had]), *options[name]]
    granted |= dict.fromkeys(options["allow"], True) | dict.fromkeys(options["deny"], False)
    return {**body, "permissions": granted}
