# Tables, figures and the report.

FIGURES = tomllib.loads((ASSETS / "figures.toml").read_text("utf-8"))
TABLE_FILES = [f"{RESULTS}/metrics.json", f"{RESULTS}/tables/attacks.csv"]
REPORT_FILES = [
    f"{RESULTS}/report.html",
    *expand(
        f"{RESULTS}/figures/{{name}}.{{suffix}}",
        name=FIGURES,
        suffix=["png", "pdf", "csv"],
    ),
]


use rule step as tables with:
    input:
        files(SCHEDULE.inputs(PLAN.tables.key)),
    output:
        done=PLAN.tables.key_file,
        tables=TABLE_FILES,
    log:
        f"{LOGS}/tables.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(1500),
        runtime=minutes(5, 15),


use rule step as figures with:
    input:
        files(SCHEDULE.inputs(PLAN.figures.key)),
        ancient(TABLE_FILES),
    output:
        done=PLAN.figures.key_file,
        report=REPORT_FILES,
    log:
        f"{LOGS}/figures.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(3000),
        runtime=minutes(10, 30),


# Draw the figures again from the results as they are: no GPU, data set or model.
rule redraw:
    log:
        f"{LOGS}/redraw.log",
    localrule: True
    conda:
        "../envs/bugfool.yaml"
    params:
        results=RESULTS,
    shell:
        "python -m bugfool.steps.figures {params.results:q} > {log:q} 2>&1"
