import numpy as np
import pandas as pd
import pytest
from graph_functions import covered_functions, record_functions

from gee_drought import Connection, DroughtError
from gee_drought.offline import library
from gee_drought.offline.world.weather import DAYS, MONTHS, Places, history
from gee_drought.sources import oisst


def on(day, folder):
    return Connection.offline(folder, generated=True, today=day)


def cost(connection):
    """Requests, and raw images read."""
    return connection.requests, connection.transport.image_reads(by_tasks=False).total()


def box_mean(month, west, south, east, north):
    """Of every day and every quarter-degree pixel of sea."""
    lon, lat = (axis.ravel() + 0.125 for axis in np.mgrid[west:east:0.25, south:north:0.25])
    places = Places(lon, lat)
    field = places.monthly("sea_anomaly", MONTHS.get_loc(month))
    daily = 0.03 * history().daily_warmth[DAYS.to_period("M") == month].mean()
    return np.average(field, weights=np.cos(np.radians(lat)) * places.is_sea) + daily


def test_the_indices_are_the_means_of_their_boxes(tmp_path):
    connection = on("1987-01-04", tmp_path)
    table = oisst.indices(connection)
    assert table.index.equals(pd.period_range("1981-09", "1986-12", freq="M"))
    nino = [box_mean(month, -170, -5, -120, 5) for month in table.index]
    dipole = [box_mean(month, 50, -10, 70, 10) - box_mean(month, 90, -10, 110, 0) for month in table.index]
    # Five days in six go unread. Their weather is the same in both poles.
    np.testing.assert_allclose(table["nino34"], nino, atol=0.06)
    np.testing.assert_allclose(table["iod"], dipole, atol=0.02)
    assert table.std().min() > 0.15 and table["nino34"].autocorr() > 0.6
    assert cost(connection) == (1 + 2, 6 * 64) and connection.exports_started == 0


def test_a_later_call_computes_only_what_is_new_and_changes_no_earlier_month(tmp_path):
    first = oisst.indices(on("1983-03-04", tmp_path))
    assert first.index[-1] == pd.Period("1983-02")

    again = on("1983-03-20", tmp_path)
    pd.testing.assert_frame_equal(oisst.indices(again), first)
    assert cost(again) == (1, 0)

    later = on("1983-04-04", tmp_path)
    table = oisst.indices(later)
    assert cost(later) == (2, 6)
    pd.testing.assert_frame_equal(table[:-1], first)
    pd.testing.assert_frame_equal(table, oisst.indices(on("1983-04-04", tmp_path / "afresh")))
    pd.testing.assert_frame_equal(oisst.indices(on("1982-03-04", tmp_path)), first[:"1982-02"])


def test_a_month_is_computed_again_when_its_last_days_arrive(tmp_path):
    assert oisst.indices(on("1982-01-30", tmp_path)).index[-1] == pd.Period("1982-01")
    later = on("1982-02-04", tmp_path)
    pd.testing.assert_frame_equal(oisst.indices(later), oisst.indices(on("1982-02-04", tmp_path / "afresh")))
    assert cost(later) == (2, 6)


def change_record(monkeypatch, change):
    record_on = library.world.record_on
    monkeypatch.setattr(library.world, "record_on", lambda *given: change(record_on(*given)))


def test_a_month_is_computed_again_when_an_image_is_replaced(tmp_path, monkeypatch):
    def with_versions(last):
        return lambda record: record | {"versions": np.where(record["times"] >= last, 2, 1)}

    change_record(monkeypatch, with_versions(np.inf))
    oisst.indices(on("1982-02-04", tmp_path))
    change_record(monkeypatch, with_versions(pd.Timestamp("1982-01-20").value // 10**6))
    later = on("1982-02-04", tmp_path)
    oisst.indices(later)
    assert cost(later) == (2, 6)


def test_a_damaged_cache_is_made_again(tmp_path):
    first = oisst.indices(on("1982-01-04", tmp_path))
    (stored,) = (tmp_path / "cache").glob("oisst*")
    stored.write_text(stored.read_text()[:50])
    pd.testing.assert_frame_equal(oisst.indices(on("1982-01-04", tmp_path)), first)


def test_a_missing_collection_is_an_error(service, tmp_path, monkeypatch):
    with pytest.raises(DroughtError, match="no NOAA/CDR/OISST/V2_1. Give a table"):
        oisst.indices(service)
    with pytest.raises(DroughtError, match="no month with most of its days"):
        oisst.indices(on("1981-09-15", tmp_path))
    change_record(monkeypatch, lambda _: None)
    with pytest.raises(DroughtError, match="OISST/V2_1' not found"):
        oisst.indices(on("1990-01-04", tmp_path))


def test_a_probe_covers_every_function(tmp_path, monkeypatch):
    covered, emitted = covered_functions(), record_functions(monkeypatch)
    oisst.indices(on("1981-11-04", tmp_path))
    assert "reduce.mean" in emitted and sorted(emitted - covered) == []
