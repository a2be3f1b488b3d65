"""What the attack commands show, and how they end."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bugfool.core.errors import InputError

if TYPE_CHECKING:
    from bugfool.attack.result import Result

EXIT_STATUS = {"solved": 0, "unsolved": 3, "already_target": 4, "interrupted": 130}
_SUMMARY_FIELDS = {
    "status",
    "examples",
    "classifier_passes",
    "seconds",
    "natural_share",
    "control",
    "patch_size",
}


@contextmanager
def progress_bar(examples: int) -> Iterator[Callable[[int, int], None]]:
    from tqdm import tqdm

    with tqdm(total=examples, unit="example", leave=False, disable=None, delay=0.5, miniters=0) as bar:

        def show(found: int, passes: int) -> None:
            bar.set_postfix_str(f"{passes:,} passes", refresh=False)
            bar.update(found - bar.n)

        yield show


@contextmanager
def deaf_to_ctrl_c() -> Iterator[None]:
    """While a result is being saved."""
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def list_left_out(left_out: Mapping[str, str]) -> None:
    for file, reason in left_out.items():
        print(f"left out {file}: {reason}", file=sys.stderr)


def save_one(result: "Result", out: Path, replace: bool) -> int:
    """Save and describe a result, and return the exit status."""
    from bugfool.api import save_result

    with deaf_to_ctrl_c():
        save_result(result, out, replace=replace)
    record = result.record
    list_left_out(record.left_out)
    print(record.summary())
    if held_out := record.held_out:
        print(
            f"on {held_out['pictures']:.0f} unseen pictures, patches/0000.png works in "
            f"{held_out['success']:.0%} of "
            f"{held_out['trials']:.0f} trials; untouched patches work in {held_out['control']:.0%}"
        )
    print(f"overview: {out / 'overview.png'}")
    return EXIT_STATUS[record.status]


def save_each(attempts: Iterable[tuple[str, "Result | InputError"]], out: Path, replace: bool) -> list[dict]:
    """Save each result in a folder of its own as it arrives, and keep summary.csv up to date."""
    import pandas as pd

    from bugfool.api.saving import SUMMARY, output_folder, write_whole
    from bugfool.core.tables import write_table

    rows: list[dict] = []
    saved: set[str] = set()
    for name, outcome in attempts:
        if isinstance(outcome, InputError):
            rows.append({"name": name, "status": "unreadable", "error": str(outcome)})
            print(f"{name}: {outcome}")
        else:
            folder = name.replace("/", "_")
            while folder.casefold() in saved:
                folder += "_"
            # The first result replaces the whole folder; until then an old one stays.
            with deaf_to_ctrl_c(), output_folder(out / folder if saved else out, replace) as draft:
                write_whole(draft if saved else draft / folder, outcome)
            list_left_out({} if saved else outcome.record.left_out)
            saved.add(folder.casefold())
            record = outcome.record
            rows.append(
                {
                    "name": name,
                    "folder": folder,
                    "clean": record.clean[0].label,
                    **record.model_dump(include=_SUMMARY_FIELDS),
                }
            )
            print(f"{name}: {record.summary()}")
        if saved:
            write_table(out / SUMMARY, pd.DataFrame(rows).convert_dtypes())
    if not saved:
        raise InputError("none of the pictures could be read")
    print(f"summary: {out / SUMMARY}")
    return rows
