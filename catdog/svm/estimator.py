"""The public estimator. It follows scikit-learn's conventions without depending on it."""

from dataclasses import fields
from inspect import signature
from typing import Any, Self

import numpy as np

from catdog.errors import InputError, SettingError
from catdog.svm.function import LinearFunction
from catdog.svm.options import Options
from catdog.svm.problem import Problem
from catdog.svm.validation import (
    ClassWeight,
    as_labels,
    as_table,
    class_weights,
    encode_labels,
    scikit_learn_type,
)


class SVM:
    """A support vector machine for any dense table with two classes.

    kernel: "linear", "rbf" or "poly".
    C: the price of a point inside the margin; `float("inf")` for a hard margin.
    gamma, degree, coef0: the kernel's parameters. "scale" is 1 / (columns × variance of X).
    solver: "smo", or "qp" for cvxopt. Both solve the same dual.
    class_weight: factors on C, as {label: factor} or "balanced".
    tol: the largest KKT violation to accept.
    memory_mb: the budget for the Gram matrix.
    verbose: show progress on stderr.
    """

    def __init__(
        self,
        kernel: str = "linear",
        C: float = 1.0,
        gamma: float | str = "scale",
        solver: str = "smo",
        *,
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: ClassWeight = None,
        tol: float = 1e-3,
        memory_mb: float = 2048,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.solver = solver
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight
        self.tol = tol
        self.memory_mb = memory_mb
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        options = Options(**{field.name: getattr(self, field.name) for field in fields(Options)})
        table = as_table(X)
        classes, signs = encode_labels(as_labels(y, len(table)))
        C = options.C * class_weights(self.class_weight, classes, signs)
        problem = Problem(table, signs, options, self.verbose)
        solution = problem.solve(C)

        self._function = problem.function(solution)
        self._columns = _column_names(X)
        self.classes_ = classes
        self.n_features_in_ = table.shape[1]
        self.support_ = np.flatnonzero(solution.alpha)
        self.dual_coef_ = (solution.alpha * signs)[None, self.support_]
        self.intercept_ = np.array([self._function.bias])
        self.dual_objective_ = solution.certificate.dual_objective
        self.duality_gap_ = solution.certificate.duality_gap
        self.kkt_violation_ = solution.certificate.kkt_violation
        self.margin_ = solution.certificate.margin
        return self

    @property
    def coef_(self) -> np.ndarray:
        """w, of shape (1, columns)."""
        if not isinstance(function := getattr(self, "_function", None), LinearFunction):
            raise AttributeError("coef_ exists only after a fit with the linear kernel")
        return function.w[None]

    def decision_function(self, X: Any) -> np.ndarray:
        """f(x) for each row: positive for `classes_[1]`, and ±1 on the margins."""
        if not hasattr(self, "classes_"):
            raise scikit_learn_type("NotFittedError", InputError)("call fit before predicting")
        table = as_table(X)
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but SVM is expecting {self.n_features_in_} "
                "features as input"
            )
        if self._columns and _column_names(X) not in ([], self._columns):
            raise InputError("X's columns differ from those given to fit; use the same, in order")
        return self._function(table)

    def predict(self, X: Any) -> np.ndarray:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def score(self, X: Any, y: Any) -> float:
        """The share of rows classified correctly."""
        predicted = self.predict(X)
        return float(np.mean(predicted == as_labels(y, len(predicted))))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params():
            raise SettingError(f"SVM has no {min(unknown)}; it has {', '.join(self.get_params())}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = signature(type(self)).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_class=False),
        )


def _column_names(X: Any) -> list[object]:
    return list(getattr(X, "columns", []))
