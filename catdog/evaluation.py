"""Score a model on labelled pictures."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from catdog.datasets import cifar, folders
from catdog.datasets.labelled import LabelledPictures
from catdog.features.extraction import extract
from catdog.metrics import Metrics, measure
from catdog.model import Model
from catdog.storage import StrPath


@dataclass(frozen=True, repr=False)
class Evaluation:
    model: Model
    data: str
    pictures: LabelledPictures
    scores: np.ndarray
    metrics: Metrics


def evaluate(model: Model, folder: StrPath | None = None, verbose: bool = False) -> Evaluation:
    """Score the pictures in a folder's class folders, or else CIFAR-10's test cats and dogs."""
    if folder is not None:
        path = Path(folder).expanduser()
        pictures = folders.load_test(path, model.classes, verbose)
        return evaluate_pictures(model, pictures, path.resolve().name, verbose)
    _, dog = folders.match_classes(cifar.CLASSES, model.classes)
    pictures = cifar.load("test")
    pictures = replace(pictures, classes=model.classes, y=pictures.y * dog)
    return evaluate_pictures(model, pictures, "CIFAR-10", verbose)


def evaluate_pictures(
    model: Model, pictures: LabelledPictures, data: str, verbose: bool
) -> Evaluation:
    batches = extract(model.features, pictures, "Scoring", verbose)
    scores = np.concatenate([model.score_rows(rows) for _, rows in batches])
    metrics = measure(scores, pictures.y, model.classes, model.calibration)
    return Evaluation(model, data, pictures, scores, metrics)
