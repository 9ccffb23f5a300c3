"""Time catdog's solvers beside their peers. Each fit gets a process of its own.

python scripts/bench_fit.py [GROUP...]    groups: main sizes tables hard large tune
"""

import json
import sys
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
from measure import DATA, header, row, run

OURS = ("catdog smo", "catdog qp")
FAST = (*OURS, "intelex", "precomputed")
ALL = (*FAST, "scikit-learn")
SECONDS_FOR_REPEATS, MOST_REPEATS = 12, 5


@dataclass
class Case:
    data: str
    kernel: str
    C: float
    ways: tuple[str, ...]
    limit: float = 200


GROUPS = {
    "main": [
        Case("10000", "linear", 1e-4, (*ALL, "LIBLINEAR")),
        Case("10000", "rbf", 1, FAST),
        Case("10000", "rbf", 3, ALL),
    ],
    "sizes": [
        Case("200", "linear", 1e-4, (*ALL, "LIBLINEAR", "textbook cvxopt")),
        Case("200", "rbf", 3, ALL),
        Case("2000", "linear", 1e-4, (*ALL, "LIBLINEAR", "textbook cvxopt")),
        Case("2000", "rbf", 3, ALL),
    ],
    "tables": [
        Case("a1a", "linear", 1, (*ALL, "LIBLINEAR")),
        Case("a1a", "rbf", 1, ALL),
        Case("svmguide1", "linear", 1, (*ALL, "LIBLINEAR")),
        Case("svmguide1", "rbf", 1, ALL),
    ],
    "hard": [Case("10000", "linear", 1, ("catdog qp", "one Gram matrix", "intelex"), 100)],
    "large": [
        Case("50000", "rbf", 1, ("catdog smo", "intelex"), 600),
        Case("50000", "linear", 1e-4, ("catdog smo", "intelex", "LIBLINEAR")),
        Case("100000", "linear", 1e-4, ("catdog smo", "LIBLINEAR")),
    ],
}


def load(name: str) -> dict[str, np.ndarray]:
    """Standardised. 50000 is CIFAR's animals against its vehicles; 100000 adds mirror images."""
    from catdog.datasets import batches, cifar
    from catdog.features.scaler import Scaler

    if not name.isdigit():
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(str(DATA / "libsvm" / name))
        order = np.random.default_rng(0).permutation(len(y))
        X, y = X.toarray()[order], np.where(y > 0, 1.0, -1)[order]
        X, test_X, y, test_y = X[300:], X[:300], y[300:], y[:300]
    elif int(name) <= 10_000:
        parts = cifar.load("train")[: int(name)], cifar.load("test")
        X, test_X = (part.thumbnails.reshape(len(part), -1) for part in parts)
        y, test_y = (part.y for part in parts)
    else:
        training, test = batches.read_batches(DATA / "cifar-10-binary.tar.gz")
        parts = training, test[:2000]
        X, test_X = (part[:, 1:] for part in parts)
        y, test_y = (np.where(np.isin(part[:, 0], (0, 1, 8, 9)), -1.0, 1) for part in parts)
        if name == "100000":
            X, y = np.vstack([X, X.reshape(-1, 32)[:, ::-1].reshape(X.shape)]), np.tile(y, 2)
    scale = Scaler.fit(X, each_column=True)
    return {"X": scale(X), "y": y, "test_X": scale(test_X), "test_y": test_y}


