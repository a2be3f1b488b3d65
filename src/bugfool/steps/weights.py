"""Fetch one timm model's weights, so that compute nodes need no internet."""

from bugfool.datasets.fetch import fetch_weights
from bugfool.steps.workspace import Workspace


def run(work: Workspace, model: str) -> None:
    fetch_weights(model, work.folder)
