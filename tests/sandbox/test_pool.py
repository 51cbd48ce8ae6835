import asyncio
import sys

import pytest
import uvloop

from jingu.sandbox.pool import Sandbox
from jingu.sandbox.types import Answer, Busy, Check, Failure, Limits, Splice
from tests.sandbox.support import failure, output, program, returning, until

WAITS = "def run(ctx): return ctx.llm('')"


class Door:
    """Answers ctx calls only once opened."""

    def __init__(self):
        self.opened, self.knocks = asyncio.Event(), 0

    async def __call__(self, capability, args):
        self.knocks += 1
        await self.opened.wait()
        return Answer("in")


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("while True:\n   try:\n    while True: pass\n   except BaseException: pass", "Timeout"),
        ("sum(itertools.repeat(1))", "Timeout"),
        ("time.sleep(60)", "Timeout"),
        ("a = []\n  while True: a.append([0] * 100_000)", "MemoryError"),
        ("a = None\n  while True: a = [a, a, a]", "MemoryError"),
        ("global g; g = None\n  while True: g = (g, str(id(g)))", "MemoryError"),
        ("run(True)", "RecursionError"),
        ("while True: print('x' * 1000)", "OutputTooLarge"),
        ("return '金' * 50_000", "OutputTooLarge"),
        ("return itertools.count()", "OutputTooLarge"),
        ("a = []\n  for _ in range(50): a = [a, a]\n  return a", "OutputTooLarge"),
        ("a = []\n  for _ in range(64): a = [a]\n  return a", "InvalidOutput"),
    ],
)
async def test_a_limit_ends_that_run_alone(body, kind):
    if kind == "MemoryError" and sys.platform != "linux":
        pytest.skip("memory is limited on Linux only")
    source = f"import itertools, time\ndef run(bad):\n if bad:\n  {body}\n return 1"
    async with Sandbox(Limits(memory_bytes=32 << 20, output_bytes=100_000)) as sandbox:
        fault = await failure(sandbox, source, {"bad": True}, timeout_s=0.2 if kind == "Timeout" else 30)
        assert (fault.cause, fault.type) == ("skill", kind)
        assert await output(sandbox, source, {"bad": False}) == 1


async def test_overflowing_the_c_stack_is_the_skills_fault(sandbox):
    source = "def run():\n a = ()\n for _ in range(2_000_000): a = (a,)\n return hash(a)"
    fault = await failure(sandbox, source)
    assert (fault.cause, fault.type) == ("skill", "RecursionError")


async def test_a_timeout_keeps_the_line_and_the_start_of_what_was_printed():
    async with Sandbox(Limits(printed_bytes=100)) as sandbox:
        skill = program("import time\ndef run():\n print('é' * 500)\n time.sleep(60)")
        outcome = await sandbox.run(skill, {}, timeout_s=0.5)
    assert outcome.failure.line == 4
    assert outcome.printed.startswith("éé") and "cut" in outcome.printed
    assert len(outcome.printed.encode()) <= 100


async def test_megabytes_travel_both_ways(sandbox):
    text = "金" * 1_000_000
    assert await output(sandbox, "def run(text): return text", {"text": text}) == text


async def test_waiting_for_ctx_counts_only_against_the_wall_limit():
    async with Sandbox(Limits(timeout_s=0.3, wall_s=1)) as sandbox:
        outcome = await sandbox.run(program("def run(ctx):\n print(1)\n ctx.llm('')"), {}, serve=Door())
    fault = outcome.failure
    assert (fault.cause, fault.type, fault.line, outcome.printed) == ("environment", "Timeout", 3, "1\n")


async def test_a_refused_source_is_a_failure_of_the_run(sandbox):
    fault = await failure(sandbox, "import os\ndef run(): ...")
    assert (fault.type, fault.line) == ("Refused", 1)


async def test_workers_start_on_demand_are_reused_and_stay_under_the_cap():
    async with Sandbox(Limits(workers=2, warm_workers=3)) as sandbox:
        assert set(sandbox.known_walls()) == {"language", "process", "seccomp", "landlock"}
        assert sandbox.stats() == {"workers": 0, "parents": 0, "busy": 0, "waiting": 0}
        for _ in range(3):
            await output(sandbox, returning(0))
        assert sandbox.stats()["workers"] == 1
        results = await asyncio.gather(
            *(output(sandbox, program(f"def run(): return {n}", f"s{n}")) for n in range(20))
        )
        assert results == list(range(20))
        assert sandbox.stats() == {"workers": 3, "parents": 0, "busy": 0, "waiting": 0}


