"""What the pages show."""

import json
import re
from collections import deque
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from jingu.cli import main
from jingu.dashboard.display import ticked
from jingu.dashboard.listing import coloured, compare
from jingu.dashboard.pages import SECTIONS
from tests.dashboard.visitor import SHIPPING, Visitor, mended
from tests.harness import cases
from tests.support import ROOT

MARKUP = "</textarea></title>\"'><blink onblur=x>{{ 7*7 }}"


async def test_an_empty_dashboard_says_what_to_do(owner):
    for section in SECTIONS:
        if section.label:
            assert section.label in (await owner.open(section.path)).text
    assert "jingu push" in (await owner.open("/")).text
    for path in ("/skills?q=x", "/changes?skill=x", "/traces?skill=x", "/audit?action=x", "/spend?skill=x"):
        assert "Try fewer filters" in (await owner.open(path)).text


def test_every_command_that_a_page_names_exists():
    templates = "".join(path.read_text() for path in (ROOT / "src/jingu/dashboard/templates").iterdir())
    named = set(re.findall(r"<(?:code|pre)>jingu ([a-z]+)", templates))
    assert {"push", "doctor"} <= named <= set(main.list_commands(None))


async def test_users_and_models_text_stays_text_on_every_page(make_jingu, model):
    model.script(json.dumps({"reason": MARKUP + "\ud800", "score": 1, "coincidence": False}))
    jingu = await make_jingu(**model.settings())
    odd = MARKUP + "\ud800\0"
    source = f"def run(n: int, text: str = {MARKUP!r}) -> list:\n    # {MARKUP}\n    print(text)\n"
    source += "    if n < 0:\n        raise KeyError(text)\n    return [n > 5, text]\n"
    await jingu.publish("odd", source, description=odd)
    await jingu.call("PUT", "/skills/book", {"markdown": f"---\ndescription: A book.\n---\n{MARKUP}"})
    await jingu.invoke("odd", n=1, text=odd + "x" * 1_000_000)
    await jingu.invoke("odd", n=9, text=odd)
    await jingu.feedback(await jingu.invoke("odd", n=5, text=odd), ok=False, expected=[True, odd], note=odd)
    await jingu.settle()
    assert await jingu.changes("odd")
    await jingu.invoke("odd", n=-1, text=odd)
    await jingu.post("/skills/odd/cases", {"cases": cases(({"n": 1, "text": "y" * 200_000}, [False, odd]))})
    choices = [{"key": "a", "label": odd}, {"key": "b", "label": odd, "asks": odd}]
    await jingu.services.platform.decisions.ask("answer", "odd", odd, choices, detail=odd)

    owner = await Visitor(jingu).logged_in()
    waiting = deque(["/", f"/skills?q={MARKUP}", "/report/email"])
    seen, showing = set(waiting), 0
    while waiting:
        page = await owner.open(waiting.popleft())
        for tag, attrs in page.tags:
            assert tag != "blink" and "onblur" not in attrs, page.url
            assert "style" not in attrs or page.url.path == "/report/email", page.url
        assert len(page.response.content) < 200_000, page.url
        showing += "<blink onblur=x>{{ 7*7 }}" in page.text
        links = {link.partition("#")[0] for link in page.links if link.startswith("/")} - seen
        seen |= links
        waiting += links
    assert showing > 20


