import pytest

from tests.support import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
LIVE_AFTER = {"01": {"shipping": 2}, "02": {"slug": 1}, "03": {"convert": 1, "tally": 1}, "04": {"pizzas": 1}}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_twice_over_and_is_kept_without_outputs(path, client, tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    notebook, again = (nbformat.read(path, as_version=4) for _ in range(2))
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    notebook.cells += again.cells
    NotebookClient(notebook, timeout=120).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    for name, version in LIVE_AFTER[path.name[:2]].items():
        assert client.skill(name).version == version
    if path.name.startswith("04"):
        assert "reverted" in [change.state for change in client.changes("pizzas")]
