# Regenerates the paper. params.yaml says what runs, and the profile says where.


include: "workflow/rules/common.smk"
include: "workflow/rules/step.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/attacks.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        SCHEDULE.of(RESULTS),
        TABLE_FILES,
        REPORT_FILES,
    message:
        f"Done. Report: {RESULTS}/report.html"


onstart:
    # DVC expects each of these, even after a run that was narrowed to need none.
    for folder in ("tasks", "attacks", "analysis", "listening"):
        Path(RESULTS, folder).mkdir(parents=True, exist_ok=True)
