"""Checks on a user's table and labels. Some wording is what scikit-learn's own checks look for."""

import sys
import warnings
from typing import Any

import numpy as np

from catdog.errors import InputError
from catdog.svm.options import check_number

ClassWeight = dict[Any, float] | str | None


def as_table(X: Any) -> np.ndarray:
    if hasattr(X, "toarray"):
        raise InputError("sparse input is not supported; convert it with X.toarray()")
    table = np.asarray(X)
    if table.dtype.kind == "c":
        raise InputError("Complex data not supported; give real numbers")
    if table.dtype != np.float32:
        table = table.astype(np.float64, copy=False)
    if table.ndim != 2:
        raise InputError(
            f"X must have rows and columns, not shape {table.shape}. Reshape your data, for "
            "example with X.reshape(len(X), -1)"
        )
    for count, what in zip(table.shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise InputError(
                f"X has 0 {what}(s) (shape={table.shape}) while a minimum of 1 is required."
            )
    with np.errstate(all="ignore"):  # one fast pass: any NaN or infinity spoils its row's sum
        suspect = ~np.isfinite(np.einsum("ij->i", table))
    if not np.isfinite(table[suspect]).all():
        raise InputError("X contains NaN or infinity; remove or fill in those values")
    return table


def as_labels(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise InputError("SVM requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected; use y.ravel()",
            scikit_learn_type("DataConversionWarning", UserWarning),
            stacklevel=3,
        )
        labels = labels.ravel()
    if labels.shape != (rows,):
        raise InputError(f"y must hold one label for each of X's {rows} rows, not {labels.shape}")
    if (labels != labels).any() or (labels.dtype.kind == "f" and np.isinf(labels).any()):
        raise InputError("y contains NaN or infinity; remove those rows")
    return labels


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two classes in order, and y: −1 for the first, +1 for the second."""
    try:
        classes = np.unique(labels)
    except TypeError as error:
        raise InputError("y mixes kinds of label; use all numbers or all strings") from error
    if len(classes) == 1:
        raise InputError(f"y holds only one class ({classes[0]}); an SVM needs examples of two")
    if len(classes) > 2:
        continuous = classes.dtype.kind == "f" and (classes % 1).any()
        raise InputError(
            f"Only binary classification is supported. y holds {len(classes)} "
            f"{'continuous values' if continuous else 'classes'}; keep two"
        )
    return classes, np.where(labels == classes[1], 1.0, -1.0)


def class_weights(choice: ClassWeight, classes: Any, y: np.ndarray) -> np.ndarray:
    """The factor on C for each row."""
    if choice == "balanced":
        weights: list[Any] = [len(y) / (2 * np.count_nonzero(y == label)) for label in (-1, 1)]
    elif choice is None or isinstance(choice, dict):
        given = choice or {}
        if unknown := [label for label in given if label not in list(classes)]:
            raise InputError(f"class_weight names {unknown[0]!r}, which is not a label in y")
        weights = [given.get(label, 1.0) for label in classes]
        for weight in weights:
            check_number("each class_weight", weight, 1e-30, 1e30, "a positive number")
    else:
        raise InputError(f'class_weight must be None, "balanced" or a dict, not {choice!r}')
    return np.where(y < 0, *map(float, weights))


def scikit_learn_type(name: str, otherwise: type[Any]) -> Any:
    """Programs that have imported scikit-learn expect its exception types. Others need not."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, otherwise)
