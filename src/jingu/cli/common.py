"""What every command shares: the client, `--json`, and printing that treats all text as text."""

from __future__ import annotations

import json
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import click

if TYPE_CHECKING:
    from rich.console import Console

    from jingu.client import Client

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# What a terminal would obey and not show: controls other than tab and line end, and changes of direction.
_UNSAFE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)")
_WANTS_JSON = "jingu.json"

replace_option = click.option(
    "--replace", is_flag=True, help="Replace a trusted case for this input unasked."
)
limit_option = click.option(
    "--limit", "-n", type=click.IntRange(1), default=20, show_default=True, help="How many to list."
)


def connect() -> Client:
    """Returns a client for the owner's server, closed when the command ends."""
    from jingu.client import Client

    client = Client()
    if context := click.get_current_context(silent=True):
        context.call_on_close(client.close)
    return client


def find(get: Callable[[str], T], name: str) -> T | None:
    """Call a client method such as `client.skill`, and return None if there is no such record."""
    from jingu.client import ApiError

    try:
        return get(name)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


def confirming(send: Callable[[bool], T], yes: bool, flag: str = "--yes") -> T:
    """Calls `send(yes)`. If the server wants a confirmation, asks at a terminal, and elsewhere names the flag."""
    from jingu.client import ApiError

    try:
        return send(yes)
    except ApiError as error:
        if yes or not error.problem.get("confirm"):
            raise
        if not sys.stdin.isatty() or wants_json(click.get_current_context()):
            error.detail += f" To go on, add {flag}."
            raise
        say(error.detail, err=True)
    click.confirm("Go on?", abort=True, err=True)
    return send(True)


def program() -> str:
    """Returns what to type in a shell to run this very Jingu."""
    script = (
        Path(sys.argv[0]) if Path(sys.argv[0]).name == "jingu" else Path(sys.executable).with_name("jingu")
    )
    if not script.is_file():
        return shlex.join([sys.executable, "-m", "jingu"])
    found = shutil.which("jingu")
    return "jingu" if found and script.samefile(found) else shlex.quote(str(script.absolute()))


def json_option(command: F) -> F:
    """Adds `--json`, passed as `as_json`. With it, an error is printed as a problem document."""

    def remember(context: click.Context, _: click.Parameter, value: bool) -> bool:
        context.meta[_WANTS_JSON] = value or wants_json(context)
        return wants_json(context)

    return click.option(
        "--json", "as_json", is_flag=True, is_eager=True, callback=remember, help="Answer in JSON."
    )(command)


def stacked(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Makes one decorator for several options and arguments, as if they were written above a command in this order."""

    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def wants_json(context: click.Context) -> bool:
    return bool(context.meta.get(_WANTS_JSON))


def plain(text: object) -> str:
    """Returns the text, with whatever a terminal would obey spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def emit_json(value: Any) -> None:
    text = json.dumps(value, ensure_ascii=not _is_utf8(sys.stdout), indent=2, default=str)
    _write(sys.stdout, _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def say(text: object = "", style: str | None = None, *, err: bool = False) -> None:
    """Prints a line, never wrapped. `style` is one of rich's, such as `bold red`."""
    stream = sys.stderr if err else sys.stdout
    if style:
        from rich.text import Text

        console = _console(stream)
        if console.color_system:
            console.print(Text(plain(text), style), soft_wrap=True)
            return
    _write(stream, plain(text))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table. None is an empty cell. Into a pipe, each row is one line."""
    from rich.table import Table
    from rich.text import Text

    cells = [
        ["" if cell is None else plain(" ".join(str(cell).splitlines())) for cell in row] for row in rows
    ]
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for index, column in enumerate(columns):
        # Ids, names and times are copied from here, so only the long columns give way.
        short = all(len(row[index]) <= 26 for row in cells if index < len(row))
        grid.add_column(Text(plain(column)), no_wrap=short, overflow="fold")
    for row in cells:
        grid.add_row(*map(Text, row))
    console = _console(sys.stdout)
    with console.capture() as captured:
        console.print(grid)
    _write(sys.stdout, "\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def working(label: str) -> Iterator[Callable[[str], None]]:
    """Shows a spinner and the time so far on stderr, if that is a terminal. Yields what changes the label."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    with Progress(
        SpinnerColumn("dots" if _is_utf8(sys.stderr) else "line"),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        console=_console(sys.stderr),
        transient=True,
        redirect_stdout=False,
    ) as progress:
        task = progress.add_task(plain(label), total=None)
        yield lambda text: progress.update(task, description=plain(text))


def _console(stream: TextIO) -> Console:
    from rich.console import Console

    width = None if stream.isatty() else 100_000
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def _is_utf8(stream: TextIO) -> bool:
    return (stream.encoding or "utf-8").lower().replace("-", "") == "utf8"


def _write(stream: TextIO, line: str) -> None:
    stream.write(line + "\n")
    stream.flush()
