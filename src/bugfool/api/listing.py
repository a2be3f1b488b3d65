"""The inputs in a user's folder, their classes, and why anything else in it is passed over."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bugfool.classifiers.labels import find_class
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import printable, visible_entries
from bugfool.core.pictures import PICTURE_SUFFIXES
from bugfool.core.sound import SOUND_SUFFIXES
from bugfool.output.ownership import audit_in, record_in

_NOTES = {".csv", ".db", ".ini", ".json", ".md", ".tsv", ".txt", ".xml", ".xmp", ".yaml", ".yml"}
_SUFFIXES = {"picture": PICTURE_SUFFIXES, "clip": SOUND_SUFFIXES}


class Labelled(NamedTuple):
    """Files are named from the folder down."""

    folder: Path
    classes: dict[str, int]
    left_out: dict[str, str]

    @property
    def unreadable(self) -> int:
        """How many of the files left out are probably inputs, of a kind that bugfool cannot read."""
        return sum("/" in name and Path(name).suffix.lower() not in _NOTES for name in self.left_out)


def inputs_in(folder: Path, kind: str) -> tuple[list[Path], dict[Path, str]]:
    """The pictures or clips at any depth, and why each other visible entry is skipped."""
    entries = _entries(folder, kind)
    skipped = {path: reason for path, reason in entries.items() if reason}
    if paths := [path for path in entries if path not in skipped]:
        return paths, skipped
    example = "".join(f" ({path}: {reason})" for path, reason in list(skipped.items())[:1])
    raise InputError(f"{folder} holds no {kind}s{example}")


def holds_sound(folder: Path) -> bool:
    """Whether it has more clips than pictures."""
    suffixes = [path.suffix.lower() for entry in _class_folders(folder) for path in _entries(entry, "clip")]
    return sum(s in SOUND_SUFFIXES for s in suffixes) > sum(s in PICTURE_SUFFIXES for s in suffixes)


def labelled_inputs(folder: Path, kind: str, labels: Sequence[str]) -> Labelled:
    """From one subfolder for each class. Those may be links, as in a subset of a larger set."""
    subfolders, classes = _class_folders(folder), dict[Path, int]()
    skipped = dict.fromkeys(set(visible_entries(folder)) - set(subfolders), "not in a class's folder")
    for subfolder in subfolders:
        entries = _entries(subfolder, kind)
        skipped |= {path: reason for path, reason in entries.items() if reason}
        if paths := [path for path in entries if path not in skipped]:
            classes |= dict.fromkeys(paths, _class_of(subfolder, labels))
    if not classes:
        raise InputError(f"{folder} needs one subfolder of {kind}s for each class, named after that class")
    return Labelled(
        folder,
        {path.relative_to(folder).as_posix(): index for path, index in classes.items()},
        {printable(path.relative_to(folder).as_posix()): why for path, why in sorted(skipped.items())},
    )


def _class_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    with refusing(f"cannot read {folder}", OSError):
        return sorted(entry for entry in visible_entries(folder) if entry.is_dir() and not _is_result(entry))


def _class_of(subfolder: Path, labels: Sequence[str]) -> int:
    name = unicodedata.normalize("NFC", subfolder.name)
    if labels.count(name) == 1:
        return labels.index(name)
    # Beside classes that are called by numbers, another number is no index: it would be another's class.
    if name.isdecimal() and any(label.isdecimal() and int(label) != n for n, label in enumerate(labels)):
        numbers = [n for n, label in enumerate(labels) if label.isdecimal() and int(label) == int(name)]
        if len(numbers) != 1:
            raise InputError(f"the folder {subfolder} must be named after a class, but none is called {name}")
        return numbers[0]
    try:
        return find_class(labels, name)
    except InputError as error:
        if (index := _imagenet_class(subfolder.name, labels)) is not None:
            return index
        unnamed = all(label.isdigit() for label in labels)
        hint = ". The model has no class names: give --labels" if unnamed else ""
        raise InputError(f"the folder {subfolder} must be named after a class, but {error}{hint}") from error


def _imagenet_class(name: str, labels: Sequence[str]) -> int | None:
    """ImageNet's folders are named by WordNet id. It counts only if the model has that class there."""
    if not re.fullmatch(r"n\d{8}", name):
        return None
    from timm.data import ImageNetInfo  # takes seconds to import

    info = ImageNetInfo()
    if len(labels) != info.num_classes() or name not in info.label_names():
        return None
    index = info.label_names().index(name)
    ours, imagenets = (label.split(",")[0] for label in (labels[index], info.index_to_description(index)))
    return index if ours in (str(index), imagenets) else None


def _entries(folder: Path, kind: str) -> dict[Path, str | None]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    return dict(_walk(folder, kind))


def _is_result(folder: Path) -> bool:
    return bool(record_in(folder) or audit_in(folder))


def _walk(folder: Path, kind: str) -> Iterator[tuple[Path, str | None]]:
    try:
        entries = [(entry, entry.is_dir()) for entry in sorted(visible_entries(folder))]
    except OSError as error:
        yield folder, f"cannot be opened: {error.strerror}"
        return
    for entry, is_folder in entries:
        if not is_folder:
            is_input = entry.suffix.lower() in _SUFFIXES[kind] and not entry.is_fifo()
            yield entry, None if is_input else f"not a kind of {kind} that bugfool reads"
        elif entry.is_symlink():
            yield entry, "a link to a folder"
        elif _is_result(entry):
            yield entry, "an earlier result"
        else:
            yield from _walk(entry, kind)
