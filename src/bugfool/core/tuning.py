"""The tuned path: folded batch norm, channels last, low precision and a captured step."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torch.utils._pytree import tree_map_only

from bugfool.core.device import exact_convolutions
from bugfool.core.errors import ModelStopped
from bugfool.core.pooling import BoxFiltering

Run = Callable[[nn.Module, Tensor], Tensor]

# How far a copy may stray: in its output, as a share of the largest, and in its gradient, as a cosine.
_REARRANGED = (1e-2, 0.99)
_ROUNDED = (0.5, 0.5)


def channels_last[Module: nn.Module](module: Module) -> Module:
    for parameter in module.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return module


def _call(module: nn.Module, inputs: Tensor) -> Tensor:
    return module(inputs.to(next(module.parameters(), inputs).dtype))


@torch.no_grad()
@exact_convolutions()
def tuned_copy(module: nn.Module, probe: Tensor, precision: torch.dtype, run: Run = _call) -> nn.Module:
    """The fastest frozen copy of `module` that has its output and its gradient on `probe`."""
    plain = copy.deepcopy(module).eval().float()
    for parameter in plain.parameters():
        parameter.requires_grad_(False).data = parameter.data.clone(memory_format=torch.contiguous_format)
    best: nn.Module = nn.Sequential(_ChannelsFirst(), plain)

    # A module may have no gradient, or no kernel for a lower precision.
    with suppress(RuntimeError, ModelStopped):
        expected = _response(best, probe, run)
        # Layout is checked in float32, where rounding cannot hide a wrong kernel.
        for candidate in _rearranged(plain, probe, run):
            if _agree(_response(candidate, probe, run), expected, *_REARRANGED):
                best = candidate
                break
        if precision != torch.float32:
            rounded = copy.deepcopy(best).to(precision)
            if _agree(_response(rounded, probe, run), expected, *_ROUNDED):
                best = rounded
        if probe.is_cpu:
            run(filtering := BoxFiltering(best), probe)
            best = filtering if filtering.has_box_filter else best
    return best


class _ChannelsFirst(nn.Module):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.contiguous()


def _rearranged(plain: nn.Module, probe: Tensor, run: Run) -> Iterator[nn.Module]:
    # On MPS, the backward pass of channels-last pooling can abort the process.
    if probe.device.type in ("cpu", "cuda"):
        yield channels_last(_fold_batch_norm(copy.deepcopy(plain), probe, run))
        # Folding is wrong for a convolution whose raw output has a second reader.
        yield channels_last(copy.deepcopy(plain))


@torch.enable_grad()
def _response(module: nn.Module, probe: Tensor, run: Run) -> tuple[Tensor, Tensor]:
    """The output, and the gradient of a fixed mixture of it."""
    probe = probe.clone().requires_grad_()
    output = run(module, probe).float().flatten()
    mixture = torch.arange(len(output), device=output.device).cos()
    (slope,) = torch.autograd.grad((output * mixture).sum(), probe)
    return output.detach(), slope.flatten().cpu().double()


def _agree(got: tuple[Tensor, Tensor], expected: tuple[Tensor, Tensor], share: float, cosine: float) -> bool:
    (output, slope), (true_output, true_slope) = got, expected
    close = (output - true_output).abs().max() <= share * true_output.abs().max()
    return bool(close) and bool(slope @ true_slope > cosine * slope.norm() * true_slope.norm())


def _fold_batch_norm(module: nn.Module, probe: Tensor, run: Run) -> nn.Module:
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
    run(module, probe)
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
    first, *_ = weights = list(parameters)
    return torch.optim.Adam(weights, rate, betas, capturable=first.is_cuda, fused=first.is_cpu or None)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    """One step, which leaves the gradients of every other parameter alone."""
    optimiser.zero_grad()
    loss.backward(inputs=[p for group in optimiser.param_groups for p in group["params"]])
    optimiser.step()


def captured[Outputs](work: Callable[[], Outputs], device: torch.device) -> Callable[[], Outputs]:
    """On CUDA, replay `work` as one graph. It must change state in place and never sync."""
    return _CudaGraph(work, device) if device.type == "cuda" else work


class _CudaGraph[Outputs]:
    WARM_UP_CALLS = 3

    def __init__(self, work: Callable[[], Outputs], device: torch.device) -> None:
        self.work, self.device = work, device
        self.stream = torch.cuda.Stream(device)
        self.graph = torch.cuda.CUDAGraph()
        self.calls = 0

    def __call__(self) -> Outputs:
        self.calls += 1
        with torch.cuda.device(self.device):
            if self.calls <= self.WARM_UP_CALLS:
                self._warm_up()
            else:
                if self.calls == self.WARM_UP_CALLS + 1:
                    with torch.cuda.graph(self.graph, stream=self.stream):
                        self.outputs = self.work()
                self.graph.replay()
            # The next replay overwrites the graph's own outputs.
            return tree_map_only(Tensor, torch.clone, self.outputs)

    def _warm_up(self) -> None:
        """A real call on a side stream, as capture requires."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.outputs = self.work()
        torch.cuda.current_stream().wait_stream(self.stream)
