"""A study's series: finding it by the study's id, publishing into it, and its `Monitor`.

The monthly job needs the study file, but nothing of a run's folder.
"""

from typing import Any

from gee_drought.core.errors import DroughtError
from gee_drought.core.progress import log
from gee_drought.drought_model.fit import Fit
from gee_drought.monitoring.job import MonthlyResult
from gee_drought.monitoring.monitor import Monitor
from gee_drought.monitoring.publication import Publication, of_region
from gee_drought.study import published, training
from gee_drought.study.building import Builder
from gee_drought.study.run import Run

# The share of the stations that two networks have in common, if they are to count as one.
SAME_NETWORK = 0.9


def monitor(builder: Builder) -> Monitor:
    builder = builder.for_publication(find(builder))
    with builder.predictors.held():
        opened, stations = _opened(builder)
        opened.model = opened.model.with_reports(stations) if stations else opened.model
    return opened


def monthly(builder: Builder, months: Any, **switches: bool) -> MonthlyResult:
    builder = builder.for_publication(find(builder))
    with builder.predictors.held():
        opened, stations = _opened(builder)
        # The folder is the study's own, with the pages of its run and of any earlier series.
        return opened.update(stations, months, **switches, overwrite=True)


def _opened(builder: Builder) -> tuple[Monitor, Any]:
    """With the stations, unless the model does without them."""
    assert builder.publication
    config, bulletin = builder.config, builder.config.bulletin
    opened = Monitor(
        builder.publication.with_thresholds(config.fixed_thresholds),
        builder.predictors,
        region_name=config.name,
        out=builder.out,
        **bulletin.model_dump(exclude={"scale"}),
        main_scale=bulletin.scale,
        exposure=builder.exposure or False,
        land_cover=config.maps.land_cover,
        outlook=config.maps.outlook,
        early=config.maps.early,
        seasons=config.plan.seasons,
        triggers=config.plan.triggers,
        usual_stations=config.maps.usual_stations,
    )
    # The maps that were issued without their thresholds have those that were published.
    opened.publication = builder.publication
    return opened, builder.stations if opened.model.fitted.corrected_scales else None


def publish(run: Run, *, force: bool, take_over: bool, refit: bool | None, dry_run: bool) -> str:
    builder, has_stations = run.builder, run.config.stations is not None
    if refit and not has_stations:
        raise DroughtError("A study without stations has no model to refit. Leave out --refit.")
    earlier = _predecessor(builder, run.trained.model.fitted, take_over)
    # A series that is taken over is known only now, and has its own years of normal.
    continuing = builder.continuing(earlier)
    if continuing.series_normal:
        published.require_continued_normal(builder.settled, continuing.series_normal)
    run = run if continuing.series_normal == builder.series_normal else Run(continuing)
    config, builder = run.config, run.builder
    with builder.predictors.held():
        run.train()
        model = run.trained.model
        config.plan.require_of(model)
        if bool(has_stations and earlier and earlier.refitted_until) if refit is None else refit:
            model = training.refitted(builder, run.trained)
            _explain_refit(builder, model.screening().stack.newest_month)
        settings = published.recorded_settings(builder.settled, published.normal_of_study(config))
        return Monitor.publish(
            # Only --take-over gives a series to another study.
            (earlier.name if earlier and not take_over else "") or builder.study_id,
            model,
            run.trained.evaluation,
            history=config.history_months or False,
            force=force,
            dry_run=dry_run,
            continues=earlier,
            properties={"name": config.name, "settings": settings},
            out=builder.out,
        ).collection


def _explain_refit(builder: Builder, newest: Any) -> None:
    period = builder.config.study_period
    log.info(
        f"The model is refitted on {period.months}. Its scores are those of the model that was trained up to "
        f"{period.last_trained} and held out on {period.scored}."
    )
    if newest >= period.months.last + 12:
        log.warning(f"The sources run to {newest}. To fit on the months after {period.end} too, move period.end.")


def _of_studies(builder: Builder) -> tuple[list[Publication], list[Publication]]:
    """The publications on the study's cells that have its id, and the others that may be its own.

    Those are the ones of its name. A study that states no id may have been renamed, so it falls back on the rest.
    """
    found = [each for each in of_region(builder.connection, builder.region) if "settings" in each.about]
    own = [each for each in found if builder.study_id and each.name == builder.study_id]
    others, name = [each for each in found if each not in own], builder.settled.name
    of_its_name = [each for each in others if each.about.get("name", name) == name]
    return own, of_its_name if of_its_name or builder.settled.id else others


