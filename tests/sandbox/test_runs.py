import sys

import pytest

from jingu.sandbox.types import Answer, Failure
from tests.sandbox.support import failure, output, program, returning

NOW = 1893456000.0  # 2030-01-01T00:00:00Z


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(1, (n for n in range(2)), range(1), {1: 2}.values())", [1, [0, 1], [0], [2]]),
        ("[{10, 9, 1}, {None, 'a', 2}]", [[1, 9, 10], [None, 2, "a"]]),
        ("[datetime.date(2030, 1, 2), decimal.Decimal('1.10')]", ["2030-01-02", "1.10"]),
        ("list(enum.Enum('E', {'a': 'x', 'b': (1, 2), 'c': True, 'd': None}))", ["x", [1, 2], True, None]),
        ("{2: 0, None: 0, True: 0, 1.5: 0}", {"2": 0, "null": 0, "true": 0, "1.5": 0}),
        ("collections.Counter('aa')", {"a": 2}),
        ("'\\0\\ud800金'", "\0\ud800金"),
    ],
    ids=range(7),
)
async def test_results_come_back_as_json(sandbox, expression, expected):
    assert await output(sandbox, returning(expression, "collections, datetime, decimal, enum")) == expected


async def test_long_integers_travel_both_ways_whatever_the_server_allows(sandbox):
    before = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(4300)
    try:
        squared = await output(sandbox, "def run(n): return n * n", {"n": 10**20_000})
    finally:
        sys.set_int_max_str_digits(before)
    assert squared - 10**40_000 == 0


@pytest.mark.parametrize(
    "expression",
    ["object()", "{(1, 2): 0}", "10**50_000", "(a := []).append(a) or a"],
)
async def test_a_result_with_no_json_form_is_the_skills_fault(sandbox, expression):
    fault = await failure(sandbox, returning(expression))
    assert (fault.cause, fault.type) == ("skill", "InvalidOutput")


TYPED = """
    import enum, typing
    from dataclasses import dataclass, field
    from datetime import date
    from decimal import Decimal
    class Size(enum.Enum):
        BIG = "big"
    class Point(typing.NamedTuple):
        x: Decimal
    @dataclass
    class Node:
        size: Size
        next: "Node | None" = None
        count: int = field(init=False, default=1)
    def run(x: {}): return [repr(x), x]
"""


@pytest.mark.parametrize(
    ("annotation", "value", "shown"),
    [
        ("date | None", "2030-01-02", "datetime.date(2030, 1, 2)"),
        ("date | str", "soon", "'soon'"),
        ("list[tuple[int, Decimal]]", [[1, "0.1"]], "[(1, Decimal('0.1'))]"),
        ("dict[int, set[str]]", {"1": ["a"]}, "{1: {'a'}}"),
        ("Point", ["1"], "Point(x=Decimal('1'))"),
        (
            "Node",
            {"size": "big", "next": {"size": "big", "next": None, "count": 1}, "count": 1},
            "Node(size=<Size.BIG: 'big'>, next=Node(size=<Size.BIG: 'big'>, next=None, count=1), count=1)",
        ),
    ],
)
async def test_input_becomes_what_the_annotation_asks_and_comes_back(sandbox, annotation, value, shown):
    assert await output(sandbox, TYPED.format(annotation), {"x": value}) == [shown, value]


@pytest.mark.parametrize(
    ("annotation", "given"),
    [
        ("date", {"x": "2030-13-01"}),
        ("Decimal", {"x": "much"}),
        ("dict[int, int]", {"x": {"one": 1}}),
        ("Size", {"x": "small"}),
        ("set", {"x": [[1]]}),
        ("int", {}),
        ("int", {"x": 1, "y": 2}),
        ("int", {"x": object()}),
    ],
)
async def test_input_that_does_not_fit_is_the_callers_fault(sandbox, annotation, given):
    fault = await failure(sandbox, TYPED.format(annotation), given)
    assert (fault.cause, fault.type, fault.refusal) == ("caller", "InvalidInput", False)


async def test_every_kind_of_parameter_is_filled_by_name(sandbox):
    source = "def run(a, b=2, c=3, /, d=4, *, e, **f): return [a, b, c, d, e, f]"
    assert await output(sandbox, source, {"a": 1, "c": 0, "e": 5, "g": 6}) == [1, 2, 0, 4, 5, {"g": 6}]


async def test_only_a_value_error_that_the_skill_wrote_is_a_refusal(sandbox):
    source = """
        class Odd(ValueError): ...
        def number(text):
            if text == "":
                raise Odd("empty")
            try:
                return int(text)
            except ValueError:
                raise
        def run(text): return number(text)
    """
    assert await failure(sandbox, source, {"text": ""}) == Failure("caller", "Odd", "empty", 4, True)
    fault = await failure(sandbox, source, {"text": "x"})
    assert (fault.cause, fault.type, fault.line, fault.refusal) == ("skill", "ValueError", 6, False)


async def test_printed_text_survives_a_failure_and_belongs_to_one_run(sandbox):
    skill = program("import sys\ndef run():\n print('a', 1)\n print('b', file=sys.stderr)\n sys.exit(3)")
    for _ in range(2):
        outcome = await sandbox.run(skill, {})
        assert (outcome.printed, outcome.failure.type) == ("a 1\nb\n", "SystemExit")


