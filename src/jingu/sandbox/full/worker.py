"""One `full` run, behind the walls: calls a skill's function or runs a script, and reports to the server."""

from __future__ import annotations

import asyncio
import atexit
import builtins
import collections
import contextlib
import errno
import importlib.machinery
import inspect
import logging
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from dataclasses import astuple, replace
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NoReturn

from jingu.sandbox.context import Ctx, Outside
from jingu.sandbox.entry import Entry
from jingu.sandbox.failures import failure_of, out_of_disk
from jingu.sandbox.full.channel import Channel
from jingu.sandbox.full.clock import LibraryChance, WallClock
from jingu.sandbox.full.job import STOP, Job
from jingu.sandbox.full.network import Network
from jingu.sandbox.local_values import local_values
from jingu.sandbox.output import Output
from jingu.sandbox.source import parse, parse_all
from jingu.sandbox.types import Failure, Limits
from jingu.sandbox.wire import Line, encode

_TRACEBACK_CHARS = 6000
_JINGU = os.path.dirname(os.path.dirname(__file__))


class Worker:
    def __init__(
        self,
        job: Job,
        limits: Limits,
        line: Line,
        outbox: int,
        clock: WallClock,
        chance: LibraryChance,
        network: Network,
        preloaded: set[str],
    ) -> None:
        """`outbox` takes the content of returned files. `preloaded` are the modules of a bare interpreter."""
        self._job, self._limits, self._outbox = job, limits, outbox
        self._clock, self._chance, self._network, self._preloaded = clock, chance, network, preloaded
        self._channel = Channel(line, limits, clock)
        self._path = os.path.join(job.folder, job.main)
        self._package = ""
        self._notes: list[str] = []

    def run(self) -> None:
        job = self._job
        os.chdir(os.path.join(job.scratch, "work"))
        os.environ.update(
            job.environ, HOME=f"{job.scratch}/home", TMPDIR=f"{job.scratch}/tmp", PWD=os.getcwd()
        )
        tempfile.tempdir = None
        self._use_folder()
        self._clock.start(job.now, waits=job.waits)
        self._chance.start(job.seed)
        self._chance.prepare()
        self._network.ask, self._network.refusals = self._channel.ask, []
        signal.signal(STOP, self._stop)
        if "dotenv" in sys.modules:
            self._note_unset_variables()
        if job.entry:
            self._call_function()
        else:
            self._run_script()

    def _use_folder(self) -> None:
        """Puts the skill's modules first, as Python does for a script, even ahead of the parent's imports."""
        beside = os.path.dirname(self._path)
        if re.search(r"^\s*from\s+\.", _read(self._path), re.MULTILINE):
            # It is written to be imported as part of its package, which may be the whole folder.
            top = Path(beside)
            while str(top) != self._job.folder and (top.parent / "__init__.py").exists():
                top = top.parent
            self._package = ".".join(Path(beside).relative_to(top.parent).parts)
            sys.path.append(beside)
            beside = str(top.parent)
        sys.path.insert(0, beside)
        sys.path.append(self._job.folder)
        own = {name.removesuffix(".py") for name in os.listdir(beside) if _is_module(beside, name)}
        if shadowing := (own & sys.modules.keys()) - self._preloaded - set(sys.builtin_module_names):
            for name in [name for name in sys.modules if name.partition(".")[0] in shadowing]:
                del sys.modules[name]

    def _note_unset_variables(self) -> None:
        """Says so when the skill falls back on a default for what its author may keep in a `.env`."""
        real_get = os.environ.get

        def get(key: str, default: Any = None) -> Any:
            if key not in os.environ and self._own_file(sys._getframe(1).f_code.co_filename) is not None:
                self._notes[:] = [
                    f"The environment variable {key} is not set, and `.env` is never sent. Grant it as a secret, "
                    "or put settings in a file of another name and give that to load_dotenv()."
                ]
            return real_get(key, default)

        vars(os)["getenv"] = vars(os.environ)["get"] = get

    def _load(self, name: str) -> ModuleType:
        module = sys.modules[name] = ModuleType(name)
        loader = importlib.machinery.SourceFileLoader(name, self._path)
        vars(module).update(__file__=self._path, __loader__=loader, __builtins__=builtins)
        module.__package__ = self._package or None
        # A skill's text is written as UTF-8, whatever coding its first lines declare.
        source = _read(self._path) if self._job.entry else loader.get_data(self._path)
        exec(compile(source, self._path, "exec", dont_inherit=True), vars(module))
        return module

    def _call_function(self) -> NoReturn:
        sys.argv = [self._path]
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        logging.root.setLevel(logging.INFO)
        if logging.lastResort:
            logging.lastResort.setLevel(logging.INFO)
            # httpx logs every request, which the run records anyway.
            logging.lastResort.addFilter(lambda r: r.levelno > logging.INFO or not r.name.startswith("httpx"))
        result = Output(self._limits)
        try:
            stem = Path(self._path).stem
            if self._package:
                module = importlib.import_module(f"{self._package}.{stem}".removesuffix(".__init__"))
            else:
                module = self._load("__skill__" if stem in sys.modules else stem)
            output = result.encode(None if self._job.input is None else self._call(module))
        except BaseException as error:  # noqa: BLE001 - whatever the skill raises is its result
            self._report(self._explain(error))
        else:
            with open(self._outbox, "wb", closefd=False) as outbox:
                outbox.writelines(file.data for file in result.files)
            self._report(None, output, result)
        os._exit(0)

    def _call(self, module: ModuleType) -> Any:
        job = self._job
        paths = [os.path.join(job.folder, path) for path in job.helpers]
        tree, *helpers = [parse(_read(self._path)), *parse_all(map(_read, paths))]
        entry = Entry(tree, job.entry, helpers, job.files)
        loaded = [vars(m) for m in list(sys.modules.values()) if type(m) is ModuleType] if paths else []
        scope = collections.ChainMap(
            vars(module), *(names for names in loaded if names.get("__file__") in paths)
        )
        function, arguments = scope[entry.name], entry.arguments(job.input, scope)
        if entry.takes_ctx:
            arguments["ctx"] = Ctx(self._channel.ask)
        value = function(*entry.positional(function, arguments), **arguments)
        return (
            asyncio.run(_awaited(value)) if inspect.isawaitable(value) or inspect.isasyncgen(value) else value
        )

    def _run_script(self) -> None:
        """Leaves the exit to the interpreter, which joins threads, calls `atexit` handlers and flushes files."""
        arguments = (self._job.input or {}).get("args", [])
        sys.argv = [self._path, *arguments]
        failure = None
        atexit.register(lambda: self._report(failure))
        try:
            self._load("__main__")
        except SystemExit:
            raise
        except BaseException as error:  # noqa: BLE001 - reported as Python does, without Jingu's frames
            trace = error.__traceback__
            while trace and trace.tb_frame.f_code.co_filename.startswith(_JINGU):
                trace = trace.tb_next
            if sys.excepthook is sys.__excepthook__:
                traceback.print_exception(type(error), error, trace)
            else:
                sys.excepthook(type(error), error, trace)
            failure = self._explain(error)
            if isinstance(error, FileNotFoundError) and str(error.filename) in arguments:
                failure = replace(failure, cause="caller")
            sys.exit(1)

    def _own_file(self, filename: str) -> str | None:
        if not filename.startswith(f"{self._job.folder}/"):
            return None
        return (
            "" if filename == self._path and self._job.entry else os.path.relpath(filename, self._job.folder)
        )

    def _explain(self, error: BaseException) -> Failure:
        shown = "" if isinstance(error, MemoryError) else _format_traceback(error)
        if not self._job.waits:
            shown += local_values(error, self._own_file)
        unset = _unset_variable(error)
        failure = replace(failure_of(error, self._limits, self._own_file), traceback=shown)
        if isinstance(error, SyntaxError) and (file := self._own_file(error.filename or "")) is not None:
            return replace(failure, file=file, line=error.lineno)
        if isinstance(error, OSError) and error.errno == errno.EFBIG:
            return replace(out_of_disk(self._limits), file=failure.file, line=failure.line)
        if type(error) is PermissionError and error.errno == errno.EACCES:
            advice = "A skill reads only its own folder, and writes only in its working directory and TMPDIR."
            return replace(failure, message=f"{failure.message}. {advice}")
        if type(error) is RuntimeError and failure.message == "can't start new thread":
            # The stacks ran into the process's memory limit before the watchdog had counted them.
            return replace(failure, type="TooManyProcesses", message="the run had no room for more threads")
        if unset:
            message = (
                f"The environment variable {unset} is not set. A skill gets the secrets that it is granted: "
                f"`jingu secrets set {unset} --host HOST`, then `--secret {unset}` on the skill."
            )
            return replace(failure, cause="environment", type="MissingSecret", message=message)
        if refusal := next(iter(self._network.refusals), ""):
            said = failure.message if refusal in failure.message else f"{failure.message} (after: {refusal})"
            return replace(failure, cause="environment", message=said, refusal=False)
        outside = _outside_cause(error)
        return replace(failure, cause=outside._cause, refusal=False) if outside else failure

    def _stop(self, number: int, frame: FrameType | None) -> None:
        """Says where the run is. The server, which sent the signal, knows why it ends."""
        while frame and self._own_file(frame.f_code.co_filename) is None:
            frame = frame.f_back
        file = self._own_file(frame.f_code.co_filename) if frame else ""
        self._report(Failure("skill", "Timeout", "", frame.f_lineno if frame else None, file=file or ""))
        os._exit(1)

    def _report(self, failure: Failure | None, output: bytes = b"null", result: Output | None = None) -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        if self._channel.in_child:
            return
        facts = [
            failure and astuple(failure),
            time.process_time(),
            self._clock.used,
            self._chance.used,
            [
                *(result.notes if result else []),
                *self._notes,
                *([] if failure else self._network.refusals[:1]),
            ],
            [(name, len(data)) for name, data in result.files] if result else [],
        ]
        self._channel.send(b'["done",%b,%b]' % (output, encode(facts)))


