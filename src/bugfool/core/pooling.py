"""The backward pass of padded average pooling, which is slow on a CPU and wrong on CUDA.

https://github.com/pytorch/pytorch/issues/188344
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_FAULTY_DEVICE = "cuda"
_BOX_FILTER: dict[str, Any] = {"kernel_size": 3, "stride": 1, "padding": 1}  # as Inception calls it


def mend_pooling(outputs: Tensor, inputs: Tensor) -> None:
    """Make each padded average pooling between the two take its backward pass channels first.

    The channels-last kernel of most torch releases shifts the gradient by the padding. Working on
    the autograd graph reaches layers, functional calls and TorchScript alike.
    """
    if inputs.device.type != _FAULTY_DEVICE:
        return
    waiting: list[Any] = [outputs.grad_fn]
    seen = {None, inputs.grad_fn}
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
        padded = node.name() == "AvgPool2DBackward0" and any(node._saved_padding)
        if padded and node._saved_self.stride(-3) <= node._saved_self.stride(-1):
            node._raw_saved_self.register_hooks(_channels_first_blank, lambda blank: blank)


def _channels_first_blank(saved: Tensor) -> Tensor:
    """The saved input's layout picks the kernel, which never reads its values."""
    return torch.empty_like(saved, memory_format=torch.contiguous_format)


class BoxFiltering(nn.Module):
    """Runs a module with each 3 x 3 box filter as its own backward pass, which is five times faster."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module, self.has_box_filter = module, False

    def forward(self, inputs: Tensor) -> Any:
        with _BoxFilters() as mode:
            outputs = self.module(inputs)
        self.has_box_filter = mode.found
        return outputs


class _BoxFilters(TorchFunctionMode):
    found = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.avg_pool2d and len(args) == 1 and kwargs == _BOX_FILTER:
            self.found = True
            return _BoxFilter.apply(args[0])
        return func(*args, **(kwargs or {}))


class _BoxFilter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor) -> Tensor:
        return F.avg_pool2d(inputs, **_BOX_FILTER)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return F.avg_pool2d(gradient, **_BOX_FILTER)
