"""An iteration can be replayed as a CUDA graph, for every method and under any conditions."""

import pytest
import torch
from bugfool.attack.iteration import make_iteration
from bugfool.attack.loop import UNWATCHED, run_attack
from bugfool.methods import fast, fast_sound, paper, paper_sound
from torch.utils._python_dispatch import TorchDispatchMode

from bugfool import ImageClassifier, SoundClassifier
from bugfool.attack.mix import Mix
from bugfool.attack.task import Task
from bugfool.attacks.tasks import picture_task
from bugfool.classifiers.speech import SpeechNet
from bugfool.core import tuning
from bugfool.core.pictures import to_tensor
from bugfool.core.settings import FastSettings, FastSoundSettings, PaperSettings, PaperSoundSettings
from bugfool.generators.disguises import CutOuts
from bugfool.generators.paper_gan import moth_game
from bugfool.generators.songs import Recordings
from bugfool.transforms.room import sound_transformations
from tests.test_loop import BROWN
from tests.toys import SIDE, ToyNet, toy_picture

every_method = pytest.mark.parametrize(
    ("module", "conditions"),
    [
        *((m, "exact") for m in (fast, paper, fast_sound, paper_sound)),
        (fast, "physical"),
        (fast_sound, "physical"),
    ],
)


def build(module, conditions, where):
    common = {"batch": 4, "examples": 3, "max_passes": 600, "conditions": conditions}
    if module in (fast, paper):
        settings = (FastSettings if module is fast else PaperSettings)(size=32, **common)
        classifier = ImageClassifier(ToyNet().to(where), SIDE, mean=0.5, tune=True)
        mask = torch.ones(SIDE, SIDE, dtype=torch.bool)
        task = picture_task(classifier, to_tensor(toy_picture())[None], 1, settings, mask)
        source = CutOuts(BROWN) if module is fast else moth_game(BROWN, 32, 1, where)
    else:
        settings = (
            FastSoundSettings(**common)
            if module is fast_sound
            else PaperSoundSettings(width=1, critic_width=1, **common)
        )
        clips = (torch.randn(2, 16384) * 3000).short()
        classifier = SoundClassifier(SpeechNet(2).to(where))
        classifier.capturable = True
        wrong = int(classifier.classify(clips[:1, :16000] / 32768).argmin())
        task = Task.of(
            classifier, Mix(clips[:1, :16000], 8000), wrong, sound_transformations(16000), conditions
        )
        source = Recordings(clips) if module is fast_sound else clips
    return task, settings, lambda: module.assemble(task, settings, source)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.__name__.split(".")[0])
        return func(*args, **(kwargs or {}))


@every_method
def test_an_iteration_could_be_captured(module, conditions, monkeypatch):
    """The same operations each time, state changed in place, and nothing that needs the host."""
    # On a CPU, Adam reads its step count; on CUDA it is built not to.
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: None)
    task, _, assemble = build(module, conditions, torch.device("cpu"))
    method = assemble()
    iterate = make_iteration(task, method, 4)

    def addresses():
        parts = (method.perturbation, method.placement)
        return [t.data_ptr() for part in parts for t in (*part.parameters(), *part.buffers())]

    before, traces = addresses(), [Operations(), Operations()]
    iterate()
    for trace in traces:
        with trace:
            trials = iterate()
        method.perturbation.retire(trials.codes[:1])
    assert addresses() == before and traces[0].names == traces[1].names
    assert not {"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "is_nonzero"} & set(
        traces[0].names
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@every_method
def test_the_loop_is_captured_on_cuda(module, conditions, monkeypatch):
    graphs, call = set(), tuning._CudaGraph.__call__
    monkeypatch.setattr(tuning._CudaGraph, "__call__", lambda self: graphs.add(self) or call(self))
    result = run_attack(*build(module, conditions, torch.device("cuda")), UNWATCHED)
    assert max(graph.calls for graph in graphs) > tuning._CudaGraph.WARM_UP_CALLS
    assert result.history.reward.nunique() > 1 or result.record.status != "unsolved"
    assert (module, conditions) != (fast, "exact") or result.record.status == "solved"
