"""The audio of the VB100 bird data set (Ge et al. 2016)."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bugfool.core.errors import InputError
from bugfool.core.files import files_under
from bugfool.datasets.source import Remote, Source, unpacked

_ARCHIVE = "vb100_audio.zip"
SOURCE = Source("birds", (Remote(_ARCHIVE, f"https://zenodo.org/record/60375/files/{_ARCHIVE}"),))


@contextmanager
def recordings(folder: Path) -> Iterator[list[Path]]:
    """The files in the folder's archive, whatever a mirror calls it."""
    archives = sorted(folder.glob("*.zip"))
    if len(archives) != 1:
        raise InputError(f"{folder} must hold one .zip of recordings, not {len(archives)}")
    with unpacked(archives[0]) as root:
        yield files_under(root, {".mp3", ".wav", ".flac"})
