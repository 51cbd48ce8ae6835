"""Says in one line what an offered edit changes."""

from __future__ import annotations

from difflib import SequenceMatcher

from jingu.platform.store.blobs import Blobs
from jingu.platform.values import clip, count
from jingu.skills.records import Folder, Version
from jingu.skills.sources.folders import read_sources

_CODE_CHARS = 50


async def summarise_edit(blobs: Blobs, live: Version, text: str, folder: Folder) -> str:
    """Returns the first edit to the live version, and how much else differs."""
    main = folder["main"]
    old = {main: live["text"], **await read_sources(blobs, live["folder"])}
    new = {main: text, **await read_sources(blobs, folder)}
    edits = [
        f"{f'{path}, line' if folder['files'] else 'Line'} {edit}"
        for path in new
        if path in old and old[path] != new[path]
        for edit in _line_edits(old[path], new[path])
    ]
    before, after = ({file["path"]: file for file in each["files"]} for each in (live["folder"], folder))
    for path in sorted(before.keys() | after.keys()):
        if path not in before or path not in after:
            edits.append(f"{path} is {'added' if path in after else 'removed'}")
        elif before[path] != after[path] and not (path in old and path in new and old[path] != new[path]):
            edits.append(f"{path} is changed")
    if not edits:
        return "Only spacing differs, if anything."
    return edits[0] + (f", and {count(len(edits) - 1, 'more edit')}." if edits[1:] else ".")


def _line_edits(old_text: str, new_text: str) -> list[str]:
    """Returns each run of changed lines as its line number and what becomes of it."""
    old, new = old_text.splitlines(), new_text.splitlines()
    edits = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        was, now = (" ".join(" ".join(lines).split()) for lines in (old[start:end], new[new_start:new_end]))
        if tag == "equal":
            continue
        if was == now:
            what = "the spacing changes"
        elif was and now:
            alike = next((at for at, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), 0)
            if alike > _CODE_CHARS - 15:
                was, now = f"…{was[alike - 15 :]}", f"…{now[alike - 15 :]}"
            what = f"`{clip(was, _CODE_CHARS)}` becomes `{clip(now, _CODE_CHARS)}`"
        else:
            what = f"{'adds' if now else 'removes'} `{clip(now or was, 2 * _CODE_CHARS)}`"
        edits.append(f"{new_start + 1}: {what}")
    return edits
