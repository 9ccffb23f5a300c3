import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from conftest import refuse, succeed
from PIL import Image

import catdog
from catdog import modelfile

FIXTURES = Path(__file__).parent / "fixtures" / "v1"
SCORES = json.loads((FIXTURES / "scores.json").read_text())


@pytest.mark.parametrize("name", SCORES)
def test_released_models_give_the_same_scores(name):
    backbone = None
    if name == "dinov2":
        pytest.importorskip("transformers", reason="needs the pretrained extra")
        backbone = FIXTURES / "backbone"
    model = catdog.load(FIXTURES / f"{name}.npz", backbone)
    scores = [each.score for each in model.predict(FIXTURES / "pictures")]
    assert scores == pytest.approx(SCORES[name], abs=1e-3)
    assert "Test accuracy" in succeed("info", FIXTURES / f"{name}.npz")


@pytest.mark.parametrize("seed", range(30))
def test_damage_anywhere_is_refused_or_harmless(trained, picture, seed):
    expected, content = catdog.load().predict(picture), bytearray(trained.read_bytes())
    rng = np.random.default_rng(seed)
    content[rng.choice([1, -1]) * int(len(content) ** rng.random())] ^= 1 << rng.integers(8)
    trained.write_bytes(content)
    try:
        assert catdog.load().predict(picture) == expected  # zip ignores some of its own bytes
    except catdog.CatdogError as error:
        assert str(trained) in str(error)


def test_cut_short(trained):
    trained.write_bytes(trained.read_bytes()[:9000])
    refuse("info", saying="model.npz is damaged")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"weights": np.zeros(3072)}, "altered"), ({"format_version": 2}, "newer format version 2")],
)
def test_edited(trained, change, message):
    with np.load(trained) as archive:
        arrays = dict(archive)
    np.savez(trained, **arrays | change)
    refuse("info", saying=message)


def test_other_files(tmp_path, picture):
    np.savez(tmp_path / "other.npz", x=[1])
    refuse("info", tmp_path / "other.npz", saying="other.npz is not a catdog model")
    refuse("info", picture, saying="is not a catdog model")
    refuse("info", tmp_path / "absent.npz", saying="No such file")


@pytest.mark.parametrize("fixture", ["linear", "rbf", "patches"])
def test_shapes_that_disagree(tmp_path, fixture):
    header, arrays = modelfile.read(FIXTURES / f"{fixture}.npz")
    del arrays["format_version"], arrays["catdog_header"], arrays["convergence"]
    for name in (name for name, array in arrays.items() if array.size > 1):
        with (tmp_path / "odd.npz").open("wb") as file:
            changed = {name: arrays[name][:-1], "convergence": np.ones(1)}
            modelfile.write(file, header, arrays | changed)
        refuse("info", tmp_path / "odd.npz", saying="do not fit together")


def test_a_model_runs_no_code(trained, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(trained, format_version=1, catdog_header=np.array([Trap()]))
    refuse("info", saying="damaged")
    assert not (tmp_path / "ran").exists()


def test_a_saved_model_holds_no_private_pictures_or_paths(trained, shapes, tmp_path):
    succeed("save-model", tmp_path / "shared.npz")
    succeed("save-model", tmp_path / "full.npz", "--with-pictures")
    thumbnail = catdog.load(tmp_path / "full.npz").nearest_pictures[0].tobytes()
    content = (tmp_path / "shared.npz").read_bytes()
    assert thumbnail not in content and shapes.parent.name.encode() not in content


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_onnx_gives_the_same_answers(shapes, tmp_path, kernel):
    model = catdog.train(data=shapes, kernel=kernel)
    model.save(tmp_path / "pets.onnx")
    pixels = np.stack([np.asarray(Image.open(path)) for path in shapes.rglob("*.png")])
    outputs = onnxruntime.InferenceSession(tmp_path / "pets.onnx").run(None, {"pixels": pixels})
    expected = [(each.score, each.probability) for each in model.predict(pixels)]
    np.testing.assert_allclose(np.transpose(outputs), expected, atol=1e-4)


def test_onnx_refuses_other_features(tmp_path):
    path = tmp_path / "pets.onnx"
    refuse("save-model", path, "--model", FIXTURES / "patches.npz", saying="only pixel models")
    assert not list(tmp_path.iterdir())
