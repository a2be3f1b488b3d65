"""Users still have TorchScript files, though torch 2.16 has no public way to make one."""

from torch.jit._freeze import freeze
from torch.jit._script import script
from torch.jit._serialization import save
from torch.jit._trace import trace

__all__ = ["freeze", "save", "script", "trace"]
