"""Every attack of an audit, on some labelled inputs. Each attack takes those that are still standing."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from bugfool.attack.base import Attack
from bugfool.attack.driver import Driver
from bugfool.attack.task import NoGradient, Task
from bugfool.attack.verify import Examples, surviving
from bugfool.attacks.unoptimised import UnoptimisedSearch
from bugfool.auditing.threats import Threat
from bugfool.core.device import seeded
from bugfool.core.settings import AuditSettings, PictureSettings, SoundSettings
from bugfool.defences.defended import Defended
from bugfool.generators.disguises import Square

Row = dict[str, Any]  # of pictures.csv, which docs/audit.md describes
Found = dict[int, Row]  # by input: the columns that describe its example
Preview = Callable[[list[Row]], None]  # is given rows, once they say which inputs the largest size leaves

SURVIVAL_SAMPLES = 2  # for each example
UNOPTIMISED_TRIALS = {"picture": 24, "clip": 80}
_EASY_TRIALS = 8
_OUTCOMES = {"fast": "gradient"}  # any other attack gives its own name


def conditions_of(settings: AuditSettings) -> list[str]:
    """The first gives the attacker the most, and so the lowest figure."""
    return [settings.conditions] if settings.conditions else ["exact", "digital"]


class _Size(NamedTuple):
    threat: Threat
    task: Task
    open: list[int]  # the inputs that are right when clean, and not certified


class Examination:
    """At rising sizes of one threat model: an example of one size counts at every larger one too.

    `rows` has a row for each size and input, and `examples` each attacked input that they name.
    """

    def __init__(self, threats: Sequence[Threat], task: Task, truths: Tensor) -> None:
        self.task, self.settings = task, threats[0].settings
        self.rows = [_clean_rows(threat, task, truths) for threat in threats]
        self.examples: dict[str, Tensor] = {}
        self.masked: dict[int, str | None] = {}  # why each tested gradient is of no use
        self.sizes = [
            _Size(
                threat,
                threat.task(task.overlay.clean, task),
                [n for n, r in enumerate(rows) if r["outcome"] == "not fooled"],
            )
            for threat, rows in zip(threats, self.rows, strict=True)
        ]

    def run(self, preview: Preview | None = None) -> None:
        first, *later = conditions_of(self.settings)
        with seeded(self.settings.seed, self.task.classifier.device):
            fooled = self._upwards(first, preview)
            for conditions in later:
                self._from_a_guess(conditions, fooled)
        for rows in self.rows:
            for number, reason in self.masked.items():
                rows[number] |= {"no_gradient": reason} if reason else {}

    def _upwards(self, conditions: str, preview: Preview | None) -> list[Found]:
        """The unoptimised baseline, the disguise and then the square, from the smallest size up."""
        by_size, fooled, by_square = [], Found(), Found()
        for size, rows in zip(self.sizes, self.rows, strict=True):
            plain = [n for n in size.open if fooled.get(n, {}).get("outcome") != "untouched"]
            fooled |= self._run(size, "untouched", UnoptimisedSearch, conditions, plain)
            fooled |= self._attack(size, conditions, _standing(size, fooled), check=size is self.sizes[-1])
            by_size.append(dict(fooled))
            _note(rows, "", fooled)
            if preview and (size is self.sizes[-1] or not _standing(size, fooled)):
                preview(rows)
            if not size.threat.hears:  # a square can hold any moth
                by_square |= self._attack(size, conditions, _standing(size, fooled | by_square), square=True)
                _note(rows, "square_", fooled | by_square)
        return by_size

    def _from_a_guess(self, conditions: str, easier: list[Found]) -> None:
        """Finds each input's smallest size that works: up from a guess until one does, or else down.

        The guess is the size at which the `easier` attack succeeded, or the next if that took it long.
        """
        guesses: dict[int, int] = {}
        for level, fooled in enumerate(easier):
            for number, row in fooled.items():
                guesses.setdefault(number, min(level + (row["trials"] > _EASY_TRIALS), len(easier) - 1))
        by_size, found = list[Found](), Found()
        for level, size in enumerate(self.sizes):
            wanted = [n for n, guess in guesses.items() if guess <= level and n not in found]
            by_size.append(found := found | self._attack(size, conditions, wanted))
        for level in reversed(range(len(easier) - 1)):
            wanted = [n for n in by_size[level + 1] if guesses[n] > level and n in easier[level]]
            by_size[level] |= self._attack(self.sizes[level], conditions, wanted)
        for rows, found in zip(self.rows, by_size, strict=True):
            _note(rows, f"{conditions}_", found)

    def _attack(
        self, size: _Size, conditions: str, inputs: list[int], *, square: bool = False, check: bool = False
    ) -> Found:
        """Black-box attacks are for inputs with no useful gradient. With `check`, they also try one other."""
        found, attacks = Found(), size.threat.attacks.items()
        for name, kind in (attack for attack in attacks if attack[1].white_box):
            standing = [n for n in inputs if n not in found and self._has_gradient(n)]
            found |= self._run(size, name, kind, conditions, standing, square=square)
        for name, kind in (attack for attack in attacks if not attack[1].white_box):
            standing = [n for n in inputs if n not in found]
            blind = [n for n in standing if self._is_masked(n)]
            found |= self._run(size, name, kind, conditions, blind, square=square, budgets=2)
            others = (n for n in standing if n not in blind)
            if check and (sample := self._run(size, name, kind, conditions, list(islice(others, 1)))):
                found |= sample | self._run(size, name, kind, conditions, list(others))
        return found

    def _has_gradient(self, number: int) -> bool:
        try:
            self.task.gradient(number)
        except NoGradient as error:
            self.masked[number] = error.reason
            return False
        return True

    def _is_masked(self, number: int) -> bool:
        if number not in self.masked:
            helps = self.task.gradient_helps(number)
            self.masked[number] = None if helps else "its gradient helps no more than a random direction"
        return bool(self.masked[number])

    def _run(
        self,
        size: _Size,
        name: str,
        kind: type[Attack],
        conditions: str,
        inputs: list[int],
        *,
        square: bool = False,
        budgets: int = 1,
    ) -> Found:
        if not inputs:
            return {}
        threat, task = size.threat, size.task.under(conditions).subset(torch.tensor(inputs))
        options = {"method": name, **threat.options(conditions)}
        if kind is UnoptimisedSearch:
            trials = UNOPTIMISED_TRIALS["clip" if threat.hears else "picture"]
            settings = (SoundSettings if threat.hears else PictureSettings)(
                batch=4, max_passes=trials, **options
            )
        else:
            trials = budgets * self.settings.max_passes
            options |= kind.audit_options(trials)
            settings = kind.configured("cpu", max_passes=trials, **options)
        # Some attacks succeed after a long stall, so the headline's and the last size's use their budget.
        final = conditions == conditions_of(self.settings)[0] or size is self.sizes[-1]
        give_up = kind.white_box and not final
        driver = Driver(task, kind, settings, Square() if square else threat.disguise, give_up=give_up)
        driver.counter.budget += driver.verifier.cost  # a spent budget never costs a hit its chance
        driver.run()
        if not len((examples := driver.verifier.examples()).patches):
            return {}
        rows = self._described(task, examples, None if square else threat)
        for row, number, untouched in zip(rows, examples.input_ids.tolist(), examples.untouched, strict=True):
            outcome = "untouched" if untouched and not square else _OUTCOMES.get(name, name)
            row |= {
                "outcome": outcome,
                "trials": int(driver.counter.spent[number]),
                "found_at": threat.amount,
            }
        return {inputs[number]: row for number, row in zip(examples.input_ids.tolist(), rows, strict=True)}

    def _described(self, task: Task, examples: Examples, disguised: Threat | None) -> list[Row]:
        count, rows = len(examples.patches), []
        natural = (
            disguised.judge(examples.patches).tolist() if disguised and disguised.judge else [None] * count
        )
        survival = [None] * count
        if disguised:
            survival = (
                surviving(task, examples, SURVIVAL_SAMPLES * count)
                .view(count, -1)
                .double()
                .mean(dim=1)
                .tolist()
            )
        for number, attacked in enumerate(task.overlay.render(*examples[:3])):
            self.examples[key := str(len(self.examples))] = attacked.clone()
            pose = dict(zip(task.overlay.pose_names, examples.poses[number].tolist(), strict=True))
            read_as = task.classifier.labels[int(examples.classes[number])]
            rows.append(
                {
                    "read_as": read_as,
                    "natural": natural[number],
                    "survival": survival[number],
                    "example": key,
                    **pose,
                }
            )
        return rows


def _standing(size: _Size, fooled: Found) -> list[int]:
    return [number for number in size.open if number not in fooled]


def _note(rows: list[Row], prefix: str, found: Found) -> None:
    """Without a prefix, all of an example's columns; with one, the few that matter."""
    kept = ("outcome", "example") + ("natural", "survival") * (prefix != "square_")
    for number, row in enumerate(rows):
        unfooled = row["outcome"] if row["outcome"] in ("wrong when clean", "certified") else "not fooled"
        columns = found.get(number, {"outcome": unfooled})
        row |= {prefix + key: value for key, value in columns.items() if not prefix or key in kept}


def _clean_rows(threat: Threat, task: Task, truths: Tensor) -> list[Row]:
    classifier, answers = task.classifier, task.clean_logits.argmax(dim=1)
    rows: list[Row] = [
        {
            "class": classifier.labels[truth],
            "size": threat.name,
            "clean": classifier.labels[answer],
            "outcome": "not fooled" if answer == truth else "wrong when clean",
        }
        for answer, truth in zip(answers.tolist(), truths.tolist(), strict=True)
    ]
    if isinstance(classifier, Defended):
        inputs = task.overlay.decode(task.overlay.clean)
        for row, right in zip(rows, classifier.inner.classify(inputs).argmax(dim=1) == truths, strict=True):
            row["right_undefended"] = bool(right)
        if (certified := classifier.certifies(inputs, truths)) is not None:
            for number in (certified & (answers == truths)).nonzero()[:, 0]:
                rows[number]["outcome"] = "certified"
    return rows
