"""Station records: reading, quality control, PET, SPEI, SPI and MCI. Nothing here needs Earth Engine.

Begin with `Stations`, which reads and checks records and makes a model's target. `spei` and `spi` standardise any
monthly series. `load_stations`, `fit_indices` and `apply_indices` are the steps of `gee-drought indices`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gee_drought.stations.indices.dated import spei, spi
    from gee_drought.stations.indices.mci import daily_mci, monthly_mci
    from gee_drought.stations.indices.network import IndexFits, StationIndices, apply_indices, fit_indices
    from gee_drought.stations.indices.standardise import apply_spei, apply_spi, fit_spei, fit_spi
    from gee_drought.stations.reading.files import record_files
    from gee_drought.stations.reading.network import read_series
    from gee_drought.stations.settings import PET_METHODS, StationSettings
    from gee_drought.stations.stations import Stations, load_stations

__all__ = [
    "PET_METHODS",
    "IndexFits",
    "StationIndices",
    "StationSettings",
    "Stations",
    "apply_indices",
    "apply_spei",
    "apply_spi",
    "daily_mci",
    "fit_indices",
    "fit_spei",
    "fit_spi",
    "load_stations",
    "monthly_mci",
    "read_series",
    "record_files",
    "spei",
    "spi",
]

_NAMES_BY_MODULE = {
    "indices.dated": ("spei", "spi"),
    "indices.mci": ("daily_mci", "monthly_mci"),
    "indices.network": ("IndexFits", "StationIndices", "apply_indices", "fit_indices"),
    "indices.standardise": ("apply_spei", "apply_spi", "fit_spei", "fit_spi"),
    "reading.files": ("record_files",),
    "reading.network": ("read_series",),
    "settings": ("PET_METHODS", "StationSettings"),
    "stations": ("Stations", "load_stations"),
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that reading a study file needs neither SciPy nor xarray.
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
