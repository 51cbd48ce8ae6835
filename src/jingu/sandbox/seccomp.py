"""Compiles rules about system calls into a seccomp filter."""

from __future__ import annotations

import errno
import struct
from collections.abc import Iterable
from typing import NamedTuple

from jingu.sandbox.syscalls import NUMBERS

MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
"""For each processor: its column in `NUMBERS`, and its audit code."""

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_KILL = 0x80000000
ALLOW = 0x7FFF0000
PRETEND = 0x00050000
"""Answers success, and does nothing."""
DENY = PRETEND | errno.EPERM


def fail_with(code: int) -> int:
    return PRETEND | code


class Condition(NamedTuple):
    """A test of the low 32 bits of one argument."""

    argument: int
    jump: int
    operand: int


def equals(argument: int, value: int) -> Condition:
    return Condition(argument, _IF_EQUAL, value)


def has_any(argument: int, bits: int) -> Condition:
    return Condition(argument, _IF_ANY_BIT, bits)


class Rule:
    """Gives `action` to the named calls (separated by spaces), when all the conditions hold."""

    def __init__(self, names: str, action: int, *conditions: Condition) -> None:
        self.names, self.action, self.conditions = names.split(), action, conditions


def compile_filter(machine: str, rules: Iterable[Rule], otherwise: int = DENY) -> bytes:
    """Returns the BPF program in which the first rule that matches decides."""
    column, architecture = MACHINES[machine]
    load_number = (_LOAD, 0, 0, 0)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, _KILL), load_number]
    for rule in rules:
        body = []
        for index, (argument, jump, operand) in enumerate(rule.conditions):
            to_the_end = 2 * (len(rule.conditions) - index) - 1
            body += [(_LOAD, 0, 0, 16 + 8 * argument), (jump, 0, to_the_end, operand)]
        body += [(_RETURN, 0, 0, rule.action), *([load_number] if rule.conditions else [])]
        for name in rule.names:
            if (number := NUMBERS[name][column]) is not None:
                steps += [(_IF_EQUAL, 0, len(body), number), *body]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, (_RETURN, 0, 0, otherwise)])
