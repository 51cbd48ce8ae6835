"""The modules that a skill may import, each seen through a view that holds only its safe, public names."""

from __future__ import annotations

import ast
import collections
import contextlib
import dataclasses
import decimal
import functools
import importlib
import importlib.util
import os
import re
import string
import sys
import zoneinfo
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NoReturn

from jingu.sandbox.guards import Guards, check_template, is_dunder, owned
from jingu.sandbox.library_snapshot import LibrarySnapshot

_WHOLE = """__future__ abc array base64 binascii bisect calendar cmath collections collections.abc colorsys
contextlib copy csv dataclasses datetime decimal difflib email.utils enum fnmatch fractions functools graphlib
hashlib heapq hmac html html.entities html.parser ipaddress itertools json keyword math numbers operator
pprint random re shlex statistics string struct textwrap tomllib typing unicodedata urllib.parse
xml.etree.ElementTree zlib"""
_ONLY = {
    "codecs": "encode decode BOM BOM_UTF8 BOM_UTF16 BOM_UTF16_BE BOM_UTF16_LE BOM_UTF32_BE BOM_UTF32_LE",
    "email": "",
    "io": "StringIO BytesIO TextIOWrapper SEEK_SET SEEK_CUR SEEK_END UnsupportedOperation",
    "json.decoder": "JSONDecodeError JSONDecoder",
    "sys": """maxsize maxunicode float_info byteorder version version_info getsizeof intern exit stdout stderr
        getrecursionlimit setrecursionlimit""",
    "time": """time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time sleep gmtime
        localtime mktime asctime ctime strftime strptime struct_time timezone altzone daylight tzname""",
    "types": "SimpleNamespace MappingProxyType NoneType GeneratorType",
    "urllib": "",
    "uuid": "UUID uuid3 uuid4 uuid5 NAMESPACE_DNS NAMESPACE_URL NAMESPACE_OID NAMESPACE_X500",
    "xml": "",
    "xml.etree": "",
    "zoneinfo": "ZoneInfo ZoneInfoNotFoundError available_timezones",
}
STANDARD = frozenset([*_WHOLE.split(), *_ONLY])
_WITHHELD = {
    "abc": "update_abstractmethods",
    "calendar": "LocaleTextCalendar LocaleHTMLCalendar",
    "contextlib": "chdir",
    "dataclasses": "make_dataclass",
    "email.utils": "make_msgid",
    "enum": "global_enum",
    "random": "SystemRandom",
    "typing": "evaluate_forward_ref no_type_check no_type_check_decorator",
}
# Using one of these, or any module-level container, changes or may change what later runs would see.
_STATEFUL = {"register_dialect", "unregister_dialect", "field_size_limit", "setfirstweekday"}
_STATEFUL |= {"register_namespace"}
_MUTABLE = (dict, list, set, bytearray, decimal.Context)

_ADVICE = {
    "requests httpx urllib http aiohttp socket": "use ctx.http",
    "os pathlib shutil tempfile glob": "use ctx.files for files",
    "sqlite3 shelve pickle": "use ctx.state to keep values",
    "logging warnings traceback": "use print",
    "asyncio threading multiprocessing concurrent": "do the steps one after another",
    "pytz dateutil": "use datetime and zoneinfo",
    "secrets": "use random or uuid",
    "openai anthropic": "use ctx.llm",
}


def importable(name: str, extra: Sequence[str]) -> bool:
    if name in STANDARD:
        return True
    # An extra module brings its public submodules, and the packages above it as empty shells.
    return any(f"{each}.".startswith(f"{name}.") or _within(name, each) for each in extra)


def _within(name: str, package: str) -> bool:
    return name == package or (name.startswith(f"{package}.") and "._" not in name[len(package) :])


def not_importable(name: str) -> str:
    """Why not, and what to write instead."""
    root = name.partition(".")[0]
    advice = next((text for names, text in _ADVICE.items() if root in names.split()), None)
    otherwise = "use the pure standard modules (re, json, math, datetime...), or have the owner allow it"
    return f"module {name} is not available in a skill; {advice or otherwise}"


