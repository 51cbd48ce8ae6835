"""HTML for notebooks. Every plain string that enters it is escaped; only `Html` passes as it is."""

from __future__ import annotations

import difflib
import html
import re
from collections.abc import Iterable, Sequence

from jingu.client.values import count, printable

_MAX_DIFF_ROWS = 600
_TONES = {
    "good": ("good", "passed", "adopted", "active", "right", "won"),
    "bad": ("bad", "failed", "rejected", "rolled back", "wrong", "error", "lost"),
    "warn": ("trial", "proposed", "unproven", "environment", "open", "disabled", "stale"),
}
_STYLE = """
.jingu{--line:var(--jp-border-color2,#ddd);--dim:var(--jp-ui-font-color2,#666);--good:#2e9e5b;--bad:#dc4545;
--warn:#d9930d;--plain:#8a93a0;font:13px/1.5 var(--jp-ui-font-family,system-ui,sans-serif);max-width:980px;
color:var(--jp-ui-font-color1,inherit);overflow-wrap:anywhere}
.jingu .title{font-size:15px;font-weight:600;margin:4px 0}
.jingu .head{font-weight:600;margin:12px 0 3px}
.jingu .dim{color:var(--dim);font-weight:400}
.jingu .text{white-space:pre-wrap}
.jingu .mono{font:12.5px/1.55 var(--jp-code-font-family,monospace);white-space:pre-wrap}
.jingu .good{--tone:var(--good)}.jingu .bad{--tone:var(--bad)}
.jingu .warn{--tone:var(--warn)}.jingu .plain{--tone:var(--plain)}
.jingu .badge{font-size:11.5px;font-weight:600;padding:1px 8px;border-radius:9px;white-space:nowrap;
background:color-mix(in srgb,var(--tone) 24%,transparent)}
.jingu .note{margin:6px 0;padding:6px 10px;border-left:3px solid var(--tone);border-radius:3px;white-space:pre-wrap;
background:color-mix(in srgb,var(--tone) 11%,transparent)}
.jingu.jingu.jingu table{border-collapse:collapse;margin:0;width:100%;font-size:13px;table-layout:auto;color:inherit}
.jingu.jingu.jingu tr{background:none}
.jingu.jingu.jingu td,.jingu.jingu.jingu th{text-align:left;vertical-align:top;padding:3px 14px 3px 0;
max-width:none;border:0;border-bottom:1px solid var(--line)}
.jingu.jingu.jingu th{color:var(--dim);font-weight:500;font-size:12px;white-space:nowrap}
.jingu .diff{display:grid;grid-template-columns:auto 1fr auto 1fr;border:1px solid var(--line);border-radius:4px}
.jingu .diff>*{padding:0 6px;min-width:0}
.jingu .diff .side{grid-column:span 2;padding:3px 8px;border-bottom:1px solid var(--line);color:var(--dim)}
.jingu .diff .gap{grid-column:span 4;text-align:center;color:var(--dim);font-size:11px;background:#8881}
.jingu .diff .n{color:var(--dim);user-select:none;white-space:pre}
.jingu .diff .good,.jingu .diff .bad{background:color-mix(in srgb,var(--tone) 13%,transparent)}
.jingu .diff .part{background:color-mix(in srgb,var(--tone) 38%,transparent);border-radius:2px}
.jingu .chart{display:grid;grid-template-columns:auto 1fr auto;gap:8px 14px;align-items:center;margin:8px 0}
.jingu .bar{display:flex;gap:1px;height:20px;border-radius:3px;overflow:hidden;background:#8882}
.jingu .bar>*,.jingu .key{background:var(--tone)}
.jingu .key{display:inline-block;width:10px;height:10px;border-radius:2px;margin-right:4px}
.jingu .source{padding:6px 10px;margin:6px 0;border:1px solid var(--line);border-radius:4px}
.jingu .scroll{overflow-x:auto}.jingu .scroll td:has(.mono){min-width:7em}.jingu td{overflow-wrap:break-word}
.jingu td .mono{overflow-wrap:anywhere}
.jingu .fits{container-type:inline-size}
@container (max-width:560px){.jingu .diff{grid-template-columns:auto 1fr}.jingu .diff .gap{grid-column:span 2}
.jingu .diff .spare{display:none}.jingu .diff .side:first-child::before{content:'− '}
.jingu .diff .side+.side::before{content:'+ '}}
.jingu summary{cursor:pointer;color:var(--dim);margin-top:6px;display:list-item}
""".replace("\n", "")


