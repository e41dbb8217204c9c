"""What a study's held-out r2 loses when 15% of the gauges' months are removed from a year on, on the same scored rows.

Usage: python measure_gaps.py study.toml FOLDER YEAR. The study's records are a CSV file with a column `month`.
The gaps also change the gauges' own index, which is then fitted on fewer years. So the maps are scored against both.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gee_drought import Stations, Study, evaluate

REMOVED_SHARE, SEEDS = 0.15, (0, 1, 2)

study, first_year = Study(*sys.argv[1:3]), sys.argv[3]
model, period, settings = study.model(), study.config.study_period, study.config.station_settings
assert isinstance(settings.records, Path) and settings.sites
records, sites = (pd.read_csv(path, dtype={"station_id": str}) for path in (settings.records, settings.sites))
index, reference = study.config.target.index, (study.config.reference.first, study.config.reference.last)


def held_out(records: pd.DataFrame) -> pd.DataFrame:
    stations = Stations.from_frames(records, sites, rain_grid=study.predictors)
    target = getattr(stations, index)(study.config.target.scales, reference)
    predictions = evaluate(model, target, period.scored.first, months=period.months).predictions
    return predictions.set_index(["scale", "station_id", "month"])


def r2(mapped: pd.DataFrame, gauges: pd.DataFrame) -> pd.Series:
    errors = (mapped[index] - gauges["observed"]) ** 2
    return 1 - errors.groupby("scale").mean() / gauges["observed"].groupby("scale").var(ddof=0)


whole, losses = held_out(records), {}
for seed in SEEDS:
    is_removed = (np.random.default_rng(seed).random(len(records)) < REMOVED_SHARE) & (records["month"] >= first_year)
    ragged = held_out(records[~is_removed])
    shared = ragged.index.intersection(whole.index)
    before, after = whole.loc[shared], ragged.loc[shared]
    for name, gauges in {"against the whole records": before, "against the ragged records": after}.items():
        losses[name, seed] = r2(before, before) - r2(after, gauges)
print(pd.DataFrame(losses).T.groupby(level=0).mean().round(3))
