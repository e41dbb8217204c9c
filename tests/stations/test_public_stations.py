"""NOAA's stations, from a loopback server."""

import time
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import shapely
from noaa_mirror import rows_of, station_path

from gee_drought.core.errors import DroughtError, TooFewStations
from gee_drought.stations import Stations, StationSettings, load_stations
from gee_drought.stations.ghcn import downloads, network

BOX = shapely.box(20, 10, 23, 12.5)
MONTHS = pd.period_range("2001-01", "2001-03", freq="M")
A, B, C = IDS = ["XXM0000000A", "XXM0000000B", "XXM0000000C"]


def add(mirror, station, lat, lon, **more):
    mirror.add(station, lat, lon, rows_of(station, MONTHS, PRCP=[10, 20, 30]), **more)


@pytest.fixture
def fetch(mirror, tmp_path, monkeypatch):
    def fetch(region=BOX, refresh=False, **options):
        with monkeypatch.context() as patch:
            if refresh:
                patch.setattr(network, "fresh_since", lambda _: time.time())
            return Stations.from_ghcn(region, (1991, 2020), url=mirror.url, cache=tmp_path / "cache", **options)

    return fetch


@pytest.fixture
def three(mirror):
    for at, station in enumerate(IDS):
        add(mirror, station, 11, 20.5 + at, wmo=f"6000{at}")


def rain(stations, station):
    return stations.monthly["precip_mm"][station].dropna().tolist()


def by_station(dly):
    """NOAA's two layouts, as its readme.txt gives them."""
    for line in dly.read_text().splitlines():
        for day in range(31):
            cell = line.ljust(269)[21 + 8 * day : 29 + 8 * day]
            if cell[:5] != "-9999":
                flags = ",".join(flag.strip() for flag in cell[5:])
                yield f"{line[:11]},{line[11:17]}{day + 1:02d},{line[17:21]},{int(cell[:5])},{flags},0700\n"


def test_two_real_stations_give_the_months_of_their_dly_files(shared, mirror, fetch):
    files = sorted((shared / "data/texas/daily").glob("*.dly"))
    headers = ["", "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n"]
    for at, (file, header) in enumerate(zip(files, headers, strict=True)):
        last_year = int(file.read_text().splitlines()[-1][11:15])
        mirror.add(file.stem, 30 + at, -99, header + "".join(by_station(file)), years=(1950, last_year))
    fetched = fetch(shapely.box(-106, 26, -94, 36))
    expected = load_stations(StationSettings(records=files), need_coordinates=False)
    assert list(fetched.monthly) == list(expected.monthly) and fetched.monthly["precip_mm"].count().min() > 1000
    for name, table in expected.monthly.items():
        pd.testing.assert_frame_equal(fetched.monthly[name], table, check_exact=True)
    pd.testing.assert_frame_equal(fetched.quality, expected.quality)


def test_only_stations_in_or_near_the_region_with_enough_years_are_fetched_and_only_once(mirror, fetch):
    add(mirror, "XX0INSIDE00", 11, 21, years=(2006, 2020))
    add(mirror, "XX020KMAWAY", 12.68, 21)
    add(mirror, "XX030KMAWAY", 12.77, 22)
    add(mirror, "XX014YEARS0", 11, 22, years=(2007, 2026))
    add(mirror, "XX0NORAIN00", 12, 22, elements=["TMAX", "TMIN"])
    add(mirror, "XX0TWIN0000", 11.005, 21, elements=["PRCP"])
    add(mirror, "../../a/b/c", 10.5, 22)
    stations = fetch()
    assert stations.sites.index.tolist() == ["XX020KMAWAY", "XX0INSIDE00"] and mirror.files_sent == 4
    assert stations.sites.loc["XX0INSIDE00"].tolist() == ["SITE XX0INSIDE00", 11, 21, 100]
    assert rain(fetch(), "XX0INSIDE00") == [10, 20, 30] and mirror.files_sent == 4
    assert fetch(leave_out=["xx020kmaway"]).sites.index.tolist() == ["XX0INSIDE00"]


