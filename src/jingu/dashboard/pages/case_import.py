"""Adding a skill's cases from a file, or from rows pasted out of a spreadsheet."""

from __future__ import annotations

import re

from jingu.dashboard.web import ACTOR, Done, Routes, Visit
from jingu.platform.errors import Invalid
from jingu.platform.text import decode_file
from jingu.platform.values import count
from jingu.skills.test_cases.case_files import Options, Reading, read_cases
from jingu.skills.test_cases.untyped_answers import choose_reading, unclear_cases

routes = Routes()


@routes.action("import-cases")
async def import_cases(visit: Visit) -> Done:
    for upload in visit.uploads:
        # A page cannot choose the file again, so a question or an error carries it on as text.
        encoding = visit.field("encoding").strip()
        rows = decode_file(upload.data, "The file", encoding, remedy="Name its encoding in “Encoding”.")
        visit.form = {**visit.form, "rows": rows}
    if not visit.field("rows").strip():
        raise Invalid("Choose a file, or paste rows.")
    reading = await _read(visit, visit.field("rows").encode("utf-8", "replace"))
    replace = bool(visit.confirmed)
    stored = await visit.services.library.cases.add(visit.target, reading.cases, actor=ACTOR, replace=replace)
    return Done(f"Imported {count(len(stored), 'case')}.", f"/skills/{visit.target}/cases", reading.notes)


async def _read(visit: Visit, data: bytes) -> Reading:
    library = visit.services.library
    skill = await library.catalog.get(visit.target)
    options = Options(
        decimal=_one_of(visit.field("decimal"), ".", ","),
        dates=_one_of(visit.field("dates"), "dmy", "mdy", "ymd"),
        encoding="utf-8",
        blank_expected=_one_of(visit.field("blank"), "null", "text"),
        text=_columns(visit.field("as_text")),
        ignore=_columns(visit.field("ignore")),
    )
    takes, gives = skill.get("input_schema", {}), skill.get("output_schema", {})
    reading = read_cases(data, takes, gives, options)
    if gives or skill["kind"] != "code" or not (unclear := unclear_cases(reading)):
        return reading
    as_text = read_cases(data, takes, {"type": "string"}, options)
    if as_text.cases == reading.cases:
        return reading
    tried = await library.publisher.preview(
        skill["name"], {"cases": unclear, "replace_cases": True}, actor=ACTOR
    )
    return choose_reading(
        reading, as_text, [result["got"] for result in tried["cases"][: len(unclear)]], options
    )


def _one_of(text: str, *options: str) -> str | None:
    return text if text in options else None


def _columns(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in re.split("[,，;]", text) if name.strip())
