"""Does a patch still work somewhere else? (Figures 7 to 9)"""

import pandas as pd

from bugfool.attack.result import Result
from bugfool.attack.task import logits_as_saved
from bugfool.classifiers.base import Classifier
from bugfool.core.device import seeded


def relocate(result: Result, classifier: Classifier, examples: int, placements: int = 10) -> pd.DataFrame:
    """One row for each of the first `examples` at each of some fresh random places, judged as if saved."""
    rows = []
    with seeded(0):
        for example, (scene, patch, *_) in enumerate(
            zip(*(c[:examples] for c in result.examples), strict=True)
        ):
            poses = result.overlay.random_poses(placements)
            scenes, patches = scene.expand(placements), patch.expand(placements, *patch.shape)
            hits = result.goal.met(
                logits_as_saved(classifier, result.overlay, scenes, patches, poses), scenes
            )
            rows += [(example, *pose, hit) for pose, hit in zip(poses.tolist(), hits.tolist(), strict=True)]
    return pd.DataFrame(rows, columns=["example", *result.overlay.pose_names, "success"])
