"""A model's maps, tables, report and viewer, written to a folder. What is current there is left alone."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gee_drought.core import tables as kept_tables
from gee_drought.core import verdicts
from gee_drought.core.errors import DroughtError, NothingToMap
from gee_drought.core.files import read_cached_json, refuse_overwrite, write_csv, write_json
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log, track
from gee_drought.core.tables import Tables, stacked
from gee_drought.drought_model.history import NO_HISTORY, History
from gee_drought.drought_model.model import DroughtModel
from gee_drought.earthengine import tasks
from gee_drought.earthengine.exports import Export
from gee_drought.evaluation.evaluate import Evaluation
from gee_drought.maps import geopackage, keeping
from gee_drought.maps.exposure import Exposure, exposure_of
from gee_drought.maps.maps import Maps
from gee_drought.maps.timeline import Timeline
from gee_drought.predictors.inputs import Stored
from gee_drought.predictors.map_screening import MapScreening
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.stack import Stack
from gee_drought.report.methods import Methods, credits
from gee_drought.report.pages import PaperSection
from gee_drought.report.run_report import RunReport
from gee_drought.report.style import HouseStyle
from gee_drought.report.viewer import VIEWER, VIEWER_OF_RUN, Viewer, place_of_runs_viewer
from gee_drought.seasons.past import Past
from gee_drought.seasons.plan import TABLES as OF_PLAN
from gee_drought.seasons.plan import Plan, file_stem
from gee_drought.seasons.season import Season
from gee_drought.seasons.trigger import Trigger
from gee_drought.sources.catalog import LAND_COVER, check_land_cover
from gee_drought.stations.quality import verdicts as station_verdicts
from gee_drought.stations.quality.network import CheckedRecords

ASSET_LIST, HISTORY_LIST = "assets.json", "history.json"
AREA_TABLES = ("area_by_class", "class_change", "months_in_drought", "history", "events", "rain")
OF_A_MONTH = ("area_by_class", "exposure", "rain")
NO_SCORES = pd.DataFrame(columns=["scale", "split", "model", "role", "settings", "n", "r2", "rmse", "note"])


def write_report(
    model: DroughtModel,
    evaluation: Evaluation | None = None,
    months: Any = None,
    out: str | Path = "report",
    *,
    title: str = "Drought",
    history: bool = True,
    download: bool = True,
    exposure: Exposure | bool = True,
    land_cover: str | None = None,
    seasons: Sequence[Season] = (),
    triggers: Sequence[Trigger] = (),
    overwrite: bool = False,
) -> Path:
    """Write all that a study's run does: the maps, their outlook and history, the tables, the report and the viewer.

    The maps and the history take a few batch tasks. With `overwrite`, a second call redoes none that is current.

    Parameters
    ----------
    model
        Fitted, on a standardised index with a scale. `evaluation.model` is the one that the scores are of.
    evaluation
        From `evaluate`. A gridded model has none.
    months
        Those to map. By default, the ones that were scored, or else the last twelve.
    out
        The folder.
    title
        The name of the region or the study.
    history
        Whether to map all the months since the first that was trained on, for the ranks and the drought events.
    download
        With False, maps that the server can compute stay there, and get no NetCDF files.
    exposure, land_cover, seasons, triggers
        As for `Monitor`.
    overwrite
        Whether to replace results that the folder has.

    Returns
    -------
    pathlib.Path
        report.html.

    Examples
    --------
    >>> import gee_drought as gd
    >>> evaluation = gd.evaluate(model, target, "2017-01", months="2013:2018")  # as in the example of DroughtModel
    >>> gd.write_report(evaluation.model, evaluation, "2018-07", history=False, exposure=False).name
    'report.html'
    """
    if not isinstance(model, DroughtModel) or not isinstance(evaluation, Evaluation | None):
        raise DroughtError("Give a fitted model and its evaluation, as in write_report(result.model, result).")
    fit, folder = model.fitted, Path(out).expanduser().resolve()
    check_land_cover(land_cover)
    fit.require_standardised("A report")
    if evaluation:
        evaluation.require_to_be_of(model)
    elif fit.is_validated:
        raise DroughtError("A report shows how good the model is. Give what `evaluate` returned for it.")
    for name in ("report.html", VIEWER, "metrics.csv", "maps", "tables", "figures"):
        refuse_overwrite(folder / name, overwrite)
    with model.held():
        last_year = Months.only(model.screening().stack.newest_month).with_earlier(11)
        mapped = Months.parse(months) if months is not None else evaluation.scored if evaluation else last_year
        seen = evaluation.data.samples.months if evaluation else fit.trained or mapped
        span = Months(min(seen.first, mapped.first), max(seen.last, mapped.last))
        counted = exposure_of(exposure, model.predictors)
        plan = Plan.of(seasons, triggers)
        outputs = Outputs(model, mapped, span if history else None, folder, HouseStyle(title), counted, plan, download)
        origin = evaluation and evaluation.data.first.observations.origin
        tables = evaluation.tables if evaluation else {"metrics": NO_SCORES}
        tables = tables | input_tables(model.predictors, span, fit.earlier_months, origin.stations if origin else None)
        outputs.write_tables(tables)
        methods, no_paper = Methods(model, evaluation, span), PaperSection(None, [], False)
        return outputs.report_in_time(land_cover, lambda timeline: outputs.report(timeline, tables, methods, no_paper))


def screening_table(
    predictors: Predictors, months: Months, earlier: int, stations: CheckedRecords | None
) -> pd.DataFrame:
    """As spells. `earlier` is how many earlier months of features a map reads."""
    with predictors.held() as snapshot:
        stack = Stack(snapshot.inputs(Stored()), predictors.features)
    of_stations = [station_verdicts.table(stations, months)] if stations else []
    return verdicts.joined([MapScreening(snapshot, stack, earlier).table(months), *of_stations])


def input_tables(predictors: Predictors, months: Months, earlier: int, stations: CheckedRecords | None) -> Tables:
    zones = pd.DataFrame(predictors.region.zones_left_out.items(), columns=["zone", "reason"])
    return {"zones_left_out": zones, "screening": screening_table(predictors, months, earlier, stations)}


def stored_assets(out: Path) -> list[str] | None:
    """Those that hold the maps of the last run. None unless that was whole."""
    lists = [read_cached_json(out / "maps" / name) for name in (ASSET_LIST, HISTORY_LIST)]
    return None if None in lists else [asset for each in lists for asset in (each or {}).get("assets", [])]


class Written(NamedTuple):
    """By scale, in their files or on the server."""

    maps: dict[int, Maps]
    outlooks: dict[int, Maps]
    rain: dict[int, Maps]


class Planned(NamedTuple):
    """Maps of which no pixel has been computed yet."""

    months: Months | None
    """None for those of the run."""
    maps: Written
    seasons: dict[str, Maps]
    """By the stem of their file."""

    @property
    def exports(self) -> list[Export]:
        return keeping.exports_of(maps for by_scale in self.maps for maps in by_scale.values())


@dataclass(frozen=True)
class Outputs:
    model: DroughtModel
    months: Months
    history_months: Months | None
    out: Path
    style: HouseStyle
    exposure: Exposure | None
    plan: Plan = Plan()
    download: bool = True

    def _past(self) -> Past:
        return Past(self.model, self.months.last)

    def predicted(self, months: Months, *, store: bool = False) -> dict[int, Maps]:
        """Of each scale for which the screening leaves something to map. It stops only if there is none."""
        found, refusals = {}, []
        for scale in filter(None, self.model.scales):
            try:
                found[scale] = self.model.predict(months, scale=scale, store=store)
            except NothingToMap as refusal:
                refusals.append(refusal)
        if not found:
            raise refusals[0]
        for each in refusals:
            log.warning(str(each))
        return found

    def maps(self, months: Months | None = None, *, download: bool = False) -> Written:
        """Its own months, or others in files of their own. `download` asks for files where it would do without."""
        return self._written(self._planned(months), download or self.download)

    def _planned(self, months: Months | None) -> Planned:
        model, is_own = self.model, months is None
        self.plan.require_of(model)
        self.remove_dropped()
        # A few months are quicker to ask for directly than through an export.
        by_scale = self.predicted(months or self.months, store=is_own)
        outlooks = {
            scale: model.predict(pd.PeriodIndex(maps.months), scale=scale, lead=leads, store=is_own, screen=False)
            for scale, maps in by_scale.items()
            if (leads := model.leads(scale))
        }
        record = self._past().rain if self.plan and is_own else None
        rain = model.rain_by_scale(months or self.months, record, store=is_own)
        # The record of rain keeps assets of its own, which the seasons read again and again.
        keeping.share_assets([*by_scale.values(), *outlooks.values(), *(() if record else rain.values())])
        for maps in (*by_scale.values(), *outlooks.values(), *rain.values()):
            maps.about = replace(maps.about, title=f"{maps.about.quantity} for {self.style.name}")
        seasons = {file_stem(season): season.maps(record) for season in self.plan.seasons} if record else {}
        return Planned(months, Written(by_scale, outlooks, rain), seasons)

    def _written(self, planned: Planned, download: bool) -> Written:
        folder, months, stems = self.out / "maps", planned.months, (self.model.fitted.index, "outlook", "rain")
        ending = ".nc" if months is None else f"_{months}.nc".replace(" to ", "_")
        named = product(stems, {1, *self.model.scales})
        paths = {(stem, scale): folder / f"{stem}_{scale}{ending}" for stem, scale in named}
        kinds = dict(zip(stems, planned.maps, strict=True))
        wanted = {paths[stem, scale]: maps for stem, by_scale in kinds.items() for scale, maps in by_scale.items()}
        wanted |= {folder / f"{stem}.nc": maps for stem, maps in planned.seasons.items()}
        # The server cannot keep the maps of a model that maps locally.
        local = {paths[stems[0], scale] for scale, maps in planned.maps.maps.items() if not maps.is_on_server}
        in_files = {
            path: maps for path, maps in wanted.items() if download or path in local or keeping.is_in_file(path, maps)
        }
        # An earlier file that is not written again would pass for this run's.
        for path in {*paths.values(), *(folder.glob("season_*.nc") if months is None else ())} - in_files.keys():
            if keeping.kept_index(path):
                log.info(f"Removing {path}, as it is out of date.")
                path.unlink()
        kept = wanted | keeping.in_files(in_files)
        if months is None:
            write_json(folder / ASSET_LIST, {"assets": [export.target for export in planned.exports]})
        return Written(*({scale: kept[paths[stem, scale]] for scale in by_scale} for stem, by_scale in kinds.items()))

    def remove_dropped(self) -> None:
        """Remove our maps and outlooks of what the model no longer has."""
        index, scales = self.model.fitted.index, self.model.scales
        wanted = {f"{stem}_{scale}" for scale in scales for stem in (index, "standing", "rain")} | {"rain_1"}
        outlooks = {f"outlook_{scale}" for scale in scales if self.model.leads(scale)}
        for path in (self.out / "maps").glob("*.nc"):
            name = re.fullmatch(r"((?:spei|spi|outlook|standing|rain)_\d+)(_\d{4}-\d\d){0,2}", path.stem)
            if not name or name[1] in wanted or not (kept := keeping.kept_index(path)):
                continue
            if name[1] not in outlooks or kept != index:
                log.info(f"Removing {path}, as the model no longer maps that.")
                path.unlink()

    def histories(self) -> Mapping[Any, Maps | None]:
        """By scale. They are made if they are not there."""
        history, batch = self._start_history()
        batch.require()
        return self._maps_of(history)

    def _start_history(self) -> tuple[History, tasks.Batch]:
        history = History.plan(self.model, [self.history_months]) if self.history_months else NO_HISTORY
        return history, tasks.start(self.model.predictors.connection, history.exports(self.model))

    def _maps_of(self, history: History) -> Mapping[Any, Maps | None]:
        model, folder = self.model, self.out / "maps"
        write_json(folder / HISTORY_LIST, {"assets": history.assets(model.predictors.connection.asset_root)})
        history.remove_other_files(folder / "history")
        return {scale: history.maps(model, scale, folder / "history") for scale in model.scales}

    def timeline(self, land_cover: str | None) -> Timeline:
        return self._timeline(self.maps(), self.histories(), land_cover)

    def report_in_time(self, land_cover: str | None, write: Callable[[Timeline], Path]) -> Path:
        """If the history is slow or fails, the report is first written from the maps alone."""
        planned, counts = self._planned(None), self.exposure.exports if self.exposure else []
        # All the tasks start at once. Those that every report needs go first, so as not to queue behind the history.
        needed = tasks.start(self.model.predictors.connection, [*planned.exports, *counts])
        try:
            started = self._start_history()
        except DroughtError:
            # The second try, below, says what is wrong once there are maps to show.
            started = None
        needed.require()
        written = self._written(planned, self.download)

        @cache
        def without_history() -> str:
            path = write(replace(self._timeline(written, {}, land_cover), awaits_history=True))
            return f"{path} has the maps. Its droughts, ranks and outlook's range rest on {self.months} alone."

        try:
            history, batch = started or self._start_history()
            batch.require(meanwhile=lambda: log.info(without_history()))
            histories = self._maps_of(history)
        except DroughtError as error:
            raise DroughtError(f"The history is not there yet. {error}\n{without_history()}") from None
        return write(self._timeline(written, histories, land_cover))

    def _timeline(self, written: Written, histories: Mapping[Any, Maps | None], land_cover: str | None) -> Timeline:
        maps = {scale: each.with_history(histories.get(scale)) for scale, each in written.maps.items()}
        latest = max(each.months[-1] for each in maps.values())
        # The pages show the newest month, so they do without the outlook of a scale that has no map of that.
        outlooks = {scale: each for scale, each in written.outlooks.items() if latest in each.months}
        last = max(each.record.months[-1] for each in maps.values())
        return Timeline(maps, last, land_cover, outlooks, written.rain)

    def write_tables(self, tables: Tables) -> None:
        for name, table in tables.items():
            write_csv(self.out / ("metrics.csv" if name == "metrics" else f"tables/{name}.csv"), table)

    def areas(self, timeline: Timeline) -> Tables:
        """They are summed only if the maps or the zones have changed, and are written as tables."""
        exposure, cover, zones = self.exposure, timeline.land_cover, timeline.region.zones_key
        maps = [(keeping.key_of(each), keeping.key_of(each.record)) for each in timeline.maps.values()]
        rain = list(map(keeping.key_of, timeline.rain.values()))
        key = fingerprint(maps, rain, zones, [export.target for export in exposure.exports] if exposure else [])
        self._remove_outdated_areas(key)
        tables = (
            kept_tables.kept_tables(
                self.out / "maps" / f"areas-{cover or 'all'}.json", key, partial(self._summed, timeline)
            )
            | timeline.tables
        )
        # People and hectares are counted on all land.
        self.write_tables(
            {f"{name}_{cover}" if cover and name != "exposure" else name: each for name, each in tables.items()}
        )
        if "exposure" not in tables:
            (self.out / "tables/exposure.csv").unlink(missing_ok=True)
        return tables

    def _summed(self, timeline: Timeline) -> Tables:
        exposure, cover, by_scale = self.exposure, timeline.land_cover, {}
        for scale, maps in track(timeline.maps.items(), "Summing areas"):
            by_scale[scale] = maps.area_tables(cover) | ({"exposure": exposure.table(maps)} if exposure else {})
        return stacked(by_scale) | stacked(
            {each: {"rain": maps.rain_table(cover)} for each, maps in timeline.rain.items()}
        )

    def export_zones(self, path: Path, months: Months, land_cover: str | None) -> None:
        """The zones with their drought and their rain in any months, which need no files and no history."""
        timeline = Timeline(self.predicted(months), months.last, land_cover, rain=self.model.rain_by_scale(months))
        self._write_zones(path, timeline, self._summed(timeline) | timeline.tables)

    def _write_zones(self, path: Path, timeline: Timeline, tables: Tables) -> None:
        def of_scale(scale: int, *names: str) -> Tables:
            found = {name: tables[name] for name in names if name in tables}
            return {name: table[table["scale"] == scale].drop(columns="scale") for name, table in found.items()}

        figures = {}
        for scale, maps in timeline.maps.items():
            own = of_scale(scale, "area_by_class", "history", "exposure")
            figures[maps.about.quantity.stem] = geopackage.drought_figures(own)
        for scale, maps in timeline.rain.items():
            figures[maps.about.quantity.stem] = of_scale(scale, "rain")["rain"]
        for maps in timeline.outlooks.values():
            figures |= maps.select(maps.months[-1]).zone_figures(timeline.land_cover)
        for season in self.plan.seasons if "seasons" in tables else ():
            if len(years := tables["seasons"][tables["seasons"]["season"] == season.name]):
                figures[file_stem(season)] = years
        geopackage.write(path, timeline.region, figures)

    def of_weather(self, latest: pd.Period) -> Tables:
        """The tables of the stations' newest month, the outlook's record, the seasons and the triggers."""
        model = self.model
        with model.held():
            tables = self.plan.tables(self._past())
            tables |= {"stations": model.stations_table(latest), "outlook_by_year": model.outlook_scores(latest)}
        tables = {name: table for name, table in tables.items() if len(table)}
        for name in {"stations", "outlook_by_year", *OF_PLAN} - tables.keys():
            (self.out / f"tables/{name}.csv").unlink(missing_ok=True)
        self.write_tables(tables)
        return tables

    def report(self, timeline: Timeline, tables: Tables, methods: Methods, paper: PaperSection) -> Path:
        """report.html, with the viewer and each cell's standing in the newest month."""
        areas, latest = self.areas(timeline), max(each.months[-1] for each in timeline.maps.values())
        shown = {scale: maps for scale, maps in timeline.maps.items() if latest in maps.months}
        ranks = {scale: maps.ranks(latest) for scale, maps in shown.items()}
        for scale, each in ranks.items():
            keeping.write(self.out / f"maps/standing_{scale}.nc", each)
        credited = credits(self.model, timeline.land_cover, self.exposure)
        (self.out / VIEWER_OF_RUN).unlink(missing_ok=True)
        tables = tables | areas | self.of_weather(latest)
        newest = {name: areas[name][areas[name]["month"] == str(latest)] for name in OF_A_MONTH if name in areas}
        newest = tables | newest | timeline.outlook_table(latest)
        viewer = Viewer(self.style, timeline, latest, newest, self.plan.triggers, credited)
        viewer.write(place_of_runs_viewer(self.out))
        self._write_zones(self.out / "tables/zones.gpkg", timeline, tables)
        report = RunReport(self.style.name, shown, timeline, ranks, tables, methods, paper, credited)
        return report.write(self.out)

    def _remove_outdated_areas(self, key: str) -> None:
        """The tables of each land cover stay only as long as the maps and zones that they were summed from."""
        for cover in ("all", *LAND_COVER):
            stored = self.out / "maps" / f"areas-{cover}.json"
            if stored.exists() and kept_tables.load_tables(stored, key) is None:
                ending = "" if cover == "all" else f"_{cover}"
                for name in AREA_TABLES:
                    (self.out / "tables" / f"{name}{ending}.csv").unlink(missing_ok=True)
                stored.unlink()
