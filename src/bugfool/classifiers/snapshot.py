"""Has a module changed since it was copied?"""

import hashlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn


def tensors_of(module: nn.Module) -> Iterator[Tensor]:
    yield from module.parameters()
    yield from module.buffers()
    for layer in module.modules():
        # Freezing TorchScript turns its weights into constants, and removes `training`.
        if isinstance(layer, torch.jit.ScriptModule) and not layer._c.hasattr("training"):
            nodes = (node for node in layer.graph.nodes() if node.kind() == "prim::Constant")
            constants = (node.output().toIValue() for node in nodes)
            yield from (value for value in constants if isinstance(value, Tensor) and value.ndim)


def digest_of(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in tensors_of(module):
        digest.update(tensor.detach().cpu().double().numpy().tobytes())
    return digest.hexdigest()


class Snapshot:
    """Keeps the weights themselves, since a write through `.data` leaves no other trace."""

    def __init__(self, module: nn.Module) -> None:
        tensors = list(tensors_of(module))
        self.outline = _outline(module, tensors)
        self.tensors = [tensor.detach().clone() for tensor in tensors]

    def matches(self, module: nn.Module) -> bool:
        tensors = list(tensors_of(module))
        return self.outline == _outline(module, tensors) and all(map(torch.equal, self.tensors, tensors))


def _outline(module: nn.Module, tensors: list[Tensor]) -> list[object]:
    """The layers, their hooks and plain settings, and where the tensors are."""
    outline: list[object] = [(tensor.device, tensor.dtype) for tensor in tensors]
    for name, layer in module.named_modules(remove_duplicate=False):
        settings = {key: value for key, value in vars(layer).items() if isinstance(value, (int, float, str))}
        hooks = [*layer._forward_pre_hooks, *layer._forward_hooks]
        outline.append((name, layer, hooks, settings | {"training": False}))
    return outline
