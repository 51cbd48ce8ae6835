"""Resolving and installing with the real uv, against an index on loopback."""

import asyncio
import fcntl
import os
import subprocess
import sys
import time

import psutil
import pytest

from jingu.platform.clock import DAY
from jingu.platform.errors import Invalid, Misconfigured
from jingu.skills.dependencies.environments import DependencyUnavailable, Environments, InstallFailed
from tests.standins.index import PackageIndex
from tests.support import eventually

INSTALLING = """
import asyncio, sys
from jingu.platform.base import open_platform
from jingu.platform.settings import Environment
from jingu.skills.dependencies.environments import Environments

async def main():
    async with open_platform(Environment({"JINGU_HOME": "other", "JINGU_CACHE_DIR": sys.argv[1]})) as platform:
        await Environments(platform).ensure(["base==1.0"])

asyncio.run(main())
"""


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Hides the machine's index settings. Writes the test's own, for pip or for uv."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "SSL_", "REQUESTS_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    for name in ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"):
        monkeypatch.setenv(name, str(tmp_path / "config"))
    (tmp_path / "config/uv").mkdir(parents=True)
    (tmp_path / "config/uv/uv.toml").touch()

    def write(*, pip="", uv=""):
        (tmp_path / "config/uv/uv.toml").write_text(uv)
        # The machine's /etc/pip.conf is read too, so what it may set is emptied.
        blank = "[global]\nextra-index-url =\nfind-links =\ncert =\nproxy =\n"
        (tmp_path / "pip.conf").write_text(blank + pip, encoding="utf-8-sig", newline="\r\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))

    return write


@pytest.fixture
def index(configure, monkeypatch):
    with PackageIndex() as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.simple)
        index.add("base", "1.0")
        index.add("top", "1.0", requires=["base>=1"])
        yield index


@pytest.fixture
def environments(platform):
    return Environments(platform)


def version_in(path, module):
    command = [path / "bin/python", "-I", "-c", f"import {module}; print({module}.VERSION)"]
    return subprocess.check_output(command, text=True).strip()


def installers():
    return [child for child in psutil.Process().children(recursive=True) if child.name() == "uv"]


async def test_one_lock_is_installed_once_and_no_code_of_it_runs(index, environments, platform, tmp_path):
    ran = tmp_path / "ran"
    files = {"hook/__init__.py": "", "hook/tests/test_it.py": "", "hook/template.py": "{{ not python %}"}
    index.add("hook", "1.0", ["top"], {**files, "hook.pth": f"import os; os.mkdir({str(ran)!r})\n"})
    # Neither the machine's preferences nor a project around the server changes how it is installed.
    (tmp_path / "config/uv/uv.toml").write_text('compile-bytecode = true\nlink-mode = "symlink"')
    (tmp_path / "uv.toml").write_text("no-index = true")
    lines = []
    lock = await environments.resolve(["Hook"], progress=lines.append)
    requests = [Environments(platform).ensure(lock, progress=lines.append) for _ in range(3)]
    (path,) = set(await asyncio.gather(*requests))

    assert lock == ["base==1.0", "hook==1.0", "top==1.0"]
    assert path.parent == platform.home / "cache/environments"
    assert len(index.downloads()) == 3
    assert (lines[0], lines.count("Installed 3 packages")) == ("Resolving hook", 1)
    assert not any(file.is_symlink() for file in (path / "lib").rglob("*"))
    assert {file.name.split(".")[0] for file in path.rglob("*.pyc")} == {"__init__", "base", "top"}
    assert not ran.exists()
    assert version_in(path, "base") == "1.0"
    assert ran.exists()


