"""Settings. Each part declares its own group as a dataclass of `setting` fields."""

from __future__ import annotations

import dataclasses
import io
import json
import os
import typing
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dotenv import dotenv_values

from jingu.platform.errors import Misconfigured

T = TypeVar("T")
KIB, MIB = 1 << 10, 1 << 20
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


def setting(name: str, default: T, help: str, *, secret: bool = False, least: float = 0) -> T:
    """Declares a field that is read from the variable `name`.

    The field's type may be str, int, float, bool, or a tuple of str or int, written with commas.
    """
    metadata = {"name": name, "help": help, "secret": secret, "least": least}
    return dataclasses.field(default=default, repr=not secret, metadata=metadata)


class Environment:
    """Where settings come from. An empty value counts as unset."""

    discovered = False

    def __init__(self, values: Mapping[str, str | None]) -> None:
        self._values = {name: value.strip() for name, value in values.items() if value and value.strip()}

    @classmethod
    def discover(cls) -> Environment:
        """Reads the process's variables, then `.env` here, then `.env` in the data folder."""
        near = cls(os.environ).backed_by(read_env_file(Path(".env")))
        found = near.backed_by(read_env_file(near.home / ".env"))
        found.discovered = True
        return found

    def own(self) -> dict[str, str]:
        """Returns the values that are meant for Jingu, out of all that the process was given."""
        prefixes = ("JINGU_", "OPENAI_", "ANTHROPIC_", "TAVILY_")
        return {name: value for name, value in self._values.items() if name.startswith(prefixes)}

    @property
    def home(self) -> Path:
        return Path(self._values.get("JINGU_HOME", "~/.jingu")).expanduser().absolute()

    def get(self, name: str, default: str = "") -> str:
        return self._values.get(name, default)

    def backed_by(self, values: Mapping[str, str | None]) -> Environment:
        """Returns these settings, with `values` filling the gaps."""
        return Environment({**values, **self._values})

    def load(self, group: type[T]) -> T:
        kinds = typing.get_type_hints(group)
        given = {}
        for field in dataclasses.fields(group):  # type: ignore[arg-type]
            name = field.metadata["name"]
            if name in self._values:
                given[field.name] = _convert(
                    name, self._values[name], kinds[field.name], field.metadata["least"]
                )
        return group(**given)


def read_env_file(path: Path) -> dict[str, str | None]:
    if not path.is_file():
        return {}
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except (OSError, UnicodeDecodeError) as error:
        raise Misconfigured(f"Cannot read {path}: {error}") from error
    return dotenv_values(stream=io.StringIO(text), interpolate=False)


def _convert(name: str, text: str, kind: Any, least: float) -> Any:
    if typing.get_origin(kind) is tuple:
        parts = text.strip("[]").replace("，", ",").replace(";", ",").split(",")
        return tuple(_convert(name, p.strip(), typing.get_args(kind)[0], least) for p in parts if p.strip())
    if kind is str:
        return text
    from pydantic import Field, TypeAdapter, ValidationError

    checked: Any = kind if kind is bool else Annotated[kind, Field(ge=least, allow_inf_nan=False)]
    try:
        return TypeAdapter(checked).validate_python(unicodedata.normalize("NFKC", text))
    except ValidationError as error:
        too_small = error.errors()[0]["type"] == "greater_than_equal"
        wanted = f"at least {least:g}" if too_small else _KINDS[kind]
        raise Misconfigured(f"{name} must be {wanted}, not {text!r}.") from None


@dataclass(frozen=True)
class Settings:
    """Server"""

    token: str = setting(
        "JINGU_TOKEN",
        "",
        "The owner's bearer token. If unset, one is made and saved as `token`.",
        secret=True,
    )
    mongodb_url: str = setting(
        "JINGU_MONGODB_URL", "", "Use MongoDB, with the database named in the URL.", secret=True
    )
    vault_key: str = setting(
        "JINGU_VAULT_KEY",
        "",
        "32 bytes in base64 that encrypt secrets. If unset, one is made and saved as `vault.key`.",
        secret=True,
    )
    backup_passphrase: str = setting(
        "JINGU_BACKUP_PASSPHRASE", "", "Encrypts what `jingu backup` writes, and opens it again.", secret=True
    )
    cache_dir: str = setting(
        "JINGU_CACHE_DIR",
        "",
        "Where skills' libraries are installed. Servers may share it. `cache/` in the data folder by default.",
    )
    public_url: str = setting(
        "JINGU_PUBLIC_URL",
        "",
        "The dashboard's address, for links in mail. Where the server listens by default.",
    )
    timezone: str = setting("JINGU_TIMEZONE", "", "The owner's IANA time zone. The machine's by default.")
    language: str = setting(
        "JINGU_LANGUAGE",
        "",
        "`en` or `zh`, for fixed messages in chat. By default, the one that you write in.",
    )
    log_level: str = setting("JINGU_LOG_LEVEL", "info", "`debug`, `info`, `warning` or `error`.")
    log_format: str = setting(
        "JINGU_LOG_FORMAT", "text", "`text` or `json`, for standard error. The log file is always JSON."
    )
    log_mb: float = setting(
        "JINGU_LOG_MB", 50.0, "MiB that the files in `logs/` may fill together. 0 writes none."
    )
    metrics_token: str = setting(
        "JINGU_METRICS_TOKEN", "", "A bearer token that opens `/metrics` and nothing else.", secret=True
    )
    lease_s: float = setting(
        "JINGU_LEASE_S", 30.0, "Seconds until another server takes over the work of one that died.", least=1
    )
    sweep_s: float = setting(
        "JINGU_SWEEP_S", 5.0, "How often new runs are looked at, in seconds.", least=0.05
    )
    run_days: int = setting("JINGU_KEEP_RUNS_DAYS", 30, "Days that runs are kept.", least=1)
    run_disk_mb: float = setting(
        "JINGU_KEEP_RUNS_MB", 2048.0, "MiB that runs may fill. Old successes go first.", least=0.01
    )
    audit_days: int = setting(
        "JINGU_KEEP_AUDIT_DAYS",
        90,
        "Days that the audit log and the records of model calls are kept.",
        least=1,
    )

    def cache(self, home: Path) -> Path:
        """Returns the cache folder. Of the data folder only `cache/` will do, since backups take the rest."""
        default = (home / "cache").resolve()
        folder = Path(self.cache_dir or default).expanduser().resolve()
        if folder.is_relative_to(home.resolve()) and not folder.is_relative_to(default):
            raise Misconfigured(f"JINGU_CACHE_DIR must be outside the data folder, or in {default}.")
        return folder

    def zone(self) -> ZoneInfo:
        if not self.timezone:
            return _machine_zone()
        try:
            return ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Misconfigured(
                f"JINGU_TIMEZONE must be an IANA name such as Asia/Shanghai, not {self.timezone!r}."
            ) from None


