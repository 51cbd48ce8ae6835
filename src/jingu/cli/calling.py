"""The commands that start a run or wait for one: `run`, `script` and `wait`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, plain, say, stacked, working
from jingu.cli.reading import FILE, file_text, read_input
from jingu.cli.runs import find_run, schema_of
from jingu.client import ApiError, Client, Run, RunFailed
from jingu.client.files import is_stored_file, map_leaves
from jingu.client.folders import list_folder
from jingu.platform.errors import Invalid

_saving = stacked(
    click.option(
        "--output",
        "-o",
        "folder",
        type=click.Path(file_okay=False, path_type=Path),
        default=".",
        help="The folder for the files that it returns. By default, this one.",
    ),
    click.option("--overwrite", is_flag=True, help="Replace files there. Otherwise a new one gets a number."),
    json_option,
)
_no_wait = click.option("--no-wait", is_flag=True, help="Start it and print the run's id, for `jingu wait`.")


@click.command()
@click.argument("name")
@click.argument("pairs", nargs=-1, metavar="[PARAMETER=VALUE]...")
@click.option("--input", "whole", metavar="JSON|@FILE", help="All the parameters as one JSON object.")
@click.option("--version", type=click.IntRange(1), help="Run this version and not the live one.")
@_no_wait
@_saving
def run(
    name: str, pairs: tuple[str, ...], whole: str | None, version: int | None, no_wait: bool, **saving: Any
) -> None:
    """Call a skill. Its answer alone goes to standard output, and files in the answer are saved.

    A value is read as its parameter's type, so 007 stays text for a str, and a file parameter takes a path.
    @FILE is a file's text, @- is standard input, @@ is a leading @, and PARAMETER:=JSON is taken exactly as
    written. PARAMETER@=PATH sends a file to any input of a prompt, or with a key that cannot read the signature.

    \b
    Examples:
      jingu run shipping total=50
      jingu run summarise text=@notes.txt tags='["work"]' limit:=null
      jingu run merge sheets=may.xlsx sheets=june.xlsx --output reports
    """
    client = connect()
    try:
        schema = schema_of(client, name, version, "input")
    except ApiError as error:
        if error.status != 403:
            raise
        # A key may call a skill but not read it, so values are taken as they look.
        schema = {}
    given = read_input(schema, pairs, whole, client)
    if no_wait:
        return _show_started(client.start(name, given, version=version), saving["as_json"])
    try:
        with working(f"Running {name}"):
            done = client.invoke_with(name, given, version=version)
    except RunFailed as error:
        return _show_failure(error, saving["as_json"])
    return _show_answer(client, done, **saving)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("name")
@click.argument("path")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.option("--file", "files", type=FILE, multiple=True, help="Put this file in its working folder too.")
@click.option("--no-stdin", is_flag=True, help="Do not read standard input, even if it is a pipe.")
@_no_wait
@_saving
def script(
    name: str,
    path: str,
    arguments: tuple[str, ...],
    files: tuple[Path, ...],
    no_stdin: bool,
    no_wait: bool,
    **saving: Any,
) -> None:
    """Run a playbook's script. Its output and exit code are passed through, and what it writes is saved.

    Options for Jingu go before NAME, since all that follows PATH is the script's. An argument that names a
    file or folder here sends it.

    \b
    Examples:
      jingu script pdf scripts/extract.py report.pdf --pages 1-3
      cat rows.csv | jingu script --output charts plots scripts/plot.py
    """
    client = connect()
    args, sent = _with_local_files(arguments[1:] if arguments[:1] == ("--",) else arguments, files)
    if sent and not saving["as_json"]:
        say(f"Sending {views.some(list(sent))}.", "dim", err=True)
    stdin = "" if no_stdin or sys.stdin.isatty() else file_text(sys.stdin.buffer.read())
    try:
        with working(f"Running {path}"):
            done = client.run_script(name, path, args, stdin=stdin, files=sent, wait=not no_wait)
    except RunFailed as error:
        return _show_failure(error, saving["as_json"])
    return _show_started(done, saving["as_json"]) if no_wait else _show_answer(client, done, **saving)


@click.command()
@click.argument("run_id")
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Stop waiting after this long.")
@_saving
def wait(run_id: str, timeout: float | None, **saving: Any) -> None:
    """Wait for a run to end, then show its answer and save its files. RUN_ID may be `last`.

    \b
    Example:
      jingu wait "$(jingu run report month=5 --no-wait)"
    """
    client = connect()
    try:
        with working(f"Waiting for run {run_id}"):
            done = client.wait(find_run(client, run_id, None)["id"], timeout=timeout)
    except RunFailed as error:
        return _show_failure(error, saving["as_json"])
    return _show_answer(client, done, **saving)


def _with_local_files(arguments: Sequence[str], more: Sequence[Path]) -> tuple[list[str], dict[str, Path]]:
    """Return the arguments as the script must see them, and the files to send, by their paths for it."""
    args, sent = [], dict[str, Path]()

    def send(local: Path) -> str:
        outside = local.is_absolute() or ".." in local.parts
        place = Path(local.resolve().name) if outside else local
        for inner, file in (list_folder(local).files if local.is_dir() else {"": local}).items():
            if not (other := sent.setdefault((place / inner).as_posix(), file)).samefile(file):
                raise Invalid(f"{other} and {file} would have one name in the script's folder.")
        return place.as_posix()

    for file in more:
        send(file)
    for argument in arguments:
        option, equals, value = argument.partition("=") if argument.startswith("-") else ("", "", argument)
        # A folder elsewhere is not sent: `/` and `..` are as likely to be plain text.
        here = os.path.isdir(value) and not os.path.isabs(value) and ".." not in Path(value).parts
        args.append(option + equals + (send(Path(value)) if here or os.path.isfile(value) else value))
    return args, sent


def _show_started(started: Run, as_json: bool) -> None:
    views.report(as_json, started, started.id)
    if not as_json:
        say(f"Started. For its answer: jingu wait {started.id}", "dim", err=True)


def _show_failure(error: RunFailed, as_json: bool) -> None:
    if not as_json:
        _footnote(error.run)
    raise error


def _show_answer(client: Client, done: Run, folder: Path, overwrite: bool, as_json: bool) -> None:
    """Prints the answer with the paths of its saved files. Exits with a script's own exit code."""
    paths = client.save(done, folder, overwrite=overwrite)
    saved = {file["url"]: str(path) for file, path in zip(done.files, paths, strict=True)}
    if as_json:
        emit_json({**done, "saved": list(saved.values())} if saved else done)
    else:
        if done.is_script:
            for stream, text in ((sys.stdout, done.output["stdout"]), (sys.stderr, done.output["stderr"])):
                stream.write(plain(text) if stream.isatty() else text)
                stream.flush()
        else:
            shown = map_leaves(
                done.output, {}, lambda leaf, _: saved[leaf["url"]] if is_stored_file(leaf) else leaf
            )
            say(views.as_output(shown))
        if saved:
            say(f"Saved {views.some(list(saved.values()))}.", err=True)
        _footnote(done)
    if done.is_script and (code := done.output["exit_code"]):
        # A shell reports a signal as 128 and its number.
        raise click.exceptions.Exit(code if code > 0 else 128 - code)


def _footnote(done: Run) -> None:
    if not done.is_script:
        for text in (done.printed, (done.error or {}).get("traceback")):
            if text:
                say(text.removesuffix("\n"), err=True)
    for note in done.notes:
        say(f"Note: {note}", err=True)
    say(f"run {done.id} (version {done.version}, trace {done.trace_id})", "dim", err=True)
