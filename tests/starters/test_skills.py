import pytest

from jingu.starters import every_starter, find_starter, starter_names
from tests.starters.conftest import publish


@pytest.mark.parametrize("name", starter_names())
async def test_every_case_passes_that_needs_no_model(jingu, name):
    starter = find_starter(name)
    body = {"source": starter.source, "cases": starter.cases, "permissions": starter.permissions}

    results = (await jingu.post(f"/skills/{name}/preview", body))["cases"]

    assert len(results) == len(starter.cases) >= 4
    for case, result in zip(starter.cases, results, strict=True):
        assert result["result"] == ("unproven" if "criteria" in case else "passed"), result


@pytest.mark.parametrize("starter", [s for s in every_starter() if s.permissions], ids=lambda s: s.name)
async def test_each_permission_is_needed(jingu, starter):
    for key in starter.permissions:
        fewer = {name: value for name, value in starter.permissions.items() if name != key}
        body = {"source": starter.source, "cases": starter.cases, "permissions": fewer}
        results = (await jingu.post(f"/skills/{starter.name}/preview", body))["cases"]
        assert any("PermissionError" in result["got"] for result in results), key


async def test_fresh_starters_give_the_owner_and_the_improver_nothing_to_do(make_jingu, model):
    model.reply = lambda request: '{"score": 1}' if "You are a judge" in request.system else "A summary."
    jingu = await make_jingu(**model.settings())
    for name in starter_names():
        await publish(jingu, name)
    await jingu.settle()
    assert (await jingu.items("/changes"), await jingu.digest()) == ([], "")
    # With too few cases to tell a better prompt from a worse, even asking costs nothing.
    assert "more cases" in (await jingu.post("/skills/summarize/improve"))["reason"]
    assert model.requests == []


async def test_the_feed_digest_shows_each_entry_once(jingu, site):
    await publish(jingu, "feed-digest", site.host)

    async def titles(*numbers):
        items = "".join(f"<item><title>{n}</title><link>/{n}</link></item>" for n in numbers)
        site.body = f"\ufeff\n<rss><channel><title>News</title>{items}</channel></rss>"
        run = await jingu.invoke("feed-digest", url=site.url, limit=2)
        return [entry["title"] for entry in run["output"]["entries"]]

    assert await titles(3, 2, 1) == ["3", "2"]
    assert await titles(4, 3, 2, 1) == ["4", "1"]
    assert await titles(4, 3, 2, 1) == []


async def test_the_uptime_check_reports_each_turn_once(jingu, site):
    await publish(jingu, "uptime-check", site.host)

    async def check():
        output = (await jingu.invoke("uptime-check", url=site.url))["output"]
        return output["up"], output["changed"]

    seen = []
    for site.status in (200, 500, 500, 200):
        seen.append(await check())
    site.shutdown()
    site.server_close()
    assert [*seen, await check()] == [
        (True, False),
        (False, True),
        (False, False),
        (True, True),
        (False, True),
    ]


async def test_the_page_watcher_sees_text_and_not_scripts_or_outages(jingu, site):
    await publish(jingu, "page-watch", site.host)

    async def look(body, status=200):
        site.body, site.status = body, status
        return await jingu.invoke("page-watch", url=site.url)

    assert (await look("<p>售罄</p><script>1</script>"))["output"]["first_look"]
    assert (await look("<p>Bad gateway</p>", 502))["error"]["cause"] == "environment"
    assert not (await look("<div>售罄</div><script>2</script>"))["output"]["changed"]
    assert (await look("<p>有货</p>"))["output"]["added"] == ["有货"]


async def test_a_host_that_the_owner_has_not_chosen_is_refused_and_not_called_down(jingu, site):
    await publish(jingu, "uptime-check")
    assert (await jingu.invoke("uptime-check", url=site.url))["error"]["type"] == "PermissionError"


async def test_the_summariser_takes_a_long_text_in_pieces(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    await publish(jingu, "summarize")
    model.script("First half.", "Second half.", " The whole.\n")

    run = await jingu.invoke("summarize", text="word " * 4000)

    assert run["output"] == "The whole."
    assert run["calls"][-1]["args"]["prompt"] == "First half.\n\nSecond half."
