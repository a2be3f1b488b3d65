"""The tuned path: folded batch norm, channels last, low precision and a captured step."""

import copy
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torch.utils._pytree import tree_map_only

Outputs = TypeVar("Outputs")
Module = TypeVar("Module", bound=nn.Module)


def channels_last(module: Module) -> Module:
    for parameter in module.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return module


def tuned_copy(module: nn.Module, probe: Tensor, precision: torch.dtype) -> nn.Module:
    """A frozen copy of `module` that computes the same thing sooner."""
    plain = copy.deepcopy(module).eval().requires_grad_(False).float()
    folded = _fold_batch_norm(copy.deepcopy(plain), probe)
    # Folding is wrong for a convolution whose raw output has a second reader.
    expected = plain(probe)
    agrees = (folded(probe) - expected).abs().max() <= 1e-2 * expected.abs().max()
    return channels_last(folded if agrees else plain).to(precision)


def _fold_batch_norm(module: nn.Module, probe: Tensor) -> nn.Module:
    """Merge each batch norm into the convolution that feeds it, as seen in one forward pass."""
    outputs: list[tuple[nn.Conv2d, Tensor]] = []
    feeders: dict[nn.Module, nn.Conv2d] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            outputs.append((layer, output))
        else:
            feeders.update((layer, conv) for conv, made in outputs if made is inputs[0])

    watched = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]
    hooks = [layer.register_forward_hook(watch) for layer in watched]
    module(probe)
    for hook in hooks:
        hook.remove()

    for name, norm in list(module.named_modules()):
        if norm not in feeders or norm.running_mean is None:
            continue
        conv = feeders[norm]
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        # timm's norm layers carry their activation.
        module.set_submodule(name, getattr(norm, "act", nn.Identity()))
    return module


def adam(parameters: Iterable[Tensor], rate: float, betas: tuple[float, float]) -> torch.optim.Adam:
    """Adam that can be captured in a CUDA graph."""
    parameters = list(parameters)
    return torch.optim.Adam(parameters, rate, betas, capturable=parameters[0].is_cuda)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step, which leaves the gradients of every other parameter alone."""
    optimiser.zero_grad()
    loss.backward(inputs=[p for group in optimiser.param_groups for p in group["params"]])
    optimiser.step()


def captured(step: Callable[[], Outputs], device: torch.device) -> Callable[[], Outputs]:
    """On CUDA, replay `step` as one graph. It must change state in place and never sync."""
    return _CudaGraphStep(step, device) if device.type == "cuda" else step


class _CudaGraphStep(Generic[Outputs]):
    WARM_UP_STEPS = 3

    def __init__(self, step: Callable[[], Outputs], device: torch.device) -> None:
        self.step, self.device = step, device
        self.stream = torch.cuda.Stream(device)
        self.graph = torch.cuda.CUDAGraph()
        self.calls = 0

    def __call__(self) -> Outputs:
        self.calls += 1
        with torch.cuda.device(self.device):
            if self.calls <= self.WARM_UP_STEPS:
                self._warm_up()
            else:
                if self.calls == self.WARM_UP_STEPS + 1:
                    with torch.cuda.graph(self.graph, stream=self.stream):
                        self.outputs = self.step()
                self.graph.replay()
            # The next replay overwrites the graph's own outputs.
            return tree_map_only(Tensor, torch.clone, self.outputs)

    def _warm_up(self) -> None:
        """A real step on a side stream, as capture requires."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.outputs = self.step()
        torch.cuda.current_stream().wait_stream(self.stream)
