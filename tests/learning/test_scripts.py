"""A playbook's scripts are repaired like code, beside the editing of its text."""

from tests.improver.scripts import edit
from tests.learning.test_playbooks import EDITED, TEXT, trip, used  # noqa: F401 - a fixture

PATH = "scripts/fare.py"
FARE = """\
import sys

if len(sys.argv) < 2:
    sys.exit("usage: fare.py DISTANCE")
# Two a kilometre.
print(2 * int(sys.argv[1]))
"""
FIX = edit(PATH, "print(2 * int(sys.argv[1]))", "print(2 * int(sys.argv[1].removesuffix('km')))")


async def fare(jingu, *args):
    return await jingu.post(f"/skills/trip/scripts/{PATH}", {"args": list(args)})


async def repair_the_script(jingu, roles, reply=FIX):
    roles.play("repairer", edit("SKILL.md", "friendly", "kind"), reply)
    roles.play("run_judge", {"score": 1, "reason": "Fine."})
    for distance in ("3km", "4km"):
        assert (await fare(jingu, distance))["error"]["type"] == "ValueError"
    await jingu.settle()
    return (await jingu.changes("trip"))[0]


async def test_a_crashing_script_is_repaired_and_rolled_back_and_an_exit_code_is_no_fault(jingu, roles):
    await jingu.call("PUT", "/skills/trip", {"markdown": TEXT, "files": {PATH: FARE}})
    assert [(await fare(jingu, *args))["output"]["exit_code"] for args in ([], [], ["5"])] == [1, 1, 0]
    await jingu.settle()
    assert not roles.asked

    fragile = edit(
        PATH, "int(sys.argv[1])", "int(sys.argv[1].removesuffix('km')) * [1, 1, 1, 1][len(sys.argv[1])]"
    )
    change = await repair_the_script(jingu, roles, fragile)
    assert "not yours to edit" in roles.asked["repairer"][1].text
    assert (change["state"], (await fare(jingu, "6km"))["output"]["stdout"]) == ("trial", "12\n")
    assert "rewritten, live on trial" in await jingu.digest()
    assert (await fare(jingu, "1000"))["error"]["type"] == "IndexError"
    await jingu.settle()
    assert (await jingu.get(f"/changes/{change['id']}"))["state"] == "rolled_back"
    assert (await fare(jingu, "1000"))["output"]["stdout"] == "2000\n"


async def test_a_wrong_script_is_fixed_and_the_text_waits(jingu, roles, used):  # noqa: F811
    await jingu.call("PUT", "/skills/trip", {"markdown": TEXT, "files": {PATH: FARE}})
    run = await fare(jingu, "5")
    roles.play("repairer", f"```python\n{FARE.replace('2 *', '3 *').replace('# Two a kilometre.', '')}```")
    await jingu.feedback(run, ok=False, expected={**run["output"], "stdout": "15\n"})
    await jingu.settle()
    await trip(jingu, roles, "Lima", wrong=True)
    (proposal,) = await jingu.changes("trip")
    assert (proposal["state"], "-# Two" in proposal["diff"]) == ("proposed", False)
    assert "Its text is improved after that" in " ".join((await jingu.get("/skills/trip/why"))["reasons"])
    await jingu.post(f"/changes/{proposal['id']}/adopt")
    await jingu.settle()
    assert (await jingu.changes("trip"))[0]["source"] == EDITED
    assert (await fare(jingu, "6"))["output"]["stdout"] == "18\n"


async def test_undoing_a_fix_to_the_script_keeps_a_later_edit_of_the_text(jingu, roles, used):  # noqa: F811
    await jingu.call("PUT", "/skills/trip", {"markdown": TEXT, "files": {PATH: FARE}})
    to_script = await repair_the_script(jingu, roles)
    await trip(jingu, roles, "Lima", wrong=True)
    to_text = await jingu.post(f"/changes/{(await jingu.changes('trip'))[0]['id']}/adopt")
    assert (to_script["state"], to_text["state"], to_text["base_version"]) == ("trial", "adopted", 3)
    assert (await fare(jingu, "6km"))["output"]["stdout"] == "12\n"

    await jingu.post(f"/changes/{to_script['id']}/revert")
    assert [change["state"] for change in await jingu.changes("trip")] == ["adopted", "reverted"]
    assert ((await jingu.get("/skills/trip"))["markdown"], (await fare(jingu, "6km"))["status"]) == (
        EDITED,
        "error",
    )
    await jingu.post(f"/changes/{to_text['id']}/revert")
    assert (await jingu.get("/skills/trip"))["version"] == 2
