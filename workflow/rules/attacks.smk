# A job of attacks runs up to `tasks_per_job` of them, and skips those that are done.


use rule step as imagenet_tasks with:
    output:
        done=f"{RESULTS}/tasks/imagenet/key-{{key}}",
    log:
        f"{LOGS}/imagenet_tasks/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(1000),
        runtime=minutes(5, 5),


use rule step as sign_tasks with:
    output:
        done=f"{RESULTS}/tasks/road_signs/key-{{key}}",
    log:
        f"{LOGS}/sign_tasks/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(2000),
        runtime=minutes(5, 5),


use rule step as audio_tasks with:
    output:
        done=f"{RESULTS}/tasks/audio/key-{{key}}",
    log:
        f"{LOGS}/audio_tasks/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=0,
        mem_mb=growing(3000),
        runtime=minutes(5, 30),


use rule step as attack with:
    output:
        done=f"{BATCHES}/attack/{{key}}",
    log:
        f"{LOGS}/attack/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(4000),
        runtime=minutes(60, 720),


use rule step as audio_attack with:
    output:
        done=f"{BATCHES}/audio_attack/{{key}}",
    log:
        f"{LOGS}/audio_attack/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(2000),
        runtime=minutes(30, 720),


use rule step as digit_attacks with:
    output:
        done=f"{RESULTS}/analysis/mnist/key-{{key}}",
    log:
        f"{LOGS}/digit_attacks/{{key}}.log",
    resources:
        cpus_per_task=THREADS,
        gpu=GPUS,
        mem_mb=growing(2000),
        runtime=minutes(10, 15),
