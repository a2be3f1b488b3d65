"""What every script of the workflow runs inside: a clean folder, a device, a checkpoint and a record."""

# ruff: noqa: E402
import gc

gc.disable()  # until the job starts: collecting is a fifth of the imports, which are most of a short job

import atexit
import hashlib
import json
import os
import shutil
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import Timeout
from pydantic import BaseModel

from bugfool.core.checkpoint import Checkpoint
from bugfool.core.device import choose_device
from bugfool.core.errors import InputError
from bugfool.core.files import read_json, sha256, write_json
from bugfool.core.provenance import hardware, versions
from bugfool.workflow.fingerprint import fingerprint
from bugfool.workflow.locks import job_lock
from bugfool.workflow.log import logging_to

PROVENANCE = "job.json"


@dataclass(frozen=True)
class Job:
    input: Any  # the rule's named inputs, outputs and wildcards
    output: Any
    wildcards: Any
    recipe: dict[str, Any]
    folder: Path
    device: torch.device
    checkpoint: Checkpoint
    data: dict[str, Any]  # the origin of every data set upstream

    def settings[Model: BaseModel](self, kind: type[Model]) -> Model:
        return kind.model_validate(self.recipe["settings"])


@contextmanager
def running(snakemake: Any) -> Iterator[Job]:
    """The script ends with this block."""
    gc.freeze()
    gc.enable()
    atexit.register(gc.unfreeze)  # or, after an error, extension modules report leaks
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    torch.set_num_threads(snakemake.threads)
    with logging_to(snakemake.log[0]), ExitStack() as claims:
        job = _start(snakemake, claims)
        yield job
        record = {"data": job.data, "versions": versions(), "hardware": hardware(job.device)}
        write_json(job.folder / PROVENANCE, {"settings": job.recipe, **record})
        job.checkpoint.path.unlink(missing_ok=True)
    # Taking torch apart would be a quarter of a short job.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _start(snakemake: Any, claims: ExitStack) -> Job:
    recipe, folder = snakemake.params.recipe, Path(snakemake.output[0]).parent
    script = Path(snakemake.scriptdir, f"{recipe['script']}.py")
    if recipe["code"] != fingerprint(script, recipe.get("method")):
        raise InputError("the code changed after this job was planned; run the workflow again")
    claims.enter_context(job_lock(folder))
    inputs = [Path(path) for path in snakemake.input]
    digest = hashlib.sha256(json.dumps([recipe, *map(sha256, inputs)], sort_keys=True).encode()).hexdigest()
    # Unknown to Snakemake, which would delete it, and named so that only the same work resumes from it.
    checkpoint = Checkpoint(folder / f".resume-{digest[:16]}.pt", snakemake.config["checkpoint_seconds"])
    for entry in set(folder.iterdir()) - {checkpoint.path}:
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    data: dict[str, Any] = {}
    for record in sorted({path.with_name(PROVENANCE) for path in inputs}):
        data |= read_json(record)["data"] if record.exists() else {}
    device = _claim_gpu(claims) if recipe["device"] == "cuda" else torch.device("cpu")
    return Job(
        snakemake.input, snakemake.output, snakemake.wildcards, recipe, folder, device, checkpoint, data
    )


def _claim_gpu(claims: ExitStack) -> torch.device:
    """The first visible GPU that no other job of this host and allocation holds."""
    try:
        choose_device("cuda")
    except InputError as error:
        raise InputError(f"{error}. If there is no GPU, set the scale's gpus to 0") from error
    owner = f"{socket.gethostname()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    while True:
        for index in range(torch.cuda.device_count()):
            try:
                claims.enter_context(job_lock(Path(f"gpu-{owner}-{index}"), timeout=1))
            except Timeout:
                continue
            return torch.device("cuda", index)
