"""bugfool attack, and bugfool attack-audio"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from bugfool.cli import options
from bugfool.cli.reporting import EXIT_STATUS, progress_bar, save_each, save_one
from bugfool.core.errors import InputError
from bugfool.core.names import DEFAULT_MODEL, DEFAULT_SNR, PlacementName


def attack(
    image: Annotated[Path, Argument(help="A picture, or a folder of them.")],
    out: options.Out,
    target: options.Target = None,
    untargeted: options.Untargeted = False,
    model: options.PictureModel = DEFAULT_MODEL,
    size: Annotated[
        str | None,
        Option(
            metavar="PX|N%",
            help="The patch's side, in pixels of the model's input or as a share of it. Default: 43%.",
        ),
    ] = None,
    placement: Annotated[
        PlacementName | None,
        Option(
            help="optimised and pepg search for the best place; random makes a patch that works anywhere. "
            "Default: optimised, but random with --universal."
        ),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME", help="fast, paper or query. Default: fast, or query if the model has no gradient."
        ),
    ] = None,
    guide: Annotated[
        str | None, Option(metavar="NAME", help="A local model whose gradients guide query.")
    ] = None,
    defence: options.Defence = None,
    disguise: Annotated[
        str | None, Option(help="A generator, a picture, a folder of them, or square. Default: moths.")
    ] = None,
    mask: Annotated[Path | None, Option(help="A picture that is white where the patch may go.")] = None,
    universal: Annotated[
        bool, Option("--universal", help="One patch for a folder, scored on unseen pictures.")
    ] = False,
    smallest: Annotated[
        bool, Option("--smallest", help="Search for the smallest size, up to --size.")
    ] = False,
    train_on: Annotated[bool, Option(help="With random, train until a patch works at most places.")] = True,
    judge: options.Judge = True,
    replace: options.Replace = False,
    *,
    shared: options.OfAttacks,
    loading: options.OfPictureModels,
) -> None:
    """Find moths, or other patches, that make a classifier misread a picture."""
    target = options.chosen_target(target, untargeted)
    if not image.exists():
        raise InputError(f"{image} does not exist")
    if smallest and (universal or image.is_dir()):
        raise InputError("--smallest takes one picture, not a folder")
    if image.is_dir() and image.resolve().is_relative_to(out.resolve()):
        raise InputError(f"the pictures are inside {out}, where the results would go; choose another folder")

    from bugfool.cli.library import api
    from bugfool.output.folder import claimed

    with claimed(out, replace) as output:
        classifier = api.load_image_classifier(model, **loading.stated)
        with progress_bar(shared.examples) as progress:
            settings: dict[str, Any] = {
                **vars(shared),
                **{"size": size, "placement": placement, "method": method, "disguise": disguise},
                **{
                    "mask": mask,
                    "train_on": train_on,
                    "judge": judge,
                    "defence": defence,
                    "progress": progress,
                },
                "guide": guide and api.load_image_classifier(guide, device=loading.device),
            }
            if smallest:
                results = api.smallest_patch(classifier, image, target, **settings)
                rows = save_each(((f"size-{r.record.patch_size}", r) for r in results), output)
                raise Exit(_smallest_status(rows))
            if image.is_dir() and not universal:
                outcomes = api.attack_folder(classifier, image, target, **settings)
                rows = save_each(((p.relative_to(image).as_posix(), o) for p, o in outcomes), output)
                raise Exit(_folder_status(rows))
            attacking = api.attack_universal if universal else api.attack_image
            result = attacking(classifier, image, target, **settings)
        raise Exit(save_one(result, output))


def _smallest_status(rows: list[dict]) -> int:
    solved = [row["patch_size"] for row in rows if row["status"] == "solved"]
    if solved:
        print(f"the smallest size that worked: {min(solved)} px")
    return 0 if solved and rows[-1]["status"] in ("solved", "unsolved") else EXIT_STATUS[rows[-1]["status"]]


def _folder_status(rows: list[dict]) -> int:
    statuses = {"unsolved" if row["status"] in ("unreadable", "failed") else row["status"] for row in rows}
    worst_first = ("interrupted", "stopped", "unsolved", "solved", "already_target")
    return EXIT_STATUS[min(statuses - {"skipped"}, key=worst_first.index)]


def attack_audio(
    clip: Annotated[Path, Argument(help="A sound file, no longer than the model's window.")],
    out: options.Out,
    target: options.Target = None,
    untargeted: options.Untargeted = False,
    model: options.SoundModel = None,
    disguise: Annotated[
        Path | None,
        Option(help="A recording, a folder of them or a WaveGAN. Default: VB100's birds, fetched once."),
    ] = None,
    snr: Annotated[float, Option(help="How many decibels the clip stands above the birds.")] = DEFAULT_SNR,
    method: Annotated[
        str | None, Option(metavar="NAME", help="Default: fast, or query if the model has no gradient.")
    ] = None,
    replace: options.Replace = False,
    *,
    shared: options.OfAttacks,
    loading: options.OfSoundModels,
) -> None:
    """Find birdsong that makes a classifier mishear a clip."""
    target = options.chosen_target(target, untargeted)

    from bugfool.cli.library import api
    from bugfool.output.folder import claimed

    with claimed(out, replace) as output:
        classifier = api.load_sound_classifier(model, **loading.stated)
        with progress_bar(shared.examples) as progress:
            settings: dict[str, Any] = {"disguise": disguise, "snr": snr, "method": method, **vars(shared)}
            result = api.attack_audio(classifier, clip, target, progress=progress, **settings)
        raise Exit(save_one(result, output))
