"""Tells uv how to reach the package index, from the machine's uv settings or else from pip's."""

from __future__ import annotations

import configparser
import json
import os
import ssl
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from jingu.skills.dependencies.errors import InstallFailed

UV_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
UV_INDEX_KEYS = {"index", "index-url", "extra-index-url", "find-links", "no-index"}
PASSED_VARIABLES = {
    *UV_INDEX_VARIABLES,
    *("UV_CONFIG_FILE", "UV_NO_CONFIG", "UV_INSECURE_HOST", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_OFFLINE"),
    *("UV_KEYRING_PROVIDER", "UV_CREDENTIALS_DIR", "UV_EXCLUDE_NEWER", "UV_CONSTRAINT", "UV_TORCH_BACKEND"),
    *("HOME", "PATH", "TMPDIR", "NETRC", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT", "LD_LIBRARY_PATH"),
    *(
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NO_PROXY",
        "http_proxy",
        "https_proxy",
        "all_proxy",
        "no_proxy",
    ),
}
PASSED_PREFIXES = ("UV_INDEX_", "UV_HTTP_", "UV_CONCURRENT_")
"""With `PASSED_VARIABLES`, all that uv sees of the server's environment, which holds secrets."""


@dataclass(frozen=True)
class IndexSettings:
    variables: dict[str, str]
    """The whole environment for uv. Index URLs go here, since anyone can read a command line."""
    options: list[str]


def index_settings(environ: Mapping[str, str]) -> IndexSettings:
    """Returns the settings for uv. pip's fill the gaps, unless uv's own name an index."""
    variables = {
        name: value
        for name, value in environ.items()
        if value and (name in PASSED_VARIABLES or name.startswith(PASSED_PREFIXES))
    }
    pip = _pip_settings(environ)
    if _uv_names_an_index(environ):
        return IndexSettings({**_connection_variables(pip, environ), **variables}, [])
    options = ["--no-index"] if pip.get("no-index", "").lower() in ("1", "true", "yes", "on") else []
    if sys.platform == "darwin" or ssl.get_default_verify_paths().cafile:
        variables.setdefault("UV_SYSTEM_CERTS", "true")  # pip trusts the system's authorities.
    return IndexSettings(
        {**variables, **_connection_variables(pip, environ), **_index_variables(pip)}, options
    )


def _connection_variables(pip: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    authority = os.path.expanduser(pip.get("cert") or environ.get("REQUESTS_CA_BUNDLE", ""))
    variables = {
        "SSL_CERT_DIR" if os.path.isdir(authority) else "SSL_CERT_FILE": authority,
        "SSL_CLIENT_CERT": os.path.expanduser(pip.get("client-cert", "")),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "HTTP_PROXY": pip.get("proxy", ""),
        "HTTPS_PROXY": pip.get("proxy", ""),
        "UV_HTTP_RETRIES": pip.get("retries", ""),
        "UV_HTTP_TIMEOUT": (pip.get("default-timeout") or pip.get("timeout", "")).partition(".")[0],
    }
    return {name: value for name, value in variables.items() if value}


def _index_variables(pip: Mapping[str, str]) -> dict[str, str]:
    extra_indexes = _locations(pip.get("extra-index-url", ""))
    variables = {
        "UV_DEFAULT_INDEX": pip.get("index-url", ""),
        "UV_INDEX": " ".join(extra_indexes),
        # pip takes the best version on any index, and uv would stop at the first that has the name.
        "UV_INDEX_STRATEGY": "unsafe-best-match" if extra_indexes else "",
        "UV_FIND_LINKS": ",".join(_locations(pip.get("find-links", ""))),
        "UV_CONSTRAINT": " ".join(_locations(pip.get("constraint", ""))),
    }
    return {name: value for name, value in variables.items() if value}


def _locations(text: str) -> list[str]:
    """Returns the URLs and paths of a setting, without missing paths: pip skips those, and uv would stop."""
    locations = []
    for location in text.split():
        if location.startswith(("http://", "https://")):
            locations.append(location)
            continue
        path = url2pathname(urlsplit(location).path) if location.startswith("file:") else location
        if (local := Path(path).expanduser().absolute()).exists():
            locations.append(local.as_uri())
    return locations


def _config_folders(environ: Mapping[str, str]) -> tuple[list[Path], Path]:
    """Returns the system's folders for settings, and the user's."""
    system = [Path(folder) for folder in (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    return system, Path(environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))


def _uv_names_an_index(environ: Mapping[str, str]) -> bool:
    if any(environ.get(name) for name in UV_INDEX_VARIABLES):
        return True
    system, user = _config_folders(environ)
    files = [folder / "uv" / "uv.toml" for folder in (*system, Path("/etc"), user)]
    if environ.get("UV_CONFIG_FILE"):
        files = [Path(environ["UV_CONFIG_FILE"])]
    for file in files:
        try:
            table: dict[str, Any] = tomllib.loads(_read(file))
        except tomllib.TOMLDecodeError as error:
            raise InstallFailed(f"{file} is not valid TOML: {error}.") from error
        if UV_INDEX_KEYS & {*table, *table.get("pip", ())}:
            return True
    return False


def _pip_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns what `pip install` would use: its files from the system's to the user's, then its variables."""
    parser = configparser.RawConfigParser(strict=False)
    for file in _pip_files(environ):
        try:
            parser.read_string(_read(file))
        except configparser.Error:
            # The parser's message quotes the line, which may hold a password.
            raise InstallFailed(f"{file} is not a valid settings file for pip.") from None
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [
        (name.removeprefix("PIP_"), value) for name, value in environ.items() if name.startswith("PIP_")
    ]
    return {
        name.lower().replace("_", "-").removeprefix("--"): value.strip() for name, value in pairs if value
    }


def _pip_files(environ: Mapping[str, str]) -> list[Path]:
    named = environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    system, user = _config_folders(environ)
    folders = [*(folder / "pip" for folder in system), Path("/etc"), Path("/Library/Application Support/pip")]
    if not os.path.exists(named):
        home = Path(os.path.expanduser("~"))
        folders += [home / ".pip", user / "pip", home / "Library/Application Support/pip"]
    files = [folder / "pip.conf" for folder in (*folders, Path(sys.prefix))]
    return [*files, Path(named)] if named else files


def _read(file: Path) -> str:
    """Returns a settings file's text. One that the server's user cannot open counts as empty, as in pip."""
    try:
        data = file.read_bytes()
    except OSError:
        return ""
    return data.decode(json.detect_encoding(data), "replace")
