import asyncio
import sys
import textwrap
from pathlib import Path

import pytest

from jingu.sandbox.types import Program

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def program(source, skill=""):
    return Program(textwrap.dedent(source).lstrip("\n"), "run", skill)


def returning(expression, imports=""):
    return program(f"{f'import {imports}' if imports else ''}\ndef run(): return {expression}")


async def output(sandbox, skill, given=None, **options):
    outcome = await sandbox.run(program(skill) if isinstance(skill, str) else skill, given or {}, **options)
    assert outcome.failure is None
    return outcome.output


async def failure(sandbox, skill, given=None, **options):
    outcome = await sandbox.run(program(skill) if isinstance(skill, str) else skill, given or {}, **options)
    assert outcome.failure is not None, outcome.output
    return outcome.failure


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def status(pid):
    """A process's state letter and parent, or None once it has gone."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return None
    return None if state == "Z" else (state, int(parent))
