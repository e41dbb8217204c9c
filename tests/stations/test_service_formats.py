"""Small files in the weather services' own layouts."""

import numpy as np
import pandas as pd
import pytest

from gee_drought.core.errors import DroughtError

DAYS = pd.date_range("2001-02-01", "2001-02-28")


def february(stations):
    return {name: table.loc["2001-02"].item() for name, table in stations.monthly.items()}


def dly_line(element, cells):
    return (
        f"USC00000001200102{element}" + "".join(f"{value:5} {flag}7" for value, flag in cells) + "-9999   " * 3 + "\n"
    )


def test_dly_with_quality_flags_and_noaas_station_list(load, write):
    lines = dly_line("PRCP", [(15, " ")] * 28) + dly_line("SNOW", [(9, " ")] * 28)
    lines += dly_line("TMAX", [(-52, " ")] * 27 + [(400, "X")])
    sites = write("ghcnd-stations.txt", "USC00000001  29.7986  -98.7353 -999.9 TX SOME PLACE\n")
    stations = load(write("one.dly", lines), sites)
    assert february(stations) == pytest.approx({"precip_mm": 42, "tmax_c": -5.2})
    assert stations.quality[["count", "first"]].to_numpy().tolist() == [[1, "2001-02-28"]]
    assert stations.sites.iloc[0].tolist()[:3] == ["SOME PLACE", 29.7986, -98.7353]
    with pytest.raises(DroughtError, match="line 3"):
        load(write("one.dly", lines[:-60]))


def cma_file(write, element, rows, flags):
    lines = [
        f"50136 5258 12231 104330 2001 2 {day} {' '.join(map(str, values))}" + f" {flag}" * len(values)
        for day, values, flag in zip(range(1, 29), rows, flags, strict=True)
    ]
    return write(f"cma/SURF_CLI_CHN_MUL_DAY-{element}-200102.TXT", "\n".join(lines))


def test_cma_codes_flags_and_coordinates(load, write):
    good = [0] * 28
    cma_file(write, "PRE-13011", [(1, 1, code) for code in [125, 32700, 32003, 31045, 30012] + [0] * 23], good)
    cma_file(write, "TEM-12001", [(32766, 32766, 32744), (0, 99, -9)] + [(-200, -150, -280)] * 26, [8, 2] + good[2:])
    cma_file(write, "RHU-13003", [(65, 340)] * 28, good)
    cma_file(write, "WIN-11002", [(1040, 1, 1, 1, 1)] + [(40, 1, 1, 1, 1)] * 27, good)
    cma_file(write, "SSD-14032", [(63,)] * 28, good)
    cma_file(write, "EVP-13240", [(32700, 32700)] * 28, good)
    path = cma_file(write, "GST-12030-0cm", [(-10250, 0, 0)] + [(-250, 0, 0)] * 27, good)
    stations = load(path.parent)
    assert february(stations) == pytest.approx(
        {"precip_mm": 18.5, "tmean_c": -20, "tmax_c": -15, "tmin_c": -28, "rh_pct": 65, "sunshine_h": 6.3}
        | {"wind_ms": 4 * 0.748, "ground_temp_c": -25},
        abs=1e-3,
    )
    assert stations.sites.loc["50136"].tolist()[1:] == pytest.approx([52.9667, 122.5167, 433], abs=1e-4)
    path.write_text("50136 5258 12231\n")
    with pytest.raises(DroughtError, match="line 1.*13 whole numbers"):
        load(path.parent)


@pytest.mark.parametrize(
    ("rain", "tmax", "units"),
    [("0.05", "50", {}), ("1.27", "10.0", {}), ("12.7", "100", {"rain": "0.1", "tmax": "0.1"})],
)
def test_climate_data_online_in_each_of_its_units(load, rain, tmax, units):
    table = pd.DataFrame({"STATION": "USW00000001", "DATE": DAYS, "PRCP": rain, "TMAX": tmax, "TMAX_ATTRIBUTES": ",,7"})
    table.loc[0, ["TMAX", "TMAX_ATTRIBUTES"]] = "33", ",I,7"
    stations = load(table.assign(LATITUDE=37.7, LONGITUDE=-122.2), units=units)
    assert february(stations) == pytest.approx({"precip_mm": 28 * 1.27, "tmax_c": 10})
    assert stations.sites["lon"].item() == -122.2


