"""What the rest of the package needs to know of a model. Nothing here imports scikit-learn."""

from dataclasses import fields
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gee_drought.core.forest import Forest


class InputShape(NamedTuple):
    """How many months, and how wide a patch of cells, a model reads."""

    months: int = 1
    patch: int = 1


class Fitted(Protocol):
    """A trained model, ours or the user's."""

    @property
    def name(self) -> str: ...

    @property
    def settings(self) -> dict[str, Any]:
        """Plain values, which can be written as JSON."""

    @property
    def months(self) -> int: ...

    @property
    def patch(self) -> int: ...

    def predict(self, inputs: NDArray, /) -> NDArray:
        """One float32 a row, from (row, feature), or (row, month, feature[, y, x]) if the model reads more."""


# --- Cutting a model's inputs out of sampled features. Station rows and map pixels both go through here.


def patch_cells(cells: NDArray, patch: int) -> NDArray:
    """(place, patch x patch, 2): the row and column of each cell's neighbours, row by row."""
    return cells[:, None] + (np.indices((patch, patch)).reshape(2, -1).T - patch // 2)


def assemble(values: NDArray, month: NDArray, neighbours: NDArray, months: int) -> NDArray:
    """Inputs from `values` (month, cell, feature), for rows with a month's position and their patch's cell numbers.

    A masked neighbour takes the centre's value.
    """
    patch = round(neighbours.shape[1] ** 0.5)
    steps = month[:, None] + np.arange(1 - months, 1)
    if patch == 1:
        picked = values[steps, neighbours]
        return picked[:, 0] if months == 1 else picked
    picked = values[steps[:, :, None], neighbours[:, None, :]]
    picked = np.where(np.isnan(picked), picked[:, :, [patch**2 // 2]], picked)
    return picked.transpose(0, 1, 3, 2).reshape(len(month), months, values.shape[-1], patch, patch)


# --- Models that are a line plus forests, and so can also run on the server.


class TreeModel:
    name: str
    months: int = 1
    patch: int = 1
    weights_: NDArray
    intercept_: float
    forests_: list[Forest]
    """Each may split on the features and, as one more column, on the estimate so far."""

    def predict(self, X: ArrayLike) -> NDArray:
        return self._predict(np.asarray(X, np.float32))

    def _predict(self, inputs: NDArray) -> NDArray:
        """Rounded to float32 wherever the server rounds, so that both take the same side of every threshold."""
        estimate = inputs @ self.weights_ + self.intercept_
        for forest in self.forests_:
            estimate += forest.predict(np.column_stack([inputs, estimate.astype(np.float32)])).astype(np.float32)
        return estimate.astype(np.float32)

    def arrays(self) -> dict[str, NDArray]:
        parts = {
            f"{at}.{each.name}": getattr(forest, each.name)
            for at, forest in enumerate(self.forests_)
            for each in fields(Forest)
        }
        return {"weights": self.weights_, "intercept": np.array([self.intercept_]), **parts}

    def restore(self, arrays: dict[str, NDArray]) -> None:
        self.weights_, self.intercept_ = arrays["weights"], float(arrays["intercept"][0])
        self.n_features_in_ = len(self.weights_)
        count = sum(name.endswith(".roots") for name in arrays)
        self.forests_ = [Forest(*(arrays[f"{at}.{each.name}"] for each in fields(Forest))) for at in range(count)]
        for forest in self.forests_:
            forest.check(self.n_features_in_ + 1)


class Converted(TreeModel):
    """What a user's estimator learnt, under its class name. It predicts, and cannot be fitted again."""

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self.name, self.settings = name, settings

    def __repr__(self) -> str:
        return f"<{self.name}, converted to a line and trees>"
