"""The target's confidence as the patch moves over the picture (Figure 10)."""

import pandas as pd
import torch

from bugfool.attack.result import Result
from bugfool.classifiers.base import Classifier


@torch.no_grad()
def confidence_map(result: Result, classifier: Classifier, stride: int = 1) -> pd.DataFrame:
    """Centre the first example's patch on every `stride`-th pixel, keeping its angle.

    The grid runs through the place that was found, since the peak can be narrower than a stride.
    """
    tuned, device = classifier.tuned, classifier.device
    overlay, goal = result.overlay.copy_on(device), result.goal.to(device)
    scene, patch, pose, *_ = (column[:1].to(device) for column in result.examples)
    x, y, angle = pose[0].tolist()
    height, width = overlay.scenes.shape[-2:]
    xs, ys = torch.arange(x % stride, width, stride), torch.arange(y % stride, height, stride)
    poses = torch.cartesian_prod(xs, ys, torch.tensor([angle]))

    measures = []
    for chunk in poses.to(device).split(256 if device.type == "cuda" else 8):
        scenes = scene.expand(len(chunk))
        attacked = overlay.render(scenes, patch.expand(len(chunk), -1, -1, -1), chunk)
        judged = tuned(overlay.decode(attacked))
        measures.append(torch.stack([goal.confidence(judged, scenes), goal.lead(judged, scenes)]))
    confidence, lead = torch.cat(measures, dim=1).cpu()
    return pd.DataFrame({"x": poses[:, 0], "y": poses[:, 1], "confidence": confidence, "success": lead > 0})
