"""The target's confidence as the patch moves over the picture (Figure 10)."""

import pandas as pd
import torch

from bugfool.attack.task import logits_as_saved
from bugfool.classifiers.base import Classifier
from bugfool.results.record import Result


def confidence_map(result: Result, classifier: Classifier, stride: int = 1) -> pd.DataFrame:
    """Centre the first example's patch on every `stride`-th pixel, keeping its angle.

    The grid runs through the place that was found, since the peak can be narrower than a stride.
    """
    if not result.record.examples:
        return pd.DataFrame(columns=["x", "y", "confidence", "success"])
    input_id, patch, pose, *_ = (column[:1] for column in result.examples)
    x, y, angle = pose[0].tolist()
    height, width = result.overlay.clean.shape[-2:]
    xs, ys = torch.arange(x % stride, width, stride), torch.arange(y % stride, height, stride)
    poses = torch.cartesian_prod(xs, ys, torch.tensor([angle]))

    criterion, input_ids = result.criterion, input_id.expand(len(poses))
    logits = logits_as_saved(
        classifier, result.overlay, input_ids, patch.expand(len(poses), -1, -1, -1), poses
    )
    measures = {
        "confidence": criterion.confidence(logits, input_ids),
        "success": criterion.is_adversarial(logits, input_ids),
    }
    return pd.DataFrame({"x": poses[:, 0], "y": poses[:, 1], **measures})
