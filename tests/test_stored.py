"""What a release stored must open in every later one. The samples in stored/ are never remade."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import bugfool
from bugfool.auditing.record import read_audit
from bugfool.core.weights import load_tensors, save_tensors
from tests.toys import SIDE, SeesHalves, SeesLight, ToyEar

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.mark.parametrize("name", ["picture", "packed", "sound"])
def test_format_1_opens_whole(name, classifier):
    result = bugfool.load_result(STORED / name)
    assert result.record.examples == len(result.examples.patches) == 2 and len(result.history)
    assert bugfool.verify(
        STORED / name, bugfool.SoundClassifier(ToyEar()) if name == "sound" else classifier
    ).holds


@pytest.mark.parametrize("name", ["picture", "packed", "sound"])
def test_format_1_can_be_replaced(name, tmp_path):
    out, result = shutil.copytree(STORED / name, tmp_path / "out"), bugfool.load_result(STORED / "picture")
    bugfool.save_result(result, out, replace=True)
    files = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    assert files == {"result.json", *bugfool.load_result(out).record.files}


@pytest.mark.parametrize("name", ["picture", "sound"])
def test_format_2_opens_whole(name):
    result = bugfool.load_result(folder := STORED.with_name("format-2") / name)
    assert len(result.examples.untouched) == 2 and result.record.survival > 0.5
    assert [photo().size for photo in result.photos] == [(90, 60)] * 2 * (name == "picture")
    sees, hears = bugfool.ImageClassifier(SeesLight(28.5), SIDE, crop=0.9), bugfool.SoundClassifier(ToyEar())
    assert bugfool.verify(folder, sees if name == "picture" else hears).holds


@pytest.mark.parametrize("name", ["picture", "sound"])
def test_format_3_opens_whole(name):
    result = bugfool.load_result(folder := STORED.with_name("format-3") / name)
    assert result.record.format == 3 and len(result.attacked()) == result.record.examples > 0
    assert [photo().size for photo in result.photos] == [(90, 60)] * 2 * (name == "picture")
    sees, hears = bugfool.ImageClassifier(SeesLight(28.5), SIDE, crop=0.9), bugfool.SoundClassifier(ToyEar())
    assert bugfool.verify(folder, sees if name == "picture" else hears).holds


@pytest.mark.parametrize(
    ("name", "placement"),
    [
        ("format-1/picture", "optimised"),
        ("format-1/packed", "optimised"),
        ("format-2/picture", "optimised"),
        ("format-3/picture", "pepg"),
    ],
)
def test_pepg_means_pepg_only_from_format_3_and_a_saved_copy_agrees(name, placement, tmp_path):
    assert json.loads((STORED.parent / name / "result.json").read_text())["settings"]["placement"] == "pepg"
    result = bugfool.load_result(out := shutil.copytree(STORED.parent / name, tmp_path / "out"))
    bugfool.save_result(result, tmp_path / "copy")
    bugfool.save_result(copy := bugfool.load_result(tmp_path / "copy"), out, replace=True)
    assert result.record.settings["placement"] == copy.record.settings["placement"] == placement
    assert torch.equal(result.attacked(), copy.attacked())


def test_the_papers_pepg_stays_pepg(tmp_path):
    file = shutil.copytree(STORED / "picture", tmp_path / "out") / "result.json"
    file.write_text(file.read_text().replace('"method": "fast"', '"method": "paper"'))
    assert bugfool.load_result(file.parent).record.settings["placement"] == "pepg"


@pytest.mark.parametrize(("number", "conditions"), [(1, ["exact"]), (2, ["exact", "digital"])])
def test_an_audit_opens_whole(number, conditions):
    audit = read_audit(folder := STORED.with_name(f"audit-{number}"))
    assert audit.format == number and audit.worst.by_conditions == dict.fromkeys(conditions, 0.25)
    assert "4 of the 6 pictures" in audit.summary() and not audit.inconclusive
    found = bugfool.verify(folder, bugfool.ImageClassifier(SeesHalves(), 16, labels=["left", "=right <b>"]))
    assert found.holds and found.as_saved >= 4


def test_weights_of_another_kind_or_a_newer_format_are_refused(tmp_path):
    save_tensors(path := tmp_path / "a.safetensors", "judge", {"a": torch.ones(1)}, format=2)
    with pytest.raises(bugfool.InputError, match="not a generator"):
        load_tensors(path, "generator")
    with pytest.raises(bugfool.InputError, match="newer bugfool"):
        load_tensors(path, "judge")
