"""Split labelled rows into folds."""

import numpy as np


def assign_folds(y: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A fold number for each row. Each class is spread evenly, and a group is never split."""
    _, first_row, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first_row))
    fold_of_group = np.empty(len(first_row), int)
    for label in (-1, 1):
        members = shuffled[y[first_row[shuffled]] == label]
        fold_of_group[members] = np.arange(len(members)) % count
    return fold_of_group[group_of_row]
