"""Converts memories, messages, episodes and notes to one kind of search result."""

from __future__ import annotations

import re
from datetime import datetime, tzinfo
from typing import Literal

from typing_extensions import TypedDict

from jingu.memory.records import KINDS, Episode, Fact, Message, Note
from jingu.memory.sentences import one_line
from jingu.platform.search.words import terms
from jingu.platform.values import clip

Where = Literal["memory", "message", "episode", "note"]
_EXCERPT = 240


class Finding(TypedDict):
    id: str
    type: Where
    label: str
    text: str
    at: float
    private: bool
    score: float


def of_fact(fact: Fact, score: float) -> Finding:
    label = fact["kind"] if fact["told"] else f"{fact['kind']}, inferred"
    return _finding(fact, "memory", label, fact["text"], fact["at"], score)


def of_message(message: Message, score: float, query: str) -> Finding:
    # What the owner only asked says less about them than what they told.
    weight = 0.4 if message["text"].endswith(("?", "？")) else 0.8
    label = "the owner said, outdated" if message.get("outdated") else "the owner said"
    text = excerpt(message["text"], query)
    return _finding(message, "message", label, text, message["at"], score * weight)


def of_episode(episode: Episode, score: float) -> Finding:
    end = f"Lesson: {episode['lesson']}" if episode["lesson"] else f"Outcome: {episode['outcome']}"
    text = one_line(f"Asked: {clip(episode['asked'], 80)} {clip(end, 200)}")
    return _finding(episode, "episode", "past task", text, episode["at"], score * 0.7)


def of_note(note: Note, score: float, query: str) -> Finding:
    label = f"note in {note['project']}" if note["project"] else "note"
    text = f"{clip(note['title'], 80)}: {excerpt(note['body'], query)}"
    return _finding(note, "note", label, text, note["updated"], score * 0.8)


def line(finding: Finding, zone: tzinfo) -> str:
    return f"({finding['label']}, {datetime.fromtimestamp(finding['at'], zone):%Y-%m-%d}) {finding['text']}"


def prompt_line(finding: Finding, zone: tzinfo) -> str:
    """Returns a line for the prompt, where the owner's facts need only their month, so that more of them fit."""
    if finding["label"] not in KINDS:
        return line(finding, zone)
    return f"({datetime.fromtimestamp(finding['at'], zone):%Y-%m}) {finding['text']}"


def excerpt(text: str, query: str, size: int = _EXCERPT) -> str:
    """Returns the text from the sentence that best suits the query."""
    if len(text) <= size:
        return one_line(text)
    wanted, sentences = terms(query), re.split(r"(?<=[.!?])\s+|(?<=[。！？\n])", text[:20_000])
    start = max(range(len(sentences)), key=lambda at: len(wanted & terms(sentences[at])))
    return "…" * bool(start) + clip(one_line(" ".join(sentences[start:])), size)


def _finding(
    of: Fact | Message | Episode | Note, where: Where, label: str, text: str, at: float, score: float
) -> Finding:
    return Finding(id=of["id"], type=where, label=label, text=text, at=at, private=of["private"], score=score)
