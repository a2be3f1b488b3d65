"""An iteration can be replayed as a CUDA graph, for every attack and under any transformations."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import bugfool
from bugfool import ImageClassifier, SoundClassifier
from bugfool.attack.driver import Driver
from bugfool.attacks.gan import AdversarialGan
from bugfool.attacks.registry import PICTURE_ATTACKS, SOUND_ATTACKS
from bugfool.attacks.tasks import picture_task, song_task
from bugfool.classifiers.speech import SpeechNet
from bugfool.core.pictures import to_tensor
from bugfool.core.settings import PaperSoundSettings
from bugfool.generators.disguises import CutOuts, Generated, Square
from bugfool.generators.paper_gan import moth_game
from bugfool.generators.rgba_gan import SHIPPED_GENERATOR, load_generator
from bugfool.generators.songs import Recordings
from bugfool.generators.wavegan import wave_game
from bugfool.results.recording import run_attack
from tests.toys import BROWN, SIDE, ToyNet, toy_picture

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CPU, CUDA = torch.device("cpu"), torch.device("cuda")
DISGUISES = {
    "cutouts": lambda device: CutOuts(BROWN),
    "square": lambda device: Square(),
    "moths": lambda device: Generated(load_generator(SHIPPED_GENERATOR, device)),
    "wgan": lambda device: moth_game(BROWN, 32, 1, device),
}
CASES = [
    "fast cutouts exact optimised",
    "fast cutouts exact pepg",
    "fast cutouts exact random",
    "fast cutouts physical optimised",
    "fast square exact optimised",
    "paper wgan exact pepg",
    "fast song exact",
    "fast song physical",
    "paper song exact",
]
DEAR_CASES = ["fast moths digital optimised", "paper moths exact random"]


def build(case, device):
    """The arguments of a driver."""
    method, disguise, conditions, *placement = case.split()
    common = {"method": method, "batch": 4, "examples": 3, "max_passes": 600, "conditions": conditions}
    if disguise != "song":
        kind = PICTURE_ATTACKS[method]
        settings = kind.configured(device.type, size=32, placement=placement[0], **common)
        classifier = ImageClassifier(ToyNet().to(device), SIDE, mean=0.5, tune=True)
        mask = torch.ones(SIDE, SIDE, dtype=torch.bool)
        task = picture_task(classifier, to_tensor(toy_picture())[None], 1, settings, mask)
        return task, kind, settings, DISGUISES[disguise](device)
    clips = (torch.randn(2, 16384) * 3000).short()
    classifier = SoundClassifier(SpeechNet(2).to(device))
    classifier.capturable = True
    wrong = int(classifier.classify(clips[:1, :16000] / 32768).argmin())
    task = song_task(classifier, clips[:1, :16000], wrong, conditions, length=8000)
    if method == "paper":
        settings = PaperSoundSettings(width=1, critic_width=1, **common)
        return task, AdversarialGan, settings, wave_game(clips, 1, device, 1)
    kind = SOUND_ATTACKS[method]
    return task, kind, kind.configured(device.type, **common), Recordings(clips)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.__name__.split(".")[0])
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("case", [*CASES, *(pytest.param(c, marks=pytest.mark.slow) for c in DEAR_CASES)])
def test_an_iteration_could_be_captured(case, monkeypatch):
    """The same operations each time, state changed in place, and nothing that needs the host."""
    # On a CPU, Adam reads its step count; on CUDA it is built not to.
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: None)
    monkeypatch.setattr("bugfool.transforms.camera._CODEC_DEVICE", None)
    driver = Driver(*build(case, CPU))
    [attack] = driver.attacks.values()
    before, traces = [*attack.parameters(), *attack.buffers()], [Operations(), Operations()]
    driver.iterate()
    for trace in traces:
        with trace:
            [trials] = driver.iterate().values()
        attack.advance(trials, trials.ids[:1], torch.tensor([True]))
    after = [*attack.parameters(), *attack.buffers()]
    assert [state.data_ptr() for state in after] == [state.data_ptr() for state in before]
    assert traces[0].names == traces[1].names
    needing_host = {"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "is_nonzero"}
    assert not needing_host & set(traces[0].names)


@needs_cuda
@pytest.mark.parametrize("case", CASES + DEAR_CASES)
def test_an_attack_is_replayed_on_cuda(case, monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda self: replays.append(1) or replay(self))
    task, kind, settings, disguise = build(case, CUDA)
    result = run_attack(task, kind, settings.model_copy(update={"examples": 30}), disguise)
    assert len(replays) >= result.record.iterations / 2 > 2
    assert result.history.reward[4:].nunique() > 1 or result.record.status == "solved"
    assert 4 * result.record.iterations <= result.record.classifier_passes <= settings.max_passes
    if case.startswith("fast") and case.endswith("exact optimised"):
        assert result.record.examples >= 3


@needs_cuda
@pytest.mark.parametrize("options", [{"conditions": "exact"}, {"disguise": "square"}, {"method": "query"}])
def test_a_batch_is_attacked_on_cuda(options):
    model = ToyNet().to(CUDA).eval()
    images = torch.stack([to_tensor(toy_picture(seed)) for seed in range(5)]) / 255
    options = {"size": 32, "conditions": "exact", "max_passes": 600, "judge": False, **options}
    labels = torch.zeros(5, dtype=torch.long)
    found = bugfool.attack_batch(ImageClassifier(model, SIDE, mean=0.5), images.to(CUDA), labels, **options)
    assert found.success.all() and model(found.images.to(CUDA) - 0.5).argmax(dim=1).all()
