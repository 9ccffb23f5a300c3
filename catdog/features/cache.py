"""A disk cache of costly features, one small file for each picture.

A file's name is a hash of the pixels that the method sees and of the method's whole state, so
no setting can be left out of the key. Its checksum makes a torn or damaged file a plain miss.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from catdog import __version__
from catdog.features.base import Features

CHECKSUM_BYTES = 32


def digest_of(arrays: dict[str, np.ndarray], prefix: str) -> str:
    digest = hashlib.sha256(prefix.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


class FeatureCache:
    def __init__(self, root: Path, features: Features) -> None:
        self._features = features
        self._folder = root / f"{features.name}-{digest_of(features.state(), __version__)[:24]}"

    def transform(self, pictures: np.ndarray) -> np.ndarray:
        """As the method's own `transform`, computing only the rows that are not on disk."""
        paths = [
            self._folder / hashlib.sha256(each.tobytes()).hexdigest()[:32] for each in pictures
        ]
        rows = np.empty((len(pictures), self._features.views, self._features.width), np.float32)
        missing = [index for index, path in enumerate(paths) if not self._read(path, rows[index])]
        if missing:
            rows[missing] = self._features.transform(pictures[missing])
            with suppress(OSError):  # a cache that cannot be written only costs time
                self._folder.mkdir(parents=True, exist_ok=True)
                for index in missing:
                    content = rows[index].tobytes()
                    paths[index].write_bytes(self._checksum(paths[index], content) + content)
        return rows

    def _read(self, path: Path, out: np.ndarray) -> bool:
        try:
            stored = path.read_bytes()
        except OSError:
            return False
        checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        if checksum != self._checksum(path, content):
            return False
        out[:] = np.frombuffer(content, out.dtype).reshape(out.shape)
        return True

    def _checksum(self, path: Path, content: bytes) -> bytes:
        return hashlib.sha256(f"{self._folder.name}/{path.name}".encode() + content).digest()
