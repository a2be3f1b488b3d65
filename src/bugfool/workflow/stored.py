"""Files that pass from one rule to another."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bugfool.attack.base import Attack
from bugfool.attack.driver import Callbacks
from bugfool.attack.task import Task
from bugfool.core.errors import InputError
from bugfool.core.files import sha256
from bugfool.core.settings import AttackSettings
from bugfool.core.tables import write_table
from bugfool.generators.disguises import Disguise
from bugfool.results.record import Result
from bugfool.results.recording import run_attack
from bugfool.results.store import read_result, write_result
from bugfool.workflow.job import Job


def write_items(path: str, items: Tensor) -> None:
    """Cut-outs or chirps."""
    np.savez_compressed(path, items=items.numpy())


def read_items(path: str) -> Tensor:
    return torch.from_numpy(np.load(path)["items"])


def write_tasks(job: Job, files: list[str], targets: list[int]) -> None:
    """With checksums, so that the list changes whenever one of its inputs does."""
    checksums = [sha256(job.folder / file) for file in files]
    write_table(Path(job.output.tasks), pd.DataFrame({"file": files, "target": targets, "sha256": checksums}))


def read_task(job: Job) -> tuple[Path, int]:
    """The clean input and the target of the job's task."""
    path, number = Path(job.input.tasks), int(job.wildcards.task)
    tasks = pd.read_csv(path)
    if number >= len(tasks):
        raise InputError(f"{path} lists only {len(tasks)} inputs that the model gets right; ask for fewer")
    return path.with_name(tasks.file[number]), int(tasks.target[number])


def store_attack(
    job: Job, task: Task, kind: type[Attack], settings: AttackSettings, disguise: Disguise
) -> None:
    """Run it, and write its result. Half a run must not pass for one."""
    result = run_attack(task, kind, settings, disguise, Callbacks(checkpoint=job.checkpoint))
    if result.record.status == "interrupted":
        raise KeyboardInterrupt
    if result.record.status == "stopped":
        raise InputError(str(result.record.why_stopped))
    result.record.data = job.data
    write_result(job.folder, result, packed=True)


def read_attack(record: str) -> Result:
    return read_result(Path(record).parent)


def runs_with_examples(records: list[str]) -> Iterator[tuple[str, Result]]:
    for record in records:
        if (result := read_attack(record)).record.examples:
            yield Path(record).parent.name, result
