"""What the attack commands show, and how they end."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bugfool.cli.signals import postponing_signals
from bugfool.core.errors import InputError, ModelStopped

if TYPE_CHECKING:
    from bugfool.output.folder import Output
    from bugfool.results.record import Result

EXIT_STATUS = {"solved": 0, "unsolved": 3, "already_target": 4, "stopped": 6, "interrupted": 130}
GATE_FAILED = 5


@contextmanager
def progress_bar(examples: int) -> Iterator[Callable[[int, int], None]]:
    from tqdm import tqdm

    with tqdm(total=examples, unit="example", leave=False, disable=None, delay=0.5, miniters=0) as bar:

        def show(found: int, passes: int) -> None:
            bar.set_postfix_str(f"{passes:,} passes", refresh=False)
            bar.update(found - bar.n)

        yield show


@contextmanager
def audit_bar() -> Iterator[tuple[Callable[[int, int], None], Callable[[float], None]]]:
    """The `progress` and the `estimate` of an audit. A log gets them too, but seldom."""
    from tqdm import tqdm

    pause = 0.5 if sys.stderr.isatty() else 10
    with tqdm(
        desc="auditing", unit="input", leave=False, delay=pause, mininterval=pause, miniters=0, smoothing=0
    ) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show, lambda accuracy: bar.set_postfix_str(f"robust accuracy {accuracy:.0%}", refresh=False)


def list_left_out(left_out: Mapping[str, str]) -> None:
    for file, reason in left_out.items():
        print(f"left out {file}: {reason}", file=sys.stderr)


@postponing_signals()
def save_one(result: "Result", output: "Output") -> int:
    """Save and describe a result, and return the exit status."""
    output.save(result)
    record = result.record
    list_left_out(record.left_out)
    print(record.summary())
    if held_out := record.held_out:
        print(
            f"on {held_out['pictures']:.0f} unseen pictures, patches/0000.png works in "
            f"{held_out['success']:.0%} of "
            f"{held_out['trials']:.0f} trials; untouched patches work in {held_out['control']:.0%}"
        )
    print(f"overview: {output.folder / 'overview.png'}")
    return EXIT_STATUS[record.status]


def save_each(attempts: Iterable[tuple[str, "Result | InputError"]], output: "Output") -> list[dict]:
    """Save each result in a folder of its own as it arrives, and keep summary.csv up to date."""
    from bugfool.output.summaries import SUMMARY

    try:
        for name, outcome in attempts:
            with postponing_signals():
                if isinstance(outcome, InputError):
                    output.pass_over(name, outcome)
                    list_left_out({name: str(outcome)})
                else:
                    list_left_out({} if output.parts else outcome.record.left_out)
                    output.add(name, outcome)
                    print(f"{name}: {outcome.record.summary()}")
    finally:
        if output.parts:
            print(f"summary: {output.folder / SUMMARY}")
    if not output.parts:
        last = output.rows[-1]
        kind = ModelStopped if last["status"] == "stopped" else InputError
        raise kind(f"no picture could be attacked; {last['name']}: {last['error']}")
    return output.rows
