"""The settings of an SVM, and their ranges."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from catdog.errors import SettingError
from catdog.parallel import spans
from catdog.svm.kernels import KERNELS, Kernel

SOLVERS = ("qp", "smo")


@dataclass(frozen=True)
class Options:
    kernel: str = "linear"
    C: float = 1.0
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    solver: str = "smo"
    tol: float = 1e-3
    memory_mb: float = 2048

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("solver", self.solver, SOLVERS)
        if math.inf != self.C:
            check_number("C", self.C, 1e-30, 1e30, "a positive number, or inf for a hard margin")
        if self.gamma != "scale":
            check_number("gamma", self.gamma, 1e-30, 1e30, 'a positive number or "scale"')
        check_whole("degree", self.degree, 1, 20)
        # Below zero the polynomial is no kernel, and the dual is not concave.
        check_number("coef0", self.coef0, 0, 1e30, "zero or a positive number")
        check_number("tol", self.tol, 1e-9, 0.5)
        check_number("memory_mb", self.memory_mb, 1e-3, 1e9, "a positive number")

    def kernel_for(self, table: np.ndarray) -> Kernel:
        if self.kernel == "linear":
            return Kernel()
        gamma = scale_gamma(table) if self.gamma == "scale" else float(self.gamma)
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))


def scale_gamma(table: np.ndarray) -> float:
    """1 / (columns × variance), as in scikit-learn, without a temporary copy of the table."""
    first = table[0].mean(dtype=np.float64)  # near the mean, so the squares below do not cancel
    total = squares = 0.0
    for span in spans(len(table), 2**16 // table.shape[1]):
        values = (table[span] - first).ravel()
        total += values.sum()
        squares += np.einsum("i,i", values, values)
    variance = squares / table.size - (total / table.size) ** 2
    return float(1 / (table.shape[1] * variance)) if variance > 0 else 1.0


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise SettingError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_number(name: str, value: object, least: float, most: float, wanted: str = "") -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        wanted = wanted or f"a number from {least:g} to {most:g}"
        raise SettingError(f"{name} must be {wanted}, not {_shown(value)}")


def check_whole(name: str, value: object, least: int, most: int) -> None:
    whole = isinstance(value, Integral) and least <= int(value) <= most
    if not whole or isinstance(value, bool):
        wanted = f"a whole number from {least} to {most}"
        raise SettingError(f"{name} must be {wanted}, not {_shown(value)}")


def _shown(value: object) -> str:
    return (
        f"the text {value!r}; write numbers without quotes"
        if isinstance(value, str)
        else repr(value)
    )