def test_thousands_of_stations_give_a_spread_selection_of_the_stated_size(mirror, fetch, caplog):
    crowd = np.random.default_rng(0).uniform((10, 20), (11, 21), (2000, 2))
    for at, (lat, lon) in enumerate(crowd):
        mirror.add(f"XXC{at:08d}", lat, lon)
    for at, (lat, lon) in enumerate(product((10.2, 11.2, 12.3), (21.5, 22.8))):
        mirror.add(f"XXL{at:08d}", lat, lon)
        mirror.add(f"XXG{at:08d}", lat + 0.1, lon + 0.1, elements=["PRCP"])
    for line in mirror.files["/ghcnd-stations.txt"].decode().splitlines():
        mirror.put(line[:11], "".join(f"{line[:11]},200101{day:02d},PRCP,10,,,7,\n" for day in range(1, 32)))
    with caplog.at_level("INFO"):
        sites = fetch(max_stations=10).sites
    assert sorted(sites.index.str[:3]) == ["XXC"] * 4 + ["XXL"] * 6 and mirror.files_sent == 12
    assert min(np.hypot(*(a - b)) for a, b in combinations(sites[["lat", "lon"]].to_numpy(), 2)) > 0.45
    assert "10 well-spread ones are used" in caplog.text


def test_the_users_own_stations_win_and_their_settings_are_for_their_files_alone(mirror, three, fetch, write):
    add(mirror, "XXM0000000D", 12, 21)
    add(mirror, "XXM0000000E", 12, 22, wmo="70000")
    rows = [f"{station},{month},2\n" for station in (f"GHCND:{A}", "60001", "70000") for month in MONTHS]
    rows += [f"mine,{month},2\n" for month in pd.period_range("1991-01", "2005-12", freq="M")]
    sites = write("sites.csv", "id,lat,lon\n60001,11.1,21.5\nmine,12.01,21\n70000,10.2,20.2\n")
    stations = fetch(records=write("own.csv", "id,date,rain\n" + "".join(rows)), sites=sites, units={"rain": "in"})
    assert stations.sites.index.tolist() == ["60001", "70000", f"GHCND:{A}", C, "XXM0000000E", "mine"]
    assert rain(stations, f"GHCND:{A}") == [50.8] * 3 and rain(stations, C) == [10, 20, 30]
    assert stations.sites.loc[f"GHCND:{A}", ["lat", "lon"]].tolist() == [11, 20.5]


def test_a_missing_station_and_an_unreadable_one_are_left_out_with_the_reason(mirror, three, fetch, caplog):
    del mirror.files[station_path(B)]
    mirror.put(C, f"{C},20010101,PRCP,1,,,7,\n{C},2001010\n")
    stations = fetch()
    reasons = dict(stations.excluded.to_numpy())
    assert stations.sites.index.tolist() == [A] and reasons[B] == "it was not downloaded: the host has no such file"
    assert "line 2: not a whole row" in reasons[C]
    assert mirror.answers(station_path(B)) == [(404, 0)] and "1 of 3 stations could not be downloaded" in caplog.text


def test_a_503_is_asked_again_after_longer_and_longer_pauses(mirror, three, fetch, pauses):
    mirror.faults[station_path(A)] = [503] * 3
    assert rain(fetch(), A) == [10, 20, 30] and pauses == [1, 2, 4]


def test_many_lasting_failures_stop_a_new_model_and_the_next_call_goes_on(mirror, three, fetch):
    mirror.faults |= {station_path(station): [503] * 5 for station in (A, B)}
    with pytest.raises(DroughtError, match=f"(?s)2 of 3 stations could not.*{A}: the host answered 503.*again later"):
        fetch()
    assert fetch().sites.index.tolist() == IDS and len(mirror.answers(station_path(C))) == 1


@pytest.mark.parametrize("path", [station_path(A), "/ghcnd-stations.txt"])
def test_a_cut_off_download_goes_on_from_where_it_stopped(mirror, three, fetch, path):
    mirror.faults[path] = ["cut", "cut"]
    assert rain(fetch(), A) == [10, 20, 30]
    statuses, sizes = zip(*mirror.answers(path), strict=True)
    assert statuses == (200, 206, 206) and sum(sizes) == len(mirror.files[path])


