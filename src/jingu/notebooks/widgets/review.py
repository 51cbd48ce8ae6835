"""Changes to adopt or revert, and Jingu's questions."""

from __future__ import annotations

from functools import partial
from typing import Any

import ipywidgets as w

from jingu.client import Change, Client, ClientError, Decision
from jingu.client.markup import dim, div, note, side_by_side
from jingu.client.values import printable
from jingu.notebooks.widgets.base import Panel, entry, fill, row, text, typed_answer, write


class _Asking(Panel):
    def _answered(self) -> None:
        """Brings the rest of the panel up to date after an answer."""

    def _question(self, decision: Decision) -> Any:
        asks = next((choice["asks"] for choice in decision.choices if "asks" in choice), None)
        typed = entry(printable(asks)) if asks else None

        def answer(choice: dict[str, str]) -> None:
            value = []
            if typed and "asks" in choice:
                if not typed.value.strip():
                    raise ClientError("Type the value first.")
                value = [typed_answer(typed.value, is_text=bool(decision.raw["payload"].get("text")))]
            result = self._client.decide(decision, choice["key"], *value).result
            # The question keeps its place, or the next one would move under the pointer.
            for control in controls:
                control.disabled = True
            write(outcome, note("good", result or "Answered."))
            self._answered()

        controls: list[Any] = []
        outcome = text()
        for choice in decision.choices:
            controls += [typed] if typed and "asks" in choice and typed not in controls else []
            controls.append(self._button(printable(choice["label"]), partial(answer, choice)))
        words = text(div("head text", decision.question), div("mono", decision.detail))
        return w.VBox([words, row(*controls), outcome])


class Questions(_Asking):
    def __init__(self, client: Client, name: str) -> None:
        super().__init__(client)
        self._name, self._list = name, w.VBox()
        title = text(div("title", f"Questions about {name}" if name else "Questions for you"))
        self._lay_out(row(title, self._button("Refresh", self._load)), self._list, self._status)
        self._attempt(self._load)

    def _load(self) -> None:
        decisions = self._client.decisions(self._name, limit=10)
        fill(self._list, [*map(self._question, decisions)] or [text(dim("Nothing waits for an answer."))])


class ChangeReview(_Asking):
    def __init__(self, client: Client, name: str) -> None:
        super().__init__(client)
        self._name, self._at = name, 0
        self._changes: list[Change] = []
        self._place, self._body, self._questions, self._actions = text(), text(), w.VBox(), row()
        self._actions.layout.margin = "8px 0 0"
        self._newer = self._button("Newer", lambda: self._turn(self._at - 1))
        self._older = self._button("Older", lambda: self._turn(self._at + 1))
        top = row(self._place, self._newer, self._older, self._button("Refresh", self._load))
        self._lay_out(top.add_class("jingu-line"), self._body, self._questions, self._actions, self._status)
        self._attempt(self._load)

    def _load(self, keep: str = "") -> None:
        """Turns to the change `keep`, else to the newest that awaits the owner, else to the newest."""
        self._changes = changes = self._client.changes(self._name, limit=200)
        wanted = (
            i for i, c in enumerate(changes) if (c.id == keep if keep else c.state in ("proposed", "trial"))
        )
        self._turn(next(wanted, 0))

    def _answered(self) -> None:
        self._changes[self._at] = change = self._client.change(self._changes[self._at])
        self._show(change)

    def _turn(self, at: int) -> None:
        total = len(self._changes)
        self._at = at = max(0, min(at, total - 1))
        self._newer.disabled, self._older.disabled = at == 0, at >= total - 1
        if not total:
            write(
                self._place,
                dim("No changes yet. Mark a run wrong, give the right answer, and Jingu looks for a fix."),
            )
            return
        change = self._changes[at]
        asked = change.evidence["questions"] if change.state == "proposed" else []
        decisions = [d for d in self._client.decisions(change.skill) if d.id in asked] if asked else []
        write(self._place, dim(f"Change {at + 1} of {total}"))
        fill(self._questions, [self._question(decision) for decision in decisions])
        self._show(change)

    def _show(self, change: Change) -> None:
        before = self._client.version(change.skill, change.base_version).text
        after = f"Version {change.version}" if change.version else "The candidate"
        write(
            self._body,
            change.html(side_by_side(before, change.source, f"Version {change.base_version}", after)),
        )
        fill(self._actions, self._controls(change))

    def _controls(self, change: Change) -> list[Any]:
        if change.state not in ("proposed", "trial", "adopted"):
            return []
        why = entry("Why revert? Optional, and passed on to the next attempt")

        def revert(confirm: bool = False) -> None:
            self._settled(self._client.revert(change, why.value, confirm=confirm))

        # Adopt keeps its place once it is pressed, so that Revert never takes it.
        adopt = self._button("Adopt", lambda: self._settled(self._client.adopt(change)), "success")
        adopt.disabled = change.state == "adopted"
        anyway = {"Revert anyway": partial(revert, confirm=True)}
        return [adopt, self._button("Revert", lambda: self._confirming(revert, anyway), "danger"), why]

    def _settled(self, change: Change) -> None:
        self._load(change.id)
        live = self._client.skill(change.skill).version
        self._say("good", f"{change.state.capitalize()}. Version {live} of {change.skill} is live.")
