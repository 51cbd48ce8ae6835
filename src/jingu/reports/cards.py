"""How a change, a question or a notice looks in a message: a few short lines, with the rest a tap away."""

from __future__ import annotations

import re
from dataclasses import dataclass

from jingu.improver.needs import describe_needs
from jingu.improver.significance import describe_costs, describe_scores
from jingu.platform.language import mark, tr
from jingu.platform.messaging.decisions import Decision
from jingu.platform.messaging.messages import Block, Button, Card
from jingu.platform.messaging.notices import Notice
from jingu.platform.values import clip, count
from jingu.skills.records import Change, Difference, Evidence
from jingu.skills.sources.folders import DEFAULT_MAIN

_VALUE_CHARS = 100
_LINE_CHARS = 200
_NOTICE_CHARS = 400
_MOST_LINES = 6
_DIFF_LINES = 60
_DIFF_FILES = 3
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_LONG_WORD = re.compile(r"([A-Za-z0-9+/=_-]{48,}…?)")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_BUTTONS = {"adopt": mark("Adopt"), "revert": mark("Revert"), "details": mark("Details")}
_HEADLINES = {
    "trial": mark("rewritten, live on trial"),
    "proposed": mark("a fix awaits your decision"),
    "rolled_back": mark("rolled back"),
    "adopted": mark("rewritten, and adopted"),
    "reverted": mark("rewritten, and reverted"),
    "superseded": mark("a fix, since replaced"),
    "rejected": mark("a fix, since rejected"),
}


@dataclass(frozen=True)
class Reader:
    """Where a card will be read."""

    in_chat: bool
    """It has buttons and hears replies. Otherwise the card gives commands."""
    dashboard: str = ""
    """The address of the dashboard, for links."""


def text_block(text: str) -> Block:
    return {"style": "text", "text": text}


def one_line(text: str, limit: int = _LINE_CHARS) -> str:
    """Returns text on one short line, without encoded data."""
    line = ""
    for at, part in enumerate(_LONG_WORD.split(text.replace("\n", " "))):
        if len(line) > limit:
            break
        is_data = at % 2 and len(re.findall("[/_-]", part)) <= len(part) / 12
        line += "(data)" + (_closing(line) if part.endswith("…") else "") if is_data else part
    return clip(line, limit)


def _closing(start: str) -> str:
    """Returns the quote and brackets that end JSON which was cut inside a string, or else an ellipsis."""
    outside, quote, _ = _JSON_STRING.sub("", start).partition('"')
    brackets = ""
    for char in outside:
        if char in "[{":
            brackets = ("]" if char == "[" else "}") + brackets
        elif char in "]}":
            brackets = brackets[1:]
    return quote + ("…" + brackets if brackets or not quote else "")


def _few_lines(text: str, limit: int) -> str:
    lines = [line for line in text.split("\n") if line.strip()]
    shown = [one_line(line, limit) for line in lines[:_MOST_LINES]]
    hidden = [f"… and {count(len(lines) - len(shown), 'more line')}"] if len(lines) > len(shown) else []
    return "\n".join(shown + hidden)


def _headline(change: Change) -> str:
    """A proposal that the owner turned down was never live."""
    declined = (
        change["state"] == "reverted"
        and change["reason"].startswith("Reverted by")
        and "undone_to" not in change
    )
    return _HEADLINES["rejected" if declined else change["state"]]


def change_title(number: int, change: Change) -> str:
    versions = f"v{change['base_version']} → v{change['version']}"
    if change["state"] == "rolled_back":
        versions = f"v{change.get('undone_to', change['base_version'])} is live again"
    return f"{number}. {change['skill']}: {tr(_headline(change))} ({versions})"


def grants(change: Change) -> str:
    """Returns the sentence on what adopting a proposal grants, or ''. It is never cut."""
    needs = describe_needs(change["needs"]) if change["state"] == "proposed" and "needs" in change else ""
    return needs and f"Adopting it grants {needs}."


def change_card(number: int, change: Change, reader: Reader, *, private: bool) -> Card:
    id_, state = change["id"], change["state"]
    blocks: list[Block] = [{"style": "title", "text": change_title(number, change)}]
    if private:
        blocks.append(
            text_block(f"{summarise(change['evidence'])}\nThe skill is private. See: jingu changes {id_}")
        )
    elif state in ("proposed", "trial", "adopted"):
        blocks += _summary(change)
    elif state in ("rolled_back", "rejected"):
        blocks.append(text_block(tr("Why: {reason}", reason=one_line(change["reason"], _NOTICE_CHARS))))
    if granted := grants(change):
        blocks.append(text_block(granted))
    verbs = ["adopt", "revert"] if state in ("proposed", "trial") else []
    if not reader.in_chat:
        commands = [f"jingu {verb} {id_}" for verb in verbs] + [f"jingu changes {id_} (the diff)"] * (
            not private
        )
        blocks += [text_block(" | ".join(commands))] if commands else []
        if reader.dashboard:
            blocks.append({"style": "markdown", "text": f"<{reader.dashboard}/changes/{id_}>"})
    verbs += [] if private else ["details"]
    return {"blocks": blocks, "buttons": [change_button(verb, str(number), change) for verb in verbs]}


def change_button(verb: str, label: str, change: Change) -> Button:
    return {"label": f"{tr(_BUTTONS[verb])} {label}", "action": f"{verb}:{change['id']}"}


