"""Station records: reading, quality control, PET, SPEI, SPI and MCI. Nothing here needs Earth Engine."""

from gee_drought.stations.fits import IndexFits
from gee_drought.stations.indices import StationIndices, apply_indices, fit_indices
from gee_drought.stations.mci import daily_mci, monthly_mci
from gee_drought.stations.network import Stations, load_stations, read_series
from gee_drought.stations.pet import PET_METHODS
from gee_drought.stations.reading.paths import record_files
from gee_drought.stations.settings import StationSettings
from gee_drought.stations.standardise import apply_spei, apply_spi, fit_spei, fit_spi, spei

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
]
