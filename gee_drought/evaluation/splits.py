"""Ways to part training rows from scored ones. A study file is checked here, so this imports nothing heavy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.globe import unit_vectors

if TYPE_CHECKING:
    from gee_drought.drought_model.rows import Rows

MOST_REPEATS = 10_000
HEADLINE = "stations-and-years"
NOTES = {
    HEADLINE: "headline: neither the stations nor the years were trained on",
    "years": "the same stations were trained on in earlier years",
    "leave-one-station-out": "the same months were trained on at other stations",
    "random": "optimistic: neighbouring months and stations were trained on",
    "repeated-random": "optimistic: neighbouring months and stations were trained on",
}


@dataclass(frozen=True)
class Splits:
    """The splits to score under, beside the headline one."""

    names: Sequence[str] = ()
    test_share: float = 0.3
    repeats: int = 100

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", list(map(checked_split, self.names)))
        checked_test_share(self.test_share)
        checked_repeats(self.repeats)


def checked_split(given: str) -> str:
    if (name := str(given).strip().lower()) not in NOTES:
        raise DroughtError(f"There is no split {given!r}. {suggest(name, NOTES)}")
    return name


def checked_test_share(given: float) -> float:
    if not 0 < given < 1:
        raise DroughtError(f"test_share lies between 0 and 1, and not at {given}.")
    return given


def checked_repeats(given: int) -> int:
    if not 1 <= given <= MOST_REPEATS:
        raise DroughtError(f"repeats is a number from 1 to {MOST_REPEATS:,}, not {given}.")
    return given


class Fold(NamedTuple):
    train: NDArray
    test: NDArray
    repeat: int = 0
    silent: NDArray | None = None
    """For each station, whether it is held out whole, so that it neither trains nor corrects. By default, none is."""

    def reporting(self, rows: "Rows") -> NDArray:
        """For each station. One that shares its site with a held-out one would give that away, so it is silent too."""
        site = rows.layout.first_of_site
        return ~np.isin(site, [] if self.silent is None else site[self.silent])


def split(name: str, rows: "Rows", test_share: float, repeats: int, seed: int) -> Iterator[Fold]:
    if name == HEADLINE:
        for fold in rows.scored_folds:
            yield _in_later_years(rows, rows.folds == fold)
    elif name == "years":
        yield Fold(rows.training, ~rows.training)
    elif name == "leave-one-station-out":
        for station in np.unique(rows.station):
            silent = np.arange(len(rows.stations)) == station
            yield Fold(rows.station != station, rows.station == station, silent=silent)
    else:
        rng, count = np.random.default_rng(seed), len(rows.target)
        for repeat in range(repeats if name == "repeated-random" else 1):
            test = rng.permutation(count) < round(test_share * count)
            yield Fold(~test, test, repeat)


def by_region(rows: "Rows", parts: int) -> Iterator[Fold]:
    """Each compact part of the network is held out in turn, with the stations in it that are never scored."""
    from sklearn.cluster import KMeans

    points, scored = unit_vectors(rows.places), np.unique(rows.station[rows.scored])
    clusters = KMeans(min(parts, len(np.unique(points[scored], axis=0))), n_init=10, random_state=0).fit(points[scored])
    part_of = clusters.predict(points)
    return (_in_later_years(rows, part_of == part) for part in np.unique(part_of))


def _in_later_years(rows: "Rows", silent: NDArray) -> Fold:
    return Fold(rows.training & ~silent[rows.station], ~rows.training & silent[rows.station], silent=silent)
