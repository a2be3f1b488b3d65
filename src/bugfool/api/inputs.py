"""Users' pictures, sounds and options, checked once, at the door."""

import os
from pathlib import Path
from typing import Any, Literal

import torch
from PIL import Image
from torch import Tensor

from bugfool.attack.task import NoGradient, Saturated, Task
from bugfool.classifiers.base import Classifier, ImageClassifier, SoundClassifier
from bugfool.classifiers.labels import find_class
from bugfool.core.errors import InputError, refusing
from bugfool.core.framing import region
from bugfool.core.pictures import normalised, opaque, open_picture, to_bytes, to_image, to_tensor
from bugfool.core.sound import open_sound, padded, to_int16
from bugfool.transforms.photo import Photo

PathLike = str | Path
Picture = PathLike | Image.Image | Tensor
Sound = PathLike | Tensor
Size = int | str
Target = int | str | None  # a class, by index or name


def wrapped(classifier: Any, *kinds: type) -> Any:
    if not isinstance(classifier, kinds):
        usage = "size=224, mean=..., std=..." if ImageClassifier in kinds else "samples=16000, rate=16000"
        raise InputError(f"wrap the model first, as in {kinds[0].__name__}(model, {usage})")
    return classifier


def class_of(named: Target, classifier: Classifier) -> int | None:
    return None if named is None else find_class(classifier.labels, named)


def check_new_file(path: Path, suffix: str, replace: bool) -> None:
    if path.suffix.lower() != suffix:
        why = ": a lossy format would undo the attack" if suffix == ".png" else ""
        raise InputError(f"{path} must be a {suffix}{why}")
    if os.path.lexists(path) and not replace:
        raise InputError(f"{path} already exists; choose another name, or replace it with --replace")


def as_image(picture: Picture) -> Image.Image:
    if isinstance(picture, str | Path):
        return open_picture(Path(picture))
    if isinstance(picture, Image.Image):
        return normalised(picture)
    if not isinstance(picture, Tensor):
        raise InputError(f"a picture must be a path, a PIL image or a tensor, not {type(picture).__name__}")
    pixels = picture.detach().cpu()
    pixels = pixels[0] if pixels.ndim == 4 and len(pixels) == 1 else pixels
    if pixels.ndim != 3 or len(pixels) not in (1, 3, 4) or not pixels.numel():
        shape, last = list(picture.shape), pixels.shape[-1:] in ((1,), (3,), (4,))
        hint = "; it looks channels-last, so use .permute(2, 0, 1)" if last else ""
        raise InputError(f"a picture tensor must be [channels, height, width], not {shape}{hint}")
    if not pixels.is_floating_point() or pixels.max() > 16:
        raise InputError(
            "a picture tensor must hold floats in [0, 1]; this one looks like 0 to 255, so divide by 255"
        )
    if not (pixels.min() >= -1e-4 and pixels.max() <= 1 + 1e-4):
        raise InputError(
            f"a picture tensor must lie in [0, 1], not [{pixels.min():.2f}, {pixels.max():.2f}]; "
            "if it is already normalised, give mean and std to the classifier instead"
        )
    return normalised(to_image(to_bytes(pixels.float()).expand(max(3, len(pixels)), -1, -1)))


def as_mask(mask: Picture, photo: Photo) -> Tensor:
    """True where the mask is white and not transparent, framed as its picture is."""
    drawn = as_image(mask.float() if isinstance(mask, Tensor) and mask.dtype == torch.bool else mask)
    width, height = photo.size
    box = photo.framing.box(photo.size, photo.shape)
    if abs(drawn.width * height / (drawn.height * width) - 1) <= 0.02:
        across, down = drawn.width / width, drawn.height / height
        box = (box[0] * across, box[1] * down, box[2] * across, box[3] * down)
    elif drawn.size == photo.shape:
        box = (0, 0, *drawn.size)
    else:
        raise InputError(f"the mask is {drawn.width} x {drawn.height}, but the picture is {width} x {height}")
    allowed = opaque(drawn, "black").convert("L").point(lambda level: 255 * (level >= 128))
    return to_tensor(region(allowed, box, photo.shape, Image.Resampling.BOX).convert("RGB"))[0] == 255


def patch_side(size: Size, classifier: ImageClassifier) -> int:
    """Pixels, from pixels or from a percentage of the input's shorter side."""
    if not isinstance(size, str):
        return size
    fault = f"a size must be pixels or a percentage, such as 64 or 30%, not {size!r}"
    with refusing(fault, ValueError, OverflowError):
        text = size.strip().lower()
        if text.endswith("%"):
            return round(float(text[:-1]) / 100 * min(classifier.shape[1:]))
        return int(text.removesuffix("px"))


def as_clip(sound: Sound, classifier: SoundClassifier) -> Tensor:
    """16-bit samples at the classifier's rate and length. A tensor is taken to be at that rate."""
    (length,) = classifier.shape
    rate = classifier.rate
    is_mono = isinstance(sound, Tensor) and sound.squeeze().ndim == 1 and sound.is_floating_point()
    if isinstance(sound, str | Path):
        samples = open_sound(Path(sound), rate)
    elif is_mono and sound.abs().max() <= 1:
        samples = sound.detach().cpu().squeeze().float()
    else:
        raise InputError("a sound must be a path, or a mono tensor of floats in [-1, 1]")
    if not samples.isfinite().all():
        raise InputError("the clip holds NaN or infinity")
    # Lossy formats pad the end with what rounds to silence, and that alone may go.
    if len(samples) > length and samples[length:].abs().max() > 1e-3 * samples.abs().max():
        raise InputError(
            f"the clip lasts {len(samples) / rate:.3f} s but the model hears {length / rate:g} s; "
            "trim it to the word"
        )
    clip = to_int16(padded(samples[:length], length))
    if not clip.any():
        raise InputError("the clip is silent, so no signal-to-noise ratio can be set")
    return clip


def usual_method(task: Task) -> Literal["fast", "query"]:
    try:
        task.gradient()
    except Saturated:
        raise
    except NoGradient:
        return "query"
    return "fast"
