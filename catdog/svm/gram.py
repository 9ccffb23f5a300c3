"""Three ways to hold the Gram matrix Kᵢⱼ = k(xᵢ, xⱼ), behind one small interface.

A solver asks for a square `block` of K, reports with `add` how the coefficients αᵢyᵢ changed,
and reads `outputs`, the product of K with the coefficients so far.
"""

from abc import ABC, abstractmethod
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import get_blas_funcs

from catdog.parallel import cores, parallel_map, parallel_run, spans
from catdog.progress import progress_bar
from catdog.svm.kernels import Kernel, Points

TILE = 1024
CHEAP_COLUMNS = 64  # with so few, it is quicker to compute only the support vectors' rows
EVERY_ROW = slice(None)


class Gram(ABC):
    def __init__(self, kernel: Kernel, points: Points) -> None:
        self.kernel = kernel
        self.points = points
        self.rounding_error = kernel.rounding_error(points)
        self._sum = np.zeros(len(points))

    def block(self, index: np.ndarray) -> np.ndarray:
        chosen = self.points[index]
        return self.kernel(chosen, chosen)

    @abstractmethod
    def add(self, index: np.ndarray, change: np.ndarray) -> None: ...

    def outputs(self, index: np.ndarray | slice = EVERY_ROW) -> np.ndarray:
        return self._sum[index]

    def restart(self, coefficients: np.ndarray) -> None:
        """Take these coefficients, and shed the rounding that earlier changes gathered."""
        self._sum[:] = 0
        support = _shuffled(np.flatnonzero(coefficients))
        for span in spans(len(support), 256):
            self.add(support[span], coefficients[support[span]])

    def _add_rows(self, rows: np.ndarray, positions: np.ndarray, change: np.ndarray) -> None:
        """Row by row, because `change @ rows[positions]` would first copy every row."""
        axpy = get_blas_funcs("axpy", (rows,))
        length = rows.shape[1]
        for span in spans(len(positions), 64):  # short sums in float32, the long one in float64
            total = np.zeros(length, rows.dtype)
            for row, weight in zip(positions[span].tolist(), change[span].tolist(), strict=True):
                axpy(rows[row], total, length, weight)
            self._sum += total


class LinearGram(Gram):
    """K = XXᵀ is never stored: it is enough to keep w = Σ αᵢyᵢxᵢ."""

    def __init__(self, kernel: Kernel, points: Points) -> None:
        super().__init__(kernel, points)
        self._sum = np.zeros(points.rows.shape[1])

    def add(self, index: np.ndarray, change: np.ndarray) -> None:
        self._sum += change.astype(self.points.rows.dtype) @ self.points.rows[index]

    def outputs(self, index: np.ndarray | slice = EVERY_ROW) -> np.ndarray:
        rows = self.points.rows[index]
        return np.asarray(rows @ self._sum.astype(rows.dtype), np.float64)


class FullGram(Gram):
    """All of K, computed once. Symmetry halves the work."""

    def __init__(self, kernel: Kernel, points: Points, verbose: bool = False) -> None:
        super().__init__(kernel, points)
        self._matrix = np.empty((len(points), len(points)), points.rows.dtype)
        bands = spans(len(points), min(TILE, max(256, len(points) // (2 * cores()))))
        tiles = list(combinations_with_replacement(bands, 2))
        # The cheap diagonal ones go last, to even out the cores.
        tiles.sort(key=lambda tile: tile[0] == tile[1])
        with progress_bar("Gram matrix", len(tiles), "tile", verbose) as bar:
            for _ in parallel_map(self._fill, tiles):
                bar.update()

    def _fill(self, tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        values = self.kernel(self.points[rows], self.points[columns])
        self._matrix[rows, columns] = values
        if rows != columns:
            self._matrix[columns, rows] = values.T

    def block(self, index: np.ndarray) -> np.ndarray:
        return self._matrix if len(index) == len(self.points) else _pick(self._matrix, index, index)

    def add(self, index: np.ndarray, change: np.ndarray) -> None:
        self._add_rows(self._matrix, index, change)


class CachedGram(Gram):
    """Rows of K are computed in blocks when first needed, and kept while the budget allows."""

    def __init__(self, kernel: Kernel, points: Points, budget_bytes: float) -> None:
        super().__init__(kernel, points)
        count = len(points)
        slots = int(np.clip(budget_bytes // (count * points.rows.itemsize), 1, count))
        self._rows = np.empty((slots, count), points.rows.dtype)
        self._owner = np.full(slots, -1)
        self._last_used = np.zeros(slots, np.int64)
        self._slot = np.full(count, -1)
        self._coefficients = np.zeros(count)
        self._squared_changes = 0.0

    def block(self, index: np.ndarray) -> np.ndarray:
        cached = self._slot[index] >= 0
        if cached.mean() < 0.5 or self.points.rows.shape[1] <= CHEAP_COLUMNS:
            return super().block(index)
        block = _pick(self._rows, self._slot[index], index)
        block[~cached] = self.kernel(self.points[index[~cached]], self.points[index])
        return block

    def add(self, index: np.ndarray, change: np.ndarray) -> None:
        self._coefficients[index] += change
        self._squared_changes += float(change @ change)
        order = _shuffled(np.arange(len(index)))
        for span in spans(len(index), min(len(self._rows), TILE)):
            self._add_rows(self._rows, self._fetch(index[order[span]]), change[order[span]])

    def restart(self, coefficients: np.ndarray) -> None:
        """Here a new sum costs nearly a whole fit, so it is made only if it halves the rounding."""
        change = coefficients - self._coefficients
        if self._squared_changes + change @ change > 4 * (coefficients @ coefficients):
            self._sum[:] = self._coefficients[:] = self._squared_changes = 0
            change = coefficients
        changed = np.flatnonzero(np.abs(change) > 4 * np.spacing(np.abs(coefficients).max()))
        self.add(changed, change[changed])

    def _fetch(self, index: np.ndarray) -> np.ndarray:
        """The slots that hold these rows. Missing rows replace the least recently used."""
        now = self._last_used.max() + 1
        cached = self._slot[index] >= 0
        self._last_used[self._slot[index[cached]]] = now
        missing = index[~cached]
        if len(missing):
            slots = np.argsort(self._last_used, kind="stable")[: len(missing)]
            evicted = self._owner[slots]
            self._slot[evicted[evicted >= 0]] = -1
            self._slot[missing], self._owner[slots], self._last_used[slots] = slots, missing, now
            wanted = self.points[missing]

            def fill(columns: slice) -> None:
                self._rows[slots, columns] = self.kernel(wanted, self.points[columns])

            parallel_run(fill, spans(len(self.points), TILE * TILE // len(missing)))
        return self._slot[index]


def _shuffled(index: np.ndarray) -> np.ndarray:
    """In this order float32 partial sums stay small, even when rows are sorted by class."""
    return np.random.default_rng(0).permutation(index)


def _pick(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """matrix[np.ix_(rows, columns)], only faster."""
    picked = np.empty((len(rows), len(columns)), matrix.dtype)
    for row, out in zip(rows.tolist(), picked, strict=True):
        matrix[row].take(columns, None, out, "clip")
    return picked


def make_gram(kernel: Kernel, points: Points, budget_bytes: float, verbose: bool) -> Gram:
    if kernel.name == "linear":
        return LinearGram(kernel, points)
    worth_storing = points.rows.shape[1] > CHEAP_COLUMNS or len(points) <= 4 * TILE
    if worth_storing and len(points) ** 2 * points.rows.itemsize <= budget_bytes:
        return FullGram(kernel, points, verbose)
    return CachedGram(kernel, points, budget_bytes)
