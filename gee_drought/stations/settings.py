"""The [stations] table of a study file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

import pandas as pd
from pydantic import Field, ValidationInfo, field_validator, model_validator

from gee_drought.core.errors import DroughtError
from gee_drought.core.setting_tables import StudyPath, Table
from gee_drought.stations.layouts import SITE_ROLES, FileLayout, GroupLayout, Layout, SitesLayout, Texts

PetMethod = Literal["thornthwaite", "hargreaves", "penman-monteith"]
PET_METHODS: tuple[str, ...] = get_args(PetMethod)
"""The names of the ways to compute potential evapotranspiration."""
PUBLIC_KEYS = {"source", "url", "cache", "max_stations", "leave_out"}
NOAA_URL = "https://noaa-ghcn-pds.s3.amazonaws.com/"
PLAIN = FileLayout()
MCI_WEIGHTS = {"north": (0.3, 0.5, 0.3, 0.2), "south": (0.5, 0.6, 0.2, 0.1)}
MciWeights = Literal["north", "south"] | tuple[float, float, float, float]
MciKa = Annotated[tuple[Annotated[float, Field(ge=0)], ...], Field(min_length=12, max_length=12)]


class MciGroup(Table):
    """Stations with their own weights or Ka. What a group leaves out comes from [stations.mci]."""

    stations: Annotated[Texts, Field(min_length=1)]
    """Station ids, or patterns such as "55*"."""
    weights: MciWeights | None = None
    ka: MciKa | None = None

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if self.weights is None and self.ka is None:
            raise ValueError("give the group its weights, its ka or both")
        return self


class MciSettings(Table):
    weights: MciWeights = "north"
    ka: MciKa | None = None
    decay: float = Field(default=0.85, gt=0, le=1)
    pet: PetMethod = "thornthwaite"
    groups: dict[str, MciGroup] = {}


def refuse_frames(given: object, key: str) -> None:
    """Stop at a table in the place of a path, where its column names would be taken for file names."""
    parts = given.values() if isinstance(given, dict) else given if isinstance(given, list | tuple) else [given]
    if any(isinstance(part, pd.DataFrame | pd.Series) for part in parts):
        raise DroughtError(
            f"{key} takes a path, not a DataFrame. For tables, use Stations.from_frames(records, sites)."
        )


class StationOptions(Layout):
    """How to read records, from files or from frames, and which to keep."""

    layouts: list[GroupLayout] = []
    sites_layout: SitesLayout = SitesLayout()
    duplicates: Literal["stop", "drop"] = "stop"

    extremes: Literal["drop", "keep"] = "drop"
    trusted: Texts = []
    max_missing_rain_days: int = Field(default=3, ge=0, le=10)
    max_missing_days: int = Field(default=5, ge=0, le=20)
    max_gap_months: int | None = Field(default=None, ge=0)
    fill: Literal["grid", "none", "calendar-mean", "trend", "regression"] = "grid"

    mci: MciSettings = MciSettings()

    @property
    def fills_from_stations(self) -> bool:
        """Whether `fill` is one of the rules that need no grid."""
        return self.fill not in ("grid", "none")

    def layout_of(self, path: str) -> FileLayout:
        """These keys, and over them those of each group that the file belongs to."""
        layout = PLAIN.overlaid(self)
        for group in self.layouts:
            if found := group.matching(path):
                from_path = layout.from_path | next(iter(found.values()))
                update = {"from_path": from_path, "certain_variable": group.variable or layout.certain_variable}
                layout = layout.overlaid(group).model_copy(update=update)
        return layout

    @property
    def layout_of_sites(self) -> SitesLayout:
        """What sites and records often share, and over it the sites' own keys."""
        columns = {role: name for role, name in self.columns.items() if role in SITE_ROLES}
        shared = {key: getattr(self, key) for key in ("encoding", "missing", "decimal", "coordinates")}
        return SitesLayout(columns=columns, **shared).overlaid(self.sites_layout)

    @field_validator("layouts", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, dict) else given


