"""`DroughtModel`: predictors, an estimator, and what was fitted at each scale."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gee_drought.core import verdicts
from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.files import refuse_overwrite
from gee_drought.core.months import Months, parse_month, runs
from gee_drought.core.progress import log
from gee_drought.core.quantity import Scale
from gee_drought.drought_model import (
    completing,
    fitting,
    observations,
    ocean_indices,
    options,
    outlook_by_year,
    reports,
    storage,
    stored_predictors,
)
from gee_drought.drought_model.agreement import Agreement
from gee_drought.drought_model.fit import Fit
from gee_drought.drought_model.history import History
from gee_drought.drought_model.mapper import Mapper, load_of
from gee_drought.drought_model.oceans import Effect
from gee_drought.drought_model.options import ALL_MONTHS, Options
from gee_drought.drought_model.outlook_maps import OutlookPrediction
from gee_drought.drought_model.predictions import prediction_of
from gee_drought.drought_model.rain_maps import monthly_rain, station_table
from gee_drought.drought_model.reports import Reports
from gee_drought.drought_model.samples import Samples
from gee_drought.drought_model.training import TrainingData
from gee_drought.earthengine import assets, tasks
from gee_drought.earthengine.connection import Connection
from gee_drought.maps.backends import Backend, ServerBackend
from gee_drought.maps.maps import Maps
from gee_drought.maps.store import Store
from gee_drought.models import registry
from gee_drought.models.adapting import name_of
from gee_drought.models.base import Converted
from gee_drought.predictors.map_screening import MapScreening
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.predictors.source_screening import Corroboration
from gee_drought.stations import Stations
from gee_drought.stations.indices import gauges
from gee_drought.stations.indices.standardise import check_scale
from gee_drought.stations.quality import verdicts as station_verdicts
from gee_drought.stations.stations import with_defaults


class DroughtModel:
    """Learns what stations measure from the predictors, and maps it, at one scale or several.

    Lines, trees and their ensembles from scikit-learn and XGBoost are sent to the server, and map there. Any other
    estimator maps here, from features that are read tile by tile.

    Parameters
    ----------
    predictors
        The features and their grid.
    estimator
        Any scikit-learn regressor, one of `gee_drought.models`, or the name of one of those. It is copied for fitting.
        "interpolation" maps the kriging of the stations alone.
    features
        The names of those features of `predictors` to use, or a dict of such lists by scale. By default, all.
    station_correction
        Whether each month's reports correct the map by kriging, and decide how far the model is trusted.
    calibrate_classes
        Whether the class thresholds move, so that each class is as common on the map as at the stations.
    classes
        The four values at which mild, moderate, severe and extreme drought begin. The default is -0.5, -1, -1.5 and -2.
        For a target that is not standardised, it is the values that are as rare as those.
    calendar_months
        The months of the year, from 1 to 12, that are trained on and mapped.
    outlook
        Whether the scales get an outlook. It needs a source of rain, and a target from `spei` or `spi`.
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
    >>> model.predict("2018-07", lead=2).bands
    ['spei', 'p_moderate', 'p_severe', 'p_extreme', 'dry_season']
    >>> model.save("model.zip")
    >>> gd.DroughtModel.load("model.zip", connection)
    <DroughtModel RandomForestRegressor of SPEI-3, from spi_3>
    """

    def __init__(
        self,
        predictors: Predictors,
        estimator: Any = "blend",
        *,
        features: Sequence[str] | Mapping[int, Sequence[str]] | None = None,
        station_correction: bool = True,
        calibrate_classes: bool = False,
        classes: Any = None,
        calendar_months: Sequence[int] = ALL_MONTHS,
        outlook: bool = True,
        local: bool = False,
        folds: int = 5,
        seed: int = 0,
    ) -> None:
        if not isinstance(predictors, Predictors):
            raise DroughtError(f"A DroughtModel takes Predictors first, and not {type(predictors).__name__}.")
        self.predictors, self.local, seed = predictors, bool(local), options.checked_seed(seed)
        self._estimator = registry.create(estimator.lower(), seed=seed) if isinstance(estimator, str) else estimator
        self.name = name_of(self._estimator)
        self.options = Options(
            station_correction=bool(station_correction) or self.name == registry.STATIONS_ALONE,
            calibrate_classes=bool(calibrate_classes),
            thresholds=options.checked_thresholds(classes, calibrate_classes),
            calendar_months=options.checked_calendar_months(calendar_months),
            outlook=bool(outlook),
            folds=options.checked_folds(folds),
            seed=seed,
        )
        by_scale = features if isinstance(features, Mapping) else {None: features}
        self._features = {scale: _feature_names(predictors, names) for scale, names in by_scale.items()}
        self._start(None, Reports())

    def _start(self, fit: Fit | None, reports: Reports, samples: Samples | None = None) -> None:
        self._fit, self.reports, self._samples = fit, reports, samples
        self._lacking_code = ""
        self._mapper: Mapper | None = None
        self._checked_against: Snapshot | None = None

    @classmethod
    def gridded(
        cls,
        predictors: Predictors,
        scales: int | Sequence[int],
        index: str = "spei",
        months: Any = None,
        *,
        train_end: Any = None,
        classes: Any = None,
        calendar_months: Sequence[int] = ALL_MONTHS,
        outlook: bool = True,
        local: bool = False,
    ) -> Self:
        """A map without stations: the gridded index as it is. Nothing has tested it, so it has no interval.

        Parameters
        ----------
        predictors
            With a source of rain and, for SPEI, one of temperature.
        scales
            The windows in months.
        index
            "spei" or "spi".
        months, train_end
            The outlook learns from these months, up to `train_end`. By default, from all that the sources share.
        classes, calendar_months, outlook, local
            As for `DroughtModel`.

        Returns
        -------
        DroughtModel
            Ready to predict.
        """
        windows = sorted(set(np.ravel(scales).tolist()))
        for window in windows or [0]:
            check_scale(window)
        if index not in ("spei", "spi") or getattr(predictors, "rain", None) is None:
            raise DroughtError('A gridded map takes Predictors with a source of rain, and the index "spei" or "spi".')
        chosen = Options(
            station_correction=False,
            calibrate_classes=False,
            thresholds=options.checked_thresholds(classes, False),
            calendar_months=options.checked_calendar_months(calendar_months),
            outlook=bool(outlook),
            folds=5,
            seed=0,
        )
        span = None if months is None else Months.parse(months)
        fit = fitting.gridded(predictors, index, windows, chosen, span, train_end and parse_month(train_end))
        return cls._of(predictors, fit, Reports(), local)

    @classmethod
    def _of(cls, predictors: Predictors, fit: Fit, reports: Reports, local: bool) -> Self:
        model = cls.__new__(cls)
        model.predictors, model.local, model.options, model.name = predictors, bool(local), fit.options, fit.name
        model._estimator, model._features = None, {scale: each.features for scale, each in fit.scales.items()}
        model._start(fit, reports)
        return model

    def __repr__(self) -> str:
        quantities = [str(each.quantity) for each in self._fit.scales.values()] if self._fit else []
        of = f"of {', '.join(quantities)}" if quantities else "(not fitted)"
        names = dict.fromkeys(name for names in self._features.values() for name in names)
        return f"<DroughtModel {self.name} {of}, from {', '.join(names)}>"

    @property
    def fitted(self) -> Fit:
        """What was fitted: each scale's estimator, calibration and outlook, and the stations with their own fits."""
        if self._fit is None:
            raise DroughtError("This model has not been fitted. Call fit(target) first.")
        return self._fit

    @property
    def scales(self) -> list[Scale]:
        """Those that it was fitted at, the shortest first."""
        return list(self.fitted.scales)

    def fit(self, target: Any, months: Any = None) -> Self:
        """Sample the features at the stations, train the estimator, and calibrate the interval and the correction.

        At each scale the estimator is trained once, and twice more on half of the months. `evaluate` does the scoring.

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
        data = self.training_data(target, months)
        data.warn_of_left_out()
        self._learn(data, fitting.learn(data))
        return self

    def training_data(self, target: Any, months: Any = None, test_from: Any = None) -> TrainingData:
        """@private The features at the stations. With `test_from`, as for `evaluate`, the rivals' are sampled too."""
        by_scale = observations.of_target(target)
        estimator = next(iter(self.fitted.scales.values())).estimator if self._estimator is None else self._estimator
        if self._estimator is None and (isinstance(estimator, Converted) or not hasattr(estimator, "fit")):
            raise DroughtError(
                f"This {self.name} model has no settings to train with, as it is gridded or was loaded from a file. "
                "Make a new model, as in DroughtModel(model.predictors, estimator)."
            )
        features = {scale: self._features.get(scale) or self._features.get(None) or [] for scale in by_scale}
        if lacking := [scale for scale, names in features.items() if not names]:
            raise DroughtError(f"The model has features for the scales {list(self._features)}, but not for {lacking}.")
        span, last_trained = None if months is None else Months.parse(months), test_from and parse_month(test_from) - 1
        return TrainingData.sample(self.predictors, estimator, features, self.options, by_scale, span, last_trained)

    def trained_on(self, data: TrainingData, fit: Fit | None = None) -> "DroughtModel":
        """@private A copy that is fitted on this data. Given the `fit` that it left before, nothing is trained."""
        model = copy.copy(self)
        model.predictors = data.first.predictors
        model._learn(data, fit or fitting.learn(data))
        return model

    def _learn(self, data: TrainingData, fit: Fit) -> None:
        target = {scale: each.observations.of_stations(fit.network.ids) for scale, each in data.sets.items()}
        self._start(fit, reports.of_target(fit, target, Reports()), data.samples)

    def at_scale(self, scale: int) -> "DroughtModel":
        """A copy that has one of the scales.

        Parameters
        ----------
        scale
            One of `scales`.

        Returns
        -------
        DroughtModel
        """
        chosen, model = self.fitted.scale_for(scale), copy.copy(self)
        model._fit = replace(self.fitted, scales={chosen: self.fitted.scales[chosen]})
        if len(self.scales) > 1:
            # A series must see that its other scales were mapped by another model.
            model._fit = replace(model._fit, id=storage.id_of(model._fit))
        model._features = {chosen: model._fit.scales[chosen].features}
        return model

    def from_gauges(self) -> "DroughtModel | None":
        """@private A copy that maps a month from the grids of the months before it, and the stations' reports of it.

        It maps on the server, has no outlook, and cannot be saved. It lacks the scales that had too few rows.
        None for a model without station correction or a standardised index, or of an earlier release.
        """
        if (fit := self.fitted.from_gauges()) is None:
            return None
        model = self._of(self.predictors, fit, self.reports, local=False)
        model._lacking_code, model._checked_against = self._lacking_code, self._checked_against
        return model

    def with_reports(self, newer: Any) -> "DroughtModel":
        """A copy that corrects its maps with newer reports of the same stations.

        Parameters
        ----------
        newer
            `Stations`, whose index is computed with the model's own fits. Their records replace the earlier ones.
            Or a target, whose values add to the earlier ones.

        Returns
        -------
        DroughtModel
        """
        fit, model = self.fitted, copy.copy(self)
        if not fit.is_validated:
            raise DroughtError("This model maps a gridded index as it is, so stations cannot correct it.")
        if not isinstance(newer, Stations):
            target = observations.of_target(newer)
            if fit.corrected_scales and fit.trained and not fit.network.defaults:
                with self.held():
                    target, _ = completing.of_target(target, self.predictors, fit.features, fit.trained, True)
            model.reports = reports.of_target(fit, target, self.reports)
            return model
        if fit.network.fits is None:
            raise DroughtError(
                "This model does not know how to make its target from records, because it learnt values of your own "
                "or was saved by release 0.7.0. Give the newer values as a target."
            )
        stations = with_defaults(newer, fit.network.defaults)
        stations = stations.checked_until(fit.network.checked_until or None, fit.network.normal_tables)
        weather = station_verdicts.weather(stations)
        with self.predictors.held(corroboration=Corroboration.of(weather, fit.stored.baselines)):
            stations = gauges.with_grid_temperature(stations, fit.network.gauges, self.predictors)
            completed = completing.of_records(fit, stations, self.predictors)
        model.reports = reports.of_records(fit, stations, weather, completed)
        return model

    def predict(
        self,
        months: Any,
        target: Any = None,
        *,
        scale: int | None = None,
        lead: int | Sequence[int] = 0,
        store: bool = False,
        screen: bool = True,
    ) -> Maps:
        """Screen the sources for some months, and return their maps. The pixels are computed when they are read.

        What is not sound is left out and logged, and so is a month for which nothing sound is left.

        Parameters
        ----------
        months
            Such as "2018-07" or "2018-01:2018-12", or a `pandas.PeriodIndex`.
        target
            Newer `Stations`, or newer values of the target, as for `with_reports`.
        scale
            By default, the shortest. With `lead`, the shortest that has such an outlook.
        lead
            The outlook so many months after each of `months`, or a list of such leads. A lead is at most 3.
            Without the source `ocean`, it assumes usual weather, and the lead must be less than the scale.
        store
            Export the maps to assets when they are first read, and read them from there. This suits a large region or
            many months. It does nothing for maps that are computed here.
        screen
            False if you have left out what `unmappable` names, and need not be told again.

        Returns
        -------
        Maps
        """
        if target is not None:
            model = self.with_reports(target)
            return model.predict(months, scale=scale, lead=lead, store=store, screen=screen)
        leads = tuple(np.unique(lead).tolist()) if np.any(lead) else ()
        if not all(isinstance(each, int) for each in leads):
            raise DroughtError(f"A lead is a whole number of months, and not {lead!r}.")
        chosen, wanted = self.fitted.scale_for(scale, leads), _listed(months)
        with self.held():
            mapper = self.mapper()
            wanted = self._screened(mapper, chosen, wanted) if screen else wanted
            indices = self.ocean_values() if leads else None
        fit, stations = self.fitted.scales[chosen], len(self.fitted.network.cells)
        about: dict[str, Any] = {}
        if chosen and leads:
            # It may read a source that the map does not.
            for run in runs(wanted):
                mapper.stack.require(run, "The month to map", to_map=True)
                mapper.stack.store_months(run)
            ahead = OutlookPrediction(mapper, chosen, wanted, leads, indices)
            backend: Backend = ahead
            about["oceans"] = ahead.oceans
            stem, load = f"outlook_{chosen}", load_of(stations * len(leads))
        else:
            backend = prediction = prediction_of(mapper, chosen, wanted)
            about["weights"] = prediction.weights
            stem, load = fit.quantity.stem, load_of(stations, fit.inline_characters)
        if not isinstance(backend, ServerBackend) and not self.local:
            log.info(f"{fit.quantity} maps locally: its model is too large for a request, or is not made of trees.")
        if store and isinstance(backend, ServerBackend):
            backend = Store(backend, stem, load)
        if not leads:
            return mapper.maps(backend, chosen, **about)
        thresholds = [[cut, cut] for cut in fit.calibration.probability_thresholds]
        outlook = mapper.maps(backend, chosen, lead=leads, thresholds=thresholds, **about)
        return outlook if np.ndim(lead) else outlook.select(lead=leads[0])

    def rain(self, months: Any = None, scale: int = 1, *, store: bool = False) -> Maps:
        """The rain in millimetres: the first source of rain, corrected by the gauges if they correct the model.

        Parameters
        ----------
        months
            Such as "2018-01:2018-12". By default, the whole record that the model has read, up to the newest month.
        scale
            Any window, in months. Its rain is the sum of its months.
        store
            As for `predict`.

        Returns
        -------
        Maps
            With the bands `rain_mm`, `normal_mm` and `percent_of_normal`.
        """
        with self.held():
            mapper = self.mapper()
        if (gridded := mapper.gridded_rain) is None:
            raise DroughtError("This model reads no source of rain in millimetres, so it cannot map the rain.")
        check_scale(scale)
        newest = gridded.stack.newest_month
        wanted = gridded.record(self.fitted.trained, newest) if months is None else Months.parse(months)
        return monthly_rain(mapper, wanted, scale, store).totals(scale).select(wanted)

    def rain_by_scale(self, months: Months, monthly: Maps | None = None, *, store: bool = False) -> dict[int, Maps]:
        """@private Of one month and of each scale, as far as there is rain. It is summed from any `monthly` maps."""
        if not (record := self.rain_record()) or not len(months := Months(months.first, min(months.last, record.last))):
            return {}
        windows = sorted({1, *filter(None, self.scales)})
        if monthly is None or monthly.months[0] > months.first:
            monthly = monthly_rain(self.mapper(), months, windows[-1], store)
        # A window may reach back before the source began.
        whole = [each for each in windows if monthly.months[0] + each - 1 <= months.last]
        return {each: monthly.totals(each).select(months) for each in whole}

    def stations_table(self, month: Any) -> pd.DataFrame:
        """What each of its stations measured in a month.

        Parameters
        ----------
        month
            Such as "2018-07".

        Returns
        -------
        pandas.DataFrame
            `rain_mm`, `normal_mm`, `percent_of_normal`, `temperature_c` and the index at each scale. A value that the
            screening doubts is left out.
        """
        return station_table(self.fitted, self.reports, parse_month(month))

    def rain_record(self, last: pd.Period | None = None) -> Months | None:
        """@private The months that `rain` maps by default, up to one. None for a model that cannot map the rain."""
        gridded = self.mapper().gridded_rain
        return gridded.record(self.fitted.trained, last or gridded.stack.newest_month) if gridded else None

    def outlook_scores(self, last: Any = None) -> pd.DataFrame:
        """Score the outlook's method on gridded SPI over the whole record, leaving one year out at a time.

        Parameters
        ----------
        last
            The record's last month. By default, the newest.

        Returns
        -------
        pandas.DataFrame
            By `scale`, `lead` and the calendar `month` that the window ends in, or "all": `r2`, and `r2_usual_weather`
            without the oceans. It is empty for a model without an outlook.
        """
        leads = {scale: self.leads(scale) for scale in self.scales if scale and self.leads(scale)}
        with self.held():
            gridded, record = self.mapper().gridded_rain, self.rain_record(last and parse_month(last))
            if not (gridded and record and leads):
                return pd.DataFrame(columns=outlook_by_year.COLUMNS)
            return outlook_by_year.scores(gridded.surveyed(record), self.ocean_values(), leads)

    def ocean_effects(self, months: pd.PeriodIndex, lead: int, scale: int | None = None) -> list[Effect]:
        """@private On an outlook from each of these months. By default, on all the rain up to its lead."""
        with self.held():
            oceans, indices = self.fitted.oceans, self.ocean_values()
        if not oceans or indices is None:
            return [Effect()] * len(months)
        return oceans.effects(indices, months, scale or lead, lead)

    def ocean_values(self) -> pd.DataFrame | None:
        """@private By month and index. None for a model that reads no oceans."""
        return ocean_indices.for_outlook(self.predictors) if self.fitted.oceans else None

    def leads(self, scale: int | None = None) -> list[int]:
        """How many months ahead `predict` can look.

        Parameters
        ----------
        scale
            By default, the shortest.

        Returns
        -------
        list of int
            Empty for a scale without an outlook.
        """
        return self.fitted.leads(self.fitted.scale_for(scale))

    def history(self, months: Any = None, scale: int | None = None) -> Maps:
        """The maps of many past months, for `Maps.events`, `Maps.ranks` and `Maps.with_history`.

        The first call exports all the scales to assets, in a task for each ten years. A model that maps here writes
        files to the connection's cache.

        Parameters
        ----------
        months
            By default, from the first that was trained on to the newest that the sources have.
        scale
            By default, the shortest.

        Returns
        -------
        Maps
            With the index, `drought_class`, `p_severe` and `dry_season`. A month whose rain is in doubt is left out.
        """
        chosen, trained, connection = self.fitted.scale_for(scale), self.fitted.trained, self.predictors.connection
        with self.held():
            self.require_the_same_features()
            stack = self.screening().stack
            first = trained.first if trained else max(source.span.first for source in stack.sources)
            span = Months(first, stack.newest_month) if months is None else Months.parse(months)
            history = History.plan(self, [span])
            tasks.require(connection, history.exports(self))
            maps = history.maps(self, chosen, connection.cache / "history")
        if maps is None:
            raise DroughtError(f"The model can map no month of {span}. `screen` says why.")
        return maps

    def screen(self, months: Any, target: Any = None) -> pd.DataFrame:
        """The screening's verdict on each source month that `predict` would read, with the stations as references.

        Parameters
        ----------
        months, target
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            As from `Predictors.screen`. `Stations.screen` gives the stations' own lines.
        """
        model = self if target is None else self.with_reports(target)
        return verdicts.by_month(model.screening().table(Months.parse(months)))

    def unmappable(self, months: Any, scale: int | None = None) -> dict[pd.Period, str]:
        """The months that `predict` would leave out, because nothing sound is left.

        Parameters
        ----------
        months, scale
            As for `predict`.

        Returns
        -------
        dict
            The reason for each.
        """
        mapper, chosen, wanted = self.mapper(), self.fitted.scale_for(scale), _listed(months)
        return mapper.without_reports(chosen, wanted) | mapper.screening(chosen).not_mapped(wanted)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the fitted model to one file, with its region, sources and stations.

        The file holds numbers and text only. An estimator that could be stored only with pickle is refused.

        Parameters
        ----------
        path
            The file, which is a zip archive. A folder that exists gets the files of that archive.
        overwrite
            Whether to replace a model that is there.
        """
        place, fit = Path(path).expanduser().resolve(), self.fitted
        folder = place if place.is_dir() else place.parent
        for taken in (place / storage.DESCRIPTION, *place.glob("spei*.safetensors")) if place.is_dir() else [place]:
            refuse_overwrite(taken, overwrite)
        description = storage.describe(fit, self.predictors, self.local, self.reports)
        description["predictors"] = stored_predictors.describe(self.predictors, fit.features, folder)
        storage.write(place, fit, description)

    @classmethod
    def load(cls, path: str | Path, connection: Connection | Predictors) -> "DroughtModel":
        """Read what `save` wrote, or the folder `model` of a study. No code from the file is run.

        Parameters
        ----------
        path
            The file or the folder.
        connection
            A `Connection`. A formula or a computed collection of your own is code, which the file does not hold. For
            a model that uses one, give the `Predictors` instead.

        Returns
        -------
        DroughtModel
            Ready to predict.
        """
        if not isinstance(connection, Connection | Predictors):
            raise DroughtError("Give a Connection, or the model's Predictors, after the path.")
        place = Path(path).expanduser().resolve()
        contents = storage.read(place)
        if isinstance(connection, Connection):
            described, folder = contents.description.get("predictors"), place if place.is_dir() else place.parent
            connection = stored_predictors.rebuilt(described, connection, folder, place, must_map=True)
            contents.description["ground"] = None
        model = cls.restored(contents, connection, place)
        model._export_lost_baselines()
        return model

    @classmethod
    def restored(
        cls, contents: storage.Contents, predictors: Predictors, where: object, lacking_code: str = ""
    ) -> "DroughtModel":
        """@private A model from its stored form, wherever that was kept. `load` and `Monitor.open` both end here.

        `lacking_code` names the user's formulas that the predictors lack. Such a model makes no new map.
        """
        if ground := contents.description["ground"]:
            # `evaluate` may have ended a default baseline early.
            predictors = predictors.before(parse_month(ground["baseline"][1]) + 1)
        stored_predictors.require_same_ground(predictors, contents.fit.grid, ground, where)
        for name in [] if lacking_code else contents.fit.features:
            predictors.vocabulary.resolve(name)
        model = cls._of(predictors, contents.fit, contents.reports, contents.description["local"])
        model._lacking_code = lacking_code
        return model

    @contextmanager
    def held(self) -> Iterator[Snapshot]:
        """@private As `Predictors.held`, with the model's stations to speak for or against a source."""
        corroboration = Corroboration.of(self.reports.weather, self.fitted.stored.baselines)
        with self.predictors.held(corroboration=corroboration) as snapshot:
            yield snapshot

    def agreement(self, last: pd.Period) -> Agreement:
        """@private Of its sources of rain with the gauges, up to a month."""
        trained = self.fitted.trained or Months.only(last)
        with self.held():
            return Agreement.of(self.predictors, self.reports.weather if self.fitted.trained else None, trained, last)

    def untested_like(self, scored: "DroughtModel") -> Self:
        """@private After a refit on more months, a scale that could not be scored stays untested."""
        fit, tested = self.fitted, scored.fitted.scales
        scales = {scale: replace(each, is_tested=tested[scale].is_tested) for scale, each in fit.scales.items()}
        self._fit = replace(fit, scales=scales)
        return self

    def widened(self, deviations: Mapping[Scale, float]) -> "DroughtModel":
        """@private A copy whose intervals allow for one more error. Its deviation is a share of the target's own."""
        fit, model, scales = self.fitted, copy.copy(self), {}
        for scale, each in fit.scales.items():
            unit = 1.0 if each.quantity.is_standardised else np.nan_to_num(self.reports.of(scale).std().mean())
            scales[scale] = replace(each, calibration=each.calibration.widened(unit * deviations[scale]))
        model._fit = replace(fit, scales=scales)
        return model

    def screening(self) -> MapScreening:
        """@private What the screening means for its maps, at all the scales together."""
        mapper = self.mapper()
        return MapScreening(mapper.snapshot, mapper.stack, self.fitted.earlier_months)

    def require_the_same_features(self, remedy: str = "Fit it again") -> None:
        """@private Stop if the features no longer have the values that the model learnt from."""
        mapper = self.mapper()
        if (check := self.fitted.drift_check) and self._checked_against is not mapper.snapshot:
            stack = replace(mapper.stack_of(check.features or self.fitted.features), lag=0)
            check.require_unchanged(mapper.snapshot, stack, f"{remedy}, or undo the change.")
            self._checked_against = mapper.snapshot

    def mapper(self) -> Mapper:
        """@private The model with what its sources hold now, from which this package computes its maps."""
        with self.held() as snapshot:
            last, state = self._mapper, (self.fitted, self.reports, snapshot)
        if last is None or (last.fit, last.reports, last.snapshot) != state or last.local != self.local:
            samples = self._samples if self._samples and self._samples.snapshot is snapshot else None
            last = Mapper(*state, self.predictors.vocabulary, self.local, samples, self._lacking_code)
        self._mapper = last
        return last

    def _screened(self, mapper: Mapper, scale: Scale, months: list[pd.Period]) -> list[pd.Period]:
        """The months that it was trained for, and for which the screening leaves something to map."""
        span, screening = Months(months[0], months[-1]), mapper.screening(scale)
        in_season = [month for month in months if month.month in self.options.calendar_months]
        if not in_season:
            raise DroughtError(f"The model is trained for some calendar months only, and {span} holds none of them.")
        self.require_the_same_features()
        screening.stack.require(span, "The month to map", to_map=True)
        what = f"The map of {self.fitted.scales[scale].quantity}"
        return screening.mappable(in_season, what, mapper.without_reports(scale, in_season))

    def _export_lost_baselines(self) -> None:
        """Where the connection lacks the model's assets, they are made again. The drift check tells if they differ."""
        fit, predictors = self.fitted, self.predictors
        if fit.drift_check is None or all(assets.describe(predictors.connection, each) for each in fit.stored.assets):
            return
        with predictors.held(corroboration=Corroboration.of(self.reports.weather, {})):
            months, features = Months.parse(fit.drift_check.months), fit.drift_check.features or fit.features
            stack = predictors.stack(months, "The period to train on", features)
        self._fit = replace(fit, stored=stack.inputs.stored)


def _listed(months: Any) -> list[pd.Period]:
    is_index = isinstance(months, pd.PeriodIndex) and len(months)
    return sorted(set(map(parse_month, months))) if is_index else list(Months.parse(months))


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
