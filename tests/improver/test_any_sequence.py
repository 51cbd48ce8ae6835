"""Whatever the owner and the improver do, in any order, no fix, label or edit is lost unless an act names it.

Set SEQUENCES for more seeds.
"""

import asyncio
import os
import random
from dataclasses import dataclass, replace

import pytest

from tests.harness import cases

SLOTS = range(3)
"""The skill answers `k` with the number on line `k`. Fixes change those lines, and authors mostly the comments."""
SOURCE = "def run(k: int) -> int:\n" + "".join(
    f"    # Note {k}.\n    if k == {k}:\n        return {k + 1}\n    k += 0\n" for k in SLOTS
)
SOURCE += "    return 0\n"


def line(source, slot):
    return source.split("\n")[3 + 4 * slot]


def note(source, slot):
    return source.split("\n")[1 + 4 * slot]


def with_line(source, number, text):
    lines = source.split("\n")
    return "\n".join([*lines[:number], text, *lines[number + 1 :]])


@dataclass(frozen=True)
class Copy:
    source: str
    cases: dict
    base: int = 1
    surface: str = "a notebook"


class Story:
    """Acts at random, and keeps its own account of what must still hold."""

    def __init__(self, jingu, seed):
        self.jingu, self.random, self.step = jingu, random.Random(seed), 10
        self.copies = [Copy(SOURCE, {k: k + 1 for k in SLOTS})]
        self.fixes, self.seen = {}, set()  # the lines of each live fix, by change and slot
        self.labels, self.values, self.versions = {}, set(), {}  # a label of None is a retired case
        self.undone = {}
        self.notes = {}  # the surface and the text of the latest edit to each comment

    async def send(self, method, path, body=None):
        response = await self.jingu.http.request(method, f"/v1{path}", json=body)
        assert response.status_code in (200, 201, 409, 422), response.text
        return response.json()

    async def stored(self):
        return {case["input"]["k"]: case for case in await self.jingu.items("/skills/s/cases")}

    def named(self, fixes):
        for fix in fixes:
            self.fixes.pop(fix["id"], None)
            self.undone.pop(fix["id"], None)

    async def pull(self):
        skill, stored = await self.jingu.get("/skills/s"), await self.stored()
        values, surface = {k: c["expected"] for k, c in stored.items()}, f"surface {self.step}"
        self.copies.append(Copy(skill["source"], values, skill["version"], surface))

    async def publish(self, *, importing=False):
        at, slot = self.random.randrange(len(self.copies)), self.random.choice(SLOTS)
        old = copy = self.copies[at]
        edit = self.random.choice(["none", "none", "note", "note", "note", "code", "case"])
        if edit == "note":
            copy = replace(old, source=with_line(old.source, 1 + 4 * slot, f"    # Note {self.step}."))
        elif edit == "code":
            copy = replace(old, source=with_line(old.source, 3 + 4 * slot, f"        return {self.step}"))
        elif edit == "case":
            copy = replace(old, cases={**old.cases, slot: self.step})
        sent = cases(*(({"k": k}, value) for k, value in copy.cases.items()))
        body = {"source": copy.source, "force": True, "overwrite": self.random.random() < 0.1}
        body["surface"] = copy.surface
        if not importing:
            body["cases"] = sent
            body |= self.random.choice(
                [{}, {"started_from": copy.base}, {"base_version": copy.base, "merge": True}]
            )
        if not (done := (await self.send("PUT", "/skills/s", body)).get("published")):
            return
        self.copies[at] = copy
        assert body["overwrite"] or not done["dropped"]
        self.named(done["dropped"] + done["restored"])
        await self.account_for_notes(old, copy, done)
        if edit == "code":  # An author who has a fix before them may rewrite it.
            self.forget(slot, line(old.source, slot))
        if importing:
            done = await self.jingu.post("/skills/s/cases/import", {"cases": sent})
        for note in done["cases"]["replaced"]:
            k = int(note["input"].strip('{"k: }'))
            assert (k, copy.cases[k]) not in self.values or k not in self.labels
            self.labels.pop(k, None)

    async def account_for_notes(self, old, copy, done):
        """A comment may give way to its own surface, to an author who had it, or with a word that it did."""
        live = (await self.jingu.get("/skills/s"))["source"]
        said = "Overwrote your edit" in " ".join(done["notes"])
        for k in SLOTS:
            surface, text = self.notes.get(k, (copy.surface, ""))
            edited = note(copy.source, k) != note(old.source, k)
            assert not edited or note(live, k) == note(copy.source, k)
            if note(live, k) != text and (said or surface == copy.surface or note(old.source, k) == text):
                self.notes.pop(k, None)
                self.notes |= {k: (copy.surface, note(live, k))} if edited else {}

    def forget(self, slot, text):
        for lines in self.fixes.values():
            if lines.get(slot) == text:
                del lines[slot]

    async def import_(self):
        await self.publish(importing=True)

    async def feedback(self, slot=None):
        slot = self.random.choice(SLOTS) if slot is None else slot
        await self.jingu.feedback(await self.jingu.invoke("s", k=slot), ok=False, expected=self.step)
        self.labels[slot] = self.step

    async def edit_case(self):
        if stored := await self.stored():
            k, case = self.random.choice(sorted(stored.items()))
            self.labels[k] = self.random.choice([None, self.step])
            method = "PATCH" if self.labels[k] else "DELETE"
            await self.jingu.call(
                method, f"/skills/s/cases/{case['id']}", self.labels[k] and {"expected": self.step}
            )

    async def fix(self):
        await self.feedback(slot := self.random.choice(SLOTS))
        source = with_line(
            (await self.jingu.get("/skills/s"))["source"], 3 + 4 * slot, f"        return {self.step}"
        )
        await self.send("POST", f"/changes/{(await self.jingu.offer('s', source))['id']}/adopt")

    async def improve(self):
        await self.jingu.post("/skills/s/improve")

    async def race(self):
        await asyncio.gather(self.send("POST", "/skills/s/improve"), self.publish())

    async def decide(self):
        if changes := await self.jingu.changes("s"):
            change, verb = self.random.choice(changes[:4]), self.random.choice(["adopt", "revert", "revert"])
            path, asking = f"/changes/{change['id']}/{verb}", {"confirm": False} if verb == "revert" else None
            if (answer := await self.send("POST", path, asking)).get("confirm"):
                self.named(answer["changes"])
                answer = await self.jingu.post(path, {"confirm": True})
            assert await self.send("POST", path) == answer
            if verb == "revert" and "reason" in answer:
                lines = self.fixes.get(change["id"], {})
                self.named([change])
                self.undone[change["id"]] = lines

    async def restart(self):
        await self.jingu.restart()

    async def check(self):
        skill, changes = await self.jingu.get("/skills/s"), await self.jingu.changes("s")
        versions = {v["number"]: v["text"] for v in await self.jingu.items("/skills/s/versions?limit=500")}
        assert sorted(versions) == list(range(1, skill["last_version"] + 1))
        assert self.versions.items() <= versions.items()
        self.versions = versions
        assert sum(change["state"] == "proposed" for change in changes) <= 1
        for change in reversed(changes):
            if change["state"] in ("trial", "adopted") and change["id"] not in self.seen:
                self.seen.add(change["id"])
                before, after = versions[change["base_version"]], change["source"]
                lines = {k: line(after, k) for k in SLOTS if line(before, k) != line(after, k)}
                for slot in lines:  # A later fix of the same line takes its place.
                    self.forget(slot, line(before, slot))
                self.fixes[change["id"]] = lines
            elif change["state"] == "rolled_back":
                self.named([change])
        for id_, lines in self.fixes.items():
            assert all(line(skill["source"], k) == text for k, text in lines.items()), f"{id_} was lost"
        for id_, lines in self.undone.items():
            back = {item for item in lines.items() if line(skill["source"], item[0]) == item[1]}
            assert back <= {item for other in self.fixes.values() for item in other.items()}, f"{id_} is back"
        assert all(note(skill["source"], k) == text for k, (_, text) in self.notes.items()), (
            "an edit was lost"
        )
        stored = {k: case["expected"] for k, case in (await self.stored()).items()}
        assert {k: stored.get(k) for k in self.labels} == self.labels
        self.values |= stored.items()

    async def restore_everything(self):
        restorable = {(k, case["expected"]) for k, case in (await self.stored()).items()}
        for entry in await self.jingu.items("/skills/s/case-history"):
            case = await self.jingu.post(f"/skills/s/case-history/{entry['id']}/restore")
            restorable.add((case["input"]["k"], case["expected"]))
        assert self.values <= restorable
        for number, text in self.versions.items():
            assert (await self.jingu.post("/skills/s/restore", {"version": number}))["source"] == text


@pytest.mark.parametrize("turn", range(int(os.environ.get("SEQUENCES", "1"))))
async def test_no_fix_label_or_edit_is_lost_unless_an_act_names_it(make_jingu, each_store, turn):
    story = Story(await make_jingu(**each_store), 2 * turn + bool(each_store))
    await story.jingu.publish("s", SOURCE, cases=cases(*(({"k": k}, k + 1) for k in SLOTS)))
    acts = [story.publish] * 8 + [story.fix] * 5 + [story.decide] * 4 + [story.pull, story.import_] * 3
    acts += [story.feedback, story.edit_case] * 2 + [story.improve, story.race, story.restart]
    story.random.shuffle(acts)
    await story.check()
    for act in acts:
        story.step += 1
        await act()
        await story.check()
    await story.restore_everything()
