"""Cross-validation. Every fold and every C is solved on one Gram matrix for each γ.

A row is held out by setting its C to 0. The solver keeps its residual up to date all the same,
so its score costs nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from catdog.progress import progress_bar
from catdog.svm.dual import rebalanced
from catdog.svm.options import Options
from catdog.svm.problem import Problem, Solution

FOLDS = 5
LINEAR_C_FACTORS = (0.1, 0.3, 1, 3, 10)
KERNEL_C_FACTORS, GAMMA_FACTORS = (1 / 3, 1, 3), (0.5, 1, 2)


@dataclass(frozen=True)
class Trial:
    C: float
    gamma: float | None
    accuracy: float


def usable_folds(y: np.ndarray, folds: np.ndarray) -> list[int]:
    """Those that leave both classes to fit on."""
    return [fold for fold in np.unique(folds).tolist() if len(np.unique(y[folds != fold])) == 2]


def held_out_scores(problem: Problem, full: Solution, folds: np.ndarray) -> np.ndarray:
    """Each row's score from a refit without its fold, or NaN where there was no refit.

    A refit starts from the full solution, so five take about as long as that did. A laborious
    problem gains little from such a start, and gets only one.
    """
    scores = np.full(len(folds), np.nan)
    distance_to_margin = np.abs(full.scores - problem.y)
    for fold in usable_folds(problem.y, folds)[: 1 if full.laborious else None]:
        held_out = folds == fold
        C = np.where(held_out, 0, full.C)
        start = rebalanced(np.minimum(full.alpha, C), problem.y, C, 0, distance_to_margin)
        scores[held_out] = problem.solve(C, start, rough=True).scores[held_out]
    return scores


def search_grid(
    table: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    options: Options,
    views: int = 1,
    verbose: bool = False,
) -> list[Trial]:
    """Try a grid around the options' C and γ. Each example is `views` consecutive rows."""
    gammas: list[float | None] = [None]
    if options.kernel != "linear":
        centre = options.kernel_for(table).gamma
        gammas = [_rounded(centre * factor) for factor in GAMMA_FACTORS]
    factors = LINEAR_C_FACTORS if options.kernel == "linear" else KERNEL_C_FACTORS
    costs = [_rounded(options.C * factor) for factor in factors]
    trials = []
    with progress_bar("Tuning", len(gammas) * len(set(folds)), "fold", verbose) as bar:
        for gamma in gammas:
            problem = Problem(table, y, replace(options, gamma=gamma or "scale"), verbose=False)
            scores = np.empty((len(costs), len(y)))
            for fold in set(folds):
                held_out = folds == fold
                scores[:, held_out] = _path(problem, costs, weights * ~held_out)[:, held_out]
                bar.update()
            right = (scores.reshape(len(costs), -1, views).mean(axis=2) > 0) == (y[::views] > 0)
            accuracies = np.average(right, axis=1, weights=weights[::views]).tolist()
            trials += [Trial(C, gamma, each) for C, each in zip(costs, accuracies, strict=True)]
    return trials


def best_trial(trials: Sequence[Trial]) -> Trial:
    """Ties go to the smoother model."""
    return max(trials, key=lambda trial: (trial.accuracy, -trial.C, -(trial.gamma or 0)))


def _path(problem: Problem, costs: Sequence[float], weights: np.ndarray) -> np.ndarray:
    """Scores under each C. A fit starts from the one before, scaled up, which is still feasible."""
    share_of_bound, scores = np.zeros(len(weights)), []
    for C in costs:
        solution = problem.solve(C * weights, share_of_bound * (C * weights), rough=True)
        np.divide(solution.alpha, solution.C, out=share_of_bound, where=weights > 0)
        scores.append(solution.scores)
    return np.array(scores)


def _rounded(value: float) -> float:
    """To the digits that are printed, so that typing a result back gives the same model."""
    return float(f"{value:.3g}")
