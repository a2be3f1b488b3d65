"""Tensors on disk: safetensors, with a format version and a description in the header."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file

FORMAT = 1


def save_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], **details: Any) -> None:
    header = json.dumps({"format": FORMAT, "kind": kind, **details})
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_file(path) as draft:
        draft.write_bytes(save(plain, {"bugfool": header}))


def load_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, and the details that were saved with them."""
    with refusing(f"cannot read {path} as a {kind}", OSError, SafetensorError), safe_open(path, "pt") as file:
        details = json.loads((file.metadata() or {}).get("bugfool", "{}"))
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if details.pop("kind", None) != kind:
        raise InputError(f"{path} is not a {kind} saved by bugfool")
    if details.pop("format") > FORMAT:
        raise InputError(f"{path} was saved by a newer bugfool; upgrade to read it")
    return tensors, details


def section(tensors: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The tensors called `name.*`, without that prefix."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
