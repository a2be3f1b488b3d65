"""Options that several commands share."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bugfool.core.errors import InputError, refusing
from bugfool.core.names import ConditionsName, DefenceName, FilterName

Out = Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the result.")]
Target = Annotated[str | None, Option(metavar="LABEL", help="A class name, or a 0-based index.")]
Untargeted = Annotated[bool, Option("--untargeted", help="Aim for any class but the clean one, or --label.")]
Label = Annotated[
    str | None,
    Option("--label", metavar="LABEL", help="The true class, which an untargeted attack must leave."),
]
Examples = Annotated[int, Option(help="How many distinct examples to find.")]
Conditions = Annotated[
    ConditionsName,
    Option(help="What an example must survive: nothing, compression and cropping, or the real world."),
]
Seed = Annotated[int, Option(help="The same seed gives the same result on a CPU.")]
MaxPasses = Annotated[
    int | None,
    Option(help="The budget, in classifier passes. Default: 2,500 batches; for fast on a CPU, 5,000."),
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1, ... Default: CUDA if present.")
]
Replace = Annotated[bool, Option("--replace", help="Replace what bugfool saved there before.")]
ReplaceFile = Annotated[bool, Option("--replace", help="Replace FILE if it exists.")]
Judge = Annotated[bool, Option(help="Measure the natural share (downloads DINOv2-small once).")]

Defence = Annotated[
    DefenceName | None, Option(help="Put the model behind a published defence, which the attack knows.")
]
AuditConditions = Annotated[
    ConditionsName | None, Option(help="Measure under these alone. Default: both exact and digital.")
]
LabelledFolder = Annotated[Path, Argument(help="One subfolder for each class, named after it.")]
AuditPasses = Annotated[
    int | None,
    Option(help="Trials of each attack, on each input and size. Default: 200; 1,000 with a target."),
]

_ANY_MODEL = "a Hugging Face id or folder, an .onnx, .pt2 or TorchScript file, or module:function."
PictureModel = Annotated[str, Option(metavar="NAME", help=f"A timm name, {_ANY_MODEL}")]
SoundModel = Annotated[
    str | None,
    Option(metavar="NAME", help=f"A speech-commands .pb, {_ANY_MODEL} Default: TensorFlow's, fetched once."),
]
Weights = Annotated[
    Path | None, Option(help="Your own weights for a torch model. FILE:PART chooses one set of several.")
]
Classes = Annotated[
    int | None,
    Option(help="The class count of those, or of a model that gives only labels, if there is no --labels."),
]
Labels = Annotated[Path | None, Option(help="Class names: lines, a table with indices, or JSON.")]
InputSize = Annotated[
    str | None, Option(metavar="H[xW]", help="The model's input size: 224, or height x width as 96x128.")
]
Mean = Annotated[
    str | None, Option(metavar="R,G,B", help="Subtracted from pixels in [0, 1]; one value or three.")
]
Std = Annotated[str | None, Option(metavar="R,G,B", help="Divides the pixels after that.")]
Crop = Annotated[
    str | None,
    Option(
        metavar="SHARE",
        help="The middle part that the model gets, as 0.875; none squashes. Default: the model's, or none.",
    ),
]
Resample = Annotated[
    FilterName | None, Option(help="The filter that resizes a picture. Default: the model's, or bilinear.")
]
Channels = Annotated[int | None, Option(help="1 for a greyscale model.")]
Samples = Annotated[int | None, Option(help="The length of a waveform model's input. Default: 16000.")]
Rate = Annotated[int | None, Option(help="Its sample rate. Default: 16000.")]


def chosen_target(target: str | None, untargeted: bool) -> str | None:
    if (target is None) != untargeted:
        raise InputError("give either --target LABEL or --untargeted")
    return target


_OF_ANY_MODEL = {"classes": Classes, "labels": Labels}
OF_PICTURES = _OF_ANY_MODEL | {"weights": Weights, "input_size": InputSize, "mean": Mean, "std": Std}
OF_PICTURES |= {"crop": Crop, "resample": Resample, "channels": Channels}
OF_SOUND = _OF_ANY_MODEL | {"samples": Samples, "rate": Rate}


def describing_a_model(added: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. It gets them as `stated`, the keyword arguments that load a model."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def described(**given: Any) -> None:
            stated = {name: given.pop(name) for name in added}
            for name, key in {"input_size": "size", "mean": "mean", "std": "std"}.items():
                stated[key] = _numbers(f"--{name.replace('_', '-')}", stated.pop(name, None))
            command(**given, stated=stated)

        own = [each for name, each in inspect.signature(command).parameters.items() if name != "stated"]
        more = [
            inspect.Parameter(n, own[-1].KEYWORD_ONLY, default=None, annotation=a) for n, a in added.items()
        ]
        vars(described).update(__signature__=inspect.Signature(own + more))
        described.__annotations__ = {each.name: each.annotation for each in own + more}
        return described

    return decorate


def _numbers(flag: str, text: str | None) -> float | tuple[float, ...] | None:
    if text is None:
        return None
    with refusing(flag, ValueError):
        values = tuple(map(float, re.split(r"[\s,xX]+", text.strip(" ()[]"))))
    return values[0] if len(values) == 1 else values
