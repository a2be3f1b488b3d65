"""Files and folders that appear whole or not at all."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Collection, Iterator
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
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder, whose content replaces the visible content of `path` if the block succeeds."""
    # An existing folder stays where it is: it may be a mount point, or somebody's working folder.
    existed = path.exists()
    draft = _hidden_sibling(path / "new" if existed else path)
    draft.mkdir(parents=True)
    try:
        yield draft
        if not existed:
            draft.rename(path)
            return
        new, old = list(draft.iterdir()), draft / ".old"
        old.mkdir()
        for entry in visible_entries(path):
            entry.rename(old / entry.name)
        for entry in new:
            entry.rename(path / entry.name)
    finally:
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


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of these kinds at any depth, in name order, without hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
