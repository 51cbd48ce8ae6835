import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from jingu.sandbox.compare import same
from jingu.sandbox.modules import STANDARD
from jingu.sandbox.rules import RULES
from jingu.sandbox.signature import mismatch, read_signature
from jingu.sandbox.types import Program, Refused
from tests.sandbox.support import failure, output, program, returning

CORPUS = Path(__file__).parents[3] / "shared" / "corpus" / "ordinary.jsonl"

ORDINARY = {
    "statements": """
        from math import *
        calls = []
        def _next():
            calls.append(1)
            return 1, 2
        def run():
            total: int = 0
            def add(n):
                nonlocal total
                total += n
            a, b = c = _next()
            d = {"k": 1}
            d["k"] += 1
            add(floor(pi))
            input, printed = 1, 2
            try:
                raise ExceptionGroup("g", [KeyError(1)])
            except* KeyError as group:
                seen = len(group.exceptions)
            return [a, b, c, calls, d, total, input, printed, seen, type(d).__name__, (n := 4) + n]
        if __name__ == "__main__" and False:
            run()
    """,
    "classes": """
        import abc, functools
        class Base(abc.ABC):
            def __init__(self): self._n, self.__secret = 1, 2
            def _secret(self): return self.__secret
            @abc.abstractmethod
            def area(self): ...
        @functools.total_ordering
        class Box(Base):
            made = 0
            def __init__(self):
                super().__init__()
                self.__secret = 3
                self._n += 1
                Box.made += 1
            def _secret(self): return super()._secret() + self.__secret
            def area(self): return self._n
            def __lt__(self, other): return False
            def __repr__(self): return f"{self.__class__.__name__}()"
            @functools.cached_property
            def big(self): return 9
        class Plain:
            __slots__ = ("_v", "format", "obj")
        def run():
            box, plain = Box(), Plain()
            Plain.__len__ = lambda self: 2
            plain._v = plain.format = plain.obj = 5
            setattr(box, "_m", 7)
            return [box._secret(), vars(box), repr(box), Box.made, box.big, box >= box, getattr(box, "_x", 0),
                    hasattr(box, "_m"), len(plain), plain._v + plain.format + plain.obj]
    """,
    "records": """
        from __future__ import annotations
        import dataclasses, enum, functools, typing
        from collections import namedtuple
        @dataclasses.dataclass(frozen=True, order=True, slots=True)
        class P:
            x: int
            y: int = 0
            unit: typing.ClassVar[str] = "m"
            def __post_init__(self): object.__setattr__(self, "y", self.x * 2)
        class Level(enum.IntEnum):
            LOW = enum.auto()
            @classmethod
            def _missing_(cls, value): return cls.LOW
        class Pair(typing.NamedTuple):
            a: int
        @functools.singledispatch
        def kind(x): return "other"
        @kind.register
        def _(x: int): return "int"
        def run():
            match [P(2), {"k": 1}, Level(9)]:
                case [P(1, _), *_]: found = None
                case [P(x, y=y), {"k": int(k), **rest}, Level.LOW] if x: found = [x, y, k, rest]
            T = namedtuple("T", "a b")
            return [found, repr(P(1)), dataclasses.asdict(P(3)), T(1, 2)._replace(a=5)._asdict(), kind(1),
                    list(Level.__members__), Pair(1)._fields, list(typing.get_type_hints(P))]
    """,
    "functions": """
        import contextlib, copy, functools, operator, string, sys
        def counted(f):
            @functools.wraps(f)
            def wrapper(*a, **k):
                wrapper.calls += 1
                return f(*a, **k)
            wrapper.calls = 0
            return wrapper
        @counted
        @functools.lru_cache(maxsize=None)
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        def down(n): return n and down(n - 1)
        def run():
            sys.setrecursionlimit(5000)
            template = "{0.real:>{1}} {x[a]}"
            with contextlib.suppress(KeyError): {}[1]
            return [fib(20), fib.calls, fib.__name__, template.format(1, 3, x={"a": 2}), down(3000),
                    list(map(str.format, ["{}"], [1])), operator.attrgetter("real", "imag")(2), sys.maxsize,
                    operator.methodcaller("upper")("a"), string.Formatter().format("{0.real}", 4),
                    copy.deepcopy([[1]]), counted(len)("ab"), counted(string.capwords).__name__]
    """,
    "lazy loads": """
        import base64, calendar, csv, difflib, email.utils, hashlib, hmac, html, io, statistics, unicodedata
        import collections, xml.etree.ElementTree as ET
        from datetime import datetime, timedelta
        from html.parser import HTMLParser
        from json.decoder import JSONDecodeError
        from urllib import parse
        from zoneinfo import ZoneInfo
        class Text(HTMLParser):
            def __init__(self):
                super().__init__()
                self._parts = []
            def handle_data(self, data): self._parts.append(data)
        def run():
            day = datetime.strptime("3 Mar 2030", "%d %b %Y").replace(tzinfo=ZoneInfo("Asia/Shanghai"))
            text = Text()
            text.feed("<b>a&amp;b</b>")
            root = ET.fromstring("<a><b k='1'>x</b></a>")
            root[0].text = "y"
            return [(day + timedelta(1)).strftime("%c %z"), "金箍".encode("gbk").hex(), text._parts,
                    "例え.jp".encode("idna").decode(), ET.tostring(root.find(".//b[@k]"), "unicode"),
                    list(csv.DictReader(io.StringIO("a,b\\n1,2"))), html.unescape("&eacute;"),
                    hmac.new(b"k", b"m", hashlib.sha256).hexdigest(), base64.b64encode(b"a").decode(),
                    email.utils.parsedate_to_datetime("Tue, 01 Jan 2030 00:00:00 GMT").isoformat(),
                    statistics.stdev([1, 2, 4]), unicodedata.name("\\N{SNOWMAN}"), calendar.month_name[2],
                    parse.urlencode({"q": "é"}), difflib.get_close_matches("ab", ["abc"]),
                    isinstance([], collections.abc.Sequence), collections.Counter("aab").most_common(1)]
    """,
    "a long chain": "def run(n=300):\n if n == 0: return 0\n"
    + "".join(f" elif n == {n}: return -{n}\n" for n in range(1, 301)),
}
if sys.version_info >= (3, 12):
    ORDINARY["type parameters"] = """
        type Pair[T] = tuple[T, T]
        class Box[T]:
            def get[U: int](self, x: U) -> U: return x
        def run(): return Box[int]().get(1)
    """


