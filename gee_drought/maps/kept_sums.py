"""The zones' sums of maps that never change are kept on disk. So a record that has grown sums only its new months."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.core.files import atomic
from gee_drought.core.naming import fingerprint
from gee_drought.maps.backends import Backend
from gee_drought.maps.zonal import ZoneSums

Summing = Callable[[Backend, list[pd.Period]], NDArray]


def kept_sums(
    sums: ZoneSums,
    backend: Backend,
    months: Sequence[pd.Period],
    summed: Summing,
    measures: Sequence[str],
    settings: object = None,
) -> NDArray:
    """By month, zone and measure. `settings` are all else that `summed` depends on."""
    parts = backend.parts(months)
    if sums.connection is None:
        return np.concatenate([summed(owner, own) for owner, own in parts])
    how = fingerprint(measures, settings, [zone.wkb_hex for zone in sums.zones], sums.server_weight.serialize())
    folder, shape = sums.connection.cache, (len(sums.zones), len(measures))

    def of_part(owner: Backend, own: list[pd.Period]) -> NDArray:
        groups = owner.unchanging(own)
        files = {folder / f"sums-{fingerprint(identity, group, how)}.npy": group for identity, group in groups.items()}
        if not files:
            return summed(owner, own)
        by_month = {month: values for path, group in files.items() for month, values in _read(path, group, shape)}
        lacking = {path: group for path, group in files.items() if group[0] not in by_month}
        if new := [month for group in lacking.values() for month in group]:
            by_month |= zip(new, summed(owner, new), strict=True)
        for path, group in lacking.items():
            with atomic(path) as scratch:
                np.save(scratch, [by_month[month] for month in group])
        return np.array([by_month[month] for month in own])

    return np.concatenate([of_part(owner, own) for owner, own in parts])


def _read(path: Path, months: list[pd.Period], shape: tuple[int, int]) -> list[tuple[pd.Period, NDArray]]:
    """Empty if the file is absent or damaged."""
    try:
        return list(zip(months, np.load(path).reshape(len(months), *shape), strict=True))
    except (OSError, ValueError, EOFError):
        return []
