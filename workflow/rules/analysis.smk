# Measurements on stored results.


use rule step as samples with:
    output:
        done=f"{RESULTS}/analysis/samples/key-{{key}}",
    log:
        f"{LOGS}/samples/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(2500),
        runtime=minutes(10, 10),


use rule step as naturalness with:
    output:
        done=f"{BATCHES}/naturalness/{{key}}",
    log:
        f"{LOGS}/naturalness/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(2500),
        runtime=minutes(15, 15),


use rule step as song_naturalness with:
    output:
        done=f"{BATCHES}/song_naturalness/{{key}}",
    log:
        f"{LOGS}/song_naturalness/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(2000),
        runtime=minutes(10, 15),


use rule step as relocation with:
    output:
        done=f"{BATCHES}/relocation/{{key}}",
    log:
        f"{LOGS}/relocation/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(2500),
        runtime=minutes(30, 60),


use rule step as heatmap with:
    output:
        done=f"{BATCHES}/heatmap/{{key}}",
    log:
        f"{LOGS}/heatmap/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(3000),
        runtime=minutes(30, 60),


use rule step as gradcam with:
    output:
        done=f"{BATCHES}/gradcam/{{key}}",
    log:
        f"{LOGS}/gradcam/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(2500),
        runtime=minutes(15, 15),


use rule step as listening_kit with:
    output:
        done=f"{RESULTS}/listening/key-{{key}}",
    log:
        f"{LOGS}/listening_kit/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(1000),
        runtime=minutes(5, 5),


use rule step as listening_summary with:
    output:
        done=f"{RESULTS}/analysis/listening/key-{{key}}",
    log:
        f"{LOGS}/listening_summary/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(1000),
        runtime=minutes(5, 5),
