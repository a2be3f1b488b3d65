import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import bugfool
from bugfool.api import audit_run
from bugfool.api.listing import labelled_inputs
from bugfool.core.errors import ModelStopped
from bugfool.core.pictures import read_picture
from tests.product.commands import HALVES, block, contents, edit, rows
from tests.toys import SeesHalves, ToyEar, halves, hiss, hum


class HidesItsGradient(SeesHalves):
    def forward(self, pictures):
        return super().forward(pictures.detach()) + 0 * pictures.sum(dim=(1, 2, 3))[:, None]


class FakesItsGradient(SeesHalves):
    def forward(self, pictures):
        return super().forward(2 * pictures.detach() - pictures)


@pytest.fixture
def audit(labelled, sticker, tmp_path):
    def call(model=None, out="out", **options):
        classifier = bugfool.ImageClassifier(model or SeesHalves(), 16, labels=HALVES)
        usual = {"sizes": 6, "conditions": "exact", "disguise": sticker, "max_passes": 120}
        return bugfool.audit(classifier, labelled, tmp_path / out, **usual | options)

    return call


@pytest.fixture
def command(run, labelled, sticker, tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(HALVES))
    model = ["--model", "tests.toys:SeesHalves", "--input-size", 16, "--labels", tmp_path / "labels.txt"]
    quick = ["--sizes", 6, "--conditions", "exact", "--disguise", sticker, "--max-passes", 40]
    return lambda *arguments: run("audit", labelled, "--out", tmp_path / "out", *model, *quick, *arguments)


def test_each_picture_gets_its_outcome_and_each_example_holds_as_saved(audit, tmp_path):
    [size] = audit().sizes
    assert (size.clean_accuracy, size.untouched_accuracy, size.attacked_accuracy) == (0.75, 0.5, 0.25)
    assert size.attacked_interval == pytest.approx((0.032, 0.651), abs=1e-3)
    outcomes = {"wrong": "wrong when clean", "safe": "not fooled", "close": "untouched", "weak": "gradient"}
    for row in rows(tmp_path / "out/pictures.csv"):
        assert row["outcome"] == outcomes[row["file"].split("/")[1][:-4]] and row["class"][0] != "="
        assert bool(row["example"]) == (row["outcome"] in ("untouched", "gradient"))
        if row["example"]:
            answer = SeesHalves()(read_picture(tmp_path / "out" / row["example"])[None] / 255).argmax()
            assert answer == (row["class"] == "left")
    assert json.loads((tmp_path / "out/audit.json").read_text())["sizes"][0]["attacked_accuracy"] == 0.25
    page = (tmp_path / "out/report.html").read_text()
    assert "At most 25% of 8 pictures" in page and "upper bound" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("model", "blind"),
    [
        (HidesItsGradient(), 2),
        (FakesItsGradient(), 2),
        (lambda batch: (5 + SeesHalves()(torch.tensor(batch))).tolist(), 2),
    ],
)
def test_a_hidden_gradient_earns_nothing(audit, model, blind):
    found = audit(model, max_passes=200)
    assert (found.worst.attacked_accuracy, found.worst.fooled["query"]) == (0.25, 2)
    assert found.worst.without_gradient == blind and ("no usable gradient" in found.summary()) == bool(blind)
    # A function is audited as what it is: a model that only answers queries.
    assert ("gradient masking" in found.verdict()) == isinstance(model, torch.nn.Module)


def test_a_masked_gradient_is_conclusive_if_queries_make_up_for_it(audit, labelled):
    for file in labelled.glob("*/safe.png"):
        file.unlink()
    found = audit(FakesItsGradient(), max_passes=200)
    assert found.worst.attacked_accuracy == 0 and not found.inconclusive


def test_an_inconclusive_audit_passes_no_gate(command, run, labelled):
    assert command("--model", f"{__name__}:FakesItsGradient", "--fail-under", 0) == 5 and "masking" in run.out
    for name in ("left/pointer.png", "left/raw.cr2", "left/notes.txt"):
        (labelled / name).write_text("version 1")
    assert command("--replace", "--fail-under", 0) == 5 and "2 of 10 pictures could not be read" in run.out
    assert command("--replace") == 0


@pytest.mark.parametrize("scale", [1e-3, 1e-6, 1e3])
def test_the_scale_of_the_logits_changes_nothing(audit, scale):
    (model := SeesHalves()).linear.weight.data *= scale
    found = audit(model)
    assert (found.worst.attacked_accuracy, found.inconclusive) == (0.25, [])


