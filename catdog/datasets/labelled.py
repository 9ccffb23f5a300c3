"""Labelled pictures, wherever they came from."""

from dataclasses import dataclass, replace

import numpy as np

from catdog.datasets.pictures import read_picture

THUMBNAIL_SIZE = 32


@dataclass(frozen=True)
class LabelledPictures:
    """Only thumbnails are held in memory. Larger versions are read again when they are wanted."""

    classes: tuple[str, str]  # the names of y = −1 and y = +1
    y: np.ndarray
    thumbnails: np.ndarray
    names: np.ndarray
    paths: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: slice | np.ndarray) -> "LabelledPictures":
        return replace(
            self,
            y=self.y[index],
            thumbnails=self.thumbnails[index],
            names=self.names[index],
            paths=None if self.paths is None else self.paths[index],
        )

    def pixels(self, size: int) -> np.ndarray:
        if size == THUMBNAIL_SIZE:
            return self.thumbnails
        originals = self.thumbnails if self.paths is None else self.paths
        return np.stack([read_picture(original, size) for original in originals])

    def groups(self) -> np.ndarray:
        """A number for each picture, the same for identical pictures."""
        first_seen: dict[bytes, int] = {}
        return np.array(
            [first_seen.setdefault(each.tobytes(), len(first_seen)) for each in self.thumbnails]
        )
