"""A model together with all that is needed to feed it and read it."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

import torch
from torch import Tensor, nn

from bugfool.classifiers.batches import ANY_BATCH, Batches
from bugfool.classifiers.label_files import names_in_order
from bugfool.classifiers.labels import Labels, class_names
from bugfool.classifiers.logits import LogitReader, training_mode
from bugfool.classifiers.queries import Function, Queried, QueryReader
from bugfool.classifiers.snapshot import Snapshot, digest_of, tensors_of
from bugfool.core.capturing import stays_on_device
from bugfool.core.device import exact_convolutions, fastest_precision, seeded
from bugfool.core.errors import InputError, ModelStopped, refusing, stopping
from bugfool.core.files import sha256
from bugfool.core.framing import Framing
from bugfool.core.names import FilterName
from bugfool.core.pooling import mend_pooling
from bugfool.core.sound import RATE
from bugfool.core.tuning import tuned_copy

_CLASSIFYING_BATCH = 16
_LARGEST_STATISTIC = 4  # far above any mean or deviation of pixels in [0, 1], far below those in 0 to 255


class Classifier:
    """Maps a batch of inputs to float32 logits, and leaves its module as it found it.

    The module runs where it is and in its own precision. With `tune`, attacks train against a
    faster copy; examples are still verified on the module itself.

    In place of a module, any function from a NumPy batch to scores or labels will do. It has no gradient.
    """

    def __init__(
        self,
        module: nn.Module | Function,
        shape: tuple[int, ...],
        labels: Labels,
        name: str | None,
        tune: bool,
        classes: int | None = None,
        batches: Batches = ANY_BATCH,
    ) -> None:
        if not callable(module):
            raise InputError(
                f"the model must be a torch.nn.Module or a function, not {type(module).__name__}"
            )
        if min(shape) < 1:
            raise InputError(f"the model's input size must be positive, not {shape}")
        if classes is not None and classes < 2:
            raise InputError(f"a classifier has at least 2 classes, not {classes}")
        self.name = name or getattr(module, "__name__", type(module).__name__)
        self.has_gradient = isinstance(module, nn.Module)
        module = module if isinstance(module, nn.Module) else Queried(module)
        self.module, self.shape, self.tune = module, shape, tune and self.has_gradient
        self._counts = Counter[str]()  # shared with the tuned copy
        self.capturable = tune  # a CUDA graph would freeze what an unknown module does in Python
        self.recurrent = any(isinstance(layer, nn.RNNBase) for layer in module.modules())
        self.recipe: dict[str, Any] | None = None  # the arguments that load it again, if any do
        self.arguments: str | None = None  # those of the command that loaded it, for a report
        self._twin: tuple[Snapshot, Self] | None = None
        self._is_twin = False  # its module is then private, frozen and in eval mode
        self.source_file: Path | None = None  # holds the weights, where torch does not
        self._take_placement_from_module()
        self.learn_to_read(None if labels is None else names_in_order(labels), classes, batches)

    def learn_to_read(self, names: list[str] | None, classes: int | None, batches: Batches) -> None:
        """Probe the model, to learn what it returns. Other weights need another probe."""
        self.reader: LogitReader | QueryReader
        with exact_convolutions():
            if self.has_gradient:
                failure = refusing(f"{self.name} fails on an input of shape {self.shape}", Exception)
                with failure, torch.no_grad(), seeded(0, self.device), self._refusing_training_mode():
                    self.reader = LogitReader(self._output, self._probe(), self.name, self.precision, batches)
            else:
                known = names or class_names(None, classes or 0)
                self.reader = QueryReader(self._output, self._ordinary_inputs(), self.name, known, batches)
        self.labels = class_names(names, self.reader.classes)
        self.unbilled = 0 if self.has_gradient else self.passes  # probes that no attack has paid for yet
        if classes not in (None, len(self.labels)):
            raise InputError(f"{self.name} has {len(self.labels)} classes, not {classes}")

    @contextmanager
    def _refusing_training_mode(self) -> Iterator[None]:
        """An exported or traced model ignores eval(), and its batch norm then learns from every pass."""
        suffixes = ("running_mean", "running_var")
        statistics = [buffer for name, buffer in self.module.named_buffers() if name.endswith(suffixes)]
        before = [buffer.clone() for buffer in statistics]
        yield
        if not all(map(torch.equal, before, statistics)):
            for buffer, value in zip(statistics, before, strict=True):
                buffer.copy_(value)
            raise training_mode(self.name)

    def checksum(self) -> str | None:
        """The SHA-256 of its weights. A function shows none."""
        if self.source_file:
            return sha256(self.source_file)
        return digest_of(self.module) if self.has_gradient else None

    def __call__(self, inputs: Tensor) -> Tensor:
        with stopping(self.name):
            logits = self.reader(self._output, inputs)
        mend_pooling(logits, inputs)
        return logits

    @torch.no_grad()
    def classify(self, inputs: Tensor) -> Tensor:
        """Logits on the CPU, with no shortcut in precision: the verdict that counts."""
        chunks = inputs.split(_CLASSIFYING_BATCH)
        with exact_convolutions():
            logits = torch.cat([self(chunk.to(self.device)).cpu() for chunk in chunks])
        if logits.isnan().any():
            raise ModelStopped(f"{self.name} returns NaN")
        return logits

    @property
    def passes(self) -> int:
        """How many inputs the model has been given, with probes, padding and those on which it raised."""
        return self._counts["passes"]

    @property
    def tuned(self) -> Self:
        """The classifier to train against, with the module's current weights. Each fetch compares them."""
        # Autograd cannot use tensors that were made in inference mode, but it can use copies of them.
        if self._is_twin:
            return self
        if not self.tune and not any(tensor.is_inference() for tensor in tensors_of(self.module)):
            return self
        if self._twin is None or not self._twin[0].matches(self.module):
            self._twin = None  # frees the stale copy first
            with torch.inference_mode(False):
                self._twin = Snapshot(self.module), self._make_twin()
        return self._twin[1]

    @property
    def capturable(self) -> bool:
        """Whether an iteration against `tuned` may be replayed as a CUDA graph."""
        return self.has_gradient and self.tuned._capturable

    @capturable.setter
    def capturable(self, allowed: bool) -> None:
        self._capturable, self._twin = allowed, None

    def description(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "shape": list(self.shape),
            "recipe": self.recipe,
            "arguments": self.arguments,
        }

    def prepare(self, inputs: Tensor) -> Tensor:
        return inputs if self.has_gradient else inputs.clone()  # a function may write to its argument

    @torch.no_grad()
    def _make_twin(self) -> Self:
        if not self.tune:
            return self.around(copy.deepcopy(self.module))
        passes = self.passes
        probe, precision = self._probe()[:1], fastest_precision(self.device)
        # A CPU's depthwise convolutions are slower in bfloat16.
        convolutions = (layer for layer in self.module.modules() if isinstance(layer, nn.Conv2d))
        if self.device.type == "cpu" and any(1 < conv.groups == conv.in_channels for conv in convolutions):
            precision = torch.float32
        twin = self.around(tuned_copy(self.module, probe, precision, lambda m, x: self.around(m)(x)))
        twin._is_twin = True
        if self._capturable and self.device.type == "cuda":
            twin._capturable = stays_on_device(twin, probe)
        self._counts["passes"] = passes  # checking a copy is no part of an attack
        return twin

    def around(self, module: nn.Module) -> Self:
        """A classifier like this one, of another copy of its module."""
        twin = copy.copy(self)
        twin.module, twin._twin, twin._is_twin = module, None, False
        twin._take_placement_from_module()
        return twin

    def _take_placement_from_module(self) -> None:
        weights = (tensor for tensor in tensors_of(self.module) if tensor.is_floating_point())
        sample = next(weights, torch.zeros(1))
        self.device, self.precision = sample.device, sample.dtype

    def _probe(self) -> Tensor:
        with seeded(0):
            return torch.rand(2, *self.shape).to(self.device)

    def _ordinary_inputs(self) -> Tensor:
        """Three that any service should accept: 8-bit noise, and a dark and a light copy of it."""
        noise = self._probe()[0]
        return (255 * torch.stack([noise, 0.3 * noise, 0.7 + 0.3 * noise])).round() / 255

    def _output(self, inputs: Tensor) -> Any:
        self._counts["passes"] += len(inputs)
        # cuDNN has no backward pass for a recurrent layer in eval mode.
        enabled = torch.backends.cudnn.enabled
        torch.backends.cudnn.enabled = enabled and not self.recurrent
        try:
            with nullcontext() if self._is_twin else _evaluating(self.module):
                return self.module(self.prepare(inputs).to(self.precision))
        finally:
            torch.backends.cudnn.enabled = enabled