def test_knmi_keeps_rain_in_rh(load):
    rows = "".join(f"  260,{day:%Y%m%d},   61,{-1 if day.day > 2 else 45:5},   90\n" for day in DAYS)
    stations = load("# RH : Etmaalsom, in 0.1 mm\n\n# STN,YYYYMMDD,   TG,   RH,   UG\n\n" + rows)
    assert february(stations) == pytest.approx({"precip_mm": 9, "tmean_c": 6.1, "rh_pct": 90})


def test_deutscher_wetterdienst(load):
    rows = "".join(f"   44;{day:%Y%m%d};  0.5;  89.00;{-999 if day.day == 3 else -2.5};eor\n" for day in DAYS)
    stations = load("STATIONS_ID;MESS_DATUM; RSK; UPM; TMK;eor\n" + rows, "id,lat,lon\n00044,52.9,8.2\n")
    assert february(stations) == pytest.approx({"precip_mm": 14, "tmean_c": -2.5, "rh_pct": 89})
    assert list(stations.sites.index) == ["00044"]


def test_inmet_gives_the_station_above_the_table(load):
    stations = load(
        "Nome: SAO JOSE\nCodigo Estacao: A001\nLatitude: -15.5\nLongitude: -47.9\nAltitude: 1160.96\n\n"
        "Data Medicao;PRECIPITACAO TOTAL, MENSAL (AUT)(mm);TEMPERATURA MEDIA, MENSAL (AUT)(°C);\n"
        "2001-01-31;null;null;\n2001-02-28;74,2;20,5;\n"
    )
    assert february(stations) == {"precip_mm": 74.2, "tmean_c": 20.5}
    assert np.isnan(stations.monthly["precip_mm"].iloc[0, 0])
    assert stations.sites.loc["A001"].tolist() == ["SAO JOSE", -15.5, -47.9, 1160.96]


def test_ecad_series_of_one_station_are_merged(load, write):
    for code, tenths in {"RR": 15, "TX": 152, "TN": -31, "SS": 63, "HU": 80, "FG": 40}.items():
        rows = "".join(f"   229,  709,{day:%Y%m%d},{tenths:5},    0\n" for day in DAYS)
        path = write(
            f"eca/{code}_STAID000229.txt", f"STAID, SOUID, DATE, {code}, Q_{code}\n{rows}229,709,20010301,-9999,9"
        )
    assert february(load(path.parent)) == pytest.approx(
        {"precip_mm": 42, "tmax_c": 15.2, "tmin_c": -3.1, "tmean_c": 6.05, "sunshine_h": 6.3, "rh_pct": 80}
        | {"wind_ms": 4 * 0.748},
        abs=1e-3,
    )


@pytest.mark.parametrize(("month", "minutes"), [(DAYS, 300), (["2001-02"], 28 * 300)])
def test_meteostat_has_sunshine_in_minutes(load, month, minutes):
    table = pd.DataFrame({"time": month, "prcp": 1.5, "wspd": 18, "pres": 1012, "tsun": minutes})
    assert february(load(table))["sunshine_h"] == pytest.approx(5)


@pytest.mark.parametrize(("flag", "days"), [("T", 28), ("E", 28), ("C", 27), ("L", 27), ("A", 27)])
def test_environment_canada_flags(load, flag, days):
    table = pd.DataFrame({"Climate ID": "1", "Date/Time": DAYS, "Total Precip (mm)": 1.5, "Total Precip Flag": ""})
    table.loc[5, "Total Precip Flag"] = flag
    march = table.iloc[[0] * 31].assign(**{"Date/Time": pd.date_range(DAYS[-1], periods=32)[1:]})
    stations = load(pd.concat([table.assign(**{"Date/Time": pd.to_datetime(DAYS)}), march]))
    assert np.isfinite(stations.daily["1"].read("precip_mm")[:28]).sum() == days
    # A day whose rain was thrown out is not completed, as a day without a report is.
    assert stations.monthly["precip_mm"]["1"].notna().tolist() == [days == 28, True]


@pytest.mark.parametrize(
    ("packed", "expected"),
    [("923 11253", [9.3833, 112.8833]), ("395 877", [39.0833, 87.1167]), ("5275 12231", [np.nan, np.nan])],
)
def test_cma_positions_lie_in_china_or_are_left_to_the_sites_file(load, write, packed, expected):
    path = cma_file(write, "PRE-13011", [(0, 0, 5)] * 28, [0] * 28)
    path.write_text(path.read_text().replace("5258 12231", packed))
    assert load(path).sites.iloc[0].tolist()[1:3] == pytest.approx(expected, abs=1e-4, nan_ok=True)
