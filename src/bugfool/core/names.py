"""The pretrained models that bugfool uses unless told otherwise."""

from typing import Literal

DefenceName = Literal["jpeg", "lgs", "patchcleanser"]
FilterName = Literal["bilinear", "bicubic", "nearest", "box", "hamming", "lanczos"]
DEFAULT_MODEL = "inception_v3.tv_in1k"
PAPER_SIDE = 299  # of its input, in pixels
JUDGE_MODEL = "vit_small_patch14_dinov2.lvd142m"
