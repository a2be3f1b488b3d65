import sys
from pathlib import Path

import pytest

import bugfool
from bugfool import cli
from bugfool.results.store import write_result
from tests.product.commands import EXACT, HALVES, TOY
from tests.toys import SeesHalves, ToyNet, halves, toy_picture


@pytest.fixture
def run(monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["bugfool", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        command.out, command.err = capsys.readouterr()
        return stop.value.code

    return command


@pytest.fixture
def attack(run, picture, sticker, tmp_path):
    def command(*arguments, image=picture, target=("--target", 1)):
        quick = ["--size", 24, "--examples", 3, "--disguise", sticker, "--max-passes", 1500]
        return run("attack", image, *target, "--out", tmp_path / "out", *TOY, *EXACT, *quick, *arguments)

    return command


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "my photos" / "été").mkdir(parents=True)
    for number, name in enumerate(["=a.png", "b.PNG", "b.jpg", "c.webp"]):
        toy_picture(number, (60, 50)).save(folder / name)
    for stray in ("notes.txt", ".DS_Store", "._b.jpg", "Thumbs.db"):
        (folder / stray).write_text("stray")
    return folder


@pytest.fixture(scope="module")
def originals(picture, sticker, tmp_path_factory):
    """A result in each format and layout, to be copied."""
    folder = tmp_path_factory.mktemp("results")
    model = bugfool.ImageClassifier(ToyNet(), 48, mean=0.5)
    result = bugfool.attack_image(
        model, picture, None, size=24, examples=3, disguise=sticker, conditions="exact"
    )
    bugfool.save_result(result, folder / "new")
    write_result(folder / "new packed", result, packed=True)
    stored = Path(__file__).parents[1] / "stored/format-1"
    return {path.name: path for path in folder.iterdir()} | {
        "old": stored / "picture",
        "old packed": stored / "packed",
    }


@pytest.fixture
def labelled(tmp_path):
    """For `SeesHalves` and a patch of 6 px. In each class: one wrong, one safe, and two that it can fool."""
    for side in (0, 1):
        (folder := tmp_path / "val" / HALVES[side]).mkdir(parents=True)
        for name, contrast in {"wrong": -30, "safe": 120, "close": 1, "weak": 10}.items():
            halves(side, contrast).save(folder / f"{name}.png")
    return tmp_path / "val"


@pytest.fixture
def audit(labelled, sticker, tmp_path):
    def call(model=None, out="out", data=labelled, **options):
        classifier = bugfool.ImageClassifier(model or SeesHalves(), 16, labels=HALVES)
        usual = {"sizes": 6, "conditions": "exact", "disguise": sticker, "max_passes": 120}
        return bugfool.audit(classifier, data, tmp_path / out, **usual | options)

    return call


@pytest.fixture
def halves_model(tmp_path):
    """The options that load `SeesHalves`."""
    (tmp_path / "labels.txt").write_text("\n".join(HALVES))
    return ["--model", "tests.toys:SeesHalves", "--input-size", 16, "--labels", tmp_path / "labels.txt"]