class ImageClassifier(Classifier):
    """A picture model. It is called on RGB in [0, 1], and normalises that itself.

    Args:
        module: A torch module, or a function from a NumPy batch to scores or labels.
        size: The side of its input, or its height and width.
        mean: Subtracted from the pixels: one value, or one for each channel.
        std: Divides them after that.
        channels: 3, or 1 for a greyscale model.
        crop: The middle share of a picture's shorter side that it gets. With "none", the picture is squashed.
        resample: Pillow's filter for that resizing. By default bilinear, as in torchvision.
        labels: Class names: a list, a mapping or a file. By default, the indices.
        name: What results call the model.
        tune: Whether attacks may train against a faster copy. Examples are still verified on the module.
        classes: The class count of a function that answers with a label alone.
        batches: The least and most inputs that it takes at once.
    """

    @torch.inference_mode(False)  # gradients pass through `std`
    def __init__(
        self,
        module: nn.Module | Function,
        size: int | tuple[int, int],
        *,
        mean: float | Sequence[float] = 0.0,
        std: float | Sequence[float] = 1.0,
        channels: int = 3,
        crop: float | str | Framing = "none",
        resample: FilterName | None = None,
        labels: Labels = None,
        name: str | None = None,
        tune: bool = False,
        classes: int | None = None,
        batches: Batches = ANY_BATCH,
    ) -> None:
        if channels not in (1, 3):
            raise InputError(f"channels must be 1 or 3, not {channels}")
        self.channels = channels
        self.framing = reframed(Framing(filter="bilinear"), crop, resample)
        self.mean, self.std = (torch.tensor(value).float().view(-1, 1, 1) for value in (mean, std))
        if not {len(self.mean), len(self.std)} <= {1, channels} or not (self.std > 0).all():
            raise InputError(f"give a mean and a positive std that fit {channels} channel(s): --mean, --std")
        if not (torch.cat([self.mean.abs(), self.std]) <= _LARGEST_STATISTIC).all():
            raise InputError(
                "the mean and std apply to pixels in [0, 1], not 0 to 255: divide both by 255 (--mean, --std)"
            )
        height, width = (size, size) if isinstance(size, int) else size
        super().__init__(module, (3, height, width), labels, name, tune, classes, batches)
        self.mean, self.std = self.mean.to(self.device), self.std.to(self.device)

    def description(self) -> dict[str, Any]:
        mean, std = ([round(v, 6) for v in value.flatten().tolist()] for value in (self.mean, self.std))
        own = {"framing": asdict(self.framing), "channels": self.channels, "mean": mean, "std": std}
        return super().description() | own

    def prepare(self, inputs: Tensor) -> Tensor:
        if self.channels == 1:
            inputs = inputs[:, :1]  # attacks on such a model keep all three channels equal
        inputs = (inputs - self.mean.to(inputs.device)).div_(self.std.to(inputs.device))
        return inputs.contiguous(memory_format=torch.channels_last if self.tune else torch.contiguous_format)


