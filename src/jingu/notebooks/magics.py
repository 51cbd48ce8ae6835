"""`%%skill`, `%%prompt` and `%skill`."""

from __future__ import annotations

import importlib.util
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell
from IPython.core.magic import Magics, cell_magic, line_cell_magic, magics_class, no_var_expand
from IPython.core.magic_arguments import MagicArgumentParser
from IPython.display import display
from traitlets import Unicode

from jingu.client import Client, ClientError
from jingu.client.frames import is_frame
from jingu.client.markup import badge, div, mono, note, page, table, ticked
from jingu.client.values import count, printable, show
from jingu.notebooks.cell import write_cell
from jingu.notebooks.draft import Draft, Options

if TYPE_CHECKING:
    from jingu.notebooks.widgets.base import Panel

_MAX_ROWS = 100
_NAMED = ("load", "form", "chart")
_COMMANDS = ("list", *_NAMED, "eval", "runs", "changes", "decisions")
_HELP = """\
%%skill NAME [--publish] [--force] [--base N] [--replace N] [--cases FRAME] [--try]
    Tries the cell in the sandbox, against its cases and stored runs, and shows what would change.
    --publish    publish it too, without a click
    --force      even if it fails cases
    --cases FRAME  the rows of a DataFrame are cases too: a column for each parameter, and `expected`
    --try        run the cases with real model calls
    --base N     the cell was written from version N (`%skill load` fills this in)
    --replace N  overwrite version N, and drop the fixes and edits that the cell lacks

    Helpers, classes, constants and imports from other cells come along.
    Beside the function, the cell may declare:
    assert run(2) == 4
    case(run(-1), raises=ValueError)
    allow(hosts=["api.example.com"], secrets=["API_KEY"], state=True)
    settings(policy="ask", dependencies=["pandas>=2"])

%%prompt NAME             the same for a prompt: Markdown with {{ placeholders }}

%skill list               the skills
%skill load NAME          the live source, in a cell
%skill form NAME          call it from a form
%skill runs [NAME]        mark runs right or wrong
%skill changes [NAME]     review changes: Adopt or Revert
%skill chart NAME         success by version
%skill eval NAME          its score on its cases; also --version N, --against N, --fresh, --yes
%skill decisions [NAME]   answer Jingu's questions"""


class _Said:
    def __init__(self, tone: str, text: str) -> None:
        self._tone, self._text = tone, text

    def __repr__(self) -> str:
        return printable(self._text)

    def _repr_html_(self) -> str:
        return str(page(note(self._tone, ticked(self._text))))


class _Tried:
    """The answer of `Client.try_draft`."""

    def __init__(self, score: dict[str, Any]) -> None:
        self._score = score

    def __repr__(self) -> str:
        return (
            f"With real model calls: {self._score['passed']} of {count(self._score['total'], 'case')} passed"
        )

    def _repr_html_(self) -> str:
        words = {True: "passed", False: "failed", None: "unproven"}
        rows = [
            (
                badge(words[r["passed"]]),
                mono(r["input"]),
                mono(r["expected"]),
                mono(r["error"] or show(r["output"], 200)),
            )
            for r in sorted(self._score["results"], key=lambda result: bool(result["passed"]))[:_MAX_ROWS]
        ]
        return str(
            page(div("head", repr(self)), table(("", "Input", "Must give", "Gave"), rows) if rows else "")
        )