def _changes(builder: Builder, publication: Publication) -> list[str]:
    return published.changed_settings(builder.connection, builder.settled, publication)


def find(builder: Builder) -> Publication:
    """The publication whose settings the study still has. A job on another machine may not know the study's id."""
    root, (own, others) = builder.connection.asset_root, _of_studies(builder)
    candidates = own or [each for each in others if not (builder.settled.id and each.name)]
    if not candidates:
        lines = " or ".join(f'id = "{each.name}"' for each in others)
        raise DroughtError(
            f"Nothing is published under {root} for this study. Run `gee-drought publish` first."
            + f" If its series is among those of this region, put {lines} at the top of its file." * bool(others)
        )
    changed = {each.collection: _changes(builder, each) for each in candidates}
    matching = [each for each in candidates if not changed[each.collection]]
    if not matching:
        fewest = min(changed.values(), key=len)
        raise DroughtError(
            f"The study's settings differ from those of every model under {root}, in "
            f"{', '.join(fewest)}. Run `gee-drought publish` again, or undo the change. "
            "If another study has published under this name, give one of the two a name of its own."
        )
    matching = _fit_for_network(matching, has_stations=builder.settled.stations is not None)
    if len(ids := {each.name: len(each.fit.network.cells) for each in matching if each.name}) > 1:
        choices = ", or ".join(f'id = "{name}" for the one with {count} stations' for name, count in ids.items())
        raise DroughtError(f"Several studies have these settings under {root}. At the top of the file, put {choices}.")
    return matching[0]


def _fit_for_network(found: list[Publication], *, has_stations: bool) -> list[Publication]:
    """A model that takes no correction does without its stations, so its study may have dropped the table."""
    same_kind = [each for each in found if each.fit.is_validated == has_stations]
    uncorrected = [each for each in found if not has_stations and not each.fit.corrected_scales]
    if not same_kind and not uncorrected:
        then, now = ("without", "has") if has_stations else ("with", "has no")
        raise DroughtError(
            f"{found[0].collection} was published {then} stations, and the study now {now} [stations]. "
            "Run `gee-drought publish` again, which continues the series, or undo the change."
        )
    return same_kind or uncorrected


def _predecessor(builder: Builder, fit: Fit, take_over: bool) -> Publication | None:
    """The publication whose series a new model continues. It maps the same index on the same cells.

    It has the study's id. A study that has lost its id, as a moved file in a new folder has, must not begin a second
    series beside its own by mistake. So it continues one with the same settings and stations, and otherwise asks.
    """
    own, others = ([each for each in found if each.fit.index == fit.index] for found in _of_studies(builder))
    if own:
        return own[0]
    alike = [
        each
        for each in others
        if each.fit.scales.keys() & fit.scales.keys()
        # No stations at all go with any network.
        and 2 * _shared_stations(each.fit, fit) >= min(len(each.fit.network.cells), len(fit.network.cells))
    ]
    same = [each for each in alike if _is_same_network(each.fit, fit) and not _changes(builder, each)]
    found = next(iter(same or alike), None)
    if found is None or take_over or not found.name or (same and not builder.settled.id):
        return found
    raise DroughtError(
        f"The series {found.collection} belongs to another study file, which has the same region, but "
        f'{"another id" if same else "other settings or stations"}. If this is that study, put id = "{found.name}" at '
        "the top of its file. Otherwise give this study a name and an id of its own, or pass --take-over to replace "
        "that one."
    )


def _is_same_network(earlier: Fit, new: Fit) -> bool:
    return _shared_stations(earlier, new) >= SAME_NETWORK * max(len(earlier.network.cells), len(new.network.cells))


def _shared_stations(earlier: Fit, new: Fit) -> int:
    """They have the same id and cell, or the same place under any id."""
    then, now = earlier.network, new.network
    places = set(map(tuple, then.places.values()))
    return sum(then.cells.get(each) == now.cells[each] or tuple(now.places[each]) in places for each in now.ids)
