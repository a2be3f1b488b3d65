"""Where the work runs, in which precision, and from which seed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from bugfool.core.errors import refusing


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or CUDA if there is one."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    with refusing(f"cannot use device {name!r}", RuntimeError, AssertionError, ImportError):
        return torch.zeros(1, device=name).device


def fastest_precision(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is some 40 times slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def random_state(device: torch.device) -> list[torch.Tensor]:
    return [generator.get_state() for generator in _generators(device)]


def set_random_state(device: torch.device, states: list[torch.Tensor]) -> None:
    # A checkpoint may come from another kind of device, and hold fewer or more states.
    for generator, state in zip(_generators(device), states, strict=False):
        generator.set_state(state)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Draw from `seed` inside the block, and leave the caller's random state as it was."""
    device = device or torch.device("cpu")
    before = random_state(device)
    for generator in _generators(device):
        generator.manual_seed(seed)
    try:
        yield
    finally:
        set_random_state(device, before)


def _generators(device: torch.device) -> list[torch.Generator]:
    if device.type != "cuda":
        return [torch.default_generator]
    torch.cuda.init()
    index = torch.cuda.current_device() if device.index is None else device.index
    return [torch.default_generator, torch.cuda.default_generators[index]]
