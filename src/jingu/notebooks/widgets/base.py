"""What the widgets share.

A widget's `description` is typeset by MathJax, so users' and models' text goes only into `text()`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ipywidgets as w

from jingu.client import ApiError, Client, ClientError
from jingu.client.markup import Html, join, note, page
from jingu.client.values import read_typed

_STYLE = Html(
    "<style>.jingu-panel .widget-html>.widget-html-content{min-width:0;align-self:center;line-height:1.5}"
    ".jingu-panel .widget-box{overflow:visible}"
    ".jingu-panel .jupyter-button,.jingu-panel input,.jingu-panel textarea,.jingu-panel select{border-radius:4px}"
    ".jingu-line{border-bottom:1px solid var(--jp-border-color2,#ddd)}"
    ".jingu .cells{display:flex;flex-wrap:wrap;gap:0 12px;align-items:center}"
    ".jingu .cells>*{flex:1 1 140px}.jingu .cells>:first-child{flex:0 0 120px}.jingu .cells>:last-child{flex:0 0 84px}"
    ".jingu-panel .jupyter-button{max-width:100%}"
    + "".join(
        f"@keyframes {name}{{from,to{{pointer-events:none}}}}.{name} .jupyter-button{{animation:{name} .6s}}"
        for name in ("jingu-pause-0", "jingu-pause-1")
    )
    + "</style>"
)
FIELD = {"flex": "1 1 200px", "width": "auto", "min_width": "0"}
"""The layout of an input: it fills its row, or takes a row of its own in a narrow window."""


class Panel:
    """A widget with a line for outcomes. It owns its client, and closes it with itself."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.widget = w.VBox(layout={"max_width": "980px"}).add_class("jingu-panel")
        self._sheet = w.HTML(page(_STYLE), layout={"display": "none"})
        self._outcome, self._offers = text(), row()
        self._status = w.VBox([self._outcome, self._offers])
        self._presses = 0
        self.widget.children = [self._sheet, self._status]

    def close(self) -> None:
        close(self.widget)
        self._client.close()

    def _say(self, tone: str = "", *parts: object) -> None:
        write(self._outcome, note(tone, *parts) if parts else "")
        fill(self._offers, [])

    def _confirming(self, send: Callable[[], object], choices: Mapping[str, Callable[[], object]]) -> None:
        """Calls `send`. If the server wants a confirmation, shows its warning with a button for each choice."""
        try:
            send()
        except ApiError as error:
            if error.status != 409 or not error.problem.get("confirm"):
                raise
            self._say("warn", error.detail)
            buttons = [self._button(label, action, "warning") for label, action in choices.items()]
            fill(self._offers, [*buttons, self._button("Cancel", self._say)])

    def _pause_buttons(self) -> None:
        """Makes the browser ignore clicks for a moment, since another button may move under a double-click."""
        self.widget.remove_class(f"jingu-pause-{self._presses % 2}")
        self._presses += 1
        self.widget.add_class(f"jingu-pause-{self._presses % 2}")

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

        def press(_: object) -> None:
            # A second click may have been on its way while the first disabled or removed the button.
            if button.disabled or button.comm is None:
                return
            if label not in ("Newer", "Older"):
                self._pause_buttons()
            self._attempt(action)

        button.on_click(press)
        return button

    def _chooser(self, options: Sequence[tuple[str, Any]], action: Callable[[], object]) -> Any:
        chooser = w.Dropdown(options=options, layout={"width": "auto", "flex": "none"})
        chooser.observe(lambda _: self._attempt(action), "value")
        return chooser


def text(*parts: object, width: str = "") -> Any:
    size = {"width": width, "flex": "none"} if width else {"flex": "1 1 auto"}
    widget = w.HTML(layout={**size, "min_width": "0", "max_width": "100%"})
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
        "layout": FIELD,
    }
    return w.Textarea(rows=lines, **options) if lines else w.Text(**options)


def row(*children: Any) -> Any:
    """Returns widgets side by side, which wrap in a narrow window."""
    for child in children:
        if isinstance(child, w.HTML) and not child.layout.width:
            child.layout.flex = "1 1 220px"
    return w.HBox(children, layout={"align_items": "center", "flex_flow": "row wrap"})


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
