"""From a study's [paper] tables to the section of its report."""

from collections.abc import Callable

from gee_drought.core.progress import log
from gee_drought.report.pages import Entry, PaperSection, Shown
from gee_drought.study import recipes
from gee_drought.study.paper import agreement, inputs, lst, maps, models
from gee_drought.study.paper.evidence import Evidence, Unavailable
from gee_drought.study.paper_settings import PaperItem, stem_of

MAKERS: dict[str, Callable[[Evidence, PaperItem], Shown]] = {
    "study-area": maps.study_area,
    "sources": inputs.sources,
    "features": inputs.features,
    "classes": inputs.classes,
    "stations": inputs.stations,
    "series-sites": inputs.series_sites,
    "station-mean": inputs.station_mean,
    "feature-correlations": inputs.feature_correlations,
    "feature-matrix": inputs.feature_matrix,
    "model-settings": models.model_settings,
    "cross-validation": models.cross_validation,
    "model-scores": models.model_scores,
    "scatter": models.scatter,
    "stability": models.stability,
    "station-series": models.station_series,
    "importance": models.importance,
    "own-importance": models.own_importance,
    "class-consistency": agreement.class_consistency,
    "monthly-consistency": agreement.monthly_consistency,
    "agreement": agreement.agreement,
    "agreement-by-station": agreement.agreement_by_station,
    "lst-settings": lst.settings,
    "lst-scores": lst.accuracy,
    "lst-maps": lst.maps,
    "lst-series": lst.series,
    "maps": maps.class_maps,
    "station-errors": maps.station_errors,
    "uncertainty": maps.uncertainty,
    "nothing": lambda evidence, item: Shown(""),
}


def section(evidence: Evidence) -> PaperSection:
    """It trains the other models that the items name."""
    config, entries = evidence.builder.config, []
    for label, item in config.paper.items():
        try:
            shown = MAKERS[item.show](evidence, item)
        except Unavailable as lack:
            log.warning(f"{label} is not made. It needs {lack}.")
            shown = Shown(f"Not made. It needs {lack}.")
        entries.append(Entry(label, stem_of(label), item.note, shown))
    return PaperSection(recipes.load(config.recipe).citation, entries, evidence.builder.connection.is_generated)
