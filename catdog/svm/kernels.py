"""Kernels k(x, z), and the rows they are applied to."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

KERNELS = ("linear", "rbf", "poly")
# Beyond this γ‖x‖², distances taken from dot products have lost too many digits.
CANCELLING_REACH = 1e5
# e⁻⁴⁰ is as good as zero, and keeps out subnormal numbers, which are ten times slower.
LEAST_EXPONENT = -40


@dataclass(frozen=True)
class Points:
    """Rows in a working precision, with the squared norms that the kernels need."""

    rows: np.ndarray
    squared_norms: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, origin: np.ndarray, dtype: DTypeLike) -> Self:
        if origin.any():
            # Subtracting before rounding to dtype keeps the digits that differ.
            rows = np.subtract(table, origin, out=np.empty(table.shape, dtype))
        else:
            rows = np.ascontiguousarray(table, dtype)
        return cls(rows, np.vecdot(rows, rows))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> "Points":
        return Points(self.rows[index], self.squared_norms[index])


@dataclass(frozen=True)
class Kernel:
    """linear: x·z      rbf: exp(−γ‖x − z‖²)      poly: (γ x·z + coef0)^degree"""

    name: str = "linear"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def __call__(self, left: Points, right: Points) -> np.ndarray:
        """The matrix of k(left[i], right[j]), built in place from one matrix product."""
        if self.name == "rbf":
            return self._rbf(left, right)
        values: np.ndarray = left.rows @ right.rows.T
        if self.name == "poly":
            values *= self.gamma
            values += self.coef0
            base = values.copy()
            for _ in range(self.degree - 1):  # many times faster than np.power
                values *= base
        return values

    def _rbf(self, left: Points, right: Points) -> np.ndarray:
        reach = self.gamma * float(
            max(left.squared_norms.max(initial=0), right.squared_norms.max())
        )
        exponent: np.ndarray
        if reach > CANCELLING_REACH and left.rows.dtype == np.float64:
            from scipy.spatial.distance import cdist

            exponent = -self.gamma * cdist(left.rows, right.rows, "sqeuclidean")
        else:  # ‖x − z‖² = ‖x‖² + ‖z‖² − 2 x·z
            exponent = left.rows @ right.rows.T
            exponent -= left.squared_norms[:, None] / 2
            exponent -= right.squared_norms / 2
            exponent *= 2 * self.gamma
        if 4 * reach > -LEAST_EXPONENT:
            np.clip(exponent, LEAST_EXPONENT, 0, out=exponent)
        return np.exp(exponent, out=exponent)

    def origin(self, table: np.ndarray) -> np.ndarray:
        """Where to measure the rows from.

        Far from zero, dot products spend their digits on the offset. Moving the origin changes
        no RBF value and only the bias of a linear SVM, but it does change a polynomial kernel.
        """
        sample = table[:: max(1, len(table) // 64)].astype(np.float64)
        mean: np.ndarray = sample.mean(axis=0)
        near_zero = mean @ mean <= np.vecdot(sample, sample).mean() / 5
        if near_zero or self.name == "poly":
            return np.zeros_like(mean)  # which also saves a copy of the table
        return mean

    def rounding_error(self, points: Points) -> float:
        """About how far rounding moves one kernel value among these points."""
        reach = points.squared_norms.max().astype(np.float64)
        if self.name == "rbf":
            reach = 1 + self.gamma * reach
            if points.rows.dtype == np.float64:
                reach = min(reach, CANCELLING_REACH)
        elif self.name == "poly":
            reach = self.degree * (self.gamma * reach + self.coef0) ** self.degree
        return float(reach * np.finfo(points.rows.dtype).eps / 2)
