# The functions that the rules call, for their inputs, params and resources.

from bugfool.core.names import JUDGE_MODEL
from bugfool.datasets.catalogue import SOURCES
from bugfool.figures.shown import SHOWN, heard, square_run
from bugfool.core.settings import AuditSettings


def recipe(script, *settings, device="cpu", **values):
    """All that decides a job's result, as one dict: Snakemake compares params without their names."""
    for group in filter(None, settings):
        values |= group.model_dump()
    code = CODE[f"{script} {values['method']}" if "method" in values else script]
    return {"script": script, "code": code, "device": device, **values}


def growing(amount):
    """A retry gets twice as much."""
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


def minutes(cpu, paper):
    """A time limit: for the scales that run on a CPU, and for the paper's."""
    return growing(paper if PARAMS.scale == "paper" else cpu)


def receipt(name):
    return f"{RESULTS}/data/{name}/job.json"


def data_set(name):
    return receipt(name) if SCALE.real_data else rules.stand_ins.output[0]


def weights(model):
    return receipt(f"models/{model}")


def needed_by(scale, moths):
    """The names of all that a scale can use."""
    models = {JUDGE_MODEL, *(PARAMS.model or grid.model for grid in (scale.inception, scale.light) if grid)}
    sets = {name for name in SOURCES if scale.real_data and not name.endswith("_moths")}
    return {f"models/{model}" for model in models} | sets | ({f"{moths}_moths"} & SOURCES.keys())


def restore_absent_data():
    """Fetch what the jobs of this run need, where its receipt outlived it."""
    inputs = {str(file) for job in workflow.dag.needrun_jobs() for file in job.input}
    outputs = {str(file) for job in workflow.dag.needrun_jobs() for file in job.output}
    for name in needed_by(SCALE, PARAMS.moth_set):
        if receipt(name) in inputs - outputs:
            try:
                data.ensure(name)
            except InputError as error:
                raise WorkflowError(str(error)) from None


def speech_model(wildcards):
    return receipt("speech_model") if AUDIO.model == "tensorflow" else rules.speech_classifier.output.model


def grid_of(wildcards):
    if not (grid := getattr(SCALE, wildcards.experiment)):
        raise WorkflowError(f"the {PARAMS.scale} scale has no {wildcards.experiment} experiment")
    return grid


def classifier_of(wildcards):
    if wildcards.experiment == "road_signs":
        return rules.sign_classifier.output.model
    return weights(PARAMS.model or grid_of(wildcards).model)


def tasks_of(wildcards):
    return (rules.sign_tasks if wildcards.experiment == "road_signs" else rules.imagenet_tasks).output.tasks


def moths_of(wildcards):
    if wildcards.method != "paper":
        return {} if wildcards.suffix == "-square" else {"generator": rules.pretrain.output.model}
    if not SCALE.wgan:
        return {}
    return {
        "wgan": rules.wgan.output.model.format(resolution=wildcards.size),
        "cutouts": rules.cutouts.output.cutouts,
    }


def birds_of(wildcards):
    generated = wildcards.method == "fast" and AUDIO.birds == "wavegan"
    return rules.wavegan.output.model if generated else rules.chirps.output.chirps


def effort(wildcards, experiment):
    """A run of the paper's grid is exact. One that names its conditions has the budget under `survival`."""
    common = {"method": wildcards.method, "seed": PARAMS.seed, "conditions": "exact"}
    if wildcards.suffix in ("", "-square"):
        examples = AUDIO.examples if experiment is AUDIO else experiment.own(wildcards.method, "examples")
        passes = getattr(experiment.passes, wildcards.method, experiment.passes.fast)
        return common | {"examples": 1 if wildcards.suffix else examples, "max_passes": passes}
    if not (survival := getattr(experiment, "survival", None)):
        raise WorkflowError("params.yaml gives this experiment no `survival`")
    return common | {
        "examples": survival.examples,
        "max_passes": survival.passes,
        "conditions": wildcards.suffix[1:],
    }


def attack_recipe(wildcards):
    grid, placement = grid_of(wildcards), wildcards.placement
    settings = effort(wildcards, grid) | {"placement": placement, "size": int(wildcards.size)}
    if wildcards.method == "paper":
        settings |= grid.paper.model_dump(include={"batch", "chroma_weight"})
        return recipe("attack_paper", device=DEVICE, settings=settings)
    if wildcards.method == "fast":
        settings |= PARAMS.model_dump(include={"texture", "runners"})
        settings["train_on"] = PARAMS.train_on and placement == "random"
    return recipe("attack", device=DEVICE, method=wildcards.method, settings=settings)


def audio_attack_recipe(wildcards):
    settings = effort(wildcards, AUDIO)
    if wildcards.method == "paper":
        settings |= AUDIO.wavegan.model_dump(exclude={"steps"})
    else:
        settings["snr"] = float(wildcards.level[1:].removesuffix("dB"))
    birds = AUDIO.birds if wildcards.method == "fast" else "recordings"
    return recipe(
        f"audio_attack_{wildcards.method}",
        device=DEVICE,
        settings=settings,
        model=AUDIO.model,
        birds=birds,
    )


def audit_recipe(wildcards):
    defence = None if wildcards.variant in ("undefended", "hardened") else wildcards.variant
    settings = AuditSettings(
        conditions="exact", defence=defence, seed=PARAMS.seed, max_passes=SCALE.defences.passes
    )
    return recipe(
        "sign_audit",
        device=DEVICE,
        settings=settings.model_dump(),
        real_data=SCALE.real_data,
        judge=JUDGE,
        signs=SCALE.defences.signs,
        size=SCALE.defences.size,
    )


def measurements(runs, analyses):
    """The inputs that hold these runs, and these analyses of them."""
    tables = {
        name: [f"{RESULTS}/analysis/{name}/{run}/table.csv" for run in ANALYSED[name] if run in runs]
        for name in analyses
    }
    return {"results": results_of(runs), **tables}


def shown_by(figure):
    """A figure's inputs. It has none if its experiment is not part of this run."""
    _, choose, needs = SHOWN[figure]
    if figure == "survival":
        return measurements(SURVIVAL_RUNS, ["naturalness"]) if SURVIVAL_RUNS else {}
    inputs = (
        measurements(list(choose(PLANNED).run), needs) if choose else {name: MEASURED[name] for name in needs}
    )
    if figure == "fig01_concept":
        inputs["square"] = results_of(map(square_run, choose(PLANNED).run[:1]))
    return inputs if all(files for name, files in inputs.items() if name != "wgan_samples") else {}


def if_run(experiment, files):
    return list(files) if experiment in PARAMS.running else []
