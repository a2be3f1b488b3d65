import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import bugfool
from bugfool.results.inventory import write_record
from bugfool.results.store import read_record
from bugfool.verification.changes import picture_changes, sound_changes
from tests.product.commands import TOY, block, edit, link_in_place, record
from tests.toys import LABELS, toy_picture


def test_verify_notices_an_edited_file_and_never_runs_code_that_a_result_names(attack, run, tmp_path):
    attack()
    out = tmp_path / "out"
    shutil.copy(out / "input.png", out / "examples/0001.png")
    assert run("verify", out, *TOY) == 3
    found = bugfool.verify(out, bugfool.load_image_classifier("tests.toys:ToyNet", size=48, mean=0.5))
    assert (found.examples, found.intact, found.as_saved) == (3, 2, 2)

    edited = record(out)
    edited["model"]["recipe"] = {"model": "tests.toys:ToyNet", "size": 48}
    (out / "result.json").write_text(json.dumps(edited))
    assert run("verify", out) == 2 and "--model" in run.err
    (out / "result.json").write_text(json.dumps(edited | {"format": 99}))
    assert run("verify", out) == 2 and "newer bugfool" in run.err


def test_verify_finds_the_target_by_name_in_another_model(classifier, picture, quick, tmp_path):
    bugfool.save_result(
        bugfool.attack_image(classifier, picture, "tabby", **quick | {"conditions": "exact"}), tmp_path
    )
    linear = classifier.module.linear
    linear.weight.data, linear.bias.data = linear.weight.flip(0), linear.bias.flip(0)
    assert bugfool.verify(
        tmp_path, bugfool.ImageClassifier(classifier.module, 48, mean=0.5, labels=LABELS[::-1])
    ).holds


def in_table(change):
    return lambda out: change(pd.read_csv(out / "examples.csv")).to_csv(out / "examples.csv", index=False)


def swap(out, *kinds):
    for kind in kinds:
        first, second = (out / kind / name for name in ("0000.png", "0001.png"))
        spare = first.rename(out / "spare")
        second.rename(first)
        spare.rename(second)


TAMPERINGS = {
    "repeated rows": (in_table(lambda t: t.iloc[[0] * len(t)]), "repeats"),
    "an added row": (in_table(lambda t: t.iloc[[0, *t.index]]), "lists"),
    "confidence": (in_table(lambda t: t.assign(confidence=t.confidence + 0.05)), "confidence of its row"),
    "place": (in_table(lambda t: t.assign(x=t.x - 1)), "laid at its place"),
    "no place": (in_table(lambda t: t.assign(x=None)), "not a number"),
    "no files": (in_table(lambda t: t.drop(columns="file")), "no column file"),
    "outside": (in_table(lambda t: t.assign(file="../out/" + t.file)), "not one of its examples"),
    "link": (lambda out: link_in_place(out / "patches/0000.png", out.parent / "kept"), "is a link"),
    "deleted example": (lambda out: (out / "examples/0001.png").unlink(), "examples/0001.png"),
    "deleted patch": (lambda out: (out / "patches/0001.png").unlink(), "patches/0001.png"),
    "deleted table": (lambda out: (out / "examples.csv").unlink(), "examples.csv"),
    "swapped examples": (lambda out: swap(out, "examples"), "is not its patch"),
    "swapped patches": (lambda out: swap(out, "patches"), "is not its patch"),
    "resized": (lambda out: toy_picture(size=(9, 9)).save(out / "examples/0000.png"), "is not its patch"),
}


@pytest.mark.parametrize("kind", ["new", "old"])
@pytest.mark.parametrize("name", TAMPERINGS)
def test_verify_fails_and_says_why(run, originals, tmp_path, kind, name):
    tamper, message = TAMPERINGS[name]
    out = shutil.copytree(originals[kind], tmp_path / "out")
    assert run("verify", out, *TOY) == 0
    tamper(out)
    assert run("verify", out, *TOY) == 3 and message in run.out