def readable_paths(extra: Sequence[str]) -> Iterator[str]:
    """What lazy loads need: the standard library, the shared libraries that it links to, and time zones."""
    yield os.path.dirname(os.__file__)
    yield from (os.path.join(prefix, "lib") for prefix in (sys.base_prefix, sys.base_exec_prefix))
    yield from (path for path in sys.path if os.path.basename(path) == "lib-dynload")
    yield from ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache")
    yield from zoneinfo.TZPATH
    for name in ("tzdata", *extra):
        if spec := importlib.util.find_spec(name.partition(".")[0]):
            yield from spec.submodule_search_locations or [spec.origin or ""]
    if extra:  # they have dependencies of their own
        yield from (path for path in sys.path if path.endswith(("site-packages", "dist-packages")))


def _no_files(*args: Any, **kwargs: Any) -> NoReturn:
    raise PermissionError("a skill cannot open files; pass io.StringIO(text), or use ctx.files")


def _own_classes_only(decorate: Callable[..., Any]) -> Callable[..., Any]:
    """For decorators that change the class they are given. `dataclass` also compiles its field names."""

    def checked(cls: Any = None, /, **options: Any) -> Any:
        if cls is None:
            return lambda cls: checked(cls, **options)
        if not (isinstance(cls, type) and owned(cls)):
            raise TypeError(f"{decorate.__name__} takes only a class that the skill defines")
        inherited = [
            f.name for base in cls.__mro__ for f in getattr(base, "__dataclass_fields__", {}).values()
        ]
        for name in (*cls.__annotations__, *inherited):
            if type(name) is not str or not name.isidentifier() or is_dunder(name):
                raise TypeError(f"{name!r} cannot be the name of a field")
        return decorate(cls, **options)

    return checked


