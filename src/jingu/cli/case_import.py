"""`jingu cases import`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, BinaryIO

import click

from jingu.cli.common import confirming, connect, emit_json, json_option, say, table, working
from jingu.cli.reading import given_encoding
from jingu.client import ApiError, Client, ClientError, Skill
from jingu.platform.errors import Invalid
from jingu.platform.values import count, dumps, fingerprint, show
from jingu.skills.outside_calls.calls import scenario_id
from jingu.skills.store.case_store import MAX_CASES, with_whole_numbers
from jingu.skills.test_cases.case_files import Options, Reading, read_cases
from jingu.skills.test_cases.cases import OUTCOMES
from jingu.skills.test_cases.untyped_answers import choose_reading, unclear_cases

_BATCH_BYTES = 1 << 20
_SHOWN = 20


@click.command("import")
@click.argument("skill")
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show how the file is read, and store nothing.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, to settle 1.234.")
@click.option(
    "--dates",
    type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
    help="The order of a date's parts, to settle 01/02/2024.",
)
@click.option("--encoding", help="The file's encoding, such as big5. By default it is detected.")
@click.option(
    "--blank-expected",
    type=click.Choice(["null", "text"]),
    help="A row with no outcome expects null, or empty text.",
)
@click.option("--text", multiple=True, metavar="COLUMN", help="Keep this column as text.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave this column out.")
@click.option("--replace", is_flag=True, help="Replace trusted cases that have other values, unasked.")
@json_option
def import_cases(
    skill: str, file: BinaryIO, dry_run: bool, replace: bool, as_json: bool, **options: Any
) -> None:
    """Add trusted cases from a CSV, TSV, JSONL or JSON file, or from - (standard input).

    The columns are the skill's parameters (or one `input` column of JSON), and `expected`, `raises` or
    `criteria`. Cells are typed by the skill's annotations. If any row is faulty, nothing is stored.

    \b
    Example:
      jingu cases import parse-price prices.csv --decimal , --dry-run
    """
    client = connect()
    view = client.skill(skill)
    name = view["name"]
    try:
        options["encoding"] = options["encoding"] or given_encoding()
        reading = _read(client, view, file.read(), Options(**options))
    except Invalid as error:
        raise click.ClickException(f"Nothing was imported.\n{error}") from None
    outcomes = _import_outcomes(client, name, reading.cases)
    if not dry_run:
        changed = [c for c, fate in zip(reading.cases, outcomes, strict=True) if fate == "replaced"]
        if changed and not replace:
            # Without `replace` the server refuses these whole, and names what they would replace.
            confirming(lambda yes: _send(client, name, changed, replace=yes), False, "--replace")
        with working(f"Importing {count(len(outcomes), 'case')}"):
            _send(
                client,
                name,
                [c for c, fate in zip(reading.cases, outcomes, strict=True) if fate != "unchanged"],
                replace=True,
            )
    totals = {fate: outcomes.count(fate) for fate in ("new", "replaced", "unchanged")}
    if as_json:
        emit_json(
            {"skill": name, "dry_run": dry_run, **totals, "notes": reading.notes, "cases": reading.cases}
        )
        return
    if dry_run:
        rows = [
            (show(case["input"], 80), outcome, show(case[outcome], 80))
            for case in reading.cases[:_SHOWN]
            for outcome in OUTCOMES
            if outcome in case
        ]
        table(("Input", "Outcome", "Value"), rows)
        if len(outcomes) > _SHOWN:
            say(f"And {len(outcomes) - _SHOWN:,} more. --json shows them all.")
    for note in reading.notes:
        say(note, "yellow")
    detail = ", ".join(f"{number:,} {fate}" for fate, number in totals.items() if number)
    say(f"{'Would import' if dry_run else 'Imported'} {count(len(outcomes), 'case')} into {name}: {detail}.")


def _read(client: Client, skill: Skill, data: bytes, options: Options) -> Reading:
    """Reads the file. With no return annotation, the skill's own answers settle whether `12345` is text."""
    takes, gives = skill.get("input_schema", {}), skill.get("output_schema", {})
    reading = read_cases(data, takes, gives, options)
    if gives or skill.kind != "code" or not (unclear := unclear_cases(reading)):
        return reading
    as_text = read_cases(data, takes, {"type": "string"}, options)
    if as_text.cases == reading.cases:
        return reading
    tried = client.preview(name=skill.name, cases=unclear, replace_cases=True).cases[: len(unclear)]
    return choose_reading(reading, as_text, [result["got"] for result in tried], options)


def _import_outcomes(client: Client, name: str, cases: list[dict[str, Any]]) -> list[str]:
    """Returns what storing each case would do. Stops if they would not all fit."""

    def scene(case: dict[str, Any]) -> str:
        input_ = with_whole_numbers(case["input"])
        return scenario_id(name, input_, case.get("calls", []), case.get("now"), case.get("seed"))

    def demand(case: dict[str, Any]) -> str:
        outcome = {key: case[key] for key in OUTCOMES if key in case}
        return fingerprint(with_whole_numbers(outcome), case.get("trusted", True))

    stored = {scene(case): demand(case) for case in client.cases(name)}
    outcomes = []
    for case in cases:
        old = stored.get(scene(case))
        outcomes.append("new" if old is None else "unchanged" if old == demand(case) else "replaced")
    if len(stored) + (new := outcomes.count("new")) > MAX_CASES:
        raise click.ClickException(
            f"Nothing was imported. A skill may have {MAX_CASES:,} active cases: {name} has {len(stored):,}, "
            f"and the file adds {new:,}. Shorten the file, or retire some."
        )
    return outcomes


def _send(client: Client, name: str, cases: list[dict[str, Any]], *, replace: bool) -> None:
    batches, done = list(_batches(cases)), 0
    while batches:
        batch = batches.pop(0)
        try:
            client.add_cases(name, batch, replace=replace)
        except ClientError as error:
            if isinstance(error, ApiError) and error.status == 413 and len(batch) > 1:
                batches[:0] = batch[: len(batch) // 2], batch[len(batch) // 2 :]
                continue
            if not done:
                raise
            raise click.ClickException(
                f"{error}\n{done:,} of {len(cases):,} cases were stored. Importing again adds only the rest."
            ) from None
        done += len(batch)


def _batches(cases: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Splits the cases into requests. The largest goes first, so that one too large stops the import at its start."""
    sized = [(len(dumps(case).encode()), case) for case in cases]
    if sum(size for size, _ in sized) > _BATCH_BYTES:
        sized.insert(0, sized.pop(max(range(len(sized)), key=lambda at: sized[at][0])))
    batch: list[dict[str, Any]] = []
    filled = 0
    for size, case in sized:
        if batch and filled + size > _BATCH_BYTES:
            yield batch
            batch, filled = [], 0
        batch.append(case)
        filled += size
    if batch:
        yield batch
