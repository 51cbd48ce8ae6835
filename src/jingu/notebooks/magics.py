"""`%%skill` and `%skill`."""

from __future__ import annotations

import argparse
import importlib.util
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from IPython.core.magic_arguments import MagicArgumentParser
from IPython.display import display
from traitlets import Unicode

from jingu.client import Client, ClientError
from jingu.client.markup import note, page
from jingu.client.values import printable
from jingu.notebooks.cell import write_cell
from jingu.notebooks.draft import Draft, Memory

if TYPE_CHECKING:
    from jingu.notebooks.widgets.base import Panel

_NAMED = ("load", "form", "chart")
_COMMANDS = ("list", *_NAMED, "eval", "runs", "changes", "decisions")
_HELP = """\
%%skill NAME [--publish] [--force] [--base N] [--replace N]
    Tries the cell in the sandbox, against its cases and stored runs, and shows what would change.
    --publish    publish it too, without a click
    --force      even if it fails cases
    --base N     the cell was written from version N (`%skill load` fills this in)
    --replace N  overwrite version N, although the cell has not seen it

    Beside the function, the cell may declare:
    assert run(2) == 4
    case(run(-1), raises=ValueError)
    allow(hosts=["api.example.com"], secrets=["API_KEY"], state=True)
    settings(policy="ask", dependencies=["pandas>=2"])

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
        return str(page(note(self._tone, self._text)))


@magics_class
class SkillMagics(Magics):
    url = Unicode("", help="The server's address. By default it is found as the client finds it.").tag(
        config=True
    )
    shell: InteractiveShell

    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._memories: dict[str, Memory] = {}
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
        try:
            with ExitStack() as stack:
                # Found afresh each time, since a restarted server may listen on another port.
                client = stack.enter_context(Client(self.url or None))
                panel = self._command(client, words) if cell is None else self._try(client, words, cell)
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

    def _try(self, client: Client, words: list[str], text: str) -> Panel | None:
        asked = _cell_arguments(words)
        memory = self._memories.setdefault(client.url, Memory())
        draft = Draft(client, asked.name, text, base=asked.base, cell_id=self._cell_id, memory=memory)
        if asked.replace == draft.version:
            draft.outdated = ""
        _display(draft)
        if not asked.publish:
            if _has_widgets() and hasattr(self.shell, "kernel"):
                from jingu.notebooks.widgets.publish import PublishBar

                return PublishBar(client, draft)
            _display(_Said("plain", "Nothing is published yet. Add --publish to the first line."))
        elif draft.outdated and draft.twin:
            # Running a whole notebook again is no mistake, so it goes on.
            _display(_Said("plain", f"Nothing was published. Version {draft.version} stays live."))
        elif draft.outdated:
            raise ClientError(f"Not published. {draft.outdated} {draft.advice}")
        elif not (draft.preview.ok or asked.force):
            raise draft.failure()
        else:
            _display(_Said("good", draft.publish(force=asked.force)))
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
        if skill and (skill.kind, command) in (
            ("playbook", "load"),
            ("playbook", "form"),
            ("prompt", "load"),
        ):
            raise ClientError(f"{skill.name} is a {skill.kind}, so it has no Python source.")
        if skill and command == "load":
            alone = self._cell_text.split() == ["%skill", *words]
            self.shell.set_next_input(write_cell(skill), replace=alone)
            return None
        if not _has_widgets():
            raise ClientError("Widgets need ipywidgets. In Jingu's checkout: pip install '.[lab]'")
        from jingu.notebooks.widgets import PANELS

        return PANELS[command](client, skill.name if skill else "")


def _cell_arguments(words: list[str]) -> argparse.Namespace:
    parser: Any = MagicArgumentParser(prog="%%skill")  # type: ignore[no-untyped-call]
    parser.add_argument("name", metavar="NAME")
    for flag in ("--publish", "--force"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--base", type=int, default=0)
    parser.add_argument("--replace", type=int)
    asked: argparse.Namespace = parser.parse_args(words)
    return asked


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
