"""Whole notebooks, in real kernels."""

import pytest

from tests.notebooks.kernel import SHIPPING
from tests.support import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
LIVE_AFTER = {"shipping": 2, "slug": 1, "convert": 1, "tally": 1, "pizzas": 1, "read-amount": 1, "triage": 1}
FUNCTION = """\
def postage(total: float) -> float:
    if total > 50:
        return 0.0
    return FLAT
"""
MINE = (
    "%load_ext jingu\nimport pandas as pd\nfrom jingu import Client\nclient = Client()\nFLAT = 4.9",
    f"%%skill by-magic --publish\n{SHIPPING.replace('return 4.9', 'return FLAT')}"
    "assert run(50) == 4.9\nassert run(7) == 4.9",
    FUNCTION
    + "cases = pd.DataFrame({'total': [10, 49.99, 80, 50, 7], 'expected': [4.9, 4.9, 0, 4.9, 4.9]})\n"
    "skill = client.publish(postage, 'by-client', cases=cases)",
)


@pytest.fixture
def run_all(tmp_path, monkeypatch):
    """Runs cells in a new kernel, and returns the outputs of each."""
    import nbformat
    from nbclient import NotebookClient

    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))

    def run(texts):
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, texts)))
        return [cell.outputs for cell in NotebookClient(notebook, timeout=120).execute().cells]

    return run


def test_run_all_after_a_restart_keeps_everything_and_the_examples_run_twice(run_all, client):
    import nbformat

    examples = []
    for path in NOTEBOOKS:
        cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
        assert not any(cell.outputs or cell.execution_count for cell in cells)
        examples += ["get_ipython().reset(new_session=False)", *(cell.source for cell in cells)]
    first = run_all([*MINE, *examples])
    for name in ("by-magic", "by-client"):
        client.retire_case(name, next(case for case in client.cases(name) if case.input == {"total": 7}))
        client.feedback(client.invoke(name, total=50), False, expected=0)
        client.improve(name)
        client.adopt(client.skill(name).change)

    again = run_all([*MINE, *examples])
    for name, outputs in (("by-magic", again[1]), ("by-client", again[2])):
        assert (len(client.versions(name)), client.invoke(name, total=50).output) == (2, 0)
        assert [change.state for change in client.changes(name)] == ["adopted"]
        assert {c.input["total"]: c.expected for c in client.cases(name)} == {
            10: 4.9,
            49.99: 4.9,
            80: 0,
            50: 0,
        }
        assert all(words in str(outputs) for words in ("newer version 2 is live", "Kept fix", "retired"))
    assert not [o for outputs in first + again[3:] for o in outputs if o.get("name") == "stderr"]
    assert {name: client.skill(name).version for name in LIVE_AFTER} == LIVE_AFTER
    assert "reverted" in [change.state for change in client.changes("pizzas")]
    assert [run.output for run in client.runs("read-amount", limit=4)] == [-19.99, None, 2000, 310]
    assert len(client.cases("triage")) == 6