@pytest.mark.parametrize("fault", ["cut", "cut without a length", "page"])
def test_a_cut_off_file_is_never_used(mirror, three, fetch, fault, caplog):
    mirror.faults[station_path(A)] = [fault] * 5
    assert fetch().sites.index.tolist() == [B, C]
    mirror.put(B, rows_of(B, MONTHS, PRCP=[1, 2, 3]))
    mirror.faults[station_path(B)] = [fault] * 5
    assert rain(fetch(refresh=True), B) == [10, 20, 30] and "could not be refreshed" in caplog.text
    # The part that was kept belongs to a file that has changed again.
    mirror.put(B, rows_of(B, MONTHS, PRCP=[4, 5, 6]))
    mirror.faults.clear()
    assert rain(fetch(refresh=True), B) == [4, 5, 6] and mirror.answers(station_path(C))[-1] == (304, 0)


def test_a_notice_in_place_of_a_list_never_replaces_a_copy(mirror, three, fetch):
    lists = dict(mirror.files)
    mirror.files["/ghcnd-inventory.txt"] = b"Service under maintenance\n"
    with pytest.raises(DroughtError, match="the host sent something else"):
        fetch()
    mirror.files = dict(lists)
    assert len(fetch().sites) == 3
    mirror.files["/ghcnd-stations.txt"] = b"Service under maintenance\n"
    assert len(fetch(refresh=True).sites) == 3


def test_an_old_record_displaces_no_station_and_a_wmo_number_brings_its_place(three, fetch, write):
    rows = "".join(f"old,11,20.5,{month},50\n" for month in pd.period_range("1950-01", "1970-12", freq="M"))
    sites = fetch(records=write("own.csv", f"id,lat,lon,date,rain\n{rows}60001,,,2001-01,5\n")).sites
    assert sites.index.tolist() == ["60001", A, C, "old"] and sites.loc["60001", "lon"] == 21.5


def test_a_damaged_copy_is_fetched_again(three, fetch, tmp_path):
    fetch()
    copy = tmp_path / f"cache/{A}.csv.gz"
    copy.write_bytes(copy.read_bytes()[:50])
    assert rain(fetch(), A) == [10, 20, 30]


def test_without_the_host_the_copies_serve_and_without_those_it_is_an_error(mirror, three, fetch, caplog, pauses):
    fetch(max_stations=3)
    mirror.stop()
    assert fetch(refresh=True).sites.index.tolist() == IDS
    assert "the host cannot be reached. Going on with the copies" in caplog.text and pauses == [1, 2, 4, 8] * 2
    with pytest.raises(DroughtError, match="ghcnd-stations.txt: the host cannot be reached, and .* has no copy"):
        Stations.from_ghcn(BOX, (1991, 2020), url=mirror.url, cache=fetch(refresh=True)._checks.settings.cache / "new")


def test_an_empty_region(mirror, three, fetch, write, caplog):
    ocean = shapely.box(-40, 10, -38, 12)
    with pytest.raises(TooFewStations, match="no station within 25 km of the region with 15 years.*without stations"):
        fetch(ocean)
    own = write("own.csv", "id,lat,lon,date,rain\nship,11,-39,2001-01,5\n")
    assert fetch(ocean, records=own).sites.index.tolist() == ["ship"] and "has no further station" in caplog.text


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [("MAX_FILE_BYTES", 1000, "larger than"), ("MAX_UNPACKED_BYTES", 5000, "unpacks to more than")],
)
def test_a_file_past_a_limit_is_left_out_at_once(mirror, three, fetch, monkeypatch, limit, value, reason):
    mirror.put(A, rows_of(A, pd.period_range("1991-01", periods=60, freq="M"), PRCP=range(60)))
    monkeypatch.setattr(downloads, limit, value)
    assert reason in fetch().excluded["reason"].item() and len(mirror.answers(station_path(A))) == 1


@pytest.mark.parametrize(("limit", "reason"), [("FILE_SECONDS", "took too long"), ("MAX_TOTAL_BYTES", "in all")])
def test_time_and_the_total_size_are_bounded(three, fetch, monkeypatch, limit, reason):
    monkeypatch.setattr(downloads, limit, 0)
    with pytest.raises(DroughtError, match=reason):
        fetch()


@pytest.mark.parametrize("url", ["http://me:secret@127.0.0.1/", "http://127.0.0.1/?token=secret", "ftp://127.0.0.1/"])
def test_an_address_with_a_secret_is_refused_without_repeating_it(url):
    with pytest.raises(DroughtError, match="url: ") as refusal:
        Stations.from_ghcn(BOX, (1991, 2020), url=url)
    assert "secret" not in str(refusal.value)
