"""The names and defaults that the command shares with the library. It imports nothing heavy."""

from typing import Final, Literal

ConditionsName = Literal["exact", "digital", "physical"]
PlacementName = Literal["optimised", "pepg", "random"]
DefenceName = Literal["jpeg", "lgs", "patchcleanser"]
FilterName = Literal["bilinear", "bicubic", "nearest", "box", "hamming", "lanczos"]

DEFAULT_CONDITIONS: Final = "digital"
DEFAULT_EXAMPLES = 10
DEFAULT_SNR = 20.0
DEFAULT_MODEL = "inception_v3.tv_in1k"
PAPER_SIDE = 299  # of its input, in pixels
JUDGE_MODEL = "vit_small_patch14_dinov2.lvd142m"
