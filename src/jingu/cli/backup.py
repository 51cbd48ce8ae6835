"""`jingu backup` and `jingu restore`. They open the data folder and the store, beside any server."""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jingu.cli.common import emit_json, json_option, say, working
from jingu.platform.clock import iso
from jingu.platform.settings import Environment, Settings
from jingu.platform.values import count

if TYPE_CHECKING:
    from jingu.platform.backups.archive import Manifest


@click.command()
@click.argument("path", required=False, type=click.Path())
@click.option("--encrypt", is_flag=True, help="Ask for a passphrase, unless JINGU_BACKUP_PASSPHRASE is set.")
@json_option
def backup(path: str | None, encrypt: bool, as_json: bool) -> None:
    """Save the whole installation in one file, while it serves.

    PATH is a new file or a folder; by default, `backups` in the data folder. The file holds the owner's
    token and the vault key, so encrypt it or keep it as safe as the server.

    \b
    Example:
      jingu backup /mnt/backups/
    """
    from jingu.platform.backups.backup import back_up, backup_name

    env = _environment()
    passphrase = _passphrase(env, ask=encrypt, twice=True)
    if encrypt and not passphrase:
        raise click.UsageError(
            "--encrypt needs a passphrase. Set JINGU_BACKUP_PASSPHRASE, or use a terminal."
        )
    target = Path(path) if path else env.home / "backups"
    if not path or path.endswith("/") or target.is_dir():
        target = backup_name(target, ending="zip.enc" if passphrase else "zip")
    with working("Backing up"):
        manifest = asyncio.run(back_up(env, target, passphrase))
    if as_json:
        file = {"path": str(target.absolute()), "bytes": target.stat().st_size, "encrypted": bool(passphrase)}
        emit_json({**file, **_summary(manifest)})
        return
    say(f"Saved{', encrypted' if passphrase else ''} and checked {_contents(manifest)}: {target}")
    if outside := manifest["outside_settings"]:
        say(f"Set outside the data folder, and so not saved: {', '.join(outside)}", "yellow", err=True)


@click.command()
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace what is there, after backing that up.")
@click.option("--to", metavar="STORE", help="`sqlite` or a MongoDB URL. By default, the store now in use.")
@click.option("--check", is_flag=True, help="Only check that the backup is whole.")
@json_option
def restore(path: Path, replace: bool, to: str | None, check: bool, as_json: bool) -> None:
    """Restore a backup, onto SQLite or MongoDB, whichever it came from.

    A server that is running on the data folder steps aside, and carries on with the restored data.

    \b
    Example:
      jingu restore jingu-20270104T091000Z.zip --replace --to mongodb://db.example.com/jingu
    """
    from jingu.platform.backups import backup as backups
    from jingu.platform.backups.archive import open_archive
    from jingu.platform.backups.encryption import is_encrypted

    if to is not None and to.lower() != "sqlite" and not to.startswith(("mongodb://", "mongodb+srv://")):
        raise click.BadParameter("It is `sqlite`, or a URL that starts with mongodb://.", param_hint="--to")
    env = Environment.discover() if check else _environment()
    passphrase = _passphrase(env, ask=is_encrypted(path))
    if check:
        with working("Checking"), open_archive(path, passphrase, env.home) as archive:
            manifest = archive.manifest
        if as_json:
            emit_json(_summary(manifest))
        else:
            say(f"The backup is whole: {_contents(manifest)}, as of {iso(manifest['at'])}.")
        return
    url = "" if to and to.lower() == "sqlite" else to
    with working("Restoring"):
        done = asyncio.run(backups.restore(env, path, replace=replace, to=url, passphrase=passphrase))
    if as_json:
        replaced = str(done.replaced) if done.replaced else None
        emit_json(
            {**_summary(done.manifest), "store": done.store, "replaced": replaced, "warnings": done.warnings}
        )
        return
    say(f"Restored and checked {_contents(done.manifest)}, as of {iso(done.manifest['at'])}.")
    say(
        f"The data folder is {env.home}, and the store is {'SQLite' if done.store == 'sqlite' else 'MongoDB'}."
    )
    if done.replaced:
        say(f"What was there before is in {done.replaced}")
    for warning in done.warnings:
        say(warning, "yellow", err=True)


def _environment() -> Environment:
    env = Environment.discover()
    if url := env.get("JINGU_URL"):
        say(f"This acts on {env.home}. If {url} is another machine, run it there.", "yellow", err=True)
    return env


def _passphrase(env: Environment, *, ask: bool, twice: bool = False) -> str:
    passphrase = env.load(Settings).backup_passphrase
    if ask and not passphrase and sys.stdin.isatty():
        passphrase = click.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True)
    return passphrase.strip()


def _summary(manifest: Manifest) -> dict[str, Any]:
    return {
        "format": manifest["format"],
        "at": manifest["at"],
        "store": manifest["store"],
        "documents": sum(saved["documents"] for saved in manifest["collections"].values()),
        "files": sum("sha256" in file for file in manifest["files"]),
        "outside_settings": manifest["outside_settings"],
    }


def _contents(manifest: Manifest) -> str:
    summary = _summary(manifest)
    return f"{count(summary['documents'], 'record')} and {count(summary['files'], 'file')}"
