"""A user's own data set: one folder for each class, with or without train/ and test/."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from catdog.datasets.files import read_all, visible_entries, walk
from catdog.datasets.labelled import THUMBNAIL_SIZE, LabelledPictures
from catdog.errors import InputError
from catdog.folds import assign_folds
from catdog.progress import progress_bar, say

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing", "val", "valid", "validation")
HELD_OUT_ONE_IN = 5


def load_training(
    folder: Path, seed: int, verbose: bool
) -> tuple[LabelledPictures, LabelledPictures]:
    """Training and test pictures. The former are shuffled, so the first N are a fair sample."""
    train_folder = _part(folder, TRAIN_NAMES)
    found = _subfolders(train_folder or folder)
    if len(found) != 2:
        raise InputError(
            f"{train_folder or folder} must hold two class folders, such as cat/ and dog/, "
            f"but holds {_listed(found)}"
        )
    first, second = sorted((each.name for each in found), key=str.casefold)
    pictures = _load(train_folder or folder, (first, second), verbose)
    for label, name in zip((-1, 1), pictures.classes, strict=True):
        if (count := len(set(pictures.groups()[pictures.y == label]))) < 3:
            raise InputError(
                f"class {name} has {count} different readable pictures; give at least 3"
            )
    pictures = pictures[np.random.default_rng(seed).permutation(len(pictures))]

    if train_folder and (test_folder := _part(folder, TEST_NAMES)):
        test = _load(test_folder, pictures.classes, verbose)
        copies = np.isin(_fingerprints(pictures), _fingerprints(test))
        if copies.any():
            say(
                f"Left out {copies.sum()} training pictures that are also in {test_folder}.",
                verbose,
            )
        return pictures[~copies], test
    held_out = assign_folds(pictures.y, pictures.groups(), HELD_OUT_ONE_IN, seed) == 0
    say(
        f"No labelled test folder: holding out {held_out.sum()} of {len(pictures)} pictures.",
        verbose,
    )
    return pictures[~held_out], pictures[held_out]


def load_test(folder: Path, classes: tuple[str, str], verbose: bool) -> LabelledPictures:
    return _load(_part(folder, TEST_NAMES) or folder, classes, verbose)


def match_classes(names: Sequence[str], classes: tuple[str, str]) -> list[int]:
    """The label, −1 or +1, of each name. `Cats` is `cat`; nothing looser is guessed."""
    for spelling in (str, _without_case, lambda name: _without_case(name).removesuffix("s")):
        known = {spelling(classes[0]): -1, spelling(classes[1]): 1}
        if len(known) == 2 and names and all(spelling(name) in known for name in names):
            return [known[spelling(name)] for name in names]
    raise InputError(
        f"the classes are {classes[0]} and {classes[1]}, but the pictures are labelled "
        f"{', '.join(names) or 'by no folder'}; give a folder with one subfolder for each class, "
        "named after it"
    )


def _without_case(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()  # macOS stores accents decomposed


def _fingerprints(pictures: LabelledPictures) -> list[int]:
    return [hash(thumbnail.tobytes()) for thumbnail in pictures.thumbnails]


def _subfolders(folder: Path) -> list[Path]:
    try:
        return [Path(entry) for entry in visible_entries(folder) if os.path.isdir(entry)]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; give a folder of class folders") from error


def _listed(folders: list[Path]) -> str:
    return f"{len(folders)}: {', '.join(each.name for each in folders[:8])}" if folders else "none"


def _part(folder: Path, names: Sequence[str]) -> Path | None:
    """The first subfolder with one of these names that has class folders of its own."""
    found = {each.name.lower(): each for each in _subfolders(folder)}
    return next((found[name] for name in names if name in found and _subfolders(found[name])), None)


def _load(folder: Path, classes: tuple[str, str], verbose: bool) -> LabelledPictures:
    class_folders = _subfolders(folder)
    labels = match_classes([each.name for each in class_folders], classes)
    sources, source_labels = [], []
    for class_folder, label in zip(class_folders, labels, strict=True):
        found = list(walk(str(class_folder)))
        sources += found
        source_labels += [label] * len(found)

    thumbnails = np.empty((len(sources), THUMBNAIL_SIZE, THUMBNAIL_SIZE, 3), np.uint8)
    readable, broken = [], 0
    with progress_bar("Reading", len(sources), "picture", verbose) as bar:
        for index, outcome in enumerate(read_all(sources, THUMBNAIL_SIZE)):
            if isinstance(outcome, np.ndarray):
                thumbnails[index] = outcome
                readable.append(index)
            elif outcome is not None:
                broken += 1
                say(f"Skipped {outcome}")
            bar.update()
    say(
        f"Skipped {broken} unreadable of {broken + len(readable)} pictures in {folder}.", broken > 0
    )
    if not readable:
        raise InputError(f"{folder} holds no readable pictures; put some in its class folders")
    paths = [str(sources[index].path) for index in readable]
    return LabelledPictures(
        classes,
        np.array(source_labels, float)[readable],
        thumbnails[readable],
        names=np.array([os.path.relpath(path, folder) for path in paths], object),
        paths=np.array(paths, object),
    )
