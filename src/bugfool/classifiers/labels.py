"""Class names, and finding the class that a user means."""

import difflib
import operator
import re
import unicodedata
from collections.abc import Sequence

from bugfool.classifiers.label_files import Labels, names_in_order
from bugfool.core.errors import InputError

_LISTED = 8
_SHORT = 24


def class_names(labels: Labels, count: int) -> list[str]:
    """A name for each of a model's `count` classes; without labels, its index."""
    if labels is None:
        return [str(index) for index in range(count)]
    names = names_in_order(labels)
    if len(names) != count:
        raise InputError(
            f"there are {len(names)} labels but the model has {count} classes; "
            "give one for each, with no header, comment or background line"
        )
    return names


def short_name(label: str) -> str:
    """The first synonym of a long name. A short one stays whole: "limit, 30" is not "limit, 50"."""
    return label if len(label) <= _SHORT else label.split(",")[0]


def find_class(labels: Sequence[str], wanted: int | str) -> int:
    """The index meant by a 0-based index, '#index', a name or one of a name's synonyms."""
    if not isinstance(wanted, str):
        return _checked_index(labels, operator.index(wanted))
    name = _folded(wanted)
    if re.fullmatch(r"#\d+", name):
        return _checked_index(labels, int(name[1:]))

    matches = {index for index, label in enumerate(labels) if name in (_folded(label), *_synonyms(label))}
    # Where classes are called "1", "2", ..., a number could be a name or an index.
    if re.fullmatch(r"-?\d+", name) and (not matches or 0 <= int(name) < len(labels)):
        matches.add(_checked_index(labels, int(name)))
    if len(matches) == 1:
        return matches.pop()
    if matches:
        raise InputError(f"{wanted!r} is ambiguous; choose one of: {_listing(labels, sorted(matches))}")
    raise InputError(
        f"no class is called {wanted!r}; the nearest are: {_listing(labels, _nearest(labels, name))}"
    )


def _checked_index(labels: Sequence[str], index: int) -> int:
    if not 0 <= index < len(labels):
        raise InputError(f"class {index} does not exist: indices run from 0 to {len(labels) - 1}")
    return index


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _synonyms(label: str) -> list[str]:
    return [_folded(part) for part in label.split(",")]


def _nearest(labels: Sequence[str], name: str) -> list[int]:
    def likeness(index: int) -> float:
        return max(
            (name in synonym.split()) + difflib.SequenceMatcher(None, name, synonym).ratio()
            for synonym in _synonyms(labels[index])
        )

    return sorted(range(len(labels)), key=likeness, reverse=True)[:5]


def _listing(labels: Sequence[str], indices: Sequence[int]) -> str:
    shown = "; ".join(f"#{index} ({labels[index]})" for index in indices[:_LISTED])
    return shown + ("; ..." if len(indices) > _LISTED else "")