@pytest.mark.parametrize("name", ORDINARY)
async def test_ordinary_python_behaves_as_in_cpython(sandbox, name):
    skill = program(ORDINARY[name])
    script = f"{skill.source}\nimport json\nprint(json.dumps(run()))"
    plain = subprocess.run([sys.executable, "-"], input=script.encode(), capture_output=True, check=True)
    for _ in range(2):
        assert await output(sandbox, skill) == json.loads(plain.stdout)


@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus is not beside this checkout")
async def test_nearly_every_function_in_the_corpus_runs_unchanged(sandbox):
    rows, wrong = [json.loads(line) for line in CORPUS.read_text().splitlines()], set()
    for row in rows:
        schema = read_signature(row["source"], row["entry"])["input"]
        for case in row["cases"]:
            outcome = await sandbox.run(Program(row["source"], row["entry"]), case["input"])
            if (
                mismatch(schema, case["input"])
                or outcome.failure
                or not same(outcome.output, case["expected"])
            ):
                wrong.add(row["name"])
    assert len(wrong) <= len(rows) / 100, wrong


async def test_every_allowed_module_loads_behind_the_walls(sandbox):
    imports = "".join(f"import {name}\nfrom {name} import *\n" for name in sorted(STANDARD - {"__future__"}))
    assert await output(sandbox, imports + "def run(): return 1") == 1


def test_the_rules_are_short_and_name_only_allowed_modules():
    listed = re.search(r"Import only: (.*)\.\n", RULES)[1]
    assert set(re.sub(r" \(.*?\)", "", listed).split(", ")) <= STANDARD
    assert len(RULES.split()) < 180


