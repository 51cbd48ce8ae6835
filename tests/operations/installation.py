"""A small installation with something of each main kind, and the proof that one still works."""

from tests.samples import SHIPPING, SHIPPING_FIXED, shipping_on_trial

SECRET = "made-up-for-tests"
NOTE = "# 笔记\r\nKeep the band on.\n".encode()
BIG = bytes(range(251)) * 9000
"""Three stored chunks, each different, that compress to almost nothing."""


async def furnish(jingu):
    await shipping_on_trial(jingu)
    await jingu.call("PUT", "/secrets/SHOP", {"value": SECRET, "hosts": ["shop.example.com"]})
    await jingu.post("/keys", {"name": "shop", "skills": ["shipping"]})
    home = jingu.services.platform.home
    (home / "workspace").mkdir(exist_ok=True)
    (home / "workspace" / "计划.md").write_bytes(NOTE)
    (home / ".env").write_text("# Mine\nJINGU_KEEP_RUNS_DAYS=36500\n")


async def prove(jingu):
    platform = jingu.services.platform
    assert (await jingu.get("/skills/shipping"))["source"] == SHIPPING_FIXED
    assert [run["output"] for run in await jingu.items("/runs?grade=bad")] == [4.9]
    assert len(await jingu.items("/skills/shipping/cases")) == 4
    assert [key["name"] for key in await jingu.items("/keys")] == ["shop"]
    assert platform.vault.reveal(await platform.vault.get("SHOP")) == SECRET
    assert (platform.home / "workspace" / "计划.md").read_bytes() == NOTE
    assert "shipping" in await jingu.digest()

    (change,) = await jingu.changes("shipping")
    assert (await jingu.invoke("shipping", total=50))["output"] == 0
    await jingu.post(f"/changes/{change['id']}/revert")
    assert (await jingu.get("/skills/shipping"))["source"] == SHIPPING
    await jingu.settle()