@pytest.mark.parametrize("source", [WAITS, "import time\ndef run(): time.sleep(60)"])
async def test_waiting_runs_hold_no_place_for_computing(source):
    async with Sandbox(Limits(workers=2, timeout_s=100)) as sandbox:
        runs = [
            asyncio.create_task(sandbox.run(program(source, f"s{n}"), {}, serve=Door())) for n in range(5)
        ]
        await until(lambda: sandbox.stats()["workers"] == 5)
        assert await output(sandbox, returning(1)) == 1
        assert not any(run.done() for run in runs)
        for run in runs:
            run.cancel()
        await asyncio.wait(runs)


async def test_an_answer_waits_for_a_place_but_the_gate_does_not():
    async with Sandbox(Limits(workers=1, timeout_s=100)) as sandbox:
        door = Door()
        waiting = asyncio.create_task(output(sandbox, WAITS, serve=door))
        spinning = asyncio.create_task(sandbox.run(program("def run():\n while True: pass", "spin"), {}))
        await until(lambda: door.knocks and sandbox.stats()["workers"] == 2)
        door.opened.set()
        await sandbox.check(program(WAITS))
        assert await output(sandbox, returning(1), background=True) == 1
        assert (waiting.done(), sandbox.stats()["waiting"]) == (False, 1)
        spinning.cancel()
        assert await waiting == "in"


async def test_candidates_do_not_push_out_the_workers_of_live_skills():
    async with Sandbox(Limits(workers=2, warm_workers=3)) as sandbox:
        for n in range(12):
            await output(sandbox, returning(n), background=n >= 3)
        assert sandbox.stats()["workers"] == 3 + 2


@pytest.mark.parametrize(
    ("change", "look"),
    [
        ("calendar.HTMLCalendar.cssclasses.append('x')", "len(calendar.HTMLCalendar.cssclasses)"),
        (
            "json.JSONEncoder.__init__(json.JSONEncoder, separators=';=')",
            "json.dumps([1, 2], sort_keys=True)",
        ),
        ("textwrap.TextWrapper.__init__(json.dumps)", "hasattr(json.dumps, 'width')"),
        ("typing.final(textwrap.TextWrapper)", "hasattr(textwrap.TextWrapper, '__final__')"),
        ("uuid.NAMESPACE_DNS.__init__(int=5)", "uuid.NAMESPACE_DNS.int"),
    ],
)
async def test_a_change_to_a_library_ends_with_its_run(sandbox, change, look):
    imports = "import calendar, json, textwrap, typing, uuid"
    source = f"{imports}\ndef run():\n seen = {look}\n {change}\n return seen, {look}"
    before, after = await output(sandbox, source)
    assert before != after
    assert await output(sandbox, source) == [before, after]


async def test_a_slow_skill_fills_only_its_own_share_and_the_queue():
    async with Sandbox(Limits(workers=4, open_runs=4, queue=2)) as sandbox:
        door, slow = Door(), program(WAITS, "slow")
        runs = [asyncio.create_task(sandbox.run(slow, {}, serve=door)) for _ in range(5)]
        await until(lambda: door.knocks == 3)
        with pytest.raises(Busy):
            await sandbox.run(slow, {})
        quick = program("def run(): return 1", "quick")
        assert await asyncio.gather(output(sandbox, quick), output(sandbox, quick)) == [1, 1]
        door.opened.set()
        *served, displaced = await asyncio.gather(*runs, return_exceptions=True)
        assert [outcome.output for outcome in served] == ["in"] * 4
        assert isinstance(displaced, Busy)


async def test_background_work_waits_and_leaves_room():
    async with Sandbox(Limits(workers=2, open_runs=2, queue=0)) as sandbox:
        door = Door()
        runs = asyncio.gather(*(output(sandbox, WAITS, serve=door, background=True) for _ in range(4)))
        await until(lambda: door.knocks == 1)
        assert await output(sandbox, returning(1)) == 1
        door.opened.set()
        assert await runs == ["in"] * 4


async def test_nested_calls_never_wait_for_their_callers():
    skill = program("def run(n, ctx): return n and 1 + ctx.call('self', n=n - 1)")
    async with Sandbox(Limits(workers=1)) as sandbox:

        async def call(given, depth=0):
            async def serve(_, args):
                outcome = await call(args["input"], depth + 1)
                return Answer(outcome.output, outcome.failure)

            return await sandbox.run(skill, given, serve=serve, depth=depth)

        *fine, deep = await asyncio.gather(call({"n": 4}), call({"n": 4}), call({"n": 5}))
    assert [outcome.output for outcome in fine] == [4, 4]
    assert deep.failure.type == "RecursionError"


