"""What the widgets share.

A widget's `description` is typeset by MathJax, so users' and models' text goes only into `text()`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as w

from jingu.client import Client, ClientError
from jingu.client.markup import Html, join, note, page
from jingu.client.values import read_typed

_STYLE = Html(
    "<style>.jingu-panel .widget-html>.widget-html-content{min-width:0;align-self:center;line-height:1.5}"
    ".jingu-panel .widget-box{overflow:visible}"
    ".jingu-panel .jupyter-button,.jingu-panel input,.jingu-panel textarea,.jingu-panel select{border-radius:4px}"
    ".jingu-line{border-bottom:1px solid var(--jp-border-color2,#ddd)}"
    ".jingu .cells{display:grid;grid-template-columns:120px 1fr 1fr 84px;gap:12px;align-items:center}</style>"
)


class Panel:
    """A widget with a line for outcomes. It owns its client, and closes it with itself."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.widget = w.VBox(layout={"max_width": "980px"}).add_class("jingu-panel")
        self._sheet = w.HTML(page(_STYLE), layout={"display": "none"})
        self._status = text()
        self.widget.children = [self._sheet, self._status]

    def close(self) -> None:
        close(self.widget)
        self._client.close()

    def _say(self, tone: str = "", *parts: object) -> None:
        write(self._status, note(tone, *parts) if parts else "")

    def _lay_out(self, *children: Any) -> None:
        self.widget.children = [self._sheet, *children]

    def _attempt(self, action: Callable[[], object]) -> None:
        # ipywidgets sends a callback's exception to a log that nobody reads.
        self._say()
        try:
            action()
        except ClientError as error:
            self._say("bad", str(error))

    def _button(self, label: str, action: Callable[[], object], style: str = "", tip: str = "") -> Any:
        layout = {"width": "auto", "min_width": "72px", "flex": "none"}
        button = w.Button(description=label, button_style=style, tooltip=tip or label, layout=layout)
        button.on_click(lambda _: self._attempt(action))
        return button

    def _chooser(self, options: Sequence[tuple[str, Any]], action: Callable[[], object]) -> Any:
        chooser = w.Dropdown(options=options, layout={"width": "auto", "flex": "none"})
        chooser.observe(lambda _: self._attempt(action), "value")
        return chooser


def text(*parts: object, width: str = "") -> Any:
    widget = w.HTML(
        layout={"width": width, "flex": "none"} if width else {"flex": "1 1 auto", "min_width": "0"}
    )
    write(widget, *parts)
    return widget


def write(widget: Any, *parts: object) -> None:
    widget.value = str(page(*parts, styled=False)) if join(*parts) else ""
    widget.layout.margin = None if widget.value else "0"


def entry(placeholder: str, *, lines: int = 0) -> Any:
    # Sent on leaving the field. Updates sent while typing are throttled, and a quick click could overtake the last.
    options = {
        "placeholder": placeholder,
        "continuous_update": False,
        "layout": {"flex": "1 1 0", "width": "auto"},
    }
    return w.Textarea(rows=lines, **options) if lines else w.Text(**options)


def row(*children: Any) -> Any:
    return w.HBox(children, layout={"align_items": "center"})


def fill(box: Any, children: Sequence[Any]) -> None:
    """Replaces a box's children. The old ones are closed, or the kernel would keep them for good."""
    old, box.children = box.children, children
    for child in old:
        close(child)


def close(widget: Any) -> None:
    for part in (
        *getattr(widget, "children", ()),
        getattr(widget, "layout", None),
        getattr(widget, "style", None),
    ):
        if part is not None:
            close(part)
    widget.close()


def typed_answer(typed: str, *, is_text: bool) -> Any:
    """Reads an expected value. Where the skill answers with text, `42` is text too, and quotes are optional."""
    value = read_typed(typed)
    return typed if is_text and not isinstance(value, str) else value
