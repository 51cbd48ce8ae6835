"""`jingu lab`: JupyterLab on the example notebooks, connected to a server."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click

from jingu.client import Client, ClientError, Unreachable
from jingu.client.connection import announced_url, find_settings
from jingu.platform.home import is_occupied

_START_S, _STOP_S = 90, 25
# Left to itself, JupyterLab asks the internet for news, updates and extensions.
_OFFLINE = (
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


@click.command(epilog="Example: jingu lab --no-browser --port 8899")
@click.option("--host", default="127.0.0.1", show_default=True, help="Where JupyterLab listens.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="JupyterLab's port. [default: the first free from 8888]"
)
@click.option("--no-browser", is_flag=True, help="Only print JupyterLab's address.")
@click.option(
    "--server-port",
    type=click.IntRange(0, 65535),
    default=8640,
    show_default=True,
    help="The port of the Jingu server, if one has to be started.",
)
def lab(host: str, port: int | None, no_browser: bool, server_port: int) -> None:
    """Open the notebooks in JupyterLab.

    They are copied to `notebooks` in the data folder, where your edits are kept. If no server is running,
    one is started, and stopped again with JupyterLab.
    """
    if not all(importlib.util.find_spec(name) for name in ("jupyterlab", "ipywidgets")):
        raise click.ClickException("JupyterLab is not installed. In Jingu's checkout: pip install '.[lab]'")
    settings, home = find_settings()
    folder = home / "notebooks"
    first = _copy_examples(folder)
    # Kernels start in another folder, where this one's .env would not be found.
    env = os.environ | {
        name: value for name, value in settings.items() if name in ("JINGU_URL", "JINGU_TOKEN")
    }
    env["JINGU_HOME"] = str(home)
    command = ["jupyterlab", f"--ip={host}", f"--ServerApp.root_dir={folder}", *_OFFLINE]
    command += [f"--LabApp.default_url=/lab/tree/{first}"] if first else []
    command += [] if port is None else [f"--port={port}", "--ServerApp.port_retries=0"]
    command += ["--no-browser"] * no_browser + ["--allow-root"] * (os.geteuid() == 0)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, _interrupt))
        env |= _jupyter_settings(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jingu-lab-"))))
        url = _running_server(home, chosen="JINGU_URL" in settings, port=server_port)
        if url is None:
            url = stack.enter_context(_server(home, server_port, env))
            click.echo(f"Started a Jingu server at {url}. It stops when JupyterLab does.")
        elif announced_url(home) != url:
            env["JINGU_URL"] = url
        click.echo(f"The notebooks are in {folder}, and talk to {url}. Press Ctrl-C to stop.")
        if code := stack.enter_context(_process(command, env)).wait():
            raise click.ClickException(f"JupyterLab stopped with status {code}. Its log is above.")


def _interrupt(*_: object) -> None:
    # A second Ctrl-C must not cut short the stopping of the children.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _jupyter_settings(folder: Path) -> dict[str, str]:
    """Writes a kernel that loads the magics, and defaults without the news pop-up. Returns the variables for them."""
    # Under this name, a notebook's own `%load_ext jingu` is not told that it is loaded already.
    argv = [sys.executable, "-m", "ipykernel_launcher", "--ext=jingu.notebooks", "-f", "{connection_file}"]
    kernel = {
        "argv": argv,
        "display_name": "Python 3 (Jingu)",
        "language": "python",
        "metadata": {"debugger": True},
    }
    quiet = {"@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False}}
    files = {"kernels/python3/kernel.json": kernel, "labconfig/default_setting_overrides.json": quiet}
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True)
        (folder / path).write_text(json.dumps(content))
    return {
        name: os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
        for name in ("JUPYTER_PATH", "JUPYTER_CONFIG_PATH")
    }


def _copy_examples(folder: Path) -> str:
    """Copies those that are not there yet. Returns the first one's name if it is new, to be opened."""
    package = Path(__file__).resolve().parent.parent
    shipped = package / "notebooks" / "examples"
    examples = sorted((shipped if shipped.is_dir() else package.parent.parent / "notebooks").glob("*.ipynb"))
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    new = [path for path in examples if not os.path.lexists(folder / path.name)]
    for path in new:
        shutil.copyfile(path, folder / path.name)
    return new[0].name if new and new[0] == examples[0] else ""


def _running_server(home: Path, *, chosen: bool, port: int) -> str | None:
    """Returns the address of a server that takes our token, or None if one is ours to start."""
    deadline = time.monotonic() + _START_S
    # A server that is starting holds the data folder before it writes down its port.
    while not chosen and is_occupied(home) and not announced_url(home):
        if time.monotonic() > deadline:
            raise click.ClickException(
                f"A server is using {home}, but has not said where it listens. Set JINGU_URL."
            )
        time.sleep(0.2)
    known = chosen or is_occupied(home)
    if not known and not port:
        return None
    with Client(None if known else f"http://127.0.0.1:{port}") as client:
        try:
            client.send("GET", "/skills", params={"limit": 1}, timeout=15)
        except ClientError as error:
            if isinstance(error, Unreachable) and not chosen:
                return None
            more = (
                ""
                if known
                else f" Or leave {client.url} alone, and start another server with --server-port 0."
            )
            raise click.ClickException(f"{error}{more}") from None
        return client.url


@contextmanager
def _server(home: Path, port: int, env: dict[str, str]) -> Iterator[str]:
    address = home / "server.json"
    before = address.stat().st_mtime_ns if address.exists() else None
    with _process(["jingu", "serve", "--port", str(port)], env) as server:
        deadline = time.monotonic() + _START_S
        while not ((url := announced_url(home)) and address.stat().st_mtime_ns != before):
            if server.poll() is not None or time.monotonic() > deadline:
                raise click.ClickException("The Jingu server did not start. Its log is above.")
            time.sleep(0.05)
        yield url


@contextmanager
def _process(module: list[str], env: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    # In a session of its own it does not see Ctrl-C, to which JupyterLab would answer with a question.
    command = [sys.executable, "-m", *module]
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_STOP_S)
            except subprocess.TimeoutExpired:
                process.kill()
