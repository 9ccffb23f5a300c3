"""How good a set of scores is."""

from dataclasses import dataclass

import numpy as np

from catdog.svm.calibration import Calibration

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Metrics:
    images: int
    accuracy: float
    interval: tuple[float, float]  # 95%
    precision: dict[str, float | None]
    recall: dict[str, float | None]
    confusion: list[list[int]]  # [true class][predicted class]
    calibration_error: float


def measure(
    scores: np.ndarray, y: np.ndarray, classes: tuple[str, str], calibration: Calibration
) -> Metrics:
    confusion = np.bincount(2 * (y > 0) + (scores > 0), minlength=4).reshape(2, 2)
    right = confusion.diagonal()

    def shares(totals: np.ndarray) -> dict[str, float | None]:
        rows = zip(classes, right.tolist(), totals.tolist(), strict=True)
        return {name: count / total if total else None for name, count, total in rows}

    claimed, observed, counts = reliability(scores, y, calibration)
    return Metrics(
        images=len(y),
        accuracy=int(right.sum()) / len(y),
        interval=wilson_interval(int(right.sum()), len(y)),
        precision=shares(confusion.sum(axis=0)),
        recall=shares(confusion.sum(axis=1)),
        confusion=confusion.tolist(),
        calibration_error=float(np.average(np.abs(claimed - observed), weights=counts)),
    )


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    z = 1.959964
    centre = (right + z**2 / 2) / (total + z**2)
    radius = z * (right * (total - right) / total + z**2 / 4) ** 0.5 / (total + z**2)
    return max(0.0, centre - radius), min(1.0, centre + radius)


def reliability(
    scores: np.ndarray, y: np.ndarray, calibration: Calibration
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each occupied bin of probability: the mean claim, the share right, and the count."""
    probability = calibration(scores)
    bins = np.minimum((probability - 0.5) * 2 * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
    right = (scores > 0) == (y > 0)
    return np.bincount(bins, probability) / counts, np.bincount(bins, right) / counts, counts


def roc_curve(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates as the threshold falls."""
    _, rank = np.unique(-scores, return_inverse=True)
    false, true = (np.bincount(rank + 1, y == label).cumsum() for label in (-1, 1))
    return false / max(false[-1], 1), true / max(true[-1], 1)
