"""The classifier that a fit leaves behind: f(x) = Σ αᵢyᵢ k(xᵢ, x) + b."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catdog.parallel import parallel_map, spans
from catdog.svm.kernels import Kernel, Points

FLOAT32_ERROR_ALLOWED = 2.5e-4
FLOAT32_FROM = 250_000  # values in a matrix; below that float64 costs nothing extra
TILE = 1024


@dataclass(frozen=True)
class LinearFunction:
    """With a linear kernel the sum collapses to f(x) = w·x + b."""

    w: np.ndarray
    bias: float

    def __call__(self, table: np.ndarray) -> np.ndarray:
        scores = np.empty(len(table))
        for span in spans(len(table), 2**18 // len(self.w)):  # a float64 copy that stays in cache
            scores[span] = table[span] @ self.w
        return scores + self.bias


@dataclass(frozen=True)
class KernelFunction:
    kernel: Kernel
    support_vectors: np.ndarray
    coefficients: np.ndarray  # αᵢyᵢ
    bias: float

    def __call__(self, table: np.ndarray) -> np.ndarray:
        origin, support = self._prepared
        scores = np.full(len(table), self.bias)
        for batch in spans(len(table), 2 * TILE):
            points = Points.of(table[batch], origin, support.rows.dtype)

            def share(span: slice, points: Points = points) -> np.ndarray:
                # einsum adds up in float64 without first making a float64 copy.
                values = self.kernel(points, support[span])
                return np.einsum("ij,j", values, self.coefficients[span])

            scores[batch] += sum(parallel_map(share, spans(len(support), TILE * 3 // 4)))
        return scores

    @cached_property
    def _prepared(self) -> tuple[np.ndarray, Points]:
        origin = self.kernel.origin(self.support_vectors)
        if self.support_vectors.size >= FLOAT32_FROM:
            support = Points.of(self.support_vectors, origin, np.float32)
            error = np.linalg.norm(self.coefficients) * self.kernel.rounding_error(support)
            if error <= FLOAT32_ERROR_ALLOWED:
                return origin, support
        return origin, Points.of(self.support_vectors, origin, np.float64)


DecisionFunction = LinearFunction | KernelFunction
