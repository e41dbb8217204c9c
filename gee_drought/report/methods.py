"""The report's account of how its maps were made, with what to cite and whom to credit."""

from dataclasses import dataclass
from importlib.metadata import version

import pandas as pd

from gee_drought.core.months import Months
from gee_drought.drought_model.fit import ScaleFit
from gee_drought.drought_model.model import DroughtModel
from gee_drought.drought_model.training_set import GRIDDED
from gee_drought.evaluation.evaluate import Evaluation
from gee_drought.maps.exposure import Exposure
from gee_drought.models import registry
from gee_drought.predictors.preparation import LstForest
from gee_drought.predictors.stack import Stack
from gee_drought.sources import oisst
from gee_drought.sources.catalog import LAND_COVER_SOURCE, SOURCES
from gee_drought.sources.resolved import ResolvedSource

NOAA_CREDIT = "Stations: NOAA NCEI, Global Historical Climatology Network (GHCN)"
REFERENCES = {
    "spei": "Vicente-Serrano, S. M., Beguería, S. and López-Moreno, J. I. (2010). A multiscalar drought index "
    "sensitive to global warming: the Standardized Precipitation Evapotranspiration Index. Journal of Climate 23, "
    "1696-1718. doi:10.1175/2009JCLI2909.1.",
    "spi": "McKee, T. B., Doesken, N. J. and Kleist, J. (1993). The relationship of drought frequency and duration to "
    "time scales. Proceedings of the 8th Conference on Applied Climatology, 179-184.",
    "thornthwaite": "Thornthwaite, C. W. (1948). An approach toward a rational classification of climate. "
    "Geographical Review 38, 55-94. doi:10.2307/210739.",
    "hargreaves": "Hargreaves, G. H. and Samani, Z. A. (1985). Reference crop evapotranspiration from temperature. "
    "Applied Engineering in Agriculture 1, 96-99. doi:10.13031/2013.26773.",
    "penman-monteith": "Allen, R. G., Pereira, L. S., Raes, D. and Smith, M. (1998). Crop evapotranspiration: "
    "guidelines for computing crop water requirements. FAO Irrigation and Drainage Paper 56.",
    "earth-engine": "Gorelick, N., Hancher, M., Dixon, M., Ilyushchenko, S., Thau, D. and Moore, R. (2017). Google "
    "Earth Engine: planetary-scale geospatial analysis for everyone. Remote Sensing of Environment 202, 18-27. "
    "doi:10.1016/j.rse.2017.06.031.",
}

GAP_RULES = {
    "grid": "Gaps in their records were completed from the grid for the correction, and not trained on or scored.",
    "none": "Gaps in their records were not filled.",
    "calendar-mean": "Gaps were filled with the mean of that day or month in other years, and not scored.",
    "trend": "Gaps were filled from a line through that month in other years, and not scored.",
    "regression": "Gaps were filled by regression on a neighbouring station, and not scored.",
}


def credits(model: DroughtModel, land_cover: str | None, exposure: Exposure | None) -> list[str]:
    with model.held() as snapshot:
        lines = [source.product.credit for source in snapshot.listed.values()]
    if model.fitted.oceans and isinstance(ocean := model.predictors.ocean, str) and ocean == "oisst":
        lines.append(oisst.CREDIT)
    if model.reports.are_public(model.fitted):
        lines.append(NOAA_CREDIT)
    if land_cover and "landcover" not in snapshot.listed:
        lines.append(SOURCES[LAND_COVER_SOURCE].credit)
    if snapshot.region.is_from_admin_names:
        lines.append("Boundaries: FAO GAUL 2025 (CC BY 4.0)")
    return list(dict.fromkeys([*lines, *(exposure.layers.credits if exposure else [])]))


