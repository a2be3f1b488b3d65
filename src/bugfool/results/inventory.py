"""The checksums by which a result's files can be told from anything else."""

import hashlib
import json
from pathlib import Path
from typing import Any

from bugfool.core.files import read_json, sha256, visible_files, write_json
from bugfool.results.record import Record

RECORD = "result.json"


def write_record(folder: Path, record: Record) -> None:
    """Write the record, which from then on vouches for itself and for every file now in `folder`."""
    files = {file.relative_to(folder).as_posix(): sha256(file) for file in visible_files(folder)}
    # JSON makes every key a string, which changes their order.
    content = json.loads(json.dumps(record.model_dump() | {"files": files}))
    write_json(folder / RECORD, content | {"checksum": _checksum(content)})


def has_checksums(record: Record) -> bool:
    return record.format > 1 or bool(record.checksum)


def altered_files(folder: Path, record: Record) -> dict[str, str]:
    """What is wrong with each file that is no longer as it was written."""
    edited = has_checksums(record) and _checksum(read_json(folder / RECORD)) != record.checksum
    return ({RECORD: "was changed"} if edited else {}) | changed_files(folder, record.files)


def changed_files(folder: Path, checksums: dict[str, str]) -> dict[str, str]:
    faults = {}
    for name, checksum in checksums.items():
        if not (file := folder / name).is_file():
            faults[name] = "is missing"
        elif not lies_in(folder, name):
            faults[name] = "is a link"
        elif sha256(file) != checksum:
            faults[name] = "was changed"
    return faults


def lies_in(folder: Path, name: str) -> bool:
    """Whether the name leads to its file through no link."""
    return (folder / name).resolve() == folder.resolve() / name


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content | {"checksum": None}, sort_keys=True).encode()).hexdigest()
