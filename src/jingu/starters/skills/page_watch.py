import html
import re
from typing import Any

MOST_SHOWN = 30
HIDDEN = r"(?is)<!--.*?-->|<(script|style|noscript|template|svg|title)\b.*?</\1\s*>"
BLOCKS = r"(?i)</?(p|div|br|li|tr|h[1-6]|dt|dd|pre|section|article|header|footer|nav|main|option)\b[^<>]*>"


def run(ctx: Any, url: str, only: str = "") -> dict[str, Any]:
    """Say which lines of a web page's text have come or gone since the last look.

    Markup, scripts and the order of lines are ignored. `only` keeps just the lines that contain that text,
    in any letter case, which shuts out clocks and adverts. The first look only remembers the page.
    At most 30 added and 30 removed lines are listed.
    """
    response = ctx.http.get(url).raise_for_status()
    is_page = "html" in response.headers.get("content-type", "text/html")
    text = visible_text(response.text) if is_page else response.text
    tidy = (" ".join(line.split()) for line in text.splitlines())
    lines = [line for line in tidy if line and only.casefold() in line.casefold()]
    key = f"{url} {only}".strip()
    before = ctx.state.get(key)
    if lines != before:
        ctx.state.set(key, lines)
    added = [] if before is None else surplus(lines, before)
    removed = [] if before is None else surplus(before, lines)
    return {
        "first_look": before is None,
        "changed": bool(added or removed),
        "added": added,
        "removed": removed,
    }


def visible_text(page: str) -> str:
    one_line = " ".join(re.sub(HIDDEN, "", page).split())
    broken = re.sub(r"(?i)</t[dh]>", " ", re.sub(BLOCKS, "\n", one_line))
    return html.unescape(re.sub(r"<[a-zA-Z/!?][^<>]*>", "", broken))


def surplus(lines: list[str], others: list[str]) -> list[str]:
    """The lines that `others` lacks, or has fewer times."""
    left: dict[str, int] = {}
    for line in others:
        left[line] = left.get(line, 0) + 1
    extra = []
    for line in lines:
        left[line] = left.get(line, 0) - 1
        if left[line] < 0:
            extra.append(line)
    return extra[:MOST_SHOWN]
