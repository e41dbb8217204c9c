"""What fitting leaves: all that is needed to turn features into maps, at each scale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months
from gee_drought.core.quantity import LEADS, Quantity, Scale
from gee_drought.drought_model.calibration import Calibration
from gee_drought.drought_model.correction import Correction
from gee_drought.drought_model.drift import DriftCheck
from gee_drought.drought_model.gauge_map import LAG, GaugeMap
from gee_drought.drought_model.oceans import Oceans
from gee_drought.drought_model.options import Options
from gee_drought.drought_model.outlook import Outlook
from gee_drought.drought_model.rain import RainCorrection
from gee_drought.earthengine.classifiers import MAX_DEPTH, RUNNING_ESTIMATE, ServerModel, tree_texts
from gee_drought.earthengine.connection import MAX_REQUEST_BYTES
from gee_drought.models.base import Fitted, InputShape, TreeModel
from gee_drought.predictors.inputs import Stored
from gee_drought.stations.indices.completion import Completion
from gee_drought.stations.indices.network import IndexFits

# Tree text that travels inside a request leaves room for the graph and the stations' residuals.
INLINE_CHARACTERS = MAX_REQUEST_BYTES * 3 // 4


@dataclass(frozen=True, eq=False)
class ScaleFit:
    quantity: Quantity
    features: list[str]
    calibration: Calibration
    outlook: Outlook | None
    digest: str
    """SHA-256 of the estimator's stored form."""
    read_estimator: Callable[[], Fitted | ServerModel]
    """A published one is fetched only when it is used."""
    is_on_server: bool = False
    """Whether that gives a ServerModel, whose trees are in tables there."""
    is_tested: bool = True
    """False for a scale that has too few stations to be scored."""
    gauge_map: GaugeMap | None = None

    def from_gauges(self) -> "ScaleFit":
        """With its `gauge_map` in place of its estimator."""
        own = self.gauge_map
        assert own
        line = ServerModel(own.features, own.weights, own.intercept, [])
        return ScaleFit(self.quantity, own.features, own.calibration, None, "", lambda: line, True, self.is_tested)

    def with_thresholds(self, thresholds: tuple[float, ...]) -> "ScaleFit":
        own = self.gauge_map
        gauge_map = own and replace(own, calibration=own.calibration.with_thresholds(thresholds))
        return replace(self, calibration=self.calibration.with_thresholds(thresholds), gauge_map=gauge_map)

    @property
    def is_of_stations_alone(self) -> bool:
        correction = self.calibration.correction
        return isinstance(correction, Correction) and correction.krigings.of_errors is None

    @cached_property
    def estimator(self) -> Fitted | ServerModel:
        return self.read_estimator()

    @property
    def input_shape(self) -> InputShape:
        if self.is_on_server or isinstance(self.estimator, ServerModel):
            return InputShape()
        return InputShape(self.estimator.months, self.estimator.patch)

    @cached_property
    def as_trees(self) -> ServerModel | None:
        """None for a model that is not made of trees, or whose trees are deeper than the service is known to read."""
        model = self.estimator
        if isinstance(model, ServerModel):
            return model
        if not isinstance(model, TreeModel) or any(forest.depth > MAX_DEPTH for forest in model.forests_):
            return None
        texts = [tree_texts(forest, [*self.features, RUNNING_ESTIMATE]) for forest in model.forests_]
        return ServerModel(self.features, model.weights_.tolist(), model.intercept_, texts)

    @property
    def fits_in_a_request(self) -> bool:
        return self.is_on_server or (self.as_trees is not None and self.inline_characters <= INLINE_CHARACTERS)

    @property
    def inline_characters(self) -> int:
        """Of the tree text that travels inside a request."""
        forests = self.as_trees.forests if not self.is_on_server and self.as_trees else []
        return sum(len(tree) for forest in forests if isinstance(forest, list) for tree in forest)


