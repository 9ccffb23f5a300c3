"""Feature methods: each turns pictures into rows for the SVM."""

from importlib import import_module

from catdog.features.base import Features

METHODS = {"pixels": "Pixels", "patches": "Patches", "dinov2": "Dinov2"}


def method(name: str) -> type[Features]:
    return getattr(import_module(f"catdog.features.{name}"), METHODS[name])
