import uuid

from tests.harness import ServerProcess, checked
from tests.standins.index import PackageIndex

SHOUT = """
from pathlib import Path

import base
import helper


def run(file: Path) -> Path:
    out = Path("out.txt")
    out.write_text(f"{helper.shout(file.read_text())} {base.VERSION}")
    return out
"""


def test_two_servers_share_secrets_and_files_and_each_builds_its_environment(mongodb, tmp_path):
    with PackageIndex() as index:
        index.add("base", "1.0")
        shared = {
            "JINGU_MONGODB_URL": f"{mongodb}/t{uuid.uuid4().hex}",
            "JINGU_TOKEN": "shared-by-both",
            "JINGU_VAULT_KEY": "a" * 43 + "=",
            "PIP_INDEX_URL": index.simple,
            "UV_DEFAULT_INDEX": index.simple,
        }
        with ServerProcess(tmp_path / "a", **shared) as a, ServerProcess(tmp_path / "b", **shared) as b:
            a.call("PUT", "/skills/echo", {"source": "def run(text):\n    return text\n"})
            b.call("POST", "/skills/echo/invoke", {"input": {"text": "warm"}})
            a.call("PUT", "/secrets/SHOP", {"value": "made-up-just-now", "hosts": ["shop.example.com"]})
            run = b.call("POST", "/skills/echo/invoke", {"input": {"text": "made-up-just-now"}})
            assert a.call("GET", f"/runs/{run['id']}")["input"] == {"text": "[secret]"}

            files = {"helper.py": "def shout(text):\n    return text.upper()\n"}
            a.call("PUT", "/skills/shout", {"source": SHOUT, "files": files, "dependencies": ["base"]})
            assert not list(b.home.rglob("base.py"))
            index.add("base", "2.0")
            sent = checked(a.http.post("/v1/files", files={"file": ("in.txt", b"hello")}), 201)
            run = b.call("POST", "/skills/shout/invoke", {"input": {"file": {"id": sent["id"]}}})
            assert a.http.get(run["output"]["url"]).text == "HELLO 1.0"
            assert list(b.home.rglob("base.py"))
