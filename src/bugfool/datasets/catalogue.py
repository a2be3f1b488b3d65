"""Every data set, by name."""

from bugfool.datasets import (
    birds,
    gtsrb,
    mnist,
    moths,
    nips17,
    paper_inputs,
    speech_commands,
    speech_model,
    stop_signs,
)

_MODULES = (birds, gtsrb, mnist, nips17, paper_inputs, speech_commands, speech_model, stop_signs)
SOURCES = {source.name: source for source in (moths.COSTA_RICA, moths.EU, *(m.SOURCE for m in _MODULES))}