@magics_class
class SkillMagics(Magics):
    url = Unicode("", help="The server's address. By default it is found as the client finds it.").tag(
        config=True
    )
    shell: InteractiveShell

    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._panels: dict[str, list[Panel]] = {}
        self._cell_id = self._cell_text = ""
        shell.events.register("pre_run_cell", self._before_cell)

    def detach(self) -> None:
        self.shell.events.unregister("pre_run_cell", self._before_cell)
        for key in list(self._panels):
            self._close(key)

    @no_var_expand
    @line_cell_magic
    def skill(self, line: str, cell: str | None = None) -> None:
        """Write, try and review Jingu skills. `%skill help` lists the forms."""
        words = line.partition("#")[0].split()
        if cell is None and words in ([], ["help"], ["--help"], ["-h"]):
            print(_HELP)
            return
        self._run(words, cell, is_prompt=False)

    @no_var_expand
    @cell_magic
    def prompt(self, line: str, cell: str) -> None:
        """Write a prompt skill: Markdown with `{{ placeholders }}`. It takes the options of `%%skill`."""
        self._run(line.partition("#")[0].split(), cell, is_prompt=True)

    def _run(self, words: list[str], cell: str | None, *, is_prompt: bool) -> None:
        try:
            with ExitStack() as stack:
                # Found afresh each time, since a restarted server may listen on another port.
                client = stack.enter_context(Client(self.url or None))
                panel = (
                    self._command(client, words)
                    if cell is None
                    else self._try(client, words, cell, is_prompt=is_prompt)
                )
                if panel:
                    stack.pop_all()
                    self._show(panel, " ".join(words))
        except ClientError as error:
            raise UsageError(printable(str(error))) from None

    def _before_cell(self, info: ExecutionInfo) -> None:
        self._cell_id, self._cell_text = info.cell_id or "", info.raw_cell or ""
        self._close(self._cell_id)

    def _close(self, key: str) -> None:
        for panel in self._panels.pop(key, []):
            panel.close()

    def _show(self, panel: Panel, command: str) -> None:
        # Where the front end names no cell, a widget replaces the last one of the same command.
        if not self._cell_id:
            self._close(command)
        self._panels.setdefault(self._cell_id or command, []).append(panel)
        _display(panel.widget)

    def _try(self, client: Client, words: list[str], text: str, *, is_prompt: bool) -> Panel | None:
        options = _cell_options(words, self.shell.user_ns, is_prompt=is_prompt)
        draft = Draft(client, text, options, self.shell.user_ns)
        _display(draft)
        if options.trying:
            _display(_Tried(draft.try_cases()))
        if not options.publish:
            if _has_widgets() and hasattr(self.shell, "kernel"):
                from jingu.notebooks.widgets.publish import PublishBar

                return PublishBar(client, draft)
            _display(_Said("plain", "Nothing is published yet. Add --publish to the first line."))
        elif draft.conflict:
            raise ClientError(f"Not published. {draft.conflict['detail']} {draft.advice}")
        elif not (draft.ok or options.force):
            raise draft.failure()
        else:
            _display(_Said(*draft.publish()))
        return None

    def _command(self, client: Client, words: list[str]) -> Panel | None:
        command, name = words[0].lower(), "".join(words[1:2])
        if command not in _COMMANDS:
            raise ClientError(
                f"%skill takes one of: {', '.join(_COMMANDS)}. To write a skill, start a cell with %%skill NAME."
            )
        if command == "eval":
            _evaluate(client, words[1:])
            return None
        if len(words) > 2 or (command in _NAMED and not name):
            raise ClientError(f"Write `%skill {command} NAME`, with the name of one skill.")
        if command == "list":
            _display(client.skills())
            return None
        skill = client.skill(name) if name else None
        if skill and skill.kind == "playbook" and command in ("load", "form"):
            raise ClientError(f"{skill.name} is a playbook, so it has no Python source.")
        if skill and command == "load":
            alone = self._cell_text.split() == ["%skill", *words]
            self.shell.set_next_input(write_cell(skill), replace=alone)
            return None
        if not _has_widgets():
            raise ClientError("Widgets need ipywidgets. In Jingu's checkout: pip install '.[lab]'")
        from jingu.notebooks.widgets import PANELS

        return PANELS[command](client, skill.name if skill else "")


def _cell_options(words: list[str], namespace: dict[str, Any], *, is_prompt: bool) -> Options:
    parser: Any = MagicArgumentParser(prog="%%prompt" if is_prompt else "%%skill")  # type: ignore[no-untyped-call]
    parser.add_argument("name", metavar="NAME")
    for flag in ("--publish", "--force"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--try", dest="trying", action="store_true")
    parser.add_argument("--base", type=int, default=0)
    parser.add_argument("--replace", type=int)
    parser.add_argument("--cases")
    asked = vars(parser.parse_args(words))
    if variable := asked["cases"]:
        asked["cases"] = namespace.get(variable)
        if not is_frame(asked["cases"]):
            found = f"is a {type(asked['cases']).__name__}" if variable in namespace else "is not defined"
            raise ClientError(f"--cases takes the name of a pandas DataFrame, and {variable} {found}.")
    return Options(is_prompt=is_prompt, **asked)


def _evaluate(client: Client, words: list[str]) -> None:
    parser: Any = MagicArgumentParser(prog="%skill eval")  # type: ignore[no-untyped-call]
    parser.add_argument("name", metavar="NAME")
    for flag in ("--version", "--against"):
        parser.add_argument(flag, type=int)
    for flag in ("--fresh", "--yes"):
        parser.add_argument(flag, action="store_true")
    options = vars(parser.parse_args(words))
    name, agreed = options.pop("name"), options.pop("yes")
    quote = client.estimate(name, **options)
    if quote["calls"] and not agreed:
        _display(_Said("warn", f"{quote['summary']} Add --yes to go on."))
        return
    status: Any = display(_Said("plain", quote["summary"]), display_id=True)  # type: ignore[no-untyped-call]

    def progress(done: int, total: int) -> None:
        status.update(_Said("plain", f"{quote['summary']} {done:,} of {total:,} done."))

    result = client.evaluate(name, progress=progress, **options)
    status.update(_Said("plain", f"Model calls made: {result['model_calls']:,}."))
    _display(result)


def _display(value: object) -> None:
    display(value)  # type: ignore[no-untyped-call]


def _has_widgets() -> bool:
    return importlib.util.find_spec("ipywidgets") is not None
