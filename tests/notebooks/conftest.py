import importlib.util
import sys

import pytest

from tests.client.conftest import client, name, server  # noqa: F401
from tests.support import missing


@pytest.fixture(autouse=True)
def lab_extra():
    if not all(map(importlib.util.find_spec, ("jupyterlab", "ipywidgets"))):
        missing("the `lab` extra is not installed")


@pytest.fixture
def make_kernel(client, tmp_path, monkeypatch):  # noqa: F811
    """Each call gives a real IPython shell that remembers nothing of the one before."""
    from tests.notebooks.kernel import Kernel

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    kernels = []

    def make():
        while kernels:
            kernels.pop().close()
        kernels.append(Kernel(monkeypatch))
        return kernels[0]

    yield make
    while kernels:
        kernels.pop().close()


@pytest.fixture
def kernel(make_kernel):
    return make_kernel()
