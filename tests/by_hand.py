"""History and drought events worked out month by month, for the tests to compare with."""

import numpy as np
import pandas as pd
from pyproj import Geod


def zone_history(spei, weights=1.0):
    """From a DataArray by time, y and x in degrees: the mean and the percent in moderate drought or worse."""
    areas = (np.cos(np.radians(spei["y"])) * weights).broadcast_like(spei).where(spei.notnull())
    total = areas.sum(("y", "x"))
    columns = {
        "mean": (spei * areas).sum(("y", "x")) / total,
        "moderate": 100 * areas.where(spei <= -1).sum(("y", "x")) / total,
    }
    return pd.DataFrame(
        {name: values.to_numpy() for name, values in columns.items()}, spei["time"].dt.strftime("%Y-%m").to_numpy()
    ).dropna()


def events(history, threshold=-0.5):
    """The worst first: start, end, months, severity, peak month, greatest area, and whether it goes on."""
    found, run = [], []
    months = pd.period_range(history.index[0], pd.Period(history.index[-1]) + 1, freq="M").astype(str)
    for month in months:
        if month in history.index and history.at[month, "mean"] <= threshold:
            run.append(month)
        elif run:
            means = [history.at[each, "mean"] for each in run]
            area = max(history.at[each, "moderate"] for each in run)
            found.append(
                (
                    run[0],
                    run[-1],
                    len(run),
                    -sum(means),
                    run[means.index(min(means))],
                    area,
                    run[-1] == history.index[-1],
                )
            )
            run = []
    return sorted(found, key=lambda event: -event[3])


def assert_same_events(table, expected, area_within=1e-6, severity_within=1e-6):
    exact = ["start", "end", "duration_months", "peak_month", "ongoing"]
    assert table[exact].to_numpy().tolist() == [[each[at] for at in (0, 1, 2, 4, 6)] for each in expected]
    assert table["rank"].tolist() == list(range(1, len(expected) + 1))
    np.testing.assert_allclose(table["severity"].astype(float), [each[3] for each in expected], atol=severity_within)
    np.testing.assert_allclose(
        table["greatest_area_percent"].astype(float), [each[5] for each in expected], atol=area_within
    )


def km_apart(first, second):
    """Through the Earth, from the arcs."""
    pairs = np.broadcast_arrays(*np.transpose(first)[..., None], *np.transpose(second)[:, None])
    return 2 * 6371 * np.sin(Geod(a=1, b=1).inv(*(each.astype(float) for each in pairs))[2] / 2)


def covariance(fitted, km):
    share = np.minimum(km / fitted.get("reach_km", np.inf), 1)
    total = sum(sill * np.exp(-km / each) for sill, each in zip(fitted["sills"], fitted["ranges_km"], strict=True))
    return total * (1 - 1.5 * share + 0.5 * share**3)


def kriged(fitted, place, stations, values, noise=0):
    """In the textbook's form: weights for this one place."""
    between = covariance(fitted, km_apart(stations, stations)) + np.eye(len(values)) * (fitted["nugget"] + noise)
    return np.linalg.solve(between, covariance(fitted, km_apart(stations, [place])[:, 0])) @ values


def corrected(krigings, weights, places, values, estimates):
    """As the manual has it. The first of `places` and `estimates` is the cell, and the others are the stations."""
    (cell, *stations), of_values = places, krigings["of_values"]
    alone = kriged(of_values, cell, stations, values)
    with_model = estimates[0] + kriged(krigings["of_errors"], cell, stations, values - estimates[1:])
    variance = sum(of_values["sills"]) + of_values["nugget"]
    nearness = np.sum((covariance(of_values, km_apart(stations, [cell])) / variance) ** 2)
    far_from_stations = (weights["far_weight"] - weights["weight"]) * estimates[0] / (1 + nearness)
    return alone + weights["weight"] * (with_model - alone) + far_from_stations
