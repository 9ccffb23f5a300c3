"""Standardisation with the training set's statistics."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from catdog.parallel import spans


@dataclass(frozen=True)
class Scaler:
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, each_column: bool) -> Self:
        mean, variance = rows.mean(axis=0, dtype=np.float64), np.zeros(rows.shape[1])
        for span in spans(len(rows), 64):  # np.var would copy the whole table as float64
            centred = rows[span] - mean
            variance += np.einsum("ij,ij->j", centred, centred) / len(rows)
        if not each_column:
            variance[:] = variance.mean()
        scale = np.where(variance > 0, np.sqrt(variance), 1)
        return cls(mean.astype(np.float32), scale.astype(np.float32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        standardised: np.ndarray = np.subtract(rows, self.mean, dtype=np.float32)
        standardised /= self.scale
        return standardised