def _machine_zone() -> ZoneInfo:
    import tzlocal

    try:
        return ZoneInfo(tzlocal.get_localzone_name() or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo("UTC")


@dataclass(frozen=True)
class LimitSettings:
    """Limits"""

    source_bytes: int = setting("JINGU_MAX_SOURCE_BYTES", 256 * KIB, "A skill's text.", least=1)
    request_bytes: int = setting("JINGU_MAX_REQUEST_BYTES", 4 * MIB, "A request's body.", least=1)
    output_bytes: int = setting("JINGU_MAX_OUTPUT_BYTES", 4 * MIB, "A run's output.", least=1)
    recording_bytes: int = setting("JINGU_MAX_RECORDING_BYTES", 4 * MIB, "A run's outside calls.", least=1)
    attachment_bytes: int = setting("JINGU_MAX_ATTACHMENT_BYTES", 20 * MIB, "An uploaded file.", least=1)
    json_depth: int = setting("JINGU_MAX_JSON_DEPTH", 64, "Nesting of an input or output.", least=1)
    timeout_s: float = setting(
        "JINGU_RUN_TIMEOUT_S", 10.0, "Default seconds a run may spend in its own code.", least=0.01
    )
    wall_s: float = setting("JINGU_RUN_WALL_S", 120.0, "Seconds a run may take with `ctx` waits.", least=0.01)
    longest_s: float = setting(
        "JINGU_MAX_TIMEOUT_S",
        3600.0,
        "The highest `timeout_s` that a skill may have. One above `JINGU_RUN_WALL_S` replaces that limit too.",
        least=0.01,
    )
    memory_mb: int = setting(
        "JINGU_RUN_MEMORY_MB",
        0,
        "MiB a run may allocate. If unset, 256 in `plain` and 512 in `full`.",
        least=16,
    )
    disk_mb: int = setting(
        "JINGU_RUN_DISK_MB", 256, "MiB a `full` run may write to its scratch folder.", least=1
    )
    processes: int = setting("JINGU_RUN_PROCESSES", 32, "Processes in one `full` run.", least=1)
    parents: int = setting(
        "JINGU_WARM_PARENTS", 4, "Environments that keep a warm process while idle.", least=1
    )
    unwalled_runs: bool = setting(
        "JINGU_UNWALLED_RUNS",
        False,
        "Allow `full` runs without seccomp or Landlock. They can then do all that you can.",
    )
    calls: int = setting("JINGU_MAX_CALLS", 50, "Outside calls in a run.")
    workers: int = setting(
        "JINGU_WORKERS", 8, "Callers' runs that compute at once. The gate has half as many more.", least=2
    )
    open_runs: int = setting(
        "JINGU_OPEN_RUNS", 64, "Callers' runs under way, with those that wait for an answer.", least=2
    )
    warm_workers: int = setting("JINGU_WARM_WORKERS", 128, "Idle `plain` workers that are kept.", least=1)
    queue: int = setting("JINGU_MAX_WAITING_RUNS", 256, "Runs that may wait before the answer is 429.")
    worker_idle_s: float = setting("JINGU_WORKER_IDLE_S", 30.0, "Seconds until an idle worker exits.")
    install_s: float = setting(
        "JINGU_INSTALL_TIMEOUT_S",
        600.0,
        "Seconds to resolve a skill's libraries, and to install them.",
        least=0.01,
    )
    extra_modules: tuple[str, ...] = setting(
        "JINGU_EXTRA_MODULES", (), "More installed modules that skills may import."
    )
