import html
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import IterableDataset, TensorDataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import Compose, Normalize, ToTensor

import bugfool
from bugfool.api.listing import labelled_inputs
from bugfool.attack.trend import Trend
from bugfool.auditing.sources import Source, stratified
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


class SeesColour(SeesHalves):
    """Any colour turns its answer, but only in a picture that has not been compressed or moved."""

    def forward(self, pictures):
        chequer = (-1.0) ** (torch.arange(16) + torch.arange(16)[:, None])
        fine = ((pictures[:, 0] - pictures[:, 2]) * chequer).sum(dim=(1, 2))
        return super().forward(pictures) + 3 * fine[:, None] * torch.tensor([1, -1])


@pytest.fixture
def command(run, labelled, halves_model, sticker, tmp_path):
    quick = ["--sizes", 6, "--conditions", "exact", "--disguise", sticker, "--max-passes", 40]
    return lambda *more: run("audit", labelled, "--out", tmp_path / "out", *halves_model, *quick, *more)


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
    assert "fooled the model on 4 of the 6 pictures that it normally gets right." in page
    assert "upper bound" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("kept", "target", "words"),
    [
        (["close", "weak"], None, "fooled the model on all 2 pictures that"),
        (["weak"], None, "fooled the model on the one picture that"),
        (["safe"], None, "did not fool the model on the one picture that"),
        (["safe", "weak"], 1, 'made the model answer "=right <b>" for 1 of the 2 pictures that'),
    ],
)
def test_the_verdict_is_a_plain_sentence(audit, labelled, kept, target, words):
    for file in labelled.glob("*/*"):
        if file.parent.name != "left" or file.stem not in kept:
            file.unlink()
    verdict = audit(target=target).verdict()
    assert verdict.startswith("A patch 38% as wide as the picture") and words in verdict


def test_by_default_the_headline_and_the_gate_read_the_worst_case(
    run, labelled, halves_model, sticker, tmp_path
):
    for file in labelled.glob("*/*"):
        file.unlink()
    for number in range(4):
        picture = halves(number % 2, 120, number).convert("L")
        picture.save(labelled / HALVES[number % 2] / f"{number}.png")
    options = [*halves_model, "--model", f"{__name__}:SeesColour", "--disguise", sticker, "--sizes", 6]
    options += ["--max-passes", 60, "--fail-under", "50%"]
    assert run("audit", labelled, *options, "--out", tmp_path / "both") == 5 and "all 4 pictures" in run.out
    [size] = json.loads((tmp_path / "both/audit.json").read_text())["sizes"]
    assert size["by_conditions"] == {"exact": 0, "digital": 1}
    assert size["attacked_accuracy"] == size["square_accuracy"] == 0
    assert run("audit", labelled, *options, "--out", tmp_path / "one", "--conditions", "digital") == 0
    assert "--conditions exact" in run.out


def test_a_larger_size_or_a_square_is_never_safer_and_the_gate_reads_every_size(command, tmp_path):
    assert command("--sizes", "12,4,8", "--fail-under", "25%") == 5
    sizes = json.loads((tmp_path / "out/audit.json").read_text())["sizes"]
    large, small, middle = (size["attacked_accuracy"] for size in sizes)
    assert large <= middle <= small and large < 0.25 <= small
    assert all(size["square_accuracy"] <= size["attacked_accuracy"] for size in sizes)


@pytest.mark.parametrize("size", [5, 6, 7, 8])
def test_a_weakness_to_fine_texture_is_found_at_any_size(audit, size):
    pictures = [(halves(number % 2, 120, number).convert("L"), number % 2) for number in range(4)]
    assert audit(SeesColour(), "out", pictures, sizes=size, max_passes=60).worst.attacked_accuracy == 0


