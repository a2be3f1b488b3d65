# Beyond the paper: what defends the road-sign classifier against moths?

from typing import get_args

from bugfool.core.names import DefenceName
from bugfool.core.settings import HardeningSettings

DEFENCES = SCALE.defences
VARIANTS = ["undefended", *get_args(DefenceName), "hardened"]


# Adversarial training, as in `bugfool harden`.
rule sign_hardening:
    input:
        signs=data_set("gtsrb"),
        classifier=rules.sign_classifier.output.model,
        generator=rules.pretrain.output.model,
    output:
        model=f"{RESULTS}/models/hardened_signs/model.safetensors",
        curve=f"{RESULTS}/models/hardened_signs/curve.csv",
    log:
        f"{LOGS}/sign_hardening.log",
    benchmark:
        f"{RESULTS}/models/hardened_signs/benchmark.tsv"
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(3000),
        runtime=minutes(30, 60),
    params:
        recipe=recipe(
            "sign_hardening",
            device=DEVICE,
            real_data=SCALE.real_data,
            settings=HardeningSettings(
                size=DEFENCES.size, steps=DEFENCES.steps, rate=DEFENCES.rate, seed=PARAMS.seed
            ).model_dump(),
        ),
    script:
        "../scripts/sign_hardening.py"


# `bugfool audit` of the classifier: as it is, behind a defence, or hardened.
rule sign_audit:
    input:
        signs=data_set("gtsrb"),
        classifier=lambda wildcards: (
            rules.sign_hardening if wildcards.variant == "hardened" else rules.sign_classifier
        ).output.model,
        generator=rules.pretrain.output.model,
        judge=rules.judge.output.judge if JUDGE == "own" else [],
        embedder=weights(JUDGE_MODEL),
    output:
        audit=f"{RESULTS}/analysis/audit/{{variant}}/audit.json",
        page=f"{RESULTS}/analysis/audit/{{variant}}/report.html",
    log:
        f"{LOGS}/sign_audit/{{variant}}.log",
    benchmark:
        f"{RESULTS}/analysis/audit/{{variant}}/benchmark.tsv"
    wildcard_constraints:
        variant="|".join(VARIANTS),
    conda:
        ENV
    threads: SCALE.threads
    resources:
        gpu=SCALE.gpus,
        mem_mb=growing(3000),
        runtime=minutes(30, 120),
    params:
        recipe=audit_recipe,
    script:
        "../scripts/sign_audit.py"
