"""`Study`: a study file and the folder of its results."""

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from filelock import FileLock

from gee_drought.core import verdicts
from gee_drought.core.errors import DroughtError
from gee_drought.core.files import explained, refuse_overwrite
from gee_drought.core.months import Months, parse_month
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log
from gee_drought.core.tables import Tables
from gee_drought.earthengine import tasks
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.tasks import Outcome
from gee_drought.sources.listing import inspect
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.study import choices, config, folder
from gee_drought.study.connecting import connect, region_of

# What does the work is imported when there is work to do, so that a run with nothing to do ends at once.
if TYPE_CHECKING:
    import ee
    import xarray as xr

    from gee_drought.drought_model.model import DroughtModel
    from gee_drought.earthengine.region import Region
    from gee_drought.maps.maps import Maps
    from gee_drought.monitoring.job import MonthlyResult
    from gee_drought.monitoring.monitor import Monitor
    from gee_drought.predictors.predictors import Predictors
    from gee_drought.sources.stored_months import Storing
    from gee_drought.stations import Stations
    from gee_drought.study.building import Builder
    from gee_drought.study.run import Run


class Study:
    """A study file, and the folder of its results.

    A step runs the steps before it, and redoes none that is current. Months are given as "2011-08", or as a range
    "2011-01:2011-12". `connection`, `region`, `predictors`, `stations`, `target`, `model`, `maps`, `series` and
    `monitor` give the objects that the file describes.

    Parameters
    ----------
    study
        A study file, or its tables as a dictionary.
    out
        The folder for the results.
    """

    def __init__(self, study: str | Path | dict[str, Any], out: str | Path = "out") -> None:
        self._file = None if isinstance(study, dict) else Path(study).resolve()
        self.config = config.from_tables(study) if isinstance(study, dict) else config.load(Path(study))
        choices.check_names(self.config)
        self.out = Path(out).resolve()
        self._connection: Connection | None = None
        self._listed: dict[str, ResolvedSource] = {}
        self._inputs = ""
        self._settled: config.Config | None = None
        self._run: Run | None = None

    @classmethod
    def demo(cls, recipe: str = "monitor", out: str | Path | None = None) -> "Study":
        """A study of a generated world, which needs no account.

        Parameters
        ----------
        recipe
            See `gee-drought list recipes`.
        out
            By default, `demo-out/<recipe>`.

        Returns
        -------
        Study
        """
        from gee_drought.study.demo import write_demo

        results = Path(out or f"demo-out/{recipe}")
        return cls(write_demo(results / "generated-input", recipe), results)

    @property
    def id(self) -> str:
        """What its folder and its series know it by. A dictionary has none, unless it states one."""
        return folder.study_id(self.config, self.out, self._file)

    @property
    def connection(self) -> Connection:
        """The connection of [engine]."""
        if self._connection is None:
            self._connection = connect(self.config, self.out)
        return self._connection

    @property
    def region(self) -> "Region":
        """The region of [region]."""
        self._follow_file()
        return self._new_builder().region

    @property
    def predictors(self) -> "Predictors":
        """The sources, with the features of all the scales."""
        with self._current() as run:
            return run.builder.predictors

    @property
    def stations(self) -> "Stations":
        """The checked records of [stations]."""
        with self._current() as run:
            return run.builder.stations

    @property
    def monitor(self) -> "Monitor":
        """What the study has published, with today's reports of its stations."""
        from gee_drought.study import series

        self._follow_file()
        return series.monitor(self._new_builder("none"))

    def target(self, scale: int | Sequence[int] | None = None) -> "xr.DataArray":
        """The station index that the study's model learns.

        Parameters
        ----------
        scale
            One, or a list of them. By default, the shortest.

        Returns
        -------
        xarray.DataArray
            By `time` and `station`.
        """
        with self._current() as run:
            return run.target(scale)

    def model(self, scale: int | None = None) -> "DroughtModel":
        """The trained model.

        Parameters
        ----------
        scale
            One of its scales alone. By default it has all, and predicts the shortest unless it is told another.

        Returns
        -------
        DroughtModel
        """
        with self._command("model") as run:
            model = run.trained.model
            return copy.copy(model) if scale is None else model.at_scale(self.config.scale(scale))

    def maps(self, scale: int | None = None) -> "Maps":
        """The maps of [maps]. Their files are written if they are not current, unless `download` is false.

        Parameters
        ----------
        scale
            By default, the shortest.

        Returns
        -------
        Maps
        """
        with self._command("maps") as run:
            chosen = self.config.scale(scale)
            # Predicting a scale that has no map says why.
            maps = run.outputs.maps().maps.get(chosen) or run.predict(None, chosen)
        return maps.with_history(partial(self._history, chosen, self._inputs))

    def outlook(self, scale: int | None = None) -> "xr.Dataset":
        """The outlook from each month of [maps]. Its file is written as for `maps`.

        Parameters
        ----------
        scale
            By default, the shortest that has one.

        Returns
        -------
        xarray.Dataset
            The index and the three probabilities by `time` (the last observed month), `lead`, `y` and `x`.
        """
        with self._command("outlook") as run:
            return run.outlook(scale)

    def series(self, scale: int | None = None) -> "Maps":
        """The maps that `monthly` has issued.

        Parameters
        ----------
        scale
            By default, the shortest.

        Returns
        -------
        Maps
        """
        self._follow_file()
        chosen = self.config.scale(scale)
        return self.monitor.series(chosen)

    def indices(self) -> pd.DataFrame:
        """The stations' own indices.

        Returns
        -------
        pandas.DataFrame
            PET, SPEI and SPI by station and month.
        """
        with self._current() as run:
            return run.builder.origin.indices.table()

    def screen(self, months: Any = None) -> pd.DataFrame:
        """The screening's verdict on each month of each source and station. It needs no training.

        Parameters
        ----------
        months
            By default, those of [period] and [maps]. A source's earlier months that their features read are included.

        Returns
        -------
        pandas.DataFrame
            `kind`, `input`, `variable` and `month`, with the `state` (sound, doubted, set aside or missing) and the
            `reason`.
        """
        with self._current() as run:
            return verdicts.by_month(run.screening(months))

    def feature(self, name: str, month: Any) -> "ee.Image":
        """One feature. It needs no stations.

        Parameters
        ----------
        name
            See `gee-drought list features`.
        month
            One month.

        Returns
        -------
        ee.Image
            Dated, with the feature and a band `filled`.
        """
        with self._command("feature") as run:
            return run.builder.predictors_for([name]).image(month, [name])

    def sample(self) -> "xr.Dataset":
        """Store the sources' months and the baselines, and pull the features at the stations.

        Returns
        -------
        xarray.Dataset
            Features and SPEI by month and station.
        """
        from gee_drought.study import sample_tables

        with self._command("sample") as run:
            return sample_tables.dataset(run.builder)

    def train(self) -> pd.DataFrame:
        """Fit the model and score it.

        Returns
        -------
        pandas.DataFrame
            Its scores beside its rivals'.
        """
        self._run = None  # As in `_report`.
        with self._command("train") as run:
            return run.train()["metrics"]

    def scores(self) -> pd.DataFrame:
        """The scores, after training if that is needed.

        Returns
        -------
        pandas.DataFrame
            The lines of metrics.csv.
        """
        self._follow_file()
        self._follow_inputs()
        finished = folder.finished_scores(self.out, self._run_key)
        return self.tables()["metrics"] if finished is None else finished

    def tables(self) -> Tables:
        """Every table of scores, analyses and data quality.

        Returns
        -------
        dict of pandas.DataFrame
            By name.
        """
        with self._current() as run:
            if run.is_trained:
                return run.tables()
        with self._command("train") as run:
            return run.train()

    def compare(self, models: Sequence[str] = (), splits: Sequence[str] = (), published: bool = False) -> pd.DataFrame:
        """Score other models on the same rows.

        Parameters
        ----------
        models
            Their names. By default, all.
        splits
            Splits beside the headline one.
        published
            Whether to use the recipe's published settings, which can take hours.

        Returns
        -------
        pandas.DataFrame
            All the scores so far.
        """
        with self._command("compare") as run:
            return run.compare(models, splits, published)["metrics"]

    def map(self, months: Any = None) -> "dict[int, xr.Dataset]":
        """Write the maps as NetCDF.

        Parameters
        ----------
        months
            By default, those of [maps]. Others go to files of their own.

        Returns
        -------
        dict of xarray.Dataset
            By scale, opened lazily.
        """
        with self._command("map") as run:
            written = run.outputs.maps(None if months is None else Months.parse(months), download=True)
            return {scale: maps.to_xarray() for scale, maps in written.maps.items()}

    def image(self, month: Any, scale: int | None = None) -> "ee.Image":
        """A month's finished map.

        Parameters
        ----------
        month
            One month.
        scale
            By default, the shortest.

        Returns
        -------
        ee.Image
            Dated, with the bands of `Maps`.
        """
        with self._command("image") as run:
            maps = run.predict(parse_month(month), scale)
            if not maps.is_on_server:
                raise DroughtError("This model maps locally, so it has no ee.Image. Use Study.map(month).")
            return maps.image(month)

    def areas(self, land_cover: str | None = None) -> Tables:
        """Sum the area in drought, and write the tables.

        Parameters
        ----------
        land_cover
            Count only this class, such as "cropland".

        Returns
        -------
        dict of pandas.DataFrame
            Area by class, class change, months in drought, the history, the drought events and any exposure.
        """
        with self._command("areas") as run:
            return run.areas(land_cover)

    def report(self) -> Path:
        """Write report.html and viewer.html, after all the steps that they show.

        Returns
        -------
        pathlib.Path
        """
        return self._report("report")

    def run(self) -> Path:
        """Sample, train, map and report.

        Returns
        -------
        pathlib.Path
            The report.
        """
        return self._report("run")

    def publish(
        self, *, force: bool = False, take_over: bool = False, refit: bool | None = None, dry_run: bool = False
    ) -> str:
        """Store all that `monthly` needs as assets. A new model is first compared with the current one.

        A series keeps its years of normal, unless the study states others.

        Parameters
        ----------
        force, dry_run
            As for `Monitor.publish`.
        take_over
            Continue a series that another study file of the same name, region and stations began.
        refit
            Publish the model fitted on all the years of [period], the scored ones too. By default, a series that was
            refitted stays refitted, and any other gets the model that was trained up to `train_end`.

        Returns
        -------
        str
            The id of the collection that `monthly` will fill.
        """
        from gee_drought.study import series

        with self._command("publish") as run:
            # The series may turn out to have other years of normal than this run was made with.
            self._run = None
            return series.publish(run, force=force, take_over=take_over, refit=refit, dry_run=dry_run)

    def monthly(
        self,
        months: Any = None,
        *,
        refresh: bool = True,
        reissue: bool = False,
        dry_run: bool = False,
        wait: bool = True,
        bulletin: bool = False,
    ) -> "MonthlyResult":
        """Make the maps that the series lacks, and correct those that it has.

        Parameters
        ----------
        months, refresh, reissue, dry_run, wait, bulletin
            As for `Monitor.update`.

        Returns
        -------
        MonthlyResult
        """
        from gee_drought.study import series

        switches = {"refresh": refresh, "reissue": reissue, "dry_run": dry_run, "wait": wait, "bulletin": bulletin}
        with self._in_folder("monthly"):
            builder = self._new_builder("none" if dry_run else "months", fresh_since=time.time())
            if self.config.stations and self.config.stations.source:
                self._run = None
            return series.monthly(builder, months, **switches)

    def export(
        self, what: str, to: str | Path, months: Any = None, *, overwrite: bool = False, wait: bool = True
    ) -> list[Outcome]:
        """Export or download.

        Parameters
        ----------
        what
            "map", "samples" or the name of a feature.
        to
            A local path, `projects/P/assets/NAME`, `gs://BUCKET/NAME` or `drive://FOLDER`. Maps can go to a
            `.nc` file. With several scales each gets its own, as `maps_spei_3.nc` for `maps.nc`. A `.gpkg` file
            gets the zones with their figures.
        months
            By default, those of [maps].
        overwrite
            Whether to replace what is there. A QGIS style that you have edited stays either way.
        wait
            Whether to wait for the export tasks.

        Returns
        -------
        list of Outcome
            Each with its `target` and `state`.
        """
        with self._command("export") as run:
            return run.export(what, str(to).rstrip("/"), months, overwrite=overwrite, wait=wait)

    def tasks(self, *, wait: bool = False, cancel: bool = False) -> pd.DataFrame:
        """This study's export tasks.

        Parameters
        ----------
        wait, cancel
            First wait for the unfinished ones, or cancel them.

        Returns
        -------
        pandas.DataFrame
            Newest first.
        """
        if wait or cancel:
            tasks.settle(self.connection, tasks.cancel if cancel else tasks.wait)
        return tasks.table(self.connection)

    def assets(self, *, sole_user: bool = False) -> pd.DataFrame:
        """The assets under this study's root.

        Parameters
        ----------
        sole_user
            Whether you are sure that no saved model and no other study uses the root. Only then do old baselines,
            which a revised source cannot give again, and the months of other grids count as unused. What may belong
            to a run is kept either way, unless the study's folder holds that run.

        Returns
        -------
        pandas.DataFrame
            Each `asset` with its size in `bytes`, what it is `used_by`, and whether it is `unused`.
        """
        from gee_drought.study import assets as study_assets

        self._follow_file()
        return study_assets.table(self._new_builder("none"), sole_user)

    def remove_unused_assets(self, only: Sequence[str] | None = None, *, sole_user: bool = False) -> pd.DataFrame:
        """Remove what `assets` shows as unused. That is never a map of a series, nor what a publication needs.

        Parameters
        ----------
        only
            Remove none but these, such as those that you have looked at.
        sole_user
            As for `assets`.

        Returns
        -------
        pandas.DataFrame
            The lines of `assets` that were removed.
        """
        from gee_drought.study.assets import remove_unused

        # A command that is at work in the folder has assets that nothing names yet.
        with FileLock(self.out / ".lock") if self.out.is_dir() else nullcontext():
            self._follow_file()
            chosen = [only] if isinstance(only, str) else only
            return remove_unused(self._new_builder("none"), chosen, sole_user)

    def check(self, *, write: bool = False, report: str | Path | None = None, overwrite: bool = False) -> pd.DataFrame:
        """Whether this study will work on this account, and what it will cost. Each heavy step is tried once, small.

        Parameters
        ----------
        write
            Also store a few tiny assets, in three tasks, and remove them. Without this, no asset is written.
        report
            A file for what to attach to a bug report. It holds no credential.
        overwrite
            Whether to replace that file.

        Returns
        -------
        pandas.DataFrame
            Each `check`, with its `result` and `detail`.
        """
        from gee_drought.study import bug_report
        from gee_drought.study.check import check

        path = None if report is None else Path(report).expanduser()
        if path:
            refuse_overwrite(path, overwrite)
        with bug_report.of_any_error(path, "study file"):
            self._follow_file()
        with bug_report.of_any_error(path, "check", self.config):
            return check(self.config, self.id, write=write, report=path)

    def explore(
        self,
        months: Any = None,
        scale: int | None = None,
        *,
        features: Sequence[str] = (),
        versus: Any = None,
        model: bool = True,
        zone: str | None = None,
    ) -> Any:
        """An interactive map of the drought, its chances, the rain and the outlook. It needs the `notebook` extra.

        Parameters
        ----------
        months
            A range gets a slider. By default, those of [maps].
        scale
            By default, the shortest.
        features
            Features to offer as layers too.
        versus
            A second month, to show behind a divider.
        model
            With False it shows `features` alone, and needs neither stations nor training.
        zone
            The name of a zone. The map opens on it, and veils the rest.

        Returns
        -------
        geemap.Map
        """
        with self._command("explore") as run:
            if model:
                return run.explore(months, scale, features, versus=versus, zone=zone)
            return run.explore_features(months, features, versus=versus, zone=zone)

    def _history(self, scale: int, inputs: str) -> "Maps | None":
        """That of maps which were made from these `inputs`."""
        with self._command("areas") as run:
            if inputs != self._inputs:
                raise DroughtError(
                    "The study or its inputs have changed since these maps were made, so its history no longer "
                    "belongs to them. Take them again with study.maps(), or without a history with Maps.open."
                )
            return run.outputs.histories()[scale]

    def _report(self, command: str) -> Path:
        with self._in_folder(command):
            self._follow_inputs()
            if folder.finished_scores(self.out, self._run_key) is not None:
                log.info("Nothing has changed since the last run.")
                return self.out / "report.html"
            # Another program may have changed the folder, so what was trained is checked against it again.
            self._run = None
            with self._holding_sources() as run:
                path = run.report()
                if not self.config.stations or run.builder.raw_records.is_complete:
                    folder.note_finished(self.out, self._run_key, run.tables()["metrics"])
            return path

    @property
    def _run_key(self) -> str:
        """Public stations are fetched during a run, so they are not among the `_inputs` that it began with."""
        return self._inputs + folder.public_stations_key(self.config)

    @contextmanager
    def _command(self, name: str) -> Iterator["Run"]:
        """For a step that writes to the folder."""
        with self._in_folder(name):
            self._follow_inputs()
            with self._holding_sources() as run:
                yield run

    @contextmanager
    def _current(self) -> Iterator["Run"]:
        """For a step that writes nothing of its own."""
        self._follow_file()
        self._follow_inputs()
        with self._holding_sources() as run:
            yield run

    @contextmanager
    def _in_folder(self, command: str) -> Iterator[None]:
        """Take the folder, and record the command in run.json if it succeeds."""
        if self.out.exists() and not self.out.is_dir():
            raise DroughtError(f"{self.out} is a file. Give a folder for the results.")
        try:
            # A second job on the same folder waits its turn, and then finds the work done.
            with FileLock(self.out / ".lock"):
                self._follow_file()
                folder.claim(self.config, self.out, self._file)
                folder.tidy(self.out)
                connection = self.connection
                connection.requests = connection.exports_started = 0
                connection.eecu_seconds.clear()
                yield
                folder.note(self._settled or self.config, self.out, command, connection)
        except OSError as error:
            raise explained(error, error.filename or self.out) from None

    @contextmanager
    def _holding_sources(self) -> Iterator["Run"]:
        from gee_drought.study.run import Run

        if self._run is None:
            self._run = Run(self._new_builder())
        with self._run.builder.predictors.held(self._listed):
            yield self._run

    def _new_builder(self, storing: "Storing" = "years", fresh_since: float | None = None) -> "Builder":
        from gee_drought.study.building import Builder

        return Builder(self.config, self.connection, self.out, self.id, storing=storing, fresh_since=fresh_since)

    def _follow_file(self) -> None:
        latest = config.load(self._file) if self._file and self._file.exists() else self.config
        if latest != self.config:
            choices.check_names(latest)
            if (latest.engine, latest.name) != (self.config.engine, self.config.name):
                self._connection = None
            self.config, self._settled = latest, None

    def _follow_inputs(self) -> None:
        """Forget what was worked out from settings, records, outlines or sources that have changed since."""
        files = {str(path): digest for path, digest in folder.input_digests(self.config).items()}
        self._settled = choices.with_settled_sources(self.config, lambda: region_of(self.config, self.connection))
        self._listed = inspect(self.connection, self._settled.source_objects)
        assets = folder.assets_key(self.connection, self.config, self._listed)
        # Some keys mean something else when the recipe supplies them.
        stated = [sorted(self.config.stated(table)) for table in ("period", "sources", "model")]
        inputs = fingerprint(self.config.model_dump(), stated, files, assets)
        if inputs != self._inputs:
            self._inputs, self._run = inputs, None
