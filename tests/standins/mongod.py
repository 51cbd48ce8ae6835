"""A real mongod on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support import ROOT, free_port, wait_for


def find_mongod():
    return shutil.which("mongod", path=f"{os.environ.get('PATH', '')}{os.pathsep}{ROOT / '.tools/bin'}")


@contextmanager
def mongod(folder, port=None):
    """Yields the server's URL, without a database."""
    port = port or free_port()
    command = [find_mongod(), "--dbpath", str(folder), "--port", str(port), "--bind_ip", "127.0.0.1"]
    command += ["--nounixsocket", "--wiredTigerCacheSizeGB", "0.25", "--logpath", str(Path(folder, "log"))]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:

        def listening():
            assert process.poll() is None, Path(folder, "log").read_text()[-2000:]
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_for(listening)
            yield f"mongodb://127.0.0.1:{port}"
        finally:
            process.kill()
