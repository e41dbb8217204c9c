"""`Maps`: months of drought maps, wherever they are."""

import copy
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ee
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from gee_drought.core.classes import marked
from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.files import refuse_overwrite
from gee_drought.core.grid import Grid
from gee_drought.core.months import Months, parse_month
from gee_drought.core.quantity import OUTLOOK_BANDS, Quantity, at_lead
from gee_drought.earthengine import tasks
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import is_remote
from gee_drought.earthengine.images import on_grid
from gee_drought.earthengine.region import WHOLE_REGION, Region, read_place
from gee_drought.earthengine.sampling import Sampler
from gee_drought.earthengine.tasks import Outcome
from gee_drought.earthengine.vector_files import transformed
from gee_drought.maps import areas, exports, geopackage, history, netcdf, rain, zonal
from gee_drought.maps.backends import Backend, InMemory, ServerBackend, in_assets, joined, renamed
from gee_drought.maps.description import Description
from gee_drought.maps.opening import open_backend
from gee_drought.maps.plotting.layers import band_layers, explore
from gee_drought.maps.ranks import ranks
from gee_drought.maps.zonal import ZoneSums

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gee_drought.maps.plotting.pictures import Painter

MAX_BYTES_IN_MEMORY = 4 * 2**30
MOST_PANELS = 36


