import json
import os
import sys

import pytest
from click.testing import CliRunner

from jingu import Client
from jingu.cli.lab import lab
from tests.client.test_typed import MARKUP
from tests.notebooks.kernel import SHIPPING
from tests.notebooks.lab import browser_page, jingu_lab, run_all
from tests.support import ROOT, free_port

CELLS = (
    "from jingu import Client",
    "%%skill echo --publish\ndef run(text: str) -> str:\n    return text\nsettings(policy='off')",
    f"Client().invoke('echo', text={MARKUP!r})",
    "%skill runs echo",
    f"%%skill shipping --publish\n{SHIPPING}",
    "c = Client()\nc.feedback(c.invoke('shipping', total=50), False, expected=0)\nc.improve('shipping')",
    "%skill changes shipping",
)


def test_a_click_in_real_jupyterlab_reaches_the_server_that_lab_started(tmp_path):
    import nbformat

    home, mine = tmp_path / "home", "01-first-skill.ipynb"
    (folder := home / "notebooks").mkdir(parents=True)
    (home / "server.json").write_text(json.dumps({"url": f"http://127.0.0.1:{free_port()}"}))
    notebook = nbformat.read(ROOT / "notebooks" / mine, as_version=4)
    notebook.cells = [nbformat.v4.new_code_cell(text) for text in CELLS]
    nbformat.write(notebook, folder / mine)

    with (
        browser_page(viewport={"width": 1280, "height": 2400}) as page,
        jingu_lab(tmp_path) as (process, url),
    ):
        assert sorted(os.listdir(folder)) == sorted(
            path.name for path in (ROOT / "notebooks").glob("*.ipynb")
        )
        run_all(page, url(mine))
        page.get_by_role("button", name="Wrong", exact=True).click()
        page.get_by_placeholder("What should it have answered?").fill("42")
        page.get_by_role("button", name="Save", exact=True).click()
        page.get_by_text("Saved as a case").wait_for()
        # Slow enough for the kernel to redraw between the two clicks.
        page.get_by_role("button", name="Adopt", exact=True).dblclick(delay=150)
        page.get_by_text("Adopted. Version 2").wait_for()
        assert page.get_by_text("Jupyter news").count() == 0
        with Client() as client:
            assert [change.state for change in client.changes("shipping")] == ["adopted"]
            (case,) = client.cases("echo")
        assert (case.input, case.expected, case.trusted) == ({"text": MARKUP}, "42", True)
        assert "<img src=x> costs $5 or $6" in page.locator(".jingu-panel").first.inner_text()
        assert page.locator(".jp-OutputArea img, .jp-OutputArea mjx-container").count() == 0
        server_pid = json.loads((home / "server.json").read_text())["pid"]
        page.close()

    assert process.returncode == 0
    assert not (home / "server.json").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(server_pid, 0)


def test_a_running_server_is_used_and_left_running(client, server, tmp_path, monkeypatch):
    monkeypatch.delenv("JINGU_URL")
    with jingu_lab(tmp_path):
        assert f"talk to {server.url}" in (tmp_path / "lab.log").read_text()
    assert client.http.get("/health").is_success


def test_a_chosen_server_that_is_down_is_not_replaced(monkeypatch):
    monkeypatch.setenv("JINGU_URL", f"http://127.0.0.1:{free_port()}")
    result = CliRunner().invoke(lab, ["--no-browser", "--server-port", "0"])
    assert result.exit_code == 1
    assert "No Jingu server answers" in result.output


def test_the_extra_is_named_when_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    result = CliRunner().invoke(lab, ["--no-browser", "--server-port", "0"])
    assert result.exit_code == 1
    assert ".[lab]" in result.output
