"""Features from a pretrained DINOv2 vision transformer (Oquab et al., 2023): its class token."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from catdog.errors import CatdogError, ModelError, SettingError
from catdog.extras import require
from catdog.features.base import Features

FILES = ("config.json", "model.safetensors")  # safetensors only: other weight formats are pickles
# ImageNet's channel statistics, with which DINOv2 was trained.
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Larger batches fall out of a CPU's cache: 10.4 pictures a second with 4, and 8.5 with 16.
CPU_BATCH = 4


@dataclass
class Dinov2(Features):
    name = "dinov2"
    batch_size = 32

    backbone: str  # a name on the Hugging Face hub, or a folder
    revision: str  # the hub's commit; empty for a folder
    sha256: str  # of FILES, one after the other
    hidden_size: int
    input_size: int = 224
    _network: Any = field(default=None, repr=False)

    @classmethod
    def fit(cls, thumbnails: np.ndarray, settings: dict[str, Any], verbose: bool) -> Self:
        backbone, size = settings["backbone"], settings["input_size"]
        folder = _locate(backbone, None)
        local = folder == Path(backbone).expanduser()
        network = _load_network(folder)
        if size % (patch := network.config.patch_size):
            raise SettingError(
                f"input_size must be a multiple of {patch} for {backbone}, not {size}"
            )
        name, revision = (str(folder.resolve()), "") if local else (backbone, folder.name)
        return cls(name, revision, _digest(folder), network.config.hidden_size, size, network)

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Self:
        backbone, revision, sha256 = (str(state[key]) for key in ("backbone", "revision", "sha256"))
        if not 28 <= (size := int(state["input_size"])) <= 1036:
            raise ValueError("input_size is out of range")
        return cls(backbone, revision, sha256, int(state["hidden_size"]), size)

    def state(self) -> dict[str, np.ndarray]:
        return {key: np.array(value) for key, value in vars(self).items() if key != "_network"}

    def describe(self) -> dict[str, str]:
        return {"backbone": self.backbone, "revision": self.revision or f"sha256:{self.sha256}"}

    @property
    def width(self) -> int:
        return self.hidden_size

    def transform(self, pictures: np.ndarray) -> np.ndarray:
        if self._network is None:
            folder = _locate(self.backbone, self.revision or None, hub=bool(self.revision))
            if _digest(folder) != self.sha256:
                raise ModelError(
                    f"{self.backbone} does not hold the weights that this model was trained with; "
                    "give --backbone a folder that does, or train again"
                )
            self._network = _load_network(folder)
        import torch

        device = self._network.device
        normalised = ((pictures / 255 - MEAN) / DEVIATION).astype(np.float32)
        inputs = torch.from_numpy(normalised).permute(0, 3, 1, 2).to(device)
        with torch.inference_mode():
            tokens = [
                self._network(pixel_values=batch).last_hidden_state[:, :1]
                for batch in inputs.split(CPU_BATCH if device.type == "cpu" else len(inputs))
            ]
        return torch.cat(tokens).cpu().numpy()


def _locate(backbone: str, revision: str | None, hub: bool = True) -> Path:
    """The folder that holds FILES. The hub is asked only for what its cache lacks."""
    require("pretrained", "dinov2")
    folder = Path(backbone).expanduser()
    if folder.is_dir() or folder.is_absolute() or not hub:
        if not all((folder / name).is_file() for name in FILES):
            raise CatdogError(
                f"{backbone} lacks {' or '.join(FILES)}; give --backbone their folder"
            )
        return folder
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        for name in FILES:
            path = try_to_load_from_cache(backbone, name, revision=revision)
            if not isinstance(path, str):
                path = hf_hub_download(backbone, name, revision=revision)
            folder = Path(path).parent
            revision = folder.name  # the cache's folders are named after commits
    except Exception as error:  # the hub's client also lets its HTTP library's errors through
        raise CatdogError(
            f"cannot fetch {backbone} from the Hugging Face hub ({type(error).__name__}); check "
            f"the name and the connection, or give --backbone a folder with {' and '.join(FILES)}"
        ) from error
    return folder


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in FILES:
        with (folder / name).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _load_network(folder: Path) -> Any:
    import torch
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        network, loading = AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
        # transformers fills missing weights with random numbers, and only logs it.
        if not network.config.model_type.startswith("dinov2") or loading["missing_keys"]:
            raise ValueError
    except Exception as error:
        raise CatdogError(
            f"{folder} is not a whole DINOv2 model; fetch it again, or choose another backbone"
        ) from error
    gpu = torch.accelerator.current_accelerator(check_available=True)
    return network.eval().to(gpu or "cpu")