class Maps:
    """Monthly maps of one index at one scale, on the server or on disk.

    You get them from `DroughtModel.predict`, `DroughtModel.history`, `Monitor.series`, `Study.maps` or `Maps.open`.
    A map has nine bands: the index (`spei`), `lower` and `upper` (its 80% interval), `drought_class` (0 to 4),
    `flags`, then `p_moderate`, `p_severe` and `p_extreme`, which are the probabilities of that class or a worse one,
    and `dry_season`. That is 1 where the normal rain is under 5 mm a month. A map of SPI has no index or class there.

    A history, an outlook, rain and `ranks` have other `bands`. The months of an outlook are the last observed ones.

    Parameters
    ----------
    backend
        Where the pixels are read from.
    about
        What they are of, and what made them.
    region
        The outline and the zones of the area tables. By default, the whole grid.
    server
        The same maps on the server, where `backend` is a copy on this machine.
    connection
        For the land cover.

    Attributes
    ----------
    months : list of pandas.Period

    Examples
    --------
    >>> import gee_drought as gd
    >>> maps = model.predict("2018-05:2018-08")  # `model` as in the example of DroughtModel
    >>> maps
    <Maps of SPEI-3, 2018-05 to 2018-08, on the server>
    >>> maps.to_xarray()["spei"].shape
    (4, 9, 12)
    >>> maps.to_ee().size().getInfo()
    4
    >>> maps.areas()["month"].tolist()
    ['2018-05', '2018-06', '2018-07', '2018-08']
    >>> outcomes = maps.export("spei.nc")
    >>> len(gd.Maps.open("spei.nc").series((100.9, 35.5)))
    4
    """

    def __init__(
        self,
        backend: Backend,
        about: Description,
        region: Region | None = None,
        *,
        server: ServerBackend | None = None,
        connection: Connection | None = None,
    ) -> None:
        self._backend, self.about, self.months = backend, about, list(backend.months)
        self._server = backend if isinstance(backend, ServerBackend) else server
        self._connection = connection or (self._server.connection if self._server else None)
        self._region = region
        self._history: Callable[[], Maps | None] = lambda: None
        self._zone_sums: dict[str | None, ZoneSums] = {}

    @classmethod
    def open(
        cls,
        where: str | Path,
        *,
        scale: int | None = None,
        region: Region | None = None,
        connection: Connection | None = None,
    ) -> "Maps":
        """Open maps that were stored by a run, an export or the monthly job.

        Parameters
        ----------
        where
            A NetCDF file, a GeoTIFF or a folder of them, or the id of an image collection.
        scale
            Which scale, where several are stored together.
        region
            Gives the area tables an outline and zones.
        connection
            For a collection. By default, `Connection.current()`.

        Returns
        -------
        Maps
        """
        return cls(*open_backend(where, scale, connection), region)

    def __len__(self) -> int:
        return len(self.months)

    def __repr__(self) -> str:
        place = "on the server" if self._server else "on this machine"
        ahead = f", {', '.join(map(str, self.about.leads))} month(s) ahead of" if self.about.lead else ","
        return f"<Maps of {self.about.quantity}{ahead} {Months(self.months[0], self.months[-1])}, {place}>"

    @property
    def bands(self) -> list[str]:
        """The names of the bands."""
        return list(map(self.about.quantity.shown, netcdf.variables(self.about, self._backend.bands)))

    @property
    def grid(self) -> Grid:
        """The cells."""
        return self._backend.grid

    @property
    def is_on_server(self) -> bool:
        """Whether `to_ee` can give them."""
        return self._server is not None

    @cached_property
    def region(self) -> Region:
        """The outline and the zones."""
        if self._region:
            return self._region
        edge = shapely.segmentize(shapely.box(*self.grid.bounds), self.grid.resolution)
        return Region(transformed(edge, self.grid.crs, "EPSG:4326"), self.grid.resolution, crs=self.grid.crs)

    def select(self, months: Any = None, *, lead: int | None = None) -> "Maps":
        """Some of the months, or one lead of an outlook. Their tables still look back to the earlier months.

        Parameters
        ----------
        months
            Such as "2018-07" or "2018-01:2018-12", or a list of single months.
        lead
            Of an outlook that has several.

        Returns
        -------
        Maps
        """
        chosen = copy.copy(self) if lead is None else self._at_lead(lead)
        if months is None:
            return chosen
        is_listed = isinstance(months, list | pd.Index)
        wanted = list(map(parse_month, months)) if is_listed else Months.parse(months)
        chosen.months = sorted(set(self.months).intersection(wanted))
        if not chosen.months:
            asked = ", ".join(map(str, wanted)) if is_listed else wanted
            raise DroughtError(f"There is no map of {asked} among these: {self.months[0]} to {self.months[-1]}.")
        return chosen

    def with_history(self, history: "Maps | Callable[[], Maps | None] | None") -> "Maps":
        """The same maps, whose tables, events and ranks look back into a history.

        Parameters
        ----------
        history
            From `DroughtModel.history`. A function that gives it is called when the history is first needed.

        Returns
        -------
        Maps
        """
        if not (isinstance(history, Maps | None) or callable(history)):
            raise DroughtError(f"A history is Maps, as from model.history(), and not {type(history).__name__}.")
        maps = copy.copy(self)
        maps._history = history if callable(history) else lambda: history
        vars(maps).pop("record", None)
        return maps

    @cached_property
    def record(self) -> "Maps":
        """Every month that these maps and their history have. Where both have one, it is this map."""
        past, own = self._history(), (self._server and in_assets(self._server)) or self._backend
        if past and (
            self.about.lead or past.about.quantity != self.about.quantity or not past.grid.has_cells_of(self.grid)
        ):
            raise DroughtError(f"{past} is no history of {self}. It needs the same index, scale and grid.")
        return self._alike(joined([past.record._backend, own]) if past else own, self.about)

    def to_xarray(self) -> xr.Dataset:
        """The pixels. A file is opened lazily. Others are computed or downloaded once, and kept in memory.

        Returns
        -------
        xarray.Dataset
            The bands by `time`, `y` and `x`, missing where there is no map. Several leads are by `lead` too.
        """
        backend, about, times = self._backend, self.about, pd.PeriodIndex(self.months).to_timestamp()
        if isinstance(backend, netcdf.NetcdfFile):
            return backend.dataset() if self.months == backend.months else backend.dataset().sel(time=times)
        if len(self) * len(backend.bands) * self.grid.width * self.grid.height * 4 > MAX_BYTES_IN_MEMORY:
            raise DroughtError('These maps would take over 4 GiB. Select fewer months, or export them to a ".nc" file.')
        values = backend.read(self.months, backend.bands)
        if self.months == backend.months:
            self._backend = InMemory(self.grid, self.months, values.copy(), backend.bands)
        dimensions, layers = netcdf.dimensions(about), {}
        for band, positions in netcdf.variables(about, backend.bands).items():
            layer = values[:, positions if "lead" in dimensions else positions[0]]
            layers[about.quantity.shown(band)] = dimensions, layer, netcdf.variable_attributes(about.quantity, band)
        crs = (), 0, netcdf.crs_attributes(self.grid)
        coordinates: dict[str, Any] = {"time": times, "y": self.grid.y, "x": self.grid.x, "crs": crs}
        coordinates |= {"lead": np.array(about.lead)} if about.lead else {}
        return xr.Dataset(layers, coordinates, netcdf.file_attributes(about, self.months))

    def to_ee(self) -> ee.ImageCollection:
        """The maps for your own Earth Engine code. Maps that exist only on this machine are refused.

        Returns
        -------
        ee.ImageCollection
            One image a month, on the region's grid, with `system:time_start` and `month`.
        """
        images = ee.ImageCollection.fromImages(self._on_server().dated_images(self.months))
        return self._on_server().connection.for_user(images.map(self._as_shown))

    def image(self, month: Any) -> ee.Image:
        """One image of `to_ee`.

        Parameters
        ----------
        month
            Such as "2018-07".

        Returns
        -------
        ee.Image
        """
        return ee.Image(self.select(parse_month(month)).to_ee().first())

    def areas(self, land_cover: str | None = None) -> pd.DataFrame:
        """The area in each drought class.

        Parameters
        ----------
        land_cover
            Count only this class, such as "cropland". It is from the source `landcover`, or else from MODIS in 2020.

        Returns
        -------
        pandas.DataFrame
            By `month` and `zone`: the mapped `area_km2`, and the percent in each class and in that class or worse.
            The columns `expected_*` are the percent that the probabilities lead one to expect. `dry_season` is the
            percent that is in its dry season, and `mapped` the percent of the zone that all these are of.
        """
        return self.area_tables(land_cover)["area_by_class"]

    def area_tables(self, land_cover: str | None = None) -> dict[str, pd.DataFrame]:
        """`areas`, with how the classes changed and how long the drought has lasted.

        Stored maps are summed on the server. Others are read, and summed here.

        Parameters
        ----------
        land_cover
            As for `areas`.

        Returns
        -------
        dict of pandas.DataFrame
            `area_by_class`, `class_change` and `months_in_drought`.
        """
        record = self._with_index()
        sums = areas.summed(self.zone_sums(land_cover), record._backend, self.about.fixed_thresholds, self.months)
        return areas.tables(sums, self.months, list(self.region.whole_and_zones), land_cover, self.about.quantity)

    def rain_table(self, land_cover: str | None = None) -> pd.DataFrame:
        """For maps of rain, each zone's mean.

        Parameters
        ----------
        land_cover
            As for `areas`.

        Returns
        -------
        pandas.DataFrame
            By `month` and `zone`: the mapped `area_km2`, `rain_mm`, `normal_mm`, and `percent_of_normal` from those.
        """
        self._band("rain_mm")
        zones, window = list(self.region.whole_and_zones), self.about.quantity.scale or 1
        return rain.table(self.zone_sums(land_cover), self._backend, self.months, zones, window)

    def totals(self, scale: int) -> "Maps":
        """For maps of single months' rain, the rain over a longer window.

        Parameters
        ----------
        scale
            The window in months.

        Returns
        -------
        Maps
            Of the months whose whole window these maps have.
        """
        if self.about.quantity != Quantity.rain(1):
            raise DroughtError(f"{self} are no maps of single months' rain. Those come from DroughtModel.rain(months).")
        if not isinstance(scale, int) or scale < 1:
            raise DroughtError(f"A scale is a whole number of months, and not {scale!r}.")
        monthly = self._backend.monthly if isinstance(self._backend, rain.Totals) else self._backend
        summed = self._alike(rain.totals(monthly, scale), replace(self.about, quantity=Quantity.rain(scale), title=""))
        summed.months = sorted(set(summed.months) & set(self.months))
        if not summed.months:
            raise DroughtError(f"{self} hold no {scale} months in a row.")
        return summed

    def history_table(self, land_cover: str | None = None) -> pd.DataFrame:
        """A few figures for each month and zone. It is much cheaper than `areas`, and so suits a long record.

        Parameters
        ----------
        land_cover
            As for `areas`.

        Returns
        -------
        pandas.DataFrame
            The lines of history.csv: the `mean` of the index, and the percent in each class or a worse one.
        """
        zones = list(self.region.whole_and_zones)
        return history.table(self.zone_sums(land_cover), self._with_index()._backend, self.about, self.months, zones)

    def events(self, land_cover: str | None = None) -> pd.DataFrame:
        """Each zone's droughts up to the last of these months, with those of any history.

        Parameters
        ----------
        land_cover
            As for `areas`.

        Returns
        -------
        pandas.DataFrame
            The lines of events.csv. An event is an unbroken run of months whose mean is in mild drought or worse.
        """
        record = self._with_index()
        so_far = record.select((record.months[0], self.months[-1]))
        return history.events_of(so_far.history_table(land_cover), self.about, self.months[-1])

    def ranks(self, month: Any = None) -> "Maps":
        """Where each cell stands in one month, among the earlier maps and any history.

        Parameters
        ----------
        month
            By default, the newest.

        Returns
        -------
        Maps
            With the bands `rank` (1 is the driest such month), `years` (how many it is among), `months_in_drought`,
            `start_is_known` and `dry_season`.
        """
        (chosen,) = self.select(self.months[-1] if month is None else parse_month(month)).months
        ranked = ranks(self._with_index()._backend, self.about.fixed_thresholds, chosen)
        return self._alike(ranked, replace(self.about, title=f"Standing of {self.about.quantity}", weights=dict))

    def weights(self) -> pd.Series:
        """How far each map trusts the model: 1 fully, and 0 for a map of the stations alone.

        Returns
        -------
        pandas.Series
            By month. It is missing where no station corrects the map, in an outlook or a history, and for a model
            from release 0.7.0 or earlier.
        """
        months = pd.PeriodIndex(self.months, freq="M", name="month")
        return pd.Series(self.about.weights_of(months), dtype=float, name="weight").reindex(months)

    def series(self, place: Any = None, band: str | None = None) -> pd.Series:
        """One value a month, at a point or as the mean of an area.

        Parameters
        ----------
        place
            `(longitude, latitude)`, the name of one of the region's zones, or a shape in any form that `Region` takes.
            By default, the whole region.
        band
            By default, the first, which is the index.

        Returns
        -------
        pandas.Series
            By the first day of each month. A mean weighs each cell that has a value by its area inside the shape.
        """
        name = band or self.bands[0]
        values = zonal.at_place(self._backend, self.months, self._shape(place), self._band(name))
        times = pd.PeriodIndex(self.months, name="time").to_timestamp()
        return pd.Series(values, times, float, name=name)

    def export(self, to: str | Path, *, overwrite: bool = False, wait: bool = True) -> list[Outcome]:
        """Write the maps to disk, or have the server export them.

        Parameters
        ----------
        to
            A `.nc` file, a folder for GeoTIFFs, a `.tif` file for one month, a `.gpkg` file for the zones with their
            figures, `projects/P/assets/NAME`, `gs://BUCKET/NAME` or `drive://FOLDER`. A GeoTIFF on this machine
            comes with a `.qml` style for QGIS.
        overwrite
            Whether to replace what is there. A style that you have edited stays either way.
        wait
            Whether to wait for the server's tasks.

        Returns
        -------
        list of Outcome
            Each with its `target`, and a `state` of "done", "exists" or "running". A failure raises.
        """
        target = str(to).rstrip("/")
        if not is_remote(target):
            target = str(Path(target).expanduser())
        if exports.is_netcdf(target):
            refuse_overwrite(Path(target), overwrite)
            netcdf.write(Path(target), self._backend, self.months, self.about)
            return [Outcome(target, "done")]
        if exports.is_geopackage(target):
            refuse_overwrite(Path(target), overwrite)
            geopackage.write(Path(target), self.region, self.zone_figures())
            return [Outcome(target, "done")]
        if isinstance(self.about.lead, tuple):
            raise DroughtError(
                "An outlook of several leads goes to a .nc file. For an image, choose one with `select`."
            )
        backend = (self._server if is_remote(target) else None) or self._backend
        maps = [exports.OneMap(backend, self.about, month) for month in self.months]
        outcomes = exports.export_maps(maps, target, overwrite, wait)
        tasks.raise_failures(outcomes)
        return outcomes

    def plot(self, months: Any = None, band: str | None = None, *, zone: str | None = None) -> "Figure":
        """Draw a panel for each month, and each lead of an outlook, with the stations as dots.

        Parameters
        ----------
        months
            By default, the newest. They may make at most 36 panels.
        band
            By default, the drought class, or else the first band.
        zone
            The name of one of the region's zones, to show only that.

        Returns
        -------
        matplotlib.figure.Figure
        """
        chosen = self.select(self.months[-1] if months is None else months)
        if len(chosen) * max(len(self.about.leads), 1) > MOST_PANELS:
            raise DroughtError(f"A plot shows at most {MOST_PANELS} panels. Choose fewer months, or use `animate`.")
        return chosen._painter(band, zone).panels()

    def animate(
        self,
        path: str | Path,
        band: str | None = None,
        *,
        zone: str | None = None,
        seconds: float = 0.5,
        overwrite: bool = False,
    ) -> Path:
        """Write an animated GIF, with a frame for each month.

        Parameters
        ----------
        path
            A `.gif` file.
        band
            By default, the drought class, or else the first band.
        zone
            The name of one of the region's zones, to show only that.
        seconds
            How long each month shows.
        overwrite
            Whether to replace a file that is there.

        Returns
        -------
        pathlib.Path
        """
        file = Path(path).expanduser()
        if file.suffix.lower() != ".gif" or not seconds > 0:
            raise DroughtError("An animation needs a file name that ends in .gif, and `seconds` above 0.")
        refuse_overwrite(file, overwrite)
        self._painter(band, zone).animation(file, seconds)
        return file

    def explore(self, versus: Any = None, layers: Sequence[Any] = (), *, zone: str | None = None) -> Any:
        """An interactive map with a slider for the months, and a choice of the bands. It needs the `notebook` extra.

        Parameters
        ----------
        versus
            A second month, to show behind a divider.
        layers
            More layers, such as those of features that `Study.explore` adds.
        zone
            The name of one of the region's zones. The map opens on it, and veils the rest.

        Returns
        -------
        geemap.Map
        """
        offered = [*self.notebook_layers(zone), *layers]
        return explore(self._server or self._backend, self.about, self.months, versus, offered, self._zone(zone))

    def notebook_layers(self, zone: str | None) -> list[Any]:
        """@private Its bands, as `explore` offers them."""
        return band_layers(self._server or self._backend, self.about, self.months[-1], self._zone(zone))

    def zone_figures(self, land_cover: str | None = None) -> dict[str, pd.DataFrame]:
        """@private For a GeoPackage: the figures by month and zone, under the name of their layer."""
        stem, bands = self.about.quantity.stem, self._backend.bands
        if "rain_mm" in bands:
            return {stem: self.rain_table(land_cover)}
        if "drought_class" in bands:
            tables = {"area_by_class": self.areas(land_cover), "history": self.history_table(land_cover)}
            return {stem: geopackage.drought_figures(tables)}
        zones = list(self.region.whole_and_zones)
        means = areas.means(self.zone_sums(land_cover), self._backend, self.months, zones)
        named = means.rename(columns=lambda name: re.sub("^spei", self.about.quantity.name, name))
        return {f"outlook_{stem}" if self.about.lead else f"standing_{stem}" if "rank" in bands else stem: named}

    def layers(self, band: str, stride: int = 1) -> NDArray:
        """@private One band by month, row and column, at one cell in `stride`. A band that they lack is all missing."""
        return self.layers_of([band], stride)[band]

    def layers_of(self, bands: Sequence[str], stride: int = 1) -> dict[str, NDArray]:
        """@private The `layers` of several bands, which are read together."""
        return dict(zip(bands, self._backend.layers(self.months, bands, stride), strict=True))

    def read(self, month: pd.Period, bands: Sequence[str], stride: int = 1) -> NDArray:
        """@private One month by band, row and column, which is computed once. "spei" stands for the index."""
        return self._backend.read([parse_month(month)], bands)[0, :, ::stride, ::stride]

    def ranked(self, title: str) -> "Maps":
        """@private For totals of rain that end in the same calendar month, with each cell's rank among them."""
        ranked = rain.Ranked(self._backend, self.months, self.about.quantity.scale or 1)
        return self._alike(ranked, replace(self.about, title=title))

    def at_cells(self, month: pd.Period, bands: Sequence[str], cells: NDArray) -> NDArray:
        """@private By band and cell. The server computes only those cells."""
        if not isinstance(backend := self._backend, ServerBackend):
            return np.asarray(backend.read([month], bands)[0][:, *cells.T])
        sampler = Sampler(backend.connection, self.grid, backend.connection.cache)
        return sampler.read(lambda *_: backend.selected(month, bands), bands, Months.only(month), cells)[0].T

    def picture(self, month: pd.Period, band: str, stride: int = 1) -> NDArray:
        """@private One month of `layers`, in which a mark tells the dry season from other cells without a value."""
        values = self._backend.band(month, band, stride)
        is_hidden = self.about.quantity.hides_dry_season
        return marked(values, self._backend.band(month, "dry_season", stride)) if is_hidden else values

    def zone_sums(self, land_cover: str | None) -> ZoneSums:
        """@private What sums other figures over the same zones as the tables do."""
        if land_cover not in self._zone_sums:
            region, connection = self.region, self._connection
            keep = None if land_cover is None else areas.cover_mask(land_cover, self.about.land, connection, region)
            self._zone_sums[land_cover] = ZoneSums(self.grid, region.whole_and_zones.values(), connection, keep)
        return self._zone_sums[land_cover]

    def _alike(self, backend: Backend, about: Description, server: ServerBackend | None = None) -> "Maps":
        maps = Maps(backend, about, self._region, server=server, connection=self._connection)
        maps._zone_sums = self._zone_sums
        return maps

    def _at_lead(self, lead: int) -> "Maps":
        if lead not in self.about.leads:
            raise DroughtError(f"{self} has no lead {lead}. An outlook comes from predict(months, lead=...).")
        if not isinstance(self.about.lead, tuple):
            return copy.copy(self)
        names = {band: at_lead(band, lead) for band in OUTLOOK_BANDS if at_lead(band, lead) in self._backend.bands}
        server = self._server and renamed(self._server, names)
        assert isinstance(server, ServerBackend | None)
        return self._alike(renamed(self._backend, names), replace(self.about, lead=lead), server).select(self.months)

    def _with_index(self) -> "Maps":
        self._band(self.about.quantity.name)
        return self.record

    def _on_server(self) -> ServerBackend:
        if self._server is None:
            raise DroughtError(
                "These maps have no ee.Image: they come from files, or their model maps locally. Use to_xarray(), or "
                "export GeoTIFFs and upload them with `earthengine upload`."
            )
        return self._server

    def _as_shown(self, image: ee.Image) -> ee.Image:
        names = [self.about.quantity.shown(band) for band in self._backend.bands]
        shown, dates = on_grid(image.rename(names), self.grid), ["system:time_start", "system:time_end", "month"]
        shown, weights = ee.Image(shown.copyProperties(image, dates)).set(self.about.properties()), self.weights()
        if weights.isna().any():
            return shown
        by_month = ee.Dictionary(weights.rename(str).to_dict())
        return shown.set(f"weight{self.about.quantity.suffix}", by_month.get(image.date().format("yyyy-MM")))

    def _band(self, name: str) -> str:
        """Its name in the back end."""
        if isinstance(self.about.lead, tuple):
            raise DroughtError(f"This outlook has several leads. Choose one, as in select(lead={self.about.lead[0]}).")
        if name not in self.bands:
            raise DroughtError(f"These maps have no band {name!r}. {suggest(name, self.bands)}")
        return self._backend.bands[self.bands.index(name)]

    def _shape(self, place: Any) -> BaseGeometry:
        if place is None or isinstance(place, str):
            return self.region.zone_named(WHOLE_REGION if place is None else place)
        return read_place(place, self._connection)

    def _zone(self, name: str | None) -> BaseGeometry | None:
        return None if name is None else self.region.zone_named(name)

    def _painter(self, name: str | None, zone: str | None) -> "Painter":
        from gee_drought.maps.plotting.figures import Canvas
        from gee_drought.maps.plotting.pictures import Painter

        by_lead = {lead: self.select(lead=lead) for lead in self.about.leads} or {0: self}
        chosen = name or ("drought_class" if "drought_class" in self.bands else self.bands[0])
        band = next(iter(by_lead.values()))._band(chosen)
        canvas = Canvas.of(self.grid, self.region.zones.values(), self.about.sites)
        if zone is not None:
            canvas = canvas.cut_to(self.region.zone_named(zone))
        # Only the part that shows is kept, and it alone sets the colour scale.
        part, stride = canvas.tile, canvas.stride
        pictures = {
            (month, lead): maps.picture(month, band)[part.rows, part.columns][::stride, ::stride].copy()
            for month in self.months
            for lead, maps in by_lead.items()
        }
        return Painter(pictures, self.about, replace(canvas, grid=part.grid), band, zone)
