"""A table, its labels and a kernel: one Gram matrix, on which any number of duals are solved."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from catdog.errors import NotSeparableError
from catdog.parallel import spans
from catdog.progress import progress_bar
from catdog.svm.decomposition import Decomposition, PrecisionError
from catdog.svm.dual import Certificate, Dual
from catdog.svm.function import FLOAT32_FROM, DecisionFunction, KernelFunction, LinearFunction
from catdog.svm.gram import CachedGram, Gram, make_gram
from catdog.svm.kernels import Points
from catdog.svm.options import Options

ROUGH_TOLERANCE = 0.1  # enough for held-out scores, which are only counted or binned


@dataclass(frozen=True)
class Solution:
    C: np.ndarray
    alpha: np.ndarray
    bias: float
    scores: np.ndarray  # f(x) of every row, also of those left out of the fit
    certificate: Certificate
    convergence: list[float]  # the conflict between the KKT conditions, check by check
    laborious: bool  # the problem was ill conditioned, or its Gram matrix did not fit


class Problem:
    @np.errstate(all="ignore")
    def __init__(self, table: np.ndarray, y: np.ndarray, options: Options, verbose: bool) -> None:
        self.table, self.y, self.options, self.verbose = table, y, options, verbose
        self.kernel = options.kernel_for(table)
        self._origin = self.kernel.origin(table)
        self._budget_bytes = options.memory_mb * 2**20
        values = table.size if options.kernel == "linear" else len(table) ** 2
        self._dtype: DTypeLike = np.float32 if values >= FLOAT32_FROM else np.float64
        self._gram: Gram | None = None

    def solve(
        self, C: np.ndarray, start: np.ndarray | None = None, rough: bool = False
    ) -> Solution:
        """`C` has one bound for each row; 0 leaves the row out. `start` is any feasible α.

        Work begins in float32, at twice the speed, and again in float64 if rounding would matter.
        """
        while True:
            alpha = np.zeros(len(C)) if start is None else start.copy()
            try:
                return self._solve(Dual(self.y, C, alpha, residual=self.y), rough)
            except PrecisionError:
                if self._dtype == np.float32:
                    self._dtype, self._gram = np.float64, None
                elif np.isinf(C).any() and alpha.any():
                    raise NotSeparableError from None
                else:
                    raise

    def function(self, solution: Solution) -> DecisionFunction:
        coefficients = solution.alpha * self.y
        if self.kernel.name == "linear":
            w = np.zeros(self.table.shape[1])
            for span in spans(len(self.table), 2**16 // len(w)):
                w += coefficients[span] @ (self.table[span] - self._origin)
            return LinearFunction(w, solution.bias - float(w @ self._origin))
        support = np.flatnonzero(coefficients)
        return KernelFunction(
            self.kernel, self.table[support], coefficients[support], solution.bias
        )

    @np.errstate(all="ignore")  # overflow shows as an infinite rounding error, which is reported
    def _solve(self, dual: Dual, rough: bool) -> Solution:
        if self._gram is None:
            points = Points.of(self.table, self._origin, self._dtype)
            self._gram = make_gram(self.kernel, points, self._budget_bytes, self.verbose)
        hard_margin = np.isinf(dual.C).any()
        solver, tolerance = (
            ("smo", ROUGH_TOLERANCE) if rough else (self.options.solver, self.options.tol)
        )
        convergence: list[float] = []

        with progress_bar(
            "Validating" if rough else "Solving", None, " steps", self.verbose
        ) as bar:

            def on_progress(conflict: float) -> None:
                if conflict not in convergence[-1:]:
                    convergence.append(conflict)
                    bar.set_postfix_str(f"KKT violation {conflict:.1e}", refresh=False)
                bar.update()

            search = Decomposition(dual, self._gram, solver, self._budget_bytes, on_progress)
            search.run(tolerance / 4 if hard_margin else tolerance)

        bias = _clear_the_margin(dual) if hard_margin else dual.bias()
        scores = self.y - dual.residual + bias
        laborious = search.stalled or isinstance(self._gram, CachedGram)
        return Solution(
            dual.C, dual.alpha, bias, scores, dual.certify(bias), convergence, laborious
        )


def _clear_the_margin(dual: Dual) -> float:
    """Stretch f until no point is even slightly inside the margin, and return its new bias."""
    outputs, bias = dual.y - dual.residual, dual.bias()
    stretch = 1 / float((dual.y * (outputs + bias))[dual.C > 0].min())
    dual.alpha *= stretch
    dual.residual = dual.y - stretch * outputs
    return stretch * bias
