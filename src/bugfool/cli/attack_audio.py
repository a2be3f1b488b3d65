"""bugfool attack-audio"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from bugfool.cli import options
from bugfool.cli.reporting import progress_bar, save_one
from bugfool.core.names import DEFAULT_CONDITIONS, DEFAULT_EXAMPLES, DEFAULT_SNR


@options.describing_a_model(options.OF_SOUND)
def attack_audio(
    clip: Annotated[Path, Argument(help="A sound file, no longer than the model's window.")],
    out: options.Out,
    target: options.Target = None,
    untargeted: options.Untargeted = False,
    label: options.Label = None,
    model: options.SoundModel = None,
    disguise: Annotated[
        Path | None,
        Option(help="A recording, a folder of them or a WaveGAN. Default: VB100's birds, fetched once."),
    ] = None,
    snr: Annotated[float, Option(help="How many decibels the clip stands above the birds.")] = DEFAULT_SNR,
    method: Annotated[
        str | None, Option(metavar="NAME", help="Default: fast, or query if the model has no gradient.")
    ] = None,
    examples: options.Examples = DEFAULT_EXAMPLES,
    conditions: options.Conditions = DEFAULT_CONDITIONS,
    seed: options.Seed = 0,
    max_passes: options.MaxPasses = None,
    device: options.Device = None,
    replace: options.Replace = False,
    *,
    stated: dict[str, Any],
) -> None:
    """Find birdsong that makes a classifier mishear a clip."""
    target = options.chosen_target(target, untargeted)

    from bugfool import api
    from bugfool.output.folder import claimed

    with claimed(out, replace) as output:
        classifier = api.load_sound_classifier(model, device=device, **stated)
        with progress_bar(examples) as progress:
            result = api.attack_audio(
                classifier,
                clip,
                target,
                label=label,
                disguise=disguise,
                snr=snr,
                method=method,
                examples=examples,
                conditions=conditions,
                seed=seed,
                max_passes=max_passes,
                progress=progress,
            )
        raise Exit(save_one(result, output))
