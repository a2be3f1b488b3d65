# Downloads run on the submitting host: compute nodes may have no internet.


localrules:
    download,
    weights,


use rule step as download with:
    output:
        done="{root}/{name}/key-{key}",
    log:
        "logs/{root}/{name}-{key}.log",
    threads: 1


use rule step as weights with:
    output:
        done="{root}/models/{name}/key-{key}",
    log:
        "logs/{root}/{name}-{key}.log",
    threads: 1


# Fetch every data set and model into mirror/, for a cluster without internet.
rule mirror:
    input:
        SCHEDULE.wanted(PLAN.fetches("mirror")),


# Fetch what this scale needs into data/.
rule fetch:
    input:
        SCHEDULE.of("data"),


# fetch_mnist and the like, for DVC's stages.
for job in PLAN.fetches("data"):
    if job.rule == "download":

        rule:
            name:
                f"fetch_{job.folder.name}"
            input:
                SCHEDULE.wanted([job]),
