"""Pictures that any feature method can tell apart: red horizontal or blue vertical stripes."""

import numpy as np
from PIL import Image


def stripes(kind, seed, size=32):
    rng = np.random.default_rng([kind, seed])
    wave = np.sin(np.linspace(0, rng.uniform(15, 25), size) + rng.uniform(0, 6))
    pixels = 120 + 50 * (wave[None, :, None] if kind else wave[:, None, None])
    pixels = pixels + rng.normal(0, 10, (size, size, 3))
    pixels[..., 2 * kind % 3] += 50
    return pixels.clip(0, 255).astype(np.uint8)


def write_classes(folder, counts, first_seed=0):
    for kind, (name, count) in enumerate(counts.items()):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            pixels = stripes(kind, first_seed + number)
            Image.fromarray(pixels).save(folder / name / f"{number}.png")
    return folder
