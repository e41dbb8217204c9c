"""`Monitor`: a published model and its monthly series."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.months import Months, parse_month
from gee_drought.core.naming import slug
from gee_drought.core.progress import log
from gee_drought.core.quantity import Quantity, Scale
from gee_drought.drought_model import stored_predictors
from gee_drought.drought_model.model import DroughtModel
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.region import WHOLE_REGION
from gee_drought.evaluation.evaluate import Evaluation
from gee_drought.maps.exposure import Exposure, exposure_of
from gee_drought.maps.maps import Maps
from gee_drought.monitoring import publishing
from gee_drought.monitoring.bulletin import Bulletin, Bulletins
from gee_drought.monitoring.finality import Reporting
from gee_drought.monitoring.history_file import HistoryFile
from gee_drought.monitoring.job import MonthlyResult, Update
from gee_drought.monitoring.publication import Publication, all_series, of_region
from gee_drought.monitoring.seasons import STATUS_FILE, SeasonTables
from gee_drought.monitoring.series import Series
from gee_drought.predictors.predictors import Predictors
from gee_drought.report.options import checked_comments, checked_language, checked_title, checked_zones
from gee_drought.report.style import HouseStyle
from gee_drought.report.viewer import VIEWER
from gee_drought.seasons.plan import Plan
from gee_drought.seasons.season import Season
from gee_drought.seasons.trigger import Trigger
from gee_drought.sources.catalog import check_land_cover


class Monitor:
    """A model that is stored in Earth Engine, with its series of monthly maps and their bulletins.

    Make one with `Monitor.publish`, and find it again with `Monitor.open`. Both take the options below, which
    are not stored with the series.

    Parameters
    ----------
    publication, predictors
        What was published, and what it maps from.
    region_name
        What the pages call the region. By default, the name that it was published under.
    out
        The folder for the bulletins, the screening's tables and the maps of a model that maps locally. By default
        it is `monitor-<name>`.
    title, logo, main_scale, wording, comments
        Of the bulletin: its title, a picture file, the scale that it leads with, a file of its sentences in another
        language, and a text for each of some months.
    language
        Of the bulletin and the viewer: "en", or the machine translations "es", "fr" and "zh".
    zones
        The names of those that get a bulletin of their own, or True for all.
    pdf
        Whether each bulletin is also written as a PDF. That needs the extra `pdf`.
    exposure
        An `Exposure` for the bulletins, or False for none. By default, what the catalog and the sources allow.
    land_cover
        The bulletins count only this class, such as "cropland".
    outlook
        False issues maps without their outlook.
    early
        False makes no early maps, and reads no preliminary data.
    seasons, triggers
        Lists of `Season` and of `Trigger`, for the bulletins. `update` writes how the triggers stand to triggers.json.
    usual_stations
        A map is provisional until three quarters of this number have reported. By default, it is counted.

    Attributes
    ----------
    model : DroughtModel
        With the stations' newest reports.
    collection : str
        The id of the series.

    Examples
    --------
    >>> import gee_drought as gd
    >>> evaluation = gd.evaluate(model, target, "2017-01", months="2013:2018")  # as in the example of DroughtModel
    >>> monitor = gd.Monitor.publish("demo", evaluation.model, evaluation, history=False, exposure=False)
    >>> list(monitor.update(stations, "2018-06:2018-07").outcomes)
    ['2018-06', '2018-07']
    >>> gd.Monitor.open(connection, "demo").series(3)
    <Maps of SPEI-3, 2018-06 to 2018-07, on the server>
    """

    def __init__(
        self,
        publication: Publication,
        predictors: Predictors | Connection,
        *,
        out: str | Path | None = None,
        region_name: str | None = None,
        title: str | None = None,
        logo: str | Path | None = None,
        main_scale: int | None = None,
        wording: str | Path | None = None,
        comments: Mapping[Any, str] | None = None,
        language: str | None = None,
        zones: Sequence[str] | bool = False,
        pdf: bool = False,
        exposure: Exposure | bool = True,
        land_cover: str | None = None,
        outlook: bool = True,
        early: bool = True,
        seasons: Sequence[Season] = (),
        triggers: Sequence[Trigger] = (),
        usual_stations: int | None = None,
    ) -> None:
        check_land_cover(land_cover)
        if usual_stations is not None and usual_stations < 1:
            raise DroughtError(f"usual_stations is a number from 1 up, not {usual_stations}.")
        self.publication, self.collection = publication, publication.collection
        self.out, name = _folder(out, publication.region_name), region_name or publication.region_name
        self.style = HouseStyle(
            name,
            title=checked_title(title),
            logo=Path(logo).expanduser() if logo else None,
            scale=main_scale,
            wording=Path(wording).expanduser() if wording else None,
            comments=checked_comments(comments or {}),
            language=checked_language(language),
            zones=checked_zones(zones),
            pdf=pdf,
        )
        self._land_cover, self._outlook, self._usual_stations = land_cover, outlook, usual_stations
        self._early, self._plan = early, Plan.of(seasons, triggers)
        contents, lacking_code = publication.contents, ""
        if isinstance(connection := predictors, Connection):
            described = publication.described_predictors(connection)
            predictors = stored_predictors.rebuilt(
                described, connection, connection.folder, self.collection, must_map=False
            )
            contents = contents._replace(description=contents.description | {"ground": None})
            lacking_code = " and ".join(described["own_code"]) if described else ""
        assert isinstance(predictors, Predictors)
        self.model = DroughtModel.restored(contents, predictors, self.collection, lacking_code)
        self._exposure = exposure_of(exposure, self.model.predictors)
        if main_scale is not None:
            # This refuses a scale that the model lacks.
            self.model.fitted.scale_for(main_scale)

    @classmethod
    def publish(
        cls,
        name: str,
        model: DroughtModel,
        evaluation: Evaluation | None = None,
        *,
        history: Any = True,
        force: bool = False,
        dry_run: bool = False,
        continues: Publication | None = None,
        properties: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> "Monitor":
        """Store a model and its history as assets. It takes a few batch tasks, and waits for them.

        If a series of this name maps the same index on the same cells, the model continues it. The two models are first
        compared, and the maps that were issued stay.

        Parameters
        ----------
        name
            By which `open` finds it, among those under the connection's `asset_root`.
        model
            Any fitted model that can be saved.
        evaluation
            From `evaluate`, for the bulletins to say how good the map is. A gridded model has none.
        history
            The months of the history, or False for none. By default it begins with the training months. Either way
            it runs to the newest month.
        force
            Publish without an evaluation, or although the held-out r2 is under 0.1 at every scale or at most 0 at any.
        dry_run
            Show the comparison, and leave the series to the current model.
        continues
            The publication of another series that the model is to continue, such as `monitor.publication`.
        properties
            More properties for the collection.
        **options
            As for `Monitor`.

        Returns
        -------
        Monitor
        """
        if not isinstance(model, DroughtModel) or not isinstance(evaluation, Evaluation | None):
            raise DroughtError('Give a name, a fitted model and its evaluation, as in publish("spain", model, result).')
        if not isinstance(name, str) or len(name) > 200 or not (name or properties):
            raise DroughtError(f"A monitor's name is a text of 1 to 200 characters, not {name!r}.")
        fit, predictors = model.fitted, model.predictors
        if evaluation:
            evaluation.require_to_be_of(model)
        if fit.is_validated and not force:
            publishing.require_skill(fit, evaluation)
        if continues is None and name:
            own = [each for each in of_region(predictors.connection, predictors.region) if each.name == name]
            continues = next((each for each in own if each.fit.index == fit.index), None)
        with model.held():
            model.require_the_same_features()
            publisher = publishing.Publisher(name, model, evaluation, continues, _folder(options.get("out"), name))
            months = Months(publisher.trained.first, publisher.last_seen) if history is True else history
            publication = publisher.prepare(Months.parse(months) if months else None, properties or {})
        # A fault in the options shows while the series still has its current model.
        monitor = cls(publication, predictors, **options)
        _ = monitor.style.embedded_logo, monitor.style.say, monitor.style.own_zones(predictors.region)
        if not dry_run:
            publisher.hand_over(publication)
        monitor.model.reports = model.reports
        return monitor

    @classmethod
    def open(cls, connection: Connection, name: str, predictors: Predictors | None = None, **options: Any) -> "Monitor":
        """Find what was published. A model that maps locally keeps its maps in `out`, so give the same folder.

        Parameters
        ----------
        connection
            With the same `asset_root`.
        name
            As it was published, or the id of its collection.
        predictors
            They are needed only to map with a formula of your own, and for a collection that your own code computes.
        **options
            As for `Monitor`.

        Returns
        -------
        Monitor
        """
        if not isinstance(connection, Connection) or not isinstance(predictors, Predictors | None):
            raise DroughtError('Give a Connection, a name and any Predictors, as in Monitor.open(connection, "spain").')
        series = all_series(connection)
        named = [each for each, about in series.items() if name in (each, about.get("publisher"), about.get("name"))]
        if not named:
            names = [about.get("name") or about.get("publisher") or each for each, about in series.items()]
            advice = suggest(str(name), names) if names else "Call Monitor.publish first."
            raise DroughtError(f"Nothing is published as {name!r} under {connection.asset_root}. {advice}")
        place = predictors.region.identity if predictors else ""
        named = [each for each in named if series[each].get("place") == place] or named
        found = [Publication.open(connection, each, series[each]) for each in named]
        if len(found) > 1:
            listed = "".join(f"\n  {each.collection} ({each.fit.index}, from {each.first_month})" for each in found)
            raise DroughtError(f"Several series are named {name!r}. Give the id of one in place of the name:{listed}")
        return cls(found[0], predictors or connection, **options)

    def __repr__(self) -> str:
        return f"<Monitor {self.style.name} of {self.model}>"

    def update(
        self,
        stations: Any = None,
        months: Any = None,
        *,
        refresh: bool = True,
        reissue: bool = False,
        dry_run: bool = False,
        wait: bool = True,
        bulletin: bool = False,
        overwrite: bool = False,
    ) -> MonthlyResult:
        """Make the maps that the series lacks, and correct those that it has. Each map is one batch task.

        Parameters
        ----------
        stations
            Today's `Stations`, with their whole records, or all the values of a target of your own. A model that
            takes no correction needs none.
        months
            By default, every whole month since the series began.
        refresh
            Make a map or the history again if its inputs were revised, set aside or cleared. Earlier maps are kept.
        reissue
            Make the maps of `months` again even if their inputs are the same.
        dry_run
            Only say what would be made.
        wait
            Whether to wait for the export tasks.
        bulletin
            Write the bulletin of each new map, and the viewer.
        overwrite
            Whether to replace pages that this series did not write.

        Returns
        -------
        MonthlyResult
            With its `status`, the `outcomes` by month, `notices`, the new `doubts` that a person could settle, and
            the paths `bulletin` and `viewer`.
        """
        if reissue and months is None:
            raise DroughtError("Name the month to reissue, such as 2018-07.")
        asked, folder = None if months is None else Months.parse(months), self.out / "monthly"
        if bulletin:
            self.model.fitted.require_standardised("A bulletin")
        if stations is None and self.model.fitted.corrected_scales:
            raise DroughtError("The stations correct this model's maps. Give them, as in update(stations).")
        with self.model.predictors.held():
            if stations is not None:
                self.model = self.model.with_reports(stations)
            with self.model.held():
                series, reporting = self._series(), Reporting.of(self.model, self.publication, self._usual_stations)
                update = Update(series, reporting, stations, with_outlook=self._outlook, early=self._early)
                result = update.run(asked, refresh=refresh, reissue=reissue, dry_run=dry_run, wait=wait)
                if not dry_run:
                    if result.outcomes:
                        series.look_again()
                    bulletins = self._bulletins(series, folder, self.out / VIEWER, overwrite)
                    result.triggers = bulletins.seasons.write_status(folder / STATUS_FILE)
                    result.notices += [
                        f"The trigger {each['trigger']!r} is met for {each['year']}, as of {series.months[-1]}: "
                        f"{each['zone']}."
                        for each in result.triggers
                        if each["state"] == "met"
                    ]
                    if bulletin or any(folder.glob("bulletin-*.html")):
                        bulletins.update(result, asked, write_new=bulletin)
        if not dry_run:
            # Last of all, so that a run which is cut short loses no message.
            update.doubts.mark_as_told()
        return result

    def series(self, scale: int | None = None, *, lead: int = 0) -> Maps:
        """The maps that have been issued. Their tables, events and ranks look back into the history.

        Parameters
        ----------
        scale
            By default, the shortest. With `lead`, the shortest that has such an outlook.
        lead
            The outlooks that were issued with them, so many months ahead.

        Returns
        -------
        Maps
        """
        fit, leads = self.model.fitted, [lead] if lead else []
        # An earlier model may have had scales that this one lacks.
        series, chosen = self._series(), scale or fit.scale_for(None, leads)
        quantity = series.quantity(chosen)
        issued = [each for each in series.issued(series.months).values() if quantity in each.quantities]
        issued = [each for each in issued if not lead or lead in each.leads(quantity)]
        if not issued:
            # A scale or a lead that the model lacks gets its own message, as no update would help.
            fit.scale_for(chosen, leads)
            what = f"outlook of {quantity} at lead {lead}" if lead else f"map of {quantity}"
            raise DroughtError(
                f"{series.where} has no {what} yet. Run `gee-drought monthly`, or Monitor.update, first."
            )
        if lead:
            return series.maps(issued, chosen, (lead,)).select(lead=lead)
        return series.maps(issued, chosen).with_history(lambda: _history(series, chosen))

    def rain(self, scale: int = 1) -> Maps:
        """The rain in the maps that have been issued.

        Parameters
        ----------
        scale
            1, or one of the model's.

        Returns
        -------
        Maps
            As from `DroughtModel.rain`.
        """
        series = self._series()
        issued = series.issued(series.months).values()
        if not any(each.has(Quantity.rain(scale)) for each in issued):
            raise DroughtError(f"{series.where} has no map with the rain of {scale} month(s). See DroughtModel.rain.")
        return series.rain(issued, scale)

    def history(self, scale: int | None = None) -> Maps:
        """The history that was published with the model.

        Parameters
        ----------
        scale
            By default, the shortest.

        Returns
        -------
        Maps
            As from `DroughtModel.history`.
        """
        maps = self._series().history(self.model.fitted.scale_for(scale))
        if maps is None:
            raise DroughtError(f"{self.collection} has no history at that scale. Publishing again adds it.")
        return maps

    def bulletin(
        self, month: Any = None, out: str | Path | None = None, *, zone: str = WHOLE_REGION, overwrite: bool = False
    ) -> Path:
        """Write a month's bulletin with its tables. That of the newest month comes with the viewer.

        Parameters
        ----------
        month
            One that has a map. By default, the newest.
        out
            A folder. By default, `monthly` in the monitor's own.
        zone
            Also write this zone's own bulletin, and return that. It lies in the folder `zones`.
        overwrite
            Whether to replace pages that this series did not write.

        Returns
        -------
        pathlib.Path
        """
        self.model.fitted.require_standardised("A bulletin")
        self.model.predictors.region.zone_named(zone)
        folder = self.out / "monthly" if out is None else Path(out).expanduser().resolve()
        with self.model.held():
            series = self._series()
            chosen = max(series.months, default=None) if month is None else parse_month(month)
            if chosen is None or chosen not in series.months:
                raise DroughtError(
                    f"{series.where} has no map of {chosen or 'any month'}. Make it with `update` first."
                )
            bulletins = self._bulletins(series, folder, (self.out if out is None else folder) / VIEWER, overwrite)
            bulletins.require_own_folder()
            page = Bulletin(bulletins, chosen)
            notices = page.keep_if_history_is_lost()
            page.write()
            if chosen == series.months[-1]:
                page.write_whole_series()
            elif HistoryFile(folder).ends_before(chosen):
                page.write_history()
            page.write_other_forms([zone])
        for notice in (*notices, *page.files.notices, *series.notices):
            log.warning(notice)
        return page.files.paths(self.model.predictors.region)[zone]

    def _series(self) -> Series:
        self.publication = self.publication.as_it_is_now(self.model.predictors.connection)
        return Series(self.publication, self.model, self.out)

    def _bulletins(self, series: Series, folder: Path, viewer: Path, overwrite: bool) -> Bulletins:
        seasons = SeasonTables(series, self._plan)
        return Bulletins(series, folder, viewer, self.style, self._land_cover, self._exposure, seasons, overwrite)


def _folder(out: str | Path | None, name: str) -> Path:
    return Path(f"monitor-{slug(name)}" if out is None else out).expanduser().resolve()


def _history(series: Series, scale: Scale) -> Maps | None:
    history = series.history(scale)
    for notice in series.notices:
        log.warning(notice)
    return history
