"""Class names in class order, from the forms in which people keep them."""

import ast
import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import permutations, zip_longest
from numbers import Integral
from pathlib import Path
from typing import Any

from bugfool.core.errors import InputError, refusing

Labels = Sequence[str] | Mapping[str, int] | Mapping[int, str] | str | Path | None
_Numbered = Sequence[tuple[Any, Any]]  # (index, name)

_INDEX = re.compile(r"-?\d+(\.0+)?([eE]\+0\d)?")
_SYNSET = re.compile(r"^n\d{4,}[\s,;:|]+(?=\S)")
_INDEX_FIRST = re.compile(r"(?P<index>\d+)(\s*[:=]\s*|\s+-\s+|[.)]?\s+)(?P<name>.*[^\W\d].*)")
_INDEX_LAST = re.compile(r"(?=.*[^\W\d])(?P<name>.+?)(\s*[:=]\s*|\s+-\s+|\s+)(?P<index>\d+),?")
_NOT_A_NAME = re.compile(r"[-+.,\deE%]*\d%?|n\d{4,}")
_NAME_HEADING = re.compile(r"name$|^label$|^class$", re.IGNORECASE)
_WAY_OUT = "give the names as a JSON list, in class order"


def names_in_order(labels: Labels) -> list[str]:
    if isinstance(labels, str | Path):
        return read_labels(Path(labels))
    if isinstance(labels, Mapping):
        # Python's types tell which side is the index, even where classes are called "1", "10", "2".
        for pairs in (list(labels.items()), [(index, name) for name, index in labels.items()]):
            if all(isinstance(index, Integral) and isinstance(name, str) for index, name in pairs):
                return _ordered([pairs], "the labels")
    return _from_collection(labels, "the labels")


def read_labels(path: Path) -> list[str]:
    """JSON, a Python literal, or one class on each line."""
    with refusing(f"cannot read {path} as UTF-8 text", OSError, UnicodeError):
        text = path.read_text(encoding="utf-8-sig")
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()
    if not text:
        raise InputError(f"{path} is empty")
    if "\0" in text:
        raise InputError(f"cannot read {path} as UTF-8 text: it holds NUL bytes")
    with refusing(f"cannot read the labels in {path}", ValueError, SyntaxError, TypeError, csv.Error):
        if re.match(r"""[{\[]\s*'|\{\s*\d""", text):
            return _from_collection(ast.literal_eval(text), str(path))
        if path.suffix.lower() == ".json" or re.match(r'[{\[]\s*["{\[]', text):
            with refusing(f"{path} is not valid JSON", ValueError):
                return _from_collection(json.loads(text, object_pairs_hook=_without_repeats), str(path))
        lines = [_SYNSET.sub("", line.strip()) for line in text.split("\n")]
        readings = _index_columns(lines, str(path)) or _indices_beside_names(lines)
    if readings:
        return _ordered(readings, str(path))
    names = [_unquoted(line) for line in lines]
    if "" in names:
        raise InputError(f"{path} has no name for class {names.index('')}: write one name on each line")
    return names


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if repr(content.setdefault(key, value)) != repr(value):
            raise ValueError(f"the key {key!r} comes twice")
    return content


def _from_collection(content: Any, where: str) -> list[str]:
    if isinstance(content, Set):
        raise InputError(f"{where}: a set has no order; give a list, or a mapping between names and indices")
    if isinstance(content, str) or not isinstance(content, Iterable):
        raise InputError(f"{where} must be a list of names, or a mapping between names and indices")
    if not isinstance(content, Mapping):
        return [_name(name, where) for name in content]
    if isinstance(content.get("id2label"), Mapping):
        return _ordered([list(content["id2label"].items())], where)
    if isinstance(by_name := content.get("label2id", content.get("class_to_idx")), Mapping):
        return _ordered([[(index, name) for name, index in by_name.items()]], where)
    return _ordered([list(content.items()), [(index, name) for name, index in content.items()]], where)


