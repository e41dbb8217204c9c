"""Which features matter: each one's own correlation, and what a model loses without it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gee_drought.drought_model.rows import Rows
from gee_drought.evaluation import scores
from gee_drought.evaluation.splits import Fold
from gee_drought.models.base import Fitted

MOST_ROWS = 2000
SHUFFLES = 3


def correlations(features: NDArray, names: Sequence[str], target: NDArray) -> pd.DataFrame:
    return pd.DataFrame(
        {"feature": name, **scores.correlation(features[:, at].astype(float), target)} for at, name in enumerate(names)
    )


@dataclass
class Permutation:
    """The rise in squared error on held-out rows when one feature is shuffled, in all its months and pixels at once."""

    rows: Rows
    names: Sequence[str]
    seed: int
    _rises: list[NDArray] = field(default_factory=list)
    _counts: list[int] = field(default_factory=list)
    _own: list[NDArray] = field(default_factory=list)
    """What a forest or XGBoost itself credits each feature with, from its training rows."""

    def add(self, model: Fitted, fold: Fold) -> None:
        rng = np.random.default_rng(self.seed)
        chosen = rng.permutation(np.flatnonzero(fold.test))[:MOST_ROWS]
        inputs, target = self.rows.inputs[chosen], self.rows.target[chosen]

        def error(feature: int) -> float:
            shuffled = np.concatenate([inputs] * SHUFFLES)
            order = np.concatenate([rng.permutation(len(chosen)) for _ in range(SHUFFLES)])
            columns = np.moveaxis(shuffled, 1 if inputs.ndim == 2 else 2, 0)
            columns[feature] = columns[feature][order]
            return float(np.mean((model.predict(shuffled) - np.tile(target, SHUFFLES)) ** 2))

        intact = np.mean((model.predict(inputs) - target) ** 2)
        self._rises.append(np.array([error(feature) for feature in range(len(self.names))]) - intact)
        self._counts.append(len(chosen))
        self._own.append(getattr(model, "feature_importances_", np.full(len(self.names), np.nan)))

    def table(self) -> pd.DataFrame:
        rise = np.average(self._rises, axis=0, weights=self._counts)
        positive = np.maximum(rise, 0)
        return pd.DataFrame(
            {
                "feature": self.names,
                "mse_rise": rise,
                "percent": 100 * positive / (positive.sum() or 1),
                "own_percent": 100 * np.mean(self._own, axis=0, dtype=float),
            }
        )