async def test_pins_stay_until_their_requirement_changes(index, environments, clock):
    first = await environments.resolve(["top"])
    script = await environments.for_requirements(["top"])
    index.add("base", "2.0")
    index.add("other", "1.0")
    index.requests.clear()
    assert await environments.resolve(["TOP"]) == first
    clock.advance(400 * DAY)
    assert await environments.resolve(["top"], previous=first) == first
    assert await environments.for_requirements(["top"]) == script
    assert index.requests == []

    assert await environments.resolve(["top", "other"], previous=first) == sorted([*first, "other==1.0"])
    assert await environments.resolve(["base"], previous=first) == ["base==1.0"]
    assert await environments.resolve(["top", "base>1"], previous=first) == ["base==2.0", "top==1.0"]
    assert await environments.resolve(["top"]) == ["base==2.0", "top==1.0"]


async def test_a_lock_that_the_index_has_dropped_is_not_offered_again(index, environments):
    await environments.resolve(["base"])
    index.withdraw("base")
    index.add("base", "1.1")
    with pytest.raises(DependencyUnavailable, match=r"base==1\.0"):
        await environments.for_requirements(["base"])
    assert version_in(await environments.for_requirements(["base"]), "base") == "1.1"


async def test_a_failure_names_the_dependency_or_the_index(index, environments):
    index.add("needy", "1.0", requires=["gone"])
    index.add("old", "1.0", requires=["base<1"])
    index.add("base", "0.5")
    index.add("windows", "1.0", tag="cp311-cp311-win_amd64")
    index.add("linked", "1.0", requires=[f"base @ {index.url}/files/base-1.0-py3-none-any.whl"])
    index.add_file("source", "source-1.0.tar.gz", b"")
    for requirements, cause in [
        (["needy"], "no package named gone"),
        (["top==9"], "no version that fits top==9"),
        (["top>1"], "no version of top that fits"),
        (["source"], "source has only a source distribution"),
        (["windows"], "windows has no wheel for this server"),
        (["linked"], "linked==1.0 depends on a URL"),
        (["top", "old"], "conflict.*base<1"),
    ]:
        with pytest.raises(DependencyUnavailable, match=cause):
            await environments.resolve(requirements)
    with pytest.raises(Invalid, match="an option of pip"):
        await environments.ensure(["-e ."])
    index.routes["/simple/top/"] = (503, "", {})
    with pytest.raises(InstallFailed, match=r"cannot be reached.*503"):
        await environments.resolve(["top"])


@pytest.mark.parametrize("way", ["pip cert", "pip trusted-host", "uv"])
async def test_a_mirror_with_a_private_authority_is_used(way, configure, environments, tmp_path, monkeypatch):
    authority = tmp_path / "ca.pem"
    with PackageIndex(authority, login="me:hunter2") as mirror:
        mirror.add("base", "1.0")

        async def attempt(url, *, trusted=True):
            if way == "uv":
                configure(uv=f'[[index]]\nurl = "{url}"\ndefault = true', pip="no-index = true")
                monkeypatch.setenv("SSL_CERT_FILE", str(authority) if trusted else "")
            else:
                trust = f"cert = {authority}" if way == "pip cert" else f"trusted-host =\n  {mirror.host}"
                configure(pip=f"index_url = {url}\n[install]\n{trust if trusted else ''}")
            return await environments.for_requirements(["base"])

        with pytest.raises(InstallFailed, match="certificate is not trusted") as untrusted:
            await attempt(f"{mirror.simple}?token=hunter2", trusted=False)
        with pytest.raises(InstallFailed, match="refused the server") as refused:
            await attempt(mirror.simple.replace("hunter2", "hunter22"))
        with pytest.raises(InstallFailed) as malformed:
            await attempt(mirror.simple.replace("hunter2", "a/hunter2"))
        assert "hunter2" not in f"{untrusted.value} {refused.value} {malformed.value}"
        assert version_in(await attempt(mirror.simple), "base") == "1.0"


