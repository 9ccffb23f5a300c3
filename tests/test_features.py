import json
import os
import shutil

import numpy as np
import pytest
from conftest import ROOT, real, refuse, succeed
from generated import stripes

import catdog
from catdog.features.cache import FeatureCache
from catdog.features.patches import Patches
from catdog.features.scaler import Scaler

TINY_BACKBONE = ROOT / "tests" / "fixtures" / "v1" / "backbone"
PICTURES = np.stack([stripes(seed % 2, seed) for seed in range(12)])


@pytest.fixture(scope="module")
def patches():
    return Patches.fit(PICTURES, {"seed": 0}, verbose=False)


@pytest.fixture
def pretrained():
    pytest.importorskip("transformers", reason="needs the pretrained extra")


def test_scaler_uses_the_population_deviation_and_survives_constant_columns():
    rows = np.array([[0, 7], [10, 7]], np.uint8)
    assert Scaler.fit(rows, each_column=True)(rows).tolist() == [[-1, 0], [1, 0]]


def test_patch_features_depend_on_the_picture_alone(patches):
    together = patches.transform(PICTURES)
    np.testing.assert_allclose(patches.transform(PICTURES[3:4])[0], together[3], atol=1e-4)
    mirrored = patches.transform(PICTURES[:, :, ::-1])
    np.testing.assert_allclose(mirrored[:, ::-1], together, atol=1e-4)


def test_blank_pictures_give_finite_patch_features():
    blank = np.zeros((4, 32, 32, 3), np.uint8)
    assert np.isfinite(Patches.fit(blank, {"seed": 0}, False).transform(PICTURES)).all()


def test_the_cache_resumes_and_is_never_trusted_when_damaged(patches, tmp_path, monkeypatch):
    expected, computed, transform = patches.transform(PICTURES), [], Patches.transform

    def counted(self, pictures):
        computed.append(len(pictures))
        return transform(self, pictures)

    monkeypatch.setattr(Patches, "transform", counted)
    cache = FeatureCache(tmp_path, patches)
    cache.transform(PICTURES[:5])
    cache.transform(PICTURES)
    cut, flipped, swapped, other, *_ = tmp_path.glob("*/*")
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\x7f")
    shutil.copy(other, swapped)
    np.testing.assert_allclose(cache.transform(PICTURES), expected, atol=1e-4)
    cache.transform(PICTURES)
    FeatureCache(tmp_path, Patches.fit(PICTURES, {"seed": 1}, False)).transform(PICTURES)
    assert computed == [5, 7, 3, 12]


def test_a_local_backbone_is_pinned_and_may_move(pretrained, shapes, picture, tmp_path):
    folder = shutil.copytree(TINY_BACKBONE, tmp_path / "backbone")
    flags = ("train", "--data", shapes, "--config", "dinov2", "--backbone")
    succeed(*flags, folder, "--input-size", 28)
    expected = succeed("predict", picture)
    refuse(*flags, folder, "--input-size", 30, saying="multiple of 14", status=2)
    refuse(*flags, tmp_path / "absent", saying="lacks config.json")
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    refuse("predict", picture, saying="does not hold the weights")
    assert succeed("predict", picture, "--backbone", TINY_BACKBONE) == expected
    weights.write_bytes(b"")
    refuse(*flags, folder, saying="not a whole DINOv2 model")


@pytest.mark.skipif(
    not os.environ.get("CATDOG_TEST_BACKBONE"),
    reason="fetches facebook/dinov2-small; set CATDOG_TEST_BACKBONE=1",
)
def test_the_real_backbone_tells_photos_apart_and_then_works_offline(cifar, monkeypatch):
    report = catdog.train("dinov2", _few_photos(cifar), samples=16).describe()
    assert len(report["settings"]["revision"]) == 40 and report["test_accuracy"] >= 0.75
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    again = json.loads(succeed("train", "--config", "dinov2", "--data", cifar / "few", "--json"))
    assert again["test_accuracy"] == 1


def _few_photos(parent):
    for name in ("cat", "dog"):
        (parent / "few" / name).mkdir(parents=True)
        for path in sorted(real(f"photos/{name}").iterdir())[::10][:10]:
            shutil.copy(path, parent / "few" / name)
    return parent / "few"
