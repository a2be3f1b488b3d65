"""Output folders. Nothing in one is ever lost, unless it is a result and replacing was asked for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bugfool.api.inputs import PathLike
from bugfool.attack.result import Result
from bugfool.attack.store import RECORD, read_result, write_result
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_folder, visible_entries

SUMMARY = "summary.csv"
_PARTS = {
    RECORD,
    "examples.csv",
    "history.csv",
    "overview.png",
    "input.png",
    "input.wav",
    "inputs",
    "patches",
    "examples",
}


def save_result(result: Result, folder: PathLike, *, replace: bool = False) -> None:
    """Write the examples, their patches, a table of them, an overview and result.json."""
    with output_folder(Path(folder), replace) as draft:
        write_whole(draft, result)


def load_result(folder: PathLike) -> Result:
    return read_result(Path(folder))


def write_whole(folder: Path, result: Result) -> None:
    from bugfool.figures.overview import write_overview  # seaborn takes a second to import

    write_result(folder, result)
    write_overview(folder / "overview.png", result)


@contextmanager
def output_folder(folder: Path, replace: bool) -> Iterator[Path]:
    check_output(folder, replace)
    with refusing(f"cannot write {folder}", OSError), atomic_folder(folder) as draft:
        yield draft


def check_output(folder: Path, replace: bool) -> None:
    """Refuse now what could not be saved later."""
    check_writable(folder)
    if not folder.exists() or not visible_entries(folder):
        return
    if not _holds_only_results(folder):
        raise InputError(f"{folder} holds files that are not part of a bugfool result; choose another folder")
    if not replace:
        raise InputError(
            f"{folder} already holds a result; choose another folder, or replace it with --replace"
        )


def check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write in {folder}: {nearest} is not a writable folder")


def _holds_only_results(folder: Path) -> bool:
    entries = {entry.name: entry for entry in visible_entries(folder)}
    if RECORD in entries:
        numbered = (
            file.stem.isdigit()
            for entry in entries.values()
            if entry.is_dir()
            for file in visible_entries(entry)
        )
        return entries.keys() <= _PARTS and all(numbered)
    parts = [entry for name, entry in entries.items() if name != SUMMARY]
    return bool(parts) and all((part / RECORD).exists() and _holds_only_results(part) for part in parts)
