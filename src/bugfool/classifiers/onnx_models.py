"""An ONNX file, run by onnxruntime."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from bugfool.classifiers.base import ImageClassifier, Kind
from bugfool.classifiers.batches import ANY_BATCH, Batches
from bugfool.classifiers.declared import declared
from bugfool.classifiers.kinds import extra
from bugfool.classifiers.label_files import names_in_order
from bugfool.classifiers.logits import training_mode
from bugfool.classifiers.naming import ModelOptions, options_of
from bugfool.core.errors import InputError, refusing

_TYPES = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(double)": "float64"}
_BYTES = "tensor(uint8)"
_SCORES = ("logits", "scores", "probabilities", "probs")
_CUDA = "CUDAExecutionProvider"
_TRAINING_MODE = b"\x0a\x0dtraining_mode\x18\x01"  # BatchNormalization's attribute, set to 1, in protobuf
_ONLY_FATAL = 4  # errors are raised as well as logged


def onnx_classifier(file: Path, options: ModelOptions, device: torch.device, kind: type[Kind]) -> Kind:
    options.allow_only(file.name, "classes", *options_of(kind))
    session = _session(file, device)
    if len(inputs := session.get_inputs()) != 1:
        raise InputError(f"{file.name} must take one input, not {[each.name for each in inputs]}")
    (entry,) = inputs
    output = _output(session, file.name, options)
    shape = [side if isinstance(side, int) and side > 0 else None for side in entry.shape]
    layout = declared(file.name, shape, options, kind)
    takes_bytes = entry.type == _BYTES and kind is ImageClassifier
    if not takes_bytes and entry.type not in _TYPES:
        raise InputError(f"{file.name} takes a {entry.type}: convert to that in a module:function")
    if takes_bytes and options.stated("mean", "std"):
        raise InputError(f"{file.name} takes 8-bit pixels as they are, with no mean or std")

    def answer(batch: np.ndarray) -> Any:
        batch = np.rint(255 * batch).clip(0, 255) if takes_bytes else batch
        batch = np.ascontiguousarray(layout.arranged(batch), "uint8" if takes_bytes else _TYPES[entry.type])
        return session.run([output], {entry.name: batch})[0]

    batches = Batches(shape[0], shape[0]) if shape[0] else ANY_BATCH
    classifier = kind(answer, name=file.name, classes=options.classes, batches=batches, **layout.options)
    classifier.source_file = file
    return classifier


def provider_for(device: torch.device) -> str | None:
    """The name of onnxruntime's provider for this accelerator, if it has one."""
    available = extra("onnxruntime", "onnx").get_available_providers()
    return _CUDA if device.type == "cuda" and _CUDA in available else None


def _session(file: Path, device: torch.device) -> Any:
    runtime = extra("onnxruntime", "onnx")
    settings = runtime.SessionOptions()
    settings.log_severity_level = _ONLY_FATAL
    settings.intra_op_num_threads = torch.get_num_threads()
    # Between queries, its waiting threads would take the cores from torch.
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers: list[Any] = ["CPUExecutionProvider"]
    if provider := provider_for(device):
        providers.insert(0, (provider, {"device_id": device.index or 0, "use_tf32": 0}))
    with refusing(f"cannot read {file} as an ONNX model", Exception):
        if _TRAINING_MODE in file.read_bytes():
            raise training_mode(file.name)
        session = runtime.InferenceSession(str(file), settings, providers=providers)
    if provider and provider not in session.get_providers():  # it falls back without a word
        raise InputError(
            "onnxruntime cannot start CUDA, perhaps for lack of its libraries: give --device cpu"
        )
    return session


def _output(session: Any, name: str, options: ModelOptions) -> str:
    """The scores: the one output of real numbers that fits the classes, or else has the name of scores."""
    outputs = session.get_outputs()
    real = [each for each in outputs if "float" in each.type or "double" in each.type]
    count = options.classes or (options.labels and len(names_in_order(options.labels)))
    fitting = [each for each in real if [side for side in each.shape[1:] if side != 1] == [count]] or real
    named = [each for each in fitting if each.name.lower() in _SCORES]
    if len(fitting) > 1 and not named:
        listed = ", ".join(f"{each.name} {each.shape}" for each in fitting)
        raise InputError(
            f"{name} has several outputs that could be its scores ({listed}): give --labels or --classes, "
            "or export it with that output named logits"
        )
    chosen = (named or fitting or outputs)[0]
    if real and any(each.type == "tensor(int64)" and each.shape == chosen.shape for each in outputs):
        raise InputError(
            f"{name} returns sorted scores beside their classes: pair them in a module:function, as mappings"
        )
    return chosen.name
