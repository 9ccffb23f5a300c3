"""Training from end to end: pictures → features → SVM → model."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from catdog.config import Settings, resolve
from catdog.datasets import cifar, folders
from catdog.datasets.labelled import LabelledPictures
from catdog.errors import SettingError
from catdog.evaluation import Evaluation, evaluate_pictures
from catdog.features import method
from catdog.features.base import Features
from catdog.features.extraction import extract
from catdog.features.scaler import Scaler
from catdog.folds import assign_folds
from catdog.model import Model
from catdog.progress import say
from catdog.storage import StrPath
from catdog.svm.calibration import Calibration
from catdog.svm.function import LinearFunction
from catdog.svm.problem import Problem, Solution
from catdog.svm.tuning import FOLDS, best_trial, held_out_scores, search_grid, usable_folds
from catdog.svm.validation import class_weights

NEAREST_KEPT = 24


def train(
    config: StrPath | None = None,
    data: StrPath | None = None,
    *,
    tune: bool = False,
    verbose: bool = False,
    **settings: Any,
) -> Model:
    """Train on a folder of class folders, or else on CIFAR-10. No model is saved.

    `config` is a config's name or file. `settings` override it, as flags do: `kernel="rbf", C=3`.
    """
    return train_and_test(resolve(config, settings), data, tune, verbose).model


def train_and_test(
    settings: Settings, data: StrPath | None, tune: bool, verbose: bool
) -> Evaluation:
    if tune and math.inf == settings.C:
        raise SettingError("--tune searches around a finite C; leave out -C inf")
    if data is None:
        name, training, test = "CIFAR-10", cifar.load("train"), cifar.load("test")
    else:
        folder = Path(data).expanduser()
        name = folder.resolve().name
        training, test = folders.load_training(folder, settings.seed, verbose)
    model = _fit(_first_samples(training, settings, verbose), settings, tune, verbose)
    result = evaluate_pictures(model, test, name, verbose)
    model.metrics.update(
        data=name,
        own_pictures=data is not None,
        test_accuracy=result.metrics.accuracy,
        test=asdict(result.metrics),
    )
    return result


def _first_samples(
    pictures: LabelledPictures, settings: Settings, verbose: bool
) -> LabelledPictures:
    count = settings.samples or len(pictures)
    if count > len(pictures):
        raise SettingError(
            f"samples is {count}, but there are {len(pictures)} training pictures; lower it"
        )
    if pictures.paths is None and settings.samples is None and settings.cifar_samples < count:
        count = settings.cifar_samples
        say(
            f"Training on {count:,} of {len(pictures):,} images to save time; see --samples.",
            verbose,
        )
    if len(np.unique(pictures.y[:count])) < 2:
        raise SettingError(
            f"the first {count} training pictures are all of one class; raise samples"
        )
    return pictures[:count]


def _fit(pictures: LabelledPictures, settings: Settings, tune: bool, verbose: bool) -> Model:
    features = method(settings.features).fit(pictures.thumbnails, asdict(settings), verbose)
    rows = _training_rows(features, pictures, verbose)
    scaler = Scaler.fit(rows, features.standardise_columns)
    table, y, views = scaler(rows), pictures.y.repeat(features.views), features.views
    # A picture's mirror image and its copies share its fold, or they would give its label away.
    folds = assign_folds(pictures.y, pictures.groups(), FOLDS, settings.seed).repeat(views)
    # A folder's class sizes say little about the pictures to come, so both classes count alike.
    weights = class_weights(None if pictures.paths is None else "balanced", (-1, 1), y)

    trials = []
    if tune:
        if len(usable_folds(y, folds)) < FOLDS:
            raise SettingError(f"--tune needs {FOLDS} different training pictures of each class")
        trials = search_grid(table, y, weights, folds, settings, views, verbose)
        best = best_trial(trials)
        settings = replace(settings, C=best.C, gamma=best.gamma or "scale")

    problem = Problem(table, y, settings, verbose)
    solution = problem.solve(settings.C * weights)
    function = problem.function(solution)
    held_out = features.per_picture(held_out_scores(problem, solution, folds))
    refitted = np.isfinite(held_out)

    scores, support = features.per_picture(solution.scores), np.flatnonzero(solution.alpha)
    supporting = np.unique(support // views)
    nearest = supporting[np.argsort(np.abs(scores[supporting]), kind="stable")[:NEAREST_KEPT]]
    return Model(
        classes=pictures.classes,
        features=features,
        scaler=scaler,
        kernel=problem.kernel,
        weights=function.w if isinstance(function, LinearFunction) else function.coefficients,
        support_rows=rows[:0] if isinstance(function, LinearFunction) else rows[support],
        bias=function.bias,
        calibration=Calibration.fit(held_out[refitted], pictures.y[refitted]),
        settings=settings.record(),
        metrics=_solution_metrics(solution)
        | {
            "bias": function.bias,
            "training_images": len(pictures),
            "train_accuracy": float(np.mean((scores > 0) == (pictures.y > 0))),
            "tuning": [asdict(trial) for trial in trials],
        },
        convergence=np.array(solution.convergence),
        nearest_pictures=pictures.thumbnails[nearest],
        nearest_scores=scores[nearest],
        nearest_y=pictures.y[nearest],
    )


def _training_rows(features: Features, pictures: LabelledPictures, verbose: bool) -> np.ndarray:
    rows = np.empty((len(pictures), features.views, features.width), features.row_dtype)
    for span, batch in extract(features, pictures, "Features", verbose):
        rows[span] = batch
    return rows.reshape(-1, features.width)


def _solution_metrics(solution: Solution) -> dict[str, Any]:
    margin = solution.certificate.margin
    return asdict(solution.certificate) | {
        "margin": margin if math.isfinite(margin) else None,  # JSON has no infinity
        "support_vectors": int(np.count_nonzero(solution.alpha)),
        "training_rows": len(solution.alpha),
    }
