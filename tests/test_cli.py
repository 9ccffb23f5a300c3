import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import command, python, refuse, run, succeed
from PIL import Image

import catdog
from catdog import extras
from catdog.svm import decomposition

posix_names = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names")


@pytest.mark.parametrize(
    ("arguments", "first"),
    [
        ("train", "download"),
        ("predict a.png", "train"),
        ("save-model a.npz", "train"),
        ("info", "train"),
        ("evaluate", "train"),
    ],
)
def test_too_early(arguments, first):
    refuse(*arguments.split(), saying=f"`catdog {first}`")


def test_the_same_command_gives_the_same_file(trained, shapes):
    before = trained.read_bytes()
    result = run("train", "--data", shapes)
    assert trained.read_bytes() == before
    assert "--config patches" in result.stderr.splitlines()[-1]
    assert result.stdout == succeed("info")


def test_a_failed_solve_replaces_no_model(trained, shapes, monkeypatch):
    before = trained.read_bytes()
    monkeypatch.setattr(decomposition, "solve_qp", lambda block, *rest: block.alpha)
    refuse("train", "--data", shapes, "-C", 1, saying="stalled")
    assert trained.read_bytes() == before


def test_unreadable_files_do_not_stop_the_others(trained, picture, tmp_path):
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "empty").mkdir()
    bad = [tmp_path / name for name in ("text.png", "absent.png", "empty")]
    result = run("predict", *bad, picture, "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout).keys() == {"path", "label", "score", "probability"}
    for path, line in zip(bad, result.stderr.splitlines(), strict=True):
        assert line.startswith(f"Error: {path}: ")


@posix_names
def test_awkward_names_links_and_pipes(trained, picture, tmp_path):
    names = ["a b.png", "café.png", "猫.png", "line\nbreak\x1b[2J.png", os.fsdecode(b"\xff.png")]
    for name in names:
        shutil.copy(picture, tmp_path / name)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to("self")
    os.mkfifo(tmp_path / "pipe.png")
    lines = succeed("predict", tmp_path, "--json").splitlines()
    assert {json.loads(line)["path"] for line in lines} == {str(tmp_path / each) for each in names}
    plain = succeed("predict", tmp_path)
    assert plain.count("\n") == 5 and "\x1b" not in plain and "猫" in plain
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert subprocess.check_output(command("predict", tmp_path), env=narrow).count(b"\n") == 5


@posix_names
def test_output_piped_into_head(trained, picture):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("predict", *[picture] * 3000), **pipes) as process:
        assert b": cat" in process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


def test_csv_is_safe_in_a_spreadsheet(trained, picture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1.png", "@SUM(1).png", "a;=1,é.png"]
    for name in names:
        shutil.copy(picture, name)
    succeed("predict", *names, "--csv", "out.csv")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["path"] for row in rows] == ["'=1+1.png", "'@SUM(1).png", "a;=1,é.png"]
    assert float(rows[0]["score"]) < 0
    refuse("predict", "--csv", *names, saying="already exists")
    assert succeed("predict", picture, "--csv", "-").startswith('"path"')


def test_python_takes_paths_images_and_arrays(trained, picture):
    model = catdog.load(trained)
    with Image.open(picture) as image:
        array = np.asarray(image)
        forms = [picture, str(picture), image, array, array[None], [array], iter([image])]
        scores = [prediction.score for form in forms for prediction in model.predict(form)]
    assert scores == [json.loads(succeed("predict", picture, "--json"))["score"]] * len(forms)
    assert len(model.predict(picture.parent)) == 30 and model.predict([]) == []
    with pytest.raises(catdog.CatdogError, match="not a picture"):
        model.predict(5)


def test_commands_import_only_what_they_need(trained, picture, shapes):
    code = (
        "import sys; from catdog.cli import main; main(standalone_mode=False);"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    heavy = {"sklearn", "torch", "matplotlib", "jinja2", "onnx", "requests", "pillow_heif"}
    training = set(python(code, "train", "--data", shapes).stdout.split())
    assert "cvxopt" in training and not heavy & training
    predicting = set(python(code, "predict", picture).stdout.split())
    assert "numpy" in predicting and not (heavy | {"scipy", "cvxopt", "tqdm"}) & predicting


def test_a_missing_extra_gives_the_install_command(trained, shapes, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    refuse("train", "--data", shapes, "--config", "dinov2", saying='pip install ".[pretrained]"')
    refuse("save-model", tmp_path / "a.onnx", saying='pip install ".[onnx]"')
    refuse("demo", saying='pip install ".[plot]"')
