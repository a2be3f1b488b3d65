# Tables, figures and the report. Each figure's caption is in workflow/report.

MEASURED = {
    **measurements(RUNS, ANALYSED),
    "audits": if_run("defences", expand(rules.sign_audit.output.audit, variant=VARIANTS)),
    "mnist": if_run("mnist", rules.digit_attacks.output),
    "listening": if_run("audio", rules.listening_summary.output),
    "accuracies": expand(f"{RESULTS}/models/{{name}}/metrics.json", name=CLASSIFIERS)
    + if_run("audio", [rules.audio_tasks.output.metrics]),
    "curves": expand(f"{RESULTS}/models/{{name}}/curve.csv", name=NETWORKS),
    "generator": [rules.samples.output.metrics] if GRIDS else [],
    "wgan_samples": expand(rules.wgan.output.samples, resolution=RESOLUTIONS),
}
FIGURES = {name: inputs for name in SHOWN if (inputs := shown_by(name))}
CAPTIONS = {
    section: {
        name: Path(workflow.basedir, f"workflow/report/{name}.rst").read_text("utf-8")
        for name, shown in SHOWN.items()
        if shown.section == section
    }
    for section, *_ in SHOWN.values()
}
SCALE_FACTS = {
    "scale": PARAMS.scale,
    "real_data": SCALE.real_data,
    "wgan_steps": SCALE.wgan.steps if SCALE.wgan else 0,
}


report: "../report/workflow.rst"


# Every run in one table, and each claim of the paper against it.
rule tables:
    input:
        **MEASURED,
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
        recipe=recipe("tables", **SCALE_FACTS),
    script:
        "../scripts/tables.py"


# A rule for each figure, and the table behind it. bugfool/figures/shown.py says which runs it needs.
for figure, inputs in FIGURES.items():

    rule:
        name:
            figure
        input:
            **inputs,
        output:
            provenance=f"{RESULTS}/figures/jobs/{figure}/job.json",
            png=report(
                f"{RESULTS}/figures/{figure}.png",
                caption=f"../report/{figure}.rst",
                category=SHOWN[figure].section,
            ),
            pdf=f"{RESULTS}/figures/{figure}.pdf",
            csv=f"{RESULTS}/figures/{figure}.csv",
        log:
            f"{LOGS}/figures/{figure}.log",
        benchmark:
            f"{RESULTS}/figures/jobs/{figure}/benchmark.tsv"
        conda:
            ENV
        threads: SCALE.threads
        resources:
            mem_mb=growing(3000),
            runtime=minutes(5, 10),
        params:
            recipe=recipe("figure", **SCALE_FACTS),
        script:
            "../scripts/figure.py"


# The claims, the tables and the figures on one page.
rule page:
    input:
        tables=rules.tables.output,
        pictures=[getattr(rules, figure).output.png for figure in FIGURES],
    output:
        provenance=f"{RESULTS}/figures/jobs/report/job.json",
        page=f"{RESULTS}/report.html",
    log:
        f"{LOGS}/page.log",
    benchmark:
        f"{RESULTS}/figures/jobs/report/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(1500),
        runtime=minutes(5, 5),
    params:
        recipe=recipe("page", sections=CAPTIONS),
    script:
        "../scripts/page.py"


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


# Add this run's tables and charts to those in git. No figure that shows photographs is among them.
rule reference:
    input:
        tables=rules.tables.output,
        pictures=[
            getattr(rules, name).output.png for name in ("fig02_moths", "pepg_progress") if name in FIGURES
        ],
    log:
        f"{LOGS}/reference.log",
    localrule: True
    conda:
        ENV
    params:
        results=lambda wildcards, input: str(Path(input.tables[0]).parents[1]),
        folder="results/reference",
    script:
        "../scripts/reference.py"
