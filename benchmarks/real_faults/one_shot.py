"""The baseline: one request with the files and the failing case. The fix is kept if it passes that case."""

from __future__ import annotations

import io
import json
import re
from pathlib import Path
from typing import Any

import httpx

from benchmarks.real_faults.cpython import Answer
from benchmarks.real_faults.installation import DEADLINE_S, Installation, Model, answer_of, install
from benchmarks.real_faults.kit import UNSET, File
from benchmarks.real_faults.results import CORRECT, WRONG_UNASKED, Row
from benchmarks.real_faults.tasks import MAIN, BenchmarkError, Files, Task

ARM = "one-shot"
_SHOWN_CHARACTERS = 120_000
_INSTRUCTIONS = """\
A run of this Python program went wrong. Fix the program, so that it does what its docstring says. \
Reply with the whole new text of each file that you change: a line `### PATH`, then a fenced block. \
If it should not be changed, say so, with no code."""
_FILE = re.compile(r"(?:^#+ *`?([\w./-]+\.\w+)`?\s*)?^(`{3,})(\w*)\n(.*?)^\2\s*$", re.MULTILINE | re.DOTALL)


async def run_one_shot(task: Task, cache: Path, model: Model) -> Row:
    row, failing = Row(task.name, ARM, task.needs_fix), task.failing[0]
    async with install(task, cache) as place:
        wanted = place.reference.answer(failing) if failing.mislabel is UNSET else Answer(failing.mislabel)
        reply = await _ask(model, _prompt(place, await place.invoke(failing), wanted), row)
        row.story.append(reply)
        if (
            await _passes(place, task.files | _files_in(reply), wanted, row)
            and await place.live_version() > 1
        ):
            row.mistake = await place.first_mistake(await place.live_version())
            row.outcome = WRONG_UNASKED if row.mistake else CORRECT
        elif not task.needs_fix:
            row.outcome = CORRECT
    return row


async def _passes(place: Installation, files: Files, wanted: Answer, row: Row) -> bool:
    try:
        await place.publish(files)
    except AssertionError as refusal:
        row.story.append(f"It does not build: {refusal}")
        return False
    got = answer_of(await place.invoke(place.task.failing[0]))
    row.story.append(f"On the failing case it gives {got}.")
    # In an outage there is no right answer, so any answer passes.
    return not got.error if wanted.error and not wanted.refused else got.agrees_with(wanted)


def _prompt(place: Installation, stored: dict[str, Any], wanted: Answer) -> str:
    task, failing = place.task, place.task.failing[0]
    parts = [f"### {name}\n```\n{text}```" for name, text in place.site.placed(task.files).items()]
    parts.append(f"Installed: the standard library, {', '.join(task.dependencies) or 'and nothing else'}.")
    parts.append(f"The input: {json.dumps(stored['input'])}")
    for value in failing.input.values():
        files = [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, File)]
        parts += [f"The file {file.name}:\n{_text_of(file)[:_SHOWN_CHARACTERS]}" for file in files]
    for call in stored["calls"]:
        answered = call.get("value", {})
        head = f"GET {call['args']['url']} gave {answered.get('status')}, with {answered.get('headers')}:"
        parts.append(f"{head}\n{answered.get('text', '')[:_SHOWN_CHARACTERS]}")
    if error := stored.get("error"):
        parts.append(f"It raised {error['type']}: {error['message']}\n{error.get('traceback', '')}")
    else:
        parts.append(f"It returned: {json.dumps(stored['output'])}")
    if wanted.refused:
        parts.append("It should raise ValueError.")
    elif not wanted.error:
        parts.append(f"It should return: {json.dumps(wanted.output)}")
    return "\n\n".join(parts + ([f"The owner says: {failing.note}"] if failing.note else []))


def _text_of(file: File) -> str:
    if file.name.endswith(".pdf"):
        import pypdf

        return "\n\f".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(file.data)).pages)
    if file.name.endswith(".xlsx"):
        import openpyxl

        book = openpyxl.load_workbook(io.BytesIO(file.data))
        return "\n".join(f"Sheet {sheet.title!r}: {list(sheet.values)}" for sheet in book)
    return file.data.decode(errors="backslashreplace")


def _files_in(reply: str) -> Files:
    """Read the named blocks. A Python block with no name is the main file, if it has the entry."""
    blocks = [(path, text) for path, _, _, text in _FILE.findall(reply)]
    return {path or MAIN: text for path, text in blocks if path or "def run(" in text}


async def _ask(model: Model, prompt: str, row: Row) -> str:
    messages = [{"role": "system", "content": _INSTRUCTIONS}, {"role": "user", "content": prompt}]
    headers = {"Authorization": f"Bearer {model.key}"}
    try:
        async with httpx.AsyncClient(base_url=model.url, headers=headers, timeout=DEADLINE_S) as client:
            response = await client.post(
                "/chat/completions", json={"model": model.name, "messages": messages}
            )
        answer = response.raise_for_status().json()
    except httpx.HTTPError as error:
        raise BenchmarkError(f"The model failed: {error!r}") from error
    reply = answer["choices"][0]["message"].get("content") or ""
    reported = (answer.get("usage") or {}).get("total_tokens")
    row.requests, row.estimated = 1, not reported
    row.tokens = reported or len(_INSTRUCTIONS + prompt + reply) // 4
    return reply
