"""python -m bugfool.steps OUTPUT PARAMS GPUS: run the jobs whose key ends the name of OUTPUT."""

import importlib
import os
import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from bugfool.core.checkpoint import Checkpoint
from bugfool.core.errors import InputError
from bugfool.core.files import read_json, visible_entries, write_json
from bugfool.core.provenance import hardware, versions
from bugfool.datasets.source import ORIGIN, mirrored
from bugfool.planning.jobs import Job, digest
from bugfool.planning.params import Params
from bugfool.planning.plan import Plan
from bugfool.planning.schedule import Schedule
from bugfool.steps.workspace import PROVENANCE, Workspace

_LOCKS = Path(".snakemake", "job-locks")


def main(output: str, params_json: str, gpus: str) -> None:
    params = Params.model_validate_json(params_json)
    plan = Plan(params)
    jobs = Schedule(plan).units.get(Path(output).name.removeprefix("key-"))
    if jobs is None:
        raise InputError("the code or the mirror changed after this job was planned; run the workflow again")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if cores := os.environ.get("SLURM_CPUS_PER_TASK"):
        torch.set_num_threads(int(cores))
    with ExitStack() as claims:
        device = _claim_gpu(claims) if int(gpus) and torch.cuda.is_available() else torch.device("cpu")
        if int(gpus) and device.type == "cpu":
            print("no GPU is visible to this job, so it runs on the CPU", flush=True)
        for job in jobs:
            # Unlike Snakemake's own lock, this one is released when its holder is killed.
            with FileLock(_LOCKS / digest(job.folder.as_posix())):
                if not job.is_done():
                    print(f"{job.rule}: {job.folder}", flush=True)
                    _outdate_what_follows(job, plan)
                    _run(job, device, params.checkpoint_seconds)
    Path(output).touch()


def _outdate_what_follows(job: Job, plan: Plan) -> None:
    """A result made anew may differ from the old one; data fetched anew cannot."""
    if job.source:
        return
    for after in plan.jobs.values():
        if job in after.upstream:
            after.key_file.unlink(missing_ok=True)


def _claim_gpu(claims: ExitStack) -> torch.device:
    """The first GPU that no other local job holds. Slurm shows each job only its own."""
    while "SLURM_JOB_ID" not in os.environ:
        for index in range(torch.cuda.device_count()):
            try:
                claims.enter_context(FileLock(_LOCKS / f"gpu-{index}", timeout=1))
            except Timeout:
                continue
            return torch.device("cuda", index)
    return torch.device("cuda", 0)


def _run(job: Job, device: torch.device, checkpoint_seconds: float) -> None:
    if stale := [before.folder for before in job.upstream if not before.is_done()]:
        raise InputError(f"{stale[0]} was changed by another run; run the workflow again")
    # Named by the key, so that only the same work resumes from it, and unknown to Snakemake.
    scratch = job.folder / f".resume-{job.key}"
    if job.source:
        _spare_others_files(job.folder)
    scratch.mkdir(parents=True, exist_ok=True)
    for entry in sorted(job.folder.iterdir(), key=lambda path: not path.name.startswith("key-")):
        if entry != scratch:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    data: dict[str, Any] = {}
    for before in job.upstream:
        data |= read_json(before.folder / PROVENANCE)["data"]
    workspace = Workspace(
        job.folder, scratch, Checkpoint(scratch / "state.pt", checkpoint_seconds), device, data
    )
    importlib.import_module(f"bugfool.steps.{job.rule}").run(workspace, **job.call_arguments())

    if job.source:
        data = {job.folder.name: read_json(job.folder / ORIGIN)}
    provenance = {
        "settings": job.settings,
        "data": data,
        "versions": versions(),
        "hardware": hardware(device),
    }
    write_json(job.folder / PROVENANCE, provenance)
    job.key_file.touch()
    shutil.rmtree(scratch)


def _spare_others_files(folder: Path) -> None:
    """A fetch empties its folder first, which must not hit a mirror or data that a user put there."""
    mirror = mirrored(Path(*folder.parts[1:]).as_posix(), required=False)
    if mirror and mirror.resolve() == folder.resolve():
        raise InputError(
            f"{folder} is both the mirror and the place to fetch into; move the mirror elsewhere"
        )
    ours = (folder / PROVENANCE).exists() or any(folder.glob(".resume-*"))
    if folder.exists() and visible_entries(folder) and not ours:
        raise InputError(f"{folder} holds files that bugfool did not fetch; move them, or see BUGFOOL_MIRROR")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except InputError as error:
        sys.exit(f"error: {error}")
