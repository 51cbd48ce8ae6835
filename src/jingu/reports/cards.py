"""How a change or a decision looks in a message."""

from __future__ import annotations

import re

from jingu.improver.needs import describe_needs
from jingu.platform.messaging.decisions import Decision
from jingu.platform.messaging.messages import Block, Button, Card
from jingu.platform.values import clip, count
from jingu.skills.folders import DEFAULT_MAIN
from jingu.skills.records import Change, Evidence

_DIFF_LINES = 14
_DIFF_FILES = 3
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_HEADLINES = {
    "trial": "rewritten, live on trial",
    "proposed": "a fix awaits your decision",
    "rolled_back": "rolled back",
    "adopted": "rewritten, and adopted",
    "reverted": "rewritten, and reverted",
    "superseded": "a fix, since replaced",
    "rejected": "a fix, since rejected",
}


def _text(text: str) -> Block:
    return {"style": "text", "text": text}


def change_card(number: int, change: Change, *, private: bool, interactive: bool) -> Card:
    versions = f"v{change['base_version']} → v{change['version']}"
    if change["state"] == "rolled_back":
        versions = f"v{change.get('undone_to', change['base_version'])} is live again"
    title = f"{number}. {change['skill']}: {_HEADLINES[change['state']]} ({versions})"
    blocks: list[Block] = [{"style": "title", "text": title}]
    if private:
        blocks.append(
            _text(f"{summarise(change['evidence'])}\nThe skill is private. See: jingu changes {change['id']}")
        )
        if change["state"] == "proposed" and "needs" in change:
            blocks.append(_text(f"Adopting it grants {describe_needs(change['needs'])}."))
    else:
        blocks += _details(change)
    if change["state"] not in ("proposed", "trial"):
        return {"blocks": blocks, "buttons": []}
    if not interactive:
        blocks.append(_text(f"Decide with: jingu adopt {change['id']}, or jingu revert {change['id']}"))
    return {
        "blocks": blocks,
        "buttons": [change_button(verb, str(number), change) for verb in ("adopt", "revert")],
    }


def change_button(verb: str, label: str, change: Change) -> Button:
    return {"label": f"{verb.capitalize()} {label}", "action": f"{verb}:{change['id']}"}


def _has_files(change: Change) -> bool:
    """Returns whether the owner knows the skill as files with names, and not as one text."""
    return bool(change["folder"]["files"]) or change["folder"]["main"] not in DEFAULT_MAIN.values()


def _details(change: Change) -> list[Block]:
    diff: Block = {"style": "diff", "text": short_diff(change["diff"], named=_has_files(change))}
    if change["state"] not in ("proposed", "trial", "adopted"):
        return [_text(f"Why: {clip(change['reason'], 700)}"), diff]
    evidence = change["evidence"]
    why = clip(change["reflection"].partition("\n")[0], 600)
    blocks = [_text(f"Why: {why}\nFix ({change['proposer']}): {clip(change['summary'], 300)}"), diff]
    # An input that the skill really got says more than one made up for a case.
    examples = sorted(
        [*evidence["fixed"], *evidence["blast_radius"]["examples"]], key=lambda e: "run_id" not in e
    )
    if examples:
        shown = examples[0]
        blocks.append(
            {
                "style": "code",
                "text": f"input:  {shown['input']}\nbefore: {shown['before']}\nafter:  {shown['after']}",
            }
        )
    lines = [f"Evidence: {summarise(evidence)}"]
    is_code = any(check["name"] == "compiles" for check in evidence["checks"])
    if is_code and evidence["blast_radius"]["changed"] > 1:
        lines.append(f"Past answers that would differ: jingu affected {change['id']}")
    if change["state"] == "proposed":
        # What adopting grants comes first in the reason, and is never cut.
        room = 700 + (len(describe_needs(change["needs"])) if "needs" in change else 0)
        lines.append(f"Not live because: {clip(change['reason'], room)}")
    return [*blocks, _text("\n".join(lines))]


def summarise(evidence: Evidence) -> str:
    parts, blast = [], evidence["blast_radius"]
    if [check["name"] for check in evidence["checks"]] == ["compiles", "new", "honest"]:
        return "none, since it has not been run."
    if total := evidence["trusted_cases"]:
        held = f", {evidence['held_back']} held back" if evidence["held_back"] else ""
        passes = f"passes {evidence['passed_after']} of {count(total, 'trusted case')}"
        parts.append(f"{passes} (was {evidence['passed_before']}{held})")
    if outdated := len(evidence["outdated_cases"]):
        parts.append(f"{count(outdated, 'case')} recorded before the service changed set aside")
    if blast["replayed"]:
        unproven = f", {blast['unproven']} unproven" if blast["unproven"] else ""
        parts.append(f"changes {blast['changed']} of {count(blast['replayed'], 'past answer')}{unproven}")
    if evidence["probes"]:
        parts.append(f"tried on {count(evidence['probes'], 'derived input')}")
    return f"{'; '.join(parts) or 'no cases or runs'}."


def short_diff(diff: str, *, named: bool) -> str:
    """Returns the changed lines, with as much context as fits. With `named`, each file's name is above them."""
    files, notes = _split_diff(diff)
    shown, hidden = [], 0
    for path, lines in list(files.items())[:_DIFF_FILES]:
        room = _DIFF_LINES // min(len(files), _DIFF_FILES)
        changed = [at for at, line in enumerate(lines) if line[:1] in ("+", "-")]
        near = sorted({at + step for at in changed for step in (-1, 0, 1)} & set(range(len(lines))))
        kept = near if len(near) <= room else changed
        shown += [f"{path}:"] if named else []
        shown += [lines[at] for at in kept[:room] if lines[at].strip()]
        hidden += len(kept[room:])
    if hidden:
        shown.append(f"… and {count(hidden, 'more line')}")
    if others := list(files)[_DIFF_FILES:]:
        shown.append(f"… and {count(len(others), 'more file')}: {', '.join(others)}")
    return "\n".join(clip(line, 160) for line in shown + notes[:_DIFF_FILES])


def _split_diff(diff: str) -> tuple[dict[str, list[str]], list[str]]:
    """Returns each file's lines, and the notes on binary files. Lists of packages are left out."""
    files: dict[str, list[str]] = {}
    notes, path, old, new = [], "", 0, 0
    for line in diff.split("\n"):
        if old or new:
            files.setdefault(path, []).append(line)
            old, new = old - (line[:1] != "+"), new - (line[:1] != "-")
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
        elif line.startswith(("--- a/", "+++ b/")):
            path = line[6:]
        elif line.startswith(("File ", "Binary file ")):
            notes.append(line)
    return files, notes


def decision_card(number: int | None, decision: Decision, *, private: bool, interactive: bool) -> Card:
    prefix = "" if number is None else f"{number}. "
    blocks: list[Block] = [{"style": "title", "text": prefix + decision["question"]}]
    if private:
        return {
            "blocks": [*blocks, _text(f"The skill is private. See: jingu decisions {decision['id']}")],
            "buttons": [],
        }
    if decision["detail"]:
        blocks.append({"style": "code", "text": decision["detail"]})
    if not interactive:
        keys = "|".join(choice["key"] for choice in decision["choices"])
        blocks.append(_text(f"Answer with: jingu answer {decision['id']} {keys}"))
    buttons: list[Button] = [
        {"label": prefix + choice["label"], "action": f"answer:{decision['id']}:{choice['key']}"}
        for choice in decision["choices"]
    ]
    return {"blocks": blocks, "buttons": buttons}
