"""The held-out r2 of a study's early map from the gauges, beside its final map's and the kriged stations'.

Usage: python measure_gauge_map.py study.toml FOLDER. All three are scored on the same station-months.
"""

import sys

import pandas as pd

from gee_drought import Study, evaluate
from gee_drought.evaluation.gauge_map import held_out_from_gauges

study = Study(*sys.argv[1:3])
period, index, row = study.config.study_period, study.config.target.index, ["scale", "station_id", "month"]
reference = (study.config.reference.first, study.config.reference.last)
target = getattr(study.stations, index)(study.config.target.scales, reference)
result = evaluate(study.model(), target, period.scored.first, months=period.months)

early, final = held_out_from_gauges(result.data).set_index(row), result.predictions.set_index(row)
observed = early["observed"]
maps = {"final": final[index], "early": early["spei"], "kriged": final["interpolation"]}
errors = pd.DataFrame(maps).loc[early.index].sub(observed, axis=0) ** 2
table = 1 - errors.groupby("scale").mean().div(observed.groupby("scale").var(ddof=0), axis=0)
table["early, inside the interval"] = observed.between(early["lower"], early["upper"]).groupby("scale").mean()
table["station-months"] = observed.groupby("scale").size()
print(table.T.round(4))
