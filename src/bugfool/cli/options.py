"""Options that several commands share."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bugfool.core.errors import InputError, refusing
from bugfool.core.names import DEFAULT_CONDITIONS, DEFAULT_EXAMPLES, ConditionsName, DefenceName, FilterName

Out = Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the result.")]
Target = Annotated[str | None, Option(metavar="LABEL", help="A class name, or a 0-based index.")]
Untargeted = Annotated[bool, Option("--untargeted", help="Aim for any class but the clean one, or --label.")]
Seed = Annotated[int, Option(help="The same seed gives the same result on a CPU.")]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1, ... Default: CUDA if present.")
]
Replace = Annotated[bool, Option("--replace", help="Replace what bugfool saved there before.")]
ReplaceFile = Annotated[bool, Option("--replace", help="Replace FILE if it exists.")]
Judge = Annotated[bool, Option(help="Measure the natural share (downloads DINOv2-small once).")]

Defence = Annotated[
    DefenceName | None, Option(help="Put the model behind a published defence, which the attack knows.")
]
LabelledFolder = Annotated[Path, Argument(help="One subfolder for each class, named after it.")]

_ANY_MODEL = "a Hugging Face id or folder, an .onnx, .pt2 or TorchScript file, or module:function."
PictureModel = Annotated[str, Option(metavar="NAME", help=f"A timm name, {_ANY_MODEL}")]
SoundModel = Annotated[
    str | None,
    Option(metavar="NAME", help=f"A speech-commands .pb, {_ANY_MODEL} Default: TensorFlow's, fetched once."),
]


def chosen_target(target: str | None, untargeted: bool) -> str | None:
    if (target is None) != untargeted:
        raise InputError("give either --target LABEL or --untargeted")
    return target


@dataclass
class OfAttacks:
    label: Annotated[
        str | None,
        Option("--label", metavar="LABEL", help="The true class, which an untargeted attack must leave."),
    ] = None
    examples: Annotated[int, Option(help="How many distinct examples to find.")] = DEFAULT_EXAMPLES
    conditions: Annotated[
        ConditionsName,
        Option(help="What an example must survive: nothing, compression and cropping, or the real world."),
    ] = DEFAULT_CONDITIONS
    seed: Seed = 0
    max_passes: Annotated[
        int | None,
        Option(help="The budget, in classifier passes. Default on a CPU: 5,000; for paper, 20,000."),
    ] = None


@dataclass
class OfAudits:
    conditions: Annotated[
        ConditionsName | None, Option(help="Measure under these alone. Default: both exact and digital.")
    ] = None
    judge: Judge = True
    seed: Seed = 0
    max_passes: Annotated[
        int | None,
        Option(help="Trials of each attack, on each input and size. Default: 200; 1,000 with a target."),
    ] = None


@dataclass
class _OfModels:
    device: Device = None
    classes: Annotated[
        int | None,
        Option(help="The class count of your own weights, or of a model that gives only labels."),
    ] = None
    labels: Annotated[Path | None, Option(help="Class names: lines, a table with indices, or JSON.")] = None

    def __post_init__(self) -> None:
        self.stated = dict(vars(self))  # the keyword arguments that load the model
        for name, key in {"input_size": "size", "mean": "mean", "std": "std"}.items():
            self.stated[key] = _numbers(f"--{name.replace('_', '-')}", self.stated.pop(name, None))


@dataclass
class OfPictureModels(_OfModels):
    weights: Annotated[
        Path | None, Option(help="Your own weights for a torch model. FILE:PART chooses one set of several.")
    ] = None
    input_size: Annotated[
        str | None, Option(metavar="H[xW]", help="The model's input size: 224, or height x width as 96x128.")
    ] = None
    mean: Annotated[
        str | None, Option(metavar="R,G,B", help="Subtracted from pixels in [0, 1]; one value or three.")
    ] = None
    std: Annotated[str | None, Option(metavar="R,G,B", help="Divides the pixels after that.")] = None
    crop: Annotated[
        str | None,
        Option(
            metavar="SHARE",
            help="The middle part that the model gets, as 0.875; none squashes. "
            "Default: the model's, or none.",
        ),
    ] = None
    resample: Annotated[
        FilterName | None,
        Option(help="The filter that resizes a picture. Default: the model's, or bilinear."),
    ] = None
    channels: Annotated[int | None, Option(help="1 for a greyscale model.")] = None


@dataclass
class OfSoundModels(_OfModels):
    samples: Annotated[int | None, Option(help="A waveform model's input length. Default: 16000.")] = None
    rate: Annotated[int | None, Option(help="Its sample rate. Default: 16000.")] = None


@dataclass
class OfAnyModel(OfSoundModels, OfPictureModels):
    """For a command that takes pictures or sound."""


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Each field of a parameter that is a dataclass becomes an option of the command."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}

    @functools.wraps(command)
    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    flat = [each for name, each in own.items() if name not in groups]
    flat += [each for group in groups.values() for each in inspect.signature(group).parameters.values()]
    vars(grouped).update(__signature__=inspect.Signature(flat))
    grouped.__annotations__ = {each.name: each.annotation for each in flat}
    return grouped


def _numbers(flag: str, text: str | None) -> float | tuple[float, ...] | None:
    if text is None:
        return None
    with refusing(flag, ValueError):
        values = tuple(map(float, re.split(r"[\s,xX]+", text.strip(" ()[]"))))
    return values[0] if len(values) == 1 else values
