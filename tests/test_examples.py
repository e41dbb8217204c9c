"""The notebooks and the scripts."""

import os
import runpy
import shutil
import sys
from pathlib import Path

import loopback
import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
EXPECTED = {"1": "['spi_3', 'filled']", "2": "xgboost", "3": "'provisional': 0", "4": "{'2018-11': Outcome("}

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.mark.xdist_group("demo")
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs(path, demo_folder, tmp_path):
    shutil.copytree(demo_folder, tmp_path / "out")
    notebook = nbformat.read(path, 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(loopback.FIRST_CELL))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute(env=os.environ)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(EXPECTED[path.name[0]] in output.get("data", {}).get("text/plain", "") for output in outputs)


@pytest.fixture
def script(published, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.chdir(published)
        monkeypatch.setattr(sys, "argv", [name, "study.toml", *arguments])
        try:
            runpy.run_path(str(ROOT / "scripts" / name))
        except SystemExit as stop:
            assert not stop.code
        return capsys.readouterr().out

    return run


def test_export_index_series(script, published):
    assert script("export_index_series.py", "pci-3", "2012-01:2012-02", "series").count("done") == 2
    assert sorted(path.name for path in published.glob("series/*.tif")) == ["pci_3_2012-01.tif", "pci_3_2012-02.tif"]


def test_train_and_publish_then_the_monthly_job(script, published, monkeypatch):
    monkeypatch.setattr("gee_drought.earthengine.connection.this_day", lambda: pd.Timestamp("2014-02-15"))
    assert "Published to projects/" in script("train_and_publish.py")
    assert "2013-12 done" in script("monthly_job.py") and "done" not in script("monthly_job.py")
    assert (published / "out/monthly/bulletin-2013-12.html").exists()
