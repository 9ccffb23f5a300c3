"""Probabilities from scores: P(the predicted label is right) = σ(slope · |f(x)|^power).

This is Platt's method with no intercept, so the predicted class is always the likelier one. The
power lets confidence level off far from the boundary, as it does for the pixel models.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

POWERS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.2, 1.4)
POWER_DOUBT = 0.3  # the spread of a prior on log(power), which keeps small data sets near 1


@dataclass(frozen=True)
class Calibration:
    slope: float
    power: float = 1.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """The probability of each predicted label: at least ½."""
        return 1 / (1 + np.exp(-self.slope * np.abs(scores) ** self.power))

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray) -> Self:
        """Maximum likelihood, given scores of examples that the SVM was not fitted on."""
        if not scores.any():
            return cls(0.0)
        # Platt's softened targets keep the slope finite when a few examples are all right.
        softening = 1 / (len(y) + 2)
        target = np.where(scores * y > 0, 1 - softening, softening)
        fits = []
        for power in POWERS:
            size = np.abs(scores) ** power
            slope = _best_slope(size, target)
            loss = np.sum(np.logaddexp(0, slope * size) - target * slope * size)
            fits.append((loss + (np.log(power) / POWER_DOUBT) ** 2 / 2, slope, power))
        return cls(*min(fits)[1:])


def _best_slope(size: np.ndarray, target: np.ndarray) -> float:
    """The likelihood is concave in the slope, so bisect on the sign of its derivative."""
    low, high = 1e-4 / size.mean(), 1e4 / size.mean()
    for _ in range(16):
        middle = np.sqrt(low * high)
        rising = np.sum(size * (target - 1 / (1 + np.exp(-middle * size)))) > 0
        low, high = (middle, high) if rising else (low, middle)
    return float(low)
