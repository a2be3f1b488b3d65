"""Every job of a run, and what each needs."""

import itertools
from functools import cached_property
from pathlib import Path
from typing import Any

from bugfool.core.files import files_under, sha256
from bugfool.core.names import JUDGE_MODEL
from bugfool.core.settings import AttackSettings
from bugfool.datasets.catalogue import SOURCES
from bugfool.datasets.paper_inputs import WORDS
from bugfool.datasets.source import identity, weights_name
from bugfool.planning.jobs import Job
from bugfool.planning.params import Grid, ImageNetGrid, Params, RoadSignGrid

_SHOWN_TASKS = 3  # the figures of single tasks show no more


class Plan:
    def __init__(self, params: Params) -> None:
        self.params, self.scale = params, params.current
        self.root = Path("results", params.scale)
        self.jobs: dict[Path, Job] = {}
        self.runs: list[dict[str, Any]] = []
        self.others: dict[str, Job] = {}

        for name, grid in params.grids().items():
            (self._road_signs if isinstance(grid, RoadSignGrid) else self._imagenet)(name, grid)
        if "audio" in params.experiments:
            self._audio()
        if "mnist" in params.experiments:
            self._mnist()
        facts = {
            "name": params.scale,
            "real_data": self.scale.real_data,
            "full_pretraining": self.scale.wgan.in_full,
        }
        self.tables = self._add("tables", "tables", scale=facts, runs=self.runs, others=self.others)
        self.figures = self._add("figures", "figures", tables=self.tables)

    def fetches(self, root: str) -> list[Job]:
        """Every data set and model that any scale names, under 'data' or 'mirror'."""
        grids = (grid for scale in self.params.scales.values() for grid in (scale.inception, scale.light))
        models = sorted({JUDGE_MODEL, *(grid.model for grid in grids if grid)})
        return [*(download(name, root) for name in SOURCES), *(weights(name, root) for name in models)]

    def _add(self, rule: str, folder: str, **arguments: Any) -> Job:
        return self._keep(Job(rule, self.root / folder, arguments))

    def _keep(self, job: Job) -> Job:
        return self.jobs.setdefault(job.folder, job)

    def _data(self, name: str) -> Job | None:
        """None makes a step use its stand-in."""
        return self._keep(download(name)) if self.scale.real_data else None

    def _train(self, rule: str, folder: str, **arguments: Any) -> Job:
        job = self.others[folder] = self._add(rule, f"models/{folder}", seed=self.params.seed, **arguments)
        return job

    @cached_property
    def _moths(self) -> dict[str, Job | None]:
        """The cut-outs, the generator trained on them, and the judge of what it makes."""
        moths = self.params.moths or self.scale.moths
        photographs = self._keep(download(f"{moths}_moths")) if moths else None
        cutouts = self._add("cutouts", "models/cutouts", photographs=photographs)
        recipe = self.scale.pretraining
        generator = self._train(
            "pretrain", "generator", cutouts=cutouts, **recipe.model_dump(exclude={"kid_samples"})
        )
        embedder = self._keep(weights(JUDGE_MODEL))
        self.others["samples"] = self._add(
            "samples",
            "analysis/samples",
            generator=generator,
            cutouts=cutouts,
            embedder=embedder,
            count=recipe.kid_samples,
        )
        # The shipped judge is that of the EU moths.
        judge = (
            self._add("judge", "models/judge", cutouts=cutouts, embedder=embedder)
            if moths == "costa_rica"
            else None
        )
        return {"cutouts": cutouts, "generator": generator, "embedder": embedder, "judge": judge}

    def _picture_runs(
        self, experiment: str, grid: Grid, tasks: Job, model: dict[str, Any]
    ) -> list[dict[str, Any]]:
        moths, wgan, runs = self._moths, self.scale.wgan, []
        assert grid.methods is not None and grid.placements is not None and grid.sizes is not None
        for task, method, placement, size in itertools.product(
            range(grid.tasks), grid.methods, grid.placements, grid.sizes
        ):
            cell = {"method": method, "placement": placement, "size": size}
            common = {
                **cell,
                "examples": grid.examples,
                "seed": self.params.seed,
                "max_passes": getattr(grid.passes, method),
            }
            if method == "fast":
                train_on = self.params.train_on and placement == "random"
                settings = AttackSettings(**common, texture=self.params.texture, train_on=train_on)
                disguise = {"generator": moths["generator"]}
            else:
                settings = AttackSettings(**common, batch=wgan.batch)
                start = None if wgan.published else moths["generator"]
                disguise = {"cutouts": moths["cutouts"], "generator": start}
                disguise["wgan"] = self._train(
                    "wgan", f"wgan-{size}", size=size, steps=wgan.steps, batch=wgan.batch, **disguise
                )
            name = f"{experiment}-{task:02}-{method}-{placement}-{size}"
            attack = self._add(
                "attack",
                f"attacks/{name}",
                settings=settings,
                tasks=tasks,
                task=task,
                model=model,
                **disguise,
            )
            naturalness = self._analyse(
                "naturalness", attack, embedder=moths["embedder"], judge=moths["judge"]
            )
            runs.append(
                {"experiment": experiment, "task": task, **cell, "attack": attack, "naturalness": naturalness}
            )
        self.runs += runs
        return runs

    def _analyse(self, rule: str, attack: Job, **arguments: Any) -> Job:
        return self._add(rule, f"analysis/{rule}/{attack.folder.name}", attack=attack, **arguments)

    def _imagenet(self, experiment: str, grid: ImageNetGrid) -> None:
        tasks = self._add("imagenet_tasks", "tasks/imagenet", data=self._data("nips17"))
        model = {"name": grid.model, "folder": self._keep(weights(grid.model))}
        for run in self._picture_runs(experiment, grid, tasks, model):
            attack = run["attack"]
            run["relocation"] = self._analyse(
                "relocation", attack, model=model, examples=grid.relocated_examples
            )
            if run["placement"] == "pepg":
                run["gradcam"] = self._analyse("gradcam", attack, model=model)
                if run["task"] < _SHOWN_TASKS:
                    run["heatmap"] = self._analyse("heatmap", attack, model=model, stride=grid.heatmap_stride)

    def _road_signs(self, experiment: str, grid: RoadSignGrid) -> None:
        classifier = self._train(
            "sign_classifier", "signs", data=self._data("gtsrb"), **grid.classifier.model_dump()
        )
        tasks = self._add(
            "sign_tasks", "tasks/road_signs", data=self._data("stop_signs"), classifier=classifier
        )
        self._picture_runs(experiment, grid, tasks, {"name": None, "folder": classifier})

    def _audio(self) -> None:
        audio, seed, speech = self.scale.audio, self.params.seed, self._data("speech_commands")
        trained = self._train("speech_classifier", "speech", data=speech, **audio.classifier.model_dump())
        model = self._data("speech_model") if audio.model == "tensorflow" else trained
        tasks = self.others["audio_tasks"] = self._add(
            "audio_tasks", "tasks/audio", data=speech, paper_clips=self._data("paper_inputs"), model=model
        )
        chirps = self._add("chirps", "models/chirps", data=self._data("birds"))
        wavegan = self._train("wavegan", "wavegan", chirps=chirps, **audio.wavegan.model_dump())

        def run(task: int, method: Any, snr: float) -> Job:
            own: dict[str, Any] = {"snr": snr} if method == "fast" else {"batch": audio.wavegan.batch}
            budget = getattr(audio.passes, method)
            settings = AttackSettings(
                method=method, examples=audio.examples, seed=seed, max_passes=budget, **own
            )
            attack = self._add(
                "audio_attack",
                f"attacks/audio-{task:03}-{method}" + (f"-{snr:g}dB" if method == "fast" else ""),
                settings=settings,
                tasks=tasks,
                task=task,
                model=model,
                chirps=chirps,
                wavegan=wavegan if method == "paper" or audio.birds == "wavegan" else None,
                published=method == "paper" and self.scale.wgan.published,
            )
            naturalness = self._analyse("song_naturalness", attack, chirps=chirps)
            self.runs.append(
                {"experiment": "audio", "task": task, "attack": attack, "naturalness": naturalness}
            )
            return attack

        # The first tasks are the paper's own clips; the rest come from the testing list.
        heard = [run(task, method, audio.snr) for task in range(len(WORDS)) for method in self.params.methods]
        if "fast" in self.params.methods:
            for task, snr in itertools.product(range(len(WORDS)), sorted(set(audio.snr_sweep) - {audio.snr})):
                run(task, "fast", snr)
            for task in range(audio.clips):
                run(len(WORDS) + task, "fast", audio.snr)

        kit = self._add("listening_kit", "listening", attacks=heard)
        answers = {
            path.as_posix(): sha256(path)
            for path in files_under(Path("answers", self.params.scale), {".csv"})
        }
        self.others["listening"] = self._add(
            "listening_summary", "analysis/listening", kit=kit, answers=answers
        )

    def _mnist(self) -> None:
        mnist, data = self.scale.mnist, self._data("mnist")
        classifier = self._train("digit_classifier", "digits", data=data, **mnist.classifier.model_dump())
        self.others["mnist"] = self._add(
            "digit_attacks",
            "analysis/mnist",
            data=data,
            classifier=classifier,
            **mnist.model_dump(exclude={"classifier"}),
        )


def download(name: str, root: str = "data") -> Job:
    remotes = [(remote.url, remote.checksum) for remote in SOURCES[name].files]
    return Job("download", Path(root, name), {"name": name}, source=[identity(name), remotes])


def weights(model: str, root: str = "data") -> Job:
    name = weights_name(model)
    return Job("weights", Path(root, name), {"model": model}, source=identity(name))