@pytest.mark.parametrize("stock_answer", [[0.0, 0.0], [0.5, 0.5], [1.0, 0.0]])
def test_a_service_that_goes_on_with_a_stock_answer_is_stopped(audit, stock_answer):
    asked = []

    def service(batch):
        asked.extend(batch)
        return (
            SeesHalves()(torch.tensor(batch)).softmax(1) if len(asked) < 40 else [stock_answer] * len(batch)
        )

    with pytest.raises(ModelStopped):
        audit(service, max_passes=20)


def test_awkward_class_names_stay_whole(labelled, sticker, tmp_path):
    names = ["limit, 30", "limit, 5\r0"]
    for old, new in zip(HALVES, names, strict=True):
        (labelled / old).rename(labelled / new)
    classifier = bugfool.ImageClassifier(SeesHalves(), 16, labels=names)
    bugfool.audit(classifier, labelled, tmp_path / "out", sizes=6, disguise=sticker, max_passes=20)
    assert (
        len(rows(tmp_path / "out/pictures.csv")) == 8
        and "limit, 30<" in (tmp_path / "out/report.html").read_text()
    )


def test_a_model_that_breaks_under_attack_gets_no_figure(audit, tmp_path):
    class Overflows(SeesHalves):
        def forward(self, pictures):
            coloured = (pictures[:, 0] - pictures[:, 2])[:, None].amax(dim=(2, 3))
            return super().forward(pictures) / ((coloured < 0.1) | (coloured > 0.5))

    with pytest.raises(bugfool.InputError, match="NaN"):
        audit(Overflows())
    assert not (tmp_path / "out/audit.json").exists()


def test_a_model_that_stops_answering_passes_no_gate(command, run, tmp_path):
    assert command("--model", "tests.toys:failing_service", "--fail-under", 0) == 6 and "no answer" in run.err
    assert not (tmp_path / "out/audit.json").exists()


def test_digital_examples_must_survive(audit):
    found = audit(conditions="digital", sizes="75%", max_passes=60)
    assert (
        found.worst.attacked_accuracy <= 0.25 and found.worst.survival > 0.6 and "8 of 10" in found.summary()
    )


def test_a_defence_shows_its_cost_and_its_certificates(audit):
    size = audit(defence="patchcleanser", sizes=4, max_passes=20).worst
    assert size.undefended_accuracy == 0.75 and 0.25 == size.certified_accuracy <= size.attacked_accuracy


def test_pictures_of_the_targets_class_are_not_counted_as_safe(audit):
    found = audit(target="left")
    assert (found.inputs, found.worst.attacked_accuracy, len(found.left_out)) == (4, 0.25, 4)


@pytest.mark.parametrize(
    ("gate", "status"), [("0.25", 0), ("25%", 0), ("26", 5), (" 60 %", 5), ("nan", 2), ("120", 2)]
)
def test_the_gate(command, gate, status, tmp_path):
    assert command("--fail-under", gate, "--max-passes", 120) == status
    assert (tmp_path / "out/report.html").exists() == (status != 2)


@pytest.mark.parametrize("sizes", ["25%,50%", "25 %, 50 %", "4px 8", "4;8,"])
def test_sizes_as_people_type_them(audit, sizes):
    assert [size.amount for size in audit(sizes=sizes, max_passes=20).sizes] == [4, 8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sizes", "10%"], "is 2 px"),
        (["--sizes", "0.3"], "pixels or a percentage"),
        (["--sizes", "8,50%"], "the same number"),
        (["--max-passes", 0], "max_passes"),
        (["--target", "up"], "no class is called"),
    ],
)
def test_bad_options_are_refused(command, run, arguments, message, tmp_path):
    assert command(*arguments) == 2 and message in run.err and not (tmp_path / "out").exists()


def test_each_file_that_is_left_out_is_named(command, run, labelled, tmp_path):
    strays = ["left/broken.jpg", "left/notes.txt", "loose.png"]
    for name in [*strays, "left/.DS_Store"]:
        (labelled / name).write_text("stray")
    assert command() == 0 and json.loads((tmp_path / "out/audit.json").read_text())["inputs"] == 8
    assert all(name in run.err and name in (tmp_path / "out/report.html").read_text() for name in strays)


def test_a_folder_of_no_class_is_refused_not_dropped(command, run, labelled):
    (labelled / "left").rename(labelled / "lfet")
    assert command() == 2 and "lfet must be named after a class" in run.err