class Html(str):
    """Markup that is safe to show."""


def join(*parts: object) -> Html:
    return Html("".join(part if isinstance(part, Html) else _escape(str(part)) for part in parts))


def _escape(text: str) -> str:
    # MathJax looks for its delimiters within one run of text, so each gets an element to itself.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(printable(text)))


def tag(name: str, classes: str, *parts: object, style: str = "") -> Html:
    attributes = "".join(f' {k}="{html.escape(v)}"' for k, v in (("class", classes), ("style", style)) if v)
    return Html(f"<{name}{attributes}>{join(*parts)}</{name}>")


def div(classes: str, *parts: object) -> Html:
    return tag("div", classes, *parts)


def page(*parts: object, styled: bool = True) -> Html:
    """Wraps a whole output. The parts of one widget need the style sheet only once."""
    sheet = Html(f"<style>{_STYLE}</style>" if styled else "")
    return div("jingu tex2jax_ignore mathjax_ignore", sheet, *parts)


def mono(text: str) -> Html:
    return tag("span", "mono", text)


def ticked(text: str) -> Html:
    """Sets what stands between backticks as code."""
    return join(*(mono(part) if n % 2 else part for n, part in enumerate(re.split(r"`([^`\n]+)`", text))))


def dim(*parts: object) -> Html:
    return tag("span", "dim", *parts)


def badge(word: str) -> Html:
    word = word.replace("_", " ")
    return tag("span", f"badge {next((t for t, words in _TONES.items() if word in words), 'plain')}", word)


def note(tone: str, *parts: object) -> Html:
    return div(f"note {tone}", *parts)


def folded(summary: str, *parts: object) -> Html:
    return tag("details", "", tag("summary", "", summary), *parts)


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("tr", "", *(tag("th", "", text) for text in heads)) if heads else ""
    body = (tag("tr", "", *(tag("td", "", cell) for cell in row)) for row in rows)
    return div("scroll", tag("table", "", head, *body))


def side_by_side(before: str, after: str, left: str, right: str) -> Html:
    """Shows two texts next to each other, with three lines of context. A narrow page shows one column."""
    old, new = before.rstrip("\n").split("\n"), after.rstrip("\n").split("\n")
    rows: list[Html] = []
    shown = 0
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(3):
        if skipped := group[0][1] - shown:
            rows.append(div("gap", count(skipped, "unchanged line")))
        for kind, i, shown, j, end in group:
            for step in range(max(shown - i, end - j)):
                was = old[i + step] if i + step < shown else None
                now = new[j + step] if j + step < end else None
                tones = ("spare", "") if kind == "equal" else ("bad", "good")
                rows.append(join(_line(i + step, was, now, tones[0]), _line(j + step, now, was, tones[1])))
    if shown < len(old):
        rows.append(div("gap", count(len(old) - shown, "unchanged line")))
    if len(rows) > _MAX_DIFF_ROWS:
        rows[_MAX_DIFF_ROWS:] = [div("gap", f"{count(len(rows) - _MAX_DIFF_ROWS, 'more line')} not shown")]
    return div("fits", div("diff", div("side", left), div("side", right), *rows))


def _line(index: int, text: str | None, other: str | None, tone: str) -> Html:
    if text is None:
        return join(div("spare"), div("spare"))
    body = join(text)
    if other is not None and other != text and len(text) + len(other) < 1000:
        mine, theirs = (re.findall(r"\w+|\s+|[<>=!]+|.", line) for line in (text, other))
        steps = difflib.SequenceMatcher(None, mine, theirs).get_opcodes()
        body = join(*(tag("span", "" if s[0] == "equal" else "part", *mine[s[1] : s[2]]) for s in steps))
    sign = {"bad": "−", "good": "+"}.get(tone, " ")
    return join(div(f"n mono {tone}", f"{index + 1:>3} {sign}"), div(f"mono {tone}", body))
