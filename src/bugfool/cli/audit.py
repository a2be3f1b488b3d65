"""bugfool audit, and bugfool harden"""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from bugfool.cli import options
from bugfool.cli.reporting import GATE_FAILED, AuditLine, list_left_out
from bugfool.core.errors import InputError, refusing
from bugfool.core.names import DEFAULT_MODEL


def audit(
    folder: options.LabelledFolder,
    out: options.Out,
    model: Annotated[
        str | None, Option(metavar="NAME", help="As for attack or attack-audio, with the same defaults.")
    ] = None,
    sizes: Annotated[
        str | None,
        Option(
            metavar="LIST", help="Default: 10%,20%,30%. For sound, how far below the clip: 30dB,20dB,10dB."
        ),
    ] = None,
    target: Annotated[str | None, Option(metavar="LABEL", help="Default: any wrong answer.")] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="End after this many inputs, drawn at random.")
    ] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="End after about this long.")] = None,
    defence: options.Defence = None,
    fail_under: Annotated[
        str | None,
        Option(
            metavar="ACCURACY",
            help="Exit with 5 if robust accuracy is lower, as 0.6 or 60%, or inconclusive.",
        ),
    ] = None,
    disguise: Annotated[str | None, Option(help="As for attack or attack-audio.")] = None,
    replace: options.Replace = False,
    *,
    shared: options.OfAudits,
    loading: options.OfAnyModel,
) -> None:
    """Measure what share of a labelled folder of pictures or clips a harmless-looking thing can fool."""
    gate = 0.0 if fail_under is None else _accuracy(fail_under)

    from bugfool.cli.library import api  # isort: skip (before anything else loads torch)
    from bugfool.api.listing import holds_sound

    classifier = (
        api.load_sound_classifier(model, **loading.stated)
        if holds_sound(folder)
        else api.load_image_classifier(model or DEFAULT_MODEL, **loading.stated)
    )
    settings: dict[str, Any] = {"sizes": sizes, "target": target, "defence": defence, "disguise": disguise}
    settings |= {"sample": sample, "minutes": minutes, "replace": replace, **vars(shared)}
    with closing(AuditLine(minutes)) as progress:
        found = api.audit(classifier, folder, out, progress=progress, estimate=progress.estimate, **settings)
    list_left_out(found.left_out)
    print(f"{found.summary()}\nreport: {out / 'report.html'}")
    if fail_under is not None and found.inconclusive:
        print("failed: the audit is inconclusive")
        raise Exit(GATE_FAILED)
    if found.worst.attacked_accuracy < gate:
        print(f"failed: {found.worst.attacked_accuracy:.1%} at {found.worst.label} is under {gate:.1%}")
        raise Exit(GATE_FAILED)


def _accuracy(text: str) -> float:
    """A number above 1 can only be a percentage."""
    message = f"--fail-under must be an accuracy, such as 0.6 or 60%, not {text!r}"
    with refusing(message, ValueError):
        number = float(text.strip().removesuffix("%"))
    share = round(number / 100, 12) if "%" in text or number > 1 else number
    if not 0 <= share <= 1:
        raise InputError(message)
    return share


def harden(
    folder: options.LabelledFolder,
    out: Annotated[Path, Option(metavar="WEIGHTS", help="A new .safetensors, .pt or .pth file.")],
    model: options.PictureModel = DEFAULT_MODEL,
    size: Annotated[
        str, Option(metavar="PX|N%", help="Of the moths, in training and in the audits.")
    ] = "30%",
    held_out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Pictures to audit. Default: the last fifth of each class."),
    ] = None,
    steps: Annotated[int | None, Option(help="Of 32 pictures each. Default: 500.")] = None,
    rate: Annotated[float | None, Option(help="Of learning, as a share of each layer's weights.")] = None,
    *,
    shared: options.OfAudits,
    loading: options.OfPictureModels,
) -> None:
    """Fine-tune a copy of a torch model against moths, and audit it before and after."""
    from bugfool.cli.library import api  # isort: skip (before anything else loads torch)
    from bugfool.auditing.record import side_by_side
    from bugfool.classifiers.base import preprocessing

    classifier = api.load_image_classifier(model, **loading.stated)
    settings: dict[str, Any] = {"size": size, "held_out": held_out, "steps": steps, "rate": rate}
    with closing(AuditLine()) as progress:
        done = api.harden(classifier, folder, out, progress=progress, **settings, **vars(shared))
    list_left_out(done.left_out)
    print(f"trained on {done.trained_on:,} pictures, and audited on {done.after.inputs:,} others")
    print(f"input: {preprocessing(done.after.model)}")
    audits = {"before": done.before, "after": done.after}
    print(side_by_side({f"{name}: {audit.worst.label}": audit.worst for name, audit in audits.items()}))
    for note in (*done.after.inconclusive, *done.after.cautions()):
        print(f"- {note}")
    print(f"comparison: {done.audits / 'comparison.html'}\naudits: {done.audits}\nweights: {out}")
