"""Output folders. Nothing in one is ever lost, unless bugfool wrote it and replacing was asked for."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bugfool.core.errors import InputError, refusing
from bugfool.core.files import atomic_entries, visible_entries
from bugfool.core.locks import sole_writer
from bugfool.output.ownership import OVERVIEW, strangers
from bugfool.output.summaries import SUMMARY, Row, error_row, result_row, write_summary
from bugfool.results.record import Result
from bugfool.results.store import read_result, write_result


def save_result(result: Result, folder: str | Path, *, replace: bool = False) -> None:
    """Write a `result` to a new or empty `folder`, or with `replace` over an earlier result."""
    with claimed(Path(folder), replace) as output:
        output.save(result)


def load_result(folder: str | Path) -> Result:
    """Open the result in `folder`, as any release saved it."""
    return read_result(Path(folder))


class Output:
    """A folder that this run alone may write. What it held stays until the first result is whole."""

    def __init__(self, folder: Path, replace: bool) -> None:
        self.folder = folder
        self.rows: list[Row] = []
        self.parts: set[str] = set()
        self._earlier = self._replaceable()
        if self._earlier and not replace:
            raise InputError(
                f"{folder} already holds a result; choose another folder, or replace it with --replace"
            )

    def save(self, result: Result) -> None:
        with self.draft() as draft:
            _write_whole(draft, result)

    def add(self, name: str, result: Result) -> None:
        """Save one attempt of many in a folder of its own, together with the summary so far."""
        part = re.sub("[/\ud800-\udfff]", "_", name)  # surrogates stand for bytes that are not UTF-8
        while part.casefold() in self.parts:
            part += "_"
        self.rows.append(result_row(name, part, result.record))
        with self.draft() as draft:
            _write_whole(draft / part, result)
            write_summary(draft / SUMMARY, self.rows)
        self.parts.add(part.casefold())

    def pass_over(self, name: str, error: InputError) -> None:
        self.rows.append(error_row(name, error))
        if self.parts:
            with self.draft() as draft:
                write_summary(draft / SUMMARY, self.rows)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder, whose entries become this one's if the block succeeds."""
        outgoing = [self.folder / SUMMARY] if self.parts else []
        with refusing(f"cannot write {self.folder}", OSError), atomic_entries(self.folder, outgoing) as draft:
            yield draft
            if self._earlier:
                outgoing += self._replaceable()  # anew: the run may have taken hours
        self._earlier = []

    def _replaceable(self) -> list[Path]:
        with refusing(f"cannot read {self.folder}", OSError):
            if stranger := next(strangers(self.folder), None):
                raise InputError(
                    f"{self.folder} holds {stranger.relative_to(self.folder)}, which is not part of a "
                    "bugfool result or was changed since; move it, or choose another folder"
                )
            return visible_entries(self.folder)


@contextmanager
def claimed(folder: Path, replace: bool) -> Iterator[Output]:
    """Refuse now what could not be saved later, and keep other runs out."""
    check_writable(folder)
    with sole_writer(folder, folder / ".bugfool.lock"):
        yield Output(folder, replace)


def check_apart(inputs: Path, out: Path) -> None:
    if inputs.resolve().is_relative_to(out.resolve()) or out.resolve().is_relative_to(inputs.resolve()):
        raise InputError(f"{inputs} and {out} must not lie one inside the other; choose another --out")


def check_writable(folder: Path) -> None:
    with refusing(f"cannot write in {folder}", OSError):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write in {folder}: {nearest} is not a writable folder")


def _write_whole(folder: Path, result: Result) -> None:
    from bugfool.figures.overview import write_overview  # seaborn takes a second to import

    folder.mkdir(exist_ok=True)
    write_overview(folder / OVERVIEW, result)
    write_result(folder, result)  # last, so that its record lists every file
