"""The model file's container: a JSON header and named arrays in a .npz. See docs/model-file.md."""

import json
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from catdog.errors import ModelError
from catdog.features.cache import digest_of

FORMAT_VERSION = 1


def write(file: BinaryIO, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    text = json.dumps(header, allow_nan=False)
    members: dict[str, Any] = arrays | {
        "format_version": np.array(FORMAT_VERSION, np.int64),
        "catdog_header": np.frombuffer(text.encode(), np.uint8),
    }
    np.savez(file, allow_pickle=False, sha256=np.array(digest_of(members, "")), **members)


def read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise ModelError(
            f"{path}: {error.strerror}; give a file from `catdog save-model`"
        ) from error
    with file:
        try:
            arrays = _read_arrays(file, path)
            if str(arrays.pop("sha256")) != digest_of(arrays, ""):
                raise ValueError("its checksum differs")
            return json.loads(arrays["catdog_header"].tobytes()), arrays
        except ModelError:
            raise
        except Exception as error:  # zipfile and NumPy raise many types for a damaged file
            raise damaged(path, "it is cut short or altered") from error


def damaged(path: Path, cause: object) -> ModelError:
    return ModelError(f"{path} is damaged: {cause}; copy it again, or run `catdog train`")


def _read_arrays(file: BinaryIO, path: Path) -> dict[str, np.ndarray]:
    foreign = ModelError(f"{path} is not a catdog model; give a .npz from `catdog save-model`")
    if file.read(2) != b"PK":
        raise foreign
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if not {"catdog_header", "format_version"} <= set(archive.files):
            raise foreign
        members = archive.zip.infolist() if archive.zip else []
        if sum(member.file_size for member in members) > 100 * path.stat().st_size:
            raise zipfile.BadZipFile("unpacks to far more than any model does")
        if (version := int(archive["format_version"])) > FORMAT_VERSION:
            raise ModelError(
                f"{path} has the newer format version {version}, and this catdog reads up to "
                f"{FORMAT_VERSION}; upgrade catdog"
            )
        return dict(archive)
