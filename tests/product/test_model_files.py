"""ONNX, torch.export and TorchScript files."""

import json
import sys

import pytest
import torch
from torch import nn

import bugfool
from bugfool import InputError, load_image_classifier, load_sound_classifier
from bugfool.classifiers.kinds import kind_of
from tests import torchscript
from tests.toys import SIDE, ToyNet

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

PICTURES = torch.rand(5, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(1))


class After(nn.Module):
    def __init__(self, before, shape):
        super().__init__()
        self.before, self.net = before, ToyNet(shape)

    def forward(self, inputs):
        return self.net(self.before(inputs))


def save_onnx(module, example, file, free=()):
    pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    axes = {"x": {axis: f"axis{axis}" for axis in free}}
    torch.onnx.export(module.eval(), (example,), file, input_names=["x"], dynamic_axes=axes, dynamo=False)
    return file


def save_exported(module, example, file, **options):
    torch.export.save(torch.export.export(module, (example,), **options), file)
    return file


def save_scripted(file):
    torchscript.save(torchscript.script(ToyNet()), file)
    return file


@pytest.mark.parametrize(("batch", "passes"), [(None, 5), (1, 5), (4, 8)])
def test_onnx_with_any_or_a_fixed_batch(batch, passes, tmp_path):
    file = save_onnx(ToyNet(), PICTURES[: batch or 2], tmp_path / "toy.onnx", [] if batch else [0])
    classifier = load_image_classifier(file, mean=0.5)
    before = classifier.passes
    assert torch.allclose(classifier.classify(PICTURES), ToyNet().eval()(PICTURES - 0.5), atol=1e-3)
    assert classifier.passes - before == passes and not classifier.has_gradient


@pytest.mark.parametrize("channels", [1, 3])
def test_onnx_with_oblong_8_bit_pictures_and_channels_last(channels, tmp_path):
    pixels = torch.randint(256, (2, 20, 30, channels), dtype=torch.uint8)
    model = After(lambda inputs: inputs.float() / 255, pixels.shape[1:])
    classifier = load_image_classifier(save_onnx(model, pixels, tmp_path / "toy.onnx", [0]))
    assert (classifier.shape, classifier.channels) == ((3, 20, 30), channels)
    pictures = pixels.permute(0, 3, 1, 2).expand(-1, 3, -1, -1) / 255
    assert torch.allclose(classifier.classify(pictures), model(pixels), atol=1e-3)


def test_a_size_is_needed_only_where_the_file_has_none_and_must_agree_with_it(tmp_path):
    free = save_onnx(ToyNet(), PICTURES, tmp_path / "free.onnx", [0, 2, 3])
    assert load_image_classifier(free, size=SIDE).shape == (3, SIDE, SIDE)
    with pytest.raises(InputError, match="--input-size"):
        load_image_classifier(free)
    with pytest.raises(InputError, match=r"size at \(48, 48\), not \(32, 32\)"):
        load_image_classifier(save_onnx(ToyNet(), PICTURES, tmp_path / "fixed.onnx"), size=32)
    with pytest.raises(InputError, match="not waveforms"):
        load_sound_classifier(free)


@pytest.mark.parametrize("shape", [(3000,), (1, 3000), (3000, 1)])
@pytest.mark.parametrize("suffix", ["onnx", "pt2"])
def test_files_for_sound(suffix, shape, tmp_path):
    model, sounds = ToyNet(shape).eval(), torch.rand(3, 3000) - 0.5
    save = save_onnx if suffix == "onnx" else save_exported
    classifier = load_sound_classifier(
        save(model, torch.zeros(1, *shape), tmp_path / f"ear.{suffix}"), rate=8000
    )
    assert (classifier.shape, classifier.rate) == ((3000,), 8000)
    assert torch.allclose(classifier.classify(sounds), model(sounds), atol=1e-3)


@pytest.mark.parametrize("batch", [1, 4, "any", "up to 3", "script"])
def test_torch_files_keep_their_logits_and_gradient(batch, tmp_path):
    model, file = nn.Sequential(ToyNet(), nn.Softmax(1)).eval(), tmp_path / "toy.pt2"
    if batch == "script":
        classifier = load_image_classifier(save_scripted(tmp_path / "toy.pt"), size=SIDE)
    elif isinstance(batch, int):
        classifier = load_image_classifier(save_exported(model, PICTURES[:batch].clone(), file))
    else:
        free = [{0: torch.export.Dim("batch", max=None if batch == "any" else 3)}]
        classifier = load_image_classifier(
            save_exported(model, PICTURES[:2].clone(), file, dynamic_shapes=free)
        )
    pictures = PICTURES.clone().requires_grad_()
    logits = classifier.tuned(pictures)
    logits[:, 1].sum().backward()
    assert classifier.has_gradient and classifier.recipe is None
    assert torch.allclose(logits, model[0](PICTURES), atol=1e-3)
    assert torch.allclose(pictures.grad.flatten(1), model[0].linear.weight[1].expand(5, -1), atol=1e-5)


def test_a_program_exported_in_training_mode_is_refused(tmp_path):
    with pytest.raises(InputError, match="training mode"):
        load_image_classifier(save_exported(ToyNet(), PICTURES, tmp_path / "toy.pt2"))


