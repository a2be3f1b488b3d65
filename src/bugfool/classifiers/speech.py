"""TensorFlow's speech-commands CNN (Sainath and Parada 2015), differentiable from the waveform."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bugfool.classifiers.base import SoundClassifier
from bugfool.core.device import seeded
from bugfool.core.errors import InputError, refusing
from bugfool.core.sound import RATE
from bugfool.core.tuning import channels_last
from bugfool.core.weights import load_tensors
from bugfool.datasets.speech_commands import LABELS

KIND = "speech classifier"
_BANDS = 40


class Mfcc(nn.Module):
    """TensorFlow's AudioSpectrogram and Mfcc operations: [batch, 16000] to [batch, 99, 40]."""

    window: Tensor
    triangles: Tensor
    cosines: Tensor

    def __init__(self) -> None:
        super().__init__()
        mels = _mel(torch.arange(257) * RATE / 512)
        low, high = _mel(torch.tensor([20, 4000])).tolist()
        edges = torch.linspace(low, high, _BANDS + 2, dtype=torch.float64)
        triangles = (1 - (mels[:, None] - edges[1:-1]).abs() / (edges[1] - edges[0])).clamp_min(0)
        triangles[:2] = triangles[128:] = 0
        order = torch.arange(_BANDS, dtype=torch.float64)
        cosines = math.sqrt(2 / _BANDS) * torch.cos(math.pi * order * (order[:, None] + 0.5) / _BANDS)
        self.register_buffer("window", torch.hann_window(320).float(), persistent=False)
        self.register_buffer("triangles", triangles.float(), persistent=False)
        self.register_buffer("cosines", cosines.float(), persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        # The complex abs has a gradient on silence; a square root of the power does not.
        magnitudes = torch.fft.rfft(waveforms.unfold(1, 320, 160) * self.window, n=512).abs()
        return (magnitudes @ self.triangles).clamp_min(1e-12).log() @ self.cosines


def _mel(hertz: Tensor) -> Tensor:
    return 1127 * torch.log1p(hertz.double() / 700)


class SpeechNet(nn.Module):
    """`width` 64 is TensorFlow's network."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.mfcc = Mfcc()
        self.first = nn.Conv2d(1, width, (20, 8))
        self.second = nn.Conv2d(width, width, (10, 4))
        self.dense = nn.Linear(50 * 20 * width, len(LABELS))

    def forward(self, waveforms: Tensor) -> Tensor:
        # `first`, with its 20 frames as channels: on one channel, its backward pass is far slower.
        frames = F.pad(self.mfcc(waveforms), (3, 4, 9, 10)).unfold(1, 20, 1).contiguous().permute(0, 3, 1, 2)
        features = F.conv2d(frames, self.first.weight.transpose(1, 2), self.first.bias)
        features = F.max_pool2d(features, 2, ceil_mode=True).relu()
        features = self.second(F.pad(features, (1, 2, 4, 5))).relu()
        return self.dense(F.dropout(features.permute(0, 2, 3, 1).flatten(1), 0.3, self.training))


def load_speech(path: Path, device: torch.device) -> SoundClassifier:
    """From TensorFlow's frozen graph (.pb), or from weights that the workflow trained."""
    tensors = _graph_weights(path) if path.suffix.lower() == ".pb" else load_tensors(path, KIND)[0]
    with seeded(0), refusing(f"{path} is not the speech-commands network", RuntimeError):
        network = SpeechNet(len(tensors["first.bias"]))
        network.load_state_dict(tensors)
    channels_last(network).to(device).eval().requires_grad_(False)
    classifier = SoundClassifier(network, labels=LABELS, name=path.name)
    classifier.capturable = True
    return classifier


def _graph_weights(path: Path) -> dict[str, Tensor]:
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.graph_pb2 import GraphDef
    from tensorboard.util.tensor_util import make_ndarray

    with refusing(f"cannot read {path} as a TensorFlow graph", OSError, DecodeError):
        nodes = {node.name: node for node in GraphDef.FromString(path.read_bytes()).node}
    names = ["Variable", *(f"Variable_{number}" for number in range(1, 6))]
    if not nodes.keys() >= set(names):
        raise InputError(f"{path} is not TensorFlow's speech-commands graph")
    values = [torch.tensor(make_ndarray(nodes[name].attr["value"].tensor)) for name in names]
    weights = {}
    for layer, kernel, bias in zip(("first", "second", "dense"), values[::2], values[1::2], strict=True):
        weights[f"{layer}.weight"] = kernel.permute(3, 2, 0, 1) if kernel.ndim == 4 else kernel.T
        weights[f"{layer}.bias"] = bias
    return weights
