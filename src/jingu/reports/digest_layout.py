"""Puts a digest's entries in order, with what needs the owner first, and keeps the whole short."""

from __future__ import annotations

from collections import Counter
from typing import Literal

from typing_extensions import TypedDict

from jingu.platform.language import tr, tr_count
from jingu.platform.messaging.decisions import Decision
from jingu.platform.messaging.messages import Card, Message, as_text
from jingu.platform.messaging.notices import Notice
from jingu.reports.cards import (
    Reader,
    change_card,
    change_title,
    decision_card,
    grants,
    notice_card,
    one_line,
    text_block,
)
from jingu.skills.records import Change

_MOST_LINES = 32
_MOST_CHARS = 2400
_MOST_TITLES = 6
"""Changes and questions that are shown by their title alone, once the cards have filled the digest."""


class Item(TypedDict):
    """What a number in a reply stands for."""

    number: int
    kind: Literal["change", "decision"]
    ref: str
    skill: str


class DigestLayout:
    """Takes entries in the order in which they are shown. One that does not fit waits for the next digest."""

    def __init__(self, reader: Reader, private_skills: set[str], *, whole: bool) -> None:
        """A `whole` digest has room for every entry."""
        self._reader, self._private, self._whole = reader, private_skills, whole
        self._cards: list[Card] = []
        self._titles: list[str] = []
        self._counts: Counter[str] = Counter()
        self._full = False
        self.items: list[Item] = []
        self.waiting: set[str] = set()
        """The ids of the changes, decisions and notices that did not fit."""

    def add_change(self, change: Change) -> None:
        number = len(self.items) + 1
        card = change_card(number, change, self._reader, private=change["skill"] in self._private)
        if not self._add(card):
            if len(self._titles) >= _MOST_TITLES:
                self.waiting.add(change["id"])
                return
            command = "" if self._reader.in_chat else f"jingu changes {change['id']}"
            self._titles.append(
                " ".join(filter(None, [change_title(number, change), grants(change), command]))
            )
        self._counts["change"] += 1
        self.items.append({"number": number, "kind": "change", "ref": change["id"], "skill": change["skill"]})

    def add_question(self, decision: Decision) -> None:
        number, skill = len(self.items) + 1, decision["skill"]
        if not self._add(decision_card(number, decision, self._reader, private=skill in self._private)):
            if len(self._titles) >= _MOST_TITLES:
                self.waiting.add(decision["id"])
                return
            how = (
                tr("Reply: details {number}", number=number)
                if self._reader.in_chat
                else f"jingu decisions {decision['id']}"
            )
            self._titles.append(f"{number}. {one_line(decision['question'])} {how}")
        self._counts["question"] += 1
        self.items.append({"number": number, "kind": "decision", "ref": decision["id"], "skill": skill})

    def add_notice(self, notice: Notice) -> None:
        if self._add(notice_card(notice, private=notice["skill"] in self._private)):
            self._counts["notice"] += 1
        else:
            self.waiting.add(notice["id"])

    def _add(self, card: Card) -> bool:
        text = as_text({"cards": [*self._cards, card]})
        too_long = text.count("\n") >= _MOST_LINES or len(text) > _MOST_CHARS
        self._full = self._full or (too_long and bool(self._cards) and not self._whole)
        if not self._full:
            self._cards.append(card)
        return not self._full

    def message(self, id_: str) -> Message:
        if not self._cards:
            return {"cards": []}
        counted = {
            "change": tr_count(self._counts["change"], "{n} change", "{n} changes"),
            "question": tr_count(self._counts["question"], "{n} question", "{n} questions"),
            "notice": tr_count(self._counts["notice"], "{n} notice", "{n} notices"),
        }
        subject = "Jingu: " + tr(", ").join(text for noun, text in counted.items() if self._counts[noun])
        end = list(self._titles)
        if self.waiting:
            end.append(tr("{n} more in the next digest.", n=len(self.waiting)))
        if self._reader.in_chat and self._counts["change"]:
            which = "" if self._counts["change"] == 1 else tr(", with a number")
            end.append(
                tr(
                    "You can also reply adopt, revert or details{which}. Silence leaves a trial live.",
                    which=which,
                )
            )
        cards: list[Card] = [{"blocks": [{"style": "title", "text": subject}], "buttons": []}, *self._cards]
        if end:
            cards.append({"blocks": [text_block("\n".join(end))], "buttons": []})
        return {"cards": cards, "subject": subject, "about": f"digest:{id_}"}