def kernel_matrix(kernel: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    values = left @ right.T
    if kernel == "rbf":
        values -= np.vecdot(left, left)[:, None] / 2
        values -= np.vecdot(right, right) / 2
        values *= 2 / left.shape[1]
        np.exp(values, out=values)
    return values


def textbook(X: np.ndarray, y: np.ndarray, C: float) -> SimpleNamespace:
    from cvxopt import matrix, solvers

    n = len(y)
    P, G = np.outer(y, y) * (X @ X.T), np.vstack([-np.eye(n), np.eye(n)])
    problem = P, -np.ones(n), G, np.repeat([0.0, C], n), y[None], np.zeros(1)
    result = solvers.qp(*map(matrix, problem), options={"show_progress": False})
    beta = np.ravel(result["x"]) * y
    return SimpleNamespace(
        support_=np.arange(n),
        dual_coef_=beta[None],
        decision_function=lambda rows: rows @ (beta @ X) + result["y"][0],
    )


def fitter(way: str, kernel: str, C: float, X: np.ndarray, y: np.ndarray):
    """A function that fits. Each peer gets the dtype that it works in, and a large cache."""
    settings = {"kernel": kernel, "C": C, "gamma": 1 / X.shape[1]}
    if way in OURS:
        from catdog import SVM

        return lambda: SVM(solver=way.split()[1], **settings).fit(X, y)
    if way == "textbook cvxopt":
        return lambda: textbook(X, y, C)
    if way == "one Gram matrix":
        return lambda: X @ X.T
    if way == "intelex":
        from sklearnex.svm import SVC

        return lambda: SVC(cache_size=4000, **settings).fit(X, y)
    from sklearn import config_context
    from sklearn.svm import SVC, LinearSVC

    if way == "precomputed":
        svc = SVC(kernel="precomputed", C=C, cache_size=2000)
        return config_context(assume_finite=True)(lambda: svc.fit(kernel_matrix(kernel, X, X), y))
    wide = X.astype(np.float64)
    if way == "LIBLINEAR":  # at the tolerance that LIBLINEAR itself recommends
        return lambda: LinearSVC(C=C, loss="hinge", tol=0.1, random_state=0).fit(wide, y)
    return lambda: SVC(cache_size=2000, **settings).fit(wide, y)


def best_time(action):
    times = []
    while sum(times) < SECONDS_FOR_REPEATS and len(times) < MOST_REPEATS:
        result = None  # free the last one first
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result


def worker(way: str, kernel: str, C: str, folder: str) -> None:
    X, y, test_X, test_y = (
        np.load(Path(folder, f"{name}.npy")) for name in ("X", "y", "test_X", "test_y")
    )
    seconds, model = best_time(fitter(way, kernel, float(C), X, y))
    result = {"fit": seconds}
    if hasattr(model, "decision_function"):
        prepare = (
            (lambda rows: kernel_matrix(kernel, rows, X)) if way == "precomputed" else np.asarray
        )
        result["predict"], scores = best_time(lambda: model.decision_function(prepare(test_X)))
        result["accuracy"] = np.mean((scores > 0) == (test_y > 0))
    if hasattr(model, "dual_coef_"):
        np.savez(Path(folder, "dual.npz"), support=model.support_, beta=model.dual_coef_[0])
    print(json.dumps(result))


def dual_objective(kernel: str, X: np.ndarray, path: Path) -> str:
    """By one formula for everyone, outside the timed process."""
    if not path.exists():
        return ""
    with np.load(path) as dual:
        support, beta = X[dual["support"]], dual["beta"].astype(float)
    path.unlink()
    blocks = [slice(start, start + 1000) for start in range(0, len(beta), 1000)]
    if kernel == "linear":
        w = sum(beta[block] @ support[block] for block in blocks)
        return f"{np.abs(beta).sum() - w @ w / 2:.7g}"
    norm = sum(beta[each] @ kernel_matrix(kernel, support[each], support) @ beta for each in blocks)
    return f"{np.abs(beta).sum() - norm / 2:.7g}"


def compare(case: Case) -> None:
    arrays, ours = load(case.data), None
    rows, columns = arrays["X"].shape
    name = "" if case.data.isdigit() else f"{case.data}, "
    title = f"**{name}{rows:,} × {columns:,}, {case.kernel}, C = {case.C:g}**"
    with TemporaryDirectory() as folder:
        for key, array in arrays.items():
            np.save(Path(folder, f"{key}.npy"), array)
        for way in case.ways:
            if way == "intelex" and not find_spec("sklearnex"):
                continue
            done = run(
                sys.executable,
                __file__,
                "worker",
                way,
                case.kernel,
                case.C,
                folder,
                limit=case.limit,
            )
            if not done:
                row(title, way, f"stopped at {case.limit:g}", *[""] * 5)
                continue
            result = json.loads(done.output.splitlines()[-1])
            ours = ours or result["fit"]
            row(
                title,
                way,
                f"{result['fit']:.3g}",
                f"{result['fit'] / ours:.2f}",
                f"{done.peak_mb:,.0f}",
                dual_objective(case.kernel, arrays["X"], Path(folder, "dual.npz")),
                f"{result['accuracy']:.2%}" if "accuracy" in result else "",
                f"{result['predict']:.2g}" if "predict" in result else "",
            )
            title = ""


def compare_tuning() -> None:
    from sklearn.model_selection import GridSearchCV, PredefinedSplit
    from sklearnex.svm import SVC

    from catdog.svm.options import Options
    from catdog.svm.tuning import best_trial, search_grid

    arrays = load("10000")
    X, y, folds = arrays["X"], arrays["y"], np.arange(10_000) % 5
    header("5-fold 3 × 3 RBF grid", "Seconds", "Ratio", "Best C", "Best γ", "Accuracy")
    ours, trials = best_time(lambda: search_grid(X, y, np.ones(len(y)), folds, Options("rbf", 3)))
    best = best_trial(trials)
    row("catdog", f"{ours:.1f}", "1.00", best.C, best.gamma, f"{best.accuracy:.2%}")
    grid = {key: sorted({getattr(trial, key) for trial in trials}) for key in ("C", "gamma")}
    search = GridSearchCV(SVC(cache_size=4000), grid, cv=PredefinedSplit(folds), refit=False)
    seconds, _ = best_time(lambda: search.fit(X, y))
    row(
        "GridSearchCV over intelex",
        f"{seconds:.1f}",
        f"{seconds / ours:.2f}",
        *search.best_params_.values(),
        f"{search.best_score_:.2%}",
    )


def main(groups: list[str]) -> None:
    if cases := [case for group in groups if group != "tune" for case in GROUPS[group]]:
        header(
            "Problem", "Way", "Fit, s", "Ratio", "Peak MB", "Objective", "Accuracy", "Predict, s"
        )
    for case in cases:
        compare(case)
    if "tune" in groups:
        compare_tuning()


if __name__ == "__main__":
    if sys.argv[1:2] == ["worker"]:
        worker(*sys.argv[2:])
    else:
        main(sys.argv[1:] or [*GROUPS, "tune"])
