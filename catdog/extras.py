"""Optional dependencies."""

from importlib.util import find_spec

from catdog.errors import CatdogError

MODULES = {
    "pretrained": ("torch", "transformers"),
    "plot": ("matplotlib", "jinja2"),
    "onnx": ("onnx",),
}


def require(extra: str, purpose: str) -> None:
    if not all(find_spec(module) for module in MODULES[extra]):
        raise CatdogError(
            f"{purpose} needs the {extra} extra; in catdog's source folder, run: "
            f'pip install ".[{extra}]"'
        )
