"""The main job on the real data, against reference values from LIBSVM."""

import json

import numpy as np
import onnxruntime
import pytest
from conftest import succeed

import catdog
from catdog.datasets.cifar import load

pytestmark = pytest.mark.usefixtures("cifar")


def test_the_data():
    training, test = load("train"), load("test")
    assert (len(training), len(test), training.y.sum(), test.y.sum()) == (10_000, 2000, 0, 0)
    assert test.y[0] == -1 and list(test.thumbnails[0, 0, :4, 0]) == [158, 159, 165, 166]


@pytest.mark.parametrize("solver", ["qp", "smo"])
@pytest.mark.parametrize(
    ("flags", "objective", "support", "bias", "right"),
    [
        ("-C 1e-4", 0.8441549, 8720, -0.04359, 1277),
        ("--kernel rbf -C 1", 6241.247, 8565, 0.14174, 1331),
        ("--kernel rbf -C 3", 12673.30, 8688, 0.18141, 1360),
    ],
)
def test_reference_values(flags, objective, support, bias, right, solver):
    report = json.loads(succeed("train", *flags.split(), "--solver", solver, "--json"))
    assert report["dual_objective"] == pytest.approx(objective, rel=1e-5)
    assert report["support_vectors"] == pytest.approx(support, abs=10)
    assert report["bias"] == pytest.approx(bias, abs=1e-3)
    assert round(2000 * report["test_accuracy"]) == pytest.approx(right, abs=2)
    assert report["kkt_violation"] <= 1e-3 and 0 <= report["duality_gap"] < 2e-4 * objective


@pytest.mark.parametrize("config", ["linear", "rbf"])
def test_every_way_to_a_score_agrees(cifar, tmp_path, config):
    succeed("train", "--config", config)
    succeed("save-model", tmp_path / "pets.npz")
    succeed("save-model", tmp_path / "pets.onnx")
    assert (tmp_path / "pets.npz").stat().st_size < 35e6
    result = catdog.evaluate(catdog.load(tmp_path / "pets.npz"))
    assert result.metrics.calibration_error <= 0.03
    line = succeed("predict", cifar / "samples" / "cat-1.png", "--json")
    assert json.loads(line)["score"] == pytest.approx(result.scores[0], abs=1e-4)
    session = onnxruntime.InferenceSession(tmp_path / "pets.onnx")
    [scores] = session.run(["score"], {"pixels": result.pictures.thumbnails})
    np.testing.assert_allclose(scores, result.scores, atol=1e-4)


def test_a_hard_margin_on_500_images():
    training = load("train")[:500]
    model = catdog.train(C=np.inf, samples=500)
    scores = np.array([each.score for each in model.predict(training.thumbnails)])
    assert (training.y * scores).min() == pytest.approx(1, abs=1e-5)


def test_patches_beat_pixels_on_2000_images():
    assert catdog.train("patches", samples=2000).metrics["test_accuracy"] > 0.74