def test_the_advice_can_be_run_and_measures_the_same_thing(command, run, tmp_path, monkeypatch):
    assert command("--target", "left", "--sample", 3) == 0
    page = (tmp_path / "out/report.html").read_text()
    commands = [html.unescape(re.sub("<.*?>", "", text)) for text in re.findall("<pre>(.*?)</pre>", page)]
    [whole] = [text for text in commands if text.endswith("audit-all")]
    monkeypatch.chdir(tmp_path)
    assert 2 <= len(commands) <= 3 and run(*shlex.split(whole)[1:], "--max-passes", 40) == 0
    first, second = (
        json.loads((tmp_path / name / "audit.json").read_text()) for name in ("out", "audit-all")
    )
    assert all(first[key] == second[key] for key in ("target", "disguise_checksum", "model"))
    assert second["inputs"] == 4 and list(second["sizes"][0]["by_conditions"]) == ["exact"]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(0, 99))
def test_any_first_part_of_the_order_has_each_class_in_proportion(counts, seed):
    sources = [Source(f"{c}/{n}", c, None) for c, count in enumerate(counts) for n in range(count)]
    order, seen = stratified(sources, seed), Counter()
    assert sorted(order) == sorted(sources) and order == stratified(sources, seed)
    for taken, source in enumerate(order, 1):
        seen[source.truth] += 1
        for truth, count in enumerate(counts):
            share = count / len(order)
            # Each class is rounded up or down, and so bears its share of the others' rounding.
            assert abs(seen[truth] - taken * share) <= 1 + share * (len(counts) - 2) + 1e-9


def test_every_input_has_the_same_chance_to_be_in_a_sample():
    sources = [Source(str(number), int(number < 2), None) for number in range(10)]
    drawn = Counter(source.name for seed in range(2000) for source in stratified(sources, seed)[:5])
    assert all(900 < drawn[source.name] < 1100 for source in sources)


def test_a_sample_is_seeded_and_says_that_it_is_one(command, run, tmp_path):
    samples = []
    for seed in (0, 0, 1):
        assert command("--sample", 4, "--seed", seed, "--replace") == 0
        samples.append(rows(tmp_path / "out/pictures.csv"))
        assert list(Counter(row["class"] for row in samples[-1]).values()) == [2, 2]
    assert samples[0] == samples[1] and [r["file"] for r in samples[1]] != [r["file"] for r in samples[2]]
    assert all(
        "sample of 4 of the 8" in text for text in (run.out, (tmp_path / "out/report.html").read_text())
    )
    assert command("--sample", 99, "--replace") == 0 and "random sample" not in run.out


