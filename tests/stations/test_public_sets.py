"""NOAA's monthly rain beside its daily records, and its two servers, all on loopback."""

import calendar
import csv
import gzip
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from noaa_mirror import MONTHLY_LIST, Mirror, monthly_path, monthly_rows, rows_of, station_path

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import Months
from gee_drought.drought_model.upgrade import OLD_STATION_DEFAULTS
from gee_drought.stations import Stations
from gee_drought.stations.ghcn import catalog, choice, network
from gee_drought.stations.settings import NetworkSettings
from gee_drought.stations.stations import with_defaults

BOX = shapely.box(20, 10, 23, 12.5)
MONTHS = pd.period_range("2025-01", "2026-06", freq="M")
RAIN = np.arange(11.5, 29.5).tolist()
A, B = "XXM0000000A", "XXM0000000B"


@pytest.fixture
def fetch(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "fresh_since", lambda _: time.time())
    return lambda region=BOX, **options: Stations.from_ghcn(
        region, (1991, 2020), url=mirror.url, cache=tmp_path / "cache", **options
    )


@pytest.fixture
def ncei(mirror, monkeypatch):
    """With `mirror` in the place of the bucket. Both list station A, and the bucket's file ends in February 2025."""
    server = Mirror()
    monkeypatch.setattr(catalog, "NOAA_URL", mirror.url)
    monkeypatch.setattr(catalog, "NCEI_DAILY_URL", server.url)
    monkeypatch.setattr(catalog, "NCEI_MONTHLY_URL", server.url + "ghcnm/")
    mirror.add(A, 11, 21, rows_of(A, MONTHS[:2], PRCP=RAIN[:2]))
    server.add(A, 11, 21, rows_of(A, MONTHS, PRCP=RAIN))
    server.files[f"/by_station/{A}.csv.gz"] = server.files.pop(station_path(A))
    yield server
    server.stop()


def rain(stations, station=A):
    return stations.monthly["precip_mm"][station].dropna().tolist()


def independent_reading(text, allowed):
    """By NOAA's description: tenths, -1 for a trace, A to E for the days that a month lacks, and a quality flag."""
    months = {}
    for *_, month, tenths, lacking, quality, _, _ in csv.reader(text.splitlines(), skipinitialspace=True):
        days, absent = calendar.monthrange(int(month[:4]), int(month[4:]))[1], " ABCDE".index(lacking or " ")
        if not quality and absent <= allowed:
            months[f"{month[:4]}-{month[4:]}"] = max(int(tenths), 0) / 10 * days / (days - absent)
    return months


@pytest.mark.parametrize("allowed", [0, 3, 5])
def test_the_real_monthly_file_gives_the_values_of_an_independent_reading(shared, mirror, fetch, allowed):
    file, station = shared / "data/public-stations/ghcnm-v4-prcp_AG000060390.csv", "AG000060390"
    lines = file.read_text().splitlines(keepends=True)
    traces = [f"{line[83:87]}-{line[87:89]}" for line in lines if line[90:96] == "    -1"]
    # The real file has no quality flag, so two months get one.
    for at, flag in ((5, "O"), (900, "K")):
        lines[at] = lines[at][:99] + flag + lines[at][100:]
    mirror.add(A, 11, 21)
    mirror.add_monthly(station, 36.72, 3.25, "".join(lines))
    stations = fetch(shapely.box(2, 36, 4, 37), max_missing_rain_days=allowed, extremes="keep", trusted=[station])
    read, expected = stations.monthly["precip_mm"][station].dropna(), independent_reading("".join(lines), allowed)
    assert dict(zip(read.index.astype(str), read, strict=True)) == pytest.approx(expected) and len(expected) > 1400
    assert len(traces) == 4 and {expected.get(month, 0) for month in traces} == {0}
    assert stations.quality.set_index("reason").at["flagged as wrong by the producer", "count"] == 2
    assert stations.sites.loc[station].tolist() == [f"MONTHLY {station}", 36.72, 3.25, 100]
    own = Stations.from_files(file, max_missing_rain_days=allowed, extremes="keep", trusted=[station])
    assert own.monthly["precip_mm"][station].count() == len(independent_reading(file.read_text(), allowed))


