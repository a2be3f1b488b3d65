import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import interpolate
from torch.utils.data import TensorDataset, default_collate
from torchvision.transforms.functional import to_tensor

import bugfool
from bugfool.core.checkpoint import Checkpoint
from bugfool.generators.disguises import Generated
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator
from bugfool.hardening.held_out import chosen, near_copies
from tests.product.commands import contents, rows
from tests.toys import SeesHalves, halves

QUICK = {"size": 4, "conditions": "exact", "max_passes": 20, "judge": False}


class Distracted(SeesHalves):
    """Right on every clean picture, but four of its pixels outweigh the rest."""

    def __init__(self):
        super().__init__()
        spot = torch.zeros(3, 16, 16)
        spot[0, 7:9, 4:6], spot[2, 7:9, 4:6] = 3, -3
        spot[0, 7:9, 10:12], spot[2, 7:9, 10:12] = -3, 3
        self.linear.weight.data[0] += spot.flatten()


class Detached(SeesHalves):
    def forward(self, pictures):
        return super().forward(pictures.detach())


class Reversed(SeesHalves):
    def forward(self, pictures):
        return -super().forward(pictures)


@pytest.fixture(scope="module", autouse=True)
def few_moths():
    """The generator would take most of each test's time."""
    moths = Generated(load_generator(SHIPPED_GENERATOR, torch.device("cpu")))
    with torch.random.fork_rng(), pytest.MonkeyPatch.context() as patch:
        torch.manual_seed(0)
        drawn = moths.draw(32, 16)
        patch.setattr(
            Generated,
            "draw",
            lambda _, n, size: interpolate(drawn[torch.randint(32, (n,))], size, mode="area"),
        )
        yield


@pytest.fixture
def pictures(tmp_path):
    for number in range(30):
        (folder := tmp_path / "train" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        halves(number % 2, 40, number).save(folder / f"{number}.png")
    return folder.parent


def test_a_copy_gets_more_robust_on_unseen_pictures_and_the_original_stays(pictures, tmp_path):
    halves(0, 40, 0).save(pictures / "0/copy.png")
    classifier = bugfool.ImageClassifier(model := Distracted(), 16)
    options = QUICK | {"max_passes": 40, "steps": 100, "rate": 0.2}
    done = bugfool.harden(classifier, pictures, tmp_path / "new.safetensors", **options)
    assert (done.trained_on, done.after.inputs) == (24, 6) and "the same picture" in str(done.left_out)
    assert done.before.worst.attacked_accuracy < 0.2 < 0.8 < done.after.worst.attacked_accuracy
    audited = [
        [row["file"] for row in rows(done.audits / name / "pictures.csv")] for name in ("before", "after")
    ]
    assert audited[0] == audited[1]
    assert "after&#34; does best" in (done.audits / "comparison.html").read_text()
    assert torch.equal(model.linear.weight, Distracted().linear.weight) and model.linear.weight.grad is None
    model.load_state_dict(load_file(tmp_path / "new.safetensors"))
    assert torch.equal(model.linear.weight, done.classifier.module.linear.weight)


def test_the_weights_of_a_model_file_load_in_it_and_in_bugfool(run, pictures, tmp_path):
    batch = {"pictures": {0: torch.export.Dim("batch")}}
    program = torch.export.export(Distracted(), (torch.rand(2, 3, 16, 16),), dynamic_shapes=batch)
    torch.export.save(program, file := tmp_path / "model.pt2")
    original, weights = file.read_bytes(), tmp_path / "new.pt"
    options = ["--model", file, "--conditions", "exact", "--max-passes", 20, "--no-judge"]
    assert run("harden", pictures, "--out", weights, "--steps", 3, *options) == 0
    assert "before: 30% (5 px)" in run.out and file.read_bytes() == original
    (model := Distracted()).load_state_dict(torch.load(weights))
    probe = torch.rand(2, 3, 16, 16)
    loaded = bugfool.load_image_classifier(file, weights=weights).classify(probe)
    assert torch.allclose(loaded, model(probe), atol=1e-5) and not torch.allclose(loaded, Distracted()(probe))
    assert json.loads((tmp_path / "new.pt.audits/after/audit.json").read_text())["inputs"] == 6


def test_a_dataset_serves_as_a_folder_does_even_under_no_grad(tmp_path):
    data = [(to_tensor(halves(number % 2, 40, number)), number % 2) for number in range(20)]
    with torch.no_grad():
        done = bugfool.harden(
            bugfool.ImageClassifier(Distracted(), 16),
            TensorDataset(*default_collate(data)),
            tmp_path / "new.pt",
            steps=2,
            **QUICK,
        )
    assert (done.trained_on, done.after.inputs, done.before.worst.clean_accuracy) == (16, 4, 1)
    assert not torch.equal(torch.load(tmp_path / "new.pt")["linear.weight"], Distracted().linear.weight)


def test_frozen_weights_are_trained_in_the_copy_alone(pictures, tmp_path):
    model = Distracted().requires_grad_(False)
    done = bugfool.harden(bugfool.ImageClassifier(model, 16), pictures, tmp_path / "new.pt", steps=2, **QUICK)
    assert not torch.equal(done.classifier.module.linear.weight, model.linear.weight)
    assert not model.linear.weight.requires_grad


def test_a_held_out_picture_is_never_trained_on(pictures, tmp_path):
    (tmp_path / "val/0").mkdir(parents=True)
    halves(0, 40, 0).save(tmp_path / "val/0/also in training.png")
    classifier = bugfool.ImageClassifier(Distracted(), 16)
    done = bugfool.harden(
        classifier, pictures, tmp_path / "new.pt", held_out=tmp_path / "val", steps=1, **QUICK
    )
    assert (done.trained_on, done.after.inputs) == (29, 1)


@pytest.mark.parametrize(
    ("model", "out", "options", "message"),
    [
        (Distracted(), "mine.pt", {}, "never replaced"),
        (Detached(), "new.pt", {}, "no gradient"),
        (Reversed(), "new.pt", {}, "only 0% of"),
        (
            torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(768, 3)),
            "new.pt",
            {},
            "no picture of 1 of",
        ),
        (Distracted(), "new.onnx", {}, "must end in"),
        (Distracted(), "new.pt", {"steps": 0}, "steps"),
        (lambda batch: 5 + batch.reshape(len(batch), -1)[:, :2], "new.pt", {}, "no torch weights"),
    ],
)
def test_what_cannot_be_done_is_refused_and_writes_nothing(model, out, options, message, pictures, tmp_path):
    (tmp_path / "mine.pt").write_text("weights")
    before = contents(tmp_path)
    with pytest.raises(bugfool.InputError, match=message):
        bugfool.harden(bugfool.ImageClassifier(model, 16), pictures, tmp_path / out, **QUICK | options)
    assert contents(tmp_path) == before


