"""A job may outlive a Snakemake that was killed, so jobs lock what they use."""

from pathlib import Path

from filelock import FileLock


def job_lock(subject: Path, timeout: float = -1) -> FileLock:
    return FileLock(Path(".snakemake", "job-locks", subject.as_posix().replace("/", "-")), timeout=timeout)
