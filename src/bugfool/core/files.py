"""Files and folders that appear whole or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ASSETS = Path(__file__).parent.parent / "assets"


def _hidden_sibling(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:8]}.partial{path.suffix}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _hidden_sibling(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_entries(folder: Path, outgoing: Sequence[Path]) -> Iterator[Path]:
    """Yield an empty folder, whose entries take the place of `outgoing` in `folder` if the block succeeds."""
    # The folder itself stays where it is: it may be a mount point, or somebody's working folder.
    draft = _hidden_sibling(folder / "new")
    new, old = draft / "new", draft / "old"
    moved: list[tuple[Path, Path]] = []
    try:
        new.mkdir(parents=True)
        old.mkdir()
        yield new
        leaving = [(entry, old / entry.name) for entry in outgoing if entry.exists()]
        for source, place in leaving + [(entry, folder / entry.name) for entry in new.iterdir()]:
            if os.path.lexists(place):
                raise FileExistsError(f"{place.name} is in the way")
            moved.append((source, place))
            source.rename(place)
        moved.clear()
    finally:
        for source, place in reversed(moved):
            if not source.exists():
                place.rename(source)
        shutil.rmtree(draft, ignore_errors=True)


def visible_entries(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not entry.name.startswith(".")]


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def visible_files(folder: Path) -> list[Path]:
    """The files at any depth, in name order, without hidden ones."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if not any(p.startswith(".") for p in path.relative_to(folder).parts)]


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    return [path for path in visible_files(folder) if path.suffix.lower() in suffixes]


def printable(text: str) -> str:
    """With an escape for each byte of a file's name that is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()
