# Everything that is trained, and what it is trained on.


use rule step as cutouts with:
    output:
        done=f"{RESULTS}/models/cutouts/key-{{key}}",
    log:
        f"{LOGS}/cutouts/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(2000),
        runtime=minutes(10, 30),


use rule step as pretrain with:
    output:
        done=f"{RESULTS}/models/generator/key-{{key}}",
    log:
        f"{LOGS}/pretrain/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(4000),
        runtime=minutes(15, 60),


use rule step as wgan with:
    output:
        done=f"{RESULTS}/models/wgan-{{size}}/key-{{key}}",
    log:
        f"{LOGS}/wgan/{{size}}-{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(4000),
        runtime=minutes(15, 480),


use rule step as judge with:
    output:
        done=f"{RESULTS}/models/judge/key-{{key}}",
    log:
        f"{LOGS}/judge/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(3000),
        runtime=minutes(15, 15),


use rule step as sign_classifier with:
    output:
        done=f"{RESULTS}/models/signs/key-{{key}}",
    log:
        f"{LOGS}/sign_classifier/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(3000),
        runtime=minutes(20, 30),


use rule step as digit_classifier with:
    output:
        done=f"{RESULTS}/models/digits/key-{{key}}",
    log:
        f"{LOGS}/digit_classifier/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(2000),
        runtime=minutes(10, 15),


use rule step as speech_classifier with:
    output:
        done=f"{RESULTS}/models/speech/key-{{key}}",
    log:
        f"{LOGS}/speech_classifier/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(6000),
        runtime=minutes(10, 60),


use rule step as chirps with:
    output:
        done=f"{RESULTS}/models/chirps/key-{{key}}",
    log:
        f"{LOGS}/chirps/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(3000),
        runtime=minutes(10, 30),


use rule step as wavegan with:
    output:
        done=f"{RESULTS}/models/wavegan/key-{{key}}",
    log:
        f"{LOGS}/wavegan/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(4000),
        runtime=minutes(15, 240),


rule models:
    input:
        SCHEDULE.of(f"{RESULTS}/models"),
