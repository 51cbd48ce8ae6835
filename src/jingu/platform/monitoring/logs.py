"""The log: lines on standard error, and JSON lines in rotated files. Secrets are masked in both."""

from __future__ import annotations

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from jingu.platform.clock import iso
from jingu.platform.errors import Misconfigured
from jingu.platform.security.masking import Mask
from jingu.platform.settings import MIB, Environment, Settings

FILES = 5
events = logging.getLogger("jingu.events")
"""What happened, as opposed to what needs attention. Plain text on standard error leaves these out."""

_trace: ContextVar[str] = ContextVar("trace", default="")
_SECRET = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")


@contextmanager
def tracing(trace_id: str) -> Iterator[None]:
    """Lines logged inside carry this id, and so does one about an exception that escapes."""
    token = _trace.set(trace_id)
    try:
        yield
    except Exception as error:
        vars(error).setdefault("trace_id", trace_id)
        raise
    finally:
        _trace.reset(token)


def event(message: str, trace_id: str, *, level: int = logging.INFO, **fields: Any) -> None:
    events.log(level, "%s", message, extra={"trace_id": trace_id, "fields": fields})


class Masks:
    """The secrets among the settings, and, once the platform is open, those that it knows."""

    def __init__(self, env: Environment) -> None:
        self._settings, self.platform = Mask(), Mask()
        for name, value in env.own().items():
            if _SECRET.search(name):
                self._settings.add(value)
            elif found := re.search(r"://[^/:@]*:(.+)@", value):
                self._settings.add(found[1])
                self._settings.add(value)

    def __call__(self, value: Any) -> Any:
        return self.platform(self._settings(value))


class _Formatter(logging.Formatter):
    def __init__(self, masks: Masks, *, as_json: bool) -> None:
        super().__init__()
        self._masks, self._as_json = masks, as_json

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        trace_id = getattr(record, "trace_id", "") or getattr(error, "trace_id", "") or _trace.get()
        line = {
            "time": iso(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().rstrip(),
            **({"trace_id": trace_id} if trace_id else {}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and error:
            line["exception"] = self.formatException(record.exc_info)
        line = self._masks(line)
        if self._as_json:
            return json.dumps(line, default=str)
        trace = f" [{trace_id}]" if trace_id else ""
        # Further lines are indented, so that no text from outside can pass for a line of the log.
        text = "\n".join(filter(None, (line["message"], line.get("exception")))).replace("\n", "\n  ")
        text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
        return f"{line['time']} {record.levelname} {record.name}{trace}: {text}"


def start_logging(env: Environment) -> Masks:
    from logging.handlers import RotatingFileHandler

    settings, masks, folder = env.load(Settings), Masks(env), env.home / "logs"
    level, form = settings.log_level.lower(), settings.log_format.lower()
    if level not in ("debug", "info", "warning", "error"):
        raise Misconfigured(f"JINGU_LOG_LEVEL must be debug, info, warning or error, not {level!r}.")
    if form not in ("text", "json"):
        raise Misconfigured(f"JINGU_LOG_FORMAT must be text or json, not {form!r}.")

    class Files(RotatingFileHandler):
        def _open(self) -> Any:
            folder.mkdir(mode=0o700, exist_ok=True)
            return open(os.open(self.baseFilename, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "a")

        def handleError(self, record: logging.LogRecord) -> None:
            """Drops the line. The default would print it to standard error, unmasked."""

    class Console(logging.StreamHandler):  # type: ignore[type-arg]
        handleError = Files.handleError

    handlers: list[logging.Handler] = [Console()]
    handlers[0].setFormatter(_Formatter(masks, as_json=form == "json"))
    if form == "text":
        handlers[0].addFilter(lambda record: record.name != events.name)
    if settings.log_mb:
        size = max(1, int(settings.log_mb * MIB / FILES))
        handlers.append(Files(folder / "jingu.log", maxBytes=size, backupCount=FILES - 1, delay=True))
        handlers[1].setFormatter(_Formatter(masks, as_json=True))
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.getLogger("jingu").setLevel(level.upper())
    return masks