async def test_cancelling_at_any_moment_loses_no_place():
    async with Sandbox(Limits(workers=2)) as sandbox:
        await output(sandbox, returning(1))
        for steps in range(12):
            runs = [asyncio.create_task(sandbox.run(program(WAITS), {}, serve=Door())) for _ in range(3)]
            for _ in range(steps):
                await asyncio.sleep(0 if steps < 8 else 0.005)
            for run in runs:
                run.cancel()
            await asyncio.wait(runs)
            assert sandbox.stats()["busy"] == sandbox.stats()["waiting"] == 0
        assert await output(sandbox, WAITS, serve=lambda *_: asyncio.sleep(0, Answer(2))) == 2


async def test_closing_ends_runs_under_way(sandbox):
    run = asyncio.create_task(failure(sandbox, "def run():\n while True: pass"))
    await until(lambda: sandbox.stats()["workers"])
    await sandbox.close()
    assert (await run).type == (await failure(sandbox, returning(1))).type == "WorkerLost"


def test_it_works_under_uvloop():
    async def main():
        async with Sandbox() as sandbox:
            stopped = await failure(sandbox, "def run():\n while True: pass", timeout_s=0.05)
            return stopped.type, await output(sandbox, returning("'x' * 1_000_000"))

    assert uvloop.run(main()) == ("Timeout", "x" * 1_000_000)


def replacing(skill, old, texts):
    start = skill.source.index(old)
    return [Splice(start, start + len(old), text) for text in texts]


async def test_screening_finds_every_passing_edit_among_wild_ones():
    skill = program("import itertools\ndef run(a):\n a.append(1)\n return 0\n")
    edits = {
        "return 1": False,
        "return sum(a) - 1": True,
        "while True: pass": False,
        "while True:\n  try:\n   while True: pass\n  except: pass": False,
        "try:\n  while True: pass\n except: return sum(a) - 1": False,
        "return sum(itertools.repeat(1))": False,
        "while True: a.append([0] * 100_000)": False,
        "while True: print('x' * 1000)": False,
        "return run(a)": False,
        "return (": False,
        "return sum(a) - 1 if a else eval('')": False,
        "return sum(a) - 1 + 0 * len(run.__globals__)": False,
        "return int(str('{}').format(a[0]))": True,
        "for _ in range(1_500_000): pass\n return a[0]": True,
        "return a[0] * 1.0": True,
    }
    checks = [Check({"a": [2]}, 2), Check({"a": [5]}, 5)]
    async with Sandbox(Limits(memory_bytes=64 << 20)) as sandbox:
        passed = await sandbox.screen(skill, replacing(skill, "return 0", edits), checks, budget_s=120)
        assert sandbox.stats() == {"workers": 0, "parents": 0, "busy": 0, "waiting": 0}
    assert passed == [index for index, passes in enumerate(edits.values()) if passes]


async def test_screening_serves_each_try_afresh_and_checks_errors(sandbox):
    def counter():
        counts = iter(range(1, 9))
        return lambda *_: asyncio.sleep(0, Answer(next(counts)))

    def refuser():
        return lambda *_: asyncio.sleep(0, Answer(failure=Failure("skill", "Unknown", "no"), fatal=True))

    skill = program("def run(n, ctx):\n if n < 0: raise ValueError('below zero')\n return ctx.llm('') + 0")
    checks = [Check({"n": 1}, 3, serve=counter), Check({"n": -1}, raises="ValueError: below")]
    edits = replacing(skill, "+ 0", ["+ 1", "+ 2", "+ ctx.llm('')"])
    assert await sandbox.screen(skill, edits, checks) == [1, 2]
    assert await sandbox.screen(skill, edits, [Check({"n": 1}, 3, serve=refuser)]) == []


async def test_screening_heeds_an_edit_to_the_signature(sandbox):
    skill = program("def run(a: list):\n return type(a).__name__")
    edits = replacing(skill, "list", ["set", "tuple"])
    assert await sandbox.screen(skill, edits, [Check({"a": []}, "tuple")]) == [1]


async def test_edits_that_loop_do_not_use_up_the_budget_of_the_rest(sandbox):
    skill = program("def run():\n return 0")
    edits = replacing(skill, "return 0", ["while True: pass"] * 3 + ["return 1"])
    await output(sandbox, skill)
    assert await sandbox.screen(skill, edits, [Check({}, 1)], try_s=60, budget_s=2) == [3]
