"""bugfool verify"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from bugfool.cli import options
from bugfool.cli.reporting import EXIT_STATUS
from bugfool.core.errors import InputError

if TYPE_CHECKING:
    from bugfool.verification.outcome import Verification


def verify(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="A result, an audit, or a run of several with its summary.csv.")
    ],
    model: Annotated[
        str | None, Option(metavar="NAME", help="As for the attack. Default: the result's own.")
    ] = None,
    *,
    loading: options.OfAnyModel,
) -> None:
    """Check a result or an audit from its files, and see what everyday changes do to examples."""
    if model is None and any(value is not None for key, value in loading.stated.items() if key != "device"):
        raise InputError("options that describe a model need --model too")

    from bugfool.cli.library import api
    from bugfool.verification.results import holds_sound

    classifier = None
    if model:
        load = api.load_sound_classifier if holds_sound(folder) else api.load_image_classifier
        classifier = load(model, **loading.stated)
    found = api.verify(folder, classifier, device=loading.device)
    for name, part in found.parts.items():
        print(f"{name}: {_in_one_line(part)}")
    results = f" in {len(found.parts)} results" if found.parts else ""
    print(f"{found.examples} examples{results}, on {found.model}")
    if found.is_audit:
        print(f"{found.intact} are intact, and {found.as_saved} fool it as saved")
    if found.examples and found.changes:  # a damaged result has no counts
        _show_counts(found)
    for note in found.unchecked:
        print(f"not checked: {note}")
    for fault in found.faults:
        print(f"failed: {fault}")
    if found.clean_meets_goal:
        print("this model gives the target for the clean input too")
    raise Exit(EXIT_STATUS[found.status])


def _in_one_line(found: "Verification") -> str:
    counts = f"{found.examples} examples, {found.intact} intact, {found.as_saved} work as saved"
    notes = {
        f"{found.photos.kept} as photos": any(found.photos),
        "the clean input gets the target too": found.clean_meets_goal,
        "FAILED": found.faults or (found.examples and found.status == "unsolved"),
    }
    return ", ".join([counts if found.examples else "no examples", *filter(notes.get, notes)])


def _show_counts(found: "Verification") -> None:
    print(f"  {'files intact':<20}{found.intact:>6}\n  {'work as saved':<20}{found.as_saved:>6}\n")
    rows = {
        "change": ("still work", "wrong in another way", "clean answer"),
        **({"none, from photos/": found.photos} if any(found.photos) else {}),
        **found.changes,
    }
    for name, (kept, other, clean) in rows.items():
        print(f"  {name:<20}{kept:>10}{other:>22}{clean:>14}")
    print(
        f"\nThe attack did not expect changes outside its conditions ({found.conditions}),\n"
        "so a change that stops it shows nothing about an attacker who does."
    )
