"""data/ is a cache that every scale shares. A scale's rules depend on a receipt for each part of it.

So data that is absent, as in a fresh clone, outdates no result, and is fetched only when a job needs it.
"""

import shutil
from pathlib import Path

from bugfool.core.errors import InputError
from bugfool.core.files import read_json, visible_entries, write_json
from bugfool.datasets.catalogue import SOURCES
from bugfool.datasets.source import ORIGIN, SUMS, identity, mirrored, read_sums
from bugfool.workflow.locks import job_lock

DATA = Path("data")
_STAMP = ".source.json"


def source_of(name: str) -> list[object]:
    """What decides the content of a data set, or of `models/<timm name>`."""
    remotes = SOURCES[name].files if name in SOURCES else ()
    return [identity(name), *([remote.url, remote.checksum] for remote in remotes)]


def fetched(receipt: str) -> Path:
    """The folder that a receipt stands for."""
    return DATA / read_json(Path(receipt))["name"]


def write_receipt(receipt: Path, name: str) -> None:
    origin = read_json(ensure(name) / ORIGIN)
    write_json(receipt, {"name": name, "data": {Path(name).name: origin}})


def ensure(name: str, root: Path = DATA) -> Path:
    """Make root/name hold the current source's files. An interrupted call resumes."""
    from bugfool.datasets.fetch import fetch, fetch_weights  # too slow an import for a dry run

    folder, source = root / name, source_of(name)
    with job_lock(folder):
        if (folder / _STAMP).exists() and read_json(folder / _STAMP) == source:
            return folder
        _spare_others_files(folder, name)
        scratch = folder / f".resume-{identity(name)[:16]}"
        scratch.mkdir(parents=True, exist_ok=True)
        (folder / _STAMP).unlink(missing_ok=True)
        for entry in set(folder.iterdir()) - {scratch}:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

        fetch(SOURCES[name], scratch) if name in SOURCES else fetch_weights(Path(name).name, scratch)
        for file in (*read_sums(scratch / SUMS), SUMS, ORIGIN):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (scratch / file).rename(folder / file)
        write_json(folder / _STAMP, source)
        shutil.rmtree(scratch)
    return folder


def _spare_others_files(folder: Path, name: str) -> None:
    """A fetch empties its folder first, which must not hit a mirror or data that a user put there."""
    mirror = mirrored(name, required=False)
    if mirror and mirror.resolve() == folder.resolve():
        raise InputError(
            f"{folder} is both the mirror and the place to fetch into; move the mirror elsewhere"
        )
    ours = (folder / ORIGIN).exists() or any(folder.glob(".resume-*"))
    if folder.exists() and visible_entries(folder) and not ours:
        raise InputError(f"{folder} holds files that bugfool did not fetch; move them, or see BUGFOOL_MIRROR")