@pytest.fixture
def both(mirror):
    """A is in both sets, and its days end after two months. B has only months."""
    mirror.add(A, 11, 21, rows_of(A, MONTHS[:2], PRCP=[1, 2], TMAX=[30, 30]), years=(1950, 2025), wmo="60001")
    mirror.add_monthly(A, 11.1, 21.1, monthly_rows(A, MONTHS, RAIN))
    mirror.add_monthly(B, 12, 22, monthly_rows(B, MONTHS, RAIN))
    mirror.add_monthly("XXM0TWINOFA", 11.2, 21, monthly_rows("XXM0TWINOFA", MONTHS, RAIN), wmo="60001")
    mirror.add_monthly("XXM0CLOSED0", 10.2, 22, "", years=(1900, 1980))


def test_a_station_in_both_sets_is_one_whose_days_come_first(both, fetch):
    stations = fetch()
    assert stations.sites.index.tolist() == [A, B] and stations.sites.loc[A].tolist() == [f"SITE {A}", 11, 21, 100]
    assert rain(stations) == [1, 2, *RAIN[2:]] and rain(stations, B) == RAIN
    assert stations.monthly["tmax_c"][A].dropna().tolist() == [30, 30] and not stations.filled["precip_mm"].any(
        axis=None
    )


def test_a_model_of_an_earlier_release_keeps_to_the_daily_set(both, fetch):
    for stations in (with_defaults(fetch(), OLD_STATION_DEFAULTS), fetch(monthly_rain=False)):
        assert stations.sites.index.tolist() == [A] and rain(stations) == [1, 2]


def test_a_station_goes_on_without_one_of_its_two_files(both, mirror, fetch, caplog):
    mirror.files[monthly_path(A)] += b"XXM0000000A,x,1,2,3,2026,5\n"
    assert rain(fetch()) == [1, 2] and f"{A} goes on without its monthly file: NOAA's file cannot be" in caplog.text


def test_a_monthly_list_that_cannot_be_fetched_leaves_the_daily_set(both, mirror, fetch, caplog, pauses):
    mirror.faults[MONTHLY_LIST] = [503] * 10
    stations = fetch()
    assert rain(stations) == [1, 2] and "Going on without NOAA's monthly rain" in caplog.text
    assert not stations._raw.is_complete
    with pytest.raises(DroughtError, match="has no station .* could not be fetched, so run the command again"):
        fetch(shapely.box(21.9, 11.9, 22.1, 12.1))
    assert fetch()._raw.is_complete


def test_a_twin_under_another_id_brings_a_closed_station_back(mirror, fetch):
    mirror.add(A, 11, 21, rows_of(A, MONTHS[:1] - 600, PRCP=[5]), years=(1950, 1975), wmo="60001")
    mirror.add_monthly(B, 11.1, 21, monthly_rows(B, MONTHS, RAIN), wmo="60001")
    mirror.files[MONTHLY_LIST] += b"XXM0BROKEN0 far away\n"
    mirror.files[monthly_path(B)] = mirror.files[monthly_path(B)].replace(b"SITE", b"S\xc3O ")
    stations = fetch()
    assert stations.sites.index.tolist() == [A] and rain(stations) == [5, *RAIN]


def test_a_station_is_left_out_by_its_twins_id(both, fetch):
    assert fetch(leave_out=["XXM0TWINOFA"]).sites.index.tolist() == [B]


@pytest.mark.parametrize(("own", "twin", "kept"), [((1950, 1970), (1950, 2026), B), ((1950, 2025), (2024, 2026), A)])
def test_a_closed_or_short_monthly_entry_does_not_hide_the_other(mirror, fetch, own, twin, kept):
    mirror.add(A, 11, 21, rows_of(A, MONTHS[:2], PRCP=[1, 2]), years=(2020, 2025), wmo="60001")
    for station, years in ((A, own), (B, twin)):
        text = monthly_rows(station, MONTHS, RAIN) if station == kept else ""
        mirror.add_monthly(station, 11.05, 21, text, years=years, wmo="60001")
    assert rain(fetch()) == [1, 2, *RAIN[2:]]


