# Everything that is trained, and what it is trained on.


# The reference set: moths with their backgrounds removed.
rule cutouts:
    input:
        photographs=(
            rules.stand_ins.output[0]
            if PARAMS.moth_set == "generated"
            else receipt(f"{PARAMS.moth_set}_moths")
        ),
    output:
        cutouts=f"{RESULTS}/models/cutouts/items.npz",
    log:
        f"{LOGS}/cutouts.log",
    benchmark:
        f"{RESULTS}/models/cutouts/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(2000),
        runtime=minutes(10, 30),
    params:
        recipe=recipe("cutouts", moths=PARAMS.moth_set),
    script:
        "../scripts/cutouts.py"


# The paper's pretraining: a WGAN-GP learns to draw moths, before any attack (Figure 2).
rule wgan:
    input:
        cutouts=rules.cutouts.output.cutouts,
    output:
        model=f"{RESULTS}/models/wgan-{{resolution}}/model.safetensors",
        curve=f"{RESULTS}/models/wgan-{{resolution}}/curve.csv",
        samples=f"{RESULTS}/models/wgan-{{resolution}}/samples.png",
    log:
        f"{LOGS}/wgan/{{resolution}}.log",
    benchmark:
        f"{RESULTS}/models/wgan-{{resolution}}/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(4000),
        runtime=minutes(15, 480),
    params:
        recipe=recipe("wgan", SCALE.wgan, device=DEVICE, seed=PARAMS.seed),
    script:
        "../scripts/wgan.py"


# The generator that `fast` draws from, and never changes.
rule pretrain:
    input:
        cutouts=rules.cutouts.output.cutouts,
    output:
        model=f"{RESULTS}/models/generator/model.safetensors",
        curve=f"{RESULTS}/models/generator/curve.csv",
    log:
        f"{LOGS}/pretrain.log",
    benchmark:
        f"{RESULTS}/models/generator/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(4000),
        runtime=minutes(15, 60),
    params:
        recipe=recipe(
            "pretrain",
            device=DEVICE,
            seed=PARAMS.seed,
            **SCALE.pretraining.model_dump(exclude={"kid_samples"}),
        ),
    script:
        "../scripts/pretrain.py"


# The judge of naturalness. The shipped one knows the EU moths, so only other moths need this.
rule judge:
    input:
        cutouts=rules.cutouts.output.cutouts,
        embedder=weights(JUDGE_MODEL),
    output:
        judge=f"{RESULTS}/models/judge/model.safetensors",
    log:
        f"{LOGS}/judge.log",
    benchmark:
        f"{RESULTS}/models/judge/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(3000),
        runtime=minutes(15, 15),
    params:
        recipe=recipe("judge", device=DEVICE),
    script:
        "../scripts/judge.py"


# The road-sign CNN of Eykholt et al.
rule sign_classifier:
    input:
        signs=data_set("gtsrb"),
    output:
        model=f"{RESULTS}/models/signs/model.safetensors",
        curve=f"{RESULTS}/models/signs/curve.csv",
        metrics=f"{RESULTS}/models/signs/metrics.json",
    log:
        f"{LOGS}/sign_classifier.log",
    benchmark:
        f"{RESULTS}/models/signs/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(3000),
        runtime=minutes(20, 30),
    params:
        recipe=recipe(
            "sign_classifier",
            SCALE.road_signs.classifier,
            device=DEVICE,
            seed=PARAMS.seed,
            real_data=SCALE.real_data,
        ),
    script:
        "../scripts/sign_classifier.py"


# TensorFlow's speech-commands network, trained anew.
rule speech_classifier:
    input:
        words=data_set("speech_commands"),
    output:
        model=f"{RESULTS}/models/speech/model.safetensors",
        curve=f"{RESULTS}/models/speech/curve.csv",
        metrics=f"{RESULTS}/models/speech/metrics.json",
    log:
        f"{LOGS}/speech_classifier.log",
    benchmark:
        f"{RESULTS}/models/speech/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(6000),
        runtime=minutes(10, 60),
    params:
        recipe=recipe(
            "speech_classifier", AUDIO.classifier, device=DEVICE, seed=PARAMS.seed, real_data=SCALE.real_data
        ),
    script:
        "../scripts/speech_classifier.py"


# The reference set for sound: clips of birdsong.
rule chirps:
    input:
        recordings=data_set("birds"),
    output:
        chirps=f"{RESULTS}/models/chirps/items.npz",
    log:
        f"{LOGS}/chirps.log",
    benchmark:
        f"{RESULTS}/models/chirps/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(3000),
        runtime=minutes(10, 30),
    params:
        recipe=recipe("chirps", real_data=SCALE.real_data),
    script:
        "../scripts/chirps.py"


# Birds for `fast`, where audio.birds asks for them. The paper's own WaveGAN has no pretraining.
rule wavegan:
    input:
        chirps=rules.chirps.output.chirps,
    output:
        model=f"{RESULTS}/models/wavegan/model.safetensors",
        curve=f"{RESULTS}/models/wavegan/curve.csv",
    log:
        f"{LOGS}/wavegan.log",
    benchmark:
        f"{RESULTS}/models/wavegan/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(4000),
        runtime=minutes(15, 240),
    params:
        recipe=recipe("wavegan", AUDIO.wavegan, device=DEVICE, seed=PARAMS.seed),
    script:
        "../scripts/wavegan.py"


# The CNN of the MNIST primer.
rule digit_classifier:
    input:
        digits=data_set("mnist"),
    output:
        model=f"{RESULTS}/models/digits/model.safetensors",
        curve=f"{RESULTS}/models/digits/curve.csv",
        metrics=f"{RESULTS}/models/digits/metrics.json",
    log:
        f"{LOGS}/digit_classifier.log",
    benchmark:
        f"{RESULTS}/models/digits/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(2000),
        runtime=minutes(10, 15),
    params:
        recipe=recipe(
            "digit_classifier",
            SCALE.mnist.classifier,
            device=DEVICE,
            seed=PARAMS.seed,
            real_data=SCALE.real_data,
        ),
    script:
        "../scripts/digit_classifier.py"


CLASSIFIERS = [
    name
    for name, needed in {
        "signs": "road_signs" in GRIDS,
        "speech": "audio" in PARAMS.running and AUDIO.model == "trained",
        "digits": "mnist" in PARAMS.running,
    }.items()
    if needed
]
NETWORKS = [
    *(["generator"] if GRIDS else []),
    *(f"wgan-{resolution}" for resolution in RESOLUTIONS),
    *(["wavegan"] if AUDIO.birds == "wavegan" and audio_runs([0], ["fast"], 0) else []),
    *CLASSIFIERS,
    *if_run("defences", ["hardened_signs"]),
]


rule models:
    input:
        expand(f"{RESULTS}/models/{{network}}/model.safetensors", network=NETWORKS),
