"""`jingu skills`."""

from __future__ import annotations

from typing import Any

import click

from jingu.cli import views
from jingu.cli.checkouts import version_diff
from jingu.cli.common import connect, emit_json, json_option, say
from jingu.cli.lazy import LazyGroup
from jingu.cli.options import settings_from, settings_options
from jingu.cli.views import Record
from jingu.platform.values import show
from jingu.sandbox.schema import wanted


@click.group(cls=LazyGroup, default="list")
def skills() -> None:
    """List, show and manage skills.

    \b
    Examples:
      jingu skills
      jingu skills shipping
      jingu skills set shipping --policy ask
    """


@skills.command("list")
@click.argument("name", required=False)
@click.option("--status", type=click.Choice(["active", "disabled", "archived"], False))
@click.option("--kind", type=click.Choice(["code", "playbook", "prompt"], False))
@json_option
@click.pass_context
def list_skills(context: click.Context, /, name: str | None, as_json: bool, **filters: Any) -> None:
    """List the skills that are not archived, or show the one named.

    \b
    Example:
      jingu skills list --status archived
    """
    if name is not None:
        context.invoke(show_skill, name=name, as_json=as_json)
        return
    columns: views.Columns = {
        "Name": lambda s: s["name"],
        "Kind": lambda s: s["kind"],
        "Version": lambda s: f"{s['version']} by {s['version_author']}",
        "Status": lambda s: s["status"] + (", fix proposed" if s["proposal"] else ""),
        "Description": lambda s: views.first_line(s["description"]),
    }
    none = "There are no such skills. Publish one with `jingu push FILE`."
    views.listing(as_json, connect().skills(**filters), columns, none)


@skills.command("show")
@click.argument("name")
@json_option
def show_skill(name: str, as_json: bool) -> None:
    """Show a skill's settings and its live text.

    \b
    Example:
      jingu skills show shipping
    """
    skill = connect().skill(name)
    if as_json:
        emit_json(skill)
        return
    _describe(skill)
    say("\n" + skill.text.removesuffix("\n"))


@skills.command()
@click.argument("name")
@click.argument("number", type=click.IntRange(1), required=False)
@json_option
def versions(name: str, number: int | None, as_json: bool) -> None:
    """List a skill's versions, or show one and how it differs from the live one.

    \b
    Example:
      jingu skills versions shipping 1
    """
    client = connect()
    skill = client.skill(name)
    if number is None:
        columns: views.Columns = {
            "Version": lambda v: f"{v['number']}{' (live)' if v['number'] == skill['version'] else ''}",
            "When": lambda v: views.when(v["at"]),
            "Author": lambda v: v["author"],
            "Parent": lambda v: v["parent"],
            "Change": lambda v: v["change"],
        }
        views.listing(as_json, client.versions(name), columns, "")
        return
    version, live = client.version(name, number), client.version(name, skill["version"])
    views.report(as_json, version, version.text.removesuffix("\n"))
    if not as_json and (changed := version_diff(client, live, version)):
        say(f"\nFrom the live version {skill['version']} (-) to this one (+):", "bold", err=True)
        views.diff(changed, err=True)


@skills.command()
@click.argument("name")
@click.argument("number", type=click.IntRange(1))
@json_option
def restore(name: str, number: int, as_json: bool) -> None:
    """Make any version live again.

    \b
    Example:
      jingu skills restore shipping 1
    """
    skill = connect().restore(name, number)
    lines = [f"Version {skill['version']} of {skill['name']} is live.", *skill["published"]["notes"]]
    views.report(as_json, skill, "\n".join(lines))


def _status_command(verb: str, status: str, summary: str) -> None:
    @skills.command(verb, help=f"{summary}\n\n\b\nExample:\n  jingu skills {verb} shipping")
    @click.argument("name")
    @json_option
    def command(name: str, as_json: bool) -> None:
        skill = connect().configure(name, status=status)
        views.report(as_json, skill, f"{skill['name']} is {status}.")


_status_command("disable", "disabled", "Stop a skill from running.")
_status_command("enable", "active", "Let a disabled or archived skill run again.")
_status_command("archive", "archived", "Stop a skill and hide it. Nothing is erased.")


@skills.command("set")
@click.argument("name")
@settings_options
@json_option
def set_settings(name: str, as_json: bool, **options: Any) -> None:
    """Change a skill's settings and permissions.

    \b
    Example:
      jingu skills set weather --host api.example.com --secret WEATHER_KEY --timeout 20
    """
    client = connect()
    if not (body := settings_from(options, client.skill(name))):
        raise click.UsageError("Give at least one setting, such as --policy ask.")
    skill = client.configure(name, **body)
    return emit_json(skill) if as_json else _describe(skill)


def _describe(skill: Record) -> None:
    schema = skill.get("input_schema", {})
    takes = [
        f"{name}: {wanted(kind)}{'' if name in schema.get('required', ()) else ' (optional)'}"
        for name, kind in schema.get("properties", {}).items()
    ]
    say(f"{skill['name']}, version {skill['version']} by {skill['version_author']}", "bold")
    views.fields(
        {
            "Description": skill["description"],
            "Kind": skill["kind"],
            "Status": skill["status"] + (", private" if skill["private"] else ""),
            "Policy": skill["policy"],
            "Takes": "\n".join(takes),
            "Runtime": "" if skill["kind"] == "prompt" else skill["runtime"],
            "Dependencies": ", ".join(skill["dependencies"]),
            "Files": views.some([skill["main"], *(file["path"] for file in skill["files"])], 100),
            "Permissions": show(skill["permissions"], 4000) if skill["permissions"] else "none",
            "Time limit": f"{skill['timeout_s']:g} s" if skill["timeout_s"] else "",
            "Project": skill["project"],
            "Live change": skill["change"] and f"jingu changes {skill['change']}",
            "Proposal": skill["proposal"] and f"jingu changes {skill['proposal']}",
        }
    )
