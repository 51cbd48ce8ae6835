"""Publishing a function. The oracle is the function itself, called here."""

import importlib.util
import sys

import pytest

from jingu.client import ClientError

MODULE = '''
import asyncio
import math as m
import os
import re
import urllib.parse
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from math import pi
from pathlib import Path

UNUSED = os.getcwd()
WORD = re.compile(r"\\w+")
RATE = Decimal("1.5")
TABLE = {"a": 1}
TABLE["b"] = 2
STEPS = {}
STEPS["up"] = str.upper
KEY = os.environ.get("SOME_KEY")
double = lambda n: n * 2


class Size(Enum):
    BIG = "big"


@dataclass
class Order:
    size: Size
    count: int = TABLE["b"]


@lru_cache
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def even(n):
    return n == 0 or odd(n - 1)


def odd(n):
    return n != 0 and even(n - 1)


def mixed_bag(text: str, limit: int = len(TABLE)):
    words = [urllib.parse.quote(word) for word in WORD.findall(text)]
    return [words, m.floor(pi), str(RATE * limit), TABLE, fib(10), even(4), double(2)]


def total(order: "Order") -> int:
    return order.count


def make(step):
    def shifted(n: int):
        """Indented,
        over two lines."""
        return [n + step, """a
        b"""]

    return shifted


def uses_unknown():
    return nowhere


def uses_altered():
    return STEPS["up"]("a")


def uses_key():
    return KEY


async def size(file):
    await asyncio.sleep(0)
    return file.stat().st_size


async def weigh(file: Path) -> int:
    from scales.units import GRAMS

    return await size(file) * GRAMS


BROKEN = Decimal(os.environ["SOME_KEY"].count("-"))


def uses_broken():
    return str(BROKEN)
'''


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "a-value-that-should-stay-here")
    (path := tmp_path / "shop.py").write_text(MODULE)
    spec = importlib.util.spec_from_file_location("shop", path)
    monkeypatch.setitem(sys.modules, "shop", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module


def test_a_function_takes_along_what_it_uses_and_nothing_else(client, module):
    skill = client.publish(module.mixed_bag)
    assert skill.name == "mixed-bag"
    assert client.invoke(skill, text="é b").output == module.mixed_bag("é b")
    assert "os" not in skill.source.split()
    assert "Order" not in skill.source
    assert client.publish(module.mixed_bag).version == 1


def test_classes_in_annotations_shape_the_input(client, module, name):
    client.publish(module.total, name)
    assert client.invoke(name, order={"size": "big"}).output == 2


def test_a_nested_function_keeps_its_closure_and_its_texts(client, module, name):
    client.publish(module.make(5), name)
    assert client.invoke(name, n=1).output == module.make(5)(1)


def test_an_async_function_takes_a_file_and_brings_the_modules_beside_it(client, module, name, tmp_path):
    (tmp_path / "scales").mkdir()
    (tmp_path / "scales/units.py").write_text("from .base import GRAMS\n")
    (tmp_path / "scales/base.py").write_text("GRAMS = 5\n")
    skill = client.publish(module.weigh, name, cases=[({"file": tmp_path / "scales/base.py"}, 50)])
    assert [file["path"] for file in skill.files] == ["scales/base.py", "scales/units.py"]
    assert client.wait(client.start(name, {"file": b"abc"})).output == 15


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        ("uses_unknown", "'nowhere', which is not defined"),
        ("uses_altered", "needs 'STEPS'"),
        ("uses_key", "KEY holds the value of an environment variable"),
        ("uses_broken", "\n    BROKEN = Decimal"),
        ("double", "plain function"),
        ("Order", "plain function"),
    ],
)
def test_what_cannot_be_carried_is_named(client, module, name, function, reason):
    with pytest.raises(ClientError, match=reason):
        client.publish(getattr(module, function), name)
