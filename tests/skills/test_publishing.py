import asyncio

import pytest

from jingu.platform.errors import Unavailable
from jingu.skills.store.ledger import VERSIONS
from tests.harness import cases
from tests.samples import SHIPPING, SHIPPING_CASES, SHIPPING_FIXED


async def test_the_signature_and_docstring_describe_the_skill(jingu):
    skill = await jingu.publish("shipping", SHIPPING, status=201)
    assert (skill["kind"], skill["version"], skill["entry"]) == ("code", 1, "run")
    assert skill["description"].startswith("Shipping costs")
    assert skill["input_schema"]["required"] == ["total"]
    assert skill.pop("published")["outcome"] == "created"
    assert await jingu.get("/skills") == {"items": [skill], "next": None}


async def test_omitted_members_are_kept_and_unchanged_source_makes_no_version(jingu):
    await jingu.publish(
        "s", SHIPPING, description="Mine", policy="ask", timeout_s=2, cases=SHIPPING_CASES[:2]
    )
    again = await jingu.publish("s", SHIPPING.replace("\n", "\r\n"), cases=SHIPPING_CASES[1:], status=200)
    assert (again["version"], again["description"], again["policy"], again["timeout_s"]) == (
        1,
        "Mine",
        "ask",
        2,
    )
    assert len(await jingu.items("/skills/s/cases")) == 3
    assert (await jingu.publish("s", SHIPPING_FIXED))["description"] == "Mine"


async def test_a_bom_crlf_and_tabs_are_fine(jingu):
    await jingu.call("PUT", "/skills/s", {"source": "\ufeffdef 加倍(数):\r\n\treturn 数 * 2\r\n"})
    assert (await jingu.invoke("s", 数=4))["output"] == 8


async def test_a_stale_base_version_is_a_conflict(jingu):
    await jingu.publish("s", SHIPPING, base_version=0)
    await jingu.publish("s", SHIPPING_FIXED, base_version=1)
    assert (await jingu.publish("s", SHIPPING, base_version=1, status=409))["version"] == 2


async def test_only_force_publishes_over_a_failing_case(jingu):
    at_50 = cases(({"total": 50}, 0))
    assert "4.9" in (await jingu.publish("s", SHIPPING, cases=at_50, status=422))["detail"]
    await jingu.get("/skills/s", status=404)
    await jingu.publish("s", SHIPPING_FIXED, cases=at_50)
    await jingu.publish("s", SHIPPING, status=422)
    assert (await jingu.publish("s", SHIPPING, force=True))["version"] == 2
    # The live version fails that case too, so it no longer stands in the way.
    assert (await jingu.publish("s", SHIPPING + "# note\n"))["version"] == 3


async def test_a_preview_shows_what_would_change_and_stores_nothing(jingu):
    await jingu.publish("s", SHIPPING, cases=SHIPPING_CASES)
    for total in (50, 60):
        await jingu.invoke("s", total=total)
    preview = await jingu.post("/skills/s/preview", {"source": SHIPPING_FIXED})
    assert [case["result"] for case in preview["cases"]] == ["passed"] * 3
    assert [(e["before"], e["after"]) for e in preview["blast_radius"]["examples"]] == [("4.9", "0.0")]
    assert ((await jingu.get("/skills/s"))["last_version"], len(await jingu.items("/runs"))) == (1, 2)


async def test_any_version_can_be_restored(jingu):
    await jingu.publish("s", SHIPPING)
    await jingu.publish("s", SHIPPING_FIXED)
    assert (await jingu.post("/skills/s/restore", {"version": 1}))["source"] == SHIPPING
    assert (await jingu.post("/skills/s/invoke", {"input": {"total": 50}, "version": 2}))["output"] == 0
    assert (await jingu.invoke("s", total=50))["output"] == 4.9
    assert [version["number"] for version in await jingu.items("/skills/s/versions")] == [2, 1]


async def test_a_disabled_skill_does_not_run_and_an_archived_one_is_not_listed(jingu):
    await jingu.publish("s", SHIPPING)
    await jingu.call("PATCH", "/skills/s", {"status": "disabled"})
    assert "disabled" in (await jingu.post("/skills/s/invoke", {"input": {"total": 1}}, status=409))["detail"]
    await jingu.call("DELETE", "/skills/s")
    assert (await jingu.items("/skills"), len(await jingu.items("/skills?status=archived"))) == ([], 1)
    await jingu.call("PATCH", "/skills/s", {"status": "active"})
    assert (await jingu.invoke("s", total=1))["status"] == "ok"


async def test_cases_are_replaced_edited_and_retired(jingu):
    await jingu.publish("s", SHIPPING)
    await jingu.post("/skills/s/cases", {"cases": cases(({"total": 1}, 1))})
    (case,) = (await jingu.post("/skills/s/cases", {"cases": cases(({"total": 1}, True)), "replace": True}))[
        "items"
    ]
    assert [c["expected"] for c in await jingu.items("/skills/s/cases")] == [True]
    edited = await jingu.call("PATCH", f"/skills/s/cases/{case['id'][:8]}", {"raises": "ValueError"})
    assert (edited["id"], "expected" in edited) == (case["id"], False)
    moved = await jingu.call("PATCH", f"/skills/s/cases/{case['id']}", {"input": {"total": 2}})
    assert [(c["input"], c["raises"]) for c in await jingu.items("/skills/s/cases")] == [
        ({"total": 2}, "ValueError")
    ]
    await jingu.call("DELETE", f"/skills/s/cases/{moved['id']}")
    assert (
        await jingu.items("/skills/s/cases"),
        len(await jingu.items("/skills/s/cases?state=retired")),
    ) == ([], 2)


async def test_concurrent_edits_each_get_their_own_version(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    sources = [f"def run():\n    return {n}\n" for n in range(5)]
    await asyncio.gather(*(jingu.publish("s", source) for source in sources))
    versions = await jingu.items("/skills/s/versions")
    assert [version["number"] for version in versions] == [5, 4, 3, 2, 1]
    assert sorted(version["text"] for version in versions) == sources


async def test_a_transition_cut_off_after_its_commit_point_is_finished_by_the_next_reader(jingu, monkeypatch):
    store = jingu.services.platform.store
    insert = store.insert

    async def lose_versions(collection, document):
        if collection is VERSIONS:
            raise Unavailable("The disk went away.")
        return await insert(collection, document)

    monkeypatch.setattr(store, "insert", lose_versions)
    await jingu.publish("s", SHIPPING, cases=SHIPPING_CASES, status=503)
    await jingu.restart()
    assert (await jingu.invoke("s", total=10))["verdict"]["source"] == "case"


@pytest.mark.parametrize("markdown", ["---\nname: tea\ndescription: Makes tea\n---\nBoil water.\n"])
async def test_a_playbook_is_stored_but_not_invoked(jingu, markdown):
    skill = await jingu.call("PUT", "/skills/tea", {"markdown": markdown})
    assert (skill["kind"], skill["description"], skill["markdown"]) == ("playbook", "Makes tea", markdown)
    assert "playbook" in (await jingu.post("/skills/tea/invoke", {}, status=409))["detail"]
    await jingu.publish("tea", SHIPPING, status=409)