async def test_the_clock_is_virtual_and_datetimes_are_real(sandbox):
    source = """
        import time
        from datetime import date, datetime, timedelta, timezone
        def run():
            first = datetime.now()
            time.sleep(3600)
            return [repr(first), type(first + timedelta(1)) is datetime, datetime.now(timezone.utc),
                    datetime.utcnow(), datetime.today(), date.today(), time.strftime("%H %Z"),
                    time.localtime().tm_hour, round(time.monotonic()), round(time.time())]
    """
    outcome = await sandbox.run(program(source), {}, now=NOW, background=True)
    assert outcome.output == [
        "datetime.datetime(2030, 1, 1, 0, 0)",
        True,
        "2030-01-01T01:00:00.000001+00:00",
        "2030-01-01T01:00:00.000002",
        "2030-01-01T01:00:00.000003",
        "2030-01-01",
        "01 UTC",
        1,
        NOW + 3600,
        NOW + 3600,
    ]
    assert (outcome.used_clock, outcome.used_random) == (True, False)


@pytest.mark.parametrize(
    "expression",
    ["random.random()", "random.Random().random()", "random.seed() or random.random()", "uuid.uuid4()"],
)
async def test_randomness_follows_the_seed(sandbox, expression):
    skill = returning(expression, "random, uuid")
    first, other, again = [await sandbox.run(skill, {}, seed=seed) for seed in (1, 2, 1)]
    assert first.output == again.output != other.output
    assert first.used_random


async def test_importing_is_not_using(sandbox):
    skill = returning("datetime.date(2030, 1, 1).strftime('%Y')", "datetime, random, time")
    outcome = await sandbox.run(skill, {})
    assert (outcome.output, outcome.used_clock, outcome.used_random) == ("2030", False, False)


def answering(answer):
    async def serve(capability, args):
        return answer

    return serve


async def test_ctx_calls_reach_the_server_and_move_the_clock(sandbox):
    asked = []
    values = {
        "http": {"status": 200, "headers": {"x-a": "1"}, "text": '{"n": 1}', "url": "u"},
        "state": {"found": False, "value": None},
    }

    async def serve(capability, args):
        asked.append((capability, args))
        return Answer(values.get(capability, "ok"), seconds=2)

    source = """
        import time
        def run(ctx):
            r = ctx.http.post("u", json={"k": (1,)}, secret="s")
            ctx.http("v")
            ctx.state["k"] = None
            ctx.files.write("p", "t")
            ctx.notify("hi")
            return [r.json(), r.ok, r.headers["X-A"], r.elapsed.seconds, "k" in ctx.state,
                    ctx.llm("p", max_tokens=5), ctx.call("other", {"a": 1}, name=2), time.time()]
    """
    assert await output(sandbox, source, serve=serve, now=0) == [
        {"n": 1},
        True,
        "1",
        2,
        False,
        "ok",
        "ok",
        16,
    ]
    assert asked == [
        ("http", {"method": "POST", "url": "u", "json": {"k": [1]}, "secret": "s"}),
        ("http", {"method": "GET", "url": "v"}),
        ("state", {"op": "set", "key": "k", "value": None}),
        ("files", {"op": "write", "path": "p", "text": "t"}),
        ("notify", {"text": "hi"}),
        ("state", {"op": "get", "key": "k"}),
        ("llm", {"prompt": "p", "max_tokens": 5}),
        ("call", {"skill": "other", "input": {"a": 1, "name": 2}}),
    ]


@pytest.mark.parametrize(
    ("kind", "caught"), [("ConnectionError",) * 2, ("ValueError",) * 2, ("SecretMissing", "RuntimeError")]
)
async def test_an_outside_failure_can_be_caught_and_otherwise_keeps_its_cause(sandbox, kind, caught):
    serve = answering(Answer(failure=Failure("environment", kind, "no")))
    source = f"def run(ctx):\n try: ctx.llm('')\n except {caught} as e: return [type(e).__name__, str(e)]"
    assert await output(sandbox, source, serve=serve) == [kind, "no"]
    assert await failure(sandbox, "def run(ctx): ctx.llm('')", serve=serve) == Failure(
        "environment", kind, "no", 1
    )


async def test_a_fatal_answer_cannot_be_caught(sandbox):
    serve = answering(Answer(failure=Failure("skill", "TooMany", "stop"), fatal=True))
    source = "def run(ctx):\n try: ctx.llm('')\n except BaseException: return 1"
    assert await failure(sandbox, source, serve=serve) == Failure("skill", "TooMany", "stop", 2)


async def test_ctx_is_closed_when_nobody_serves_it(sandbox):
    assert (await failure(sandbox, "def run(ctx): ctx.notify('')")).type == "PermissionError"


@pytest.mark.parametrize(("status", "cause"), [(404, "skill"), (429, "environment"), (503, "environment")])
async def test_an_http_status_decides_whose_fault_it_is(sandbox, status, cause):
    serve = answering(Answer({"status": status, "headers": {}, "text": "", "url": "u"}))
    fault = await failure(sandbox, "def run(ctx): ctx.http.get('u').raise_for_status()", serve=serve)
    assert (fault.type, fault.cause) == ("HTTPError", cause)
