"""Turn a file, a Pillow image or an array into the small RGB square that a person would see."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from catdog.errors import PictureError
from catdog.parallel import Shared

Picture = str | os.PathLike[str] | Image.Image | np.ndarray

MAX_PIXELS = 260_000_000
# Listed, because Pillow would otherwise also hand PostScript files to Ghostscript.
COMMON_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM")
OTHER_FORMATS = ("WEBP", "TIFF", "HEIF", "AVIF", "JPEG2000", "ICO", "PSD", "TGA")
# A JPEG decodes several times faster at 1/2, 1/4 or 1/8 size. With this many pixels left for
# each one wanted, the result is within about one grey level of a full decode.
JPEG_OVERSAMPLING = 5
EXIF_ORIENTATION, TIFF_BITS_PER_SAMPLE = 0x0112, 0x0102
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class NotAPictureError(PictureError):
    """The file is in no picture format at all, as opposed to a damaged picture."""


def read_picture(picture: Picture, size: int) -> np.ndarray:
    """The whole picture, upright, on white and in sRGB, squeezed to (size, size, 3) uint8."""
    if isinstance(picture, np.ndarray):
        if picture.shape == (size, size, 3) and picture.dtype == np.uint8:
            return picture
        picture = _from_array(picture)
    if not isinstance(picture, Image.Image | str | os.PathLike):
        kind = type(picture).__name__
        raise PictureError(f"a {kind} is not a picture; give a path, a Pillow image or an array")
    name = "image" if isinstance(picture, Image.Image) else os.fspath(picture)
    with _pillow_settings, _explained(name):
        if isinstance(picture, Image.Image):
            return _render(picture, size)
        with open(picture, "rb") as file, _identify(file) as image:
            least = size * JPEG_OVERSAMPLING
            draft = image.draft(None, (least, least)) if image.format in ("JPEG", "MPO") else None
            return _render(image, size, draft[1] if draft else None)


@Shared
@contextmanager
def _pillow_settings() -> Iterator[None]:
    """Pillow's own limit refuses a 200-megapixel photo. It refuses at twice MAX_IMAGE_PIXELS."""
    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = usual


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        problem = "empty file" if os.path.getsize(name) == 0 else "not a picture in a known format"
        raise NotAPictureError(f"{name}: {problem}; use JPEG, PNG, HEIC or the like") from error
    except (Image.DecompressionBombError, MemoryError) as error:
        raise PictureError(
            f"{name}: too large (the limit is {MAX_PIXELS // 10**6} megapixels, memory "
            "permitting); scale it down"
        ) from error
    except Exception as error:  # decoders raise many types: OSError, SyntaxError, EOFError...
        if isinstance(error, OSError) and error.strerror:
            raise PictureError(f"{name}: {error.strerror}; check the path") from error
        cause = " ".join(str(error).split())
        raise PictureError(f"{name}: damaged picture ({cause}); copy or export it again") from error


def _identify(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=COMMON_FORMATS)
    except UnidentifiedImageError:
        # Loading these plug-ins would add half to the start-up time of every prediction.
        from pillow_heif import register_heif_opener

        register_heif_opener()
        return Image.open(file, formats=OTHER_FORMATS)


def _render(
    image: Image.Image, size: int, box: tuple[float, float, float, float] | None = None
) -> np.ndarray:
    """Shrink first: turning, colour management and the white ground then cost next to nothing."""
    _match_transparency_to_depth(image)
    image.load()
    # DINOv2 recognises enlarged CIFAR images a little better with the sharper filter.
    resample = Image.Resampling.LANCZOS if max(image.size) < size else Image.Resampling.BICUBIC
    small = _to_8_bits(image).resize((size, size), resample, box, reducing_gap=3)
    opacity = small.getchannel("A") if small.mode == "RGBA" else None
    small = _to_srgb(small, image.info.get("icc_profile"))
    if opacity:
        small = Image.composite(small, Image.new("RGB", small.size, "white"), opacity)
    if (turn := _orientation(image)) is not None:
        small = small.transpose(turn)
    return np.asarray(small)


def _match_transparency_to_depth(image: Image.Image) -> None:
    """Pillow rescales these PNGs' pixels to 8 bits, but not their transparent colour."""
    colour = image.info.get("transparency")
    if image.format == "PNG" and colour is not None and (tiles := getattr(image, "tile", None)):
        layout = tiles[0].args
        if layout == "RGB;16B":
            image.info["transparency"] = tuple(value >> 8 for value in colour)
        elif layout in ("L;2", "L;4") and colour <= (top := 2 ** int(layout[-1]) - 1):
            image.info["transparency"] = colour * 255 // top


def _to_8_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # deep grey, which Pillow's convert() would clip
        values = np.asarray(image)
        if image.mode == "F":
            white = 1 if np.nanmax(values) <= 1 else 255
        else:
            bits = getattr(image, "tag_v2", {}).get(TIFF_BITS_PER_SAMPLE)
            white = 4095 if bits == (12,) else 65535
        grey = np.nan_to_num(np.multiply(values, 255 / white, dtype=np.float32), copy=False)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        return Image.fromarray(grey.clip(0, 255, grey).round(out=grey).astype(np.uint8))
    if image.has_transparency_data:
        return image if image.mode == "RGBA" else image.convert("RGBA")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode == "RGBA":
        image = image.convert("RGB")
    transform = _colour_transform(profile, image.mode) if profile else None
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(maxsize=16)
def _colour_transform(profile: bytes, mode: str) -> Any:
    from PIL import ImageCms

    try:
        source, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        # Without its one-pixel cache, a transform can serve several threads.
        return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, TypeError, ImageCms.PyCMSError):
        return None  # viewers, too, ignore a profile that is broken or made for another mode


def _orientation(image: Image.Image) -> Image.Transpose | None:
    try:
        return UPRIGHT.get(image.getexif().get(EXIF_ORIENTATION, 1))
    except Exception:  # broken metadata does not make the picture unreadable
        return None


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.size == 0 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise PictureError(
            f"an array of shape {array.shape} is not a picture; give (height, width) or "
            "(height, width, 3 or 4)"
        )
    white = 1 if array.dtype.kind in "bf" else 65535 if array.dtype == np.uint16 else 255
    if array.dtype.kind not in "biuf" or not 0 <= array.min() <= array.max() <= white:
        raise PictureError(
            f"a {array.dtype} picture must hold values from 0 to {white}; rescale it"
        )
    if array.dtype != np.uint8:
        array = np.rint(array * np.float32(255 / white)).astype(np.uint8)
    return Image.fromarray(array)
