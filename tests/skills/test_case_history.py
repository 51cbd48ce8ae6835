from tests.harness import cases

DOUBLE = "def run(n):\n    return 2 * n\n"


async def test_every_earlier_value_of_a_case_is_kept_and_can_be_restored(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    for name in ("double", "other"):
        await jingu.publish(name, DOUBLE, cases=cases(({"n": 1}, 2)), policy="off")
    path = "/skills/double"
    (case,) = await jingu.items(f"{path}/cases")
    for _ in range(2):
        await jingu.post(f"{path}/cases", {"cases": cases(({"n": 1}, 3)), "replace": True})
    await jingu.feedback(await jingu.invoke("double", n=1), ok=False, expected=4)
    await jingu.call("PATCH", f"{path}/cases/{case['id']}", {"expected": 5})
    await jingu.call("DELETE", f"{path}/cases/{case['id']}")
    history = await jingu.items(f"{path}/case-history?case={case['id'][:6]}")
    assert [(entry["action"], entry["case"]["expected"]) for entry in history] == [
        ("retired", 5),
        ("replaced", 4),
        ("replaced", 3),
        ("replaced", 2),
    ]
    await jingu.post(f"/skills/other/case-history/{history[0]['id']}/restore", status=404)
    for entry in (history[-1], history[1], history[1]):
        await jingu.post(f"{path}/case-history/{entry['id']}/restore")
    assert [(each["id"], each["expected"]) for each in await jingu.items(f"{path}/cases")] == [
        (case["id"], 4)
    ]
    assert [entry["case"]["expected"] for entry in await jingu.items(f"{path}/case-history")] == [
        2,
        5,
        4,
        3,
        2,
    ]
