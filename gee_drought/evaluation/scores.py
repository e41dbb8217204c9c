"""Scores of estimates against station values, and their intervals."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from gee_drought.drought_model.rows import Trainer

SEVERE, EXTREME = 3, 4
BLOCKS = 5


def correlation(first: NDArray, second: NDArray) -> dict[str, float]:
    """Pearson's r over the pairs that are both there. The p-value takes rows as independent, which flatters it."""
    both = ~(np.isnan(first) | np.isnan(second))
    first, second, count = first[both], second[both], int(both.sum())
    if count < 3 or not np.ptp(first) or not np.ptp(second):
        return {"n": count, "r": np.nan, "p_value": np.nan}
    r = float(np.corrcoef(first, second)[0, 1])
    half = count / 2 - 1
    # Without correlation, (r + 1) / 2 follows a beta distribution with both shapes equal to `half`.
    tail = special.betaincc(half, half, (abs(r) + 1) / 2)
    return {"n": count, "r": r, "p_value": float(2 * tail)}


def continuous(observed: NDArray, estimate: NDArray) -> dict[str, float]:
    error, variance = estimate - observed, observed.var() or np.nan
    linear = correlation(observed, estimate)
    return {
        "n": len(observed),
        "r2": 1 - np.mean(error**2) / variance,
        "r_squared": linear["r"] ** 2,
        "r": linear["r"],
        "p_value": linear["p_value"],
        "rmse": np.sqrt(np.mean(error**2)),
        "mae": np.abs(error).mean(),
        "explained_variance": 1 - error.var() / variance,
        "bias": error.mean(),
    }


def block_scores(inputs: NDArray, target: NDArray, trainer: Trainer) -> pd.DataFrame:
    """Cross-validation within some rows in order of time: the scores of each block by a model fitted on the others."""
    lines = {}
    for number, block in enumerate(np.array_split(np.arange(len(target)), BLOCKS), 1):
        model = trainer(np.delete(inputs, block, axis=0), np.delete(target, block))
        lines[str(number)] = continuous(target[block], model.predict(inputs[block]))
    table = pd.DataFrame.from_dict(lines, orient="index")[["r2", "rmse"]]
    table.loc["mean"] = table.mean()
    return table.rename_axis("fold").reset_index()


def share(flags: NDArray) -> float:
    return float(flags.mean()) if len(flags) else np.nan


def categorical(observed: NDArray, mapped: NDArray) -> dict[str, float]:
    """From drought classes. Hit rate and false alarms are for severe drought or worse, then for extreme alone."""
    found = {"consistency": share(observed == mapped), "omission": share(mapped[observed > 0] == 0)}
    for prefix, level in (("", SEVERE), ("extreme_", EXTREME)):
        found[f"{prefix}hit_rate"] = share(mapped[observed >= level] >= level)
        found[f"{prefix}false_alarms"] = share(observed[mapped >= level] < level)
    return found


# --- 95% intervals of scores, from resampling both the stations and the years. Rows are far from independent: a drought
# covers many stations and lasts for months. So whole stations and whole years are drawn with replacement, and a row
# counts as often as its station was drawn times as often as its year was.

DRAWS = 1000
ENDS = (0.025, 0.975)


class Resampling:
    """The same draws serve every method, so that their differences are paired."""

    def __init__(self, stations: pd.Series, months: pd.Series) -> None:
        """One of each for every scored row. Months are written YYYY-MM."""
        rng = np.random.default_rng(0)
        self.station, self.year = pd.factorize(stations, sort=True)[0], pd.factorize(months.str[:4], sort=True)[0]
        self.shape = self.station.max() + 1, self.year.max() + 1
        self.draws = [rng.multinomial(count, np.full(count, 1 / count), DRAWS) for count in self.shape]
        self.counts = self._sums(np.ones(len(self.station)))

    def mean(self, values: NDArray) -> NDArray:
        """In each draw. It is missing in one that has no row."""
        return self._sums(values) / np.where(self.counts > 0, self.counts, np.nan)

    def skill(self, observed: NDArray, estimate: NDArray) -> NDArray:
        """In each draw: r2, which for an event and its probability is the Brier skill."""
        variance = self.mean(observed**2) - self.mean(observed) ** 2
        return 1 - self.mean((estimate - observed) ** 2) / np.where(variance > 1e-12, variance, np.nan)

    def _sums(self, values: NDArray) -> NDArray:
        table = np.zeros(self.shape)
        np.add.at(table, (self.station, self.year), values)
        stations, years = self.draws
        return np.sum((stations @ table) * years, axis=1)


def interval(name: str, draws: NDArray) -> dict[str, float]:
    """As the columns <name>_low and <name>_high."""
    defined = draws[np.isfinite(draws)]
    low, high = np.quantile(defined, ENDS) if len(defined) else (np.nan, np.nan)
    return {f"{name}_low": float(low), f"{name}_high": float(high)}
