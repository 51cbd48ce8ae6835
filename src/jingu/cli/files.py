"""Writing files whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from jingu.platform.errors import Invalid


def replace_file(path: Path, chunks: Iterable[bytes], mode: int = 0o666) -> None:
    """`mode` is for a new file. An old one keeps its own, and a link keeps pointing at it."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        if path.exists() and not path.is_file():
            # Such as /dev/stdout, which must be written to and never replaced.
            path.write_bytes(b"".join(chunks))
            return
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            try:
                if target.exists():
                    shutil.copymode(target, draft)
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Invalid(f"Cannot write {path}: {error.strerror}.") from error
