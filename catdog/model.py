"""A trained model: the one path from picture to score, for training and prediction alike."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from catdog import modelfile
from catdog.datasets.files import Source, expand, read_all
from catdog.datasets.pictures import Picture
from catdog.errors import CatdogError, PictureError, SettingError
from catdog.features import METHODS, method
from catdog.features.base import Features
from catdog.features.scaler import Scaler
from catdog.storage import StrPath, atomic_write, check_replaceable, current_model_path
from catdog.svm.calibration import Calibration
from catdog.svm.function import DecisionFunction, KernelFunction, LinearFunction
from catdog.svm.kernels import KERNELS, Kernel


@dataclass(frozen=True)
class Prediction:
    path: str | None
    label: str
    score: float  # f(x): the margins are at ±1
    probability: float  # of this label


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    classes: tuple[str, str]  # for negative and for positive scores
    features: Features
    scaler: Scaler
    kernel: Kernel
    weights: np.ndarray  # w for the linear kernel, otherwise αᵢyᵢ
    support_rows: np.ndarray  # not yet standardised, so pixels stay bytes; none when linear
    bias: float
    calibration: Calibration
    settings: dict[str, Any]
    metrics: dict[str, Any]
    convergence: np.ndarray
    nearest_pictures: np.ndarray  # the support vectors nearest the boundary, for reports
    nearest_scores: np.ndarray
    nearest_y: np.ndarray

    def predict(self, pictures: Picture | Iterable[Picture]) -> list[Prediction]:
        """Classify paths, folders, Pillow images or arrays. Even one picture gives a list."""
        predictions = []
        for outcome in self.stream(expand(_as_many(pictures))):
            if isinstance(outcome, PictureError):
                raise outcome
            if outcome:
                predictions.append(outcome)
        return predictions

    def stream(self, sources: list[Source]) -> Iterator[Prediction | PictureError | None]:
        """One outcome for each source, in order, holding only a batch in memory."""
        readings = zip(sources, read_all(sources, self.features.input_size), strict=True)
        while batch := list(islice(readings, self.features.batch_size)):
            pixels = [each for _, each in batch if isinstance(each, np.ndarray)]
            if pixels:
                scores = iter(self.score_rows(self.features.transform(np.stack(pixels))))
            for source, each in batch:
                if isinstance(each, np.ndarray):
                    yield self._prediction(source, next(scores))
                else:
                    yield each

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        """f(x) for each picture's feature rows, averaged over its views."""
        scores = self.function(self.scaler(rows.reshape(-1, self.features.width)))
        return self.features.per_picture(scores)

    @cached_property
    def function(self) -> DecisionFunction:
        if self.kernel.name == "linear":
            return LinearFunction(self.weights, self.bias)
        return KernelFunction(self.kernel, self.scaler(self.support_rows), self.weights, self.bias)

    def save(self, path: StrPath, force: bool = False, with_pictures: bool = False) -> None:
        """Write one portable .npz file, or an ONNX graph if the name ends in .onnx.

        Thumbnails of your own training pictures, which reports show, need `with_pictures`.
        """
        path = Path(path).expanduser()
        check_replaceable(path, force)
        header, arrays = self._contents(with_pictures)
        with atomic_write(path) as file:
            if path.suffix.lower() == ".onnx":
                from catdog.export import to_onnx

                file.write(to_onnx(header, arrays))
            else:
                modelfile.write(file, header, arrays)
            check_replaceable(path, force)  # it may have appeared in the meantime

    def describe(self) -> dict[str, Any]:
        """What the model is, how it was trained and how good it is, fit for JSON."""
        settings = self.settings | self.features.describe()
        return {"classes": self.classes, "settings": settings} | self.metrics

    def __repr__(self) -> str:
        return f"<Model {' or '.join(self.classes)}: {self.features.name}, {self.kernel.name}>"

    def _prediction(self, source: Source, score: float) -> Prediction:
        probability = float(self.calibration(np.array(score)))
        return Prediction(source.path, self.classes[int(score > 0)], float(score), probability)

    def _contents(self, with_pictures: bool) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header = {name: getattr(self, name) for name in _HEADER_FIELDS}
        header |= {"features": self.features.name, "kernel": asdict(self.kernel)}
        header["calibration"] = asdict(self.calibration)
        arrays = {name: getattr(self, name) for name in _ARRAY_FIELDS} | vars(self.scaler)
        if self.metrics["own_pictures"] and not with_pictures:
            arrays |= {name: array[:0] for name, array in arrays.items() if "nearest" in name}
        return header, arrays | {
            f"features.{key}": each for key, each in self.features.state().items()
        }


_HEADER_FIELDS = ("classes", "bias", "settings", "metrics")
_ARRAY_FIELDS = (
    *("weights", "support_rows", "convergence"),
    *("nearest_pictures", "nearest_scores", "nearest_y"),
)


def load(path: StrPath | None = None, backbone: StrPath | None = None) -> Model:
    """Open a model file, or the current model. `backbone` is where a dinov2 model's is now."""
    if path is None and not current_model_path().exists():
        raise CatdogError("there is no model yet; run `catdog train` first, or give --model FILE")
    path = current_model_path() if path is None else Path(path).expanduser()
    header, arrays = modelfile.read(path)
    if backbone is not None:
        if "features.backbone" not in arrays:
            raise SettingError(f"backbone is not used by {path}; leave it out")
        arrays["features.backbone"] = np.array(os.path.abspath(backbone))
    try:
        return _assemble(header, arrays)
    except (ValueError, LookupError, TypeError) as error:
        raise modelfile.damaged(path, f"its parts do not fit together ({error})") from error


def _assemble(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    kernel = Kernel(**header["kernel"])
    if header["features"] not in METHODS or kernel.name not in KERNELS:
        raise ValueError("unknown features or kernel")
    prefix = "features."
    state = {
        key.removeprefix(prefix): each for key, each in arrays.items() if key.startswith(prefix)
    }
    features = method(header["features"]).from_state(state)

    width, support, nearest = features.width, len(arrays["support_rows"]), len(arrays["nearest_y"])
    shapes = {
        "mean": (width,),
        "scale": (width,),
        "weights": (width if kernel.name == "linear" else support,),
        "support_rows": (support, width),
        "nearest_pictures": (nearest, 32, 32, 3),
        "nearest_scores": (nearest,),
    }
    for name, shape in shapes.items():
        if arrays[name].shape != shape or arrays[name].dtype.kind not in "fu":
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {shape}")
    negative, positive = header["classes"]
    return Model(
        (negative, positive),
        features,
        Scaler(arrays["mean"], arrays["scale"]),
        kernel,
        bias=float(header["bias"]),
        calibration=Calibration(**header["calibration"]),
        settings=dict(header["settings"]),
        metrics=dict(header["metrics"]),
        **{name: arrays[name] for name in _ARRAY_FIELDS},
    )


def _as_many(pictures: Picture | Iterable[Picture]) -> Iterable[Picture]:
    if isinstance(pictures, np.ndarray):
        return pictures if pictures.ndim == 4 or pictures.dtype.kind in "UO" else [pictures]
    single = isinstance(pictures, str | bytes | os.PathLike | Image.Image)
    return pictures if isinstance(pictures, Iterable) and not single else [pictures]  # type: ignore[list-item]