def _check_library_formatting() -> None:
    """These follow the attributes in a format string on the skill's behalf."""

    def checking(method: Any, template: Callable[..., Any]) -> Any:
        def checked(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            check_template(template(self, *args))
            return method(self, *args, **kwargs)

        return checked

    formatter: Any = string.Formatter
    formatter.get_field = checking(formatter.get_field, lambda _, field, *rest: "".join(("{", field, "}")))
    for name in ("format", "format_map"):
        method = getattr(collections.UserString, name)
        setattr(collections.UserString, name, checking(method, lambda text, *rest: text.data))


def _teach_dataclasses_about_views() -> None:
    """It knows "typing.ClassVar" in a string annotation only if `typing` is the real module."""
    is_type = vars(dataclasses)["_is_type"]

    def through_view(text: str, cls: type, module: ModuleType, marker: Any, test: Any) -> Any:
        if dotted := re.match(r"\s*(\w+)\s*\.\s*(\w+)", text):
            view = getattr(sys.modules.get(cls.__module__), dotted[1], None)
            if isinstance(view, ModuleType) and view.__name__ == module.__name__:
                return test(vars(module).get(dotted[2]), module)
        return is_type(text, cls, module, marker, test)

    vars(dataclasses)["_is_type"] = through_view


class Modules:
    """Imports on a skill's behalf."""

    def __init__(self, guards: Guards, extra: Sequence[str], on_random: Callable[[], None]) -> None:
        self._guards, self._extra, self._on_random = guards, extra, on_random
        self._views: dict[str, ModuleType] = {}
        self._snapshots: dict[str, LibrarySnapshot] = {}
        self._imported: set[str] = set()
        self._replaced: dict[str, dict[str, Any]] = {
            "operator": {"attrgetter": guards.attrgetter, "methodcaller": guards.methodcaller},
            "dataclasses": {"dataclass": _own_classes_only(dataclasses.dataclass)},
            "functools": {
                "wraps": guards.wraps,
                "update_wrapper": guards.update_wrapper,
                "total_ordering": _own_classes_only(functools.total_ordering),
            },
        }
        _check_library_formatting()
        _teach_dataclasses_about_views()
        for name in extra:
            # A broken module must fail the skills that import it, not the helper.
            with contextlib.suppress(Exception):
                importlib.import_module(name)

    def load(self, name: str, scope: Any = None, local: Any = None, names: Any = None, level: int = 0) -> Any:
        """A skill's `__import__`."""
        if type(names) is list:
            # C code, such as strptime, is importing through the caller's built-ins; a statement passes a
            # tuple or None. It takes the module from sys.modules.
            importlib.import_module(name)
            return None
        if name in ("random", "statistics") or name not in STANDARD:
            self._on_random()
        view = self._view(name)
        if not names:
            return self._view(name.partition(".")[0])
        for each in names:
            # Left to itself, the interpreter would look for a missing name among the real modules.
            if each != "*" and not hasattr(view, each):
                if not importable(f"{name}.{each}", self._extra):
                    raise ImportError(f"cannot import name {each!r} from {name!r} in a skill")
                self._view(f"{name}.{each}")
        return view

    def preload(self, tree: ast.Module) -> None:
        """Loads what a skill imports ahead of its first run, which would otherwise be charged the time."""
        for node in ast.walk(tree):
            with contextlib.suppress(Exception):  # the run will meet the same error, with its line
                if isinstance(node, ast.ImportFrom):
                    self._view(node.module or "")
                elif isinstance(node, ast.Import):
                    for alias in node.names:
                        self._view(alias.name)

    def changed(self) -> bool:
        """Returns whether anything in a module that this worker's skill has imported was altered."""
        return any(self._snapshots[name].changed() for name in self._imported if name in self._snapshots)

    def forget_imports(self) -> None:
        self._imported.clear()

    def _view(self, name: str) -> ModuleType:
        self._imported.add(name)
        if name in self._views:
            return self._views[name]
        if not importable(name, self._extra):
            raise ImportError(not_importable(name))
        module = importlib.import_module(name)
        if name in ("xml.etree.ElementTree", "shlex"):
            vars(module)["open"] = _no_files
        view = ModuleType(name, module.__doc__)
        public = self._public(name, module)
        late = set()
        for key in public:
            value = vars(module).get(key, module)
            if key in _STATEFUL or isinstance(value, (ModuleType, *_MUTABLE)):
                late.add(key)
            else:
                vars(view)[key] = value
        vars(view).update(self._replaced.get(name, {}))
        starred = getattr(module, "__all__", public)
        vars(view)["__all__"] = [key for key in starred if key in vars(view) or key in late]
        if name != "math":  # a module with __getattr__ is slower to read from, and math is read in hot loops
            vars(view)["__getattr__"] = lambda key: self._late(module, key, key in late)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(self._view(parent), child, view)
        self._views[name], self._snapshots[name] = view, LibrarySnapshot(module)
        return view

    def _public(self, name: str, module: ModuleType) -> list[str]:
        if any(_within(name, each) for each in self._extra):
            return [key for key in dir(module) if not key.startswith("_") or key == "__version__"]
        if name in _ONLY or name not in STANDARD:
            return _ONLY.get(name, "").split()
        withheld = _WITHHELD.get(name, "").split()
        names = getattr(module, "__all__", None) or dir(module)
        return [key for key in names if not key.startswith("_") and key not in withheld]

    def _late(self, module: ModuleType, key: str, public: bool) -> Any:
        name = module.__name__
        if public and not isinstance(value := getattr(module, key), ModuleType):
            self._guards.spent |= key in _STATEFUL or isinstance(value, _MUTABLE)
            return value
        if public or f"{name}.{key}" in STANDARD:
            inner = value.__name__ if public else f"{name}.{key}"
            if importable(inner, self._extra):
                return self._view(inner)
        if hasattr(module, key):
            raise AttributeError(f"{name}.{key} is not available in a skill")
        raise AttributeError(f"module {name!r} has no attribute {key!r}")