class SoundClassifier(Classifier):
    """A waveform model, called on [batch, `samples`] in [-1, 1] at `rate` Hz. The rest is as for pictures."""

    def __init__(
        self,
        module: nn.Module | Function,
        samples: int = RATE,
        *,
        rate: int = RATE,
        labels: Labels = None,
        name: str | None = None,
        classes: int | None = None,
        batches: Batches = ANY_BATCH,
    ) -> None:
        if samples < 2048 or rate < 1:
            raise InputError("a waveform model must take at least 2,048 samples, at a positive rate")
        self.rate = rate
        super().__init__(module, (samples,), labels, name, False, classes, batches)

    def description(self) -> dict[str, Any]:
        return super().description() | {"rate": self.rate}

    def _ordinary_inputs(self) -> Tensor:
        return torch.tensor([[0.2], [0.02], [1.0]]) * (self._probe()[0] - 0.5)


Kind = TypeVar("Kind", ImageClassifier, SoundClassifier)


def reframed(own: Framing, crop: float | str | Framing | None, resample: FilterName | None) -> Framing:
    """A model's `own` framing, with whatever the user states in its place."""
    if isinstance(crop, Framing):
        own = crop
    elif crop == "none":
        own = Framing(filter=own.filter)
    elif isinstance(crop, float | int) and 0.1 <= crop <= 2:
        own = Framing(crop, squash=False, filter=own.filter)
    elif crop is not None:
        raise InputError(f"the crop must be 'none' or a share from 0.1 to 2, such as 0.875, not {crop!r}")
    if resample not in (None, *get_args(FilterName)):
        raise InputError(f"resample must be one of {', '.join(get_args(FilterName))}, not {resample!r}")
    return replace(own, filter=resample or own.filter)


def preprocessing(model: Mapping[str, Any]) -> str:
    """In words, from a stored `description`. A forgotten mean shows here."""
    if "rate" in model:
        return f"{model['shape'][0]:,} samples at {model['rate']:,} Hz"
    mean, std = (",".join(f"{value:g}" for value in model[key]) for key in ("mean", "std"))
    grey = ", grey" * (model["channels"] == 1)
    _, height, width = model["shape"]
    return f"{height} x {width} px{grey}, {Framing(**model.get('framing', {}))}, mean {mean}, std {std}"


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    # Frozen TorchScript has no such attribute.
    training = [layer for layer in module.modules() if getattr(layer, "training", False)]
    for layer in training:
        layer.training = False
    try:
        yield
    finally:
        for layer in training:
            layer.training = True
