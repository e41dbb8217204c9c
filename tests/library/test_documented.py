"""The public names' docstrings, their examples, and the design's."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import pytest
import xarray as xr

import gee_drought as gd
from gee_drought.offline import world

NOUNS = ["Connection", "Region", "Source", "Feature", "Predictors", "Stations", "DroughtModel", "Maps", "Monitor"]
GOING_ON = ["DroughtModel", "Maps", "Monitor", "evaluate", "Exposure", "write_report"]


def public_callables():
    named = {name: getattr(gd, name) for name in gd.__all__ if name not in ("formulas", "models")}
    named |= {
        f"formulas.{name}": getattr(gd.formulas, name) for name in gd.formulas.__all__ if not name.endswith("Fit")
    }
    for name, thing in named.items():
        yield name, thing
        for member in vars(thing) if inspect.isclass(thing) else ():
            if not member.startswith("_") and inspect.isroutine(getattr(thing, member)):
                yield f"{name}.{member}", getattr(thing, member)


def test_every_public_name_describes_its_parameters_and_its_result():
    for name, thing in public_callables():
        text = inspect.getdoc(thing)
        assert text, name
        # The reference leaves out what is marked as private.
        if name in ("DroughtError", "Stations") or not callable(thing) or text.startswith("@private"):
            continue
        signature = inspect.signature(thing)
        headings = re.findall(r"^[\w*, ]+(?: : .*)?$", text.partition("Parameters\n---")[2], re.MULTILINE)
        described = set(re.findall(r"\w+", " ".join(headings)))
        assert set(signature.parameters) - {"self"} <= described, name
        if not inspect.isclass(thing) and signature.return_annotation is not None:
            assert "Returns\n---" in text, name


def test_the_examples_in_the_docstrings_run(tmp_path, monkeypatch, unrendered_figures):
    monkeypatch.chdir(tmp_path)
    sites, records = world.station_tables(10, 2000, 2018)
    names = {"sites": sites, "records": records}
    # The later examples go on from that of `DroughtModel`.
    for name in dict.fromkeys([*NOUNS, *GOING_ON, "DroughtError", "formulas"]):
        given = names if name in GOING_ON else {}
        test = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(gd, name)), given, name, None, 0)
        result = doctest.DocTestRunner().run(test, clear_globs=False)
        assert result.attempted and not result.failed, name
        if given:
            names = test.globs


@pytest.mark.long
def test_the_designs_examples_run_on_spain(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(shared / "data/spain", tmp_path / "spain", copy_function=shutil.copyfile))
    first, second = re.findall(r"```python\n((?:import|from) .*?)```", (shared / "design.md").read_text(), re.DOTALL)
    names = {}
    exec(first, names)
    r2 = names["scores"].set_index("model")["r2"]
    assert r2["RandomForestRegressor + stations"] > r2["RandomForestRegressor"] > r2["rainfall"] > 0.5
    # 2005 was Spain's driest year on record.
    assert names["maps"].series().mean() < -0.5

    exec(second, names)
    issued = gd.Monitor.open(names["connection"], "spain").series(3)
    predicted = names["model"].predict("2010-06:2010-08", scale=3)
    xr.testing.assert_allclose(issued.to_xarray(), predicted.to_xarray(), atol=1e-5)
    assert "August 2010" in Path("pages/bulletin-2010-08.html").read_text()
