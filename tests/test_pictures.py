import io
import os
import struct
import sys
import zlib

import numpy as np
import pytest
from conftest import python, real
from generated import stripes
from PIL import Image, ImageCms, ImageOps

from catdog.datasets.pictures import read_picture
from catdog.errors import PictureError


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def test_every_format_sample_opens():
    paths = [path for path in real("formats").rglob("*") if path.is_file()]
    assert len(paths) > 40
    for path in paths:
        assert read_picture(path, 32).shape == (32, 32, 3)


@pytest.mark.parametrize("number", range(9))
def test_real_exif_turns(number):
    upright, turned = (real(f"formats/exif/Landscape_{each}.jpg") for each in (1, number))
    assert difference(read_picture(turned, 32), read_picture(upright, 32)) < 2


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_agree_with_pillow(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    Image.fromarray(pixels).resize((90, 60)).save(path := tmp_path / f"a.{suffix}", exif=exif)
    with path.open("rb") as file:
        expected = ImageOps.exif_transpose(Image.open(file)).convert("RGB").resize((32, 32))
    assert difference(read_picture(path, 32), expected) < 1


@pytest.mark.parametrize(
    "name",
    [
        "tbbn0g04",
        "tbbn2c16",
        "tbbn3p08",
        "tbgn2c16",
        "tbrn2c08",
        "tbwn0g16",
        "basn4a16",
        "basn6a08",
    ],
)
def test_transparency_is_white(name):
    assert (read_picture(real(f"formats/pngsuite/{name}.png"), 32)[0, 0] == 255).all()


def test_half_transparent_black_is_grey():
    assert (read_picture(Image.new("RGBA", (50, 70), (0, 0, 0, 128)), 32) == 127).all()


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_16_bits_are_scaled(tmp_path, suffix):
    grey = stripes(0, 0)[..., 0]
    Image.fromarray(grey.astype(np.uint16) * 257).save(path := tmp_path / f"deep.{suffix}")
    assert (read_picture(path, 32) == grey[..., None]).all()


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    for profile, expected in ((swapped, (0, 0, 255)), (b"nonsense", (255, 0, 0))):
        Image.new("RGB", (40, 40), "red").save(tmp_path / "red.png", icc_profile=profile)
        assert difference(read_picture(tmp_path / "red.png", 32), expected) < 1


@pytest.mark.parametrize("size", [(1, 1), (30_000, 40), (3, 5000)])
def test_any_shape_under_any_extension(tmp_path, size):
    Image.new("RGB", size, (10, 200, 30)).save(tmp_path / "a.txt", "JPEG")
    assert difference(read_picture(tmp_path / "a.txt", 32), (10, 200, 30)) < 2


def test_fast_jpeg_decoding_is_faithful(tmp_path):
    Image.fromarray(stripes(0, 0, 99)).resize((2001, 1503)).save(path := tmp_path / "big.jpg")
    with Image.open(path) as image:
        assert difference(read_picture(path, 32), image.resize((32, 32))) < 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "TIFF"])
def test_a_cut_file_is_an_error(tmp_path, kind):
    Image.fromarray(stripes(0, 0, 200)).save(buffer := io.BytesIO(), kind)
    (tmp_path / "cut").write_bytes(buffer.getvalue()[: buffer.tell() // 2])
    with pytest.raises(PictureError, match="cut: damaged"):
        read_picture(tmp_path / "cut", 32)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"hello", "not a picture"), (b"%!PS-Adobe-3.0 EPSF-3.0\n", "not a picture")],
)
def test_other_files_are_named(tmp_path, content, message):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(PictureError, match=message):
        read_picture(tmp_path / "a.png", 32)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")
def test_200_megapixels_work_and_billions_are_refused_within_2_gb(tmp_path, trained):
    Image.new("RGB", (16_320, 12_240), "red").save(tmp_path / "phone.jpg")
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    (tmp_path / "bomb.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b"x"))
    capped = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30,) * 2);"
        "from catdog.cli import main; main()"
    )
    result = python(capped, "predict", tmp_path, env=os.environ | {"OMP_NUM_THREADS": "2"})
    assert result.returncode == 1 and "phone.jpg: cat" in result.stdout
    assert result.stderr.count("\n") == 1 and "260 megapixels" in result.stderr


def test_pillows_own_limit_is_left_as_it_was(picture):
    before = Image.MAX_IMAGE_PIXELS
    read_picture(picture, 32)
    assert before == Image.MAX_IMAGE_PIXELS


def test_arrays_of_any_usual_kind():
    pixels = stripes(0, 0)
    for array in (pixels / 255, pixels.astype(int), pixels.astype(np.uint16) * 257):
        assert (read_picture(array, 32) == pixels).all()
    for array in (pixels.astype(float), pixels.transpose(2, 0, 1), pixels.ravel(), pixels * np.nan):
        with pytest.raises(PictureError):
            read_picture(array, 32)
