# Never run itself: every other rule is this one, with its own files and resources.
rule step:
    input:
        upstream,
    output:
        done=f"{BATCHES}/step/{{key}}",
    log:
        f"{LOGS}/step/{{key}}.log",
    conda:
        "../envs/bugfool.yaml"
    threads: THREADS
    resources:
        cpus_per_task=THREADS,
        gpu=0,
    params:
        settings=lambda _: PARAMS.model_dump_json(),
        folders=folders,
    message:
        "{rule}: {params.folders}"
    shell:
        "exec python -m bugfool.steps {output.done:q} {params.settings:q} {resources.gpu} > >(tee {log:q}) 2>&1"