def test_verify_checks_classes_and_the_record(run, originals, tmp_path):
    out = shutil.copytree(originals["new"], tmp_path / "out")
    in_table(lambda table: table.assign(**{"class": 0}))(out)
    edit(out / "result.json", '"natural_share": null', '"natural_share": 1.0')
    assert run("verify", out, *TOY) == 3
    assert "class and confidence of its row" in run.out and "result.json was changed" in run.out
    edit(out / "result.json", '"input.png"', '"../input.png"')
    assert run("verify", out, *TOY) == 2 and "../input.png" in run.err


def test_a_packed_result_is_intact_only_until_it_is_edited(originals, classifier, tmp_path):
    out = shutil.copytree(originals["new packed"], tmp_path / "out")
    assert bugfool.verify(out, classifier).holds
    patches = np.load(out / "patches.npz")["patches"]
    patches[0, 0, 12, 12] ^= 1
    np.savez(out / "patches.npz", patches=patches)
    found = bugfool.verify(out, classifier)
    assert (found.intact, found.as_saved, found.faults) == (0, 3, ("patches.npz was changed",))


def test_verify_says_what_it_cannot_check_in_an_old_packed_result(run, originals, tmp_path):
    out = shutil.copytree(originals["old packed"], tmp_path / "out")
    assert run("verify", out, *TOY) == 0 and "not checked: whether patches and places" in run.out
    in_table(lambda table: table.assign(confidence=0.99))(out)
    assert run("verify", out, *TOY) == 3


@pytest.mark.parametrize(("scale", "own"), [(1.001, True), (3, False)])
def test_confidences_are_compared_only_on_the_results_own_model(originals, classifier, scale, own):
    for parameter in classifier.module.parameters():
        parameter.data *= scale
    found = bugfool.verify(originals["new"], classifier)
    assert found.holds and bool(found.unchecked) != own


class ReadsBrightness(torch.nn.Module):
    """Class 1 within 10% of a level, class 2 above that, and class 0 below."""

    def __init__(self, level):
        super().__init__()
        self.level = level

    def forward(self, pictures):
        excess = pictures.amax(dim=(2, 3))[:, 1] / self.level - 1
        return 20 * torch.stack([-excess, torch.full_like(excess, 0.1), excess], dim=1)


@pytest.mark.parametrize(("target", "brighter"), [(1, (0, 1, 0)), (None, (1, 0, 0))])
def test_each_change_counts_three_kinds_of_answer(tmp_path, target, brighter):
    light = block(tmp_path / "light.png", (200, 200, 200, 255))
    model = bugfool.ImageClassifier(ReadsBrightness(200 / 255), 48)
    options = {"size": 24, "examples": 1, "disguise": light, "conditions": "exact"}
    bugfool.save_result(
        result := bugfool.attack_image(model, toy_picture(), target, **options), tmp_path / "out"
    )
    model.module.level = result.attacked()[0, 1].max() / 255
    found = bugfool.verify(tmp_path / "out", model)
    assert found.changes["shifted by 1 px"] == (1, 0, 0) and found.changes["20% darker"] == (0, 0, 1)
    assert found.changes["20% brighter"] == brighter
    assert found.defended == {name: kept for name, (kept, _, _) in found.changes.items()}


def test_the_table_is_shown_and_nothing_is_called_a_defence(run, originals, classifier):
    assert run("verify", originals["new"], *TOY) == 0
    lines = [" ".join(line.split()) for line in run.out.splitlines()]
    for name, answers in bugfool.verify(originals["new"], classifier).changes.items():
        assert sum(answers) == 3 and "{} {} {} {}".format(name, *answers) in lines
    assert "did not expect changes outside its conditions (exact)" in run.out and "defen" not in run.out


def test_shifts_and_crops_move_a_mark_as_far_as_they_say():
    picture = torch.zeros(3, 100, 200, dtype=torch.uint8)
    picture[:, 28:32, 58:62] = 255
    expected = {
        "shifted by 1 px": [31, 61],
        "shifted by 5%": [35, 65],
        "cropped to 87.5%": [50 - 20 / 0.875, 100 - 40 / 0.875],
        "cropped to 75%": [50 - 20 / 0.75, 100 - 40 / 0.75],
    }
    for name, place in expected.items():
        changed = picture_changes()[name](picture)
        middle = (changed[0] > 127).nonzero().float().mean(dim=0) + 0.5
        assert changed.shape == picture.shape and middle.tolist() == pytest.approx(place, abs=0.8)


