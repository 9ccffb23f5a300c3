"""Sequential minimal optimisation: improve the dual two variables at a time.

In terms of βᵢ = αᵢyᵢ, raising βᵢ and lowering βⱼ by the same step t keeps Σβ = 0 and gains

    t (rᵢ − rⱼ) − ½ t² ηᵢⱼ,    where ηᵢⱼ = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ.

The best step is t = (rᵢ − rⱼ) / ηᵢⱼ, cut short where either variable meets its bound.
Variable i is the one with the steepest slope. Its partner j is the one that allows the longest
step, a second-order rule after Fan, Chen and Lin (2005).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_blas_funcs

from catdog.svm.dual import Dual

STEPS_PER_VARIABLE = 5
# Any multiple of the best step below 2 still gains, and going too far anticipates the moves of
# neighbouring points: a third fewer steps on CIFAR. Small problems do better with exact steps.
OVERSHOOT, OVERSHOOT_FROM = 1.3, 500


def solve_smo(
    dual: Dual, gram: np.ndarray, tolerance: float, on_progress: Callable[[float], object]
) -> np.ndarray:
    """Return a better α: optimal to `tolerance`, unless the allowance of steps runs out."""
    count, dtype = len(gram), gram.dtype
    overshoot = OVERSHOOT if count >= OVERSHOOT_FROM else 1.0
    beta = (dual.alpha * dual.y).tolist()
    highest = np.where(dual.y > 0, dual.C, 0).tolist()
    lowest = np.where(dual.y > 0, 0, -dual.C).tolist()
    residual = dual.residual.astype(dtype)
    # Adding one of these masks hides the variables that cannot move that way from argmax.
    rise_mask = np.where(dual.can_rise(), 0, -np.inf).astype(dtype)
    fall_mask = np.where(dual.can_fall(), 0, -np.inf).astype(dtype)
    # Duplicate rows have η = 0, so η is padded by a little more than the rounding of K.
    half_diagonal = gram.diagonal() * (0.5 + 64 * np.finfo(dtype).eps) + 1e-30
    # A step takes microseconds, much of it call overhead: hence lists, BLAS and reused buffers.
    axpy = get_blas_funcs("axpy", (gram,))
    merit, half_curvature = np.empty((2, count), dtype)

    for steps_taken in range(STEPS_PER_VARIABLE * count):
        i = int(np.add(residual, rise_mask, merit).argmax())
        floor = merit.item(i)
        np.subtract(fall_mask, residual, merit)
        if steps_taken % 8 == 0:
            conflict = floor + merit.item(merit.argmax())
            if not conflict > tolerance:
                break
            if steps_taken % 1024 == 1016:
                on_progress(conflict)

        merit += floor - tolerance / 2  # rᵢ − rⱼ, positive only where it is worth a step
        np.subtract(half_diagonal, gram[i], half_curvature)
        half_curvature += half_diagonal.item(i)
        merit /= np.abs(half_curvature, half_curvature)
        j = int(merit.argmax())
        if not merit.item(j) > 0:
            break

        best_step = (floor - residual.item(j)) / (2 * half_curvature.item(j) + 1e-30)
        step = min(overshoot * best_step, highest[i] - beta[i], beta[j] - lowest[j])
        beta[i] += step
        beta[j] -= step
        fall_mask[i] = rise_mask[j] = 0
        if highest[i] - beta[i] <= 1e-12 * step:
            beta[i], rise_mask[i] = highest[i], -np.inf
        if beta[j] - lowest[j] <= 1e-12 * step:
            beta[j], fall_mask[j] = lowest[j], -np.inf
        axpy(gram[i], residual, count, -step)
        axpy(gram[j], residual, count, step)

    return np.abs(beta)
