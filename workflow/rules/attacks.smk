# The experiments: one attack for each task, method, placement and size.


# The first 50 pictures and targets of the NIPS 2017 competition.
rule imagenet_tasks:
    input:
        pictures=data_set("nips17"),
    output:
        tasks=f"{RESULTS}/tasks/imagenet/tasks.csv",
    log:
        f"{LOGS}/imagenet_tasks.log",
    benchmark:
        f"{RESULTS}/tasks/imagenet/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(1000),
        runtime=minutes(5, 5),
    params:
        recipe=recipe("imagenet_tasks", real_data=SCALE.real_data),
    script:
        "../scripts/imagenet_tasks.py"


# Stop signs, to be read as Speed Limit 80.
rule sign_tasks:
    input:
        pictures=data_set("stop_signs"),
        classifier=rules.sign_classifier.output.model,
    output:
        tasks=f"{RESULTS}/tasks/road_signs/tasks.csv",
    log:
        f"{LOGS}/sign_tasks.log",
    benchmark:
        f"{RESULTS}/tasks/road_signs/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(2000),
        runtime=minutes(5, 5),
    params:
        recipe=recipe("sign_tasks", real_data=SCALE.real_data),
    script:
        "../scripts/sign_tasks.py"


# Clips of "yes" and "no", to be heard as "stop".
rule audio_tasks:
    input:
        words=data_set("speech_commands"),
        paper_clips=data_set("paper_inputs"),
        classifier=speech_model,
    output:
        tasks=f"{RESULTS}/tasks/audio/tasks.csv",
        metrics=f"{RESULTS}/tasks/audio/metrics.json",
    log:
        f"{LOGS}/audio_tasks.log",
    benchmark:
        f"{RESULTS}/tasks/audio/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(3000),
        runtime=minutes(5, 30),
    params:
        recipe=recipe("audio_tasks", real_data=SCALE.real_data, model=AUDIO.model),
    script:
        "../scripts/audio_tasks.py"


# Moths that fool a picture classifier (Figures 3 to 6). `paper` is Algorithm 1 with `pepg`, and
# Equation 4 with `random`. Only `fast` is short enough to share a cluster job.
rule attack:
    input:
        unpack(moths_of),
        tasks=tasks_of,
        classifier=classifier_of,
    output:
        result=f"{RESULTS}/attacks/{RUN}/result.json",
        patches=f"{RESULTS}/attacks/{RUN}/patches.npz",
        examples=f"{RESULTS}/attacks/{RUN}/examples.csv",
        history=f"{RESULTS}/attacks/{RUN}/history.csv",
    log:
        f"{LOGS}/attack/{RUN}.log",
    benchmark:
        f"{RESULTS}/attacks/{RUN}/benchmark.tsv"
    group:
        lambda wildcards: "attacks" if wildcards.method == "fast" else None
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(4000),
        runtime=minutes(30, 120),
    params:
        recipe=attack_recipe,
        script=lambda wildcards: attack_recipe(wildcards)["script"],  # `--report` cannot look into a dict
    script:
        "../scripts/{params.script}.py"


# Birdsong that fools the speech classifier.
rule audio_attack:
    input:
        birds=birds_of,
        tasks=rules.audio_tasks.output.tasks,
        classifier=speech_model,
    output:
        result=f"{RESULTS}/attacks/{AUDIO_RUN}/result.json",
        patches=f"{RESULTS}/attacks/{AUDIO_RUN}/patches.npz",
        examples=f"{RESULTS}/attacks/{AUDIO_RUN}/examples.csv",
        history=f"{RESULTS}/attacks/{AUDIO_RUN}/history.csv",
    log:
        f"{LOGS}/audio_attack/{AUDIO_RUN}.log",
    benchmark:
        f"{RESULTS}/attacks/{AUDIO_RUN}/benchmark.tsv"
    group:
        lambda wildcards: "attacks" if wildcards.method == "fast" else None
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(2000),
        runtime=minutes(20, 120),
    params:
        recipe=audio_attack_recipe,
    script:
        "../scripts/audio_attack_{wildcards.method}.py"


# The primer's attacks on MNIST.
rule digit_attacks:
    input:
        digits=data_set("mnist"),
        classifier=rules.digit_classifier.output.model,
    output:
        table=f"{RESULTS}/analysis/mnist/table.csv",
    log:
        f"{LOGS}/digit_attacks.log",
    benchmark:
        f"{RESULTS}/analysis/mnist/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(2000),
        runtime=minutes(10, 15),
    params:
        recipe=recipe(
            "digit_attacks",
            device=DEVICE,
            real_data=SCALE.real_data,
            **SCALE.mnist.model_dump(exclude={"classifier"}),
        ),
    script:
        "../scripts/digit_attacks.py"
