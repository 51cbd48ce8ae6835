"""The world that a skill runs in, built once in the helper and reset for each run."""

from __future__ import annotations

import builtins
import contextlib
import decimal
import importlib
import sys
from collections.abc import Callable
from dataclasses import replace
from types import CodeType, FrameType, ModuleType
from typing import Any

from jingu.sandbox import policy
from jingu.sandbox.clock import Chance, Clock
from jingu.sandbox.context import Ask, Ctx
from jingu.sandbox.entry import Entry
from jingu.sandbox.failures import failure_of
from jingu.sandbox.fit import check_fit
from jingu.sandbox.guards import MODULE, Guards
from jingu.sandbox.local_values import local_values
from jingu.sandbox.modules import Modules
from jingu.sandbox.source import FILENAME, MAX_NESTING, parse
from jingu.sandbox.types import Failure, Limits

RECURSION_LIMIT = 1020
"""CPython's 1,000, and the worker's own frames."""
# Viewed before the fork, so that each worker need not.
_COMMON = "math re json typing collections itertools functools datetime string"


class Printed:
    """Standard output and error."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._parts: list[str] = []
        self._size = 0
        self._on_flood: Callable[[], None] = lambda: None

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if text and self._size < self._limits.printed_bytes:
            self._parts.append(text[: self._limits.printed_bytes])
        self._size += len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
        if self._size > self._limits.output_bytes:
            self._on_flood()
        return len(text)

    def flush(self) -> None:
        """There is no buffer to empty."""

    # A skill holds this object as sys.stdout, so the worker's side of it is private.
    def _take(self) -> str:
        if not self._size:
            return ""
        data, size = "".join(self._parts).encode("utf-8", "replace"), self._size
        self._parts, self._size = [], 0
        most = self._limits.printed_bytes
        note = f"\n[cut: {size:,} bytes were printed]".encode() if size > most else b""
        return (data[: max(0, most - len(note))] + note).decode("utf-8", "ignore")


class Runtime:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.clock, self.chance, self.guards = Clock(), Chance(), Guards()
        self.clock.install()
        self.chance.install()
        self._printed = Printed(limits)
        self._scope: dict[str, Any] = {}
        self._spare = bytes(4 << 20)  # never touched; freed to make room for reporting a MemoryError
        importlib.import_module("_strptime")
        with contextlib.suppress(ImportError):
            importlib.import_module("tzdata")  # a worker may read it, but not the folder that it lies in
        modules = self._modules = Modules(self.guards, limits.extra_modules, self.chance.prepare)
        for name in _COMMON.split():
            modules.load(name)
        modules.forget_imports()
        self._builtins = self._make_builtins(modules)
        # typing evaluates string annotations, for get_type_hints and singledispatch.
        for name in ("typing", "annotationlib"):
            if name in sys.modules:
                vars(sys.modules[name])["eval"] = self._evaluate_annotation

    def _make_builtins(self, modules: Modules) -> dict[str, Any]:
        guards = self.guards
        names = {k: v for k, v in vars(builtins).items() if k[0] != "_" and k not in policy.MISSING_BUILTINS}
        names |= {name: getattr(guards, name) for name in ("getattr", "setattr", "delattr", "vars")}
        return names | {
            "__import__": modules.load,
            "__build_class__": guards.build_class,
            policy.READ: guards.read,
            policy.WRITE: guards.write,
            policy.UPDATE: guards.update,
            policy.MATCHABLE: guards.matchable,
            policy.PLAIN: guards.plain,
            policy.TYPE: type,
        }

    def _evaluate_annotation(self, code: Any, *scopes: Any, **named_scopes: Any) -> Any:
        if not (isinstance(code, CodeType) and policy.needs_no_guards(code)):
            raise TypeError("a string annotation may only name types")
        return eval(code, self._scope)

    def capture_printing(self, on_flood: Callable[[], None]) -> None:
        sys.stdout = sys.stderr = self._printed
        self._printed._on_flood = on_flood

    def take_printed(self) -> str:
        return self._printed._take()

    def compile(self, source: str, entry: str) -> tuple[CodeType, Entry]:
        """Raises `Refused`."""
        tree = parse(source)
        sys.setrecursionlimit(RECURSION_LIMIT + 5 * MAX_NESTING)  # the policy's frames for each level
        try:
            how = Entry(tree, entry)
            code = policy.compile_skill(tree, self.limits.extra_modules)
        finally:
            sys.setrecursionlimit(RECURSION_LIMIT)
        self._modules.preload(tree)
        return code, how

    def check_fit(self, source: str) -> None:
        """Raises `Refused` if the source compiles, but would meet a guard when it runs."""
        check_fit(parse(source), self._modules.load)

    def begin(self, now: float, seed: int, *, waits: bool) -> None:
        self.clock.start(now, waits=waits)
        self.chance.start(seed)
        self.guards.plain.clear()
        sys.stdout = sys.stderr = self._printed
        # dataclasses and enum look a class's module up by name.
        module = sys.modules[MODULE] = ModuleType(MODULE)
        self._scope = vars(module)
        self._scope["__builtins__"] = self._builtins

    def define(self, code: CodeType) -> None:
        exec(code, self._scope)

    def call(self, entry: Entry, given: Any, ask: Ask) -> Any:
        function = self._scope[entry.name]
        arguments = entry.arguments(given, self._scope)
        if entry.takes_ctx:
            arguments["ctx"] = Ctx(ask)
        return function(*entry.positional(function, arguments), **arguments)

    def end(self) -> None:
        """Frees what the run made. Suspended generators run their `finally` here, so keep the timer going."""
        self._scope.clear()
        self.guards.spent |= self._modules.changed()
        decimal.setcontext(decimal.Context())
        sys.setrecursionlimit(RECURSION_LIMIT)

    def explain(self, error: BaseException, *, with_locals: bool = False) -> Failure:
        """Whose fault an exception is, and where in the skill it arose."""
        if isinstance(error, MemoryError):
            self._spare = b""
            self.guards.spent = True
        shown = local_values(error, _own_file) if with_locals else ""
        return replace(failure_of(error, self.limits, _own_file), traceback=shown)


def _own_file(filename: str) -> str | None:
    return "" if filename == FILENAME else None


def current_line() -> int | None:
    """The innermost line of the skill on the stack."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename != FILENAME:
        frame = frame.f_back
    return frame.f_lineno if frame else None
