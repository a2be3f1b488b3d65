"""Ways in which an attack could fail, or measure something else, without a word."""

import itertools
import subprocess
import sys

import pytest
import timm
import torch
from PIL import Image
from skimage import data
from torchvision import transforms

import bugfool
from bugfool import ImageClassifier, InputError
from bugfool.classifiers.timm_models import as_classifier
from bugfool.core.device import choose_device
from tests.product.commands import record, rows
from tests.product.test_models import Wrapped
from tests.toys import SIDE, ToyNet

CAT = Image.fromarray(data.chelsea())


def test_no_grad_changes_nothing(classifier, picture, quick):
    with torch.no_grad():
        inside = bugfool.attack_image(classifier, picture, 1, **quick)
    outside = bugfool.attack_image(classifier, picture, 1, **quick)
    assert inside.record.settings["method"] == "fast" and torch.equal(inside.attacked(), outside.attacked())


@pytest.mark.parametrize("queried", [False, True])
@pytest.mark.parametrize("scale", [1e-3, 1e-6])
def test_small_logits_are_no_defence(scale, queried, picture, quick):
    module = Wrapped(lambda logits: scale * (logits - 2)).eval()
    model = (lambda batch: module(torch.from_numpy(batch))) if queried else module
    result = bugfool.attack_image(ImageClassifier(model, SIDE, mean=0.5), picture, None, **quick)
    assert result.record.status == "solved"


def test_a_gpus_batch_costs_about_as_many_passes(classifier, picture, quick):
    small, large = (
        bugfool.attack_image(classifier, picture, 1, batch=batch, **quick | {"examples": 30}).record
        for batch in (2, 8)
    )
    assert large.status == "solved" and large.classifier_passes < 1.5 * small.classifier_passes


def test_correcting_the_model_is_no_attack(attack, run, tmp_path):
    assert attack("--label", 1, target=["--untargeted"]) == 4 and "is misread" in run.out
    assert attack("--label", 0, "--replace", target=["--untargeted"]) == 0
    assert record(tmp_path / "out")["label"]["index"] == 0
    assert attack("--label", 1, "--replace") == 2 and "true class" in run.err


def test_a_model_of_ones_own_is_fed_as_torchvision_would_feed_it():
    for resample, filter in {None: Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}.items():
        framing = ImageClassifier(ToyNet(), SIDE, resample=resample).framing
        expected = transforms.functional.pil_to_tensor(CAT.resize((SIDE, SIDE), filter))
        assert torch.equal(framing(CAT, (SIDE, SIDE)), expected)


def test_a_timm_model_keeps_its_border_and_its_filter():
    model = timm.create_model(
        "test_resnet", pretrained_cfg_overlay={"crop_pct": 1.15, "interpolation": "lanczos"}
    )
    classifier = as_classifier(model.eval(), "test", None)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    assert (
        classifier.prepare(classifier.framing(CAT, (160, 160))[None] / 255) - transform(CAT)
    ).abs().max() < 0.03
    assert as_classifier(model, "test", None, crop=0.9).framing.filter == "lanczos"


def test_the_summary_shows_the_preprocessing(attack, run):
    assert attack("--resample", "bicubic") == 0
    assert "48 x 48 px, squashed, bicubic, mean 0.5, std 1" in run.out


class Fails(ToyNet):
    def __init__(self):
        super().__init__()
        self.calls = itertools.count()

    def forward(self, inputs):
        if next(self.calls) > 12:
            raise RuntimeError("out of memory")
        return super().forward(inputs)


def test_a_module_that_raises_is_stopped(attack, run, tmp_path):
    assert attack("--model", f"{__name__}:Fails", "--examples", 50) == 6 and "out of memory" in run.out
    assert record(tmp_path / "out")["status"] == "stopped"


class Flat(ToyNet):
    """Has no gradient on a dark picture."""

    def forward(self, inputs):
        return super().forward(inputs * (inputs.mean(dim=(1, 2, 3), keepdim=True) > -0.4))


def test_one_pictures_error_does_not_end_a_folder(attack, run, folder, tmp_path):
    Image.new("RGB", (50, 50)).save(folder / "b-dark.png")
    assert attack("--model", f"{__name__}:Flat", "--method", "fast", image=folder) == 3
    statuses = [row["status"] for row in rows(tmp_path / "out/summary.csv")]
    assert statuses[:5] == ["solved", "failed", "solved", "solved", "solved"] and "no gradient" in run.err


@pytest.mark.slow
def test_heic_without_its_extra_names_the_extra():
    code = (
        "import sys, pathlib; sys.modules['pillow_heif'] = None\n"
        "from bugfool.core.pictures import open_picture; open_picture(pathlib.Path('a.HEIC'))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[heic]"' in done.stderr


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("The NVIDIA driver on your system is too old (found version 12020)", "needs a newer driver"),
        ("CUDA error: no kernel image is available for execution on the device", "no kernels for this GPU"),
    ],
)
def test_a_gpu_that_this_torch_cannot_use_is_explained(error, cause, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError(error)

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(InputError, match=f"CUDA 13.0.*{cause}.*another build"):
        choose_device("cuda")


def test_a_guide_runs_on_the_device_that_was_asked_for(attack, monkeypatch):
    devices = []
    monkeypatch.setattr(
        "bugfool.classifiers.loading.choose_device", lambda name: devices.append(name) or torch.device("cpu")
    )
    attack("--guide", "tests.product.test_model_files:ready", "--device", "cpu", "--max-passes", 20)
    assert devices == ["cpu", "cpu"]
