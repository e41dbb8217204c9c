"""The one stored form of a fitted model: a JSON description, and the arrays of each scale's estimator.

A file is a zip archive of these, and a folder holds them as they are. A publication puts them into tables.
None of it is code.
"""

import base64
import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import atomic, check_format, write_text
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.quantity import Quantity
from gee_drought.core.verdicts import StationWeather
from gee_drought.drought_model import stored_predictors
from gee_drought.drought_model.calibration import Calibration
from gee_drought.drought_model.drift import DriftCheck
from gee_drought.drought_model.fit import Fit, Network, ScaleFit
from gee_drought.drought_model.gauge_map import GaugeMap
from gee_drought.drought_model.oceans import Oceans
from gee_drought.drought_model.options import Options
from gee_drought.drought_model.outlook import Outlook
from gee_drought.drought_model.rain import RainCorrection
from gee_drought.drought_model.reports import Reports
from gee_drought.drought_model.upgrade import upgrade
from gee_drought.earthengine.classifiers import ServerModel
from gee_drought.models import storage as estimators
from gee_drought.models.base import Fitted
from gee_drought.predictors.inputs import Stored
from gee_drought.predictors.predictors import Predictors
from gee_drought.stations.indices.completion import Completed, Completion
from gee_drought.stations.indices.network import IndexFits

FORMAT = 3
DESCRIPTION = "model.json"
MAX_BYTES = 2 * 2**30

Description = dict[str, Any]
ReadEstimator = Callable[[Description], Fitted | ServerModel]
"""From a scale's entry in the description."""


class Contents(NamedTuple):
    fit: Fit
    reports: Reports
    description: Description


def id_of(fit: Fit) -> str:
    described = _of_fit(fit)
    # How the records were written down, and what the stations are called, leaves the maps as they are.
    described["network"] |= {"reading": None, "names": None}
    return fingerprint(described)


def describe(fit: Fit, predictors: Predictors, local: bool, reports: Reports | None) -> Description:
    return {
        "format": FORMAT,
        "id": fit.id,
        **_of_fit(fit),
        # These two are no part of the id, since they leave the model's own maps as they are.
        "gauge_maps": {str(scale): asdict(each.gauge_map) for scale, each in fit.scales.items() if each.gauge_map},
        "rain": fit.rain and asdict(fit.rain),
        "local": local,
        "settings": fit.settings,
        "drift_check": fit.drift_check and asdict(fit.drift_check),
        "ground": stored_predictors.ground_of(predictors),
        "reports": reports and _of_reports(reports),
    }


def _of_fit(fit: Fit) -> Description:
    network = {each.name: getattr(fit.network, each.name) for each in fields(Network)}
    fits, completion = fit.network.fits, fit.network.completion
    return {
        "name": fit.name,
        "options": asdict(fit.options),
        "grid": asdict(fit.grid),
        "stored": asdict(fit.stored),
        "sources": fit.sources,
        "trained": fit.trained and [str(fit.trained.first), str(fit.trained.last)],
        "scales": [
            {
                "quantity": asdict(each.quantity),
                "features": each.features,
                "calibration": asdict(each.calibration),
                "outlook": each.outlook and asdict(each.outlook),
                "file": f"spei{each.quantity.suffix}.safetensors",
                "digest": each.digest,
                "is_tested": each.is_tested,
            }
            for each in fit.scales.values()
        ],
        "network": network | {"fits": fits and fits.to_json(), "completion": completion and completion.to_dict()},
        **({"oceans": asdict(fit.oceans)} if fit.oceans else {}),
    }


def _of_reports(reports: Reports) -> Description:
    weather = reports.weather
    return {
        "windows": [
            [each, _packed(table), _packed(reports.reported[each])] for each, table in reports.observed.items()
        ],
        "completed": [[window, *map(_packed, each)] for window, each in reports.completed.items()],
        "weather": weather and [weather.places.to_dict("split"), _packed(weather.rain), _packed(weather.temperature)],
        "suspects": reports.suspects.to_dict("list"),
        "rain": _packed(reports.rain),
    }


def _packed(by_month: pd.DataFrame) -> Description:
    values = base64.b64encode(zlib.compress(by_month.to_numpy("<f8").tobytes(), level=1)).decode()
    return {"index": by_month.index.astype(str).tolist(), "columns": by_month.columns.tolist(), "data": values}