class StationSettings(StationOptions):
    """Where the station files are, how to read them, and which values to keep.

    docs/station-files.md and docs/station-layouts.md explain each key.

    Parameters
    ----------
    records : path or list of paths
        Files, folders or patterns of daily or monthly records.
    sites : path, optional
        A table of station_id, lat and lon. Not needed where the records carry coordinates.
    layouts : list of dict, optional
        For each group of files, its `files` and any of the keys from here to `wind_height_m`.
    sites_layout : dict, optional
        The keys that are about the sites file alone, such as its `encoding`, `columns` or `coordinates`.
    sheets, skip_rows, skip_columns, fill_down : list, optional
        The worksheets to read, the lines and columns to leave out, and the columns whose empty cells repeat the last.
    header_row : int, optional
        The line of the header, counted from 1.
    header : list of str, optional
        The names of the columns, for files that have no header row or in place of that in `header_row`.
    where : dict, optional
        The rows to keep, as in ``{"Level": "2"}``.
    across : str, optional
        What the columns run over, as in ``"Val{day}"``, ``"{month}"`` or ``"{station_id}"``.
    from_titles : list of str, optional
        What the lines above a table give, as in ``"Station: {station_id}"``.
    assign : dict, optional
        Constants, or texts made of other columns, as in ``{"station_id": "901", "lat": "{Latd} {Latm}"}``.
    year_of : {"first month", "last month", "each month"}, optional
        In a table whose year runs from, say, October to September: whose year its number is.
    coordinates : str, optional
        "degrees", "DDMM", "DDMMSS", "DD.MM", or a code such as "EPSG:32719".
    columns, units : dict
        Your names and units where they are not recognised, such as ``{"precip_mm": "RR24"}`` and
        ``{"temperature": "F"}``.
    missing, trace : list
        Codes for no value, and for a trace of rain.
    variable : str, optional
        What a table holds when its columns are months, days or stations.
    step, date_order, decimal, encoding : str, optional
        How the records are written, where they do not show it.
    wind_height_m : float, optional
        The height of the anemometer.
    duplicates : {"stop", "drop"}
        What to do when two rows disagree.
    extremes : {"drop", "keep"}
        What to do with values far beyond a station's extremes.
    trusted : list of str
        Stations and months that are not compared with the grid, the neighbours or the normal.
    max_missing_rain_days, max_missing_days : int
        The days that a month's rain, and its means, may lack.
    max_gap_months : int, optional
        Leave out a station with a longer gap.
    fill : {"grid", "none", "calendar-mean", "trend", "regression"}
        How to fill gaps. With "grid", a model completes them from its gridded rain, only to correct its maps.
    mci : dict
        The weights, Ka and groups of MCI.

    Returns
    -------
    StationSettings
        The checked settings, for `load_stations`. No file is opened yet.
    """

    records: StudyPath | Annotated[list[StudyPath], Field(min_length=1)]
    sites: StudyPath | None = None

    @field_validator("records", "sites", mode="before")
    @classmethod
    def _paths_only(cls, given: Any, info: ValidationInfo) -> Any:
        refuse_frames(given, str(info.field_name))
        return given

    @property
    def not_records(self) -> list[Path]:
        """What a folder or a pattern of records may take in by accident."""
        return [self.sites] if self.sites else []


class NetworkSettings(StationSettings):
    """The user's own files, public stations, or both."""

    records: StudyPath | list[StudyPath] = []
    source: Literal["ghcn"] | None = None
    url: str = NOAA_URL
    cache: StudyPath = Field(default=Path("ghcn-cache"), validate_default=True)
    max_stations: int = Field(default=300, ge=1, le=5000)
    leave_out: Texts = []
    monthly_rain: bool = True

    @field_validator("source", mode="before")
    @classmethod
    def _any_case(cls, given: Any) -> Any:
        return given.strip().lower() if isinstance(given, str) else given

    @field_validator("url")
    @classmethod
    def _plain_address(cls, given: str) -> str:
        address = urlsplit(given.strip())
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("give the http:// or https:// address of the folder that holds ghcnd-stations.txt")
        # The address is written to run.json and to messages.
        if "@" in address.netloc or address.query or address.fragment:
            raise ValueError("take the password or token out of the address. A mirror's login goes in ~/.netrc")
        return address.geturl().rstrip("/") + "/"

    @model_validator(mode="after")
    def _has_stations(self) -> Self:
        if not self.records and not self.source:
            raise ValueError('records is missing. Add it, or source = "ghcn" for public stations')
        if not self.source and (keys := self.model_fields_set & {*PUBLIC_KEYS, "monthly_rain"} - {"source"}):
            raise ValueError(f'{min(keys)} is about public stations, so also set source = "ghcn"')
        return self

    @property
    def not_records(self) -> list[Path]:
        return [*super().not_records, self.cache]