async def test_pips_other_sources_and_proxy_are_used(index, configure, environments, tmp_path, monkeypatch):
    with PackageIndex() as extra:
        extra.add("base", "0.9")
        (tmp_path / "wheels").mkdir()
        (tmp_path / "wheels/local-1.0-py3-none-any.whl").write_bytes(extra.add("local", "1.0"))
        configure(pip=f"extra-index-url = {extra.simple} {(tmp_path / 'absent').as_uri()}")
        assert await environments.resolve(["base", "local"]) == ["base==1.0", "local==1.0"]

        index.requests.clear()
        configure(pip=f"proxy = {extra.url}")
        with pytest.raises(DependencyUnavailable):
            await environments.resolve(["top"])
        assert extra.requests[-1].path == f"{index.simple}/top/"

    configure(pip="no-index = yes")
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels absent")
    assert version_in(await environments.for_requirements(["local"]), "local") == "1.0"
    assert index.requests == []


async def test_an_interrupted_install_ends_uv_and_is_done_again(index, make_platform, monkeypatch):
    platform = await make_platform()
    environments = Environments(platform)
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    index.flowing.clear()
    install = asyncio.create_task(environments.ensure(["base==1.0"]))
    await eventually(index.downloads)
    (uv,) = installers()
    assert "hunter2" not in uv.environ().values()
    install.cancel()
    await asyncio.wait([install])
    assert not uv.is_running()

    settings = {"JINGU_HOME": "hasty", "JINGU_CACHE_DIR": platform.cache, "JINGU_INSTALL_TIMEOUT_S": 0.1}
    with pytest.raises(InstallFailed, match=r"base==1\.0 took more than 0\.1 seconds"):
        await Environments(await make_platform(**settings)).ensure(["base==1.0"])

    # Another server is in the middle of it, and keeps its files until it is killed. Its uv ends with it.
    index.requests.clear()
    lines, scratch = [], platform.cache / "installs"
    with subprocess.Popen([sys.executable, "-c", INSTALLING, platform.cache]) as other:
        await eventually(index.downloads)
        install = asyncio.create_task(environments.ensure(["base==1.0"], progress=lines.append))
        await eventually(lambda: lines)
        await environments.remove_abandoned()
        kept = list(scratch.iterdir())
        other.kill()
    assert (lines, len(kept)) == (["Waiting for another install of the same packages"], 1)
    await eventually(lambda: lines[1:], 20)
    index.flowing.set()
    assert version_in(await install, "base") == "1.0"
    assert lines[-1] == "Installed 1 package"
    (platform.cache / "uv/.tmpUnpacking").mkdir()
    await environments.remove_abandoned()
    assert [*scratch.iterdir(), *platform.cache.glob("uv/.tmp*")] == []


async def test_upkeep_removes_only_unused_environments(index, jingu):
    environments, cache = jingu.services.library.environments, jingu.services.platform.cache
    unused, used, locked = [await environments.ensure(lock) for lock in (["top==1.0"], ["base==1.0"], [])]
    for path in (unused, used, locked):
        os.utime(path / ".ready", (0, time.time() - 31 * DAY))
    await environments.ensure(["base==1.0"])
    with locked.with_suffix(".lock").open() as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        await jingu.services.platform.schedule.tick()
        await jingu.settle()

    assert [path.exists() for path in (unused, used, locked)] == [False, True, True]
    assert not list((cache / "uv").rglob("*.py"))
    assert version_in(used, "base") == "1.0"
    assert version_in(await environments.ensure(["top==1.0"]), "top") == "1.0"


async def test_a_cache_folder_that_cannot_serve_is_named(make_platform, tmp_path):
    with pytest.raises(Misconfigured, match="JINGU_CACHE_DIR must be outside the data folder"):
        await make_platform(JINGU_CACHE_DIR=tmp_path / "home/libraries")
    (tmp_path / "file").touch()
    with pytest.raises(InstallFailed, match="JINGU_CACHE_DIR"):
        await Environments(await make_platform(JINGU_CACHE_DIR=tmp_path / "file")).ensure([])
