"""Does a patch still work somewhere else? (Figures 7 to 9)"""

import pandas as pd

from bugfool.attack.task import logits_as_saved
from bugfool.classifiers.base import Classifier
from bugfool.core.device import seeded
from bugfool.results.record import Result


def relocate(result: Result, classifier: Classifier, examples: int, placements: int = 10) -> pd.DataFrame:
    """One row for each of the first `examples` at each of some fresh random places, judged as if saved."""
    rows = []
    with seeded(0):
        for example, (input_id, patch, *_) in enumerate(
            zip(*(c[:examples] for c in result.examples), strict=True)
        ):
            poses = result.overlay.random_poses(placements)
            input_ids, patches = input_id.expand(placements), patch.expand(placements, *patch.shape)
            hits = result.criterion.is_adversarial(
                logits_as_saved(classifier, result.overlay, input_ids, patches, poses), input_ids
            )
            rows += [(example, *pose, hit) for pose, hit in zip(poses.tolist(), hits.tolist(), strict=True)]
    return pd.DataFrame(rows, columns=["example", *result.overlay.pose_names, "success"])
