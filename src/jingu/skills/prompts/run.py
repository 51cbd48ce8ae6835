"""Runs a prompt skill as an `llm` call, so that cost, caps, privacy and replay are those of `ctx.llm`."""

from __future__ import annotations

import base64
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from jingu.platform.errors import Invalid, NotFound
from jingu.platform.media.documents import MAX_CHARACTERS, is_picture, read_document, read_picture
from jingu.platform.media.isolation import Unreadable, read_apart
from jingu.platform.models import Image
from jingu.platform.models.types import PDF, BadAnswer
from jingu.platform.values import dumps
from jingu.sandbox.types import Failure, Outcome, Serve
from jingu.skills.files.run_files import is_file
from jingu.skills.prompts.output import for_model, read_reply
from jingu.skills.prompts.template import Prompt
from jingu.skills.records import RunFile

ReadFile = Callable[[RunFile], Awaitable[bytes]]


async def run_prompt(prompt: Prompt, input_: dict[str, Any], serve: Serve, read: ReadFile) -> Outcome:
    """Asks the model, and once more if its answer does not fit the schema. The input fits the signature."""
    try:
        args = await _request(prompt, input_, read)
    except Invalid as error:
        return Outcome(failure=Failure("caller", "InvalidInput", str(error)))
    except NotFound as error:
        return Outcome(failure=Failure("environment", "MissingFile", str(error)))
    try:
        return await _ask(prompt, args, serve)
    except BadAnswer as bad:
        asked = {"role": "user", "text": args["prompt"], "images": args.pop("images", [])}
        args["history"] = [asked, {"role": "assistant", "text": bad.text}]
        args["prompt"] = f"{bad} Answer again, with the JSON alone."
    try:
        return await _ask(prompt, args, serve)
    except BadAnswer as bad:
        return Outcome(failure=Failure("skill", "BadAnswer", f"{bad} The model was asked twice."))


async def _ask(prompt: Prompt, args: dict[str, Any], serve: Serve) -> Outcome:
    answer = await serve("llm", args)
    if failure := answer.failure:
        if failure.type == "RecordingTooLarge":
            message = f"The input is too large. {failure.message}"
            failure = replace(failure, cause="caller", type="InvalidInput", message=message)
        elif ":" in prompt.model:
            message = failure.message.replace("JINGU_MODEL_CHEAP, JINGU_MODEL_STRONG", "the prompt's `model`")
            failure = replace(failure, message=message)
        return Outcome(failure=failure)
    # A recording that an owner wrote may hold the text alone.
    reply = answer.value if isinstance(answer.value, dict) else {"text": answer.value}
    text = str(reply.get("text", "")).strip()
    if reply.get("stop") == "refusal":
        return Outcome(
            failure=Failure("skill", "BadAnswer", f"The model declined to answer. {text[:300]}".strip())
        )
    if reply.get("stop") == "length":
        message = f"The answer was cut off at {prompt.max_tokens:,} tokens (the prompt's `max_tokens`)."
        return Outcome(failure=Failure("skill", "BadAnswer", message))
    return Outcome(text if prompt.output is None else read_reply(prompt.output, text))


async def _request(prompt: Prompt, input_: dict[str, Any], read: ReadFile) -> dict[str, Any]:
    """Returns the arguments of the `llm` call. Raises `Invalid` for a file that cannot be sent."""
    values, attached = {}, []
    for name in prompt.placeholders:
        value = input_[name]
        files = value if isinstance(value, list) else [value]
        if not (files and all(map(is_file, files))):
            values[name] = value if isinstance(value, str) else dumps(value)
            continue
        parts = []
        for file in files:
            if not isinstance(content := await _content(file["name"], await read(file)), str):
                attached.append(content)
                content = f"[attachment {len(attached)}]"
            parts.append(content)
        values[name] = "\n\n".join(parts)
    if not (text := prompt.render(values)).strip():
        raise Invalid("The input is empty, so there is nothing to send to the model.")
    args = {"prompt": text, "model": prompt.model or "cheap", "max_tokens": prompt.max_tokens}
    schema = {} if prompt.output is None else {"schema": for_model(prompt.output)}
    return {**args, **schema, **({"images": attached} if attached else {})}


async def _content(name: str, data: bytes) -> Image | str:
    """Returns a picture or a PDF as the model takes it, and any other document as its text."""
    if is_picture(data):
        return await read_picture(name, data)
    if data.startswith(b"%PDF-"):
        pages = await read_apart("pdf_pages", name, data, 0)
        return Image(media_type=PDF, data=base64.b64encode(data).decode(), pages=pages)
    if len(text := await read_document(name, data)) > MAX_CHARACTERS:
        raise Unreadable(name, f"it has over {MAX_CHARACTERS:,} characters. Send a part of it.")
    return text
