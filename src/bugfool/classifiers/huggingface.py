"""A classifier of the transformers library, from the Hugging Face hub or a folder. Its code is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bugfool.classifiers.base import ImageClassifier, SoundClassifier, reframed
from bugfool.classifiers.checkpoints import Adapter
from bugfool.classifiers.kinds import extra
from bugfool.classifiers.logits import multi_label
from bugfool.classifiers.naming import ModelOptions
from bugfool.classifiers.processors import Measured
from bugfool.core.device import seeded
from bugfool.core.errors import InputError, refusing
from bugfool.core.framing import Framing
from bugfool.core.hub import limit_hub_timeout


class _Pictures(Adapter):
    def __init__(self, model: nn.Module, order: list[int]) -> None:
        super().__init__(model)
        self.order = order

    def forward(self, pictures: Tensor) -> Tensor:
        reordered = pictures if self.order == sorted(self.order) else pictures[:, self.order]
        return self.model(reordered, return_dict=True).logits


class _Waveforms(Adapter):
    def __init__(self, model: nn.Module, normalise: bool) -> None:
        super().__init__(model)
        self.normalise = normalise

    def forward(self, waveforms: Tensor) -> Tensor:
        if self.normalise:
            variance, mean = torch.var_mean(waveforms, dim=1, correction=0, keepdim=True)
            waveforms = (waveforms - mean) / (variance + 1e-7).sqrt()
        return self.model(waveforms, return_dict=True).logits


def picture_classifier(source: str, options: ModelOptions, device: torch.device) -> ImageClassifier:
    name = _name(source)
    options.allow_only(name, "labels", "size", "mean", "std", "crop", "resample")
    model, processor = _load(source, "AutoModelForImageClassification", "AutoImageProcessor", device)
    channels = getattr(model.config, "num_channels", 3)
    with refusing(f"the processor of {name} fails on a picture", Exception):
        measured = Measured(processor, name, channels)
        geometry = measured.geometry()
    own: dict[str, Any] = {"labels": _labels(model), "mean": measured.mean, "std": measured.std}
    if geometry:
        own["size"], own["crop"] = geometry
    elif options.size is None:
        raise InputError(
            f"the processor of {name} does not resize and crop to one size: state --input-size and --crop"
        )
    own["crop"] = reframed(own.get("crop", Framing(filter="bilinear")), options.crop, options.resample)
    own |= options.stated("labels", "size", "mean", "std")
    module = _Pictures(model, measured.order)
    classifier = ImageClassifier(module, name=name, channels=channels, tune=True, **own)
    classifier.capturable = False  # these models decide much in Python
    return classifier


def sound_classifier(source: str, options: ModelOptions, device: torch.device) -> SoundClassifier:
    name = _name(source)
    options.allow_only(name, "labels", "samples")
    model, extractor = _load(source, "AutoModelForAudioClassification", "AutoFeatureExtractor", device)
    rate = extractor.sampling_rate

    @torch.no_grad()
    def answer(waveforms: np.ndarray) -> Tensor:
        features = extractor(list(waveforms), sampling_rate=rate, return_tensors="pt")
        return model(**features.to(device), return_dict=True).logits

    plain = type(extractor).__name__ == "Wav2Vec2FeatureExtractor"
    own = {"labels": _labels(model), "samples": rate} | options.stated("labels", "samples")
    module = _Waveforms(model, extractor.do_normalize) if plain else answer
    return SoundClassifier(module, rate=rate, name=name, **own)


def _name(source: str) -> str:
    return Path(source).resolve().name if Path(source).is_dir() else source


def _load(source: str, head: str, preprocessor: str, device: torch.device) -> tuple[Any, Any]:
    library = extra("transformers", "huggingface")
    where = "" if Path(source).is_dir() else ", which is no folder here, from the Hugging Face hub"
    limit_hub_timeout()
    with _quiet(library.logging), seeded(0), refusing(f"cannot load {source}{where}", Exception):
        config = library.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.problem_type == "multi_label_classification":
            raise multi_label(source)
        if config.problem_type == "regression":
            raise InputError(f"{source} is a regression model, not a classifier")
        if any(name.endswith("ObjectDetection") for name in config.architectures or ()):
            raise InputError(
                f"{source} is an object detector, not a classifier: wrap it as docs/tutorial.md shows "
                'under "Hide an object from a detector"'
            )
        model, report = getattr(library, head).from_pretrained(
            source,
            trust_remote_code=False,
            weights_only=True,
            attn_implementation="eager",  # a config could otherwise name a kernel to download and run
            dtype=torch.float32,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):
            raise InputError(f"{source} is not a trained classifier: it has no weights for {missing[0]}")
        processor = getattr(library, preprocessor).from_pretrained(source, trust_remote_code=False)
    return model.to(device).eval().requires_grad_(False), processor


def _labels(model: Any) -> list[str] | None:
    """None for a lone logit, which makes two classes."""
    names = model.config.id2label
    return [names[index] for index in sorted(names)] if len(names) > 1 else None


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """What its warnings say of missing weights is refused in one line."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
