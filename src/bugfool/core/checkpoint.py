"""Long runs that survive being killed."""

import io
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from bugfool.core.device import random_state, set_random_state
from bugfool.core.files import atomic_file

Parts = Mapping[str, Any]  # each has state_dict and load_state_dict


@dataclass(frozen=True)
class Checkpoint:
    """Where a run keeps its state, and how often."""

    path: Path
    seconds: float = 60.0


@contextmanager
def resumable(
    checkpoint: Checkpoint | None, parts: Parts, notes: dict[str, Any], device: torch.device
) -> Iterator[Callable[[], None]]:
    """Restore `parts`, `notes` and the random state, and yield a function to call between steps.

    That function saves them when the interval has passed. After SIGTERM it saves and exits.
    """
    if checkpoint is None:
        yield lambda: None
        return
    if checkpoint.path.exists():
        state = torch.load(checkpoint.path, map_location="cpu", weights_only=True)
        for name, part in parts.items():
            if isinstance(part, torch.optim.Optimizer):
                for group in state["parts"][name]["param_groups"]:  # it may come from another kind of device
                    group["capturable"] = part.defaults["capturable"]
            part.load_state_dict(state["parts"][name])
        notes.update(state["notes"])
        set_random_state(device, state["random"])
        print(f"resumed from {checkpoint.path}", flush=True)

    last_save = time.monotonic()
    signals: list[int] = []

    def save_if_due() -> None:
        nonlocal last_save
        terminated = bool(signals)
        if terminated or time.monotonic() - last_save >= checkpoint.seconds:
            states = {name: part.state_dict() for name, part in parts.items()}
            content = io.BytesIO()  # torch would not report a full disk as an OSError
            torch.save({"parts": states, "notes": notes, "random": random_state(device)}, content)
            with atomic_file(checkpoint.path) as draft:
                draft.write_bytes(content.getbuffer())
            last_save = time.monotonic()
        if terminated:
            raise SystemExit(128 + signal.SIGTERM)

    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield save_if_due
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    try:
        yield save_if_due
    finally:
        signal.signal(signal.SIGTERM, previous)
    if signals:
        save_if_due()
