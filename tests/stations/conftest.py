import numpy as np
import pandas as pd
import pytest

from gee_drought.stations import StationSettings, load_stations


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path.write_text(text, encoding="utf-8", newline="")
        return path

    return write


@pytest.fixture
def load(write):
    """Load records given as a table, text or path. Without `sites`, every station of a table lies at `lat`."""

    def load(records, sites=None, lat=35.0, fit_until=None, period=None, **options):
        if sites is None and isinstance(records, pd.DataFrame) and "station_id" in records:
            sites = pd.DataFrame(
                {"station_id": records["station_id"].unique(), "lat": lat, "lon": 10, "elevation_m": 100}
            )
        if isinstance(records, str | pd.DataFrame):
            records = write("records.csv", records)
        if isinstance(sites, str | pd.DataFrame):
            sites = write("sites.csv", sites)
        settings = StationSettings(records=records, sites=sites, **options)
        return load_stations(settings, fit_until and pd.Period(fit_until), period, need_coordinates=sites is not None)

    return load


@pytest.fixture
def weather():
    """A tidy table of seeded weather from January 1981, which the stations partly share."""

    def weather(ids=("A",), years=32, daily=False):
        dates = pd.date_range("1981-01-01", f"{1980 + years}-12-31", freq="D" if daily else "MS")
        rng, n = np.random.default_rng(7), len(dates)
        season = 14 - 10 * np.cos(dates.day_of_year.to_numpy() / 58.1) + rng.normal(0, 1.5, n)
        regional = rng.gamma(0.8, 8, n) * (rng.random(n) < 0.3) if daily else rng.gamma(2.5, 25, n)
        tables = []
        for station in ids:
            mean = season + rng.normal(0, 0.4, n)
            values = {"precip_mm": regional * rng.uniform(0.7, 1.3, n), "tmax_c": mean + 5, "tmin_c": mean - 5}
            keys = {"station_id": station, "date": dates.strftime("%Y-%m-%d" if daily else "%Y-%m")}
            tables.append(pd.DataFrame(keys | {name: series.round(1) for name, series in values.items()}))
        return pd.concat(tables, ignore_index=True)

    return weather