def test_a_ruined_model_is_not_written(pictures, tmp_path, monkeypatch):
    ruined = bugfool.ImageClassifier(Reversed(), 16)
    monkeypatch.setattr("bugfool.api.hardening.hardened", lambda *_: (ruined, None))
    with pytest.raises(bugfool.InputError, match="cost 100% of the clean accuracy"):
        bugfool.harden(bugfool.ImageClassifier(SeesHalves(), 16), pictures, tmp_path / "new.pt", **QUICK)
    assert not (tmp_path / "new.pt").exists()


def test_it_works_in_a_thread_and_its_reports_name_what_was_left_out(pictures, tmp_path):
    (pictures / "0/broken.png").write_text("no picture")
    classifier = bugfool.ImageClassifier(Distracted(), 16)
    with ThreadPoolExecutor() as pool:
        done = pool.submit(
            bugfool.harden, classifier, pictures, tmp_path / "new.pt", steps=2, **QUICK
        ).result()
    assert all(
        "broken.png" in (done.audits / name / "report.html").read_text() for name in ("before", "after")
    )


@pytest.mark.parametrize(("std", "first_step"), [(1, 2), (0.5, 0)])
def test_training_resumes_only_under_the_same_preprocessing(
    std, first_step, pictures, tmp_path, monkeypatch, capsys
):
    def harden(**options):
        classifier = bugfool.ImageClassifier(Distracted(), 16, **options)
        bugfool.harden(classifier, pictures, tmp_path / "new.pt", steps=4, **QUICK)

    with monkeypatch.context() as patch:
        patch.setattr("bugfool.api.hardening.Checkpoint", lambda path: Checkpoint(path, seconds=0))
        patch.setattr("bugfool.hardening.training.cosine_rate", lambda rate, number, _: rate / (2 - number))
        with pytest.raises(ZeroDivisionError):
            harden()
    capsys.readouterr()
    harden(std=std)
    assert f"training from step {first_step} of 4" in capsys.readouterr().out


def test_frames_of_one_video_stay_on_one_side():
    names = [f"stop/{track}_{frame}.png" for track in range(12) for frame in range(7)]
    assert chosen(names, [0] * 84) == list(range(63, 84))
    assert chosen([f"IMG_{number}.jpg" for number in range(20)], [0, 1] * 10) == [16, 17, 18, 19]


def test_a_dimmed_copy_of_a_held_out_picture_is_found():
    pictures, classes = torch.randint(256, (12, 3, 16, 16)), torch.zeros(12, dtype=torch.long)
    pictures[3] = pictures[11] // 2
    assert near_copies(pictures[:10], classes[:10], pictures[10:], classes[10:]) == {3: 1}
