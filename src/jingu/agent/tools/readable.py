"""HTML as text for a model: headings, lists, tables and links in Markdown, with the menus moved last."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin

_UNSEEN = {"script", "style", "template", "svg", "select", "iframe"}
_MENUS = {"nav", "footer", "aside"}
_STARTS = {
    **dict.fromkeys(
        ("p", "pre", "table", "blockquote", "section", "article", "main", "figure", "hr"), "\n\n"
    ),
    **dict.fromkeys(("div", "br", "tr", "ul", "ol", "dt", "dd", "header", "form", "summary", *_MENUS), "\n"),
    **{f"h{level}": f"\n\n{'#' * level} " for level in range(1, 7)},
    "li": "\n- ",
    "td": " | ",
    "th": " | ",
}


@dataclass
class Page:
    url: str
    title: str = ""
    text: str = ""
    links: list[str] = field(default_factory=list)


def readable(html: str, url: str) -> Page:
    reader = _Reader(Page(url))
    # Older Pythons give up on a malformed `<![` section. What came before it is still worth having.
    with suppress(AssertionError):
        reader.feed(html)
        reader.close()
    return reader.finish()


class _Reader(HTMLParser):
    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page, self._base = page, page.url
        self._body: list[str] = []
        self._menus: list[str] = []
        self._open = dict.fromkeys((*_UNSEEN, *_MENUS, "pre", "title"), 0)
        self._link, self._label = "", ""

    def finish(self) -> Page:
        self._end_link()
        text = "".join([*self._body, "\n\n", *self._menus])
        lines = (line.rstrip() for line in text.split("\n"))
        self._page.text = re.sub(r"\n{3,}", "\n\n", "\n".join(x for x in lines if x != "-")).strip()
        self._page.title = " ".join(self._page.title.split())
        return self._page

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag in self._open:
            self._open[tag] += 1
        if tag == "base":
            self._base = self._absolute(given.get("href", "")) or self._base
        elif tag == "a":
            self._end_link()
            if (href := given.get("href", "").strip()) and not href.startswith("#"):
                self._link = self._absolute(href)
        elif tag == "img":
            self.handle_data(given.get("alt", ""))
        elif tag in _STARTS:
            self._write(" " if self._link else _STARTS[tag], mark=tag != "br")

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self._end_link()
        elif tag in _STARTS and tag not in ("td", "th"):
            self._write(" " if self._link else "\n", mark=True)
        if self._open.get(tag):
            self._open[tag] -= 1

    def handle_data(self, data: str) -> None:
        if self._open["title"] and not self._open["svg"]:
            self._page.title += data
        else:
            self._write(data if self._open["pre"] else re.sub(r"\s+", " ", data))

    def _write(self, text: str, *, mark: bool = False) -> None:
        if any(self._open[tag] for tag in _UNSEEN):
            return
        if self._link:
            self._label += text
            if len(self._label) > 500:  # The link was never closed.
                self._end_link()
            return
        parts = self._menus if any(self._open[tag] for tag in _MENUS) else self._body
        last = parts[-1] if parts else "\n"
        if mark and text.isspace() and last.endswith(("- ", "| ")):
            return  # A paragraph that opens an item or a cell stays on its line.
        if mark and last.endswith("\n"):
            text = text.removeprefix("\n")
        if last.endswith(("\n", " ")) and not self._open["pre"]:
            text = text.lstrip(" ")
        if text:
            parts.append(text)

    def _end_link(self) -> None:
        link, label, self._link, self._label = self._link, self._label, "", ""
        if link and label.strip():
            self._page.links.append(link)
            before, after = " " * label[0].isspace(), " " * label[-1].isspace()
            self._write(f"{before}[{' '.join(label.split())}]({link}){after}")

    def _absolute(self, href: str) -> str:
        try:
            url = urljoin(self._base, href)
        except ValueError:
            return ""
        usable = url.lower().startswith(("http://", "https://", "mailto:")) and len(url) <= 2000
        return url.replace(" ", "%20") if usable else ""
