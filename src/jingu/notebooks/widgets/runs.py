"""Stored runs, to be marked right or wrong."""

from __future__ import annotations

from functools import partial
from typing import Any

import ipywidgets as w

from jingu.client import Client, ClientError, Run
from jingu.client.markup import Html, badge, dim, div, folded, join, mono, table
from jingu.client.records import arguments, when
from jingu.client.values import clip
from jingu.notebooks.widgets.base import Panel, entry, fill, row, text, typed_answer, write

_PAGE = 8
_FILTERS = [("All runs", None), ("Unjudged", "unknown"), ("Wrong", "bad"), ("Right", "good")]


class RunBrowser(Panel):
    def __init__(self, client: Client, name: str) -> None:
        super().__init__(client)
        self._name = name
        self._cursors: list[str | None] = [None]
        self._next: str | None = None
        self._editors: list[Any] = []
        self._filter = self._chooser(_FILTERS, lambda: self._load([None]))
        self._newer = self._button("Newer", lambda: self._load(self._cursors[:-1] or [None]))
        self._older = self._button("Older", lambda: self._load([*self._cursors, self._next]))
        self._rows = w.VBox()
        title = text(div("title", f"Runs of {name}" if name else "Runs"))
        refresh = self._button("Refresh", lambda: self._load([None]))
        self._lay_out(row(title, self._filter, self._newer, self._older, refresh), self._rows, self._status)
        self._attempt(lambda: self._load([None]))

    def _load(self, cursors: list[str | None]) -> None:
        params = {"skill": self._name, "grade": self._filter.value, "cursor": cursors[-1], "limit": _PAGE}
        page = self._client.request("GET", "/runs", params=params)
        self._cursors, self._next, self._editors = cursors, page["next"], []
        self._newer.disabled, self._older.disabled = len(cursors) == 1, not self._next
        empty = (
            "No such runs."
            if self._filter.value
            else f"No runs yet. Make one with %skill form {self._name or 'NAME'}"
        )
        fill(self._rows, [self._row(Run.of(item)) for item in page["items"]] or [text(dim(empty))])

    def _row(self, run: Run) -> Any:
        summary, editor = text(self._summary(run)), row()
        self._editors.append(editor)

        def mark(ok: bool, **said: Any) -> None:
            choices = {
                "Replace the case": partial(send, ok, said, True),
                "Keep the case": partial(send, ok, said, False),
            }
            self._confirming(partial(send, ok, said), choices)

        def send(ok: bool, said: dict[str, Any], replace: bool | None = None) -> None:
            marked = self._client.feedback(run.id, ok, replace=replace, **said)
            write(summary, self._summary(marked))
            for each in self._editors:
                fill(each, [])
            if marked.raw.get("case"):
                saved = "Saved as a case." if ok else "Saved as a case. Jingu will look for a fix."
                if old := marked.raw.get("replaced"):
                    saved += f" It replaces {old['stored']}, which stays in the case's history."
                self._say("warn" if old else "good", saved)
            elif replace is False:
                self._say("good", "Marked. The case stays as it was.")
            elif said:
                self._say("warn", "Marked wrong. It makes no case, since no rewrite could answer this run.")
            elif not ok:
                ask()

        def ask() -> None:
            expected, words = entry("What should it have answered?"), entry("Or say what is wrong, in words")

            def save() -> None:
                said: dict[str, Any] = {"note": words.value} if words.value.strip() else {}
                if expected.value.strip():
                    said["expected"] = self._read_answer(run, expected.value)
                if not said:
                    raise ClientError("Type the right answer, or say in words what is wrong.")
                mark(False, **said)

            fill(editor, [expected, words, self._button("Save", save, "primary")])

        right = self._button("Right", lambda: mark(True), tip="This answer is right: keep it as a case")
        wrong = self._button("Wrong", lambda: mark(False), tip="This answer is wrong: give the right one")
        return w.VBox([row(summary, w.HBox([right, wrong])), editor], layout={"padding": "2px 0"}).add_class(
            "jingu-line"
        )

    def _read_answer(self, run: Run, typed: str) -> Any:
        """With no return type, `42` is text if the run gave text and no case expects a number."""
        schema = self._client.skill(run.skill).output_schema or {}
        value = typed_answer(typed, is_text=schema.get("type") == "string")
        if schema or type(value) not in (int, float) or not isinstance(run.output, str):
            return value
        numbers = any(type(case.expected) in (int, float) for case in self._client.cases(run.skill))
        return value if numbers else typed

    def _summary(self, run: Run) -> Html:
        verdict = run.verdict or {}
        given, answer = arguments(run.input, 4000), run.answer(4000)
        whole = [
            ("Input", mono(given)),
            ("Answer", mono(answer)),
            ("Printed", mono(clip(run.printed or "", 4000))),
        ]
        reason = verdict["reason"] if run.grade == "bad" and not run.error else ""
        return join(
            div(
                "cells",
                div("dim", div("", run.skill) if not self._name else "", f"{when(run.at)} · v{run.version}"),
                mono(clip(given, 100)),
                div("", mono(f"→ {clip(answer, 100)}"), div("dim", clip(reason, 200))),
                div("", badge(run.mark)),
            ),
            run.printout(200),
            folded("More", table((), whole))
            if max(len(given), len(answer), len(run.printed or "") / 2) > 100
            else "",
        )
