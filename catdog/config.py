"""Training settings. Flags override the config file, which overrides the defaults."""

import math
import tomllib
from dataclasses import asdict, dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from catdog.errors import SettingError
from catdog.features import METHODS
from catdog.storage import StrPath
from catdog.svm.options import Options, check_choice, check_whole

MAX_CONFIG_BYTES = 100_000
# Each of these settings means something only when another setting has one of these values.
APPLIES_TO = {
    "gamma": ("kernel", ("rbf", "poly")),
    "degree": ("kernel", ("poly",)),
    "coef0": ("kernel", ("poly",)),
    "backbone": ("features", ("dinov2",)),
    "input_size": ("features", ("dinov2",)),
}


@dataclass(frozen=True)
class Settings(Options):
    coef0: float = 1.0  # at 0, a polynomial kernel has no terms below its top degree
    features: str = "pixels"
    samples: int | None = None
    cifar_samples: int = 10_000
    seed: int = 0
    backbone: str = "facebook/dinov2-small"
    input_size: int = 224

    def __post_init__(self) -> None:
        check_choice("features", self.features, METHODS)
        super().__post_init__()
        if self.samples is not None:
            check_whole("samples", self.samples, 2, 10**9)
        check_whole("cifar_samples", self.cifar_samples, 2, 10_000)
        check_whole("seed", self.seed, 0, 2**32 - 1)
        check_whole("input_size", self.input_size, 28, 1036)
        if not isinstance(self.backbone, str) or not self.backbone:
            raise SettingError(f"backbone must be a model's name or folder, not {self.backbone!r}")

    def uses(self, key: str) -> bool:
        return key not in APPLIES_TO or getattr(self, APPLIES_TO[key][0]) in APPLIES_TO[key][1]

    def record(self) -> dict[str, Any]:
        """The settings that shaped a model, fit for JSON."""
        kept = {key: value for key, value in asdict(self).items() if self.uses(key)}
        del kept["memory_mb"], kept["cifar_samples"]
        kept.pop("backbone", None)  # the features record it
        plain = {key: getattr(value, "item", lambda v=value: v)() for key, value in kept.items()}
        return plain | {"C": "inf" if math.inf == self.C else float(self.C)}


def resolve(config: StrPath | None, flags: dict[str, Any]) -> Settings:
    from_file = read_config(config) if config is not None else {}
    from_flags = _normalised({key: value for key, value in flags.items() if value is not None})
    chosen = from_file | from_flags
    settings = Settings(**(_defaults(chosen) | chosen))
    for key, (owner, values) in APPLIES_TO.items():
        # A file's gamma is no mistake when it was a flag that switched to the linear kernel.
        overridden = key not in from_flags and owner in from_flags
        if key in chosen and not settings.uses(key) and not overridden:
            raise SettingError(
                f"{key} is not used when {owner} is {getattr(settings, owner)}; "
                f"remove it, or set {owner} to {' or '.join(values)}"
            )
    return settings


def named_configs() -> dict[str, Path]:
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_config(config: StrPath) -> dict[str, Any]:
    path = named_configs().get(str(config), Path(config).expanduser())
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise SettingError("over 100 kB, so hardly a config; give a TOML file of settings")
        if not (given := tomllib.loads(content.decode("utf-8-sig"))):
            raise SettingError('holds no settings; add some, such as kernel = "rbf"')
        return _normalised(given)
    except OSError as error:
        names = ", ".join(named_configs())
        problem = f"{error.strerror}; give a TOML file or one of {names}"
    except UnicodeDecodeError:
        problem = "not UTF-8 text; save it with the UTF-8 encoding"
    except tomllib.TOMLDecodeError as error:
        problem = f'{error}; write TOML, such as kernel = "rbf" or C = 0.5, and / in paths'
    except SettingError as error:
        problem = str(error)
    raise SettingError(f"config {config}: {problem}")


def _normalised(given: dict[str, Any]) -> dict[str, Any]:
    known = {field.name.lower(): field.name for field in fields(Settings)}
    for key in given:
        if key not in known.values():
            close = get_close_matches(key.lower(), known, 1)
            hint = (
                f"did you mean {known[close[0]]}?" if close else f"use {', '.join(known.values())}"
            )
            raise SettingError(f"unknown setting {key!r}; {hint}")
    if given.get("C") == "inf":  # as `catdog info --json` spells it
        return given | {"C": math.inf}
    if isinstance(given.get("backbone"), Path):
        return given | {"backbone": str(given["backbone"])}
    return given


def _defaults(chosen: dict[str, Any]) -> dict[str, Any]:
    """Each feature method starts from its own config, whose C and γ suit only its own kernel."""
    features = chosen.get("features", "pixels")
    check_choice("features", features, METHODS)
    defaults = read_config("linear" if features == "pixels" else features)
    kernel = chosen.get("kernel", defaults["kernel"])
    if kernel != defaults["kernel"]:
        defaults |= {"C": 1e-4 if kernel == "linear" else 1.0, "gamma": "scale", "solver": "smo"}
    return defaults
