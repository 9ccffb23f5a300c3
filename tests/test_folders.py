import json
import shutil

import pytest
from conftest import refuse, run, succeed
from generated import write_classes

import catdog
from catdog.datasets.folders import load_training


def test_folders_as_people_keep_them(tmp_path):
    folder = write_classes(tmp_path / "pets", {"Cats": 20, "dog/2019/album": 10})
    (folder / "Cats" / "0.png").rename(folder / "Cats" / "IMG 0.JPG")
    for clutter in (".DS_Store", "Cats/._1.png", "Cats/Thumbs.db", "dog/notes.txt", "Cats/bad.jpg"):
        (folder / clutter).write_text("no picture")
    (folder / "__MACOSX").mkdir()
    result = run("train", "--data", folder, "--json")
    report = json.loads(result.stdout)
    assert report["classes"] == ["Cats", "dog"]
    assert (report["training_images"], report["test"]["images"]) == (24, 6)
    assert "bad.jpg" in result.stderr and "Skipped 1 unreadable" in result.stderr


@pytest.mark.parametrize("test_name", ["test", "Val"])
def test_a_given_test_folder_is_used_and_never_trained_on(tmp_path, test_name):
    write_classes(tmp_path / "train", {"a": 8, "b": 8})
    write_classes(tmp_path / test_name, {"A": 3, "B": 3}, first_seed=7)
    metrics = catdog.train(data=tmp_path).metrics
    assert (metrics["training_images"], metrics["test"]["images"]) == (14, 6)


def test_identical_files_stay_on_one_side(tmp_path):
    write_classes(tmp_path, {"a": 10, "b": 10})
    for path in list(tmp_path.rglob("*.png")):
        shutil.copy(path, path.with_stem(f"copy of {path.stem}"))
    training, test = load_training(tmp_path, seed=0, verbose=False)
    seen = {each.tobytes() for each in training.thumbnails}
    assert len(test) == 8 and not any(each.tobytes() in seen for each in test.thumbnails)


@pytest.mark.parametrize("config", ["linear", "rbf", "patches"])
def test_a_rare_class_is_still_found(tmp_path, config):
    write_classes(tmp_path, {"common": 100, "rare": 5})
    assert catdog.train(config, tmp_path).metrics["test"]["recall"] == {"common": 1, "rare": 1}


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"a": 5}, "two class folders"),
        ({"a": 5, "b": 5, "c": 5}, "holds 3: a, b, c"),
        ({"a": 5, "b": 0}, "class b has 0"),
        ({"a": 0, "b": 0}, "no readable pictures"),
    ],
)
def test_unusable_folders(tmp_path, counts, message):
    refuse("train", "--data", write_classes(tmp_path, counts), saying=message)


def test_evaluate_matches_classes_by_name(trained, tmp_path):
    right = write_classes(tmp_path / "right", {"cats": 4, "Dogs": 2}, first_seed=50)
    assert json.loads(succeed("evaluate", right, "--json"))["confusion"] == [[4, 0], [0, 2]]
    assert "100.00% of 6" in succeed("evaluate", right)
    swapped = write_classes(tmp_path / "swapped", {"dog": 4, "cat": 2})
    assert json.loads(succeed("evaluate", swapped, "--json"))["accuracy"] == 0
    other = write_classes(tmp_path / "other", {"cat": 1, "wolf": 1})
    refuse("evaluate", other, saying="labelled cat, wolf")


def test_a_model_of_other_classes_is_not_scored_on_cifar(tmp_path):
    succeed("train", "--data", write_classes(tmp_path, {"ants": 5, "bees": 5}))
    refuse("evaluate", saying="the classes are ants and bees")