async def test_lists_are_filtered_and_paged(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    owner = await Visitor(jingu).logged_in()
    for n in range(52):
        await jingu.call(
            "PUT", f"/skills/book-{n:02}", {"markdown": f"---\ndescription: Übung {n}.\n---\nGo."}
        )
    await jingu.publish("shipping", SHIPPING)
    runs = [await jingu.invoke("shipping", total=n) for n in range(51)]
    refused = await jingu.invoke("shipping", total="many")

    async def listed(path, prefix):
        found = []
        while path:
            page = await owner.open(path)
            links = [link for link in page.links if link.startswith(prefix) and link != "/skills/_new"]
            found += [link.removeprefix(prefix) for link in links]
            path = page.next
        return found

    assert await listed("/skills?q=üBUNG", "/skills/") == [f"book-{n:02}" for n in range(52)]
    assert (
        await listed("/skills?q=free+SHIP", "/skills/")
        == await listed("/skills?kind=code", "/skills/")
        == ["shipping"]
    )
    assert await listed("/traces?skill=Shipping&grade=unknown", "/traces/") == [
        r["id"] for r in reversed(runs)
    ]
    assert await listed("/traces?grade=caller", "/traces/") == [refused["id"]]
    assert "cursor must be" in (await owner.open("/traces?cursor=zz", 422)).text


async def test_the_overview_shows_failing_skills_success_and_spend(make_jingu, model):
    model.script('{"reason": "Fine.", "score": 1}')
    jingu = await make_jingu(**model.settings(), JINGU_MODEL_PRICES="openai:cheap-model=100/100")
    await jingu.publish(
        "half", "def run(n: int) -> float:\n    'One over n.'\n    return 1 / n\n", policy="off"
    )
    for n in (1, 0, 0, 0):
        await jingu.invoke("half", n=n)
    await jingu.settle()
    owner = await Visitor(jingu).logged_in()
    page, cost = await owner.open("/"), (await jingu.get("/spend"))["today"]["cost"]
    assert "Failing skills 1" in page.text and "25% of 4 runs" in page.text
    assert cost and f"Spent today${cost:.4f}" in page.text
    assert "openai:cheap-model" in (await owner.open("/spend")).text
    assert "/skills/half" in (await owner.open("/skills?status=failing")).links


async def test_a_trace_is_a_timeline_that_leads_to_its_change(jingu, owner):
    change = await mended(jingu)
    (run,) = await jingu.items("/runs")
    page = await owner.open(f"/traces?id={run['trace_id'].upper()}")
    assert "shipping v1, called by owner" in page.text and "It should have answered 0." in page.text
    assert f"/changes/{change['id']}" in page.links


async def test_a_playbooks_files_can_be_read_as_text(jingu, owner):
    files = {"references/a & 中.html": MARKUP, "logo.png": "\0"}
    await jingu.call(
        "PUT", "/skills/book", {"markdown": "---\ndescription: A book.\n---\nGo.", "files": files}
    )
    logo, reference = [link for link in (await owner.open("/skills/book")).links if "?file=" in link]
    assert MARKUP in (await owner.open(reference)).text
    assert "not text" in (await owner.open(logo)).text
    await owner.open("/skills/book?file=absent.md", 404)


def test_backticks_make_code_and_nothing_else_does():
    assert ticked("<b> `>` or `%s<i>` `") == "&lt;b&gt; <code>&gt;</code> or <code>%s&lt;i&gt;</code> `"


async def test_times_are_in_the_owners_zone(make_jingu, clock):
    clock.set(datetime(2030, 3, 1, 20, 30, tzinfo=UTC).timestamp())
    jingu = await make_jingu(JINGU_TIMEZONE="Asia/Shanghai")
    await jingu.publish("shipping", SHIPPING)
    clock.advance(86400)
    assert "2 Mar, 04:3" in (await (await Visitor(jingu).logged_in()).open("/skills")).text


LINES = st.lists(
    st.sampled_from(["", "x = 1", "x = 2  # 'a", "'''", 'if "\\', "  return x"]), min_size=1, max_size=40
)


@given(LINES, LINES)
def test_a_diff_loses_no_character_of_either_side(old, new):
    blocks = compare("\n".join(old) + "\n", "\n".join(new) + "\n").blocks
    for side, lines in ((1, old), (2, new)):
        assert [
            "".join(text for _, text in line.pieces()) for block in blocks for line in block[side]
        ] == lines


def test_characters_that_reorder_code_are_spelled_out():
    assert coloured("x = 1  # \u202eabc")[0].text == "x = 1  # \\u202eabc"
