import json

import numpy as np
import pytest
from conftest import succeed
from scipy.stats import binomtest
from sklearn import metrics as oracle
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

import catdog
from catdog import training
from catdog.folds import assign_folds
from catdog.metrics import measure, roc_curve
from catdog.svm.calibration import Calibration
from catdog.svm.options import Options
from catdog.svm.problem import Problem
from catdog.svm.tuning import held_out_scores, search_grid


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_grid_agrees_with_libsvm_on_the_same_folds(blobs, kernel):
    X, y = blobs
    folds = np.arange(len(y)) % 5
    trials = search_grid(X, y.astype(float), np.ones(len(y)), folds, Options(kernel))
    assert len(trials) == (5 if kernel == "linear" else 9)
    for trial in trials:
        libsvm = SVC(kernel=kernel, C=trial.C, gamma=trial.gamma or 1)
        predicted = cross_val_predict(libsvm, X, y, cv=PredefinedSplit(folds))
        assert trial.accuracy == pytest.approx(np.mean(predicted == y), abs=0.011)


def test_calibration_scores_owe_nothing_to_their_own_rows(blobs):
    X, y = blobs
    folds = np.arange(len(y)) % 5
    problem = Problem(X, y.astype(float), Options("rbf", gamma=2), verbose=False)
    full = problem.solve(np.full(len(y), 10.0))
    libsvm = SVC(C=10, gamma=2)
    expected = cross_val_predict(
        libsvm, X, y, cv=PredefinedSplit(folds), method="decision_function"
    )
    assert np.abs(held_out_scores(problem, full, folds) - expected).mean() < 0.02
    assert np.abs(full.scores - expected).mean() > 0.5


def test_folds_are_stratified_and_keep_groups_whole():
    groups = np.arange(200) // 2
    y = np.where(groups < 20, -1, 1)
    folds = assign_folds(y, groups, 5, seed=1)
    assert (folds[::2] == folds[1::2]).all()
    assert list(np.bincount(folds[y < 0])) == [8] * 5


def test_a_mirror_image_shares_its_originals_fold(shapes, monkeypatch):
    seen = []

    def spy(table, y, weights, folds, *rest):
        seen.append(folds)
        return search_grid(table, y, weights, folds, *rest)

    monkeypatch.setattr(training, "search_grid", spy)
    model = catdog.train("patches", shapes, tune=True)
    assert len(seen[0]) == 2 * model.metrics["training_images"]
    assert (seen[0][::2] == seen[0][1::2]).all()


def test_tune_prints_the_grid_and_trains_with_the_best(shapes):
    output = succeed("train", "--data", shapes, "--config", "rbf", "--tune")
    assert output.count("gamma ") == 4 and output.count("*") == 2
    info = json.loads(succeed("info", "--json"))
    best = max(trial["accuracy"] for trial in info["tuning"])
    chosen = {key: info["settings"][key] for key in ("C", "gamma")}
    assert chosen | {"accuracy": best} in info["tuning"]


def test_calibration_recovers_a_known_slope():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=50_000)
    y = np.where(rng.random(len(scores)) < 1 / (1 + np.exp(-2 * scores)), 1, -1)
    assert Calibration.fit(scores, y) == Calibration(pytest.approx(2, rel=0.03), 1)
    assert measure(scores, y, ("a", "b"), Calibration(2)).calibration_error < 0.01
    assert measure(scores, y, ("a", "b"), Calibration(8)).calibration_error > 0.1


@pytest.mark.parametrize("sign", [1, -1, 0])
def test_probability_never_contradicts_the_label(sign):
    scores = np.array([-2.0, -0.1, 0.3, 1])
    probabilities = Calibration.fit(sign * scores, np.sign(scores))(scores)
    assert (probabilities >= 0.5).all() and (probabilities < 0.999).all()


def test_metrics_agree_with_scikit_learn_and_scipy(blobs):
    scores, y = blobs[0][:, 0].round(1), blobs[1]
    predicted = np.where(scores > 0, 1, -1)
    ours = measure(scores, y, ("a", "b"), Calibration(1))
    precision, recall, *_ = oracle.precision_recall_fscore_support(y, predicted)
    assert list(ours.precision.values()) == pytest.approx(precision)
    assert list(ours.recall.values()) == pytest.approx(recall)
    assert ours.confusion == oracle.confusion_matrix(y, predicted).tolist()
    wilson = binomtest(int((predicted == y).sum()), len(y)).proportion_ci(method="wilson")
    assert ours.interval == pytest.approx(tuple(wilson))
    false, true = roc_curve(scores, y)
    assert np.trapezoid(true, false) == pytest.approx(oracle.roc_auc_score(y, scores))
