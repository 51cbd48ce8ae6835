"""Wall 1 at run time: which attributes a skill may read and write.

A skill may do as it likes with what it made. Of library objects it sees the public face only.
"""

from __future__ import annotations

import _string  # type: ignore[import-not-found]
import builtins
import enum
import functools
import operator
from collections.abc import Callable
from types import BuiltinMethodType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from RestrictedPython.transformer import INSPECT_ATTRIBUTES

MODULE = "skill"
"""`__name__` in a skill, and so `__module__` of all that it defines."""

_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_PROTOCOLS = """name qualname doc module class version members cause context suppress_context notes wrapped
slots init new post_init init_subclass call repr str format bytes hash bool len iter next reversed contains
getitem setitem delitem missing enter exit eq ne lt le gt ge neg pos abs invert int float complex index round
trunc floor ceil copy deepcopy"""
OPEN_NAMES = frozenset(
    [f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r", "i")]
    + [f"__{name}__" for name in _PROTOCOLS.split()]
    + ["_", "_asdict", "_replace", "_fields", "_make", "_name_", "_value_"]
)
_OWN_DUNDERS = frozenset({"__dict__", "__annotations__", "__dataclass_fields__"})
_SETTERS = frozenset({"__setattr__", "__delattr__"})
_FORMATTERS = frozenset({"format", "format_map"})
# Public, but they lead to state that a library class shares with later runs.
_SHARED = frozenset({"register", "unicode_whitespace_trans"})
_WATCHED = _FORMATTERS | _SHARED | {"obj"}
_LABELS = frozenset(
    {"__name__", "__qualname__", "__doc__", "__cause__", "__context__", "__suppress_context__"}
)
_REPLACEABLE = OPEN_NAMES - {"__class__", "__module__"}
# Libraries keep no instance of these that a skill can reach without spending its worker.
_UNSHARED = frozenset({"Context", "Element", "SimpleNamespace", "DictReader", "DictWriter", "TextWrapper"})


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def forbidden(name: str) -> bool:
    """Whether an attribute leads into the interpreter, whatever object it is asked of."""
    if is_dunder(name):
        return not (name in OPEN_NAMES or name in _OWN_DUNDERS or name in _SETTERS)
    return name in INSPECT_ATTRIBUTES


def guarded(name: str) -> bool:
    """Whether reading an attribute needs a look at the object first."""
    return name not in OPEN_NAMES if name.startswith("_") else name in _WATCHED or name in INSPECT_ATTRIBUTES


def unsafe_field(template: str) -> str | None:
    """The first attribute in a format string that may not be followed blindly."""
    try:
        for _, field, spec, _ in _string.formatter_parser(template):
            for is_attribute, name in _string.formatter_field_name_split(field or "")[1]:
                if is_attribute and guarded(name):
                    return str(name)
            if spec and (name := unsafe_field(spec)):
                return str(name)
    except ValueError:
        pass  # str.format stops at the same place, with its own message
    return None


def check_template(template: Any) -> None:
    if isinstance(template, str) and str.__contains__(template, ".") and (name := unsafe_field(template)):
        raise AttributeError(f"a format string may not read .{name}; pass the value itself")


def _own_class(cls: type) -> bool:
    return getattr(cls, "__module__", None) == MODULE


def owned(thing: Any) -> bool:
    """Whether the skill defined this class or function, or the class of this instance."""
    kind = type(thing)
    return _own_class(thing if kind is FunctionType or issubclass(kind, type) else kind)


def _exact(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"attribute name must be string, not {type(name).__name__!r}")
    return str.__str__(name)  # a subclass could answer our questions one way and the interpreter's another


def _label(thing: Any) -> str:
    named = isinstance(thing, type | ModuleType | FunctionType)
    return str(thing.__name__ if named else type(thing).__name__)


class Guards:
    """The functions that rewritten code calls, and the built-ins that must agree with them."""

    def __init__(self) -> None:
        self.plain: set[type] = set()
        """This run's classes with no library base. Rewritten code skips the guards for their instances."""
        self.spent = False
        """A run touched state that a library keeps, so this worker must not serve another."""

    def read(self, thing: Any, name: str) -> Any:
        if name in _FORMATTERS:
            return self._formatter(getattr(thing, name))
        if name in _SETTERS:
            return self._setter(thing, name)
        if name in _SHARED:
            self.spent |= isinstance(thing, type) or name != "register"
        elif name == "obj":
            if isinstance(thing, AttributeError):
                return None  # it would be whatever a library was looking at
        elif forbidden(name) or (guarded(name) and not self._private_to_skill(thing, name)):
            raise AttributeError(f"{_label(thing)}.{name} is not available in a skill")
        return getattr(thing, name)

    def _private_to_skill(self, thing: Any, name: str) -> bool:
        if type(thing) is super:
            thing = thing.__self__  # type: ignore[attr-defined]
        if not owned(thing):
            return type(thing) is SimpleNamespace or (isinstance(thing, BaseException) and name == "__dict__")
        if name in _OWN_DUNDERS:
            return name != "__dict__" or not isinstance(thing, type | enum.Enum)
        classes = type(thing).__mro__ + (thing.__mro__ if isinstance(thing, type) else ())
        return not any(name in vars(cls) for cls in classes if not _own_class(cls))

    def _formatter(self, method: Any) -> Any:
        if method is str.format or method is str.format_map:

            def checked(template: Any, /, *args: Any, **kwargs: Any) -> Any:
                check_template(template)
                return method(template, *args, **kwargs)

            return checked
        if type(method) is BuiltinMethodType:
            check_template(method.__self__)
        return method

    def _setter(self, thing: Any, name: str) -> Callable[..., Any]:
        """`object.__setattr__` and `super().__setattr__`, as frozen dataclasses need them."""
        method = getattr(thing, name)
        bound = [method.__self__] if hasattr(method, "__self__") else []

        def checked(*args: Any) -> Any:
            target, attribute, *_ = *bound, *args
            self.write(target, _exact(attribute))
            return method(*args)

        return checked

    def write(self, thing: Any, name: str) -> Any:
        """Returns `thing` if its attribute may be set or deleted."""
        if is_dunder(name) and name not in _LABELS and not (name in _REPLACEABLE and owned(thing)):
            raise AttributeError(f"{name} cannot be changed in a skill")
        if name.startswith("_") and not is_dunder(name):
            allowed = name in OPEN_NAMES and owned(thing)
            if not (allowed or self._private_to_skill(thing, name)):
                raise AttributeError(f"{_label(thing)}.{name} is not available in a skill")
        elif not owned(thing):
            if isinstance(thing, type | ModuleType | FunctionType | enum.Enum):
                raise AttributeError(f"{_label(thing)} is read-only in a skill; keep the value in a variable")
            self.spent |= not (isinstance(thing, BaseException) or type(thing).__name__ in _UNSHARED)
        return thing

    def update(self, thing: Any, name: str) -> Any:
        """As `write`, for `thing.name += ...`, which also hands the old value to the right-hand side."""
        if name in _WATCHED and self.read(thing, name) is not getattr(thing, name):
            raise AttributeError(f"{_label(thing)}.{name} cannot be changed in a skill")
        return self.write(thing, name)

    def matchable(self, *classes: Any) -> bool:
        """Positional class patterns read the attributes that `__match_args__` names."""
        for cls in classes:
            for name in getattr(cls, "__match_args__", ()):
                if isinstance(name, str) and guarded(name) and (forbidden(name) or cls not in self.plain):
                    raise TypeError(f"a pattern may not read .{name}; test it in the body of the case")
        return False

    def build_class(self, body: Any, name: str, /, *bases: Any, **keywords: Any) -> Any:
        cls = builtins.__build_class__(body, name, *bases, **keywords)
        if isinstance(cls, type) and issubclass(cls, type):
            raise TypeError("metaclasses are not available in a skill; use a class decorator")
        if type(cls) is type and all(base is object or base in self.plain for base in cls.__bases__):
            self.plain.add(cls)
        return cls

    def getattr(self, thing: Any, name: Any, /, *default: Any) -> Any:
        name = _exact(name)
        if not guarded(name):
            return getattr(thing, name, *default)
        try:
            return self.read(thing, name)
        except AttributeError:
            if default:
                return default[0]
            raise

    def setattr(self, thing: Any, name: Any, value: Any, /) -> None:
        name = _exact(name)
        setattr(self.write(thing, name), name, value)

    def delattr(self, thing: Any, name: Any, /) -> None:
        name = _exact(name)
        delattr(self.write(thing, name), name)

    def vars(self, thing: Any, /) -> Any:
        return self.read(thing, "__dict__")

    def attrgetter(self, path: str, /, *more: str) -> Callable[[Any], Any]:
        paths = [_exact(each).split(".") for each in (path, *more)]
        if not any(guarded(name) for names in paths for name in names):
            return operator.attrgetter(*map(".".join, paths))

        def get(thing: Any) -> Any:
            values = tuple(functools.reduce(self.getattr, names, thing) for names in paths)
            return values if more else values[0]

        return get

    def methodcaller(self, name: str, /, *args: Any, **kwargs: Any) -> Callable[[Any], Any]:
        return lambda thing: self.getattr(thing, name)(*args, **kwargs)

    def update_wrapper(self, wrapper: Any, wrapped: Any) -> Any:
        self.write(wrapper, "__name__")
        if owned(wrapped) and not isinstance(wrapped, type):
            return functools.update_wrapper(wrapper, wrapped)
        # Copying a library object's __dict__ would make its private attributes the skill's own.
        return functools.update_wrapper(wrapper, wrapped, ("__name__", "__qualname__", "__doc__"), ())

    def wraps(self, wrapped: Any) -> Callable[[Any], Any]:
        return lambda wrapper: self.update_wrapper(wrapper, wrapped)