def restore(
    stored: Description, read_estimator: ReadEstimator, where: object, *, is_on_server: bool = False
) -> Contents:
    check_format(stored["format"], FORMAT, where)
    description, scales = upgrade(stored), {}
    for entry in description["scales"]:
        quantity, outlook = Quantity(**entry["quantity"]), entry["outlook"] and Outlook.from_dict(entry["outlook"])
        calibration, read = Calibration.from_dict(entry["calibration"]), partial(read_estimator, entry)
        is_tested, gauge_map = entry.get("is_tested", True), stored.get("gauge_maps", {}).get(str(quantity.scale))
        scales[quantity.scale] = ScaleFit(
            quantity,
            entry["features"],
            calibration,
            outlook,
            entry["digest"],
            read,
            is_on_server,
            is_tested,
            GaugeMap.from_dict(gauge_map) if gauge_map else None,
        )
    network, options = dict(description["network"]), description["options"]
    network["fits"] = network["fits"] and IndexFits.from_json(network["fits"], where)
    network["completion"] = Completion.from_dict(network["completion"]) if network.get("completion") else None
    fit = Fit(
        description["name"],
        description["id"],
        Options(**options | {"thresholds": options["thresholds"] and tuple(options["thresholds"])}),
        Grid(**description["grid"]),
        Stored(**description["stored"]),
        description["sources"],
        description["trained"] and Months.parse(description["trained"]),
        scales,
        Network(**network),
        description["drift_check"] and DriftCheck(**description["drift_check"]),
        description.get("settings", ""),
        rain=RainCorrection.from_dict(stored["rain"]) if stored.get("rain") else None,
        oceans=Oceans(**stored["oceans"]) if "oceans" in stored else None,
    )
    return Contents(fit, _reports(description["reports"]) if description["reports"] else Reports(), description)


def _reports(stored: Description) -> Reports:
    observed = {window: _unpacked(values) for window, values, _ in stored["windows"]}
    reported = {window: _unpacked(flags) > 0 for window, _, flags in stored["windows"]}
    completed = {
        window: Completed(_unpacked(values), _unpacked(share), _unpacked(is_short) > 0)
        for window, values, share, is_short in stored.get("completed", [])
    }
    reports = Reports(observed, reported, completed=completed)
    if "rain" in stored:
        reports = replace(reports, rain=_unpacked(stored["rain"]))
    if stored["weather"]:
        places, rain, temperature = stored["weather"]
        reports = replace(
            reports, weather=StationWeather(pd.DataFrame(**places), _unpacked(rain), _unpacked(temperature))
        )
    suspects = pd.DataFrame(stored["suspects"])
    return replace(reports, suspects=suspects) if len(suspects) else reports


def _unpacked(table: Description) -> pd.DataFrame:
    """The values are packed, or are plain rows."""
    months, stations, values = pd.PeriodIndex(table["index"], freq="M"), table["columns"], table["data"]
    if isinstance(values, str):
        packed = zlib.decompressobj().decompress(base64.b64decode(values), 8 * len(months) * len(stations) + 1)
        values = np.frombuffer(packed, "<f8").reshape(len(months), len(stations))
    return pd.DataFrame(values, months, stations, float, copy=True)


def estimator_bytes(fit: ScaleFit) -> bytes:
    if isinstance(fit.estimator, ServerModel):
        raise DroughtError("A published model has its trees on the server. Save the one that you fitted.")
    return estimators.to_bytes(fit.estimator)


def write(path: Path, fit: Fit, description: Description) -> None:
    """A path that is a folder gets the files themselves."""
    names = [entry["file"] for entry in description["scales"]]
    arrays = dict(zip(names, map(estimator_bytes, fit.scales.values()), strict=True))
    if not path.is_dir():
        with atomic(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in {DESCRIPTION: json.dumps(description).encode(), **arrays}.items():
                archive.writestr(name, content)
        return
    for name, content in arrays.items():
        with atomic(path / name) as scratch:
            scratch.write_bytes(content)
    write_text(path / DESCRIPTION, json.dumps(description, indent=1))
    for other in path.glob("spei_*.safetensors"):
        if other.name not in arrays:
            other.unlink()


def read(path: Path) -> Contents:
    """It checks that every file is there and whole."""
    try:
        files = _files(path)
        contents = restore(
            json.loads(files[DESCRIPTION]), lambda entry: estimators.from_bytes(files[entry["file"]], path), path
        )
        for entry in contents.description["scales"]:
            if entry["digest"] not in ("", hashlib.sha256(files[entry["file"]]).hexdigest()):
                raise ValueError(f"{entry['file']} is not the file that was saved")
    except OSError as error:
        raise DroughtError(
            f"{path} cannot be read: {error.strerror}. Give a file that DroughtModel.save wrote."
        ) from None
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, AttributeError) as error:
        raise DroughtError(f"{path} is not a whole model from DroughtModel.save ({error}). Save it again.") from None
    return contents


def _files(path: Path) -> dict[str, bytes]:
    if path.is_dir():
        return {each.name: each.read_bytes() for each in (path / DESCRIPTION, *path.glob("*.safetensors"))}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise DroughtError(f"{path} unpacks to over 2 GiB, so it is not a model that DroughtModel.save wrote.")
        return {name: archive.read(name) for name in archive.namelist()}
