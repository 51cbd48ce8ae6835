"""Compares two versions: their text, and their answers to the same runs."""

from __future__ import annotations

import asyncio
import difflib
import time
from collections.abc import Sequence
from dataclasses import dataclass

from jingu.platform.store.blobs import Blobs
from jingu.sandbox.source import tidy
from jingu.skills.execution.replay import Replay, Replayer, brief_answer
from jingu.skills.files.run_files import brief
from jingu.skills.records import BlastRadius, Difference, Folder, Run, Skill, SkillFile
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import MAX_TEXT_BYTES, as_text

_EXAMPLES = 5
_BUDGET_S = 30.0
_MAX_DIFF = 1 << 20
"""Past this many characters, a diff only names the remaining files."""
_ABSENT = "/dev/null"


@dataclass(frozen=True)
class Pair:
    run: Run
    before: Replay
    after: Replay

    @property
    def proven(self) -> bool:
        return not (self.before.unproven or self.after.unproven)

    @property
    def changed(self) -> bool:
        return self.proven and not self.before.agrees_with(self.after)

    def difference(self) -> Difference:
        return {
            "input": brief(self.run["input"]),
            "before": brief_answer(self.before),
            "after": brief_answer(self.after),
            "run_id": self.run["id"],
        }


async def compare(replayer: Replayer, skill: Skill, old: Code, new: Code, runs: Sequence[Run]) -> list[Pair]:
    """Replays the runs on both versions, for as many as fit in the time allowed."""
    pairs, deadline = [], time.monotonic() + _BUDGET_S
    for run in runs:
        pairs.append(Pair(run, await replayer.run(skill, old, run), await replayer.run(skill, new, run)))
        if time.monotonic() > deadline:
            break
    return pairs


def blast_radius(pairs: Sequence[Pair]) -> BlastRadius:
    changed = [pair for pair in pairs if pair.changed]
    return {
        "replayed": len(pairs),
        "changed": len(changed),
        "unproven": sum(not pair.proven for pair in pairs),
        "changed_writes": sum(pair.proven and pair.before.writes != pair.after.writes for pair in pairs),
        "examples": [pair.difference() for pair in changed[:_EXAMPLES]],
    }


async def folder_diff(
    blobs: Blobs, old_text: str, old_folder: Folder, new_text: str, new_folder: Folder
) -> str:
    """Returns a unified diff of two versions. Binary and large files are named, and dependencies listed."""
    old_main, new_main = old_folder["main"], new_folder["main"]
    diff = f"Renamed {old_main} to {new_main}\n" if old_text and old_main != new_main else ""
    diff += unified_diff(
        old_text, new_text, names=(f"a/{old_main}" if old_text else _ABSENT, f"b/{new_main}")
    )
    old_files = {file["path"]: file for file in old_folder["files"]}
    new_files = {file["path"]: file for file in new_folder["files"]}
    for path in sorted(old_files.keys() | new_files.keys()):
        old, new = old_files.get(path), new_files.get(path)
        if old and new and old["executable"] != new["executable"]:
            diff += f"{path} is {'now' if new['executable'] else 'no longer'} executable\n"
        if not (old and new and old["sha256"] == new["sha256"]):
            diff += await _file_diff(blobs, path, old, new, room=_MAX_DIFF - len(diff))
    return diff + _dependency_diff(old_folder, new_folder)


async def _file_diff(blobs: Blobs, path: str, old: SkillFile | None, new: SkillFile | None, room: int) -> str:
    verb = "changed" if old and new else "added" if new else "removed"
    sizes = [file["size"] for file in (old, new) if file]
    summary = f"{path} {verb} ({' to '.join(f'{size:,}' for size in sizes)} bytes)\n"
    if max(sizes) > min(room, MAX_TEXT_BYTES):
        return f"File {summary}"
    before = as_text(await blobs.read(old["sha256"])) if old else ""
    after = as_text(await blobs.read(new["sha256"])) if new else ""
    if before is None or after is None:
        return f"Binary file {summary}"
    names = (f"a/{path}" if old else _ABSENT, f"b/{path}" if new else _ABSENT)
    if diff := await asyncio.to_thread(unified_diff, tidy(before), tidy(after), names=names):
        return diff
    return f"File {path} changed only in its line endings or encoding\n" if old and new else f"File {summary}"


def _dependency_diff(old: Folder, new: Folder) -> str:
    lines = []
    for title, before, after in (
        ("Requirements", old["requirements"] or old["declared"], new["requirements"] or new["declared"]),
        ("Locked versions", old["lock"], new["lock"]),
    ):
        changes = [f"-{item}" for item in before if item not in after]
        changes += [f"+{item}" for item in after if item not in before]
        if changes:
            lines += [f"{title}:", *changes]
    return "".join(f"{line}\n" for line in lines)


def unified_diff(
    old: str, new: str, context: int = 3, *, names: tuple[str, str] = ("before", "after")
) -> str:
    lines = difflib.unified_diff(_lines(old), _lines(new), *names, n=context, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