def test_a_frozen_monthly_file_is_named(both, mirror, fetch, caplog):
    mirror.files[monthly_path(B)] = monthly_rows(B, MONTHS[:3], RAIN[:3]).encode()
    assert (
        rain(fetch(), B) == RAIN[:3] and f"{B}: its monthly file ends in 2025-03, and NOAA's inventory" in caplog.text
    )


def test_the_monthly_files_do_not_hide_that_many_daily_ones_failed(both, mirror, fetch, pauses):
    mirror.add(B, 12, 22, rows_of(B, MONTHS, PRCP=RAIN))
    mirror.faults |= {station_path(station): [503] * 5 for station in (A, B)}
    with pytest.raises(DroughtError, match="(?s)2 of 2 stations could not be downloaded, or only in part.*again later"):
        fetch()


def test_a_published_station_that_has_left_the_lists_is_named(both, mirror, tmp_path, caplog):
    del mirror.files[MONTHLY_LIST]
    settings = NetworkSettings(source="ghcn", url=mirror.url, cache=tmp_path)
    assert network.read_network(settings, [A, B], 0).public == (A,)
    assert f"NOAA's lists no longer have 1 of the model's stations: {B}." in caplog.text


def test_an_id_to_leave_out_must_exist(both, fetch):
    assert fetch(leave_out=B).sites.index.tolist() == [A]
    with pytest.raises(DroughtError, match="leave_out names XXM0000000C, which NOAA's lists do not have"):
        fetch(leave_out="XXM0000000C")


def test_ncei_is_asked_first_and_the_bucket_only_for_what_it_lacks(ncei, mirror, fetch, caplog):
    assert rain(fetch()) == RAIN and not mirror.requests and "no longer kept up" not in caplog.text
    ncei.add(B, 12, 22)
    mirror.put(B, rows_of(B, MONTHS, PRCP=RAIN))
    assert rain(fetch(), B) == RAIN and [path for path, *_ in mirror.requests] == [station_path(B)]


def test_with_ncei_down_the_bucket_serves_and_its_frozen_file_is_named(ncei, fetch, caplog, pauses):
    ncei.stop()
    stations = fetch()
    assert rain(stations) == RAIN[:2] and not stations._raw.is_complete
    assert f"from {ncei.url} could not be refreshed: the host cannot be reached" in caplog.text
    frozen = "its daily file ends in 2025-02, and NOAA's inventory goes on to 2026"
    assert f"{A}: {frozen}" in caplog.text and stations.quality["reason"].tolist() == [frozen]


def test_a_frozen_file_never_takes_the_place_of_a_newer_copy(ncei, mirror, fetch, pauses):
    ncei.add(B, 12, 22)
    ncei.files[f"/by_station/{B}.csv.gz"] = gzip.compress(rows_of(B, MONTHS, PRCP=RAIN).encode())
    fetch()
    ncei.stop()
    assert rain(fetch()) == rain(fetch(), B) == RAIN
    later = pd.period_range(MONTHS[0], periods=19, freq="M")
    mirror.put(A, rows_of(A, later, PRCP=[*RAIN, 7]))
    assert rain(fetch()) == [*RAIN, 7]


def test_the_readmes_place_has_stations_enough_by_the_real_inventory(shared):
    path = shared / "data/public-stations/ghcnd-inventory-rain-2024-11.txt"
    listed = pd.read_csv(path, sep=r"\s+", names=["lat", "lon", "element", "first", "last"])
    # All of this lies within the province of Buenos Aires, or in the sea beside it.
    inside = shapely.box(-63.3, -38.8, -57.5, -34.7)
    near = listed[shapely.intersects_xy(inside, listed["lon"], listed["lat"]) & (listed["last"] == 2024)]
    # The years that `start` chose at the date of the inventory.
    years, reference, used = catalog.read_years(path, near.index), Months.parse("2000:2018"), Months.parse("2000:2024")
    chosen, _ = choice.spread(near, choice.merits(near, years, inside, reference, used), near[:0], 300)
    assert len(chosen) == 15
    assert '--country Argentina --province "Buenos Aires"' in (Path(__file__).parents[2] / "README.md").read_text()