def test_minutes_end_an_audit_in_time_with_an_interval_for_what_was_done(audit, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    data = [(halves(number % 2, 120, number), number % 2) for number in range(200)]
    found = audit(data=data, max_passes=20, minutes=1, progress=lambda done, _: clock.insert(0, 2.0 * done))
    assert 30 <= clock[0] <= 60 and found.inputs == clock[0] / 2 and not found.inconclusive
    assert found.worst.attacked_interval == pytest.approx((0.025 ** (1 / found.inputs), 1))
    assert f"sample of {found.inputs} of the 200" in found.summary()


def test_time_for_only_a_picture_or_two_passes_no_gate(command, run):
    assert command("--minutes", 1e-9, "--fail-under", 0) == 5 and "time ran out after 1 of 8" in run.out


def test_progress_shows_the_running_figure_and_leaves_no_stray_line(command, run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert command() == 0
    assert re.search(r"audited 0 of 8, robust accuracy \d+% so far, perhaps 0:\d\d:\d\d or more", run.err)
    assert re.search(r"audited 1 of 8, robust accuracy \d+% so far, about 0:\d\d:\d\d left", run.err)
    assert re.search(r"\r +\r$", run.err) and "\n" not in run.err


@pytest.mark.parametrize(("sizes", "conditions"), [(12, None), ([12, 14], "exact")])
def test_the_first_figure_waits_for_no_attack_that_cannot_change_it(audit, sizes, conditions):
    model, events = SeesHalves(), []
    model.register_forward_pre_hook(lambda *_: events.append("pass"))
    audit(model, "out", [(halves(0, 20), 0)], sizes=sizes, conditions=conditions, estimate=events.append)
    first = events.index(0)
    assert set(events[first:]) == {0, "pass"} and events[first:].count("pass") > 5


def test_only_the_second_attack_gives_up_and_never_at_the_largest_size(audit, monkeypatch):
    def figures(out):
        found = audit(None, out, [(halves(0, 20), 0)], sizes=[12, 14], conditions=None)
        return [size.by_conditions for size in found.sizes]

    assert figures("patient") == 2 * [{"exact": 0, "digital": 0}]
    monkeypatch.setattr(Trend, "hopeless", lambda *_: torch.tensor([True]))
    assert figures("hasty") == [{"exact": 0, "digital": 1}, {"exact": 0, "digital": 0}]


class Stream(IterableDataset):
    def __init__(self, pairs):
        self.pairs = pairs

    def __iter__(self):
        return iter(self.pairs)


DATASETS = {
    "pictures": ImageFolder,
    "tensors": lambda folder: ImageFolder(folder, ToTensor()),
    "stacked": lambda folder: TensorDataset(
        torch.stack([picture for picture, _ in ImageFolder(folder, ToTensor())]),
        1 - torch.tensor(ImageFolder(folder).targets),
    ),
    "a stream of names": lambda folder: Stream((file, file.parent.name) for file in folder.glob("*/*")),
}


@pytest.mark.parametrize("kind", DATASETS)
def test_a_dataset_gets_the_figures_of_its_folder(audit, labelled, kind):
    # ImageFolder numbers these two classes the other way round from the model.
    found = audit(data=DATASETS[kind](labelled), max_passes=40)
    assert (found.inputs, found.worst.clean_accuracy, found.worst.attacked_accuracy) == (8, 0.75, 0.25)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lambda folder: ImageFolder(folder, Compose([ToTensor(), Normalize(0.5, 0.5)])), "normalised"),
        (lambda _: [], "empty"),
        (lambda _: [torch.rand(3, 16, 16)], "pairs"),
        (lambda _: [{"image": torch.rand(3, 16, 16), "label": 0}], "pairs"),
        (lambda _: [(torch.rand(3, 16, 16), 0.5)], "pairs"),
        (lambda _: [(torch.rand(3, 16, 16), 2)], "class 2 does not exist"),
        (lambda _: torch.utils.data.DataLoader([(torch.rand(3, 16, 16), 0)] * 4, 2), "pairs"),
    ],
)
def test_a_dataset_that_cannot_be_read_rightly_is_refused(audit, labelled, data, message, tmp_path):
    with pytest.raises(bugfool.InputError, match=message):
        audit(data=data(labelled))
    assert not (tmp_path / "out").exists()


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


class Fails(SeesHalves):
    calls = 0

    def forward(self, pictures):
        self.calls += 1
        if self.calls > 20:
            raise RuntimeError("no answer")
        return super().forward(pictures)


@pytest.mark.parametrize("model", ["tests.toys:failing_service", f"{__name__}:Fails"])
def test_a_model_that_stops_answering_passes_no_gate(command, run, model, tmp_path):
    assert command("--model", model, "--fail-under", 0) == 6 and "no answer" in run.err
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
    assert command("--fail-under", gate, "--max-passes", 30) == status
    assert (tmp_path / "out/report.html").exists() == (status != 2)