def _is_module(directory: str, name: str) -> bool:
    return name.endswith(".py") or os.path.exists(os.path.join(directory, name, "__init__.py"))


def _read(path: str) -> str:
    return Path(path).read_text("utf-8", "replace")


async def _awaited(value: Any) -> Any:
    return [item async for item in value] if inspect.isasyncgen(value) else await value


def _format_traceback(error: BaseException) -> str:
    """Formats the exception's own frames, without Jingu's."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_JINGU)
    ]
    if not frames:
        return ""
    text = "".join(
        [*traceback.StackSummary.from_list(frames).format(), *traceback.format_exception_only(error)]
    )
    half = _TRACEBACK_CHARS // 2
    return text if len(text) <= _TRACEBACK_CHARS else f"{text[:half]}\n...\n{text[-half:]}"


def _unset_variable(error: BaseException) -> str:
    """Returns the name, if the error is a failed `os.environ[name]`."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if type(error) is KeyError and frames and frames[-1].f_code is type(os.environ).__getitem__.__code__:
        return str(error.args[0])
    return ""


def _outside_cause(error: BaseException) -> Outside | None:
    """Finds the refusal or outage that a library has wrapped in an error of its own."""
    cause: BaseException | None = error
    for _ in range(10):
        if cause is None or isinstance(cause, Outside):
            return cause
        cause = cause.__cause__ or cause.__context__
    return None
