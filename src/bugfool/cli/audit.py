"""bugfool audit"""

from contextlib import closing
from typing import Annotated, Any

from typer import Exit, Option

from bugfool.cli import options
from bugfool.cli.reporting import GATE_FAILED, AuditLine, list_left_out
from bugfool.core.errors import InputError, refusing
from bugfool.core.names import DEFAULT_MODEL


@options.describing_a_model(options.OF_PICTURES | options.OF_SOUND)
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
    conditions: options.AuditConditions = None,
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
    judge: options.Judge = True,
    seed: options.Seed = 0,
    max_passes: options.AuditPasses = None,
    device: options.Device = None,
    replace: options.Replace = False,
    *,
    stated: dict[str, Any],
) -> None:
    """Measure what share of a labelled folder of pictures or clips a harmless-looking thing can fool."""
    gate = 0.0 if fail_under is None else _accuracy(fail_under)

    from bugfool import api
    from bugfool.api.listing import holds_sound

    classifier = (
        api.load_sound_classifier(model, device=device, **stated)
        if holds_sound(folder)
        else api.load_image_classifier(model or DEFAULT_MODEL, device=device, **stated)
    )
    with closing(AuditLine(minutes)) as progress:
        found = api.audit(
            classifier,
            folder,
            out,
            replace=replace,
            sizes=sizes,
            target=target,
            conditions=conditions,
            defence=defence,
            disguise=disguise,
            judge=judge,
            seed=seed,
            max_passes=max_passes,
            sample=sample,
            minutes=minutes,
            progress=progress,
            estimate=progress.estimate,
        )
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