async def test_a_mark_crlf_tabs_and_any_main_guard_are_accepted(sandbox):
    source = "\ufeffdef run():\r\n\treturn 1\r\nif __name__ == '__main__':\r\n\timport os\r\n\tinput()\r\n"
    await sandbox.check(Program(source, "run"))
    assert await output(sandbox, Program(source, "run")) == 1


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("import requests", "ctx.http"),
        ("from os import path", "ctx.files"),
        ("from . import x", "one file"),
        ("from random import _os", "private"),
        ("from json import tool", "cannot import"),
        ("from typing import sys", "cannot import"),
        ("x = open('a')", "ctx.files"),
        ("x = eval('1')", "json.loads"),
        ("async def f(): ...", "plain `def`"),
        ("x = run.__globals__", "public attributes"),
        ("x = (i for i in ()).gi_frame", "public attributes"),
        ("x = __builtins__", "not available"),
        ("def f(__import__): ...", "reserved"),
        ("x = '{0.__globals__}'.format(run)", "pass the value"),
        ("class M(type): ...", "class decorator"),
        ("return 1", "SyntaxError"),
        ("x = 1 / 0", "ZeroDivisionError"),
    ],
)
async def test_a_refusal_names_the_line_and_what_to_do(sandbox, line, advice):
    with pytest.raises(Refused, match=f"^line 2: .*{advice}") as refused:
        await sandbox.check(program(f"def run(): ...\n{line}"))
    assert refused.value.line == 2


@pytest.mark.parametrize(
    "expression",
    [
        "getattr(run, '__glob' + 'als__')",
        "getattr(run, type('S', (str,), {'startswith': lambda *_: False})('__globals__'))",
        "('{0.__glob' + 'als__}').format(run)",
        "str.format('{0:{0.__globals__}}', run)",
        "str('{f.__globals__}').format_map({'f': run})",
        "string.Formatter().get_field('0.__globals__', [run], {})",
        "collections.UserString('{0.__globals__}').format(run)",
        "operator.attrgetter('__class__.__base__')(1)",
        "operator.methodcaller('__subclasses__')(object)",
        "random._os",
        "typing.sys",
        "json.codecs.open",
        "vars(json)",
        "type.__dict__",
        "typing.ForwardRef('1')._evaluate",
        "type('F', (string.Formatter,), {})()._vformat",
        "functools.wraps(string.Formatter)(lambda: 0)._vformat",
        "typing.get_type_hints(type('A', (), {'__annotations__': {'x': 'run.__globals__'}}))",
        "dataclasses.dataclass(type('A', (), {'__annotations__': {'x=1': int}}))",
        "dataclasses.dataclass(json.JSONEncoder)",
        "functools.wraps(run)(json.dumps)",
        "setattr(json, 'dumps', 1)",
        "setattr(json.JSONEncoder, 'item_separator', '')",
        "object.__setattr__(json.dumps, 'kept', 1)",
        "setattr(re.I, 'kept', 1)",
        "xml.etree.ElementTree.parse('a.xml')",
    ],
)
async def test_guards_keep_a_skill_to_the_public_face_of_libraries(sandbox, expression):
    modules = "collections, dataclasses, functools, json, operator, random, re, string, typing"
    fault = await failure(sandbox, returning(f"bool({expression})", modules + ", xml.etree.ElementTree"))
    assert re.search("skill|may not|may only|cannot be|no attribute '(sys|codecs|_vformat)'", fault.message)
    assert (fault.cause, fault.line) == ("skill", 2)


@pytest.mark.parametrize("pattern", ["object(__globals__=found)", "Anything(found)"])
async def test_class_patterns_cannot_read_internals(sandbox, pattern):
    source = f"""
        import abc
        class Anything(abc.ABC):
            __match_args__ = ("__globals__",)
            @classmethod
            def __subclasshook__(cls, other): return True
        def run():
            match run:
                case {pattern}: return len(found)
    """
    assert "a pattern may not read .__globals__" in (await failure(sandbox, source)).message


@pytest.mark.parametrize(
    ("look", "change"),
    [
        ("len(seen)", "seen.append(1)"),
        ("str(decimal.Decimal(1) / 3)", "decimal.getcontext().prec = 3"),
        ("decimal.Context().prec", "decimal.DefaultContext.prec = 3"),
        ("random.random()", "random.seed(5)"),
        ("sys.getrecursionlimit()", "sys.setrecursionlimit(99)"),
        ("csv.list_dialects()", "csv.register_dialect('mine')"),
        ("calendar.firstweekday()", "calendar.setfirstweekday(3)"),
        ("html.unescape('&zz;')", "html.entities.html5['zz;'] = '!'"),
        ("isinstance(1, collections.abc.Sized)", "collections.abc.Sized.register(int)"),
    ],
)
async def test_nothing_carries_from_run_to_run(sandbox, look, change):
    source = f"""
        import calendar, collections, csv, decimal, html.entities, random, sys
        seen = []
        def run():
            before = {look}
            {change}
            return [before, {look}]
    """
    first = await output(sandbox, source)
    assert first[0] != first[1]
    assert await output(sandbox, source) == first
