"""The button under a cell's trial."""

from __future__ import annotations

from jingu.client import Client
from jingu.client.markup import dim, ticked
from jingu.notebooks.draft import Draft
from jingu.notebooks.widgets.base import Panel, fill, row, text


class PublishBar(Panel):
    def __init__(self, client: Client, draft: Draft) -> None:
        super().__init__(client)
        self._draft = draft
        label, style, hint = "Publish", "primary", "Nothing is stored until you do."
        if draft.conflict:
            label, style = f"Replace version {draft.version}", "warning"
            hint = "Overwrites the live source with this cell's" + ("." if draft.ok else ", which fails.")
        elif not draft.ok:
            label, style, hint = (
                "Publish anyway",
                "warning",
                "It goes live failing, and Jingu tries to fix it.",
            )
        elif draft.preview.unchanged:
            label, style, hint = (
                "Save cases and settings",
                "",
                "This makes no version.",
            )
        self._bar = row(self._button(label, self._publish, style), text(dim(hint)))
        self._lay_out(self._bar, self._status)

    def _publish(self) -> None:
        tone, done = self._draft.publish()
        self._say(tone, ticked(done))
        fill(self._bar, [])
