"""The functions of Earth Engine that graphs call, and those that the probes try on a user's account."""

import tempfile
from functools import cache

import pytest

from gee_drought import Connection
from gee_drought.core.grid import Grid
from gee_drought.monitoring.preflight.checks import ALL_PROBES
from gee_drought.offline import evaluator


def record_functions(monkeypatch):
    """A set that gains the name of each function in each graph that is sent from now on."""
    names, invocation = set(), evaluator._Compiler.invocation
    monkeypatch.setattr(evaluator._Compiler, "invocation", lambda *given: names.add(given[1]) or invocation(*given))
    return names


@cache
def covered_functions():
    with pytest.MonkeyPatch.context() as monkeypatch, tempfile.TemporaryDirectory() as folder:
        names, connection = record_functions(monkeypatch), Connection.offline(folder, generated=True)
        for probe in ALL_PROBES:
            probe.fault(connection, Grid("EPSG:4326", 0.05, 100, 36, 300, 200))
        return frozenset(names)