def test_imagenets_own_folders_and_linked_ones_are_read(labelled, tmp_path):
    (tmp_path / "subset").mkdir()
    (tmp_path / "subset/n02123045").symlink_to(labelled / "left")
    unnamed = [str(index) for index in range(1000)]
    assert list(labelled_inputs(tmp_path / "subset", "picture", unnamed).classes.values()) == [281] * 4
    with pytest.raises(bugfool.InputError, match="named after a class"):
        labelled_inputs(tmp_path / "subset", "picture", [f"plant {index}" for index in unnamed])


@pytest.mark.parametrize("change", ["none", "picture", "answers", "answers under a patch", "disguise"])
def test_an_audit_resumes_only_the_very_same_work(audit, labelled, change, monkeypatch, tmp_path):
    monkeypatch.setattr(audit_run, "_BATCHES_IN_A_PIECE", 1)
    monkeypatch.setattr(audit_run, "inputs_at_once", lambda _: 4)
    model, pieces, pieces_done, examine = SeesHalves(), [], [], audit_run.examine
    disguise = block(tmp_path / "disguise.png", (140, 110, 90, 255))

    def function(batch):
        colour = torch.tensor(batch[:, 0] - batch[:, 2]).amax(dim=(1, 2))[:, None]
        fragile = bool(pieces_done) * (change == "answers under a patch") * (colour > 0.1) * (colour < 0.3)
        return (5 + model(torch.tensor(batch)) * (1 - 2 * fragile)).tolist()

    def stop_halfway(done, _):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit(function, disguise=disguise, max_passes=20, progress=stop_halfway)
    assert not (tmp_path / "out/report.html").exists()
    pieces_done.append(1)
    if change == "disguise":
        block(disguise, (20, 20, 20, 255))
    if change == "picture":
        halves(1, 2).save(labelled / HALVES[1] / "safe.png")
    model.linear.weight.data *= 2 if change == "answers" else 1
    monkeypatch.setattr(audit_run, "examine", lambda *given: pieces.append(1) or examine(*given))
    audit(function, disguise=disguise, max_passes=20)
    assert len(pieces) == (1 if change == "none" else 2) and not (tmp_path / "out/.resume").exists()
    audit(function, "unbroken", disguise=disguise, max_passes=20)
    assert rows(tmp_path / "out/pictures.csv") == rows(tmp_path / "unbroken/pictures.csv")


def test_only_an_unedited_audit_is_replaced(command, run, labelled, tmp_path):
    assert command() == 0 and command() == 2 and "--replace" in run.err
    assert command("--replace", "--seed", 1) == 0
    edit(tmp_path / "out/pictures.csv", "outcome", "my notes")
    before = contents(tmp_path / "out")
    assert command("--replace") == 2 and "pictures.csv" in run.err and contents(tmp_path / "out") == before
    assert command("--out", labelled / "left/out") == 2 and "inside" in run.err


def test_a_stored_audit_opens_and_can_be_replaced(command, tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "stored/audit-1", tmp_path / "out")
    assert (
        bugfool.Audit.model_validate_json((out / "audit.json").read_bytes()).worst.attacked_accuracy == 0.25
    )
    assert command("--replace") == 0


def test_sound(run, tmp_path):
    (folder := tmp_path / "clips/0").mkdir(parents=True)
    for name, samples in {"hum": hum(), "silent": np.zeros(16000), "long": hum(seconds=2)}.items():
        soundfile.write(folder / f"{name}.wav", samples, 16000)
    soundfile.write(tmp_path / "hiss.wav", hiss(), 16000)
    options = ["--model", "tests.toys:ToyEar", "--disguise", tmp_path / "hiss.wav", "--conditions", "exact"]
    options += ["--sizes", "60 dB, 20dB", "--max-passes", 40, "--out", tmp_path / "out"]
    assert run("audit", folder.parent, *options, "--defence", "jpeg") == 2
    assert run("audit", folder.parent, *options) == 0 and "silent" in run.err and "trim it" in run.err
    faint, loud = rows(tmp_path / "out/pictures.csv")
    assert (faint["outcome"], loud["outcome"]) == ("not fooled", "gradient")
    heard = torch.from_numpy(soundfile.read(tmp_path / "out" / loud["example"], dtype="float32")[0])
    assert ToyEar()(heard[None]).argmax() == 1 and "<audio" in (tmp_path / "out/report.html").read_text()
