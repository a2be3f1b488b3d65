# Measurements on stored results.

from bugfool.core.files import files_under

JUDGE = "own" if PARAMS.moth_set == "costa_rica" else "shipped"


# How near the generator's moths are to real ones (Figure 2).
rule samples:
    input:
        generator=rules.pretrain.output.model,
        cutouts=rules.cutouts.output.cutouts,
        embedder=weights(JUDGE_MODEL),
    output:
        samples=f"{RESULTS}/analysis/samples/samples.png",
        metrics=f"{RESULTS}/analysis/samples/metrics.json",
    log:
        f"{LOGS}/samples.log",
    benchmark:
        f"{RESULTS}/analysis/samples/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(2500),
        runtime=minutes(10, 10),
    params:
        recipe=recipe("samples", device=DEVICE, count=SCALE.pretraining.kid_samples),
    script:
        "../scripts/samples.py"


# Do the patches still look like moths? The paper leaves that to the eye.
rule naturalness:
    input:
        result=rules.attack.output.result,
        judge=rules.judge.output.judge if JUDGE == "own" else [],
        embedder=weights(JUDGE_MODEL),
    output:
        table=f"{RESULTS}/analysis/naturalness/{RUN}/table.csv",
    log:
        f"{LOGS}/naturalness/{RUN}.log",
    benchmark:
        f"{RESULTS}/analysis/naturalness/{RUN}/benchmark.tsv"
    group:
        "analyses"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(2500),
        runtime=minutes(5, 3),
    params:
        recipe=recipe("naturalness", device=DEVICE, judge=JUDGE),
    script:
        "../scripts/naturalness.py"


# Does a patch still work somewhere else? (Figures 7 to 9)
rule relocation:
    input:
        result=rules.attack.output.result,
        classifier=classifier_of,
    output:
        table=f"{RESULTS}/analysis/relocation/{RUN}/table.csv",
    log:
        f"{LOGS}/relocation/{RUN}.log",
    benchmark:
        f"{RESULTS}/analysis/relocation/{RUN}/benchmark.tsv"
    group:
        "analyses"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(2500),
        runtime=minutes(5, 3),
    params:
        recipe=lambda wildcards: recipe(
            "relocation", device=DEVICE, examples=grid_of(wildcards).relocated_examples
        ),
    script:
        "../scripts/relocation.py"


# Where on the picture does a patch work? (Figure 10)
rule heatmap:
    input:
        result=rules.attack.output.result,
        classifier=classifier_of,
    output:
        table=f"{RESULTS}/analysis/heatmap/{RUN}/table.csv",
    log:
        f"{LOGS}/heatmap/{RUN}.log",
    benchmark:
        f"{RESULTS}/analysis/heatmap/{RUN}/benchmark.tsv"
    group:
        "analyses"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(3000),
        runtime=minutes(5, 10),
    params:
        recipe=lambda wildcards: recipe("heatmap", device=DEVICE, stride=grid_of(wildcards).heatmap_stride),
    script:
        "../scripts/heatmap.py"


# Does PEPG settle where the classifier looks? (Figure 11)
rule gradcam:
    input:
        result=rules.attack.output.result,
        classifier=classifier_of,
    output:
        table=f"{RESULTS}/analysis/gradcam/{RUN}/table.csv",
        map=f"{RESULTS}/analysis/gradcam/{RUN}/map.npz",
    log:
        f"{LOGS}/gradcam/{RUN}.log",
    benchmark:
        f"{RESULTS}/analysis/gradcam/{RUN}/benchmark.tsv"
    group:
        "analyses"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(2500),
        runtime=minutes(2, 2),
    params:
        recipe=recipe("gradcam", device=DEVICE),
    script:
        "../scripts/gradcam.py"


# Do the chirps still sound like birds?
rule song_naturalness:
    input:
        result=rules.audio_attack.output.result,
        chirps=rules.chirps.output.chirps,
    output:
        table=f"{RESULTS}/analysis/naturalness/{AUDIO_RUN}/table.csv",
    log:
        f"{LOGS}/naturalness/{AUDIO_RUN}.log",
    benchmark:
        f"{RESULTS}/analysis/naturalness/{AUDIO_RUN}/benchmark.tsv"
    group:
        "analyses"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(2000),
        runtime=minutes(5, 3),
    params:
        recipe=recipe("song_naturalness"),
    script:
        "../scripts/song_naturalness.py"


# The paper's listening test, as a page to send to listeners.
rule listening_kit:
    input:
        results=results_of(heard(PLANNED).run),
    output:
        page=f"{RESULTS}/listening/index.html",
        clips=f"{RESULTS}/listening/clips.csv",
    log:
        f"{LOGS}/listening_kit.log",
    benchmark:
        f"{RESULTS}/listening/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(1000),
        runtime=minutes(5, 5),
    params:
        recipe=recipe("listening_kit"),
    script:
        "../scripts/listening_kit.py"


# What the listeners heard.
rule listening_summary:
    input:
        clips=rules.listening_kit.output.clips,
        answers=files_under(Path("answers", PARAMS.scale), {".csv"}),
    output:
        table=f"{RESULTS}/analysis/listening/table.csv",
    log:
        f"{LOGS}/listening_summary.log",
    benchmark:
        f"{RESULTS}/analysis/listening/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        mem_mb=growing(1000),
        runtime=minutes(5, 5),
    params:
        recipe=recipe("listening_summary"),
    script:
        "../scripts/listening_summary.py"
