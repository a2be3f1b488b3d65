"""Whole models that torch has saved. Loading one runs code from the file."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bugfool.classifiers.base import Kind
from bugfool.classifiers.batches import Batches
from bugfool.classifiers.checkpoints import Adapter
from bugfool.classifiers.declared import declared
from bugfool.classifiers.naming import ModelOptions, described, options_of
from bugfool.core.errors import InputError, refusing


class _Arranged(Adapter):
    def __init__(self, model: nn.Module, arranged: Callable[[Tensor], Tensor]) -> None:
        super().__init__(model)
        self.arranged = arranged

    def forward(self, inputs: Tensor) -> Any:
        return self.model(self.arranged(inputs).contiguous())


def scripted_classifier(file: Path, options: ModelOptions, device: torch.device, kind: type[Kind]) -> Kind:
    with refusing(f"cannot read {file} as TorchScript", Exception):
        from torch.jit._serialization import load  # torch 2.16 dropped its public name

        module = load(file, map_location=device)
    return described(_frozen(module), file.name, options, kind)


def exported_classifier(file: Path, options: ModelOptions, device: torch.device, kind: type[Kind]) -> Kind:
    from torch.export.passes import move_to_device_pass

    options.allow_only(file.name, *options_of(kind))
    with refusing(f"cannot read {file} as a torch.export program", Exception), file.open("rb") as stream:
        program = move_to_device_pass(torch.export.load(stream), device)
        module = _frozen(program.module())
    names = program.graph_signature.user_inputs
    inputs = [node.meta["val"] for node in program.graph.find_nodes(op="placeholder") if node.name in names]
    if len(names) != 1 or not inputs or not isinstance(inputs[0], Tensor):
        raise InputError(f"{file.name} must take one tensor, not {list(names)}")
    shape = [side if isinstance(side, int) else None for side in inputs[0].shape]
    layout = declared(file.name, shape, options, kind)
    batches = _batches(inputs[0].shape[0], program.range_constraints)
    return kind(_Arranged(module, layout.arranged), name=file.name, batches=batches, **layout.options)


def _batches(size: Any, ranges: dict) -> Batches:
    if isinstance(size, int):
        return Batches(size, size)
    allowed = ranges[size.node.expr]
    # Export assumes at least 2 of any free size, but does not hold a caller to that.
    return Batches(int(allowed.lower) if allowed.lower > 2 else 1, int(min(allowed.upper, sys.maxsize)))


def _frozen(module: nn.Module) -> nn.Module:
    for parameter in module.parameters():  # TorchScript has no `requires_grad_`
        parameter.requires_grad_(False)
    return module
