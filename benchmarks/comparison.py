"""fast, paper and ART side by side on NIPS-17 tasks. Loading the models is not timed."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import seaborn as sns
import torch
from torch import Tensor

from bugfool import load_image_classifier
from bugfool.analysis.naturalness import Judge
from bugfool.analysis.relocation import relocate
from bugfool.analysis.summary import pooled
from bugfool.analysis.variety import variety
from bugfool.api.images import Attacker
from bugfool.api.models import cached
from bugfool.attack.methods import for_device
from bugfool.attack.step import make_step
from bugfool.attack.task import Task
from bugfool.core.pictures import on_white, resized, sheet, write_picture
from bugfool.core.settings import TextureSettings
from bugfool.core.tuning import captured
from bugfool.datasets import moths, nips17
from bugfool.figures.theme import panels, theme
from bugfool.generators.cutouts import cut_out_all

ART_RATE, ART_BATCH = 0.1, {"cpu": 2, "cuda": 16}  # on a CPU, the best of `art-rates`
SECOND_JUDGE = "resnet50.a1_in1k"
INGREDIENTS: dict[str, dict[str, Any]] = {
    "all": {},
    "no shading": {"texture": TextureSettings(shading=0)},
    "draws in random order": {"texture": TextureSettings(reserve=1)},
    "epsilon at its limit": {"texture": TextureSettings(first_epsilon=TextureSettings().max_epsilon)},
    "batch 16": {"batch": 16},
    "random placement": {"placement": "random", "train_on": False},
}


@dataclass(frozen=True)
class Setup:
    model: str
    tasks: list[int]
    size: int
    examples: int
    placement: str
    seconds: float


_classifier = cache(load_image_classifier)


def _prepared(setup: Setup, number: int, **changes: Any) -> tuple[Attacker, Task]:
    path, target = nips17.read_tasks(cached(nips17.SOURCE, "BUGFOOL_MIRROR"))[number - 1]
    options: Any = {"size": setup.size, "examples": setup.examples, "placement": setup.placement}
    attacker = Attacker(_classifier(setup.model), target, options | changes)
    attacker.classifier.tuned  # noqa: B018 - part of loading
    return attacker, attacker.task([attacker.read(path)[0]], None)


def _ours(setup: Setup, number: int, **changes: Any) -> tuple[dict[str, Any], Tensor]:
    attacker, task = _prepared(setup, number, **changes)
    deadline = time.monotonic() + setup.seconds

    def stop_at_the_deadline(*_: int) -> None:
        if time.monotonic() > deadline:
            raise KeyboardInterrupt

    attacker.progress = stop_at_the_deadline
    result = attacker.attack(task)
    record = result.record
    row = {"examples": record.examples, "passes": record.classifier_passes, "seconds": record.seconds}
    row |= {"natural_share": record.natural_share, "precision": record.hardware["training_precision"]}
    if attacker.settings.placement == "random" and record.examples:
        row["relocated"] = relocate(result, attacker.classifier, examples=10).success.mean()
    return row | variety(result.examples.patches), result.examples.patches


def _art(
    setup: Setup, number: int, rate: float = ART_RATE, batch: int | None = None
) -> tuple[dict[str, Any], Tensor]:
    from benchmarks.art import run_art

    attacker, task = _prepared(setup, number)
    batch = batch or ART_BATCH[task.classifier.device.type]
    target = int(task.goal.classes[0])
    costs, patch = run_art(
        attacker.classifier,
        task.overlay.scenes[0],
        target,
        setup.size,
        setup.examples,
        setup.seconds,
        rate,
        batch,
    )
    return {**costs, "natural_share": attacker.disguise.natural_share(patch), "precision": "float32"}, patch


def _run_contender(setup: Setup, name: str) -> list[tuple[dict[str, Any], Any]]:
    runs = [_art(setup, n) if name == "ART" else _ours(setup, n, method=name) for n in setup.tasks]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    facts = {"contender": "paper (reduced)" if name == "paper" else name, "peak_mib": peak}
    return [
        ({"task": n, **facts, **row}, patches.numpy())
        for n, (row, patches) in zip(setup.tasks, runs, strict=True)
    ]


def contest(setup: Setup, contenders: list[str], out: Path) -> pd.DataFrame:
    """Each contender in a process of its own, so that its peak memory is its own."""
    rows = []
    for name in contenders:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            runs = process.submit(_run_contender, setup, name).result()
        for row, stored in runs:
            if len(patches := torch.from_numpy(stored)):
                write_picture(
                    out / f"{name}-{setup.size}-{row['task']}.png",
                    sheet(patches[:: max(1, len(patches) // 10)][:10]),
                )
            rows.append(
                row | {"second_judge": _second_opinion(patches), "solved": row["examples"] >= setup.examples}
            )
    table = pd.DataFrame(rows)
    _draw(table, setup, out / "success_against_naturalness.png")
    return table


def _draw(table: pd.DataFrame, setup: Setup, path: Path) -> None:
    with theme():
        figure, [[axes]] = panels(1, 1, 5, 3.4)
        found = table.assign(
            found=table.examples / setup.examples, natural_share=table.natural_share.astype(float).fillna(0)
        )
        sns.scatterplot(
            found, x="natural_share", y="found", hue="contender", style="contender", s=70, alpha=0.8, ax=axes
        )
        title = f"{setup.model}, {setup.size} px; one mark for each task"
        axes.set(
            xlim=(-0.05, 1.05), ylim=(-0.05, 1.05), title=title, xlabel="natural share (0 if no example)"
        )
        axes.set_ylabel(f"share of {setup.examples} examples found in {setup.seconds:.0f} s")
        figure.savefig(path)


@cache
def _real_moths() -> Tensor:
    with moths.photographs(cached(moths.EU, "BUGFOOL_MIRROR")) as paths:
        return cut_out_all(paths[::4], moths=True)[0]


@torch.no_grad()
def _second_embeddings(patches: Tensor) -> Tensor:
    """At the patch's full resolution, where the judge's 112 px could hide a fine texture."""
    model: Any = _classifier(SECOND_JUDGE, size=128)
    chunks = (model.prepare(on_white(resized(chunk, 128)).to(model.device)) for chunk in patches.split(16))
    return torch.cat([model.module.forward_features(chunk).mean(dim=(2, 3)).cpu() for chunk in chunks])


@cache
def _second_judge(size: int) -> Judge:
    return Judge.of(_second_embeddings(resized(_real_moths() / 255, size)))


def _second_opinion(patches: Tensor) -> float | None:
    """The natural share by the same rule on another embedding: a gain must show here too."""
    if not len(patches):
        return None
    return _second_judge(patches.shape[-1]).natural_share(_second_embeddings(patches / 255))


def _over_tasks(
    setup: Setup, run: Callable[[int], tuple[dict[str, Any], Tensor]], second: bool
) -> dict[str, float]:
    runs = [run(number) for number in setup.tasks]
    table = pd.DataFrame(
        [row | {"second_judge": _second_opinion(patches) if second else None} for row, patches in runs]
    )
    shares = {share: pooled(table, share) for share in ("natural_share", "second_judge")}
    return {
        "solved": (table.examples >= setup.examples).sum(),
        **table[["examples", "passes", "seconds"]].median(),
        **shares,
    }


def ingredients(setup: Setup) -> pd.DataFrame:
    """`fast` with one ingredient changed at a time."""
    return pd.DataFrame(
        {
            "variant": name,
            **_over_tasks(setup, lambda n, changes=changes: _ours(setup, n, **changes), second=True),
        }
        for name, changes in INGREDIENTS.items()
    )


def art_rates(setup: Setup) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "rate": rate,
            "batch": batch,
            **_over_tasks(setup, lambda n, r=rate, b=batch: _art(setup, n, r, b), second=False),
        }
        for rate, batch in [(0.03, 2), (0.1, 2), (0.3, 2), (0.1, 8)]
    )


def step_times(setup: Setup) -> pd.DataFrame:
    """One iteration of each method, beside the tuned classifier's bare forward and backward pass."""
    attacker, task = _prepared(setup, setup.tasks[0])
    tuned, device = task.classifier.tuned, task.classifier.device
    settings = for_device(attacker.settings, device)
    inputs = torch.rand(settings.batch, *tuned.shape, device=device, requires_grad=True)
    steps: dict[str, Callable[[], object]] = {
        "bare": lambda: torch.autograd.grad(tuned(inputs).sum(), inputs)
    }
    for name in ("fast", "paper"):
        steps[name] = make_step(
            task, attacker.disguise.method(task, settings.model_copy(update={"method": name})), settings.batch
        )
    steps = {name: captured(step, device) for name, step in steps.items()}

    def timed(step: Callable[[], object]) -> float:
        began = time.perf_counter()
        step()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - began)

    # In turn, so that a drift in the machine's speed falls on all alike.
    medians = pd.DataFrame([{name: timed(step) for name, step in steps.items()} for _ in range(20)])[
        5:
    ].median()
    return pd.DataFrame(
        {
            "step": medians.index,
            "batch": settings.batch,
            "ms": medians,
            "over_bare": medians / medians["bare"],
        }
    )