def _summary(change: Change) -> list[Block]:
    evidence = change["evidence"]
    scores = evidence.get("scores")
    wrong = "" if scores and not scores["judged"] else tr("Wrong: {change}\n", change=_what_was_wrong(change))
    blocks = [text_block(tr("{wrong}Fix: {summary}", wrong=wrong, summary=one_line(change["summary"])))]
    # An input that the skill really got says more than one made up for a case.
    examples = sorted(evidence["fixed"], key=lambda example: "run_id" not in example)
    examples += evidence["blast_radius"]["examples"]
    if example := next((each for each in examples if each["before"] != each["after"]), None):
        blocks.append({"style": "code", "text": _before_and_after(example)})
    lines = [tr("Evidence: {evidence}", evidence=summarise(evidence))]
    lines += [f"Cost: {describe_costs(scores)}."] if scores else []
    if change["state"] == "proposed":
        lacks = [lack for lack in evidence["lacks"] or [change["reason"]] if "Adopting it grants" not in lack]
        lines += [tr("Not live because: {names}", names=one_line(" ".join(lacks)))] if lacks else []
    return [*blocks, text_block("\n".join(lines))]


def _what_was_wrong(change: Change) -> str:
    """Returns the first line of the reflection, with its values cut so that the diagnosis fits."""
    wrong = change["reflection"].partition("\n")[0]
    for example in change["evidence"]["fixed"]:
        for value, room in ((example["input"], 40), (example["before"], 70)):
            wrong = wrong.replace(value, one_line(value, room), 1)
    return one_line(wrong, 260)


def _before_and_after(example: Difference) -> str:
    """Returns an example in three lines. Long answers are shown from just before they differ."""
    before, after = example["before"], example["after"]
    alike = next((at for at, (old, new) in enumerate(zip(before, after, strict=False)) if old != new), 0)
    if alike > _VALUE_CHARS - 30:
        before, after = f"…{before[alike - 40 :]}", f"…{after[alike - 40 :]}"
    rows = (("input: ", example["input"]), ("before:", before), ("after: ", after))
    return "\n".join(f"{label} {one_line(value, _VALUE_CHARS)}" for label, value in rows)


def summarise(evidence: Evidence) -> str:
    """Returns the evidence in a few words."""
    if scores := evidence.get("scores"):
        return f"{describe_scores(scores)}."
    parts, blast = [], evidence["blast_radius"]
    checks = {check["name"] for check in evidence["checks"]}
    if "compiles" in checks and "cases" not in checks:
        return "none, since it has not been run."
    if total := evidence["trusted_cases"]:
        passes = f"passes {evidence['passed_after']} of {count(total, 'trusted case')}"
        parts.append(f"{passes} (was {evidence['passed_before']})")
    if blast["replayed"]:
        unproven = f", {blast['unproven']} unproven" if blast["unproven"] else ""
        parts.append(f"changes {blast['changed']} of {count(blast['replayed'], 'past answer')}{unproven}")
    return f"{'; '.join(parts) or 'no cases or runs'}."


def change_details(change: Change) -> Card:
    """Returns what the digest leaves out of a change: its diff, its checks and the whole of its reasons."""
    id_, folder = change["id"], change["folder"]
    has_files = bool(folder["files"]) or folder["main"] not in DEFAULT_MAIN.values()
    lines = [clip(change["reflection"], 1000), f"Fix ({change['proposer']}): {clip(change['summary'], 500)}"]
    lines += [f"{check['name']}: {clip(check['detail'], 300)}" for check in change["evidence"]["checks"]]
    lines += [clip(change["reason"], 1000), f"All of it: jingu changes {id_}"]
    lines += [
        f"Lost: {one_line(lost['input'], _VALUE_CHARS)}" for lost in change["evidence"].get("lost", [])[:3]
    ]
    if change["evidence"]["blast_radius"]["changed"] > 1:
        lines.append(f"Past answers that would differ: jingu affected {id_}")
    blocks: list[Block] = [
        {"style": "title", "text": f"{change['skill']}: {_headline(change)}"},
        {"style": "diff", "text": short_diff(change["diff"], named=has_files)},
        text_block("\n".join(filter(None, lines))),
    ]
    return {"blocks": blocks, "buttons": []}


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


def decision_card(number: int | None, decision: Decision, reader: Reader, *, private: bool) -> Card:
    """Returns a question as the digest shows it. With no number it stands alone, and is shown whole."""
    id_, prefix = decision["id"], "" if number is None else f"{number}. "
    blocks: list[Block] = [{"style": "title", "text": prefix + one_line(decision["question"], _NOTICE_CHARS)}]
    if private:
        return {
            "blocks": [*blocks, text_block(f"The skill is private. See: jingu decisions {id_}")],
            "buttons": [],
        }
    detail = decision["detail"] if number is None else _few_lines(decision["detail"], _LINE_CHARS)
    if detail:
        blocks.append({"style": "code", "text": detail})
    buttons: list[Button] = [
        {"label": prefix + choice["label"], "action": f"answer:{id_}:{choice['key']}"}
        for choice in decision["choices"]
    ]
    is_cut = detail.split() != decision["detail"].split()
    if is_cut:
        buttons.append({"label": f"{prefix}Details", "action": f"question:{id_}"})
    if not reader.in_chat:
        keys = "|".join(choice["key"] for choice in decision["choices"])
        whole = f" (all of it: jingu decisions {id_})" if is_cut else ""
        blocks.append(text_block(f"Answer with: jingu answer {id_} {keys}{whole}"))
    return {"blocks": blocks, "buttons": buttons}


def notice_card(notice: Notice, *, private: bool) -> Card:
    blocks: list[Block] = [{"style": "title", "text": one_line(notice["title"])}]
    if notice["text"]:
        hidden = tr("The skill is private. See: jingu why {skill}", skill=notice["skill"])
        blocks.append(text_block(hidden if private else _few_lines(notice["text"], _NOTICE_CHARS)))
    return {"blocks": blocks, "buttons": []}
