"""Opening the models of releases 0.1.0 and 0.7.0, which had one form for a study and another for a file."""

import json
from typing import Any

from gee_drought.core.classes import fixed_thresholds
from gee_drought.core.naming import fingerprint
from gee_drought.drought_model.options import ALL_MONTHS

Description = dict[str, Any]
# They learnt from traces of rain, and from an interpolated CHIRPS v3. So they go on reading those.
OLD_READING = {"least_rain_mm": 0, "aligned_cells": 1e-6}
# They left every gap in the records a gap, and took only the daily set of NOAA's stations.
OLD_STATION_DEFAULTS = {"max_missing_rain_days": 0, "fill": "none", "monthly_rain": False}
NEW_NAMES = {"cuts": "thresholds", "own_cuts": "own_thresholds"}


def upgrade(stored: Description) -> Description:
    """The description as today's format has it."""
    if "network" in stored:
        return stored
    description = _of_study(stored) if "scales" in stored else _of_file(stored)
    for scale in description["scales"]:
        scale["calibration"] = {NEW_NAMES.get(key, key): value for key, value in scale["calibration"].items()}
    description["network"]["defaults"] = OLD_STATION_DEFAULTS
    return description | {"grid": stored["grid"], "stored": OLD_READING | stored["stored"]}


def _of_study(old: Description) -> Description:
    scales = {int(scale): entry for scale, entry in old["scales"].items()}
    calibrations = [entry["calibration"] for entry in scales.values()]
    thresholds = fixed_thresholds(calibrations[0]["cuts"])
    return {
        # As those releases worked it out, because issued maps name their model by it.
        "id": fingerprint(old | {"format": 1, "scales": scales}),
        "name": old["model"],
        "options": {
            "station_correction": any(each["correction"] for each in calibrations),
            "calibrate_classes": thresholds is None,
            "thresholds": thresholds,
            "calendar_months": list(ALL_MONTHS),
            "outlook": any("outlook" in entry for entry in scales.values()),
            "folds": 5,
            "seed": 0,
        },
        "sources": old["sources"],
        "scales": [
            {"quantity": {"name": old.get("index", "spei"), "scale": scale}, "outlook": None, **scales[scale]}
            | {"file": f"spei_{scale}.safetensors"}
            for scale in sorted(scales)
        ],
        "network": {
            "cells": old["stations"],
            "places": old.get("places", {}),
            "fits": _joined_fits(old["station_fits"], old.get("known_fits")),
            "gauges": old.get("gauges", []),
        },
        "local": False,
        **dict.fromkeys(("trained", "drift_check", "ground", "reports")),
    }


def _joined_fits(of_scales: str, of_known_months: str | None) -> str:
    if not of_known_months:
        return of_scales
    fits = json.loads(of_scales)
    return json.dumps(fits | {"scales": json.loads(of_known_months)["scales"] | fits["scales"]})


def _of_file(old: Description) -> Description:
    method, observed, sites = old["method"], old["observed"], old["sites"]
    names = [row[sites["columns"].index("name")] for row in sites["data"]]
    reported = observed | {"data": [[value == value for value in row] for row in observed["data"]]}
    scale = {"features": method["features"], "outlook": None, "file": "estimator.safetensors", "digest": ""}
    return {
        "id": old["id"],
        "name": old["name"],
        "options": {key: method[key] for key in method.keys() - {"estimator", "features", "cuts"}}
        | {"thresholds": method["cuts"], "outlook": False},
        "sources": {},
        "trained": None,
        "scales": [scale | {"quantity": old["quantity"], "calibration": old["calibration"]}],
        "network": {
            "cells": old["stations"],
            "places": old.get("places", {}),
            "names": dict(zip(sites["index"], names, strict=True)),
            "fits": None,
        },
        "local": old["local"],
        "drift_check": old["witness"],
        "ground": {"cells": old["cells"], "baseline": old["predictors"]["baseline"]},
        "predictors": old["predictors"],
        "reports": {"windows": [[old["quantity"]["scale"], observed, reported]], "weather": None, "suspects": {}},
    }