@pytest.mark.parametrize("load", [load_image_classifier, load_sound_classifier])
def test_what_is_no_model_is_named(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(ToyNet().state_dict(), "weights.pt")
    for name in ("junk.pt2", "junk.onnx"):
        (tmp_path / name).write_text("junk")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    causes = dict.fromkeys(["gone.onnx", "models/gone.pt", "./gone", "a/b/c"], "no such file")
    causes |= {"weights.pt": "state dict", ".": "no config.json", "junk.pt2": "as a torch.export"}
    for name, cause in (causes | {"junk.onnx": r'pip install "\.\[onnx\]"'}).items():
        with pytest.raises(InputError, match=cause):
            load(name)


def test_timm_keeps_its_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "resnet18").mkdir()
    assert {kind_of(name) for name in ("resnet18", "timm/resnet18.a1_in1k", "hf-hub:a/b")} == {"timm"}
    assert kind_of("microsoft/resnet-50") == "huggingface"


def test_a_result_reloads_onnx_but_never_code(picture, quick, tmp_path, monkeypatch):
    scripted, out = save_scripted(tmp_path / "toy.pt"), tmp_path / "result"
    classifier = load_image_classifier(scripted, size=SIDE, mean=0.5)
    bugfool.save_result(bugfool.attack_image(classifier, picture, 1, **quick), out)
    record = json.loads((out / "result.json").read_text())

    def verify(recipe):
        record["model"]["recipe"] = recipe
        (out / "result.json").write_text(json.dumps(record))
        return bugfool.verify(out)

    onnx = load_image_classifier(save_onnx(ToyNet(), PICTURES, tmp_path / "toy.onnx", [0]), mean=0.5)
    assert verify(onnx.recipe).as_saved == 4
    exported = save_exported(ToyNet().eval(), PICTURES, tmp_path / "toy.pt2")
    renamed = tmp_path / "toy.safetensors"
    renamed.write_bytes(scripted.read_bytes())
    for loader in ("torch.jit._serialization.load", "torch.export.load"):
        monkeypatch.setattr(loader, lambda *_, **__: pytest.fail("it was loaded"))
    for model in (scripted, exported, renamed, "tests.toys:ToyNet"):
        with pytest.raises(InputError, match=r"cannot load .* by itself"):
            verify({"model": str(model), "size": SIDE})


@pytest.mark.parametrize("kind", ["pt2", "traced", "onnx"])
def test_batch_norm_that_was_saved_in_training_mode_is_refused(kind, tmp_path):
    model, file = (
        nn.Sequential(nn.BatchNorm2d(3), nn.Flatten(), nn.Linear(3 * SIDE**2, 4)),
        tmp_path / f"a.{kind}",
    )
    if kind == "pt2":
        save_exported(model, PICTURES, file, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    elif kind == "traced":
        torchscript.save(torchscript.trace(model, PICTURES), file)
    else:
        torch.onnx.export(
            model, (PICTURES[:1],), file, training=torch.onnx.TrainingMode.TRAINING, dynamo=False
        )
    with pytest.raises(InputError, match=r"training mode.*\.eval"):
        load_image_classifier(file, size=SIDE)


def test_an_embedding_is_not_taken_for_the_scores(tmp_path):
    class Both(ToyNet):
        def forward(self, inputs):
            return inputs.flatten(1)[:, :9], super().forward(inputs)

    file = save_onnx(Both(), PICTURES[:1], tmp_path / "both.onnx")
    with pytest.raises(InputError, match=r"several outputs.*\[1, 9\].*\[1, 5\]"):
        load_image_classifier(file)
    for options in ({"classes": 5}, {"labels": list("abcde")}):
        logits = load_image_classifier(file, **options).classify(PICTURES)
        assert torch.allclose(logits, ToyNet().eval()(PICTURES), atol=1e-3)


def test_onnx_does_not_pass_over_a_device_that_was_asked_for(tmp_path, monkeypatch):
    file = save_onnx(ToyNet(), PICTURES, tmp_path / "toy.onnx", [0])
    monkeypatch.setattr("bugfool.classifiers.loading.choose_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    assert load_image_classifier(file).labels == list("01234")
    with pytest.raises(InputError, match="onnxruntime-gpu"):
        load_image_classifier(file, device="cuda")


class Caches(ToyNet):
    """Keeps what it derives from its weights until it is trained again, as timm's TinyViT does."""

    cache = None

    def train(self, mode=True):
        self.cache = None if mode else self.cache
        return super().train(mode)

    def forward(self, inputs):
        self.cache = self.linear.bias * 2 if self.cache is None else self.cache
        return super().forward(inputs) + self.cache


def ready():
    return bugfool.ImageClassifier(Caches(), SIDE)


@pytest.mark.parametrize(("build", "options"), [("Caches", {"size": SIDE}), ("ready", {})])
def test_a_checkpoint_gives_torchs_logits_and_its_class_names(build, options, tmp_path):
    (trained := Caches().eval()).linear.bias.data += torch.arange(5)
    names = {name: index for index, name in enumerate("edcba")}
    torch.save({"model": trained.state_dict(), "class_to_idx": names}, file := tmp_path / "last.pt")
    classifier = load_image_classifier(f"{__name__}:{build}", weights=file, **options)
    assert torch.allclose(classifier.classify(PICTURES), trained(PICTURES)) and classifier.labels == list(
        "edcba"
    )
