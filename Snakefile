# Regenerates the paper. params.yaml says what runs, and the profile says where.


include: "workflow/rules/setup.smk"
include: "workflow/rules/grid.smk"
include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/attacks.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/defences.smk"
include: "workflow/rules/report.smk"


# Every result, not only the last: Snakemake does not remake a lost file while what follows from it exists.
rule all:
    default_target: True
    input:
        rules.models.input,
        rules.tables.input,
        rules.tables.output,
        [getattr(rules, figure).output for figure in FIGURES],
        rules.page.output,
        [file for run in RUNS for file in files_of(run)],
    message:
        f"Done. Report: {RESULTS}/report.html"
