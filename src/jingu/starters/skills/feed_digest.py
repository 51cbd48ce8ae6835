import hashlib
import html
import re
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin
from xml.etree import ElementTree

REMEMBERED = 2000


def run(ctx: Any, url: str, limit: int = 10, only_new: bool = True) -> dict[str, Any]:
    """List the entries of an RSS or Atom feed that you have not been shown yet.

    Gives at most `limit` entries in the feed's order, and `more` counts those left for the next call.
    With `only_new` false it lists the latest entries and remembers nothing.
    """
    if limit < 1:
        raise ValueError("limit must be at least 1.")
    response = ctx.http.get(url).raise_for_status()
    feed = parse(response.text)
    entries = {identity(node): node for node in feed.iter() if node.tag in ("item", "entry")}
    seen = ctx.state.get(url, []) if only_new else []
    unseen = [key for key in entries if key not in seen]
    shown = unseen[:limit]
    if only_new and shown:
        # What is still in the feed is never forgotten, however long the feed.
        current = [key for key in seen if key in entries] + shown
        ctx.state.set(url, [key for key in seen if key not in entries][-REMEMBERED:] + current)
    return {
        "feed": text_of(feed, "title", "channel/title"),
        "entries": [describe(entries[key], response.url) for key in shown],
        "more": len(unseen) - len(shown),
    }


def parse(text: str) -> ElementTree.Element:
    """The feed with its namespaces dropped. Bare ampersands and HTML entities, both common, are mended."""

    def mend(match: re.Match[str]) -> str:
        return match[0] if match[0].startswith("<") else html.escape(html.unescape(match[0]))

    try:
        feed = ElementTree.fromstring(re.sub(r"(?s)<!\[CDATA\[.*?\]\]>|&(#?\w+;)?", mend, text.strip()))
    except ElementTree.ParseError as error:
        raise ValueError(f"This is not an RSS or Atom feed: {error}.") from None
    for node in feed.iter():
        node.tag = node.tag.rpartition("}")[2]
    if feed.tag not in ("rss", "feed", "RDF"):
        raise ValueError("This is not an RSS or Atom feed. Give the feed's own address.")
    return feed


def text_of(node: ElementTree.Element, *paths: str) -> str:
    for path in paths:
        for child in node.findall(path):
            if text := " ".join("".join(child.itertext()).split()):
                return text
    return ""


def link_of(node: ElementTree.Element) -> str:
    links = [link.get("href") for link in node.findall("link") if link.get("rel", "alternate") == "alternate"]
    return next((link for link in links if link), text_of(node, "link"))


def identity(node: ElementTree.Element) -> str:
    key = text_of(node, "guid", "id") or link_of(node) or text_of(node, "title", "description")
    return hashlib.sha256(key.encode()).hexdigest()[:12]


def describe(node: ElementTree.Element, base: str) -> dict[str, Any]:
    summary, link = plain(text_of(node, "description", "summary", "content", "encoded")), link_of(node)
    return {
        "title": html.unescape(text_of(node, "title")),
        "link": urljoin(base, link) if link else None,
        "date": day_of(text_of(node, "pubDate", "published", "updated", "date")),
        "summary": summary if len(summary) <= 280 else summary[:279].rstrip() + "…",
    }


def plain(markup: str) -> str:
    spaced = re.sub(r"(?i)</(p|div|li|h\d)>|<br\s*/?>", " ", markup)
    return " ".join(html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", "", spaced)).split())


def day_of(text: str) -> str | None:
    try:
        moment = datetime.fromisoformat(text) if text[:4].isdigit() else parsedate_to_datetime(text)
    except ValueError:
        return None
    return moment.date().isoformat()
