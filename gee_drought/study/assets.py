"""`gee-drought assets`: which of a study's assets are in use."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from gee_drought.core.progress import log
from gee_drought.earthengine.identity import Versioned
from gee_drought.monitoring import housekeeping, publication
from gee_drought.monitoring.housekeeping import ELSEWHERE, OF_ANOTHER_RUN, UNUSED, AssetUse
from gee_drought.monitoring.publication import Publication
from gee_drought.predictors.preparation import Preparation
from gee_drought.report.outputs import stored_assets
from gee_drought.sources.stored_months import folder_of
from gee_drought.study import published as published_settings
from gee_drought.study.building import Builder
from gee_drought.study.training import stored_fit


def table(builder: Builder, sole_user: bool) -> pd.DataFrame:
    publications = publication.under_root(builder.connection)
    found = housekeeping.listing(
        builder.connection, publications, _uses(builder, publications), _unrecorded(builder.out)
    )
    if any(each.used_by == OF_ANOTHER_RUN for each in found):
        log.warning(
            f"{builder.out} holds no whole run, so all that may belong to one is kept. "
            "To learn which of it is unused, give the folder of your run as --out."
        )
    listed = pd.DataFrame(found, columns=list(AssetUse._fields))
    return listed.assign(unused=listed["used_by"].isin([UNUSED, ELSEWHERE] if sole_user else [UNUSED]))


def remove_unused(builder: Builder, only: Collection[str] | None, sole_user: bool) -> pd.DataFrame:
    unused = table(builder, sole_user).query("unused")
    if only is not None:
        unused = unused[unused["asset"].isin(list(only))]
    if len(unused):
        housekeeping.remove(builder.connection, list(unused["asset"]))
    return unused.reset_index(drop=True)


def _unrecorded(out: Path) -> list[re.Pattern[str]]:
    """The kinds of assets that a run makes, unless this folder holds a whole run and so says which are in use."""
    is_whole = stored_fit(out / "model") is not None and stored_assets(out) is not None
    return [] if is_whole else [housekeeping.OF_A_MODEL, housekeeping.RUN_MAP, housekeeping.RUN_HISTORY]


def _uses(builder: Builder, publications: Collection[Publication]) -> dict[str, str]:
    predictors, fit, uses = builder.predictors, stored_fit(builder.out / "model"), {}
    for each in publications:
        if not _reads_the_same(each, builder):
            # Its sources are not known here, so neither are the months that are current for it.
            name = each.collection.rpartition("/")[2]
            uses[folder_of(builder.connection, each.fit.grid)] = f"perhaps the publication {name}"
    if fit:
        uses |= dict.fromkeys(fit.stored.assets, "the trained model")
    with predictors.held() as snapshot:
        planned = Preparation(snapshot, predictors).plan(predictors.features).exports
        uses |= {export.target: "the study" for export in planned}
        for resolved in snapshot.listed.values():
            uses |= {block.asset: "the study" for block in snapshot.stored_months.current(resolved)}
        sources: list[Versioned] = [*snapshot.listed.values(), *snapshot.formulas.values()]
        uses |= {asset: "a source" for source in sources for asset in source.assets}
    exposure = builder.exposure if builder.config.period else None
    uses |= {export.target: "the exposure" for export in (exposure.exports if exposure else [])}
    return uses | dict.fromkeys(stored_assets(builder.out) or [], "the maps of `run`")


def _reads_the_same(published: Publication, builder: Builder) -> bool:
    fit, config = published.fit, builder.config
    has_same_sources = all(config.sources.get(variable) == name for variable, name in fit.sources.items())
    is_alike = has_same_sources and fit.grid == builder.region.grid and "settings" in published.about
    return is_alike and not published_settings.changed_settings(builder.connection, builder.settled, published)
