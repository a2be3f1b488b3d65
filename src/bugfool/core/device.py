"""Where the work runs, in which precision, and from which seed."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from bugfool.core.errors import InputError, one_line

# torch 2.9 warns of a switch that `exact_convolutions` has to set.
warnings.filterwarnings("ignore", "Please use the new API settings to control TF32")


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or CUDA if there is one."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.ones(1, device=name).add_(1).device  # a kernel, which a build may lack for this GPU
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use device {name!r}: {_cause(name, one_line(error))}") from error


def _cause(name: str, message: str) -> str:
    build, advice = torch.version.cuda, "install another build of torch, as docs/cluster.md shows"
    if name.startswith("cuda") and not build:
        return f"this torch was built without CUDA; {advice}"
    if re.search("driver.*(too old|insufficient)", message):
        return f"this torch is built for CUDA {build}, which needs a newer driver; update that, or {advice}"
    if "no kernel image" in message:
        return f"this torch, built for CUDA {build}, has no kernels for this GPU; {advice}"
    return message


def fastest_precision(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is some 40 times slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    """Without the cache of cast weights, which a CUDA graph cannot hold."""
    native = fastest_precision(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=native, cache_enabled=False)


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """Keep cuDNN from rounding float32 to TF32."""
    cudnn: Any = torch.backends.cudnn

    def choose(conv: str, rnn: str) -> None:
        # A model's own `cudnn.flags` raises unless the older switch agrees with the newer two.
        cudnn.allow_tf32 = conv == "tf32"
        cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = conv, rnn

    before = cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    choose("ieee", "ieee")
    try:
        yield
    finally:
        choose(*before)


def random_state(device: torch.device) -> list[torch.Tensor]:
    """The CPU's, and then the accelerator's if `device` is one."""
    if device.type == "cpu":
        return [torch.get_rng_state()]
    return [torch.get_rng_state(), torch.get_device_module(device).get_rng_state(device)]


def set_random_state(device: torch.device, states: list[torch.Tensor]) -> None:
    torch.set_rng_state(states[0])
    # A checkpoint may come from another kind of device, whose state does not fit this one.
    for state, current in zip(states[1:], random_state(device)[1:], strict=False):
        if state.shape == current.shape:
            torch.get_device_module(device).set_rng_state(state, device)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Draw from `seed` inside the block, and leave the caller's random state as it was."""
    cpu = torch.device("cpu")
    device = device or cpu
    before = random_state(device)
    states = [torch.Generator(where).manual_seed(seed).get_state() for where in (cpu, device)]
    set_random_state(device, states)
    try:
        yield
    finally:
        set_random_state(device, before)
