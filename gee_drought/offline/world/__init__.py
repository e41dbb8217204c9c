"""A generated world, served under the catalog's ids. None of its numbers is an observation."""

from gee_drought.offline.world.products import record_on
from gee_drought.offline.world.weather import BOUNDS, DROUGHT, soil_table, station_tables

__all__ = ["BOUNDS", "DROUGHT", "record_on", "soil_table", "station_tables"]
