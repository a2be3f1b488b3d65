"""Where a data set comes from, and which copy of it a run uses."""

import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bugfool.core.errors import InputError, refusing
from bugfool.core.files import read_json, sha256

SUMS = "SHA256SUMS"
ORIGIN = "origin.json"
OFFICIAL = "official"


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    checksum: str | None = None  # "sha256:..." or "md5:..."


@dataclass(frozen=True)
class Source:
    """`listed` reads the downloaded `files` for more to fetch, of which a few may be gone."""

    name: str
    files: tuple[Remote, ...]
    listed: Callable[[Path], list[Remote]] | None = None


def github(repository: str, commit: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}"


def read_sums(path: Path) -> dict[str, str]:
    """File names and their checksums, from the output of sha256sum."""
    with refusing(f"cannot read {path}", OSError, ValueError):
        rows = [line.split(maxsplit=1) for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        sums = {name.removeprefix("*").removeprefix("./"): digest.lower() for digest, name in rows}
    return {name: digest for name, digest in sums.items() if name not in (SUMS, ORIGIN)}


def pinned(name: str) -> dict[str, str]:
    sums = read_sums(Path(__file__).parent / "checksums" / f"{name}.txt")
    return {file: f"sha256:{digest}" for file, digest in sums.items()}


def mirrored(name: str, *, required: bool = True) -> Path | None:
    """This data set's folder in BUGFOOL_MIRROR, if that is set."""
    if not (mirror := os.environ.get("BUGFOOL_MIRROR")):
        return None
    folder = Path(mirror).expanduser() / name
    if (folder / SUMS).is_file():
        return folder
    if required:
        raise InputError(f"BUGFOOL_MIRROR has no {folder / SUMS}; `snakemake mirror` writes a full mirror")
    return None


def is_official_copy(folder: Path) -> bool:
    """Whether the folder was fetched from the official source, and lists the same files still."""
    origin = folder / ORIGIN
    return origin.exists() and read_json(origin) == {"official": True, "checksum": sha256(folder / SUMS)}


def identity(name: str) -> str:
    """What tells this copy of a data set from another, without reading the data."""
    folder = mirrored(name, required=False)
    return OFFICIAL if folder is None or is_official_copy(folder) else sha256(folder / SUMS)


def weights_name(model: str) -> str:
    return f"models/{model}"


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """For as long as it is needed. zipfile drops '..' and absolute paths from names, and makes no links."""
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive) as members:
        members.extractall(folder)
        yield Path(folder)
