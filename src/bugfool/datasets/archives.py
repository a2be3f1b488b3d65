"""Zip archives, unpacked for as long as they are needed."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """zipfile drops '..' and absolute paths from names, and makes no links."""
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive) as members:
        members.extractall(folder)
        yield Path(folder)
