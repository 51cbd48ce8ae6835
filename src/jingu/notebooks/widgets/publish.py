"""The button under a cell's trial."""

from __future__ import annotations

from jingu.client import Client
from jingu.client.markup import dim
from jingu.notebooks.draft import Draft
from jingu.notebooks.widgets.base import Panel, fill, row, text


class PublishBar(Panel):
    def __init__(self, client: Client, draft: Draft) -> None:
        super().__init__(client)
        self._draft = draft
        label, style, hint = "Publish", "primary", "Nothing is stored until you do."
        if draft.outdated:
            label, style = f"Replace version {draft.version}", "warning"
            hint = "Overwrites the live source with this cell's" + (
                "." if draft.preview.ok else ", which fails cases."
            )
        elif not draft.preview.ok:
            label, style, hint = (
                "Publish anyway",
                "warning",
                "It goes live failing, and Jingu tries to fix it.",
            )
        elif draft.unchanged:
            label, style, hint = (
                "Save cases and settings",
                "",
                "The source is live already, so this makes no version.",
            )
        self._bar = row(self._button(label, self._publish, style), text(dim(hint)))
        self._lay_out(self._bar, self._status)

    def _publish(self) -> None:
        self._say("good", self._draft.publish(force=not self._draft.preview.ok))
        fill(self._bar, [])
