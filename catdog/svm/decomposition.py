"""Solve the whole dual by solving blocks of it, with the other variables held still.

Each round shuffles the variables that can still move, cuts them into blocks and gives each block
to cvxopt or to SMO. That is quick when the problem is well conditioned. When it is not, progress
stalls, and the blocks grow until an interior-point method sees the whole problem at once.
"""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from catdog.errors import ConvergenceError, NotSeparableError
from catdog.parallel import one_blas_thread, spans
from catdog.svm.dual import Dual
from catdog.svm.gram import FullGram, Gram, LinearGram
from catdog.svm.newton import DenseMatrix, KernelMatrix, LowRankMatrix
from catdog.svm.qp import solve_qp
from catdog.svm.smo import solve_smo

FIRST_BLOCK, SMO_CACHED_BLOCK, GROWTH = 240, 1200, 3
PATIENCE = 6  # rounds without halving the conflict, before the blocks grow
LAST_PATIENCE = 50  # and before giving up, once they cannot grow
NARROW = 200  # columns; up to here a whole linear problem costs about as much as two rounds
THINNEST_MARGIN = 1e-6  # as a share of the data's radius; float64 cannot certify a thinner one


class PrecisionError(ConvergenceError):
    """Rounding in the kernel values has grown to the size of the tolerance."""


