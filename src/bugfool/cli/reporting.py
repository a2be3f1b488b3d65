"""What the attack commands show, and how they end."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from bugfool.cli.signals import postponing_signals
from bugfool.core.errors import InputError, ModelStopped

if TYPE_CHECKING:
    from bugfool.output.folder import Output
    from bugfool.results.record import Result

EXIT_STATUS = {"solved": 0, "unsolved": 3, "already_target": 4, "stopped": 6, "interrupted": 130}
GATE_FAILED = 5
_LOG_SECONDS = 5


@contextmanager
def progress_bar(examples: int) -> Iterator[Callable[[int, int], None]]:
    from tqdm import tqdm

    with tqdm(total=examples, unit="example", leave=False, disable=None, delay=0.5, miniters=0) as bar:

        def show(found: int, passes: int) -> None:
            bar.set_postfix_str(f"{passes:,} passes", refresh=False)
            bar.update(found - bar.n)

        yield show


class AuditLine:
    """The `progress` of an audit. A terminal gets one line, rewritten; a log gets a new one at times."""

    def __init__(self, minutes: float | None = None) -> None:
        self.limit, self.accuracy, self.width = 60 * (minutes or math.inf), "", 0
        self.began = self.logged = time.monotonic()
        self.done = self.total = 0

    def estimate(self, accuracy: float) -> None:
        self.accuracy = f", robust accuracy {accuracy:.0%} so far"
        if not self.done:  # the first input's other attacks can take minutes
            self._show(f"{self.accuracy}, perhaps {self._left(1)} or more left")

    def __call__(self, done: int, total: int) -> None:
        self.done, self.total = done, total
        self.began = self.began if done else time.monotonic()
        self._show(f"{self.accuracy}, about {self._left(done)} left" if done else "")

    def _left(self, done: int) -> timedelta:
        spent = time.monotonic() - self.began
        return timedelta(seconds=round(max(0, min(spent * (self.total - done) / done, self.limit - spent))))

    def _show(self, news: str) -> None:
        line = f"audited {self.done:,} of {self.total:,}{news}"
        self.close()
        if self.done < self.total and sys.stderr.isatty():
            print(line, end="", file=sys.stderr, flush=True)
            self.width = len(line)
        elif news and self.done < self.total and time.monotonic() - self.logged > _LOG_SECONDS:
            print(line, file=sys.stderr, flush=True)
            self.logged = time.monotonic()

    def close(self) -> None:
        print(f"\r{' ' * self.width}\r" * bool(self.width), end="", file=sys.stderr, flush=True)
        self.width = 0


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
        share = f"{held_out['success']:.0%} of {held_out['trials']:.0f} trials"
        control = f"untouched patches work in {held_out['control']:.0%}"
        print(f"on {held_out['pictures']:.0f} unseen pictures, patches/0000.png works in {share}; {control}")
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
