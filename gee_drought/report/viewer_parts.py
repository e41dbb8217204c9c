"""The viewer's maps and tables, packed to a fixed size. Maps get coarser and tables shorter until they fit."""

import base64
import json
import math
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

THINNING = 1.25
# A map's values are bytes, and those of rain and of a table are 16-bit numbers. viewer/parts.js undoes these.
NO_BYTE, DRY_SEASON_BYTE, NO_NUMBER = 255, 254, -32768


class Parts:
    """They follow the page's text and script, so that a slow line shows what has come so far.

    Each is known by its number.
    """

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._urgent: list[int] = []

    def in_order(self) -> list[tuple[int, str]]:
        return [(at, self._texts[at]) for at in dict.fromkeys([*self._urgent, *range(len(self._texts))])]

    def send_first(self, *numbers: int) -> None:
        self._urgent += numbers

    def of_json(self, content: Any) -> int:
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
        return self._add(_packed(text.encode()))

    def of_layers(self, layers: dict[str, NDArray], budget: int) -> dict[str, Any]:
        """Each layer is by step, row and column."""
        _, full_height, full_width = next(iter(layers.values())).shape
        width, height = full_width, full_height
        while True:
            rows, columns = _spread(height, full_height), _spread(width, full_width)
            packed = {name: _packed(values[:, rows][:, :, columns].tobytes()) for name, values in layers.items()}
            excess = sum(map(len, packed.values())) / budget
            if excess <= 1 or width * height == 1:
                numbers = {name: self._add(text) for name, text in packed.items()}
                return {"width": width, "height": height, "layers": numbers}
            factor = max(THINNING, math.sqrt(excess))
            width, height = max(1, int(width / factor)), max(1, int(height / factor))

    def of_table(self, values: NDArray, budget: int, decimals: int = 2) -> dict[str, Any]:
        """From (month, column). `first` is the position of the first month that is kept."""
        numbers, first = as_numbers(values * 10**decimals), 0
        while len(packed := _packed(numbers[first:].tobytes())) > budget and first < len(numbers) - 1:
            first = len(numbers) - max(1, int((len(numbers) - first) * min(1 / THINNING, budget / len(packed))))
        return {"first": first, "columns": numbers.shape[1], "decimals": decimals, "part": self._add(packed)}

    def _add(self, text: str) -> int:
        self._texts.append(text)
        return len(self._texts) - 1


def as_numbers(values: NDArray) -> NDArray:
    return np.nan_to_num(values.clip(NO_NUMBER + 1, -NO_NUMBER - 1), nan=NO_NUMBER).round().astype("<i2")


def as_bytes(values: NDArray, in_dry_season: NDArray | bool) -> NDArray:
    stepped = np.nan_to_num(values.clip(0, DRY_SEASON_BYTE - 1), nan=NO_BYTE).round()
    return np.where(in_dry_season, DRY_SEASON_BYTE, stepped).astype(np.uint8)


def _spread(count: int, among: int) -> NDArray:
    return ((np.arange(count) + 0.5) * among / count).astype(int)


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content)).decode()
