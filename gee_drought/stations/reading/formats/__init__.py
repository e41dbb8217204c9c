"""The formats that are more than a table. Each has a reader of its own, and a signature that no plain table has."""

import re
from collections.abc import Callable

from gee_drought.stations.layouts import FileLayout
from gee_drought.stations.reading.files import WORKBOOKS, StationFile
from gee_drought.stations.reading.formats import cma, ghcn, iri, met_office, nasa_power
from gee_drought.stations.reading.sheet_files import first_lines
from gee_drought.stations.records import Batch

Reader = Callable[[StationFile, FileLayout], list[Batch]]
SIGNATURE_LINES = 40

IN_NAME: dict[re.Pattern[str], Reader] = {re.compile(r"(?i)\.dly$"): ghcn.read_dly, cma.CMA_NAME: cma.read_cma}
# To be found in the first lines that are not empty.
IN_TEXT: dict[re.Pattern[str], Reader] = {
    ghcn.BY_STATION: ghcn.read_by_station,
    ghcn.MONTHLY_SIGNATURE: ghcn.read_temperatures,
    ghcn.RAIN_SIGNATURE: ghcn.read_monthly_rain,
    met_office.SIGNATURE: met_office.read_historic,
    nasa_power.SIGNATURE: nasa_power.read_power,
    iri.CPT_SIGNATURE: iri.read_cpt,
    iri.CDT_SIGNATURE: iri.read_cdt,
}


def reader_of(file: StationFile, encoding: str) -> Reader | None:
    if file.suffix in WORKBOOKS:
        return None
    for signature, read in IN_NAME.items():
        if signature.search(file.unpacked.name):
            return read
    filled = [line for line in first_lines(file, encoding) if line.strip(" ,;\t\r\n")]
    head = "".join(filled[:SIGNATURE_LINES])
    return next((read for signature, read in IN_TEXT.items() if signature.search(head)), None)