class Decomposition:
    """Improves `dual` in place. `on_progress` hears the latest conflict at every step."""

    def __init__(
        self,
        dual: Dual,
        gram: Gram,
        solver: str,
        budget_bytes: float,
        on_progress: Callable[[float], object],
    ) -> None:
        self.dual, self.gram, self.solver = dual, gram, solver
        self.on_progress = on_progress
        self.largest_block = int((budget_bytes / 40) ** 0.5)  # its copies take half the budget
        self.members = np.flatnonzero(dual.C > 0)
        self.columns = gram.points.rows.shape[1]
        self.rng = np.random.default_rng(0)
        self.conflict, self.stalled = np.inf, False
        self.fresh = False  # whether the residuals come from α alone, not from running sums
        self.block_size, self.patience = FIRST_BLOCK, PATIENCE
        if isinstance(gram, LinearGram):
            if self.columns <= NARROW and len(self.members) > FIRST_BLOCK:
                self._grow(len(self.members))
        elif solver == "smo" and isinstance(gram, FullGram):
            self.block_size, self.patience = len(dual.y), 1  # SMO reads the matrix where it lies
        elif solver == "smo":
            self.block_size = SMO_CACHED_BLOCK

    def run(self, tolerance: float) -> None:
        self._refresh()
        # Early rounds stop short: a rough solution already rules out most of an easy problem.
        most_blocks, to_beat, waited = 1, np.inf, 0
        while not self._solved(tolerance):
            blocks = self._choose_blocks()
            waited += 1
            if self.conflict < to_beat or len(blocks) > most_blocks:
                to_beat, waited = self.conflict / 2, 0
            elif waited >= self.patience and self._grow(sum(map(len, blocks))):
                to_beat, self.stalled = np.inf, True
                continue
            elif waited >= LAST_PATIENCE:
                raise ConvergenceError(
                    f"the solver stalled at a KKT violation of {self.conflict:.2g}; "
                    "standardise the features or lower C"
                )
            self._round(blocks[:most_blocks], tolerance)
            most_blocks *= 2

    def _solved(self, tolerance: float) -> bool:
        if not self.fresh and self.dual.conflict() <= tolerance:
            self._refresh()
        self.conflict = self.dual.conflict()
        self._report()
        self._check_precision(tolerance)
        return self.conflict <= tolerance

    def _choose_blocks(self) -> list[np.ndarray]:
        """Shrinking: a variable that rests on a bound and obeys KKT sits this round out."""
        dual = self.dual
        if self.block_size >= len(self.members):
            return [np.arange(len(dual.y)) if self.solver == "smo" else self.members]
        pull = dual.y * (dual.residual - dual.bias())  # positive where αᵢ wants to grow
        urge = np.where(dual.free(), np.inf, np.where(dual.alpha == 0, pull, -pull))[self.members]
        movable = self.members[urge >= 0]
        if 2 * len(movable) <= self.block_size:  # there is room for those next in line
            return [self.members[np.argsort(-urge)[: max(2 * len(movable), FIRST_BLOCK // 2)]]]
        # At random, because the worst violators resemble each other and make a poor block.
        self.rng.shuffle(movable)
        return [np.sort(movable[span]) for span in spans(len(movable), self.block_size)]

    def _round(self, blocks: list[np.ndarray], tolerance: float) -> None:
        dual, gram = self.dual, self.gram
        whole = len(blocks[0]) >= len(self.members)
        if whole:  # an interior-point method gains digits cheaply, and SMO does not
            aim = tolerance * (0.9 if self.solver == "smo" else 0.1)
        else:  # there is no use in polishing a block whose neighbours have yet to move
            aim = max(tolerance / 2, self.conflict / 10)
        threads_pay = self.solver == "qp" and len(blocks[0]) > 1000
        with nullcontext() if threads_pay else one_blas_thread:
            for index in blocks:
                y = dual.y[index]
                block = Dual(y, dual.C[index], dual.alpha[index], y - gram.outputs(index))
                if block.conflict() <= aim:
                    continue
                dual.alpha[index] = self._solve_block(block, index, aim, whole)
                if whole:
                    return self._refresh()
                change = (dual.alpha[index] - block.alpha) * y
                gram.add(index[change != 0], change[change != 0])
                self._report()
        dual.residual, self.fresh = dual.y - gram.outputs(), False

    def _solve_block(self, block: Dual, index: np.ndarray, aim: float, whole: bool) -> np.ndarray:
        gram = self.gram
        if self.solver == "smo":
            on_progress = self.on_progress if whole else lambda _: self._report()
            return solve_smo(block, gram.block(index), aim, on_progress)
        matrix: KernelMatrix
        if isinstance(gram, LinearGram) and len(index) > 1.5 * max(self.columns, FIRST_BLOCK):
            matrix = LowRankMatrix(gram.points.rows[index])
        else:
            matrix = DenseMatrix(gram.block(index), gram.rounding_error)
        return solve_qp(block, matrix, aim, self._report)

    def _grow(self, movable: int) -> bool:
        """SMO crawls on the problems that stall, so larger blocks always go to cvxopt."""
        solver, size = self.solver, self.block_size
        wanted = GROWTH * (FIRST_BLOCK if solver == "smo" else size)
        self.solver, self.patience = "qp", PATIENCE
        self.block_size = min(wanted, max(self.largest_block, GROWTH * FIRST_BLOCK))
        if isinstance(self.gram, LinearGram) and max(wanted, movable) > self.columns:
            self.block_size = len(self.members)  # Woodbury makes the rest cheap
        return solver == "smo" or size < min(self.block_size, len(self.members))

    def _refresh(self) -> None:
        self.gram.restart(self.dual.alpha * self.dual.y)
        self.dual.residual, self.fresh = self.dual.y - self.gram.outputs(), True

    def _report(self) -> None:
        self.on_progress(self.conflict)

    def _check_precision(self, tolerance: float) -> None:
        """Each score sums the rounding errors of K weighted by α, so they grow like ‖α‖."""
        dual, error = self.dual, self.gram.rounding_error
        # The estimate errs on the high side. float32 has a way out, so it is held to more.
        float32 = self.gram.points.rows.dtype == np.float32
        allowed = tolerance / 4 if float32 else max(10 * tolerance, 1e-2)
        # A whole linear QP is too slow to do again in float64, so assume the largest α first.
        whole = isinstance(self.gram, LinearGram) and self.block_size >= len(self.members)
        if not np.linalg.norm(dual.C if float32 and whole else dual.alpha) * error <= allowed:
            raise PrecisionError(
                "the kernel values are too large for float64 at this C; "
                "standardise the features or lower C"
            )
        # Any feasible α names a point in each class's convex hull, and they are 2‖w‖/Σα apart.
        if np.isinf(dual.C).any() and not float32:
            squared_radius = error / np.finfo(float).eps
            if dual.squared_norm() < squared_radius * (THINNEST_MARGIN * dual.alpha.sum()) ** 2:
                raise NotSeparableError
