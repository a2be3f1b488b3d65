"""TensorFlow's frozen speech-commands graph."""

from bugfool.datasets.source import Remote, Source, github

GRAPH = "conv_actions_frozen.pb"
# TensorFlow's own archive has no published checksum; this copy is the one that the port is tested on.
_COPY = github("vadel/AudioUniversalPerturbations", "bdd191a4150eb6587ce662f197d4a1b6f5672fa4")
_CHECKSUM = "sha256:646d3329622a0d80869acc9039cbbdecec4294fe966312755ed467a94f2f7328"
SOURCE = Source("speech_model", (Remote(GRAPH, f"{_COPY}/models/target_model_B.pb", _CHECKSUM),))
