"""Fetching a data set, from its URLs or from a mirror. A file is kept only once it is checked."""

import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pooch
from PIL import Image
from tqdm.auto import tqdm

from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_file, sha256, write_json
from bugfool.core.hub import limit_hub_timeout
from bugfool.datasets.source import (
    ORIGIN,
    SUMS,
    Remote,
    Source,
    is_official_copy,
    mirrored,
    read_sums,
    weights_name,
)

_HEADERS = {"User-Agent": "bugfool"}  # some hosts turn away the default of requests
_RETRIES = 3
_MOST_DEAD_LINKS = 0.05


def fetch(source: Source, folder: Path, retries: int = _RETRIES) -> None:
    """Fill `folder`. Files that an interrupted call left there are not fetched again."""
    if mirror := mirrored(source.name):
        names = _copy(mirror, folder)
        official = is_official_copy(mirror) or _matches_pins(source, folder)
    else:
        names, official = _download_all(source, folder, retries)
    _seal(folder, names, official)


def fetch_weights(model: str, folder: Path) -> None:
    """A timm model's published weights, as model.safetensors."""
    from huggingface_hub import hf_hub_download
    from timm.models import get_pretrained_cfg

    if mirror := mirrored(weights_name(model), required=False):
        return _seal(folder, _copy(mirror, folder), is_official_copy(mirror))
    limit_hub_timeout()
    with refusing(f"cannot get the published weights of {model}", OSError, RuntimeError):
        config = get_pretrained_cfg(model, allow_unregistered=False)
        if not config or not config.hf_hub_id:
            raise InputError(f"{model} has no published weights")
        published = hf_hub_download(config.hf_hub_id, "model.safetensors", library_name="bugfool")
    with atomic_file(folder / "model.safetensors") as draft:
        shutil.copyfile(published, draft)
    return _seal(folder, ["model.safetensors"], official=True)


def _seal(folder: Path, names: list[str], official: bool) -> None:
    with atomic_file(folder / SUMS) as draft:
        draft.write_text("".join(f"{sha256(folder / name)}  {name}\n" for name in sorted(names)), "utf-8")
    write_json(folder / ORIGIN, {"official": official, "checksum": sha256(folder / SUMS)})


def _inside(folder: Path, name: str) -> Path:
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"the listed file {name!r} would land outside {folder}")
    return folder / name


def _copy(mirror: Path, folder: Path) -> list[str]:
    sums = read_sums(mirror / SUMS)
    for name, digest in sums.items():
        with refusing(f"cannot copy {mirror / name}", OSError), atomic_file(_inside(folder, name)) as draft:
            shutil.copyfile(mirror / name, draft)
            if sha256(draft) != digest:
                raise InputError(f"{mirror / name} does not match its line in {SUMS}")
    return list(sums)


def _matches_pins(source: Source, folder: Path) -> bool:
    def matches(remote: Remote) -> bool:
        algorithm, _, digest = (remote.checksum or "").partition(":")
        path = folder / remote.name
        return bool(digest) and path.exists() and pooch.file_hash(str(path), algorithm) == digest

    return source.listed is None and all(map(matches, source.files))


def _download_all(source: Source, folder: Path, retries: int) -> tuple[list[str], bool]:
    """The names of the files that came, and whether that is all of them."""
    for remote in source.files:
        _download(remote, folder, retries, progress=True)
    listed = {remote.name: remote for remote in source.listed(folder)} if source.listed else {}
    dead: list[str] = []

    def attempt(remote: Remote) -> None:
        if len(dead) > _MOST_DEAD_LINKS * len(listed):
            return
        try:
            _download(remote, folder, retries, progress=False)
        except InputError as error:
            dead.append(remote.name)
            print(error, file=sys.stderr)

    with ThreadPoolExecutor(8) as pool:
        list(tqdm(pool.map(attempt, listed.values()), source.name, len(listed), disable=not listed))
    if len(dead) > _MOST_DEAD_LINKS * len(listed):
        raise InputError(f"more than {_MOST_DEAD_LINKS:.0%} of the links of {source.name} are dead")
    if dead:
        print(f"{source.name}: going on without {len(dead)} of {len(listed)} files", file=sys.stderr)
    return [remote.name for remote in source.files] + sorted(listed.keys() - dead), not dead


def _download(remote: Remote, folder: Path, retries: int, *, progress: bool) -> None:
    def download_and_check(url: str, draft: str, _: object) -> None:
        pooch.HTTPDownloader(progressbar=progress, timeout=60, headers=_HEADERS)(url, draft, None)
        _check_content(Path(draft), Path(remote.name).suffix.lower())

    _inside(folder, remote.name).parent.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("WARNING")
    fetcher = pooch.Pooch(folder, "", {remote.name: remote.checksum}, {remote.name: remote.url}, retries)
    with refusing(f"cannot download {remote.url}", OSError, ValueError):
        fetcher.fetch(remote.name, downloader=download_and_check)


def _check_content(path: Path, suffix: str) -> None:
    """Catch what a missing checksum cannot. pooch tries again after a ValueError."""
    with path.open("rb") as file:
        start = file.read(64).strip()
    if not start or start.lower().startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
        raise ValueError("the server sent a web page or nothing in place of the file")
    if suffix == ".zip" and not zipfile.is_zipfile(path):
        raise ValueError("the archive is cut off")
    if suffix in (".jpg", ".jpeg", ".png"):
        try:
            with Image.open(path) as picture:
                picture.load()
        except OSError as error:
            raise ValueError("the picture is damaged") from error
