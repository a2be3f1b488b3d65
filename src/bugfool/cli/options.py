"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from bugfool.core.errors import InputError, refusing
from bugfool.core.names import DefenceName, FilterName

Out = Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the result.")]
Target = Annotated[str | None, Option(metavar="LABEL", help="A class name, or a 0-based index.")]
Untargeted = Annotated[bool, Option("--untargeted", help="Aim for any class but the clean one, or --label.")]
Label = Annotated[
    str | None,
    Option("--label", metavar="LABEL", help="The true class, which an untargeted attack must leave."),
]
Examples = Annotated[int, Option(help="How many distinct examples to find.")]
Conditions = Annotated[
    Literal["exact", "digital", "physical"],
    Option(help="What an example must survive: nothing, compression and cropping, or the real world."),
]
Seed = Annotated[int, Option(help="The same seed gives the same result on a CPU.")]
MaxPasses = Annotated[
    int | None, Option(help="The budget, in classifier passes. Default: 5,000; 40,000 with a large batch.")
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1, ... Default: CUDA if present.")
]
Replace = Annotated[bool, Option("--replace", help="Replace what bugfool saved there before.")]
Judge = Annotated[bool, Option(help="Measure the natural share (downloads DINOv2-small once).")]

Defence = Annotated[
    DefenceName | None, Option(help="Put the model behind a published defence, which the attack knows.")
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


def picture_model(input_size: str | None, mean: str | None, std: str | None, **others: Any) -> dict[str, Any]:
    """The keyword arguments of `load_image_classifier`."""
    return {
        "size": _numbers("--input-size", input_size),
        "mean": _numbers("--mean", mean),
        "std": _numbers("--std", std),
        **others,
    }


def _numbers(flag: str, text: str | None) -> float | tuple[float, ...] | None:
    if text is None:
        return None
    with refusing(flag, ValueError):
        values = tuple(map(float, re.split(r"[\s,xX]+", text.strip(" ()[]"))))
    return values[0] if len(values) == 1 else values