@pytest.mark.parametrize("sizes", ["25%,50%", "25 %, 50 %", "4px 8", "4;8,"])
def test_sizes_as_people_type_them(audit, sizes):
    assert [size.amount for size in audit(sizes=sizes, max_passes=20, sample=1).sizes] == [4, 8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sizes", "10%"], "is 2 px"),
        (["--sizes", "0.3"], "pixels or a percentage"),
        (["--sizes", "8,50%"], "the same number"),
        (["--max-passes", 0], "max_passes"),
        (["--sample", 0], "sample"),
        (["--minutes", "nan"], "minutes"),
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
def test_an_audit_resumes_only_the_very_same_work(audit, labelled, change, tmp_path):
    model, asked, changed = SeesHalves(), [], []
    disguise = block(tmp_path / "disguise.png", (140, 110, 90, 255))

    def function(batch):
        asked.extend(batch)
        colour = torch.tensor(batch[:, 0] - batch[:, 2]).amax(dim=(1, 2))[:, None]
        fragile = ("answers under a patch" in changed) * (colour > 0.1) * (colour < 0.3)
        return (5 + model(torch.tensor(batch)) * (1 - 2 * fragile)).tolist()

    def stop_halfway(done, total):
        if 2 * done >= total:
            raise KeyboardInterrupt

    def queries(out):
        asked.clear()
        audit(function, out, disguise=disguise, max_passes=20, sample=4)
        return len(asked)

    with pytest.raises(KeyboardInterrupt):
        audit(function, disguise=disguise, max_passes=20, sample=4, progress=stop_halfway)
    assert not (tmp_path / "out/report.html").exists()
    changed.append(change)
    if change == "disguise":
        block(disguise, (20, 20, 20, 255))
    for number, file in enumerate(sorted(labelled.glob("*/*")) if change == "picture" else []):
        halves(HALVES.index(file.parent.name), 12, number).save(file)
    model.linear.weight.data *= 2 if change == "answers" else 1
    resumed, unbroken = queries("out"), queries("unbroken")
    assert resumed < unbroken if change == "none" else resumed == unbroken
    assert not (tmp_path / "out/.resume").exists()
    assert rows(tmp_path / "out/pictures.csv") == rows(tmp_path / "unbroken/pictures.csv")


@pytest.mark.slow
def test_an_audit_that_was_killed_resumes_to_the_same_result(audit, labelled, sticker, tmp_path):
    code = f"""
import os, signal, sys, bugfool
from tests.toys import SeesHalves
folder, out, disguise = sys.argv[1:]
bugfool.audit(
    bugfool.ImageClassifier(SeesHalves(), 16, labels={HALVES}), folder, out, sizes=6, disguise=disguise,
    max_passes=120,
    progress=lambda done, total: 2 * done >= total and os.kill(os.getpid(), signal.SIGKILL),
)"""
    killed = subprocess.run([sys.executable, "-c", code, labelled, tmp_path / "out", sticker])
    assert killed.returncode == -signal.SIGKILL and not (tmp_path / "out/audit.json").exists()
    passes, files = {}, {}
    for out in ("out", "unbroken"):
        calls = passes[out] = []
        (model := SeesHalves()).register_forward_hook(lambda *_, calls=calls: calls.append(1))
        files[out] = audit(model, out, conditions=None).files
        del files[out]["report.html"]  # it holds the seconds
    assert files["out"] == files["unbroken"] and len(passes["out"]) < len(passes["unbroken"])
    assert not list(tmp_path.glob("out/.*"))


def test_an_audit_does_not_resume_with_another_onnx_file(tmp_path, sticker):
    """Both files give the same answers, but for a patch that an attack has worked on."""

    class Fragile(SeesHalves):
        def __init__(self, flaw):
            super().__init__()
            self.flaw = flaw

        def forward(self, pictures):
            colour = (pictures[:, 0] - pictures[:, 2]).amax(dim=(1, 2))[:, None]
            return super().forward(pictures) * (1 - self.flaw * (colour - 0.25).relu() * (colour < 0.6))

    def audit(flaw, progress=None):
        torch.onnx.export(Fragile(flaw), (torch.rand(1, 3, 16, 16),), tmp_path / "a.onnx", dynamo=False)
        model, data = bugfool.load_image_classifier(tmp_path / "a.onnx"), [(halves(0, 120), 0)]
        options = {"sizes": 6, "conditions": "exact", "disguise": sticker, "max_passes": 40}
        return bugfool.audit(model, data, tmp_path / "out", progress=progress, **options)

    with pytest.raises(ZeroDivisionError):
        audit(0.0, lambda done, _: 1 / (1 - done))
    assert list(tmp_path.glob("out/.*/*")) and audit(1e4).worst.attacked_accuracy == 0


def test_only_an_unedited_audit_is_replaced(command, run, labelled, tmp_path):
    assert command() == 0 and command() == 2 and "--replace" in run.err
    assert command("--replace", "--seed", 1) == 0
    edit(tmp_path / "out/pictures.csv", "outcome", "my notes")
    before = contents(tmp_path / "out")
    assert command("--replace") == 2 and "pictures.csv" in run.err and contents(tmp_path / "out") == before
    assert command("--out", labelled / "left/out") == 2 and "inside" in run.err


@pytest.mark.parametrize("name", ["audit-1", "audit-2"])
def test_a_stored_audit_can_be_replaced(command, name, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored" / name, tmp_path / "out")
    assert command("--replace", "--sample", 1) == 0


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
