"""A study's tables of scores, counted again from its predictions as the manual defines them."""

import numpy as np
import pandas as pd
import pytest

from gee_drought import Study

CLASSES = ["none", "mild", "moderate", "severe", "extreme"]
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


@pytest.fixture(params=[1, 3])
def scale(request):
    return request.param


@pytest.fixture
def table(trained_folder, scale):
    return lambda name: pd.read_csv(trained_folder / "out" / name, dtype={"station_id": str}).query(f"scale == {scale}")


@pytest.fixture
def predictions(table):
    rows = table("tables/predictions.csv")
    return rows.assign(
        # A leading apostrophe keeps a spreadsheet from running an id as a formula.
        station_id=rows["station_id"].str.removeprefix("'"),
        at_station=sum(rows["observed"] <= cut for cut in (-0.5, -1, -1.5, -2)),
        on_map=rows["drought_class"],
        month_name=pd.to_datetime(rows["month"]).dt.strftime("%b"),
    )


def share(rows, that, among="on_map >= 0"):
    return rows.query(among).eval(that).mean()


def class_scores(rows):
    return {
        "consistency": share(rows, "on_map == at_station"),
        "omission": share(rows, "on_map == 0", among="at_station >= 1"),
        "hit_rate": share(rows, "on_map >= 3", among="at_station >= 3"),
        "false_alarms": share(rows, "at_station < 3", among="on_map >= 3"),
        "extreme_hit_rate": share(rows, "on_map == 4", among="at_station == 4"),
        "extreme_false_alarms": share(rows, "at_station < 4", among="on_map == 4"),
    }


def assert_line_has(line, expected):
    assert line[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_the_headline_counts_hits_and_omissions_among_the_stations_droughts(table, predictions):
    line = table("metrics.csv").query("role == 'map' and split == 'stations-and-years'").iloc[0]
    assert_line_has(line, class_scores(predictions))
    swapped = class_scores(predictions.rename(columns={"at_station": "on_map", "on_map": "at_station"}))
    for name in ("omission", "hit_rate", "false_alarms"):
        assert line[name] != pytest.approx(swapped[name]), f"this study cannot tell {name} from its reverse"


def test_each_stations_scores_are_counted_the_same_way(table, predictions):
    for _, line in table("tables/station_scores.csv").iterrows():
        own = predictions[predictions["station_id"] == line["station_id"].removeprefix("'")]
        assert_line_has(line, class_scores(own))


def test_a_class_is_scored_among_the_rows_that_have_it_at_the_station(table, predictions):
    lines = table("tables/class_consistency.csv").set_index("class")
    for code, name in enumerate(CLASSES):
        mapped = predictions.loc[predictions["at_station"] == code, "on_map"]
        expected = {
            "n": len(mapped),
            "consistency": (mapped == code).mean(),
            "share_at_stations": len(mapped) / len(predictions),
            "share_mapped": (predictions["on_map"] == code).mean(),
        }
        counts = {f"mapped_{other}": (mapped == at).sum() for at, other in enumerate(CLASSES)}
        assert_line_has(lines.loc[name], expected | counts)


def test_calendar_month_1_is_january(table, predictions):
    lines = table("tables/monthly_consistency.csv").query("against == 'SPEI'").set_index("calendar_month")
    # Eighteen stations are scored from January 2012 to June 2013.
    assert lines["n"].to_dict() == {month: 36 if month <= 6 else 18 for month in range(1, 13)}
    for number, name in enumerate(MONTHS, 1):
        assert_line_has(lines.loc[number], class_scores(predictions[predictions["month_name"] == name]))


def test_climatology_is_the_same_calendar_months_mean_at_the_other_stations(published, predictions, scale):
    spei = Study(published / "study.toml", published / "out").sample()[f"station_spei_{scale}"].to_pandas()
    trained = spei[:"2011-12"]
    # Stations that were held out together share their climatology.
    folds = predictions.query("month == '2012-01'").groupby("climatology")["station_id"].agg(list)
    assert len(folds) == 3
    for held_out in folds:
        others = trained.drop(columns=held_out)
        means = others.mean(axis=1).groupby(others.index.strftime("%b")).mean()
        rows = predictions[predictions["station_id"].isin(held_out)]
        np.testing.assert_allclose(rows["climatology"], means[rows["month_name"]], atol=1e-6)
