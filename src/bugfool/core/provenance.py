"""What a result records about where it came from."""

import platform
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch

_LIBRARIES = ("bugfool", "torch", "torchvision", "torchaudio", "timm", "numpy", "pillow")


@cache
def versions() -> dict[str, str | None]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **libraries, "commit": _commit()}


def hardware(device: torch.device) -> dict[str, str | int]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else _processor()
    return {"device": device.type, "name": name, "threads": torch.get_num_threads()}


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.machine())} ({torch.backends.cpu.get_cpu_capability()})"


def _commit() -> str | None:
    """bugfool's own commit, when it runs from its checkout."""
    checkout = Path(__file__).parents[3]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=12"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):  # compute nodes may lack git
        return None
