"""`DroughtModel`: predictors, an estimator and a calibration."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.classes import parse_cuts
from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.files import refuse_overwrite
from gee_drought.core.months import Months
from gee_drought.core.progress import log
from gee_drought.earthengine.connection import Connection
from gee_drought.maps.maps import Maps
from gee_drought.modelling import fitting, model_file
from gee_drought.modelling.calibrated import Calibrated
from gee_drought.modelling.newer_reports import with_newer_reports
from gee_drought.modelling.predictions import ServerPrediction, prediction_of
from gee_drought.modelling.stored_prediction import StoredPrediction
from gee_drought.modelling.witness import Witness
from gee_drought.models import known_models
from gee_drought.models.adapting import name_of
from gee_drought.predictors.predictors import Predictors
from gee_drought.training.observations import Observations
from gee_drought.training.training_set import Method

ALL_MONTHS = tuple(range(1, 13))


class DroughtModel:
    """Learns what stations measure from the predictors, and maps it.

    Lines, trees and their ensembles from scikit-learn and XGBoost are sent to the server, and map there. Any other
    estimator maps here, from features that are read tile by tile.

    Parameters
    ----------
    predictors
        The features and their grid.
    estimator
        Any scikit-learn regressor, one of `gee_drought.models`, or the name of one of those. It is copied for fitting.
    features
        The names of those features of `predictors` to use. By default, all.
    station_correction
        Whether each month's errors at the stations are spread over the map.
    calibrate_classes
        Whether the class cuts move, so that each class is as common on the map as at the stations.
    classes
        The four values at which mild, moderate, severe and extreme drought begin. The default is -0.5, -1, -1.5 and -2.
        For a target that is not standardised, it is the values that are as rare as those.
    calendar_months
        The months of the year, from 1 to 12, that are trained on and mapped.
    local
        Whether to map here even if the server could.
    folds
        The number of groups of stations that are left out in turn, for the interval and for `evaluate`.
    seed
        For those groups and for random splits. An estimator has a `random_state` of its own.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestRegressor
    >>> import gee_drought as gd
    >>> connection = gd.Connection.offline("store", generated=True)
    >>> region = gd.Region({"country": "Demoland"}, resolution=0.1)
    >>> predictors = gd.Predictors(connection, region, {"precipitation": "era5-land"}, ["spi_3"], baseline=(2007, 2016))
    >>> stations = gd.Stations.from_frames(records, sites)  # two DataFrames; these are of generated weather
    >>> target = stations.spei(3, reference=(2000, 2016))
    >>> model = gd.DroughtModel(predictors, RandomForestRegressor(10, min_samples_leaf=20, random_state=0))
    >>> model.fit(target, months="2013:2016").predict("2018-07")
    <Maps of SPEI-3, 2018-07, on the server>
    >>> model.save("model.zip")
    >>> gd.DroughtModel.load("model.zip", connection)
    <DroughtModel RandomForestRegressor of SPEI-3, from spi_3>
    """

    def __init__(
        self,
        predictors: Predictors,
        estimator: Any = "blend",
        *,
        features: Sequence[str] | None = None,
        station_correction: bool = False,
        calibrate_classes: bool = False,
        classes: Any = None,
        calendar_months: Sequence[int] = ALL_MONTHS,
        local: bool = False,
        folds: int = 5,
        seed: int = 0,
    ) -> None:
        if not isinstance(predictors, Predictors):
            raise DroughtError(f"A DroughtModel takes Predictors first, and not {type(predictors).__name__}.")
        if isinstance(estimator, str):
            estimator = known_models.create(estimator.lower(), seed=seed)
        if classes is not None and calibrate_classes:
            raise DroughtError("`classes` fixes the class cuts, so leave out calibrate_classes.")
        in_season = set(np.ravel(list(calendar_months) if isinstance(calendar_months, set) else calendar_months))
        if not in_season or not in_season <= set(ALL_MONTHS):
            raise DroughtError(f"calendar_months are numbers from 1 to 12, not {calendar_months!r}.")
        if not all(isinstance(count, int | np.integer) for count in (folds, seed)) or folds < 2 or seed < 0:
            raise DroughtError("folds is a whole number from 2 up, and seed one from 0 up.")
        self.predictors, self.local, self.name = predictors, bool(local), name_of(estimator)
        self.method = Method(
            estimator=estimator,
            features=_feature_names(predictors, features),
            station_correction=bool(station_correction),
            calibrate_classes=bool(calibrate_classes),
            cuts=None if classes is None else parse_cuts(classes),
            calendar_months=sorted(map(int, in_season)),
            folds=int(folds),
            seed=int(seed),
        )
        self.calibrated: Calibrated | None = None
        self.witness: Witness | None = None

    def __repr__(self) -> str:
        of = f"of {self.calibrated.quantity}" if self.calibrated else "(not fitted)"
        return f"<DroughtModel {self.name} {of}, from {', '.join(self.method.features)}>"

    def fit(self, target: Any, months: Any = None) -> Self:
        """Sample the features at the stations, train the estimator, and calibrate the interval and the correction.

        The estimator is trained once, and once more for each fold. Nothing is scored: `evaluate` does that.

        Parameters
        ----------
        target
            From `Stations.spei`, `Stations.spi` or `Stations.target`.
        months
            The months to train on, such as "1981-01:2004-12". By default, all that the target and the sources share.

        Returns
        -------
        DroughtModel
            This one, fitted.
        """
        observations = fitting.in_region(Observations.of(target), self.predictors)
        data = fitting.training_set(self.predictors, self.method, observations, months, None)
        calibrated, holdings = fitting.learn(data), data.samples.holdings
        trained = Months(data.samples.months.first, data.rows.months[data.rows.month[-1]])
        self.witness = Witness.of(holdings, calibrated.stack(holdings), trained, list(calibrated.stations.values()))
        self.calibrated = calibrated
        return self

    def predict(self, months: Any, target: Any = None, *, store: bool = False) -> Maps:
        """Screen the sources for some months, and return their maps. The pixels are computed when they are read.

        What is not sound is left out and logged, and so is a month for which nothing sound is left.

        Parameters
        ----------
        months
            Such as "2018-07" or "2018-01:2018-12".
        target
            Newer values of the same stations, for the correction and the screening. They add to the fitted target's.
        store
            Export the maps to assets when they are first read, and read them from there. This suits a large region or
            many months. It does nothing for a model that maps here.

        Returns
        -------
        Maps
        """
        model = self._with(target)
        with self.predictors.held(corroboration=model.corroboration) as holdings:
            if self.witness:
                self.witness.require_unchanged(holdings, model.stack(holdings), "Fit it again, or undo the change.")
            ready = model.mappable(holdings, Months.parse(months))
        prediction = prediction_of(model, holdings, ready, local=self.local)
        on_server = isinstance(prediction, ServerPrediction)
        if not on_server and not self.local:
            log.info(f"{model.quantity} maps locally: its model is too large for a request, or is not made of trees.")
        home = StoredPrediction(prediction) if store and isinstance(prediction, ServerPrediction) else prediction
        return Maps(home, model.description(holdings), self.predictors.region, connection=holdings.connection)

    def screen(self, months: Any, target: Any = None) -> pd.DataFrame:
        """The screening's verdict on each source month that `predict` would read, with the stations as witnesses.

        Parameters
        ----------
        months, target
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            As from `Predictors.screen`. `Stations.screen` gives the stations' own lines.
        """
        model = self._with(target)
        with self.predictors.held(corroboration=model.corroboration) as holdings:
            return verdicts.by_month(model.screening(holdings).table(Months.parse(months)))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the fitted model to one file, with its region, sources and stations.

        The file holds numbers and text only. An estimator that could be stored only with pickle is refused.

        Parameters
        ----------
        path
            The file, which is a zip archive.
        overwrite
            Whether to replace a file that is there.
        """
        file = Path(path).expanduser().resolve()
        refuse_overwrite(file, overwrite)
        model_file.write(file, model_file.Saved(self.predictors, self.method, self.local, self._fitted(), self.witness))

    @classmethod
    def load(cls, path: str | Path, connection: Connection | Predictors) -> "DroughtModel":
        """Read what `save` wrote. No code from the file is run.

        Parameters
        ----------
        path
            The file.
        connection
            A `Connection`. A formula or a computed collection of your own is code, which the file does not hold. For
            a model that uses one, give the `Predictors` instead.

        Returns
        -------
        DroughtModel
            Ready to predict.
        """
        saved = model_file.read(Path(path).expanduser().resolve(), connection)
        model = cls(saved.predictors, features=saved.method.features, local=saved.local)
        model.name, model.method = saved.calibrated.name, saved.method
        model.calibrated, model.witness = saved.calibrated, saved.witness
        return model

    def _with(self, target: Any) -> Calibrated:
        if target is None:
            return self._fitted()
        return with_newer_reports(self._fitted(), Observations.of(target), self.predictors.region.grid)

    def _fitted(self) -> Calibrated:
        if self.calibrated is None:
            raise DroughtError("This model has not been fitted. Call fit(target) first.")
        return self.calibrated


def _feature_names(predictors: Predictors, chosen: Sequence[str] | None) -> list[str]:
    offered = [each.name for each in predictors.features]
    listed = [chosen] if isinstance(chosen, str) else offered if chosen is None else chosen
    names = list(dict.fromkeys(predictors.vocabulary.resolve(each).name for each in listed))
    for name in names:
        if name not in offered:
            raise DroughtError(f"{name} is not a feature of these predictors. {suggest(name, offered)}")
    if not names:
        raise DroughtError('A model needs at least one feature, such as "spi_3".')
    return names
