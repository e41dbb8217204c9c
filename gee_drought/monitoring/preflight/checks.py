"""Whether an account, a region and some sources will work, found out without writing an asset."""

import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from inspect import getfile
from pathlib import Path
from typing import Any, NamedTuple

import ee
import pandas as pd

from gee_drought.core.errors import DroughtError, listing
from gee_drought.core.months import Months
from gee_drought.drought_model import ocean_indices
from gee_drought.drought_model.oceans import MOST_MONTHS_OLD
from gee_drought.earthengine import assets
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.probes import PROBES, Probe
from gee_drought.earthengine.region import Region
from gee_drought.monitoring.preflight.model_probes import MODEL_PROBES
from gee_drought.predictors import early
from gee_drought.predictors.inputs import Stored
from gee_drought.predictors.predictors import Predictors
from gee_drought.predictors.snapshot import Snapshot
from gee_drought.predictors.stack import Stack
from gee_drought.sources.listing import inspect_twin
from gee_drought.sources.resolved import ResolvedSource
from gee_drought.sources.source import Source
from gee_drought.sources.survey import Survey

OK, WARNING, FAILED = "ok", "warning", "failed"
REPORT_IT = "Please report this, with `gee-drought check --report FILE`."
CLIENTS_FOLDER = Path(getfile(ee)).parent
ALL_PROBES = [*PROBES, *MODEL_PROBES]


class Finding(NamedTuple):
    result: str
    detail: str
    seconds: float | None = None


def timed(test: Callable[[], Finding]) -> Finding:
    """Any error is a finding, so that a reply of an unforeseen form does not hide what the later checks would say."""
    started = time.monotonic()
    try:
        finding = test()
    except DroughtError as error:
        finding = Finding(FAILED, str(error))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"in {place.name}, line {place.lineno} of {Path(place.filename).name}"
        finding = Finding(FAILED, f"{type(error).__name__}: {error}, {where}. {REPORT_IT}")
    return finding._replace(seconds=round(time.monotonic() - started, 2))


def permissions(connection: Connection) -> Finding:
    allowed = assets.may_write(connection)
    if allowed is None:
        detail = "reading works; writing needs the role Resource Writer, and `check --write` tests it"
        return Finding(WARNING, detail)
    if not allowed:
        return Finding(FAILED, "the account may not create assets. Grant it the role Earth Engine Resource Writer.")
    return Finding(OK, f"may export to {connection.asset_root}")


def source(source: ResolvedSource, today: pd.Period) -> Finding:
    described = f"{source.label}, band {source.layer.band}"
    if not source.is_monthly:
        return Finding(OK, described)
    if not len(source.span):
        return Finding(FAILED, f"{described} has no whole month. Check its cadence and its dates.")
    if source.has_ended(today):
        return Finding(WARNING, source.shortfall(today))
    described += f", whole months from {source.span}" + (f" ({source.waiting_for})" if source.waiting_for else "")
    warning = source.end_warning(today)
    return Finding(WARNING, f"{described}. {warning}") if warning else Finding(OK, described)


def twin(snapshot: Snapshot, name: str, source: Source) -> Finding:
    """A twin that cannot be used only delays the map, so it fails no check."""
    try:
        resolved = inspect_twin(snapshot.connection, name, source)
        measured = early.measure(snapshot, name, resolved, is_glance=True)
    except DroughtError as error:
        return Finding(WARNING, f"not used, so maps wait for the final data: {error}")
    return Finding(OK, f"{measured}. Its newest image is of {resolved.inventory.starts[-1]:%Y-%m-%d}")


def ocean(predictors: Predictors) -> Finding:
    indices = ocean_indices.read(predictors).dropna(how="all")
    described = f"{', '.join(indices.columns)}, from {indices.index[0]} to {indices.index[-1]}"
    # The strongest events are well known, so these show a wrong unit, sign or box.
    peaks = [f"{column.max():.3g} in {column.idxmax()}" for _, column in indices.items() if column.count()]
    described += f"; highest {', '.join(peaks)}"
    if indices.index[-1] < predictors.connection.today.to_period("M") - 1 - MOST_MONTHS_OLD:
        return Finding(WARNING, f"{described}. Until it is brought up to date, new outlooks assume usual weather.")
    return Finding(OK, described)


def holes(source: ResolvedSource, survey: Survey) -> Finding:
    """The months inside a source's record that lack images or, where it is cheap to look, values."""
    shares = source.inventory.shares[source.span.index]
    needed = source.product.min_share if source.layer.kind == "mean" else 1
    blank, thin = shares[shares < needed], shares[(shares >= needed) & (shares < source.usual_share)]
    light = [
        survey.values(source, run) for run, is_light in survey.stored_months.split(source, source.span) if is_light
    ]
    empty = [str(month) for run in light for month in run.index[run.isna().all(axis=1)] if month not in blank.index]
    effect = (
        "Windows that hold them need another source of rain" if source.is_rain else "They are filled from the baseline"
    )
    details = []
    if len(blank):
        details.append(f"too few images for a value in {_with_shares(blank)}. {effect}")
    if empty:
        details.append(f"images without values in {listing(empty)}. {effect}")
    if len(thin):
        details.append(f"fewer images than usual, but enough, in {_with_shares(thin)}")
    return Finding(WARNING if len(blank) or empty else OK, "; ".join(details) or "none")


def _with_shares(shares: pd.Series) -> str:
    return listing([f"{month} ({share:.0%})" for month, share in shares.items()])


def coverage(predictors: Predictors, periods: Mapping[str, Months]) -> Finding:
    """Whether the sources cover some periods, which are named for the message, and give a long enough baseline."""
    with predictors.held() as snapshot:
        stack = Stack(snapshot.inputs(Stored(), screened=False), predictors.features)
    for what, months in periods.items():
        stack.require(months, what)
    years = {
        name: predictors.baseline.months_of(name, snapshot.sources[name].span, max(windows))
        for name, windows in stack.windows.items()
    }
    return Finding(OK, "; ".join(f"{name} {months}" for name, months in years.items()))


def probes(connection: Connection, region: Region) -> dict[str, Finding]:
    def tried(probe: Probe) -> Finding:
        fault = probe.fault(connection, region.grid)
        return Finding(FAILED, f"{fault}. {probe.way_round or 'Please report this.'}") if fault else Finding(OK, "")

    def judged(probe: Probe) -> Finding:
        finding = timed(partial(tried, probe))
        return finding._replace(result=WARNING) if finding.result == FAILED and probe.way_round else finding

    possible = [probe for probe in ALL_PROBES if connection.has_catalog or not probe.reads_catalog]
    return dict(zip((probe.name for probe in possible), connection.each(judged, possible), strict=True))


@contextmanager
def client_warnings() -> Iterator[list[str]]:
    """What the `ee` client warns of meanwhile, such as a quota that is used up or a source that is deprecated."""
    said: list[str] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("always", module=r"ee\.")
        show = warnings.showwarning

        def note(message: Warning | str, category: type[Warning], filename: str, *rest: Any, **more: Any) -> None:
            text = " ".join(str(message).split())
            if Path(filename).parent != CLIENTS_FOLDER:
                show(message, category, filename, *rest, **more)
            elif text not in said:
                said.append(text)

        warnings.showwarning = note  # type: ignore[assignment]
        yield said
