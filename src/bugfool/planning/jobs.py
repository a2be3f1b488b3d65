"""Jobs and their keys.

A job owns a folder, and is done when that folder holds the empty file `key-<key>`. The key is a
hash of the job's code, its arguments and the keys of the jobs among those arguments. File times
and Snakemake's metadata play no part, so results can be cloned, pulled and moved.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from bugfool.planning.code import fingerprint


@dataclass(frozen=True, eq=False)
class Job:
    """Calls `bugfool.steps.<rule>.run` with `arguments`, in which a job stands for its folder."""

    rule: str
    folder: Path
    arguments: dict[str, Any]
    # Fetched files depend on their source, not on the code that fetched them.
    source: object = None

    @cached_property
    def key(self) -> str:
        maker = self.source or fingerprint(f"bugfool.steps.{self.rule}")
        return digest([self.folder.as_posix(), maker, self.settings])

    @cached_property
    def settings(self) -> Any:
        """The arguments as plain data, with each job's key in its place."""
        return json.loads(json.dumps(self.arguments, default=_plain))

    @cached_property
    def upstream(self) -> list["Job"]:
        found: list[Job] = []
        _replace_jobs(self.arguments, found.append)
        return found

    @property
    def key_file(self) -> Path:
        return self.folder / f"key-{self.key}"

    def is_done(self) -> bool:
        return self.key_file.exists()

    def call_arguments(self) -> dict[str, Any]:
        return _replace_jobs(self.arguments, lambda job: job.folder)


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _plain(value: Job | BaseModel) -> object:
    return value.key if isinstance(value, Job) else value.model_dump()


def _replace_jobs(value: Any, replacement: Callable[[Job], object]) -> Any:
    if isinstance(value, dict):
        return {key: _replace_jobs(item, replacement) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_jobs(item, replacement) for item in value]
    return replacement(value) if isinstance(value, Job) else value