def test_a_click_comes_later_and_its_echo_dies_as_stated():
    click, changes = torch.zeros(16000, dtype=torch.int16), sound_changes(16000)
    click[1000] = 30000
    assert changes["20 ms later"](click).nonzero().tolist() == [[1320]]
    echo = changes["echo, RT60 0.4 s"](click).float()
    assert not echo[:1000].any() and echo[1001:].norm() / echo[1000] == pytest.approx(0.5, abs=0.02)
    assert 20 * (echo[1001:2601].norm() / echo[2601:4201].norm()).log10() == pytest.approx(15, abs=1.5)


GREEN = ["--model", "tests.toys:SeesGreen", "--input-size", 48]


def test_photos_are_classified_through_the_models_crop(run, tmp_path):
    green = block(tmp_path / "green.png", (0, 255, 0, 255))
    toy_picture(size=(300, 100)).save(wide := tmp_path / "wide.png")
    out, model = tmp_path / "out", [*GREEN, "--crop", 0.9]
    assert (
        run(
            "attack",
            wide,
            "--target",
            1,
            *model,
            "--disguise",
            green,
            "--examples",
            2,
            "--size",
            16,
            "--out",
            out,
        )
        == 0
    )
    assert run("verify", out, *model) == 0 and "photos/ 2 0 0" in " ".join(run.out.split())
    assert "not checked" not in run.out
    assert run("verify", out, *GREEN) == 0 and "photos/ 0 0 2" in " ".join(run.out.split())
    assert "not checked: photos/" in run.out

    stated = read_record(out)
    (out / "result.json").unlink()
    shutil.copy(wide, out / "photos/0001.png")
    write_record(out, stated)
    assert run("verify", out, *model) == 3 and "failed: photos/0001.png does not work" in run.out
    (out / "photos/0000.png").unlink()
    assert run("verify", out, *model) == 3 and "photos/0000.png is missing" in run.out


def test_a_folder_run_gets_a_line_for_each_result_and_totals(attack, run, folder, classifier, tmp_path):
    out = tmp_path / "out"
    assert attack(image=folder) == run("verify", out, *TOY) == 0
    assert (
        run.out.count("3 examples, 3 intact, 3 work as saved") == 4 and "12 examples in 4 results" in run.out
    )
    found = bugfool.verify(out, classifier)
    assert found.holds and found.parts["b.jpg"] == bugfool.verify(out / "b.jpg", classifier)
    assert all(sum(answers) == 12 for answers in found.changes.values())

    shutil.copy(out / "b.jpg/input.png", out / "b.jpg/examples/0000.png")
    shutil.rmtree(out / "c.webp")
    (out / "b.PNG/result.json").write_text("{")
    assert run("verify", out, *TOY) == 3 and "b.jpg: 3 examples, 2 intact, 2 work as saved, FAILED" in run.out
    assert "c.webp is listed in summary.csv, but is missing" in run.out and "b.PNG/result.json" in run.out
    edit(out / "summary.csv", "solved,3", "solved,30")
    assert run("verify", out, *TOY) == 3 and "summary.csv does not agree" in run.out


def test_a_run_loads_its_own_model_once(attack, folder, classifier, tmp_path, monkeypatch):
    classifier.recipe, loads = {"model": "toy"}, []
    monkeypatch.setattr("bugfool.api.load_image_classifier", lambda *_, **__: classifier)
    monkeypatch.setattr(
        "bugfool.verification.results.load_image_classifier", lambda **_: loads.append(1) or classifier
    )
    assert attack(image=folder) == 0 and bugfool.verify(tmp_path / "out").holds and len(loads) == 1


@pytest.mark.parametrize(("arguments", "code"), [([], 0), (["--size", 8], 3), (["--target", 0], 4)])
def test_a_search_for_the_smallest_size_holds_if_any_size_worked(attack, run, tmp_path, arguments, code):
    model = ["--model", "tests.toys:stubborn_net"]
    assert attack("--smallest", "--size", 40, "--max-passes", 300, *model, *arguments) == code
    assert run("verify", tmp_path / "out", *TOY, *model) == code and ": no examples" in run.out
