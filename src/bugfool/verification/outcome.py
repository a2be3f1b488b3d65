"""What checking a result, or a run of several, has found."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from bugfool.results.record import Status


class Answers(NamedTuple):
    """How many examples get each kind of answer."""

    kept: int = 0  # the goal is met
    other: int = 0  # neither the target nor the clean answer
    clean: int = 0  # the model's answer to the clean input


@dataclass(frozen=True)
class Verification:
    model: str
    examples: int
    intact: int = 0  # distinct examples whose files and row agree with each other and with their checksums
    as_saved: int = 0  # files that meet the goal
    changes: dict[str, Answers] = field(default_factory=dict)
    clean_meets_goal: bool = False
    faults: tuple[str, ...] = ()  # each way in which the result is not as it was written
    unchecked: tuple[str, ...] = ()  # what could not be checked, and why
    photos: Answers = field(default_factory=Answers)  # for photos/, through the model's resize and crop
    conditions: str = ""  # what the attack expected
    is_audit: bool = False
    parts: dict[str, "Verification"] = field(default_factory=dict)  # of a run; the rest are then its totals

    @property
    def defended(self) -> dict[str, int]:
        """How many examples still meet the goal after each change."""
        return {name: answers.kept for name, answers in self.changes.items()}

    @property
    def holds(self) -> bool:
        whole = (self.examples > 0 or self.is_audit) and self.examples == self.intact == self.as_saved
        return whole and not self.clean_meets_goal and not self.faults

    @property
    def status(self) -> Status:
        if self.holds:
            return "solved"
        failed = self.faults or any(part.status == "unsolved" for part in _telling(self.parts))
        return "already_target" if self.clean_meets_goal and not failed else "unsolved"


def totals(parts: dict[str, Verification], faults: Iterable[str]) -> Verification:
    found = parts.values()
    changes = dict.fromkeys(name for part in found for name in part.changes)
    return Verification(
        model=", ".join(sorted({part.model for part in found})),
        examples=sum(part.examples for part in found),
        intact=sum(part.intact for part in found),
        as_saved=sum(part.as_saved for part in found),
        changes={name: _added(part.changes.get(name, Answers()) for part in found) for name in changes},
        clean_meets_goal=any(part.clean_meets_goal for part in _telling(parts)),
        faults=(*faults, *(f"{name}: {fault}" for name, part in parts.items() for fault in part.faults)),
        unchecked=tuple(dict.fromkeys(note for part in found for note in part.unchecked)),
        photos=_added(part.photos for part in found),
        conditions=", ".join(sorted({part.conditions for part in found if part.conditions})),
        parts=parts,
    )


def _telling(parts: dict[str, Verification]) -> list[Verification]:
    """An attempt that found nothing claims nothing, and a search for the smallest size makes some."""
    return [part for part in parts.values() if part.examples] or list(parts.values())


def _added(counts: Iterable[Answers]) -> Answers:
    return Answers(*map(sum, zip(*counts, strict=True)))
