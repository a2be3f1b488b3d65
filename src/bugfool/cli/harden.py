"""bugfool harden"""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bugfool.cli import options
from bugfool.cli.reporting import AuditLine, list_left_out
from bugfool.core.names import DEFAULT_MODEL


@options.describing_a_model(options.OF_PICTURES)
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
    conditions: options.AuditConditions = None,
    judge: options.Judge = True,
    seed: options.Seed = 0,
    max_passes: options.AuditPasses = None,
    device: options.Device = None,
    *,
    stated: dict[str, Any],
) -> None:
    """Fine-tune a copy of a torch model against moths, and audit it before and after."""

    from bugfool import api
    from bugfool.auditing.record import side_by_side
    from bugfool.classifiers.base import preprocessing

    with closing(AuditLine()) as progress:
        done = api.harden(
            api.load_image_classifier(model, device=device, **stated),
            folder,
            out,
            size=size,
            held_out=held_out,
            steps=steps,
            rate=rate,
            conditions=conditions,
            max_passes=max_passes,
            seed=seed,
            judge=judge,
            progress=progress,
        )
    list_left_out(done.left_out)
    print(f"trained on {done.trained_on:,} pictures, and audited on {done.after.inputs:,} others")
    print(f"input: {preprocessing(done.after.model)}")
    audits = {"before": done.before, "after": done.after}
    print(side_by_side({f"{name}: {audit.worst.label}": audit.worst for name, audit in audits.items()}))
    for note in (*done.after.inconclusive, *done.after.cautions()):
        print(f"- {note}")
    print(f"comparison: {done.audits / 'comparison.html'}\naudits: {done.audits}\nweights: {out}")
