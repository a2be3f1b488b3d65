"""Self-contained HTML."""

import base64
import io
from pathlib import Path
from typing import Any

import soundfile
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from torch import Tensor

from bugfool.core.files import ASSETS, atomic_file
from bugfool.core.sound import RATE

_TEMPLATES = Environment(loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined)


def write_page(path: Path, template: str, **values: Any) -> None:
    with atomic_file(path) as draft:
        draft.write_text(_TEMPLATES.get_template(template).render(values), encoding="utf-8")


def embedded(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def embedded_sound(samples: Tensor, rate: int = RATE) -> str:
    file = io.BytesIO()
    soundfile.write(file, samples.numpy(), rate, format="WAV", subtype="PCM_16")
    return embedded(file.getvalue(), "audio/wav")