def _index_columns(lines: list[str], where: str) -> list[_Numbered]:
    """A reading for each column of a table that could be the index.

    Lines with no number are headers or comments: a class lost that way fails the count.
    """
    for delimiter in "\t;,|":
        table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [cells for row in table if any(cells := [cell.strip() for cell in row])]
        numbered = [row for row in rows if sum(map(bool, row)) > 1 and any(map(_is_index, row))]
        if len(numbered) <= len(rows) / 2:
            continue
        if delimiter == "," and len(set(map(len, numbered))) > 1:  # commas between synonyms, unquoted
            numbered = [[cell for cell in row if cell] for row in numbered]
            columns = [*range(min(map(len, numbered))), -1]
            return [[(row[at], ", ".join(row[:at] + row[at:][1:])) for row in numbered] for at in columns]
        header = next((row for row in reversed(rows[: rows.index(numbered[0])]) if len(row) > 1), [])
        return _table_readings(list(zip_longest(*numbered, fillvalue="")), header, where)
    return []


def _table_readings(columns: list[tuple[str, ...]], header: list[str], where: str) -> list[_Numbered]:
    """One column holds the names. Any other, such as a count or a category, is no part of them."""
    filled = [n for n, cells in enumerate(columns) if all(cells)]
    texts = [n for n in filled if not all(map(_NOT_A_NAME.fullmatch, columns[n]))]
    headed = [n for n in texts if n < len(header) and _NAME_HEADING.search(header[n])]
    names = [n for n in headed or texts if len(set(columns[n])) == len(columns[n])] or headed or texts
    if len(names) > 1:
        raise InputError(
            f"{where}: more than one column could hold the names; head one 'name', or {_WAY_OUT}"
        )
    pairs = [(index, name) for index, name in permutations(filled, 2) if name in (names or filled)]
    return [list(zip(columns[index], columns[name], strict=True)) for index, name in pairs] or [[]]


def _indices_beside_names(lines: list[str]) -> list[_Numbered]:
    """Readings of "0 cat" or "cat: 0". The numbers of "20 km/h" and "grade 1" belong to the names."""
    readings: list[_Numbered] = []
    for pattern in (_INDEX_FIRST, _INDEX_LAST):
        found = [match for line in lines if (match := pattern.fullmatch(line))]
        pairs = [(int(match["index"]), _unquoted(match["name"])) for match in found]
        numbers = {index for index, _ in pairs}
        stems = {name.removesuffix("s") for _, name in pairs}
        if (
            len(pairs) > max(1, sum(map(bool, lines)) / 2)
            and len(stems) >= 0.75 * len(pairs)
            and (numbers >= {0, 1} or max(numbers) <= len(pairs))
        ):
            readings.append(pairs)
    return readings


def _ordered(readings: Sequence[_Numbered], where: str) -> list[str]:
    """The one order in which the indices are exactly 0 to n - 1."""
    numbered = [
        sorted((int(float(index)), _name(name, where)) for index, name in pairs)
        for pairs in readings
        if pairs and all(_is_index(index) for index, _ in pairs)
    ]
    if not numbered:
        raise InputError(f"{where}: not every class has a name and a whole-number index; {_WAY_OUT}")
    orders = {tuple(name for _, name in pairs) for pairs in numbered if not _fault(pairs)}
    if len(orders) > 1:
        raise InputError(f"{where}: more than one column of numbers could be the index; {_WAY_OUT}")
    if not orders:
        raise InputError(
            f"{where}: the indices must run from 0 to {len(numbered[0]) - 1}, but {_fault(numbered[0])}; "
            f"correct them, or {_WAY_OUT}"
        )
    return list(orders.pop())


def _fault(pairs: _Numbered) -> str | None:
    for expected, (index, _) in enumerate(pairs):
        if index != expected:
            if expected == 0:
                return f"they start at {index}"
            return f"{index} comes twice" if index < expected else f"{expected} is missing"
    return None


def _is_index(value: object) -> bool:
    return bool(_INDEX.fullmatch(str(value).strip()))


def _name(value: object, where: str) -> str:
    if isinstance(value, list | tuple) and _SYNSET.match(keras := " ".join(map(str, value))):
        value = keras
    if value is None or isinstance(value, list | tuple | Mapping):
        raise InputError(f"{where}: {value!r:.60} is not a class name")
    return _SYNSET.sub("", str(value))


def _unquoted(name: str) -> str:
    """Without what a spreadsheet or a program puts around it."""
    return re.sub(r"""^(['"])(.*)\1$""", r"\2", name.strip(",; "))
