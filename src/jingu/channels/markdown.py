"""Turns a message's blocks, and a model's Markdown in them, into text and spans."""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import TYPE_CHECKING

from jingu.channels.rich_text import RichText, Span, clean, width
from jingu.platform.messaging.messages import Block

if TYPE_CHECKING:
    from markdown_it.token import Token

_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}
_WEB_LINK = re.compile(r"https?://[^\s/?#]+\.[^\s/?#]+\S*", re.IGNORECASE)
_LONGEST_URL = 2000


def render_block(block: Block) -> RichText:
    """Returns a block of an outgoing message as text and spans."""
    text, style = clean(block["text"]), block["style"]
    if style == "markdown":
        rendered = render(text)
        return rendered if rendered.text.strip() else RichText(text)
    if style == "text":
        return RichText(text)
    kind = "bold" if style == "title" else "pre"
    return RichText(text, [Span(0, len(text), kind, "diff" if style == "diff" else "")])


def render(source: str) -> RichText:
    from markdown_it import MarkdownIt

    writer = _Writer()
    # This preset has tables and strikethrough, and leaves HTML as text.
    parser = MarkdownIt("js-default")
    for token in parser.parse(source):
        if token.level >= parser.options["maxNesting"] - 1:
            # The parser drops whatever lies deeper.
            return RichText(source)
        writer.block(token)
    return writer.result()


class _Writer:
    """Walks the flat list of tokens, so deep nesting costs no recursion."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._at = 0
        self._spans: list[Span] = []
        self._open: dict[str, int] = {}
        self._depth: dict[str, int] = {}
        self._breaks = 0
        self._after_marker = False
        self._lists: list[int | None] = []
        """The next number of each open list, or None for bullets."""
        self._table: list[list[str]] | None = None

    def result(self) -> RichText:
        return RichText("".join(self._texts), self._spans)

    def block(self, token: Token) -> None:
        kind = token.type.removesuffix("_open").removesuffix("_close")
        if kind == "table" or self._table is not None:
            self._table_token(token)
        elif kind == "inline":
            self._inline(token.children or [])
        elif kind in ("bullet_list", "ordered_list", "list_item"):
            self._list_token(token)
        elif kind in ("fence", "code_block"):
            language = re.match(r"[\w+#.-]{0,32}", token.info.strip(), re.ASCII)
            self._pre(token.content.rstrip("\n"), language[0] if language else "")
        else:
            if token.nesting >= 0:
                self._break()
            if kind == "hr":
                self._write("———")
            elif kind in ("heading", "blockquote"):
                self._style("bold" if kind == "heading" else kind, token.nesting)

    def _list_token(self, token: Token) -> None:
        if token.type == "list_item_open":
            self._after_marker = False
            self._break()
            if (number := self._lists[-1]) is not None:
                self._lists[-1] = number + 1
            self._write("   " * (len(self._lists) - 1) + ("• " if number is None else f"{number}. "))
            self._after_marker = True
        elif token.nesting > 0:
            self._break()
            self._lists.append(int(token.attrs.get("start", 1)) if token.tag == "ol" else None)
        elif token.type == "list_item_close":
            self._after_marker = False
        else:
            self._lists.pop()

    def _table_token(self, token: Token) -> None:
        if self._table is None:
            self._table = []
        elif token.type == "tr_open":
            self._table.append([])
        elif token.type == "inline":
            cell = _Writer()
            cell._inline(token.children or [], links=False)
            self._table[-1].append(cell.result().text)
        elif token.type == "table_close":
            self._pre(_grid(self._table), "")
            self._table = None

    def _inline(self, tokens: list[Token], *, links: bool = True) -> None:
        url, start = "", 0
        for token in tokens:
            if (style := _STYLES.get(token.tag)) is not None:
                self._style(style, token.nesting)
            elif token.type == "link_open":
                self._flush()
                url, start = str(token.attrs["href"]), self._at
            elif token.type == "link_close":
                if token.markup != "autolink":
                    self._link(start, url, links)
                url = ""
            elif token.type == "image":
                self._flush()
                begin = self._at
                self._write(token.content)
                if not url:
                    self._link(begin, str(token.attrs["src"]), links)
            elif token.type == "code_inline" and not url:
                self._verbatim(token.content, "code", "")
            else:
                self._write("\n" if token.type.endswith("break") else token.content)

    def _link(self, start: int, url: str, hide: bool) -> None:
        if hide and start < self._at and len(url) <= _LONGEST_URL and _WEB_LINK.fullmatch(url):
            self._spans.append(Span(start, self._at, "text_link", url))
        elif url:
            self._write(f" ({url})" if start < self._at else url)

    def _style(self, kind: str, nesting: int) -> None:
        """Opens or closes a style. Telegram does not nest a style within itself."""
        self._depth[kind] = self._depth.get(kind, 0) + nesting
        if nesting > 0 and self._depth[kind] == 1:
            self._open[kind] = self._at + self._breaks
        elif self._depth[kind] == 0:
            self._end(kind)
            del self._open[kind]

    def _end(self, kind: str) -> None:
        if (start := self._open[kind]) < self._at:
            self._spans.append(Span(start, self._at, kind))

    def _verbatim(self, text: str, kind: str, detail: str) -> None:
        """Code may not lie within emphasis, which therefore stops before it and goes on after."""
        paused = [style for style in self._open if style != "blockquote"]
        for style in paused:
            self._end(style)
        self._flush()
        start = self._at
        self._write(text)
        if start < self._at:
            self._spans.append(Span(start, self._at, kind, detail))
        self._open.update(dict.fromkeys(paused, self._at))

    def _pre(self, text: str, language: str) -> None:
        self._after_marker = False
        self._break()
        self._verbatim(text, "pre", language)

    def _break(self) -> None:
        if self._at and not self._after_marker:
            self._breaks = max(self._breaks, 1 if self._lists else 2)

    def _flush(self) -> None:
        self._texts.append("\n" * self._breaks)
        self._at, self._breaks = self._at + self._breaks, 0

    def _write(self, text: str) -> None:
        # Character references can spell control characters, so this is cleaned again.
        if text := clean(text):
            self._flush()
            self._texts.append(text)
            self._at, self._after_marker = self._at + len(text), False


def _grid(rows: list[list[str]]) -> str:
    # One long cell must not pad every other row to its length.
    widths = [min(40, max(map(width, column))) for column in zip_longest(*rows, fillvalue="")]
    lines = [
        " | ".join(cell + " " * (room - width(cell)) for cell, room in zip(row, widths, strict=False))
        for row in rows
    ]
    lines.insert(1, "-+-".join("-" * room for room in widths))
    return "\n".join(line.rstrip() for line in lines)
