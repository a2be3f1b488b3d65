"""What bugfool puts round a user's module to feed it, which is no part of that module's weights."""

from torch import nn


class Adapter(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model


def unadapted(module: nn.Module) -> nn.Module:
    return module.model if isinstance(module, Adapter) else module
