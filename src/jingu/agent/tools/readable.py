"""Converts HTML to Markdown for a model, with the menus moved last. Import it late: its libraries are large."""

from __future__ import annotations

import time
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

MAX_TAGS = 60_000
MAX_SECONDS = 10
CUT = "[The page is cut here, because it is too large.]"
_HIDDEN = ["title", "script", "style", "template", "svg", "select", "iframe"]


def readable(html: str, url: str) -> tuple[str, str, list[str]]:
    """Returns the page's title, its text, and the links in the text."""
    *_, rest = html.split("<", MAX_TAGS)
    too_large = "<" in rest
    kept = html.removesuffix(f"<{rest}") if too_large else html
    # The leading tag keeps the parser from taking the page for XML, a URL or a file's name.
    soup = BeautifulSoup(f"<html>{kept}".encode("utf-8", "replace"), "lxml", from_encoding="utf-8")
    title = " ".join(soup.title.text.split()) if soup.title and not soup.title.find_parent("svg") else ""
    converter = _Converter(_absolute(url, soup.base) or url)
    text = "\n\n".join([converter.convert_soup(soup).strip(), *converter.menus]).strip()
    return title, f"{text}\n\n{CUT}" if too_large or converter.late else text, converter.links


class _Converter(MarkdownConverter):
    def __init__(self, base: str) -> None:
        escapes: dict[str, Any] = {"escape_asterisks": False, "escape_underscores": False}
        # Wrapping at no width joins the lines of a paragraph.
        super().__init__(heading_style="atx", bullets="-", wrap=True, wrap_width=None, **escapes)
        self.base, self.deadline, self.late = base, time.monotonic() + MAX_SECONDS, False
        self.links: list[str] = []
        self.menus: list[str] = []

    def process_tag(self, node: Tag, parent_tags: Any = None) -> str:
        self.late = time.monotonic() > self.deadline
        if self.late or node.name in _HIDDEN:
            return ""
        if node.name in ("td", "th"):
            # Markdown's cells hold one line, and many pages and mails are laid out wholly inside a cell.
            node.name = "cell"
        try:
            text: str = super().process_tag(node, parent_tags)  # type: ignore[misc]
        except RecursionError:
            return node.get_text(" ")
        if node.name not in ("nav", "footer", "aside"):
            return text
        self.menus += filter(None, [text.strip()])
        return "\n"

    def convert_a(self, el: Tag, text: str, parent_tags: Any) -> str:
        if not (link := _absolute(self.base, el)) or not text.strip():
            return text
        self.links.append(link)
        return f"{' ' * text[0].isspace()}[{' '.join(text.split())}]({link}){' ' * text[-1].isspace()}"

    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        return str(el.get("alt", ""))

    def convert_cell(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"| {text.strip()} "

    def convert_tr(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"{text.strip()}\n"


def _absolute(base: str, tag: Tag | None) -> str:
    """Returns the URL that the tag's `href` leads to, or '' if it leads to no other page."""
    href = str(tag.get("href", "")).strip() if tag else ""
    try:
        url = urljoin(base, href)
    except ValueError:
        return ""
    usable = href[:1] not in ("", "#") and url.lower().startswith(("http://", "https://", "mailto:"))
    return url.replace(" ", "%20") if usable and len(url) <= 2000 else ""