@dataclass(frozen=True, eq=False)
class Network:
    """The stations that can correct the map, and how their records become its index."""

    cells: dict[str, list[int]] = field(default_factory=dict)
    """The row and column of each. For one on the coast or just outside, it is a nearby cell with data."""
    places: dict[str, list[float]] = field(default_factory=dict)
    """Longitude and latitude. Models of version 1 have none, and correct from the cells' centres."""
    names: dict[str, str] = field(default_factory=dict)
    fits: IndexFits | None = None
    """At the scales, and at the known months of their outlooks. None for a target of the user's own values."""
    reference: str = ""
    gauges: list[str] = field(default_factory=list)
    """Those that take the grid's temperature."""
    checked_until: str = ""
    """The last month that the checks of the records learnt from."""
    reading: dict[str, Any] | None = None
    """The settings that the records were read with."""
    normals: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """By variable and station, the twelve monthly normals. They check records that come without their history."""
    is_public: bool = False
    """Whether some are NOAA's."""
    completion: Completion | None = None
    """How their gaps are completed. None where they stay gaps."""
    short: list[str] = field(default_factory=list)
    """Those that are too short for a fit of their own, and so have only completed values."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """For reading the records, where the defaults were others when the model was fitted."""

    @property
    def ids(self) -> list[str]:
        return list(self.cells)

    @property
    def cell_array(self) -> NDArray:
        return np.array(list(self.cells.values()), int).reshape(-1, 2)

    @property
    def normal_tables(self) -> dict[str, pd.DataFrame]:
        return {name: pd.DataFrame(table, range(1, 13)) for name, table in self.normals.items()}

    def positions(self, grid: Grid) -> NDArray:
        """From where each station corrects the map."""
        return np.array([self.places[each] for each in self.cells]) if self.places else grid.centres(self.cell_array)

    def sites(self, grid: Grid) -> pd.DataFrame:
        sites = pd.DataFrame(self.positions(grid), pd.Index(self.ids, name="station_id"), ["lon", "lat"])
        return sites.assign(name=[self.names.get(each, each) for each in self.cells])[["name", "lon", "lat"]]

    def own_cells(self, grid: Grid) -> dict[str, list[int]]:
        """Those that the stations lie in."""
        return grid.cells_by_id(self.sites(grid))


@dataclass(frozen=True, eq=False)
class Fit:
    name: str
    id: str
    """Changes whenever the model does. Issued maps name their model by it."""
    options: Options
    grid: Grid
    stored: Stored
    """The baselines that it was trained with."""
    sources: dict[str, str]
    """The catalog source of each variable that has one."""
    trained: Months | None
    """None where an earlier format does not say."""
    scales: Mapping[Scale, ScaleFit]
    """The shortest first."""
    network: Network
    drift_check: DriftCheck | None
    settings: str = ""
    """A fingerprint of the estimator's parameters. Earlier formats have none."""
    lag: int = 0
    """A month is mapped from the features of so many months before it."""
    rain: RainCorrection | None = None
    """None where the gridded rain is mapped as it is."""
    oceans: Oceans | None = None

    def from_gauges(self) -> "Fit | None":
        """Of the scales that have a `GaugeMap`. None if none has."""
        scales = {scale: each.from_gauges() for scale, each in self.scales.items() if each.gauge_map}
        return replace(self, scales=scales, lag=LAG, oceans=None) if scales else None

    @property
    def index(self) -> str:
        return next(iter(self.scales.values())).quantity.name

    @property
    def is_validated(self) -> bool:
        """False for a gridded index that is mapped as it is, with no stations."""
        return bool(self.network.cells)

    @property
    def trained_until(self) -> pd.Period | None:
        """The last month whose map shows what the model has learnt."""
        return self.trained.last if self.trained and self.is_validated else None

    @property
    def corrected_scales(self) -> list[Scale]:
        return [scale for scale, each in self.scales.items() if each.calibration.correction]

    @property
    def features(self) -> list[str]:
        """Of all the scales, of their outlooks and of their gauge maps."""
        lists = [each.features for each in self.scales.values()]
        lists += [each.outlook.features for each in self.scales.values() if each.outlook]
        lists += [each.gauge_map.features for each in self.scales.values() if each.gauge_map]
        return list(dict.fromkeys(name for names in lists for name in names))

    @property
    def earlier_months(self) -> int:
        """How many earlier months of features a map reads, as a sequence model's does."""
        return max(each.input_shape.months for each in self.scales.values()) - 1

    def leads(self, scale: Scale) -> list[int]:
        outlook = self.scales[scale].outlook
        known = [each.months_ahead for each in outlook.leads] if outlook else []
        # With none of its window known, only the oceans say anything.
        return known + [lead for lead in LEADS if self.oceans and scale and lead >= scale]

    def scale_for(self, given: int | None, leads: Sequence[int] = ()) -> Scale:
        """By default, the shortest that has an outlook at these leads."""
        if given is not None and (np.ndim(given) or given not in self.scales):
            maps = ", ".join(str(each.quantity) for each in self.scales.values())
            raise DroughtError(f"The model maps {maps}, and has no scale {given!r}.")
        able = [scale for scale in self.scales if given in (None, scale) and set(leads) <= set(self.leads(scale))]
        if not able:
            offered = "; ".join(f"{self.leads(each)} at scale {each}" for each in self.scales if self.leads(each))
            raise DroughtError(
                f"The model has no outlook at the lead(s) {list(leads)}. It has {offered or 'none'}. One needs "
                "outlook=True, a source of rain, a target from Stations.spei or Stations.spi, and either a scale above "
                "its lead or the source ocean."
            )
        return able[0]

    def require_standardised(self, page: str) -> None:
        quantity = next(iter(self.scales.values())).quantity
        if not (quantity.scale and quantity.is_standardised):
            raise DroughtError(
                f"{page} speaks of a standardised index over some months, and {quantity} is none. Its `Maps` give "
                "plots and tables. If it is one, say so with Stations.target(..., scale=, standardised=True)."
            )

    def with_thresholds(self, thresholds: tuple[float, ...]) -> "Fit":
        return replace(self, scales={scale: each.with_thresholds(thresholds) for scale, each in self.scales.items()})
