"""A small study on the generated world, whose sources and gauges arrive day by day."""

import pandas as pd

from gee_drought import Study
from gee_drought.offline import world

PUBLISHED_ON = "2025-08-25"
STUDY = """
name = "dated"

[engine]
offline = true
generated = true
store = "store"
today = {today}

[region]
bbox = [100.0, 35.0, 101.2, 35.9]
resolution = 0.15

[period]
start = "2017-01"
end = "2024-12"
train_end = "2022-12"
baseline = ["2008-01", "2022-12"]

[stations]
sites = "sites.csv"
records = "records.csv"

[target]
scales = [1, 3]

[sources]
precipitation = "chirps-v3"
temperature = "era5-land"

[model]
features = ["spi_{{scale}}", "spei_{{scale}}", "temperature_anomaly_1"]
settings = {{ n_estimators = 5, forest_trees = 2 }}

[validation]
folds = 2

[maps]
history = false
outlook = false
{more}
"""


def on(folder, day, more="", gauges_on=2):
    """The study as it stands that day. The gauges report a month on the day `gauges_on` of the next."""
    day = pd.Timestamp(day)
    reported = (day - pd.Timedelta(days=gauges_on - 1)).to_period("M") - 1
    records = pd.read_csv(folder / "all-records.csv")
    records[records["month"] <= str(reported)].to_csv(folder / "records.csv", index=False)
    (folder / "study.toml").write_text(STUDY.format(today=day.date(), more=more))
    return Study(folder / "study.toml", folder / "out")


def publish(folder):
    sites, days = world.station_tables(16, 1996, 2026)
    days = days.assign(month=days["date"].str[:7], tmean_c=(days["tmax_c"] + days["tmin_c"]) / 2)
    months = days.groupby(["station_id", "month"])
    records = months.agg({"precip_mm": "sum", "tmean_c": "mean"})[months.size() >= 28]
    sites.to_csv(folder / "sites.csv", index=False)
    records.round(1).to_csv(folder / "all-records.csv")
    on(folder, PUBLISHED_ON).publish()
