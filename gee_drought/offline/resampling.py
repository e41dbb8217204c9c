"""Reading a band at cells of another projection: nearest, bilinear, by area, and from its pyramid."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gee_drought.offline.space import EDGE, Cells, Projection, check_size, whole
from gee_drought.offline.values import Pixels, Raster, is_uniform, is_unmasked, spread

if TYPE_CHECKING:
    from scipy import sparse

SAMPLES_PER_PIXEL = 3


def nearest(pixels: Pixels, native: Projection, cells: Cells) -> Raster:
    inner, position = cells.nearest(native)
    values, mask = pixels(inner)
    if inner is cells:
        return values, mask
    return _picked(values, position), _picked(mask, position)


def _picked(values: Any, position: Any) -> Any:
    return values if is_uniform(values) else values.take(position)


def sums_of(position: NDArray, weights: NDArray, inner: Cells) -> "sparse.csr_array":
    """From the inner cells' values to weighted sums of them, added in order. Both arrays are (term, sum)."""
    from scipy import sparse

    terms, count = position.shape
    starts = np.arange(count + 1) * terms
    return sparse.csr_array((weights.T.ravel(), position.T.ravel(), starts), shape=(count, inner.size))


class _Corners(NamedTuple):
    """The pixels around each of some cells."""

    cells: Cells
    interpolation: "sparse.csr_array"
    closest: NDArray


def bilinear(pixels: Pixels, native: Projection, cells: Cells, partial_masks: bool) -> Raster:
    """Masked where the nearest pixel is, unless masks are interpolated too. Masked neighbours have no weight."""
    inner, interpolation, closest = cells.derived(("bilinear", native), lambda: _corners(cells, native))
    values, mask = pixels(inner)
    values = spread(values, inner.size)
    if is_unmasked(mask):
        return interpolation @ values, 1.0
    mask = spread(mask, inner.size)
    new_mask = (interpolation @ mask).round(12) if partial_masks else mask[closest]
    if mask.all():
        return interpolation @ values, new_mask
    return (interpolation @ np.where(mask > 0, values, 0)) / (interpolation @ (mask > 0)), new_mask


def _corners(cells: Cells, native: Projection) -> _Corners:
    x, y = (axis - 0.5 for axis in cells.positions(native))
    left, top = whole(x), whole(y)
    across, down = (np.where(part < EDGE, 0, part) for part in (x - left, y - top))
    inner, corners = Cells.distinct(native, left + np.array([[0], [1], [0], [1]]), top + np.array([[0], [0], [1], [1]]))
    weights = np.stack([(1 - across) * (1 - down), across * (1 - down), (1 - across) * down, across * down])
    closest = corners[weights.argmax(axis=0), np.arange(cells.size)]
    return _Corners(inner, sums_of(corners, weights, inner), closest)


def area_mean(pixels: Pixels, native: Projection, cells: Cells) -> Raster:
    """Input pixels weigh by their mask times the share of the cell that they cover."""
    inner, shares, whole_cover = cells.derived(("area", native), lambda: _shares(cells, native))
    values, mask = pixels(inner)
    values = spread(values, inner.size)
    if is_unmasked(mask):
        total, cover = shares @ values, whole_cover
    else:
        total, cover = shares @ np.where(mask > 0, values * mask, 0), shares @ spread(mask, inner.size)
    new_mask = np.minimum(cover.round(9), 1)
    return total / cover, 1.0 if (new_mask == 1).all() else new_mask


def extents(cells: Cells, native: Projection) -> NDArray:
    """Each cell's bounding box in native pixels: left, top, right, bottom."""

    def measure() -> NDArray:
        own = cells.projection
        x, y = own.to_world(cells.columns + np.array([[0], [1], [0], [1]]), cells.rows + np.array([[0], [0], [1], [1]]))
        x, y = native.to_cells(x, y, own.crs)
        return np.stack([x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)])

    return cells.derived(("extents", native), measure)


def pixels_spanned(cells: Cells, native: Projection) -> tuple[int, int]:
    def count() -> tuple[int, int]:
        left, top, right, bottom = extents(cells, native)
        across, down = (int((np.ceil(high - EDGE) - whole(low)).max()) for low, high in ((left, right), (top, bottom)))
        return across, down

    return cells.derived(("spanned", native), count)


def _shares(cells: Cells, native: Projection) -> tuple[Cells, "sparse.csr_array", NDArray]:
    """With each cell's sum of them. Exact within one CRS, and between two estimated from a lattice of points."""
    from scipy import sparse

    own = cells.projection
    if own.crs == native.crs:
        left, top, right, bottom = extents(cells, native)[:, :, None, None]
        across, down = pixels_spanned(cells, native)
        check_size(cells.size * across * down)
        columns, rows = whole(left) + np.arange(across), whole(top) + np.arange(down)[:, None]
        shares = _overlap(columns, left, right) * _overlap(rows, top, bottom)
    else:
        side = math.ceil(SAMPLES_PER_PIXEL * own.metres / native.metres)
        check_size(cells.size * side**2)
        steps = (np.arange(side) + 0.5) / side
        points = np.broadcast_arrays(cells.columns[:, None, None] + steps, cells.rows[:, None, None] + steps[:, None])
        columns, rows = map(whole, native.to_cells(*own.to_world(*points), own.crs))
        shares = np.full(columns.shape, 1 / side**2)
    used = shares > EDGE**2
    inner, position = Cells.distinct(native, *(np.broadcast_to(axis, used.shape)[used] for axis in (columns, rows)))
    matrix = sparse.csr_array((shares[used], (np.nonzero(used)[0], position)), shape=(cells.size, inner.size))
    return inner, matrix, matrix @ np.ones(inner.size)


def _overlap(index: NDArray, low: NDArray, high: NDArray) -> NDArray:
    length = np.minimum(index + 1, high) - np.maximum(index, low)
    return np.where(length < EDGE, 0, length) / (high - low)


def from_pyramid(pixels: Pixels, native: Projection, cells: Cells, sampled: bool) -> Raster:
    """A stored band: the pyramid level at or finer than the request, then its nearest pixel."""
    ratio = cells.derived(("ratio", native), lambda: cells.projection.metres / native.metres)
    if ratio < 2 - EDGE:
        return nearest(pixels, native, cells)
    factor = 2 ** math.floor(math.log2(ratio) + EDGE)

    def level(coarse: Cells) -> Raster:
        if sampled:
            return pixels(Cells(native, coarse.columns * factor, coarse.rows * factor))
        return area_mean(pixels, native, coarse)

    return nearest(Pixels(level), native.scaled(factor), cells)
