"""An IPython shell in this process, whose outputs tests can read and click."""

import atexit
from types import SimpleNamespace

import pytest

from tests.client.test_typed import shown_text

w = pytest.importorskip("ipywidgets")

SHIPPING = """\
def run(total: float) -> float:
    if total > 50:
        return 0.0
    return 4.9

assert run(10) == 4.9
assert run(total=49.99) == 4.9
assert run(80) == 0
"""


def fix(client, name):
    """Has the improver mend `SHIPPING`, as version 2."""
    client.feedback(client.invoke(name, total=50), False, expected=0)
    client.improve(name)
    assert client.skill(name).version == 2


class Kernel:
    def __init__(self, monkeypatch):
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        self.shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        self.shell.kernel = None
        self.shell.set_next_input = lambda text, replace: setattr(self, "next_input", (text, replace))
        self.shown = []
        monkeypatch.setattr("jingu.notebooks.magics.display", self._display)
        self.run("%load_ext jingu")

    def _display(self, value, display_id=False):
        self.shown.append(value)
        return SimpleNamespace(update=self.shown.append)

    def close(self):
        self.shell.magics_manager.registry["SkillMagics"].detach()
        atexit.unregister(self.shell.atexit_operations)
        self.shell.clear_instance()

    def run(self, text, cell_id=None):
        self.shown = []
        result = self.shell.run_cell(text, store_history=True, cell_id=cell_id)
        result.raise_error()
        return result.result

    def widgets(self, kind):
        found = [value for value in self.shown if isinstance(value, w.Widget)]
        for widget in found:
            at = found.index(widget) + 1
            found[at:at] = getattr(widget, "children", ())
        return [widget for widget in found if isinstance(widget, kind)]

    def click(self, label, index=0, times=1):
        button = [button for button in self.widgets(w.Button) if button.description == label][index]
        for _ in range(times):
            button.click()

    def type(self, placeholder, text):
        next(box for box in self.widgets(w.Text) if placeholder in box.placeholder).value = text

    @property
    def text(self):
        pages = [value._repr_html_() for value in self.shown if hasattr(value, "_repr_html_")]
        return " ".join(map(shown_text, pages + [widget.value for widget in self.widgets(w.HTML)]))
