"""`jingu test`: a skill's cases, run against their recordings with no server and no network."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from jingu.cli.common import emit_json, json_option, say
from jingu.cli.offline import Suite, Tester
from jingu.cli.places import skill_folders
from jingu.cli.reading import FILE, read_cases
from jingu.client import ClientError
from jingu.platform.errors import Invalid, JinguError
from jingu.platform.values import count

_LABELS = {"passed": ("passed", "green"), "failed": ("FAILED", "red"), "unproven": ("not told", "yellow")}


@click.command("test")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--cases", "cases_file", type=FILE, help="More cases for one skill, as `push` takes them.")
@click.option("--strict", is_flag=True, help="Also exit with 1 if a case could not be told.")
@click.option(
    "--install", is_flag=True, help="Fetch the skills' dependencies into the cache. Needs a network."
)
@click.option("--verbose", "-v", is_flag=True, help="Also list the cases that pass.")
@json_option
def run_tests(
    paths: tuple[Path, ...],
    cases_file: Path | None,
    strict: bool,
    install: bool,
    verbose: bool,
    as_json: bool,
) -> None:
    """Run the cases of the skill folders under PATH against their recordings, with no server and no network.

    The sandbox and the comparison are the gate's. The exit status is 1 if a case fails, if a skill cannot be
    run, or if there is no case. A case that needs a model is reported as not told, and never as passed.

    \b
    Examples:
      jingu test
      jingu test skills/shipping --strict
      jingu test shipping.py --cases cases.json
    """
    found = [inner for path in paths or [Path()] for inner in list(skill_folders(path)) or [path]]
    if not (cases_file or any(path.is_file() or any(skill_folders(path)) for path in found)):
        raise Invalid("There is no skill folder here. To write one with its cases: jingu pull NAME --cases")
    if cases_file and len(found) > 1:
        raise click.UsageError("--cases is for one skill. Give its file or folder.")
    extra = read_cases(cases_file) if cases_file else []
    with Tester(install=install) as tester:
        reports = [_test(tester, path, extra, verbose, quiet=as_json) for path in found]
    totals = Counter(result["result"] for report in reports for result in report["results"])
    errors = sum(bool(report["error"]) for report in reports)
    if as_json:
        emit_json({"skills": reports, **{word: totals[word] for word in _LABELS}, "errors": errors})
    elif totals or errors:
        broken = f", {count(errors, 'skill')} could not be run" if errors else ""
        say(f"{_tally(totals)}{broken}.", "bold")
    else:
        say("There is no case to run. Add --cases FILE, or get the server's: jingu pull NAME --cases", "bold")
    if errors or totals["failed"] or not totals or (strict and totals["unproven"]):
        raise click.exceptions.Exit(1)


def _test(tester: Tester, path: Path, extra: list[Any], verbose: bool, *, quiet: bool) -> dict[str, Any]:
    name, results, error = str(path), [], ""
    notes: list[str] = []
    try:
        suite = Suite.read(path)
        name, suite.extra = suite.place.name or name, extra
        if suite.cases or extra:
            built = tester.build(suite)
            results = [tester.run(built, case) for case in built.cases]
            notes += filter(None, [tester.note])
        if suite.untrusted:
            notes.append(f"Left out {count(suite.untrusted, 'untrusted case')}, as the gate does.")
    except (JinguError, ClientError) as problem:
        error = str(problem)
    if not quiet:
        tally = _tally(Counter(result.result for result in results)) if results else "no cases"
        say(f"{name}: could not be run. {error}" if error else f"{name}: {tally}", "red" if error else None)
        for result in results:
            label, style = _LABELS[result.result]
            if result.result != "passed":
                say(f"  {label}  {result.input}: {result.explain()}", style)
            elif verbose:
                say(f"  {label}  {result.input}", style)
        for note in notes:
            say(f"  {note}", "dim")
    listed = [asdict(result) for result in results]
    return {"name": name, "path": str(path), "results": listed, "notes": notes, "error": error or None}


def _tally(totals: Counter[Any]) -> str:
    words = {"failed": "failed", "unproven": "could not be told"}
    return ", ".join(
        [f"{totals['passed']:,} passed", *(f"{totals[k]:,} {w}" for k, w in words.items() if totals[k])]
    )
