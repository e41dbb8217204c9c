"""The formats that are more than a table. Each has a reader of its own, and a signature that no plain table has."""

import re
from collections.abc import Callable
from typing import NamedTuple

from gee_drought.stations.reading.files import WORKBOOKS, StationFile
from gee_drought.stations.reading.formats import cma, ghcn, iri, met_office, nasa_power
from gee_drought.stations.reading.sheets import first_lines
from gee_drought.stations.records import Batch
from gee_drought.stations.settings import StationOptions

Reader = Callable[[StationFile, StationOptions], list[Batch]]
SIGNATURE_LINES = 40


class Format(NamedTuple):
    read: Reader
    in_name: re.Pattern[str] | None = None
    in_text: re.Pattern[str] | None = None
    """To be found in the first lines that are not empty."""


FORMATS = (
    Format(ghcn.read_dly, in_name=re.compile(r"\.dly$", re.IGNORECASE)),
    Format(cma.read_cma, in_name=cma.CMA_NAME),
    Format(ghcn.read_by_station, in_text=ghcn.BY_STATION),
    Format(ghcn.read_temperatures, in_text=ghcn.MONTHLY_SIGNATURE),
    Format(met_office.read_historic, in_text=met_office.SIGNATURE),
    Format(nasa_power.read_power, in_text=nasa_power.SIGNATURE),
    Format(iri.read_cpt, in_text=iri.CPT_SIGNATURE),
    Format(iri.read_cdt, in_text=iri.CDT_SIGNATURE),
)


def reader_of(file: StationFile, encoding: str) -> Reader | None:
    if file.suffix in WORKBOOKS:
        return None
    for each in FORMATS:
        if each.in_name and each.in_name.search(file.unpacked.name):
            return each.read
    filled = [line for line in first_lines(file, encoding) if line.strip(" ,;\t\r\n")]
    head = "".join(filled[:SIGNATURE_LINES])
    return next((each.read for each in FORMATS if each.in_text and each.in_text.search(head)), None)
