"""The plan as Snakemake sees it: files to make, each named by a key."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from bugfool.planning.jobs import Job, digest
from bugfool.planning.plan import Plan

# Starting a job takes longer than one of these, so a job runs several. Each keeps its own key.
BATCHED_RULES = (
    "attack",
    "audio_attack",
    "naturalness",
    "song_naturalness",
    "relocation",
    "gradcam",
    "heatmap",
)
_ANALYSES_PER_ATTACK = 4


class Schedule:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        fetches = [*plan.fetches("mirror"), *plan.fetches("data")]
        single = [job for job in (*fetches, *plan.jobs.values()) if job.rule not in BATCHED_RULES]
        self.units: dict[str, list[Job]] = {job.key: [job] for job in single}
        self._markers: dict[Job, Path] = {}
        for rule in BATCHED_RULES:
            size = plan.scale.tasks_per_job * (1 if rule.endswith("attack") else _ANALYSES_PER_ATTACK)
            for batch in _batches([job for job in plan.jobs.values() if job.rule == rule], size):
                key = digest([job.key for job in batch])
                self.units[key] = batch
                self._markers |= dict.fromkeys(batch, Path(".snakemake", "batches", rule, key))
        # Jobs are planned after their inputs. Data may be gone, but a result made anew may differ.
        self._done = {job for job in fetches if job.is_done()}
        for job in plan.jobs.values():
            if job.is_done() and all(before.source or before in self._done for before in job.upstream):
                self._done.add(job)
        self.finished_files = {str(job.key_file) for job in self._done}

    def wanted(self, jobs: Iterable[Job]) -> list[str]:
        """The files to ask for, so that these jobs get done."""
        needed = (job for job in jobs if job not in self._markers or job not in self._done)
        return sorted({str(self._markers.get(job, job.key_file)) for job in needed})

    def inputs(self, key: str) -> list[str]:
        """What a unit waits for. A finished job does not wait for data that is gone."""
        return self.wanted(
            before
            for job in self.units[key]
            for before in job.upstream
            if job not in self._done or before in self._done
        )

    def of(self, folder: str) -> list[str]:
        """The files for a target rule, so that every job under `folder` gets done.

        They include the data that is there. Should Snakemake rerun a job for a reason of its own,
        it looks no further than ancient files allow, and would take the target for done.
        """
        jobs = self.plan.jobs.values()
        return self.wanted(
            job for job in jobs if job.folder.is_relative_to(folder) or (job.source and job in self._done)
        )

    def remove_stale_markers(self) -> None:
        """A marker from an earlier run must not vouch for results that were replaced since."""
        for marker in {marker for job, marker in self._markers.items() if job not in self._done}:
            marker.unlink(missing_ok=True)


def _batches(jobs: list[Job], size: int) -> Iterable[list[Job]]:
    """Runs of one experiment and one method together: they share a model, and take as long."""

    def kind(job: Job) -> tuple[str, str]:
        experiment, _, method, *_ = job.folder.name.split("-")
        return experiment, method if job.rule.endswith("attack") else ""

    for _, group in itertools.groupby(sorted(jobs, key=kind), kind):
        alike = list(group)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))
