"""Telling what bugfool wrote from what it did not. In doubt, a file is the user's."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import torch

from bugfool.core.errors import InputError
from bugfool.core.files import read_json, sha256, visible_entries, visible_files
from bugfool.output.summaries import SUMMARY, describes
from bugfool.results.inventory import RECORD, altered_files, has_checksums
from bugfool.results.record import HISTORY_COLUMNS, Record
from bugfool.results.store import HISTORY, TABLE, own_files, read_examples_table, read_record, read_result

AUDIT = "audit.json"
OVERVIEW = "overview.png"
_FORMAT_1_COLUMNS = {"file", "patch", "confidence", "class", "input"}  # and those of the pose


def record_in(folder: Path) -> Record | None:
    """The record, if the folder holds one of bugfool's."""
    try:
        return read_record(folder) if (folder / RECORD).is_file() else None
    except (InputError, OSError):
        return None


def audit_in(folder: Path) -> dict[str, str] | None:
    """The checksum of each file, if the folder holds an audit of bugfool's."""
    try:
        content = read_json(folder / AUDIT)
        return dict(content["files"]) if content["versions"]["bugfool"] else None
    except (ValueError, OSError, KeyError, TypeError):
        return None


def strangers(folder: Path) -> Iterator[Path]:
    """What replacing the folder's visible entries would lose, that is not as bugfool wrote it."""
    entries = sorted(visible_entries(folder))
    if record := record_in(folder):
        yield from _strangers_in_result(folder, record, entries)
        return
    if audit := audit_in(folder):
        yield from _unlisted(folder, {AUDIT, *audit}, entries)
        listed = (file for file in visible_files(folder) if file != folder / AUDIT)
        yield from (f for f in listed if sha256(f) != audit.get(f.relative_to(folder).as_posix()))
        return
    summary = folder / SUMMARY
    records = {part.name: found for part in entries if not part.is_symlink() and (found := record_in(part))}
    yield from (entry for entry in entries if entry != summary and entry.name not in records)
    # Without a summary of them, they are separate runs that someone keeps in one place.
    if entries and not describes(summary, records):
        yield summary if summary in entries else entries[0]
    for name, record in records.items():
        yield from _strangers_in_result(folder / name, record, sorted((folder / name).iterdir()))


def _strangers_in_result(folder: Path, record: Record, entries: list[Path]) -> Iterator[Path]:
    files = {RECORD, *(record.files if has_checksums(record) else [*own_files(record), OVERVIEW])}
    yield from _unlisted(folder, files, entries)
    edited = altered_files(folder, record) if has_checksums(record) else _edited_in_format_1(folder)
    yield from (folder / name for name in edited if (folder / name).exists())


def _unlisted(folder: Path, files: set[str], entries: list[Path]) -> Iterator[Path]:
    folders = {parent.as_posix() for name in files for parent in PurePosixPath(name).parents}
    for entry in entries:
        for path in (entry, *(() if entry.is_symlink() else sorted(entry.rglob("*")))):
            listed = folders if path.is_dir() else files
            if path.is_symlink() or path.relative_to(folder).as_posix() not in listed:
                yield path


def _edited_in_format_1(folder: Path) -> Iterator[str]:
    """It has no checksums, but its files must agree with each other."""
    try:
        result, table = read_result(folder), read_examples_table(folder)
        if not set(table) <= {*_FORMAT_1_COLUMNS, *result.overlay.pose_names}:
            yield TABLE
        if list(result.history) != HISTORY_COLUMNS:
            yield HISTORY
        for number, name in enumerate(table.get("file", [])):
            rendered = result.attacked(slice(number, number + 1))[0]
            if (folder / name).exists() and not torch.equal(result.overlay.read(folder / name), rendered):
                yield name
    except (InputError, RuntimeError):
        yield RECORD
