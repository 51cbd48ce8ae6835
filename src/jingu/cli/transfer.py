"""`jingu import` and `jingu export`."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jingu.cli.common import connect, emit_json, json_option, say
from jingu.platform.errors import Invalid

if TYPE_CHECKING:
    from jingu.skills.transfer.importer import Existing
    from jingu.skills.transfer.report import Outcome

_STYLES = {"created": "green", "updated": "green", "exported": "green", "skipped": "yellow", "failed": "red"}


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--existing",
    type=click.Choice(["skip", "replace", "rename"], case_sensitive=False),
    default="skip",
    show_default=True,
    help="What to do when a different skill of the same name is already there.",
)
@click.option("--grant/--no-grant", default=None, help="Grant the permissions that skills ask for, or none.")
@click.option("--follow-links", is_flag=True, help="Also take what links outside the folder lead to.")
@click.option(
    "--force", is_flag=True, help="Replace a source even if the new one fails cases or lacks a fix."
)
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@json_option
def import_(
    paths: tuple[Path, ...],
    existing: Existing,
    grant: bool | None,
    follow_links: bool,
    force: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Bring skills in from a SKILL.md, a folder tree or a zip, with their references, scripts and assets.

    Importing the same thing again changes nothing. The exit status is 1 if a skill did not arrive whole.

    \b
      jingu import ~/Downloads/skills.zip
      jingu import ./skills --existing replace
    """
    from jingu.skills.transfer.importer import Importer
    from jingu.skills.transfer.packages import find_skills

    def consent(name: str, permissions: dict[str, Any]) -> bool:
        if grant is not None or as_json or dry_run or not sys.stdin.isatty():
            return bool(grant)
        say(f"{name} asks for these permissions:", "bold", err=True)
        for key, value in permissions.items():
            say(f"  {key}: {json.dumps(value, ensure_ascii=False)}", err=True)
        return click.confirm("Grant them?", err=True)

    with ExitStack() as stack:
        found = [stack.enter_context(find_skills(path, follow_links=follow_links)) for path in paths]
        packages = [package for each in found for package in each.packages]
        skipped = [{"path": path, "reason": reason} for each in found for path, reason in each.skipped]
        followed = [{"path": path, "to": to} for each in found for path, to in each.followed]
        if not as_json:
            for link in followed:
                say(f"Following the link {link['path']} to {link['to']}")
            for item in skipped:
                say(f"Left out {item['path']}: {item['reason']}.", "dim")
        if not packages:
            raise Invalid(f"There is no SKILL.md to import in {', '.join(map(str, paths))}.", skipped=skipped)
        importer = Importer(connect(), consent, existing=existing, force=force, dry_run=dry_run)
        extra = {"skipped": skipped, "followed": followed, "dry_run": dry_run}
        _report(importer.run(packages), as_json, extra)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--overwrite", is_flag=True, help="Replace files there that differ.")
@click.option("--archived", is_flag=True, help="Also export archived skills.")
@click.option("--private", is_flag=True, help="Also write cases that hold private runs or credentials.")
@json_option
def export(
    folder: Path, names: tuple[str, ...], overwrite: bool, archived: bool, private: bool, as_json: bool
) -> None:
    """Write the named skills, or all, into FOLDER in the Agent Skills format, with their files and cases.

    \b
      jingu export ./skills
      jingu export ./skills word-count --overwrite
    """
    from jingu.skills.transfer.exporter import export_skills

    _report(
        export_skills(connect(), folder, names, overwrite=overwrite, archived=archived, private=private),
        as_json,
        {},
    )


def _report(outcomes: Iterable[Outcome], as_json: bool, extra: dict[str, Any]) -> None:
    done = []
    for outcome in outcomes:
        done.append(outcome)
        if not as_json:
            say(f"{outcome.result:<9}  {outcome.name}  ({outcome.path})", _STYLES.get(outcome.result))
            left_out = [f"Left out {item['path']}: {item['reason'].rstrip('.')}." for item in outcome.skipped]
            for line in (*outcome.notes, *left_out):
                say(f"{'':<11}{line}")
    if as_json:
        emit_json({"skills": [asdict(outcome) for outcome in done], **extra})
    else:
        totals = ", ".join(f"{n:,} {result}" for result, n in Counter(o.result for o in done).items())
        trial = " This was a dry run: nothing changed." if extra.get("dry_run") else ""
        say(f"{totals or 'There are no skills'}.{trial}", "bold")
    if any(outcome.incomplete for outcome in done):
        raise click.exceptions.Exit(1)
