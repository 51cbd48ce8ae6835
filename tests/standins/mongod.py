"""Real mongod processes on loopback: one alone, or a replica set."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pymongo import MongoClient
from pymongo.errors import PyMongoError

from tests.support import ROOT, free_port, wait_for


def find_mongod():
    return shutil.which("mongod", path=f"{os.environ.get('PATH', '')}{os.pathsep}{ROOT / '.tools/bin'}")


class Mongod:
    """It may be killed and started again, on the same folder and port."""

    def __init__(self, folder, port=None, *options):
        self.folder, self.port, self._options = Path(folder), port or free_port(), options
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        log = self.folder / "log"
        command = [find_mongod(), "--dbpath", self.folder, "--port", str(self.port), "--bind_ip", "127.0.0.1"]
        command += ["--nounixsocket", "--wiredTigerCacheSizeGB", "0.25", "--logpath", log, *self._options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)

        def listening():
            assert self.process.poll() is None, log.read_text()[-2000:]
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        try:
            wait_for(listening, 120)
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def command(self, *arguments):
        with MongoClient(self.address, directConnection=True, serverSelectionTimeoutMS=5000) as client:
            return client.admin.command(*arguments)

    def is_primary(self):
        with suppress(PyMongoError):
            return self.process.poll() is None and self.command("hello")["isWritablePrimary"]
        return False


@contextmanager
def mongod(folder, port=None):
    """Yields the server's URL, without a database."""
    with Mongod(folder, port) as server:
        yield f"mongodb://{server.address}"


class ReplicaSet:
    def __init__(self, members):
        self.members = members

    def url(self, database):
        return f"mongodb://{','.join(member.address for member in self.members)}/{database}?replicaSet=jingu"

    def primary(self):
        return wait_for(lambda: next((member for member in self.members if member.is_primary()), None), 120)


@contextmanager
def replica_set(folder):
    """Three members, with MongoDB's default time-outs."""
    with ExitStack() as stack:
        members = [
            stack.enter_context(
                Mongod(Path(folder, f"member{n}"), None, "--replSet", "jingu", "--oplogSize", "64")
            )
            for n in range(3)
        ]
        listed = [{"_id": n, "host": member.address} for n, member in enumerate(members)]
        members[0].command("replSetInitiate", {"_id": "jingu", "members": listed})

        def voting():
            # A new member gets its vote only once it has caught up.
            with suppress(PyMongoError):
                return members[0].command("replSetGetStatus")["votingMembersCount"] == 3
            return False

        wait_for(voting, 120)
        cluster = ReplicaSet(members)
        cluster.primary()
        yield cluster