@dataclass(frozen=True)
class Methods:
    model: DroughtModel
    evaluation: Evaluation | None
    months: Months
    """All that were trained on, scored or mapped."""
    recipe: str = ""
    citation: str | None = None
    """Of the recipe's paper."""

    def lines(self) -> list[str]:
        fit, predictors = self.model.fitted, self.model.predictors
        index, connection = next(iter(fit.scales.values())).quantity.title, predictors.connection
        engine = "its offline engine" if connection.is_offline else "Google Earth Engine"
        software = f"Software: gee-drought {version('gee-drought')}, on {engine}."
        first, last = predictors.baseline.first, predictors.baseline.last
        baseline = Months(first, last) if first else f"all months up to {last}"
        grid = f"Grid: {predictors.region}. Its baseline is {baseline}, as far as each source has it."
        data = [_source(line) for line in self.sources_read().to_dict("records")]
        if connection.is_generated:
            data.insert(0, "The catalog's data below is not real: a generated world stands in for it.")
        if fit.oceans:
            data.append(_oceans(fit.oceans.weighted_months()))
        if self.evaluation is None:
            with_pet = " and Thornthwaite's PET" if index == "SPEI" else ""
            return [f"Map: {index} from gridded rain{with_pet}, with no model and no station.", grid, *data, software]
        recipe = f"Recipe {self.recipe}" + (", after the first reference below." if self.citation else ".")
        return [
            *([recipe] if self.recipe else []),
            *self._of_training(self.evaluation, index),
            grid,
            *data,
            *([_reconstruction(predictors.lst_forest)] if predictors.lst_forest else []),
            *(f"{each.quantity} from {_model(each)}" for each in fit.scales.values()),
            software,
        ]

    def _of_training(self, evaluation: Evaluation, index: str) -> list[str]:
        fit, origin, scores = self.model.fitted, evaluation.data.first.observations.origin, evaluation.scores
        target, stations = f"Target: {index}, as it was given.", f"Stations: {len(evaluation.used_stations)}"
        if origin:
            with_pet = f" with {origin.fits.pet} PET" if index == "SPEI" else ""
            target = f"Target: station {index}{with_pet}, fitted on {Months(*origin.fits.reference)}."
            fill = "none" if origin.settings.fill == "grid" and not evaluation.data.completion else origin.settings.fill
            whose = "some or all from NOAA's GHCN" if fit.network.is_public else "from the study's own files"
            stations += f", {whose}. {GAP_RULES[fill]}"
        title = registry.record(fit.name).title if fit.name in registry.MODELS else fit.name
        own = scores.loc[scores["role"] == "map", "settings"].iloc[0]
        settings = "the settings that a search found" if "search" in evaluation.results else f"{own} settings"
        refitted = f" The scores are of one that was trained on {evaluation.data.trained}."
        return [
            target,
            stations,
            f"Model: {title}, with {settings}, trained on {fit.trained}."
            + refitted * (fit.trained != evaluation.data.trained),
            f"Validation: on {evaluation.scored}, at {fit.options.folds} folds of held-out stations.",
        ]

    def references(self) -> list[str]:
        """Of the methods that are used."""
        fit, has_gridded_spei = self.model.fitted, any(each.balances for each in self._stack.features)
        is_used = dict.fromkeys(REFERENCES, False) | {
            "spei": fit.index == "spei" or has_gridded_spei,
            # With stations, SPI is always there as a rival.
            "spi": fit.index == "spi" or fit.is_validated,
            "thornthwaite": has_gridded_spei,
            "earth-engine": not self.model.predictors.connection.is_offline,
        }
        if fit.index == "spei" and fit.network.fits:
            is_used[fit.network.fits.pet] = True
        paper = [self.citation] if self.citation and fit.is_validated else []
        return [*paper, *(text for name, text in REFERENCES.items() if is_used[name])]

    def sources_read(self) -> pd.DataFrame:
        """A line for each source that the features or the mask of land read, with the months that they read of it."""
        stack, baseline = self._stack, self.model.predictors.baseline
        read = {source.variable: spans for source, spans in stack.reads(self.months).items()}
        used = {*read, "landcover", *(["elevation"] if stack.inputs.stored.terrain else [])}
        return pd.DataFrame(
            {
                "variable": variable,
                "source": source.label,
                "asset": "" if source.is_file else ", ".join(source.assets),
                "cadence": source.product.cadence,
                "pixel_km": float(f"{source.metres / 1000:.2g}"),
                "months": _months_read(source, [*read[variable], baseline.within(source.span)])
                if source.is_monthly
                else "",
            }
            for variable, source in stack.inputs.sources.items()
            if variable in used
        )

    @property
    def _stack(self) -> Stack:
        """With the rivals' features."""
        return self.evaluation.data.samples.stack if self.evaluation else self.model.screening().stack


def _reconstruction(forest: LstForest) -> str:
    return (
        "Land surface temperature was replaced by a random forest's estimate of ground temperature, fitted on "
        f"{forest.months} at {len(forest.stations)} stations. Only the other stations give held-out scores."
    )


def _months_read(source: ResolvedSource, spans: list[Months]) -> str:
    return str(Months(min(each.first for each in spans), max(each.last for each in spans)).within(source.span))


def _oceans(weighted: dict[str, list[int]]) -> str:
    used = [f"{name} from the months {', '.join(map(str, own))}" for name, own in weighted.items() if own]
    unused = [name for name, own in weighted.items() if not own]
    told = f"Oceans: the outlook uses {' and '.join(used) or 'no index'}."
    return f"{told} The training years show no skill of {', '.join(unused)}." if unused else told


def _source(line: dict) -> str:
    details = ", ".join(filter(None, [line["asset"] if line["asset"] != line["source"] else "", line["months"]]))
    return f"Data: {line['variable']} from {line['source']}" + (f" ({details})." if details else ".")


def _model(scale: ScaleFit) -> str:
    correction = scale.calibration.correction
    corrected = f"Station correction by {correction}" if correction else "No station correction"
    is_stand_in = not scale.is_on_server and getattr(scale.estimator, "name", "") == GRIDDED
    features = "the gridded index as it is, for lack of stations" if is_stand_in else ", ".join(scale.features)
    return f"{'the stations alone' if scale.is_of_stations_alone else features}. {corrected}."
