"""`jingu secrets` and `jingu keys`."""

from __future__ import annotations

import sys

import click

from jingu.cli import views
from jingu.cli.common import connect, json_option, say
from jingu.cli.lazy import LazyGroup
from jingu.cli.local import Secrets, server_client
from jingu.cli.reading import ask, file_text
from jingu.platform.settings import Environment


@click.group(cls=LazyGroup, default="list")
def secrets() -> None:
    """Secrets that skills may send but never see. Works with or without a server running.

    \b
    Example:
      jingu secrets set WEATHER_KEY --host api.example.com
    """


def _vault() -> Secrets:
    env = Environment.discover()
    return Secrets(env, server_client(env))


# Extra words are taken and refused here, since click's own refusal would print them, and they may be the secret.
@secrets.command("set", context_settings={"allow_extra_args": True})
@click.argument("name")
@click.option("--host", "hosts", multiple=True, metavar="HOST", help="Where it may be sent. Repeatable.")
@click.option(
    "--send-as", default="bearer", show_default=True, help="bearer, basic, url, header:NAME or query:NAME."
)
@json_option
@click.pass_context
def set_secret(
    context: click.Context, name: str, hosts: tuple[str, ...], send_as: str, as_json: bool
) -> None:
    """Store a secret, typed at a hidden prompt or piped in.

    With no --host it is one of Jingu's own settings, such as OPENAI_API_KEY, and no skill can send it.

    \b
    Examples:
      jingu secrets set WEATHER_KEY --host api.example.com --send-as query:key
      jingu secrets set OPENAI_API_KEY < key.txt
    """
    if context.args or "=" in name:
        raise click.UsageError(
            "Give the name alone, and type the value or pipe it in. Arguments stay in your shell's history."
        )
    value = ask(f"Value of {name}", hidden=True) if sys.stdin.isatty() else file_text(sys.stdin.buffer.read())
    vault = _vault()
    secret = vault.set(name, value, hosts, send_as)
    if hosts:
        then = f"for {', '.join(secret['hosts'])}. To let a skill send it: jingu skills set SKILL --secret {name}"
    else:
        then = "as a setting, which no skill can send." + (
            " Restart the server to use it." * bool(vault.client)
        )
    views.report(as_json, secret, f"Stored {secret['name']} {then}")


@secrets.command("list")
@json_option
def list_secrets(as_json: bool) -> None:
    """List the secrets' names and hosts. Values are never shown.

    \b
    Example:
      jingu secrets list
    """
    columns: views.Columns = {
        "Name": lambda s: s["name"],
        "Hosts": lambda s: ", ".join(s["hosts"]) or "(a setting)",
        "Sent as": lambda s: s["send_as"] if s["hosts"] else "",
        "Set": lambda s: views.when(s["at"]),
    }
    views.listing(as_json, _vault().all(), columns, "There are no secrets.")


@secrets.command()
@click.argument("name")
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a secret.

    \b
    Example:
      jingu secrets delete WEATHER_KEY
    """
    _vault().delete(name)
    views.report(as_json, {"name": name, "deleted": True}, f"Deleted {name}.")


@click.group(cls=LazyGroup, default="list")
def keys() -> None:
    """Keys that let another program call named skills, and nothing else.

    \b
    Example:
      jingu keys create shop shipping
    """


@keys.command()
@click.argument("name")
@click.argument("skills", nargs=-1, metavar="SKILL...")
@click.option("--skill", "more", multiple=True, hidden=True)
@json_option
def create(name: str, skills: tuple[str, ...], more: tuple[str, ...], as_json: bool) -> None:
    """Make a key. Its token alone goes to standard output, and is shown only once.

    \b
    Example:
      jingu keys create shop shipping tax
    """
    if not (named := [*skills, *more]):
        raise click.UsageError("Name the skills that the key may call.")
    key = connect().create_key(name, named)
    views.report(as_json, key, key["token"])
    if not as_json:
        say(f"The key {key['name']} may call {', '.join(key['skills'])}. It is not shown again.", err=True)


@keys.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """List the keys.

    \b
    Example:
      jingu keys list
    """
    columns: views.Columns = {
        "Name": lambda k: k["name"],
        "Skills": lambda k: ", ".join(k["skills"]),
        "Made": lambda k: views.when(k["at"]),
    }
    views.listing(as_json, connect().keys(), columns, "There are no keys.")


@keys.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Revoke a key, at once.

    \b
    Example:
      jingu keys revoke shop
    """
    connect().revoke_key(name)
    views.report(as_json, {"name": name, "revoked": True}, f"Revoked {name}.")
