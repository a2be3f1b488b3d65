"""Photographs of moths: pinned in Costa Rica (Rodner et al. 2015), at rest in Europe (Korsch et al. 2021)."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.parse import quote

from bugfool.core.files import files_under
from bugfool.datasets.source import Remote, Source, github, unpacked

_COSTA_RICA = github("cvjena/costarica-moths", "847d1cf3e45f090a6b1046fe66c666325d75ae43")
_EU = github("cvjena/eu-moths-dataset", "fecaa386f294d9e8dbd22d1fd00c08fd4a4762a0")
_COSTA_RICA_SUM = "sha256:1a67821211ad2a503df89d801e94e63e6adeadd1c310d05e4f53458189ba7514"
_EU_SUM = "sha256:6111863d03db9d53de06cc00cedfabb6b0e866c0f017ef0d667c1b44f3881763"
_COSTA_RICA_LIST = Remote("downloadlinks.txt", f"{_COSTA_RICA}/downloadlinks.txt", _COSTA_RICA_SUM)
_EU_LIST = Remote("images.txt", f"{_EU}/images.txt", _EU_SUM)


def _costa_rica_photographs(folder: Path) -> list[Remote]:
    links = (folder / "downloadlinks.txt").read_text("utf-8").split()
    return [Remote(f"images/{link.rpartition('/')[2]}", link) for link in links]


def _eu_photographs(folder: Path) -> list[Remote]:
    lines = (folder / "images.txt").read_text("utf-8").splitlines()
    names = [f"images/{line.split(maxsplit=1)[1]}" for line in lines if line.strip()]
    return [Remote(name, f"{_EU}/{quote(name)}") for name in names]


COSTA_RICA = Source("costa_rica_moths", (_COSTA_RICA_LIST,), _costa_rica_photographs)
EU = Source("eu_moths", (_EU_LIST,), _eu_photographs)


@contextmanager
def photographs(folder: Path) -> Iterator[list[Path]]:
    """The files under images/, which a mirror may hold as images.zip."""
    archive = folder / "images.zip"
    with unpacked(archive) if archive.exists() else nullcontext(folder) as root:
        yield files_under(root / "images", {".jpg", ".jpeg"})
