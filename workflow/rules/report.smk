# Tables, figures and the report. Each figure's caption is in workflow/report.

FIGURES = {
    "Road signs": ["fig01_concept", "fig03_road_signs"],
    "ImageNet": [
        "fig02_moths",
        "fig04_success",
        "fig05_iterations",
        "fig06_examples",
        "success_against_naturalness",
    ],
    "Analysis": [
        "fig07_relocation",
        "fig08_relocated_random",
        "fig09_relocated_pepg",
        "fig10_heatmap",
        "fig11_gradcam",
        "pepg_progress",
    ],
    "Survival": ["survival"],
    "Defences": ["defences"],
    "Audio": ["audio_spectrograms", "audio_snr"],
    "MNIST": ["mnist_accuracy", "mnist_digits"],
    "Training": ["training"],
}
CAPTIONS = {
    section: {
        name: Path(workflow.basedir, f"workflow/report/{name}.rst").read_text("utf-8") for name in names
    }
    for section, names in FIGURES.items()
}


report: "../report/workflow.rst"


# Every run in one table, and each claim of the paper against it.
rule tables:
    input:
        results=results_of(RUNS),
        naturalness=analysed(
            "naturalness",
            [f"{name}-{method}" for name, grid in GRIDS.items() for method in grid.methods]
            + if_run("audio", ["audio"]),
        ),
        relocation=analysed("relocation", picture_runs(RELOCATED)),
        gradcam=analysed("gradcam", picture_runs(MAPPED, placements=["pepg"])),
        heatmap=analysed("heatmap", picture_runs(MAPPED, placements=["pepg"], tasks=MAPPED_TASKS)),
        audits=if_run("defences", expand(rules.sign_audit.output.audit, variant=VARIANTS)),
        mnist=if_run("mnist", rules.digit_attacks.output),
        listening=if_run("audio", rules.listening_summary.output),
        accuracies=expand(f"{RESULTS}/models/{{name}}/metrics.json", name=CLASSIFIERS)
        + if_run("audio", [rules.audio_tasks.output.metrics]),
        curves=expand(f"{RESULTS}/models/{{name}}/curve.csv", name=NETWORKS),
        generator=[rules.samples.output.metrics] if GRIDS else [],
        wgan_samples=expand(rules.wgan.output.samples, resolution=RESOLUTIONS),
    output:
        scale=f"{RESULTS}/tables/scale.json",
        tables=[
            report(f"{RESULTS}/tables/{name}.csv", caption=f"../report/{name}.rst", category="Tables")
            for name in ("claims", "attacks", "cells", "survival", "defences")
        ],
        metrics=f"{RESULTS}/metrics.json",
    log:
        f"{LOGS}/tables.log",
    benchmark:
        f"{RESULTS}/tables/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(1500),
        runtime=minutes(5, 15),
    params:
        recipe=recipe("tables", scale=PARAMS.scale, real_data=SCALE.real_data, wgan_steps=SCALE.wgan.steps if SCALE.wgan else 0),
    script:
        "../scripts/tables.py"


# Figures 1 to 11 and some of our own, each with the table behind it, and all on one page.
rule figures:
    input:
        tables=rules.tables.output,
    output:
        provenance=f"{RESULTS}/figures/job.json",
        pictures=[
            report(f"{RESULTS}/figures/{name}.png", caption=f"../report/{name}.rst", category=section)
            for section, names in FIGURES.items()
            for name in names
        ],
        others=expand(
            f"{RESULTS}/figures/{{name}}.{{suffix}}", name=sum(FIGURES.values(), []), suffix=["pdf", "csv"]
        ),
        page=f"{RESULTS}/report.html",
    log:
        f"{LOGS}/figures.log",
    benchmark:
        f"{RESULTS}/figures/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(3000),
        runtime=minutes(10, 30),
    params:
        recipe=recipe("figures", sections=CAPTIONS),
    script:
        "../scripts/figures.py"


# Draw the figures again from the results as they are: no GPU, data set or model.
rule redraw:
    log:
        f"{LOGS}/redraw.log",
    localrule: True
    conda:
        ENV
    params:
        results=RESULTS,
        sections=CAPTIONS,
    script:
        "../scripts/redraw.py"


# Keep this run's tables and charts in git. No figure that shows a data set's photographs is among them.
rule reference:
    input:
        rules.tables.output.tables,
        expand(
            f"{RESULTS}/figures/{{name}}.png",
            name=[
                "fig02_moths",
                "fig04_success",
                "fig05_iterations",
                "fig07_relocation",
                "success_against_naturalness",
                "pepg_progress",
                "survival",
                "defences",
                "audio_snr",
                "mnist_accuracy",
            ],
        ),
    log:
        f"{LOGS}/reference.log",
    localrule: True
    conda:
        ENV
    params:
        folder="results/reference" if "paper" in PARAMS.methods else "results/reference/fast",
    shell:
        "(mkdir -p {params.folder} && cp {input:q} {params.folder}) 2> {log:q}"
