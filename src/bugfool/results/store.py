"""Results on disk: as files to look at, or packed, which suits a workflow's hundreds of runs."""

import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from bugfool.attack.mix import Mix
from bugfool.attack.overlay import Overlay
from bugfool.attack.paste import Paste
from bugfool.attack.verify import Examples
from bugfool.core.errors import InputError, refusing
from bugfool.core.files import printable, read_json
from bugfool.core.pictures import open_picture, read_picture, write_image
from bugfool.core.sound import read_sound
from bugfool.core.tables import write_table
from bugfool.results.inventory import RECORD, write_record
from bugfool.results.record import FORMAT, Record, Result

TABLE = "examples.csv"
HISTORY = "history.csv"
_PACK = "patches.npz"
_DAMAGE = (OSError, ValueError, KeyError, TypeError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error)


def write_result(folder: Path, result: Result, *, packed: bool = False) -> None:
    """Fill `folder`. The record comes last, and lists whatever the folder then holds."""
    overlay, examples = result.overlay, result.examples
    inputs = _input_names(len(overlay.clean), overlay.suffix)
    for name, clean in zip(inputs, overlay.clean, strict=True):
        overlay.write(folder / name, clean)

    files = _numbered("examples", len(examples.patches), overlay.suffix)
    patches = _numbered("patches", len(examples.patches), overlay.suffix)
    if packed:
        np.savez_compressed(folder / _PACK, patches=examples.patches.numpy())
    else:
        for number, (file, patch) in enumerate(zip(files, patches, strict=True)):
            overlay.write(folder / patch, examples.patches[number])
            overlay.write(folder / file, result.attacked(slice(number, number + 1))[0])

    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:  # a large PNG takes seconds
        names = _numbered("photos", len(result.photos), ".png")
        list(pool.map(lambda name, photo: write_image(folder / name, photo()), names, result.photos))

    poses = examples.poses.double().reshape(-1, len(overlay.pose_names)).numpy()
    table = pd.DataFrame(poses, columns=overlay.pose_names)
    table = table.assign(confidence=examples.confidences.numpy(), untouched=examples.untouched.bool().numpy())
    if not packed:
        table.insert(0, "file", files)
        table.insert(1, "patch", patches)
    if not result.record.target:
        table["class"] = examples.classes.numpy()
    if len(inputs) > 1:
        table["input"] = [inputs[number] for number in examples.input_ids]
    write_table(folder / TABLE, table)
    write_table(folder / HISTORY, result.history.round(5))
    left_out = {printable(file): printable(reason) for file, reason in result.record.left_out.items()}
    write_record(folder, result.record.model_copy(update={"left_out": left_out}))


def read_record(folder: Path) -> Record:
    with refusing(f"cannot read {folder / RECORD}", OSError, ValueError, KeyError, TypeError):
        content = read_json(folder / RECORD)
        if content["format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer bugfool; upgrade to read it")
        record = Record(**content)
    # Up to format 2, each method's own search for a place was called pepg.
    settings = record.settings
    if record.format < 3 and settings.get("placement") == "pepg" and settings["method"] != "paper":
        settings["placement"] = "optimised"
    return record


def read_result(folder: Path) -> Result:
    record = read_record(folder)
    with refusing(f"the result in {folder} is damaged", *_DAMAGE):
        overlay = _read_overlay(folder, record)
        table = read_examples_table(folder)
        _check_table(table, record, overlay)
        if "patch" not in table:
            patches = torch.from_numpy(np.load(folder / _PACK)["patches"])
        else:
            stored = [overlay.read(folder / name) for name in table.patch]
            patches = torch.stack(stored) if stored else torch.zeros(0)
        if len(patches) != len(table):
            raise ValueError(f"{_PACK} holds {len(patches)} patches, not {len(table)}")
        inputs = _input_names(len(record.clean), overlay.suffix)
        input_ids = torch.tensor([inputs.index(name) for name in table.get("input", inputs[:1] * len(table))])
        poses = torch.tensor(table[[*overlay.pose_names]].to_numpy(np.float32))
        confidences = torch.tensor(table["confidence"].to_numpy(np.float32))
        classes = torch.tensor([record.target.index] * len(table) if record.target else list(table["class"]))
        untouched = torch.tensor(list(table.get("untouched", [False] * len(table)))).bool()  # not in format 1
        examples = Examples(input_ids.long(), patches, poses, confidences, classes.long(), untouched)
        photos = [partial(open_picture, folder / name) for name in record.files if name.startswith("photos/")]
        return Result(record, overlay, examples, pd.read_csv(folder / HISTORY), photos)


def read_examples_table(folder: Path) -> pd.DataFrame:
    with refusing(f"cannot read {folder / TABLE}", OSError, ValueError):
        return pd.read_csv(folder / TABLE)


def own_files(record: Record) -> list[str]:
    """The names that `write_result` gives to files, in either layout."""
    suffix = (Mix if record.model.get("rate") else Paste).suffix
    numbered = (name for kind in ("examples", "patches") for name in _numbered(kind, record.examples, suffix))
    return [TABLE, HISTORY, _PACK, *_input_names(len(record.clean), suffix), *numbered]


def _check_table(table: pd.DataFrame, record: Record, overlay: Overlay) -> None:
    numbers = [*overlay.pose_names, "confidence"]
    named = {"file": "examples", "patch": "patches"} if {"file", "patch"} & set(table) else {}
    if missing := [column for column in (*named, *numbers) if column not in table]:
        raise ValueError(f"{TABLE} has no column {missing[0]}")
    if len(table) != record.examples:
        raise ValueError(f"{TABLE} lists {len(table)} examples, not {record.examples}")
    if not np.isfinite(table[numbers].apply(pd.to_numeric, errors="coerce").to_numpy(np.float32)).all():
        raise ValueError(f"{TABLE} has a place or a confidence that is not a number")
    for column, kind in named.items():
        if others := set(table[column]) - set(_numbered(kind, len(table), overlay.suffix)):
            raise ValueError(f"{TABLE} names {others.pop()}, which is not one of its {kind}")


def _read_overlay(folder: Path, record: Record) -> Overlay:
    if rate := record.model.get("rate"):
        sounds = [read_sound(folder / name) for name in _input_names(len(record.clean), Mix.suffix)]
        return Mix(torch.stack(sounds), record.patch_size, rate)
    pictures = [read_picture(folder / name) for name in _input_names(len(record.clean), Paste.suffix)]
    return Paste(torch.stack(pictures), record.patch_size)


def _input_names(count: int, suffix: str) -> list[str]:
    return [f"input{suffix}"] if count == 1 else _numbered("inputs", count, suffix)


def _numbered(kind: str, count: int, suffix: str) -> list[str]:
    return [f"{kind}/{number:04}{suffix}" for number in range(count)]
