"""The features of a whole data set, a batch at a time."""

from collections.abc import Iterator

import numpy as np

from catdog.datasets.labelled import LabelledPictures
from catdog.features.base import Features
from catdog.features.cache import FeatureCache
from catdog.parallel import spans
from catdog.progress import progress_bar
from catdog.storage import home


def extract(
    features: Features, pictures: LabelledPictures, title: str, verbose: bool
) -> Iterator[tuple[slice, np.ndarray]]:
    source = FeatureCache(home() / "cache", features) if features.costly else features
    with progress_bar(title, len(pictures), "picture", verbose) as bar:
        for span in spans(len(pictures), features.batch_size):
            rows = source.transform(pictures[span].pixels(features.input_size))
            bar.update(len(rows))
            yield span, rows
